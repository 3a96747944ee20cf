// Ends the waits of a group's nodes: for each other's cordons, and later for each other's checks.

import { groupBy } from '../../model/collections.ts';
import { upgradeByRepair } from '../../model/node-row.ts';
import { isBeforeDrain } from '../../model/operation.ts';
import { type BudgetNode, isQueued, waitsForGroup } from './budget-nodes.ts';
import type { Order } from './count.ts';
import { groupMembers } from './group-members.ts';

/** Another rollout on the same nodes knows nothing of this one's groups, and must not end their waits. */
const waitsInThisRollout = (node: BudgetNode) =>
  !!waitsForGroup(node) && (!!node.operation || node.upgrade === upgradeByRepair(node.row));

const isGathering = (node: BudgetNode) => waitsForGroup(node) === 'group-gathering';

/** The node has been told that its whole group was cordoned. */
const hasGathered = ({ operation }: BudgetNode) =>
  !!operation && operation.phase.kind !== 'releasing' && (!!operation.drain.gathered || !isBeforeDrain(operation));

const hasPassedChecks = (node: BudgetNode) => {
  const { phase } = node.operation ?? {};
  return waitsForGroup(node) === 'group-return' || (phase?.kind === 'releasing' && phase.outcome === 'done');
};

/** Lets a group's nodes go on once all are ready. If one of them will not come, the others give their slots back. */
export function groupOrders(nodes: readonly BudgetNode[], admitted: BudgetNode[]): Order[] {
  const groups = groupMembers(nodes);
  const waiting = groupBy(nodes.filter(waitsInThisRollout), ({ upgrade }) => upgrade?.group ?? '');
  return [...waiting].flatMap(([group, waiters]) => {
    const members = groups.get(group) ?? [];
    const mayDrain = members.some(hasGathered) || members.every(isGathering);
    const isIncomplete = members.some((node) => isQueued(node) && !admitted.includes(node));
    return waiters.flatMap((budgetNode): Order[] => {
      if (isGathering(budgetNode) ? mayDrain : members.every(hasPassedChecks)) return [{ kind: 'proceed', budgetNode }];
      return isGathering(budgetNode) && isIncomplete ? [{ kind: 'preempt', budgetNode }] : [];
    });
  });
}
