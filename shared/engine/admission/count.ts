// The result of counting one source's budget, and what it writes to the nodes' rows.

import { type NodeRow, operationOf, requestOf, withOperation, withRequest } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import { type BudgetRecord, nextTicket, type RequestSource } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { successorOperation } from '../operation/lifecycle.ts';
import { type BudgetNode, isStarting, mayStart } from './budget-nodes.ts';
import type { NodeQueue } from './queue.ts';

/**
 * - `admit`: the request has a slot.
 * - `revoke`: the slot was stored, but never reached the row. The request gets a new ticket, which frees the slot.
 * - `preempt`: the node is only waiting, and another node needs its slot.
 * - `move-deadline`: the request's `emptyBy` has changed.
 * - `proceed`: the node need no longer wait for its group, or for a successor.
 * - `inherit`: the node has joined in place of a replaced one, and takes its slot to be tested.
 */
export interface Order {
  kind: 'admit' | 'revoke' | 'preempt' | 'move-deadline' | 'proceed' | 'inherit';
  budgetNode: BudgetNode;
  emptyBy?: Instant;
  reason?: string;
}

export interface BudgetCount<Record extends BudgetRecord = BudgetRecord> {
  source: RequestSource;
  /** With the slots of the admitted nodes taken. */
  record: Record;
  /** To be carried out once the record is stored. */
  orders: Order[];
  notices: Notice[];
  recheckAt?: Instant;
}

export function ordersFor(
  { budgetNodes, emptyBy }: NodeQueue,
  admitted: BudgetNode[],
  preempted: BudgetNode[],
): Order[] {
  const ofHolders = budgetNodes.filter(isStarting).flatMap((budgetNode): Order[] => {
    const { request, operation } = budgetNode;
    if (!operation && !request?.admitted) return [{ kind: 'revoke', budgetNode }];
    const at = emptyBy.get(budgetNode);
    return at === request?.emptyBy ? [] : [{ kind: 'move-deadline', budgetNode, emptyBy: at }];
  });
  return [
    ...admitted.map((budgetNode): Order => ({ kind: 'admit', budgetNode, emptyBy: emptyBy.get(budgetNode) })),
    ...preempted.map((budgetNode): Order => ({ kind: 'preempt', budgetNode })),
    ...ofHolders,
  ];
}

/** The row with an order carried out; the same row if its request is no longer as it was counted. */
export function applyOrder(row: NodeRow | undefined, source: RequestSource, order: Order, now: Instant) {
  const { kind, budgetNode, emptyBy, reason } = order;
  if (row?.uid !== budgetNode.row.uid) return row;
  if (kind === 'inherit')
    return row.operation ? row : { ...row, operation: successorOperation(source, budgetNode.upgrade?.revision, now) };
  if (kind === 'proceed') {
    const { operation } = row;
    const stillWaits =
      operation && !operation.command && operation.blocker?.code === budgetNode.row.operation?.blocker?.code;
    return stillWaits ? { ...row, operation: { ...operation, command: { kind, reason } } } : row;
  }
  const request = requestOf(row, source);
  if (!request || request.ticket !== budgetNode.request?.ticket) return row;
  const operation = operationOf(row, source);
  if (kind === 'preempt')
    return operation?.command ? row : withOperation(row, source, () => ({ command: { kind: 'give-way' } }));
  if (kind === 'move-deadline')
    return request.emptyBy === budgetNode.request.emptyBy ? withRequest(row, source, { emptyBy }) : row;
  if (operation || request.admitted) return row;
  if (kind === 'revoke') return withRequest(row, source, { ticket: nextTicket(request, now) });
  return mayStart({ row, request }) ? withRequest(row, source, { admitted: true, emptyBy }) : row;
}

export const admittedBy = ({ orders }: BudgetCount): BudgetNode[] =>
  orders.flatMap(({ kind, budgetNode }) => (kind === 'admit' ? budgetNode : []));

/** The rows as the next source must see them, with this one's nodes admitted. */
export function afterAdmission(rows: readonly NodeRow[], count: BudgetCount, now: Instant): readonly NodeRow[] {
  const orders = new Map(
    count.orders.flatMap((order) => (order.kind === 'admit' ? [[order.budgetNode.row.uid, order]] : [])),
  );
  return rows.map((row) => {
    const order = orders.get(row.uid);
    return (order && applyOrder(row, count.source, order, now)) ?? row;
  });
}
