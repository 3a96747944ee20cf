// The one place that hands out slots: goes through the ranked candidates, and admits each that no filter refuses.

import { type Blocker, type BlockerCode, isOpenEnded } from '../../model/blocker.ts';
import { sortBy, unique } from '../../model/collections.ts';
import type { BudgetRecord } from '../../model/request.ts';
import { earliest, type Instant, seconds } from '../../model/time.ts';
import {
  type BudgetNode,
  countNodes,
  hasFault,
  interruptedGangs,
  isOutOfService,
  isPreemptible,
  isProgressing,
  isStarting,
  isUnavailable,
  takesSlot,
} from './budget-nodes.ts';
import type { CanaryVerdict } from './canary.ts';
import { type PdbAllowances, pdbsOn, spend } from './disruption-budgets.ts';
import {
  ELIGIBILITY_FILTERS,
  excessOf,
  type FilterInputs,
  firstBlocker,
  freeSlots,
  ORDER_FILTERS,
  type Tally,
} from './filters.ts';
import type { NodeQueue } from './queue.ts';
import { type Candidate, dueAt, hasGivenWay, needsSlotAt, PRIORITY, priorityOf, rankCandidates } from './ranking.ts';

/** No event tells of a change to a disruption budget. */
const PDB_POLL = seconds(15);

export interface AdmitInputs {
  now: Instant;
  allowances: PdbAllowances;
  breakerTripped?: boolean;
  canary?: CanaryVerdict;
}

interface Refusal {
  candidate: Candidate;
  blocker: Blocker;
}

export interface AdmitResult extends Pick<BudgetRecord, 'gangParts' | 'gangsAwait'> {
  admitted: BudgetNode[];
  refusals: Refusal[];
  /** Nodes that only wait, and whose slots other nodes need. */
  preempted: BudgetNode[];
  /** The free slots, before any is taken. */
  available: number;
  /** When a deadline next changes the order of the queue. */
  reorderAt?: Instant;
  /** When to read the disruption budgets again. */
  pollAt?: Instant;
}

function startingTally({ budgetNodes }: NodeQueue, allowances: PdbAllowances): Tally {
  return {
    admitted: new Set(),
    slots: countNodes(budgetNodes, (node) => node.holdsSlot && takesSlot(node)),
    unavailable: countNodes(budgetNodes, isUnavailable),
    outOfService: countNodes(budgetNodes, isOutOfService),
    allowances: allowances && new Map(allowances),
    gangsUnderWay: new Set(
      budgetNodes
        .filter(isProgressing)
        .flatMap(interruptedGangs)
        .map(({ key }) => key),
    ),
    ahead: 0,
    gangNodesAhead: 0,
  };
}

function take(tally: Tally, { nodes, kind }: Candidate): void {
  for (const node of nodes) tally.admitted.add(node);
  tally.slots += countNodes(nodes, takesSlot);
  tally.unavailable += nodes.length - countNodes(nodes, isUnavailable);
  tally.outOfService += nodes.length - countNodes(nodes, isOutOfService);
  if (kind === 'waiter') return;
  spend(tally.allowances, pdbsOn(nodes));
  for (const { key } of nodes.flatMap(interruptedGangs)) tally.gangsUnderWay.add(key);
}

function countAsAhead(tally: Tally, { nodes, kind, batch }: Candidate): void {
  tally.ahead += nodes.length;
  if (batch && kind !== 'part') tally.gangNodesAhead += nodes.length;
}

const WANTS_SLOT: BlockerCode[] = ['max-parallel', 'max-unavailable', 'canary-first'];

/** For each candidate that lacks only slots, picks enough waiting nodes of lower priority to give theirs up. */
function choosePreempted(refusals: Refusal[], inputs: FilterInputs, now: Instant): BudgetNode[] {
  const { queue } = inputs;
  const priority = (node: BudgetNode) => priorityOf(queue, node, isOpenEnded(node.operation?.blocker), now);
  const isFreeingSlot = ({ operation }: BudgetNode) =>
    operation?.phase.kind === 'releasing' || operation?.command?.kind === 'give-way';
  let waiters = sortBy(
    queue.budgetNodes.filter((node) => isPreemptible(node) && takesSlot(node) && !isFreeingSlot(node)),
    (node) => [-priority(node), -needsSlotAt(queue, node)],
  );
  const preempted: BudgetNode[] = [];
  let promised = -countNodes(queue.budgetNodes, isFreeingSlot);
  for (const { candidate, blocker } of waiters.length > 0 ? refusals : []) {
    // A node that has given way may still be blocked, and two such nodes would preempt each other forever.
    if (!WANTS_SLOT.includes(blocker.code) || (hasGivenWay(candidate) && candidate.priority > PRIORITY.urgentButWaits))
      continue;
    const { parallel, unavailable } = excessOf(candidate, inputs);
    const needed = Math.max(1, parallel, unavailable) + promised;
    const preemptible = waiters.filter(
      (node) => priority(node) > candidate.priority && !candidate.batch?.admitted.includes(node),
    );
    if (preemptible.length < needed) break;
    const chosen = preemptible.slice(0, Math.max(0, needed));
    preempted.push(...chosen);
    waiters = waiters.filter((node) => !chosen.includes(node));
    promised += candidate.nodes.length - chosen.length;
  }
  return preempted;
}

/** What the gangs' rounds must know of the queue. */
function forGangRounds(
  eligible: Candidate[],
  { queue, tally, canary }: FilterInputs,
): Pick<AdmitResult, 'gangParts' | 'gangsAwait'> {
  const inGangs = [...queue.budgetNodes.filter(isStarting), ...tally.admitted].filter(
    (node) => interruptedGangs(node).length > 0,
  );
  const parts = unique(inGangs.flatMap(interruptedGangs).map(({ key }) => key)).flatMap((gang) => {
    const count = queue.gangParts.get(gang);
    return count ? [[gang, count] as const] : [];
  });
  // A node keeps its slot until its whole group is done, so the gangs must not wait for one that needs such a slot.
  const groups = new Set(inGangs.flatMap(({ upgrade }) => upgrade?.group ?? []));
  const keepingSlots = unique([
    ...inGangs,
    ...queue.budgetNodes.filter(({ upgrade }) => groups.has(upgrade?.group ?? '')),
  ]);
  const room = canary?.blocker || inGangs.length === 0 ? 0 : queue.capacity - countNodes(keepingSlots, isProgressing);
  const landing = eligible
    .filter(({ hasRoom, nodes }) => hasRoom && nodes.length <= room)
    .flatMap(({ nodes }) => nodes);
  return {
    gangParts: parts.length > 0 ? Object.fromEntries(parts) : undefined,
    gangsAwait: landing.find((node) => !tally.admitted.has(node))?.row.name,
  };
}

export function admit(queue: NodeQueue, { now, allowances, breakerTripped = false, canary }: AdmitInputs): AdmitResult {
  const candidates = rankCandidates(queue, !!canary?.blocker, now);
  const tally = startingTally(queue, allowances);
  const available = freeSlots(queue, tally);
  const progressing = queue.budgetNodes.filter(isProgressing);
  const base = { queue, tally, breakerTripped, canary, progressing };
  const eligible = candidates.filter((candidate) => !firstBlocker(ELIGIBILITY_FILTERS, candidate, base));
  const inputs: FilterInputs = {
    ...base,
    hasSimpleCanary: eligible.some(
      ({ kind, nodes, batch }) => (kind === 'early' || kind === 'single') && !batch && !nodes.some(hasFault),
    ),
    landingNode:
      eligible.find(({ hasRoom }) => hasRoom)?.nodes[0] ??
      progressing.find(({ request }) => request?.work?.idle && !request.work.gangs && !request.work.awaited),
  };

  const refusals: Refusal[] = [];
  for (const ranked of candidates) {
    const candidate = { ...ranked, nodes: ranked.nodes.filter((node) => !tally.admitted.has(node)) };
    if (candidate.nodes.length === 0) continue;
    const own = firstBlocker(ELIGIBILITY_FILTERS, candidate, inputs);
    const blocker = own ?? firstBlocker(ORDER_FILTERS, candidate, inputs);
    if (blocker) refusals.push({ candidate, blocker });
    else take(tally, candidate);
    if (blocker && !own && blocker.code !== canary?.blocker?.code) countAsAhead(tally, candidate);
  }

  const changes = queue.startable.flatMap((node) => [dueAt(queue, node), needsSlotAt(queue, node)]);
  return {
    admitted: [...tally.admitted],
    refusals,
    preempted: choosePreempted(refusals, inputs, now),
    available,
    ...forGangRounds(eligible, inputs),
    reorderAt: earliest(changes.filter((at) => at > now && at < Infinity)),
    pollAt: refusals.some(({ blocker }) => blocker.code === 'disruption-budget' || blocker.code === 'budget-unread')
      ? now + PDB_POLL
      : undefined,
  };
}
