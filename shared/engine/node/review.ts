// What a change in the projection, or in a row, calls for.
import { sameData } from '../../model/collections.ts';
import { type NodeRow, requestOf } from '../../model/node-row.ts';
import { REPAIR } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import { seriousFaults } from '../health/faults.ts';
import { SHORTFALL } from '../health/sources/device-plugin.ts';
import { decideNode } from './decide.ts';
import { rowFor } from './row.ts';

/**
 * The row with its summary up to date and, once it is, whether the node needs a step. Phases change only in that step,
 * which reads the node live: the projection can lag behind Drover's own writes.
 */
export function reviewNode(
  stored: NodeRow | undefined,
  state: NodeState | undefined,
  view: RolloutsView,
  now: Instant,
) {
  if (!state || (stored && stored.uid !== state.node.uid)) return { data: stored, needsStep: !!stored };
  const row = stored && rowFor(stored, state.node);
  if (!sameData(row, stored)) return { data: row, needsStep: false };
  if (row?.operation) return { data: row, needsStep: true };
  const decision = decideNode(row, state, view, now);
  // Most nodes are healthy when first seen, and storing that needs no live read.
  const isNewAndHealthy = !row?.health && decision.row?.health?.faults.length === 0 && !decision.row.operation;
  const data = isNewAndHealthy ? { ...rowFor(row, state.node), health: decision.row?.health } : row;
  return { data, needsStep: !!decision.patch || !!decision.effect || !sameData(decision.row, data) };
}

/** Pods that hold devices matter only to a node that has a request, is short of GPUs or has no ready driver. */
export const needsPodEvents = ({ requests, upgrades, health }: NodeRow): boolean =>
  requests.length > 0 ||
  !!health?.faults.some(({ code }) => code === SHORTFALL) ||
  Object.values(upgrades).some(
    ({ upToDate, readySince, machine }) => !machine && (!upToDate || readySince === undefined),
  );

export function hasRepairBecomeDue(before: NodeRow | undefined, after: NodeRow | undefined): boolean {
  const isDue = (row?: NodeRow) => {
    const request = requestOf(row, REPAIR);
    return !!request && !request.blocker;
  };
  return isDue(after) && !isDue(before);
}

/** The part of a row that a recount reads. */
export function countedPart(row: NodeRow | undefined) {
  if (!row) return undefined;
  const { uid, summary, health, requests, upgrades, operation, driverRestarting } = row;
  const statuses = Object.entries(upgrades).map(([name, { reason, ...status }]) => [name, status]);
  const progress = operation && [operation.source, operation.phase, operation.blocker?.code, operation.drain.overdue];
  return [
    uid,
    row.deletedAt,
    summary,
    !!health,
    seriousFaults(row).length > 0,
    requests,
    statuses,
    progress,
    driverRestarting,
  ];
}
