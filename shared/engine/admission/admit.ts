// The one place that hands out slots. It goes down a queue's ranked turns, and admits each that no filter refuses.
import { type Blocker, type BlockerCode, isOpenEnded } from '../../model/blocker.ts';
import { sortBy, unique } from '../../model/collections.ts';
import type { BudgetRecord } from '../../model/request.ts';
import { earliest, type Instant, seconds } from '../../model/time.ts';
import type { CanaryVerdict } from './canary.ts';
import { type Allowances, budgetsOn, spend } from './disruption-budgets.ts';
import { excessOf, firstBlocker, freeSlots, OWN_FILTERS, type Situation, type Tally, TURN_FILTERS } from './filters.ts';
import {
  countOf,
  givesWay,
  hasFault,
  interruptedBy,
  isOutOfService,
  isProgressing,
  isStarting,
  isUnavailable,
  type Member,
} from './members.ts';
import type { Queue } from './queue.ts';
import { dueAt, hasGivenWay, needsSlotAt, PRIORITY, priorityOf, rankTurns, type Turn } from './ranking.ts';

/** No event tells of a change to a disruption budget. */
const BUDGET_POLL = seconds(15);

export interface Conditions {
  now: Instant;
  allowances: Allowances;
  breakerTripped?: boolean;
  canary?: CanaryVerdict;
}

export interface Refusal {
  turn: Turn;
  blocker: Blocker;
}

export interface Admitted extends Pick<BudgetRecord, 'gangParts' | 'gangsAwait'> {
  admitted: Member[];
  refusals: Refusal[];
  /** Nodes that only wait, and whose slots other nodes need. */
  displaced: Member[];
  /** The free slots, before any is taken. */
  available: number;
  /** When a deadline next changes the order of the queue. */
  reorderAt?: Instant;
  /** When to read the disruption budgets again. */
  pollAt?: Instant;
}

function startingTally({ members }: Queue, allowances: Allowances): Tally {
  return {
    admitted: new Set(),
    slots: countOf(members, ({ holdsSlot }) => holdsSlot),
    unavailable: countOf(members, isUnavailable),
    outOfService: countOf(members, isOutOfService),
    allowances: allowances && new Map(allowances),
    gangsUnderWay: new Set(
      members
        .filter(isProgressing)
        .flatMap(interruptedBy)
        .map(({ key }) => key),
    ),
    ahead: 0,
    gangNodesAhead: 0,
  };
}

function take(tally: Tally, { nodes, kind }: Turn): void {
  for (const node of nodes) tally.admitted.add(node);
  tally.slots += nodes.length;
  tally.unavailable += nodes.length - countOf(nodes, isUnavailable);
  tally.outOfService += nodes.length - countOf(nodes, isOutOfService);
  if (kind === 'waiter') return;
  spend(tally.allowances, budgetsOn(nodes));
  for (const { key } of nodes.flatMap(interruptedBy)) tally.gangsUnderWay.add(key);
}

function passOver(tally: Tally, { nodes, kind }: Turn): void {
  tally.ahead += nodes.length;
  if (kind === 'begun' || kind === 'gang') tally.gangNodesAhead += nodes.length;
}

const WANTS_SLOT: BlockerCode[] = ['max-parallel', 'max-unavailable', 'canary-first'];

/** For each turn that lacks only slots, enough nodes that only wait and that need theirs less. */
function chooseDisplaced(refusals: Refusal[], situation: Situation, now: Instant): Member[] {
  const { queue } = situation;
  const priority = (node: Member) => priorityOf(queue, node, isOpenEnded(node.operation?.blocker), now);
  const isLeaving = ({ operation }: Member) =>
    operation?.phase.kind === 'releasing' || operation?.command?.kind === 'give-way';
  let waiters = sortBy(
    queue.members.filter((node) => givesWay(node) && !isLeaving(node)),
    (node) => [-priority(node), -needsSlotAt(queue, node)],
  );
  const displaced: Member[] = [];
  let promised = -countOf(queue.members, isLeaving);
  for (const { turn, blocker } of waiters.length > 0 ? refusals : []) {
    // A node that has given way may only seem ready, and two such nodes would displace each other for ever.
    if (!WANTS_SLOT.includes(blocker.code) || (hasGivenWay(turn) && turn.priority > PRIORITY.urgentButWaits)) continue;
    const { parallel, unavailable } = excessOf(turn, situation);
    const needed = Math.max(1, parallel, unavailable) + promised;
    const able = waiters.filter((node) => priority(node) > turn.priority && !turn.batch?.admitted.includes(node));
    if (able.length < needed) break;
    const chosen = able.slice(0, Math.max(0, needed));
    displaced.push(...chosen);
    waiters = waiters.filter((node) => !chosen.includes(node));
    promised += turn.nodes.length - chosen.length;
  }
  return displaced;
}

/** What the gangs' rounds must know of the queue. */
function forGangRounds(
  viable: Turn[],
  { queue, tally, canary }: Situation,
): Pick<Admitted, 'gangParts' | 'gangsAwait'> {
  const inGangs = [...queue.members.filter(isStarting), ...tally.admitted].filter(
    (node) => interruptedBy(node).length > 0,
  );
  const parts = unique(inGangs.flatMap(interruptedBy).map(({ key }) => key)).flatMap((gang) => {
    const count = queue.gangParts.get(gang);
    return count ? [[gang, count] as const] : [];
  });
  const couldStart = !canary?.blocker && inGangs.length > 0 && countOf(inGangs, isProgressing) < queue.capacity;
  const landing = viable.filter(({ hasRoom }) => hasRoom).flatMap(({ nodes }) => nodes);
  return {
    gangParts: parts.length > 0 ? Object.fromEntries(parts) : undefined,
    gangsAwait: couldStart ? landing.find((node) => !tally.admitted.has(node))?.row.name : undefined,
  };
}

export function admit(queue: Queue, { now, allowances, breakerTripped = false, canary }: Conditions): Admitted {
  const turns = rankTurns(queue, !!canary?.blocker, now);
  const tally = startingTally(queue, allowances);
  const available = freeSlots(queue, tally);
  const progressing = queue.members.filter(isProgressing);
  const base = { queue, tally, breakerTripped, canary, progressing };
  const viable = turns.filter((turn) => !firstBlocker(OWN_FILTERS, turn, base));
  const situation: Situation = {
    ...base,
    hasSimpleCanary: viable.some(({ kind, nodes }) => (kind === 'early' || kind === 'single') && !nodes.some(hasFault)),
    landingNode:
      viable.find(({ hasRoom }) => hasRoom)?.nodes[0] ??
      progressing.find(({ request }) => request?.work?.idle && !request.work.gangs),
  };

  const refusals: Refusal[] = [];
  for (const ranked of turns) {
    const turn = { ...ranked, nodes: ranked.nodes.filter((node) => !tally.admitted.has(node)) };
    if (turn.nodes.length === 0) continue;
    const own = firstBlocker(OWN_FILTERS, turn, situation);
    const blocker = own ?? firstBlocker(TURN_FILTERS, turn, situation);
    if (blocker) refusals.push({ turn, blocker });
    else take(tally, turn);
    if (blocker && !own && blocker.code !== canary?.blocker?.code) passOver(tally, turn);
  }

  const changes = queue.startable.flatMap((node) => [dueAt(queue, node), needsSlotAt(queue, node)]);
  return {
    admitted: [...tally.admitted],
    refusals,
    displaced: chooseDisplaced(refusals, situation, now),
    available,
    ...forGangRounds(viable, situation),
    reorderAt: earliest(changes.filter((at) => at > now && at < Infinity)),
    pollAt: refusals.some(({ blocker }) => blocker.code === 'disruption-budget' || blocker.code === 'budget-unread')
      ? now + BUDGET_POLL
      : undefined,
  };
}
