import { type Key, keyOf } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { NodeRepair } from '../../model/repair.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { type FleetView, stateOf } from '../fleet-view.ts';
import { refusalOf } from '../maintenance/drain.ts';
import { deadlineFor, repairFactsOf } from './facts.ts';
import { whyNoDrain } from './remedy.ts';

/** A pod that must leave its node before the machine is repaired. */
export interface RepairEviction {
  pod: StoredPod;
  row: NodeRow;
  repair: NodeRepair;
  /** The node is being emptied now. */
  begun: boolean;
  /** When the drain begins at the latest, if the fault lets jobs finish. */
  drainsAt?: Instant;
  /** Why the policy does not let the repair evict it. */
  obstacle?: string;
}

const isYetToEmpty = ({ state, heldFor }: NodeRepair) =>
  state === 'held' ? heldFor === 'drain' : ['pending', 'cordoning', 'waiting', 'draining'].includes(state);

/** The refusal that the node is waiting on, or was held for. One stays on record after its pod has left. */
export const refusedRepairEviction = (repair: NodeRepair): NodeRepair['refusal'] =>
  repair.refusal && isYetToEmpty(repair) && repair.reason.includes(repair.refusal.by) ? repair.refusal : undefined;

/** By pod. */
export function repairEvictions(view: FleetView, now: Instant): Map<Key, RepairEviction> {
  const nodes = new Map(view.snapshot.Node.map((node) => [node.name, node]));
  const all = view.rows.flatMap((row) => {
    const [{ repair }, node] = [row, nodes.get(row.name)];
    if (!node || !repair || !isYetToEmpty(repair)) return [];
    const facts = repairFactsOf(row, stateOf(node, view), view.controls.policy, now);
    const { policy, faults, drainable, owner } = facts;
    if (!policy || owner || faults.length === 0 || whyNoDrain(repair, facts, policy, now)) return [];
    const [before, begun] = [deadlineFor(faults), repair.state === 'draining'];
    const drainsAt = before === undefined || begun ? undefined : before - seconds(policy.drain.timeoutSeconds);
    return drainable
      .filter(({ terminating }) => !terminating)
      .map((pod) => ({ pod, row, repair, begun, drainsAt, obstacle: refusalOf([pod], policy.drain, 'repair.drain') }));
  });
  return new Map(all.map((each) => [keyOf(each.pod), each]));
}
