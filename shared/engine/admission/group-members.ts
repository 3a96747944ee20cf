// Which nodes are in a group, and what keeps a group from going on.

import type { Blocker } from '../../model/blocker.ts';
import { groupBy } from '../../model/collections.ts';
import { type BudgetNode, isMoving, isQueued, mayStart, ownBlocker, waitsForGroup } from './budget-nodes.ts';

/** By group, the nodes that a rollout has yet to finish with. A person can leave one out: released, or skipped and cordoned. */
export function groupMembers(nodes: readonly BudgetNode[]): Map<string, BudgetNode[]> {
  const isLeftOut = ({ row, request, holdsSlot }: BudgetNode) => {
    const code = holdsSlot ? undefined : request?.blocker?.code;
    return code === 'released' || (code === 'node-skipped' && row.summary.cordoned);
  };
  const members = nodes.filter((node) => node.upgrade?.group && node.request && !isLeftOut(node));
  return groupBy(members, ({ upgrade }) => upgrade?.group ?? '');
}

const holdsUpGroup = (node: BudgetNode) =>
  node.row.operation ? !isMoving(node.row.operation) : !node.holdsSlot && !mayStart(node);

/** Sets `hasStuckGroup` on the nodes that wait for their group. */
export function markStuckGroups(nodes: readonly BudgetNode[]): void {
  const groups = groupMembers(nodes);
  for (const node of nodes.filter(waitsForGroup))
    node.hasStuckGroup = groups.get(node.upgrade?.group ?? '')?.some(holdsUpGroup);
}

/** For each group that has a queued node which cannot start, why. */
export function blockedGroups(nodes: readonly BudgetNode[]): Map<string, Blocker> {
  const blocked = new Map<string, Blocker>();
  for (const [group, members] of groupMembers(nodes)) {
    const node = members.find((each) => isQueued(each) && !mayStart(each));
    const blocker = node && ownBlocker(node);
    if (blocker) blocked.set(group, { ...blocker, forGroup: group, onNode: node.row.name });
  }
  return blocked;
}
