// A node as one source's budget counts it.
import { isOpenEnded } from '../../model/blocker.ts';
import { entryOf } from '../../model/collections.ts';
import { type NodeRow, occupiedBy, operationOf, requestOf } from '../../model/node-row.ts';
import { isBeforeDrain, type Operation } from '../../model/operation.ts';
import { type BudgetRecord, isStartable, type RequestSource, type StoredRequest } from '../../model/request.ts';
import type { DriverStatus } from '../../model/upgrade.ts';
import type { GangOnNode } from '../../model/work.ts';
import { seriousFaults } from '../health/faults.ts';
import { canGiveWay } from '../operation/lifecycle.ts';

export interface Member {
  row: NodeRow;
  request?: StoredRequest;
  /** Set if the node's operation serves this source. */
  operation?: Operation;
  /** Set in a rollout. */
  driver?: DriverStatus;
  holdsSlot: boolean;
  /** Its driver does not work, so it is of no use as it is, and the operation may be what mends it. */
  unready: boolean;
}

/** A slot that was stored for the request's present ticket is held, although the node may not have heard of it. */
export function membersOf(source: RequestSource, rows: readonly NodeRow[], slots?: BudgetRecord['slots']): Member[] {
  return rows.flatMap((row) => {
    const request = requestOf(row, source);
    const operation = operationOf(row, source);
    const driver = source.kind === 'rollout' ? entryOf(row.drivers, source.name) : undefined;
    if (!request && !driver) return [];
    const holdsSlot =
      !!request && (!!operation || !!request.admitted || entryOf(slots, row.uid)?.ticket === request.ticket);
    return { row, request, operation, driver, holdsSlot, unready: !holdsSlot && !!driver?.unready };
  });
}

export const slotsOf = (holders: Member[]): BudgetRecord['slots'] =>
  Object.fromEntries(holders.map(({ row, request }) => [row.uid, { node: row.name, ticket: request?.ticket ?? 0 }]));

/** In a rollout, a node with no driver pod counts only while it holds a slot, or should have a pod. */
export const isCounted = ({ driver, holdsSlot, unready }: Member): boolean =>
  holdsSlot || unready || (driver?.upToDate !== undefined && !driver.absent);

export const isQueued = ({ request, holdsSlot }: Member): boolean => !!request && !holdsSlot;

/** Whether nothing about the node itself keeps its request from starting. */
export const mayStart = ({ row, request }: Member): boolean =>
  !!request && isStartable(request) && !occupiedBy(row, request);

export const isUrgent = ({ request }: Member): boolean => request?.urgency.kind === 'now';

export const isHeld = ({ operation }: Member): boolean => operation?.phase.kind === 'held';

/** It has a slot, and no pod has been asked to leave it yet. */
export const isStarting = ({ holdsSlot, operation }: Member): boolean =>
  holdsSlot && (!operation || isBeforeDrain(operation));

/** It has a slot, but only waits, and gives that slot up to a node that has more use for it. */
export const givesWay = ({ operation, request }: Member): boolean =>
  !!operation && !!request && canGiveWay(operation, request);

/** It has a slot, and will be done with it by itself. */
export const isProgressing = (member: Member): boolean =>
  member.holdsSlot && !isHeld(member) && !isOpenEnded(member.operation?.blocker) && !givesWay(member);

export const isOutOfService = ({ row, holdsSlot }: Member): boolean =>
  holdsSlot ||
  row.summary.cordoned ||
  row.summary.notReady ||
  !!row.operation ||
  row.requests.some(({ admitted }) => admitted);

/** A node counts once, however many reasons it has. */
export const isUnavailable = (member: Member): boolean => isOutOfService(member) || member.unready;

export const hasFault = ({ row }: Member): boolean => seriousFaults(row).length > 0;

/** The gangs that have a pod on the node. An urgent fault waits for no other node, so it has none. */
export const gangsOn = (member: Member): GangOnNode[] => (isUrgent(member) ? [] : (member.request?.work?.gangs ?? []));

/** The gangs that emptying the node interrupts. */
export const interruptedBy = (member: Member): GangOnNode[] => gangsOn(member).filter(({ pods }) => pods > 0);

export const countOf = (members: readonly Member[], test: (member: Member) => boolean): number =>
  members.filter(test).length;
