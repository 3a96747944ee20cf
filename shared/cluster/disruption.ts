import type { RawObject } from '../model/kinds.ts';
import { formatTime, type Instant } from '../model/time.ts';
import type { Cluster, PodRef } from './cluster.ts';
import { hasStatus } from './errors.ts';

// Kubernetes' own words, which Job failure policies and dashboards match on.
const TYPE = 'DisruptionTarget';
const REASON = 'DeletionByDeviceTaintManager';
const MESSAGE = 'Device Taint manager: deleting due to NoExecute taint';

/** Whether the pod is marked as about to be deleted for a device taint. */
export function isMarked(pod: RawObject): boolean {
  const { conditions } = (pod.status ?? {}) as { conditions?: Record<string, unknown>[] };
  return !!conditions?.some(({ type, status, reason }) => type === TYPE && status === 'True' && reason === REASON);
}

async function setCondition(cluster: Cluster, pod: PodRef, condition: object, now: Instant): Promise<void> {
  const patch = {
    metadata: { uid: pod.uid },
    status: { conditions: [{ type: TYPE, ...condition, lastTransitionTime: formatTime(now) }] },
  };
  await cluster.patch('Pod', pod, patch, { type: 'strategic', subresource: 'status' });
}

export function setMark(cluster: Cluster, pod: PodRef, marked: boolean, now: Instant): Promise<void> {
  const message = marked ? MESSAGE : 'The deletion was called off';
  return setCondition(cluster, pod, { status: marked ? 'True' : 'False', reason: REASON, message }, now);
}

/** The eviction replaces this condition with its own. If none follows, Kubernetes clears it after two minutes. */
export function markForGangEviction(cluster: Cluster, pod: PodRef, now: Instant): Promise<void> {
  const condition = { status: 'True', reason: 'GangEviction', message: 'Drover is evicting the whole gang' };
  return setCondition(cluster, pod, condition, now);
}

/** What the server said, if a PodDisruptionBudget is why it refused an eviction. Throttling answers 429 as well. */
export function budgetRefusal(error: unknown): string | undefined {
  if (hasStatus(error, 500) && error.message.includes('more than one PodDisruptionBudget')) {
    return 'more than one PodDisruptionBudget selects the pod, which the Eviction API refuses';
  }
  const cause = hasStatus(error, 429) ? error.causes.find(({ reason }) => reason === 'DisruptionBudget') : undefined;
  return cause && (cause.message ?? 'a PodDisruptionBudget allows no disruption');
}
