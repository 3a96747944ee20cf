// The reasons to refuse a candidate. Each filter sees the candidate, and what earlier candidates have taken.

import type { Blocker } from '../../model/blocker.ts';
import { isBeforeDrain } from '../../model/operation.ts';
import { isBinding, isSubjectToBreaker } from '../../model/request.ts';
import { someOf } from '../../model/text.ts';
import { nodesOf } from './batches.ts';
import {
  type BudgetNode,
  countNodes,
  hasFault,
  interruptedGangs,
  isOutOfService,
  isUnavailable,
  isUrgent,
  takesSlot,
} from './budget-nodes.ts';
import type { CanaryVerdict } from './canary.ts';
import { type PdbAllowances, pdbBlocker } from './disruption-budgets.ts';
import type { NodeQueue } from './queue.ts';
import { type Candidate, PRIORITY } from './ranking.ts';

/** What is taken by the nodes that hold a slot, and by the candidates admitted so far. */
export interface Tally {
  admitted: Set<BudgetNode>;
  slots: number;
  unavailable: number;
  outOfService: number;
  allowances: PdbAllowances;
  /** The gangs that are being interrupted. */
  gangsUnderWay: Set<string>;
  /** How many higher-ranked nodes were refused, and how many of those are in batches that go whole. */
  ahead: number;
  gangNodesAhead: number;
}

export interface FilterInputs {
  queue: NodeQueue;
  tally: Tally;
  breakerTripped: boolean;
  canary?: CanaryVerdict;
  /** The nodes that have a slot, and will finish without help. */
  progressing: BudgetNode[];
  /** A node without a gang or a fault could be the canary. */
  hasSimpleCanary?: boolean;
  /** A node that still needs its operation, and on which an evicted gang's pods could be scheduled. */
  landingNode?: BudgetNode;
}

export type Filter = (candidate: Candidate, inputs: FilterInputs) => Blocker | undefined;

const gangOrder = (detail: string): Blocker => ({ code: 'gang-order', detail });

const hasBegun = ({ batch }: Candidate) => !!batch?.admitted.length;

const breaker: Filter = ({ nodes }, { breakerTripped }) =>
  breakerTripped && nodes.some(({ request }) => request && isSubjectToBreaker(request))
    ? { code: 'breaker' }
    : undefined;

/** No node is cordoned for pods that cannot go now, unless it is urgent, broken, or bound by a deadline. */
const disruptionBudgets: Filter = (candidate, { queue, tally }) => {
  const cannotWait = (node: BudgetNode) =>
    isUrgent(node) || node.unready || (!!node.request && isBinding(node.request.urgency));
  if (candidate.kind === 'begun' || candidate.nodes.some(cannotWait)) return undefined;
  return pdbBlocker(candidate.nodes, tally.allowances, queue.pdbLimited);
};

/** A group is never split, and never waits cordoned. Once it has begun, its last nodes follow as soon as they can. */
const wholeGroups: Filter = (candidate, { queue }) => {
  const { batch, kind, nodes } = candidate;
  if (!batch?.group) return undefined;
  const forGroup = batch.group;
  if (batch.way === 'parts')
    return { code: 'group-too-large', forGroup, size: nodesOf(batch).length, capacity: batch.capacity };
  if (kind === 'waiter') return { code: 'group-busy', forGroup };
  if (batch.admitted.some(({ operation }) => operation && !isBeforeDrain(operation))) return undefined;
  return nodes.map(({ upgrade }) => queue.blockedGroups.get(upgrade?.group ?? '')).find(Boolean);
};

export function faultyCanaryBlocker(nodes: readonly BudgetNode[]): Blocker | undefined {
  const faulty = nodes.find(hasFault);
  return faulty && { code: 'canary-first', detail: `${faulty.row.name} has a fault, and cannot be the canary` };
}

const canaryFirst: Filter = (candidate, { canary, tally, hasSimpleCanary }) => {
  // A canary whose driver has failed again may start again.
  const isNew = ({ row }: BudgetNode) => !canary?.canary?.nodes.includes(row.uid);
  if (!canary?.blocker || (hasBegun(candidate) && candidate.kind !== 'part') || !candidate.nodes.some(isNew))
    return undefined;
  // Gangs make poor canaries, as they cannot be split. So do nodes that wait for a job.
  const isLastResort =
    (candidate.batch && !candidate.nodes.some(({ unready }) => unready)) || candidate.kind === 'waiter';
  const isFull = countNodes([...tally.admitted], isNew) >= canary.room;
  return isFull || (isLastResort && hasSimpleCanary) ? canary.blocker : faultyCanaryBlocker(candidate.nodes);
};

/** Idle nodes go before gangs, so that an evicted gang can be scheduled again at once. */
const idleNodesFirst: Filter = (candidate, { landingNode }) => {
  // A node without a working driver does not wait: it may be using the budget that the idle nodes need.
  const cannotWait =
    hasBegun(candidate) || candidate.priority < PRIORITY.ready || candidate.nodes.some(({ unready }) => unready);
  if (!landingNode || !candidate.batch?.gangs.length || cannotWait) return undefined;
  return gangOrder(`gangs wait for ${landingNode.row.name}, where their pods could land`);
};

const pdbLimitedNodeByNode: Filter = (candidate, { queue, tally }) => {
  const gangs = hasBegun(candidate) ? [] : candidate.nodes.flatMap(interruptedGangs);
  const busy = gangs.find(({ key }) => queue.pdbLimited.has(key) && tally.gangsUnderWay.has(key));
  return busy && gangOrder(`gang ${busy.key} goes node by node, as its disruption budget demands`);
};

const onePartAtATime: Filter = ({ kind, batch }, { tally, progressing }) => {
  if (kind !== 'part' || !batch) return undefined;
  const isUnderWay = nodesOf(batch).some((node) => tally.admitted.has(node) || progressing.includes(node));
  return isUnderWay ? gangOrder(`gang ${batch.gangs[0]} goes in parts of ${batch.capacity} nodes`) : undefined;
};

/** A batch that needs all of the budget, or more, goes while no other node does. */
const largeBatchAlone: Filter = ({ batch, priority }, { tally, progressing }) => {
  if (!batch || batch.way === 'fits' || (batch.way === 'parts' && priority < PRIORITY.ready)) return undefined;
  if (tally.admitted.size === 0 && progressing.every((node) => batch.admitted.includes(node))) return undefined;
  const size = nodesOf(batch).length;
  return gangOrder(
    `the batch of ${batch.group ?? someOf(batch.gangs)} has ${size} nodes, and waits until no other node has a slot`,
  );
};

export function freeSlots({ limits }: NodeQueue, { slots, unavailable }: Tally): number {
  return Math.max(0, Math.min(limits.maxParallel - slots, limits.maxUnavailable - unavailable));
}

/** Without this, single nodes would take every free slot, and a gang would never get enough. */
const gangsFirst: Filter = ({ kind, nodes }, { queue, tally }) =>
  kind === 'single' &&
  nodes.some(takesSlot) &&
  tally.gangNodesAhead > 0 &&
  freeSlots(queue, tally) <= tally.gangNodesAhead
    ? gangOrder('gangs go first')
    : undefined;

const partsAndWaitersLast: Filter = ({ kind, priority }, { tally }) =>
  (kind === 'waiter' || (kind === 'part' && priority >= PRIORITY.ready)) && tally.ahead > 0
    ? gangOrder('the nodes that can go at once go first')
    : undefined;

/** By how many nodes a candidate would exceed each limit. A batch under `gangs.maxNodes` needs just one free slot. */
export function excessOf(candidate: Candidate, { queue: { limits }, tally }: FilterInputs) {
  const isExempt = candidate.batch?.way === 'exceeds';
  const counted = candidate.nodes.filter(takesSlot);
  const nodes = isExempt ? counted.slice(0, hasBegun(candidate) ? 0 : 1) : counted;
  if (nodes.length === 0) return { parallel: 0, unavailable: 0 };
  // The batch's own nodes do not take that slot from it. A cordoned node is counted already.
  // Nodes without a working driver do not block each other.
  const unavailable = candidate.nodes.every(({ unready }) => unready)
    ? tally.outOfService + nodes.length - countNodes(counted, isOutOfService)
    : tally.unavailable + nodes.length - countNodes(counted, isUnavailable);
  return {
    parallel: tally.slots + nodes.length - limits.maxParallel,
    unavailable: unavailable - limits.maxUnavailable,
  };
}

const budget: Filter = (candidate, inputs) => {
  const { queue, tally } = inputs;
  const excess = excessOf(candidate, inputs);
  if (excess.parallel > 0) return { code: 'max-parallel', detail: queue.limits.whenFull };
  if (excess.unavailable <= 0) return undefined;
  const { unavailable, admitted } = tally;
  const most = queue.limits.maxUnavailable;
  return { code: 'max-unavailable', most, total: queue.budgetNodes.length, unavailable, starting: admitted.size > 0 };
};

/** A candidate that these filters refuse could not start even if it were first, so it blocks no other candidate. */
export const ELIGIBILITY_FILTERS: Filter[] = [breaker, wholeGroups, disruptionBudgets];

export const ORDER_FILTERS: Filter[] = [
  canaryFirst,
  idleNodesFirst,
  pdbLimitedNodeByNode,
  onePartAtATime,
  largeBatchAlone,
  gangsFirst,
  partsAndWaitersLast,
  budget,
];

/** The first filter's reason to refuse the candidate, if one has any. */
export function firstBlocker(filters: Filter[], candidate: Candidate, inputs: FilterInputs): Blocker | undefined {
  for (const filter of filters) {
    const blocker = filter(candidate, inputs);
    if (blocker) return blocker;
  }
  return undefined;
}
