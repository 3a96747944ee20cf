// A rollout's status, which describes its decision. No node starts or waits because of it.

import { type Blocker, describeBlocker } from '../../model/blocker.ts';
import { compareText, sortBy, unique } from '../../model/collections.ts';
import { patienceBlocker } from '../../model/request.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import { formatTime, type Instant, seconds } from '../../model/time.ts';
import type { RolloutStatus } from '../../model/upgrade.ts';
import type { Freeze } from '../disruption/gate.ts';
import type { Rollout } from '../rollouts/setup.ts';
import {
  type BudgetNode,
  countNodes,
  isBusyElsewhere,
  isHeld,
  isProgressing,
  isQueued,
  ownBlocker,
} from './budget-nodes.ts';
import { faultyCanaryBlocker } from './filters.ts';
import { protectedAmong } from './jobs-at-risk.ts';
import type { NodeQueue } from './queue.ts';
import type { CountInputs, RolloutDecision } from './rollout-decision.ts';

interface Progress {
  done: number;
  /** How many nodes are not done. */
  left: number;
  failed: BudgetNode[];
  /** The nodes without a slot whose driver is not ready. Those that need a person come first. */
  unready: BudgetNode[];
}

/** Whether the rollout has come to a stop, and why. */
interface Standstill {
  /** A failed canary or a missing successor. Either halts the rollout, even while other nodes are under way. */
  halt?: Blocker;
  isHalted: boolean;
  isBlocked: boolean;
  /** Why the next node gets no slot. */
  refusals: Blocker[];
}

/** The driver or a validator reports an error, or has not been ready for as long as a restart may take. */
function needsAttention({ upgrade }: BudgetNode, { restartTimeoutSeconds }: RolloutPolicy, now: Instant): boolean {
  const { since = now, broken } = upgrade?.unready ?? {};
  return !!broken || (restartTimeoutSeconds > 0 && now >= since + seconds(restartTimeoutSeconds));
}

function progressOf({ rollout, queue, judged, stale, admitted }: RolloutDecision, now: Instant): Progress {
  const done = countNodes(judged, ({ upgrade, holdsSlot }) => !!upgrade?.upToDate && !upgrade.unready && !holdsSlot);
  const unready = queue.budgetNodes
    .filter((node) => node.unready && !admitted.includes(node))
    .sort((a, b) => compareText(a.row.name, b.row.name));
  return {
    done,
    left: judged.length - done + stale.length,
    failed: queue.budgetNodes.filter(isHeld),
    unready: sortBy(unready, (node) => [!needsAttention(node, rollout.policy, now)]),
  };
}

function firstWaitForJobs(nodes: BudgetNode[]): Blocker | undefined {
  const { row, request } = nodes.find((node) => node.request?.work?.awaited) ?? {};
  const blocker = request && patienceBlocker(request);
  return blocker && { ...blocker, onNode: row?.name };
}

/** Why the first refused node got no slot, followed by any other cause that needs a person. */
function whyNoSlot({ queue: { budgetNodes, startable }, result, canary }: RolloutDecision): Blocker[] {
  const queued = startable.length === 0 ? budgetNodes.find(isQueued) : undefined;
  const own = queued && ownBlocker(queued);
  if (own) return [{ ...own, onNode: queued.row.name }];
  const noneStarts = result.admitted.length === 0;
  const first = result.refusals[0]?.blocker ?? (noneStarts ? firstWaitForJobs(startable) : undefined);
  // A node without a driver would go first and free its share of the budget, so its fault is what holds the others up.
  const lacksCanary = canary.blocker && canary.room > 0 && noneStarts && !budgetNodes.some(isProgressing);
  const faulty = lacksCanary ? faultyCanaryBlocker(startable.filter(({ unready }) => unready)) : undefined;
  return [first, faulty].flatMap((each) => each ?? []);
}

function standstillOf(
  decision: RolloutDecision,
  { failed, unready }: Progress,
  { now, doubt }: CountInputs,
): Standstill {
  const { rollout, queue, result, holders, stale, succession, canary } = decision;
  const halt = [succession?.blocker, canary.blocker].find(
    (blocker) => blocker?.code === 'no-successor' || blocker?.code === 'canary-failed',
  );
  const nothingMoves =
    holders.every((node) => isHeld(node) || node.hasStuckGroup) && result.admitted.length === 0 && stale.length === 0;
  const needsPerson = failed.length > 0 || unready.some((node) => needsAttention(node, rollout.policy, now));
  const isHalted = !!halt || (needsPerson && nothingMoves);

  const refusals = halt ? [halt] : whyNoSlot(decision);
  const isMisconfigured = refusals.some(({ code }) => code === 'misconfigured' || code === 'group-too-large');
  const isBlocked = isMisconfigured && nothingMoves && !isHalted && !doubt && !queue.budgetNodes.some(isBusyElsewhere);
  return { halt, isHalted, isBlocked, refusals };
}

function describeUnready([first, ...others]: BudgetNode[]): string | undefined {
  const more =
    others.length > 0 ? `, and ${others.length} more ${others.length > 1 ? 'nodes are' : 'node is'} not ready` : '';
  return first && `on ${first.row.name}, ${first.upgrade?.unready?.reason}${more}`;
}

function describeFailed([first, ...others]: BudgetNode[]): string | undefined {
  return first && `${first.row.name} ${others.length > 0 ? `and ${others.length} more have` : 'has'} failed`;
}

/** What keeps the next node from starting. Empty if no node waits. */
function limitOf(
  { rollout, closed, canary, succession, holders }: RolloutDecision,
  { left, failed, unready }: Progress,
  { halt, isHalted, isBlocked, refusals }: Standstill,
): Pick<RolloutStatus, 'limit' | 'blocker'> {
  if (closed && (rollout.off || rollout.blocker)) return { limit: describeBlocker(closed), blocker: closed.code };
  if (left <= holders.length && !succession?.blocker) return {};
  // A standstill is reported in place of a closed window, as it will still block when the window opens.
  const hasStopped = (isHalted || isBlocked) && refusals.length > 0;
  const blockers = closed && !hasStopped ? [closed] : refusals;
  const causes = [
    ...unique(blockers.map(describeBlocker)),
    hasStopped && isHalted && !halt && describeFailed(failed),
    describeUnready(unready.filter(({ row }) => !canary.canary?.nodes.includes(row.uid))),
  ];
  return { limit: causes.filter(Boolean).join('; ') || undefined, blocker: blockers[0]?.code };
}

function phaseOf(
  rollout: Rollout,
  freeze: Freeze | undefined,
  { left }: Progress,
  { isHalted, isBlocked }: Standstill,
): RolloutStatus['phase'] {
  if (rollout.off) return 'off';
  if (rollout.blocker || isBlocked) return 'blocked';
  if (left === 0) return 'up-to-date';
  if (freeze) return freeze === 'paused' ? 'paused' : 'observing';
  return isHalted ? 'halted' : 'in-progress';
}

/** The end of the canary's soak, or else the opening of the next window. */
function plannedWaitEnd({ canary: { blocker }, opensAt }: RolloutDecision, now: Instant): Instant | undefined {
  if (blocker?.code === 'canary-soak') return blocker.until;
  return opensAt > now ? opensAt : undefined;
}

/** When the last node stops letting its jobs finish. */
function patienceEnd({ budgetNodes }: NodeQueue): string | undefined {
  const ends = budgetNodes.map(({ request }) => (request?.work?.awaited && request.patientUntil) || 0);
  const last = ends.reduce((a, b) => Math.max(a, b), 0);
  return last > 0 ? formatTime(last) : undefined;
}

/** A rollout's item has to stay small, whatever the fleet runs. */
const truncated = <T>(list: T[]) => (list.length > 0 ? list.slice(0, 50) : undefined);

/** `onlyDriversStart` if all that is left is for drivers to turn ready by themselves, as on new nodes. */
export function statusOfRollout(decision: RolloutDecision, inputs: CountInputs) {
  const { now, freeze } = inputs;
  const { rollout, queue, revisions, result, closed, admitted, holders } = decision;
  const { budgetNodes, jobs } = queue;
  const progress = progressOf(decision, now);
  const standstill = standstillOf(decision, progress, inputs);
  const { done, left, failed, unready } = progress;
  const { limit, blocker } = limitOf(decision, progress, standstill);
  const status: RolloutStatus = {
    phase: phaseOf(rollout, freeze, progress, standstill),
    revisions,
    total: budgetNodes.length,
    done,
    inProgress: holders.length,
    failed: failed.length,
    pending: budgetNodes.length - done - holders.length,
    unready: unready.length || undefined,
    available: Math.max(0, result.available - admitted.length),
    limit,
    blocker,
    recheckAt:
      freeze === 'paused' || rollout.off || left === holders.length ? undefined : plannedWaitEnd(decision, now),
    patientUntil: patienceEnd(queue),
    wouldAdmit:
      freeze && !closed && result.admitted.length > 0 ? result.admitted.map(({ row }) => row.name) : undefined,
    protectedJobs: truncated(protectedAmong(jobs)),
    uncheckedJobs: truncated(
      unique(jobs.flatMap(({ workload, retries }) => (retries === 'forbidden' ? workload : []))),
    ),
  };
  const onlyDriversStart = !standstill.isHalted && left > 0 && left === unready.length && !budgetNodes.some(isQueued);
  return { status, onlyDriversStart };
}
