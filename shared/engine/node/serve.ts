// Serves a node's requests, one operation after another.

import { isOpenEnded } from '../../model/blocker.ts';
import { entryOf, unique } from '../../model/collections.ts';
import { nameFault } from '../../model/fault.ts';
import { type NodeRow, occupiedBy, requestOf, withRequest } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import { isBeforeDrain, isPastDrain, type Operation, type Outcome } from '../../model/operation.ts';
import {
  isSameSource,
  isStartable,
  nextTicket,
  type RequestSource,
  rolloutSource,
  type StoredRequest,
} from '../../model/request.ts';
import {
  idleState,
  labelKeyOf,
  phaseOfState,
  queuedState,
  REPAIR_LABEL,
  stateName,
  UPGRADE_DONE,
} from '../../model/states.ts';
import type { Instant } from '../../model/time.ts';
import { freezeOf } from '../disruption/gate.ts';
import { seriousFaults } from '../health/faults.ts';
import { cordonOwner } from '../operation/cordon.ts';
import { workPods } from '../operation/drain.ts';
import { freeze, newOperation, runOperation } from '../operation/lifecycle.ts';
import { progressNotices, repairBlockedNotice, repairEndNotice, transitionNotice } from '../operation/notices.ts';
import { type NodeInputs, planOf, type Request } from '../operation/request.ts';
import type { Effect } from '../operation/step.ts';
import { requestsOf, storedForm } from '../requests/sources.ts';
import { afterUpgrade, judgeRollouts } from '../rollouts/status.ts';
import { workloadKeyOf } from '../workloads/names.ts';

export interface Served {
  row: NodeRow;
  requests: Request[];
  notices: { source: RequestSource; notice: Notice }[];
  effect?: Effect;
  recheckAt: (Instant | undefined)[];
}

/** A node's row must fit in one item. */
const MAX_WORKLOADS = 20;

export const isFrozen = ({ kind, name }: RequestSource, { view, now }: Omit<NodeInputs, 'state'>): boolean =>
  !!freezeOf(view.controls, now, kind === 'rollout' ? name : undefined);

/** Judges the node in each rollout, and gathers its requests. */
function gatherRequests(before: NodeRow, inputs: NodeInputs): Served {
  const { state, view, now } = inputs;
  const { upgrades, recheckAt } = judgeRollouts(before, state, view, now);
  const judged = { ...before, upgrades };
  const requests = requestsOf(judged, inputs);
  const row = { ...judged, requests: requests.map((request) => storedForm(request, judged, inputs)) };

  const notices = Object.entries(upgrades).flatMap(([name, status]) => {
    const source = rolloutSource(name);
    const from = idleState(entryOf(before.upgrades, name));
    const to = idleState(status);
    // A node that is up to date when first seen gets no notice.
    if (!to || to === from || (!from && status.upToDate) || isSameSource(row.operation?.source, source)) return [];
    const reason = status.upToDate ? 'it needs no upgrade after all' : status.reason;
    return { source, notice: transitionNotice(row, source, { from, to, reason }) };
  });
  for (const { source, blocker } of row.operation ? [] : row.requests) {
    const isNew = blocker?.code === 'other-owner' && requestOf(before, source)?.blocker?.code !== blocker.code;
    if (isNew && source.kind === 'repair' && !isFrozen(source, inputs))
      notices.push({ source, notice: repairBlockedNotice(row, blocker) });
  }
  return { row, requests, notices, recheckAt: [recheckAt] };
}

/** Puts the request back in the queue with a new ticket, which frees its old slot. */
function requeue(row: NodeRow, request: StoredRequest, now: Instant): NodeRow {
  return withRequest(row, request.source, {
    ticket: nextTicket(request, now),
    admitted: undefined,
    emptyBy: undefined,
    dueSince: now,
  });
}

/** `nextRequest` is the request that gets the node and its cordon next. */
function endOperation(
  row: NodeRow,
  operation: Operation,
  nextRequest: StoredRequest | undefined,
  { state, now }: NodeInputs,
) {
  const { source, phase } = operation;
  const outcome: Outcome = phase.kind === 'releasing' ? phase.outcome : 'postponed';
  const request = requestOf(row, source);
  let next: NodeRow = { ...(request ? requeue(row, request, now) : row), operation: undefined };
  let cordon = state.node.unschedulable ? "the cordon is someone else's, and stays" : undefined;
  if (nextRequest) cordon = `the node stays cordoned, for the ${nextRequest.source.kind} that follows`;
  if (source.kind === 'repair') return { row: next, notice: repairEndNotice(row, outcome, now, cordon) };

  const from = stateName(operation);
  const status = entryOf(row.upgrades, source.name);
  if (outcome === 'postponed' || !status) {
    const reason = nextRequest ? 'a repair has taken the node' : operation.reason;
    return { row: next, notice: transitionNotice(row, source, { from, to: queuedState(source), reason }) };
  }
  next = { ...next, upgrades: { ...next.upgrades, [source.name]: afterUpgrade(status, outcome, now) } };
  const [fault] = seriousFaults(row).map(nameFault);
  const uncordoned = fault ? `uncordoned, but it has the fault ${fault}` : 'back in service';
  // A rollout that is off upgrades nothing.
  const to = status.off || (status.machine && outcome === 'released') ? queuedState(source) : UPGRADE_DONE;
  return { row: next, notice: transitionNotice(row, source, { from, to, reason: cordon ?? uncordoned }) };
}

/** A job that ends while the node waits is not interrupted, so it is remembered only once evictions may have begun. */
function withWorkloads(operation: Operation, request: Request | undefined): Operation {
  const plan = request && planOf(request);
  if (!plan || isPastDrain(operation)) return operation;
  const { drain, workloads: known = [] } = operation;
  const hasBegun = !isBeforeDrain(operation) || drain.readyGangs?.length || drain.recorded;
  const workloads = unique([...(hasBegun ? known : []), ...workPods(plan).map(workloadKeyOf)]).sort();
  return { ...operation, workloads: workloads.length > 0 ? workloads.slice(0, MAX_WORKLOADS) : undefined };
}

/** Runs the node's operation as far as it goes. `isOver` once the node is seen to be back in service. */
function advanceOperation({ row, requests }: Served, stored: Operation, inputs: NodeInputs) {
  const { state, now } = inputs;
  const { node, workloads, testPod } = state;
  const { source } = stored;
  const live = requests.find((each) => isSameSource(each.source, source));
  const request = requestOf(row, source);
  // Any reboot may cure a fault, but one that comes before a rollout's action has not brought the change.
  const known = source.kind === 'repair' || isPastDrain(stored) ? stored.machine.bootID : undefined;
  const withBoot = { ...stored, machine: { ...stored.machine, bootID: known ?? node.bootID } };
  if (!live || !request || isFrozen(source, inputs))
    return { row: { ...row, operation: freeze(withBoot, now) }, notices: [] };

  const label = node.labels[labelKeyOf(source)];
  const ownCordon = !!cordonOwner(node, row);
  const { operation, transitions, effect, recheckAt } = runOperation(withWorkloads(withBoot, live), live, {
    request,
    node,
    workloads,
    testPod,
    ownCordon,
    now,
    labelled: source.kind === 'repair' ? !!label : !!phaseOfState(label),
    hasNextRequest: row.requests.some(
      (other) => other !== request && !other.blocker && !isFrozen(other.source, inputs),
    ),
  });
  const isPostponed = operation.phase.kind === 'releasing' && operation.phase.outcome === 'postponed';
  const gaveWay = request.gaveWay || (isPostponed && isOpenEnded(stored.blocker)) || undefined;
  const next = withRequest({ ...row, operation }, source, { gaveWay });

  const notices = transitions.map((transition) => transitionNotice(next, source, transition));
  notices.push(...progressNotices(next, stored, operation));
  // The slot is kept until the node is seen to be schedulable, so the next node is never cordoned beside it.
  const isMarked = ownCordon || (source.kind === 'repair' && REPAIR_LABEL in node.labels);
  return {
    row: next,
    notices,
    effect,
    recheckAt,
    isOver: operation.phase.kind === 'releasing' && !isMarked && recheckAt === undefined,
  };
}

/** The admitted request that starts now, if any. Other admitted requests go back into the queue. */
function chooseNextRequest(row: NodeRow, now: Instant): { row: NodeRow; nextRequest?: StoredRequest } {
  const admitted = row.requests.filter((request) => request.admitted);
  const nextRequest = admitted.find((request) => isStartable(request) && !(row.operation && occupiedBy(row, request)));
  const others = admitted.filter((request) => request !== nextRequest);
  return { row: others.reduce((next, request) => requeue(next, request, now), row), nextRequest };
}

export function serveRequests(stored: NodeRow, inputs: NodeInputs): Served {
  const { now } = inputs;
  const served = gatherRequests(stored, inputs);
  const addNotices = (source: RequestSource, notices: Notice[]) =>
    served.notices.push(...notices.map((notice) => ({ source, notice })));
  const serveNext = (source: RequestSource, ended: { row: NodeRow; notice: Notice }): Served => {
    addNotices(source, [ended.notice]);
    const next = serveRequests(ended.row, inputs);
    return { ...next, notices: [...served.notices, ...next.notices] };
  };

  let { row, nextRequest } = chooseNextRequest(served.row, now);
  // An operation that has yet to act gives the node up at once. One that has acted must pass its checks to the end.
  if (row.operation && nextRequest && (!isPastDrain(row.operation) || row.operation.phase.kind === 'held'))
    return serveNext(row.operation.source, endOperation(row, row.operation, nextRequest, inputs));
  if (!row.operation && nextRequest) {
    const { source } = nextRequest;
    const request = served.requests.find((each) => isSameSource(each.source, source));
    const operation = withWorkloads(newOperation(source, { kind: 'cordoning' }, 'it has a slot', now), request);
    row = withRequest({ ...row, operation }, source, { admitted: undefined });
    addNotices(source, [
      transitionNotice(row, source, { from: queuedState(source), to: stateName(operation), reason: operation.reason }),
    ]);
    nextRequest = undefined;
  }
  if (!row.operation) return { ...served, row };

  const { source } = row.operation;
  const { row: next, notices, effect, recheckAt, isOver } = advanceOperation({ ...served, row }, row.operation, inputs);
  addNotices(source, notices);
  const isHandedOver = nextRequest && next.operation?.phase.kind === 'releasing' && !effect;
  if (next.operation && (isOver || isHandedOver))
    return serveNext(source, endOperation(next, next.operation, nextRequest, inputs));
  const settled = nextRequest ? requeue(next, nextRequest, now) : next;
  return { ...served, row: settled, effect, recheckAt: [...served.recheckAt, recheckAt] };
}
