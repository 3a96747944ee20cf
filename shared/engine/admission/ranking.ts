// Groups a queue's nodes into candidates, and ranks them.

import { sortBy } from '../../model/collections.ts';
import { deadlineOf, dueTimeOf, isBinding } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { type Batch, nextPart, nodesOf } from './batches.ts';
import { type BudgetNode, hasFault, interruptedGangs, isStarting, isUrgent } from './budget-nodes.ts';
import type { NodeQueue } from './queue.ts';

/** How much a node needs a slot, from most to least. A node that only waits gives its slot to one of a lower number. */
export const PRIORITY = { urgent: 0, urgentButWaits: 1, nearDeadline: 2, ready: 3, onlyWaits: 4 } as const;

/**
 * Nodes that get their slots together or not at all. Within one priority, the kinds go in this order:
 * - `begun`: the rest of a batch that has some of its slots.
 * - `early`: a node without a working driver, or a node or group on which a gang's pod could land.
 * - `gang`: a batch that goes whole.
 * - `single`: any other node.
 * - `part`: a part of a batch that cannot go whole.
 * - `waiter`: a node or group that would only wait for its jobs.
 */
export interface Candidate {
  kind: 'begun' | 'early' | 'gang' | 'single' | 'part' | 'waiter';
  nodes: BudgetNode[];
  batch?: Batch;
  priority: number;
  /** A gang's pod could land on the node, and would be interrupted again. */
  hasRoom?: boolean;
}

export const deadlineIn = ({ emptyBy }: NodeQueue, node: BudgetNode): Instant | undefined =>
  emptyBy.get(node) ?? (node.request && deadlineOf(node.request));

/** From when the node must have its slot, if it has a deadline. */
export const needsSlotAt = (queue: NodeQueue, node: BudgetNode): Instant =>
  (deadlineIn(queue, node) ?? Infinity) - queue.limits.drainMs - queue.limits.slotMs;

/** When a `not-due` request becomes due, given the deadline that admission has planned. */
export const dueAt = (queue: NodeQueue, node: BudgetNode): Instant =>
  node.request ? dueTimeOf(node.request, deadlineIn(queue, node)) : 0;

/** `waitsForJob` if a Job or a disruption budget keeps the node's pods. */
export function priorityOf(queue: NodeQueue, node: BudgetNode, waitsForJob: boolean, now: Instant): number {
  if (isUrgent(node)) return waitsForJob ? PRIORITY.urgentButWaits : PRIORITY.urgent;
  if (waitsForJob) return PRIORITY.onlyWaits;
  if (now >= needsSlotAt(queue, node)) return PRIORITY.nearDeadline;
  return node.request?.work?.awaited ? PRIORITY.onlyWaits : PRIORITY.ready;
}

/** The priority of each node that could start, or is starting. */
function prioritiesIn(queue: NodeQueue, now: Instant): (node: BudgetNode) => number {
  const protectedNodes = new Set(queue.jobs.flatMap(({ fatal, nodes }) => (fatal ? nodes : [])));
  return (node) => {
    const { urgency, gaveWay } = node.request ?? {};
    const waitsForJob = isUrgent(node) ? !!gaveWay : protectedNodes.has(node) && !(urgency && isBinding(urgency));
    return priorityOf(queue, node, waitsForJob, now);
  };
}

/** Whether a gang's pod could land on a node. */
function roomTest({ budgetNodes, startable }: NodeQueue): (node: BudgetNode) => boolean {
  const gangs = [...budgetNodes.filter(isStarting), ...startable].flatMap(interruptedGangs);
  const smallestPod = gangs.reduce((least, { gpus = 1 }) => Math.min(least, gpus), Infinity);
  return ({ row, request }) =>
    gangs.length > 0 && !row.summary.cordoned && (!!request?.work?.idle || (request?.work?.room ?? 0) >= smallestPod);
}

function candidatesOfBatch(batch: Batch, priority: number, hasRoom: boolean): Candidate[] {
  const { way, admitted, waiting, gangs, group } = batch;
  if (gangs.length === 0 && admitted.length === 0 && hasRoom)
    return [{ kind: 'early', nodes: waiting, batch, priority, hasRoom }];
  if (way !== 'parts' || group) {
    const kind = way === 'fits' && admitted.length > 0 ? 'begun' : 'gang';
    return [{ kind, nodes: waiting, batch, priority }];
  }
  // Nodes without a driver use up the budget that the other parts need, and their pods cannot work anyway.
  const broken = waiting
    .filter(({ unready }) => unready)
    .map((node): Candidate => ({ kind: 'early', nodes: [node], priority }));
  const part = new Set(nextPart(batch));
  const parts = [[...part], waiting.filter((node) => !part.has(node))];
  return [...broken, ...parts.map((nodes): Candidate => ({ kind: 'part', nodes, batch, priority }))];
}

const waiter = (node: BudgetNode): Candidate => ({ kind: 'waiter', nodes: [node], priority: PRIORITY.onlyWaits });

/** A batch that would only wait for its jobs. Unless it is a group, its nodes are admitted one by one, within the budget. */
function waitersOfBatch(batch: Batch): Candidate[] {
  if (batch.group) return [{ kind: 'waiter', nodes: batch.waiting, batch, priority: PRIORITY.onlyWaits }];
  // The patience of a gang's nodes ends seconds apart, and the first must not take a slot without the others.
  const isPatient = ({ request }: BudgetNode) => request?.patientUntil !== undefined;
  return (nodesOf(batch).some(isPatient) ? batch.waiting.filter(isPatient) : batch.waiting).map(waiter);
}

function rankBatch(batch: Batch, priority: (node: BudgetNode) => number, hasRoom: boolean): Candidate[] {
  const priorities = nodesOf(batch).map(priority);
  if (priorities.includes(PRIORITY.onlyWaits) && !priorities.includes(PRIORITY.nearDeadline))
    return waitersOfBatch(batch);
  // In a part, a node that only waits would keep the slot from the node whose deadline is near.
  const goes = (node: BudgetNode) => batch.way !== 'parts' || batch.group || priority(node) !== PRIORITY.onlyWaits;
  const going = { ...batch, admitted: batch.admitted.filter(goes), waiting: batch.waiting.filter(goes) };
  return [
    ...candidatesOfBatch(going, Math.min(...priorities), hasRoom),
    ...batch.waiting.filter((node) => !goes(node)).map(waiter),
  ];
}

const KINDS: Candidate['kind'][] = ['begun', 'early', 'gang', 'single', 'part', 'waiter'];

export const hasGivenWay = ({ kind, nodes }: Candidate): boolean =>
  kind !== 'begun' && nodes.some(({ request }) => request?.gaveWay);

/** The queue's due nodes, best first. `needsCanary` while the canaries have yet to pass. */
export function rankCandidates(queue: NodeQueue, needsCanary: boolean, now: Instant): Candidate[] {
  const { startable, batches, pdbLimited } = queue;
  const priority = prioritiesIn(queue, now);
  const hasRoom = roomTest(queue);

  // Small gangs fit the nodes that are free already, and large jobs get more time to end by themselves.
  const ofBatches = sortBy(batches, (batch) => [
    batch.way === 'exceeds',
    batch.admitted.length === 0,
    !batch.waiting.some(hasRoom),
    nodesOf(batch).length,
  ]).flatMap((batch) => rankBatch(batch, priority, batch.waiting.some(hasRoom)));

  const batched = new Set(batches.flatMap(({ waiting }) => waiting));
  const ofSingles = startable
    .filter((node) => !batched.has(node))
    .map((node): Candidate => {
      if (priority(node) === PRIORITY.onlyWaits) return waiter(node);
      const isPdbLimited = interruptedGangs(node).some(({ key }) => pdbLimited.has(key));
      const room = hasRoom(node) && !isPdbLimited && !(needsCanary && hasFault(node));
      const kind = room || (node.unready && !hasFault(node)) ? 'early' : 'single';
      return { kind, nodes: [node], priority: priority(node), hasRoom: room };
    });

  const due = [...ofBatches, ...ofSingles].filter(({ nodes }) => nodes.some((node) => now >= dueAt(queue, node)));
  const since = (node: BudgetNode) => deadlineIn(queue, node) ?? node.request?.faults?.since ?? 0;
  return sortBy(due, (candidate) => [
    candidate.priority,
    hasGivenWay(candidate),
    candidate.kind !== 'begun',
    Math.min(...candidate.nodes.map(since)),
    KINDS.indexOf(candidate.kind),
  ]);
}
