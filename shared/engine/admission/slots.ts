// Who holds a source's slots: read from the rows and the stored record, and written back to that record.

import { entryOf } from '../../model/collections.ts';
import { type NodeRow, operationOf, requestOf } from '../../model/node-row.ts';
import type { BudgetRecord, RequestSource } from '../../model/request.ts';
import type { BudgetNode } from './budget-nodes.ts';
import { markStuckGroups } from './group-members.ts';

/** A slot stored for the request's current ticket counts as held, even if the row does not show it yet. */
export function budgetNodesOf(
  source: RequestSource,
  rows: readonly NodeRow[],
  slots?: BudgetRecord['slots'],
): BudgetNode[] {
  const nodes = rows.flatMap((row): BudgetNode | [] => {
    const request = requestOf(row, source);
    const operation = operationOf(row, source);
    const upgrade = source.kind === 'rollout' ? entryOf(row.upgrades, source.name) : undefined;
    if (!request && !upgrade) return [];
    const holdsSlot =
      !!request && (!!operation || !!request.admitted || entryOf(slots, row.uid)?.ticket === request.ticket);
    return { row, request, operation, upgrade, holdsSlot, unready: !holdsSlot && !!upgrade?.unready };
  });
  markStuckGroups(nodes);
  return nodes;
}

export const slotsOf = (holders: BudgetNode[]): BudgetRecord['slots'] =>
  Object.fromEntries(holders.map(({ row, request }) => [row.uid, { node: row.name, ticket: request?.ticket ?? 0 }]));
