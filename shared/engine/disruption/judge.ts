import { compareText } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import type { Cause, Eviction, EvictionRecord, HeldTaint } from '../../model/eviction.ts';
import type { AllocatedDevice, Toleration } from '../../model/objects/claim.ts';
import type { DeviceTaint } from '../../model/objects/devices.ts';
import type { Snapshot } from '../../model/objects/parse.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import type { Escalation, EvictionPolicy } from '../../model/policy.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { claimsIn, derived, type PodsView } from '../fleet-view.ts';
import { indexTaints, withFollowedTaints } from '../kube/device-taints.ts';
import { claimsHeldBy, isLeaving } from '../kube/pods.ts';
import { tolerates } from '../kube/tolerations.ts';
import { gangKey } from '../workloads/names.ts';
import { type Disruption, disruptionOf } from './disruption.ts';
import type { EXEMPTIONS } from './explain.ts';
import { gateOf, mayWrite } from './gate.ts';

export const taintsIn = derived(({ snapshot, firstSeen }: PodsView) =>
  indexTaints(snapshot.ResourceSlice, snapshot.DeviceTaintRule, firstSeen),
);

/** The nodes whose drivers are restarting, and so raise faults that mean nothing. */
const restartingIn = derived(
  (rows: PodsView['rows']) => new Set(rows.filter(({ driverRestarting }) => driverRestarting).map(({ name }) => name)),
);

type Exemption = keyof typeof EXEMPTIONS;

export interface Verdict {
  eviction?: Eviction;
  spared: (HeldTaint & { exemption: Exemption })[];
}

/** More seconds than this do not fit Kubernetes' int64 of nanoseconds. Whoever wrote it meant "for ever". */
const LONGEST_TOLERATION = 9_223_372_036;

/** How long a NoExecute taint of this key and value is tolerated: undefined if not at all, Infinity if for ever. */
function toleratedSeconds(tolerations: Toleration[], { key, value }: HeldTaint['taint']): number | undefined {
  const limits = tolerations
    .filter((toleration) => tolerates(toleration, { key, value, effect: 'NoExecute' }))
    .map((toleration) => toleration.tolerationSeconds);
  if (limits.length === 0) return undefined;
  if (limits.includes(undefined)) return Number.POSITIVE_INFINITY;
  const shortest = Math.max(0, Math.min(...(limits as number[])));
  return shortest > LONGEST_TOLERATION ? Number.POSITIVE_INFINITY : shortest;
}

/** The policy's rule for a health taint; of several that match, the one with the shortest grace. */
function escalationFor(policy: EvictionPolicy, taint: DeviceTaint): Escalation | undefined {
  if (taint.effect !== 'NoSchedule' && taint.effect !== 'None') return undefined;
  return policy.escalate
    .filter(({ key, values }) => key === taint.key && (values?.includes(taint.value ?? '') ?? true))
    .sort((a, b) => a.afterSeconds - b.afterSeconds)[0];
}

/** Whether the policy lets this taint evict anything. */
export function canEvict(policy: EvictionPolicy, taint: DeviceTaint): boolean {
  return taint.effect === 'NoExecute' ? policy.noExecute : escalationFor(policy, taint) !== undefined;
}

function weigh(held: HeldTaint, device: AllocatedDevice, pod: StoredPod, view: PodsView): Cause | Exemption {
  const policy = view.controls.policy.eviction;
  const { taint, since } = held;
  const tolerationSeconds = toleratedSeconds(device.tolerations, taint);
  if (taint.effect === 'NoExecute') {
    if (tolerationSeconds === Number.POSITIVE_INFINITY) return 'tolerated';
    if (!policy.noExecute) return 'no-execute-off';
    // A spread costs several times as much, and this runs for each pod and each rule.
    return Object.assign(held, { tolerationSeconds, at: since + seconds(tolerationSeconds ?? 0) });
  }
  const rule = escalationFor(policy, taint);
  if (!rule) return 'not-escalated';
  if (tolerationSeconds === Number.POSITIVE_INFINITY) return 'tolerated';
  // What a claim tolerated does not turn on it because a later taint has the effect None.
  const spellings = held.overwrittenBy ? [taint, { ...taint, effect: 'NoSchedule' }] : [taint];
  if (device.tolerations.some((toleration) => spellings.some((each) => tolerates(toleration, each))))
    return 'tolerated';
  if (device.adminAccess) return 'admin-access';
  if (pod.controller?.kind === 'DaemonSet') return 'daemon-pod';
  if (pod.nodeName && restartingIn(view.rows).has(pod.nodeName)) return 'node-upgrading';
  // `None` does not stop allocation: evicting newcomers would only have their replacements land on the same device.
  if (taint.effect === 'None' && (pod.createdAt ?? since) > since) return 'created-after-taint';
  return {
    ...held,
    tolerationSeconds,
    escalation: { name: rule.name, afterSeconds: rule.afterSeconds },
    at: since + seconds(Math.max(rule.afterSeconds, tolerationSeconds ?? 0)),
  };
}

/** Decides whether and when a pod is evicted. `now` stands in only for a missing `timeAdded`. */
export function judge(pod: StoredPod, view: PodsView, now: Instant): Verdict {
  const spared: Verdict['spared'] = [];
  if (!pod.nodeName || isLeaving(pod)) return { spared };
  const causes: Cause[] = [];
  for (const claim of claimsHeldBy(pod, claimsIn(view.snapshot))) {
    for (const device of claim.devices) {
      for (const { key, value, effect, source, timeAdded, firstSeen, overwrittenBy } of taintsIn(view)(device)) {
        const held: HeldTaint = {
          driver: device.driver,
          pool: device.pool,
          device: device.device,
          claim: claim.name,
          taint: { key, value, effect },
          source,
          since: (effect === 'NoExecute' ? timeAdded : (firstSeen ?? timeAdded)) ?? now,
          overwrittenBy,
        };
        const outcome = weigh(held, device, pod, view);
        if (typeof outcome !== 'string') causes.push(outcome);
        else if (!overwrittenBy || outcome !== 'not-escalated') spared.push({ ...held, exemption: outcome });
      }
    }
  }
  const [first, ...later] = causes.sort((a, b) => a.at - b.at);
  if (!first) return { spared };
  const { namespace, name, uid, nodeName: node, controller: owner } = pod;
  return {
    spared,
    eviction: { namespace, name, uid, node, owner, gang: gangKey(pod), at: first.at, causes: [first, ...later] },
  };
}

/** Every eviction that a view calls for, soonest first. */
export function planEvictions(view: PodsView, now: Instant): Eviction[] {
  const { snapshot, controls } = view;
  const DeviceTaintRule = snapshot.DeviceTaintRule.filter(({ taint }) => canEvict(controls.policy.eviction, taint));
  const narrowed = { ...view, snapshot: { ...snapshot, DeviceTaintRule } };
  return snapshot.Pod.flatMap((pod) => judge(pod, narrowed, now).eviction ?? []).sort(
    (a, b) => a.at - b.at || compareText(a.namespace, b.namespace) || compareText(a.name, b.name),
  );
}

/** The switches as the table has them now, and the sources of a pod's taints as the API server has them now. */
type LiveReads = { controls: Controls } & Pick<Snapshot, 'ResourceSlice' | 'DeviceTaintRule'>;

export type LiveVerdict =
  | { kind: 'remove'; disruption: Disruption; controls: Controls }
  /** `frozen`: nothing may be written, not even to take a condition back. */
  | { kind: 'gate-closed'; frozen?: boolean }
  | { kind: 'blocked'; by: string };

/**
 * Whether a pod that is due by the projection is still due by the API server.
 * `earlier` is the verdict on which the node was counted against the breaker and the pod was told, once that is done.
 */
export function judgeLive(
  { pod, record, view }: { pod: Pod; record: EvictionRecord; view: PodsView },
  { controls, ...live }: LiveReads,
  now: Instant,
  earlier?: LiveVerdict & { kind: 'remove' },
): LiveVerdict {
  const gate = gateOf(controls, now);
  if (!mayWrite(gate)) return { kind: 'gate-closed', frozen: !earlier || gate === 'standby' };
  const uncounted = earlier?.controls.policy.eviction.breaker === 'off' && controls.policy.eviction.breaker !== 'off';
  if (uncounted) return { kind: 'gate-closed' };

  const dueWith = (ResourceSlice: LiveReads['ResourceSlice']): Cause[] => {
    const { eviction } = judge(pod, { ...view, controls, snapshot: { ...view.snapshot, ...live, ResourceSlice } }, now);
    return eviction?.causes.filter(({ at }) => at <= now) ?? [];
  };
  const due = dueWith(withFollowedTaints(live.ResourceSlice, view.snapshot.ResourceSlice));
  // Only NoExecute deletes past a disruption budget, so those causes alone are given as the reason for that.
  const forced = due.filter(({ escalation }) => !escalation);
  const method = earlier?.disruption.method ?? (forced.length > 0 ? 'delete' : 'evict');
  const [first, ...later] = method === 'delete' ? forced : due;
  // An attempt that was counted before the breaker tripped is finished.
  if (gate === 'tripped' && first && !earlier) return { kind: 'gate-closed' };
  if (first) {
    const cause = { kind: 'taint', openedAt: record.openedAt, at: first.at } as const;
    return { kind: 'remove', controls, disruption: disruptionOf(pod, method, { ...cause, causes: [first, ...later] }) };
  }
  const by =
    due.length === 0 && dueWith(live.ResourceSlice).length > 0
      ? 'the taint has been published again; waiting for the watch to show whether it cleared in between'
      : 'the API server no longer shows a cause that is due';
  return { kind: 'blocked', by };
}
