// Estimates when a rollout will end, and detects when it has stalled.
import type { BlockerCode } from '../../model/blocker.ts';
import { hours, type Instant } from '../../model/time.ts';
import type { RolloutRecord, RolloutStatus } from '../../model/upgrade.ts';
import { type BudgetNode, isProgressing, waitsForGroup } from './budget-nodes.ts';

/** The pace is measured again after a pause or a halt, which would distort the estimate. */
export function paceOf(
  stored: RolloutRecord | undefined,
  target: string,
  { phase, done, inProgress }: RolloutStatus,
  now: Instant,
): RolloutRecord['pace'] {
  if (phase !== 'in-progress') return undefined;
  const pace = stored?.pace?.target === target ? stored.pace : undefined;
  if (!pace) return inProgress > 0 ? { target, since: now, doneBefore: done } : undefined;
  return done > (stored?.status?.done ?? 0) ? { ...pace, lastDoneAt: now } : pace;
}

/** Undefined until a node is done, and while a Job is waited for. */
export function estimateEnd({ pace, status }: RolloutRecord, now: Instant): Instant | undefined {
  if (
    pace?.lastDoneAt === undefined ||
    !status ||
    status.done <= pace.doneBefore ||
    status.protectedJobs ||
    status.patientUntil
  )
    return undefined;
  const perNode = (pace.lastDoneAt - pace.since) / (status.done - pace.doneBefore);
  const left = perNode * (status.total - status.done);
  return Math.round(Math.max(pace.lastDoneAt + left, now + perNode * status.pending));
}

/** How long a rollout may stand still, other than as planned, before a notice says so. */
const LONGEST_STALL = hours(1);

const PLANNED: BlockerCode[] = ['window', 'not-before', 'canary-soak', 'node-skipped', 'released'];

/** A window, `notBefore`, a canary's soak, a skipped node and letting jobs finish are waits that people have asked for. */
export function stallOf(
  stored: RolloutRecord | undefined,
  { phase, done, blocker }: RolloutStatus,
  budgetNodes: readonly BudgetNode[],
  now: Instant,
): RolloutRecord['stall'] {
  const isPlanned =
    (!!blocker && PLANNED.includes(blocker)) ||
    budgetNodes.some(
      ({ request, operation }) => request?.work?.awaited || operation?.blocker?.code === 'wait-for-completion',
    );
  // Waiting for the other nodes of a gang or a group is not progress.
  const isMoving = budgetNodes.some(
    (each) => isProgressing(each) && each.operation?.blocker?.code !== 'gang-gathering' && !waitsForGroup(each),
  );
  if (phase !== 'in-progress' || isPlanned || isMoving) return undefined;
  const since = (done === stored?.status?.done && stored.stall?.since) || now;
  return { since, reported: now >= since + LONGEST_STALL || undefined };
}
