// Whether a pod that is due by the projection is still due by the API server.
import type { Controls } from '../../model/controls.ts';
import type { Cause, EvictionRecord } from '../../model/eviction.ts';
import type { Snapshot } from '../../model/objects/parse.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { Instant } from '../../model/time.ts';
import type { PodsView } from '../fleet-view.ts';
import { withFollowedTaints } from '../kube/device-taints.ts';
import { type Disruption, disruptionOf } from './disruption.ts';
import { gateOf, mayWrite } from './gate.ts';
import { judge } from './judge.ts';

/** The switches as the table has them now, and the sources of a pod's taints as the API server has them now. */
export type LiveReads = { controls: Controls } & Pick<Snapshot, 'ResourceSlice' | 'DeviceTaintRule'>;

export type LiveVerdict =
  | { kind: 'remove'; disruption: Disruption; controls: Controls }
  /** `frozen`: nothing may be written, not even to take a condition back. */
  | { kind: 'gate-closed'; frozen?: boolean }
  | { kind: 'blocked'; by: string };

/** `earlier` is the verdict on which the node was counted against the breaker and the pod was told, once that is done. */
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
