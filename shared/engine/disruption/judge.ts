import { compareText } from '../../model/collections.ts';
import type { Cause, Eviction, HeldTaint } from '../../model/eviction.ts';
import type { AllocatedDevice, Toleration } from '../../model/objects/claim.ts';
import type { DeviceTaint } from '../../model/objects/devices.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { Escalation, EvictionPolicy } from '../../model/policy.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { claimsIn, derived, type PodsView } from '../fleet-view.ts';
import { indexTaints } from '../kube/device-taints.ts';
import { claimsHeldBy, isLeaving } from '../kube/pods.ts';
import { tolerates } from '../kube/tolerations.ts';
import { gangKey } from '../workloads/names.ts';

export const taintsIn = derived(({ snapshot, firstSeen }: PodsView) =>
  indexTaints(snapshot.ResourceSlice, snapshot.DeviceTaintRule, firstSeen),
);

/** The nodes whose drivers are restarting, and so raise faults that mean nothing. */
const restartingIn = derived(
  (rows: PodsView['rows']) => new Set(rows.filter(({ driverRestarting }) => driverRestarting).map(({ name }) => name)),
);

/** Why a taint on a pod's device does not evict it. */
export type Exemption =
  | 'tolerated'
  | 'no-execute-off'
  | 'not-escalated'
  | 'admin-access'
  | 'daemon-pod'
  | 'node-upgrading'
  | 'created-after-taint';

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
