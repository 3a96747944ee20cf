// What deleting and evicting make of a pod and its PodDisruptionBudget.
import { ApiError } from '../../../shared/cluster/errors.ts';
import { type LabelSelector, matchesLabels, requirementsOf } from '../../../shared/engine/kube/selectors.ts';
import { fieldsAt, type Json, valueAt } from '../../../shared/model/json.ts';
import type { RawObject } from '../../../shared/model/kinds.ts';
import type { Labels } from '../../../shared/model/objects/fields.ts';
import { formatTime, type Instant, seconds } from '../../../shared/model/time.ts';
import { patched } from './patching.ts';

const DEFAULT_GRACE_SECONDS = 30;
const MOST_DISRUPTED_PODS = 2000;
const SEVERAL_BUDGETS =
  'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.';

export interface BudgetStatus {
  observedGeneration?: number;
  disruptionsAllowed?: number;
  expectedPods?: number;
  currentHealthy?: number;
  desiredHealthy?: number;
  disruptedPods?: Json;
}

const inPhase = (pod: RawObject, ...phases: unknown[]): boolean => phases.includes(valueAt(pod, ['status', 'phase']));
const isReady = (pod: RawObject): boolean =>
  fieldsAt(pod, 'status.conditions').some(({ type, status }) => type === 'Ready' && status === 'True');

/** The pod, marked for deletion. Only a kubelet that has something to stop needs a grace period. */
export function terminating(pod: RawObject, now: Instant): RawObject {
  const running = valueAt(pod, ['spec', 'nodeName']) && !inPhase(pod, 'Succeeded', 'Failed');
  const grace = running ? Number(valueAt(pod, ['spec', 'terminationGracePeriodSeconds']) ?? DEFAULT_GRACE_SECONDS) : 0;
  const metadata = {
    ...pod.metadata,
    generation: Number(pod.metadata.generation) + 1,
    deletionTimestamp: formatTime(now + seconds(grace)),
    deletionGracePeriodSeconds: grace,
  };
  return { ...pod, metadata };
}

/** Whether a deleted object has neither a grace period nor a finalizer left to hold it. */
export function isReleased({ metadata: { deletionGracePeriodSeconds, finalizers } }: RawObject): boolean {
  return deletionGracePeriodSeconds === 0 && !(Array.isArray(finalizers) && finalizers.length > 0);
}

export function withEvictionCondition(pod: RawObject, now: Instant): RawObject {
  const type = 'DisruptionTarget';
  const old = fieldsAt(pod, 'status.conditions').find((each) => each.type === type && each.status === 'True');
  const condition = {
    type,
    status: 'True',
    reason: 'EvictionByEvictionAPI',
    message: 'Eviction API: evicting',
    lastTransitionTime: old ? old.lastTransitionTime : formatTime(now),
  };
  return patched('Pod', pod, { status: { conditions: [condition] } }, { type: 'strategic', subresource: 'status' });
}

/**
 * Asks the budgets that cover a pod for leave to evict it. Gives the budget as it is once it has paid, or
 * undefined if the eviction is free.
 * @throws ApiError if the pod is protected.
 */
export function spendBudget(pod: RawObject, [budget, another]: RawObject[], now: Instant): RawObject | undefined {
  if (pod.metadata.deletionTimestamp || inPhase(pod, 'Pending', 'Succeeded', 'Failed')) return undefined;
  if (!budget) return undefined;
  if (another) throw new ApiError(500, SEVERAL_BUDGETS);

  const { name, generation } = budget.metadata;
  const status = (budget.status ?? {}) as BudgetStatus;
  const { observedGeneration = 0, disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status;
  if (!isReady(pod)) {
    if (valueAt(budget, ['spec', 'unhealthyPodEvictionPolicy']) === 'AlwaysAllow') return undefined;
    if (currentHealthy >= desiredHealthy && desiredHealthy > 0) return undefined;
  }
  if (observedGeneration < Number(generation)) throw protectedBy(name, 'is still being processed by the server.');
  if (disruptionsAllowed < 0) throw forbidden(name, 'pdb disruptions allowed is negative');
  if (Object.keys(status.disruptedPods ?? {}).length > MOST_DISRUPTED_PODS) {
    throw forbidden(name, 'DisruptedPods map too big - too many evictions not confirmed by PDB controller');
  }
  if (disruptionsAllowed === 0) {
    throw protectedBy(name, `needs ${desiredHealthy} healthy pods and has ${currentHealthy} currently`);
  }
  const disruptedPods = { ...status.disruptedPods, [pod.metadata.name]: formatTime(now) };
  return { ...budget, status: { ...status, disruptionsAllowed: disruptionsAllowed - 1, disruptedPods } };
}

export function covers(budget: RawObject, pod: RawObject): boolean {
  if (budget.metadata.namespace !== pod.metadata.namespace) return false;
  const selector = valueAt(budget, ['spec', 'selector']) as LabelSelector | null | undefined;
  return selector != null && matchesLabels(requirementsOf(selector), pod.metadata.labels as Labels | undefined);
}

function protectedBy(budget: string, why: string): ApiError {
  return new ApiError(429, "Cannot evict pod as it would violate the pod's disruption budget.", [
    { reason: 'DisruptionBudget', message: `The disruption budget ${budget} ${why}` },
  ]);
}

function forbidden(budget: string, why: string): ApiError {
  return new ApiError(403, `poddisruptionbudget.policy "${budget}" is forbidden: ${why}`);
}
