// The reasons for which a turn gets no slot. Each filter sees the turn, and what the turns before it have taken.
import type { Blocker } from '../../model/blocker.ts';
import { answersToBreaker, isBinding } from '../../model/request.ts';
import { someOf } from '../../model/text.ts';
import { nodesOf } from './batches.ts';
import type { CanaryVerdict } from './canary.ts';
import { type Allowances, shortBudget } from './disruption-budgets.ts';
import { countOf, hasFault, interruptedBy, isOutOfService, isUnavailable, isUrgent, type Member } from './members.ts';
import type { Queue } from './queue.ts';
import { PRIORITY, type Turn } from './ranking.ts';

/** What the nodes with a slot, and the turns so far, have taken. */
export interface Tally {
  admitted: Set<Member>;
  slots: number;
  unavailable: number;
  outOfService: number;
  allowances: Allowances;
  /** The gangs that are being interrupted. */
  gangsUnderWay: Set<string>;
  /** How many nodes are ahead and still wait for a slot, and how many of those are in batches that go whole. */
  ahead: number;
  gangNodesAhead: number;
}

export interface Situation {
  queue: Queue;
  tally: Tally;
  breakerTripped: boolean;
  canary?: CanaryVerdict;
  /** The nodes that have a slot, and will be done with it by themselves. */
  progressing: Member[];
  /** A node without a gang or a fault could be the canary. */
  hasSimpleCanary?: boolean;
  /** A node on which a gang's pods could land, and that has yet to be done. */
  landingNode?: Member;
}

export type Filter = (turn: Turn, situation: Situation) => Blocker | undefined;

const gangOrder = (detail: string): Blocker => ({ code: 'gang-order', detail });

const hasBegun = ({ batch }: Turn) => !!batch?.admitted.length;

const breaker: Filter = ({ nodes }, { breakerTripped }) =>
  breakerTripped && nodes.some(({ request }) => request && answersToBreaker(request)) ? { code: 'breaker' } : undefined;

/** No node is cordoned for pods that cannot go now, unless it is urgent, broken, or bound by a deadline. */
const disruptionBudgets: Filter = (turn, { queue, tally }) => {
  const cannotWait = (node: Member) =>
    isUrgent(node) || node.unready || (!!node.request && isBinding(node.request.urgency));
  if (turn.kind === 'begun' || turn.nodes.some(cannotWait)) return undefined;
  return shortBudget(turn.nodes, tally.allowances, queue.bound);
};

export function sickCanary(nodes: readonly Member[]): Blocker | undefined {
  const sick = nodes.find(hasFault);
  return sick && { code: 'canary-first', detail: `${sick.row.name} has a fault, and cannot be the canary` };
}

const canaryFirst: Filter = (turn, { canary, tally, hasSimpleCanary }) => {
  // A canary that has relapsed gets its turn again.
  const isNew = ({ row }: Member) => !canary?.canary?.nodes.includes(row.uid);
  if (!canary?.blocker || (hasBegun(turn) && turn.kind !== 'part') || !turn.nodes.some(isNew)) return undefined;
  // A gang is not cut to the number of canaries, and a node that waits for its job would hold the others up.
  const isLastResort = (turn.batch && !turn.nodes.some(({ unready }) => unready)) || turn.kind === 'waiter';
  const isFull = countOf([...tally.admitted], isNew) >= canary.room;
  return isFull || (isLastResort && hasSimpleCanary) ? canary.blocker : sickCanary(turn.nodes);
};

/** A gang that is evicted once the idle nodes are back has somewhere to go at once. */
const idleNodesFirst: Filter = (turn, { landingNode }) => {
  // Until it is mended, a broken node may keep from the budget the very nodes that its gang would wait for.
  const cannotWait = hasBegun(turn) || turn.priority < PRIORITY.ready || turn.nodes.some(({ unready }) => unready);
  if (!landingNode || !turn.batch || cannotWait) return undefined;
  return gangOrder(`gangs wait for ${landingNode.row.name}, where their pods could land`);
};

const boundGangNodeByNode: Filter = (turn, { queue, tally }) => {
  const gangs = hasBegun(turn) ? [] : turn.nodes.flatMap(interruptedBy);
  const busy = gangs.find(({ key }) => queue.bound.has(key) && tally.gangsUnderWay.has(key));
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
  return gangOrder(`the batch of ${someOf(batch.gangs)} has ${size} nodes, and waits until no other node has a slot`);
};

export function freeSlots({ limits }: Queue, { slots, unavailable }: Tally): number {
  return Math.max(0, Math.min(limits.maxParallel - slots, limits.maxUnavailable - unavailable));
}

/** Single nodes would otherwise take each slot that comes free, and their pods the nodes that gangs are waiting for. */
const gangsFirst: Filter = ({ kind }, { queue, tally }) =>
  kind === 'single' && tally.gangNodesAhead > 0 && freeSlots(queue, tally) <= tally.gangNodesAhead
    ? gangOrder('gangs go first')
    : undefined;

const partsAndWaitersLast: Filter = ({ kind, priority }, { tally }) =>
  (kind === 'waiter' || (kind === 'part' && priority >= PRIORITY.ready)) && tally.ahead > 0
    ? gangOrder('the nodes that can go at once go first')
    : undefined;

/** By how many nodes a turn would pass each limit. A batch that `gangs.maxNodes` lets go beyond them needs room to begin. */
export function excessOf(turn: Turn, { queue: { limits }, tally }: Situation) {
  const isExempt = turn.batch?.way === 'exceeds';
  const nodes = isExempt ? turn.nodes.slice(0, hasBegun(turn) ? 0 : 1) : turn.nodes;
  if (nodes.length === 0) return { parallel: 0, unavailable: 0 };
  // A node that is cordoned already adds nothing, and nodes that are of no use do not keep each other waiting.
  const unavailable = turn.nodes.every(({ unready }) => unready)
    ? tally.outOfService + nodes.length - countOf(nodes, isOutOfService)
    : tally.unavailable + nodes.length - countOf(nodes, isUnavailable);
  return {
    parallel: tally.slots + nodes.length - limits.maxParallel,
    unavailable: unavailable - limits.maxUnavailable,
  };
}

const budget: Filter = (turn, situation) => {
  const { queue, tally } = situation;
  const excess = excessOf(turn, situation);
  if (excess.parallel > 0) return { code: 'max-parallel', detail: queue.limits.whenFull };
  if (excess.unavailable <= 0) return undefined;
  const { unavailable, admitted } = tally;
  const most = queue.limits.maxUnavailable;
  return { code: 'max-unavailable', most, total: queue.members.length, unavailable, starting: admitted.size > 0 };
};

/** A turn that one of these refuses would not go even if it were first, so it keeps no other turn waiting. */
export const OWN_FILTERS: Filter[] = [breaker, disruptionBudgets];

export const TURN_FILTERS: Filter[] = [
  canaryFirst,
  idleNodesFirst,
  boundGangNodeByNode,
  onePartAtATime,
  largeBatchAlone,
  gangsFirst,
  partsAndWaitersLast,
  budget,
];

/** The first filter's reason to refuse the turn, if one has any. */
export function firstBlocker(filters: Filter[], turn: Turn, situation: Situation): Blocker | undefined {
  for (const filter of filters) {
    const blocker = filter(turn, situation);
    if (blocker) return blocker;
  }
  return undefined;
}
