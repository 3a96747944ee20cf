// Counts one rollout's budget: what is stored of the decision, and what the nodes and people are told.

import { unique } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { rolloutSource } from '../../model/request.ts';
import { earliest } from '../../model/time.ts';
import type { RolloutRecord, RolloutStatus } from '../../model/upgrade.ts';
import type { Rollout } from '../rollouts/setup.ts';
import type { BudgetNode } from './budget-nodes.ts';
import { type BudgetCount, ordersFor } from './count.ts';
import { groupOrders } from './group-orders.ts';
import { rolloutNotices } from './notices.ts';
import { paceOf, stallOf } from './pace.ts';
import { type CountInputs, decideRollout, type RolloutDecision } from './rollout-decision.ts';
import { statusOfRollout } from './rollout-status.ts';
import { slotsOf } from './slots.ts';

export interface RolloutCount extends BudgetCount<RolloutRecord & { status: RolloutStatus }> {
  /** Nodes that have yet to be judged against the present revision. */
  stale: BudgetNode[];
}

/** Until the canaries have passed, each admitted node is one of them. */
function canaryAfter({ canary: { canary }, admitted }: RolloutDecision): RolloutRecord['canary'] {
  const added = canary?.passed ? [] : admitted.map(({ row }) => row.uid);
  return canary && { ...canary, nodes: unique([...canary.nodes, ...added]).sort() };
}

/** Frees the slots of nodes that are done or gone, and gives free slots to waiting nodes. */
export function countRollout(
  rollout: Rollout,
  rows: readonly NodeRow[],
  stored: RolloutRecord | undefined,
  inputs: CountInputs,
): RolloutCount {
  const { now, freeze, doubt } = inputs;
  const decision = decideRollout(rollout, rows, stored, inputs);
  const { allNodes, queue, result, succession, isOpen, admitted } = decision;
  const { status, onlyDriversStart } = statusOfRollout(decision, inputs);
  const wasQuiet = stored?.quiet || (stored?.status?.phase ?? 'up-to-date') === 'up-to-date';
  const record = {
    name: rollout.name,
    slots: slotsOf(decision.holders),
    status,
    successors: succession?.successors,
    gangParts: result.gangParts,
    gangsAwait: decision.closed ? undefined : result.gangsAwait,
    pace: paceOf(stored, decision.target, status, now),
    stall: onlyDriversStart || admitted.length > 0 ? undefined : stallOf(stored, status, queue.budgetNodes, now),
    quiet: (onlyDriversStart && wasQuiet) || undefined,
    canary: canaryAfter(decision),
  };
  // Nodes that are under way go on outside a window too.
  const onward = freeze || doubt ? [] : [...groupOrders(allNodes, admitted), ...(succession?.orders ?? [])];
  return {
    source: rolloutSource(rollout.name),
    record,
    orders: [...ordersFor(queue, admitted, isOpen ? result.preempted : []), ...onward],
    notices: rolloutNotices(stored, record, queue.budgetNodes),
    recheckAt: earliest([isOpen ? result.pollAt : undefined, status.recheckAt, succession?.recheckAt]),
    stale: decision.stale,
  };
}
