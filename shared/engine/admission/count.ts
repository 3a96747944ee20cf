// The result of counting one source's budget, and what it writes to the nodes' rows.
import { type NodeRow, occupiedBy, operationOf, requestOf, withOperation, withRequest } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import { type BudgetRecord, isStartable, nextTicket, type RequestSource } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { isStarting, type Member } from './members.ts';
import type { Queue } from './queue.ts';

/**
 * - `admit`: the request has a slot.
 * - `revoke`: it was given a slot, but its row never said so. Its ticket is renewed, and only then is the slot free.
 * - `displace`: its operation only waits, and another node needs its slot.
 * - `hasten`: it must be empty sooner than its row says.
 */
export interface Order {
  kind: 'admit' | 'revoke' | 'displace' | 'hasten';
  member: Member;
  emptyBy?: Instant;
}

export interface Count<Record extends BudgetRecord = BudgetRecord> {
  source: RequestSource;
  /** With the slots of the admitted nodes taken. */
  record: Record;
  /** To be carried out once the record is stored. */
  orders: Order[];
  notices: Notice[];
  recheckAt?: Instant;
}

export function ordersFor({ members, emptyBy }: Queue, admitted: Member[], displaced: Member[]): Order[] {
  const ofHolders = members.filter(isStarting).flatMap((member): Order[] => {
    const { request, operation } = member;
    if (!operation && !request?.admitted) return [{ kind: 'revoke', member }];
    const at = emptyBy.get(member);
    return at === request?.emptyBy ? [] : [{ kind: 'hasten', member, emptyBy: at }];
  });
  return [
    ...admitted.map((member): Order => ({ kind: 'admit', member, emptyBy: emptyBy.get(member) })),
    ...displaced.map((member): Order => ({ kind: 'displace', member })),
    ...ofHolders,
  ];
}

/** The row with an order carried out; the same row if its request is no longer as it was counted. */
export function applyOrder(row: NodeRow | undefined, source: RequestSource, order: Order, now: Instant) {
  const { kind, member, emptyBy } = order;
  const request = requestOf(row, source);
  if (row?.uid !== member.row.uid || !request || request.ticket !== member.request?.ticket) return row;
  const operation = operationOf(row, source);
  if (kind === 'displace')
    return operation?.command ? row : withOperation(row, source, () => ({ command: { kind: 'give-way' } }));
  if (kind === 'hasten')
    return request.emptyBy === member.request.emptyBy ? withRequest(row, source, { emptyBy }) : row;
  if (operation || request.admitted) return row;
  if (kind === 'revoke') return withRequest(row, source, { ticket: nextTicket(request, now) });
  return isStartable(request) && !occupiedBy(row, request)
    ? withRequest(row, source, { admitted: true, emptyBy })
    : row;
}

export const admittedBy = ({ orders }: Count): Member[] =>
  orders.flatMap(({ kind, member }) => (kind === 'admit' ? member : []));

/** The rows as the next source must see them, with this one's nodes admitted. */
export function afterAdmission(rows: readonly NodeRow[], count: Count, now: Instant): readonly NodeRow[] {
  const orders = new Map(
    count.orders.flatMap((order) => (order.kind === 'admit' ? [[order.member.row.uid, order]] : [])),
  );
  return rows.map((row) => {
    const order = orders.get(row.uid);
    return (order && applyOrder(row, count.source, order, now)) ?? row;
  });
}
