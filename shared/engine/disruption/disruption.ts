// The removal of one pod, whatever its cause, and what is said of it.
import { deviceKey, type Eviction, spellTaint } from '../../model/eviction.ts';
import { keyOf } from '../../model/kinds.ts';
import type { LossCause } from '../../model/lost-time.ts';
import type { KubeEvent, Notice } from '../../model/notices.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { RequestSource } from '../../model/request.ts';
import { formatDuration, formatTime, type Instant } from '../../model/time.ts';
import { gangKey } from '../workloads/names.ts';
import { describeCause, evictionNotice } from './explain.ts';

export type DisruptionCause =
  /** `openedAt` tells one spell of taints from the next. */
  | ({ kind: 'taint'; openedAt: Instant } & Pick<Eviction, 'at' | 'causes'>)
  /** Its node is being taken out of service. `purpose` follows the node's name in a sentence. */
  | { kind: 'operation'; operation: RequestSource; purpose: string; requested?: true };

export interface Disruption extends Omit<Eviction, 'at' | 'causes'> {
  /** Only `evict` asks the Eviction API, and so only that heeds a PodDisruptionBudget. */
  method: 'delete' | 'evict';
  cause: DisruptionCause;
  /** The pod itself, if it is in a gang. */
  member?: StoredPod;
}

export function disruptionOf(pod: StoredPod, method: Disruption['method'], cause: DisruptionCause): Disruption {
  const { namespace, name, uid, nodeName: node = '', controller: owner } = pod;
  return { namespace, name, uid, node, owner, gang: gangKey(pod), method, cause, member: pod.gang ? pod : undefined };
}

export function lossCauseOf({ cause }: Disruption): LossCause {
  if (cause.kind === 'taint') return 'fault';
  if (cause.operation.kind === 'rollout') return 'rollout';
  return cause.requested ? 'request' : 'fault';
}

/** The end of a sentence that says what happens to the pod. */
const reasonOf = (cause: DisruptionCause): string =>
  cause.kind === 'taint' ? `: ${describeCause(cause.causes[0])}` : ` ${cause.purpose}`;

function disruptionNotice(type: Notice['type'], disruption: Disruption, what: string, more?: object): Notice {
  const { method, cause, member, ...pod } = disruption;
  const message = what + reasonOf(cause);
  if (cause.kind === 'taint') return evictionNotice(type, { ...pod, ...cause }, message, { method, ...more });
  const { kind, name } = cause.operation;
  const detail = { ...pod, [kind]: name, cause: lossCauseOf(disruption) };
  return { type, object: `pod/${keyOf(pod)}`, related: [`node/${pod.node}`, `${kind}/${name}`], message, detail };
}

/** What the history must say before the pod is removed. */
export function startNotice(disruption: Disruption): Notice {
  const doing = disruption.method === 'delete' ? 'deleting' : 'evicting';
  return disruptionNotice('EvictionStarted', disruption, `${doing} it from ${disruption.node}`);
}

export function removedNotice(disruption: Disruption, now: Instant): Notice {
  const { method, cause, node } = disruption;
  const done = `${method === 'delete' ? 'deleted' : 'evicted'} from ${node}`;
  if (cause.kind === 'operation') {
    const type = cause.operation.kind === 'repair' ? 'RepairPodEvicted' : 'UpgradePodEvicted';
    return disruptionNotice(type, disruption, done);
  }
  const lateSeconds = (now - cause.at) / 1000;
  const late = lateSeconds >= 2 ? `, ${formatDuration(now - cause.at)} after its deadline` : '';
  return disruptionNotice('PodEvicted', disruption, done + late, { lateSeconds });
}

/** The Event that tells the pod's owner. For a taint it has the words of Kubernetes' own controller. */
export function podEventOf({ namespace, name, uid, node, method, cause }: Disruption, cancelled = false): KubeEvent {
  const about = { kind: 'Pod', namespace, name, uid } as const;
  if (cause.kind === 'operation') {
    const message = `${method === 'delete' ? 'Deleted' : 'Evicted'} from ${node} ${cause.purpose}`;
    return { about, type: 'Normal', reason: 'Evicted', message, occasion: cause.operation };
  }
  const [{ taint, source, escalation, ...device }] = cause.causes;
  return {
    about,
    type: 'Normal',
    reason: 'DeviceTaintManagerEviction',
    message: cancelled ? 'Cancelling deletion' : 'Marking for deletion',
    annotations: {
      'drover/device': deviceKey(device),
      'drover/taint': spellTaint(taint),
      'drover/source': source,
      'drover/deadline': formatTime(cause.at),
      ...(escalation && { 'drover/escalation': escalation.name }),
    },
    occasion: cause.openedAt,
  };
}

/** The Event for a pod that has time left. It goes `by` that time if it may go sooner, and `after` it if later. */
export function warningEventOf(
  { namespace, name, uid, node, cause }: Pick<Disruption, 'namespace' | 'name' | 'uid' | 'node' | 'cause'>,
  at: Instant,
  when: 'at' | 'by' | 'after' = 'at',
): KubeEvent {
  return {
    about: { kind: 'Pod', namespace, name, uid },
    type: 'Warning',
    reason: 'EvictionScheduled',
    message: `Will be evicted from ${node} ${when} ${formatTime(at)}${reasonOf(cause)}`,
    annotations: { 'drover/deadline': formatTime(at) },
    occasion: at,
  };
}
