// Counts one rollout's budget: the rollout's status, and which nodes start.

import { type Blocker, describeBlocker } from '../../model/blocker.ts';
import { compareText, unique } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import { type NodeRow, occupiedBy } from '../../model/node-row.ts';
import type { DisruptionBudget } from '../../model/objects/job.ts';
import { resolveCount } from '../../model/policy-fields.ts';
import { patienceBlocker, rolloutSource } from '../../model/request.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import { earliest, formatTime, type Instant, seconds } from '../../model/time.ts';
import type { RolloutRecord, RolloutStatus } from '../../model/upgrade.ts';
import type { Freeze } from '../disruption/gate.ts';
import type { Demand } from '../fleet-view.ts';
import type { Rollout } from '../rollouts/setup.ts';
import { type AdmitResult, admit } from './admit.ts';
import {
  type BudgetNode,
  budgetNodesOf,
  countNodes,
  isBusyElsewhere,
  isCounted,
  isHeld,
  isProgressing,
  isQueued,
  slotsOf,
} from './budget-nodes.ts';
import { type CanaryVerdict, judgeCanary } from './canary.ts';
import { type BudgetCount, ordersFor } from './count.ts';
import { allowancesIn } from './disruption-budgets.ts';
import { faultyCanaryBlocker } from './filters.ts';
import { groupOrders } from './groups.ts';
import { protectedAmong } from './jobs-at-risk.ts';
import { rolloutNotices } from './notices.ts';
import { paceOf, stallOf } from './pace.ts';
import { buildQueue, type Limits, type NodeQueue } from './queue.ts';
import { canaryAfterReplacement, matchSuccessors } from './successors.ts';
import { nextOpening } from './windows.ts';

export interface RolloutCount extends BudgetCount<RolloutRecord & { status: RolloutStatus }> {
  /** Nodes that have yet to be judged against the present revision. */
  stale: BudgetNode[];
}

export interface CountInputs {
  now: Instant;
  freeze?: Freeze;
  /** Why the rows cannot be trusted just now. */
  doubt?: string;
  budgets?: readonly DisruptionBudget[];
  /** Read only while a replaced node has no successor. */
  demand?: Demand;
}

export function rolloutLimits({ upgradePolicy, gangs }: RolloutPolicy, budgetNodes: readonly BudgetNode[]): Limits {
  const maxParallel = upgradePolicy.maxParallelUpgrades || countNodes(budgetNodes, ({ request }) => !!request);
  const maxUnavailable = resolveCount(upgradePolicy.maxUnavailable, budgetNodes.length);
  return {
    maxParallel,
    whenFull: `maxParallelUpgrades is ${maxParallel}`,
    maxUnavailable,
    gangs,
    drainMs: 0,
    slotMs: 0,
  };
}

/** What keeps every node of the rollout from starting. `isCurrent` once all have been compared with its revisions. */
function whyClosed(
  rollout: Rollout,
  { now, freeze, doubt }: CountInputs,
  isCurrent: boolean,
  opensAt: Instant,
): Blocker | undefined {
  if (rollout.off) return { code: 'switched-off', detail: rollout.off };
  if (rollout.blocker) return { code: 'misconfigured', detail: rollout.blocker };
  if (freeze === 'paused') return { code: 'paused', detail: 'it is paused' };
  if (freeze === 'standby') return { code: 'standby' };
  if (doubt) return { code: 'stale-view', detail: doubt };
  if (!isCurrent) return { code: 'stale-view', detail: 'nodes are still being compared with the new revision' };
  if (opensAt <= now) return undefined;
  return { code: opensAt === rollout.notBefore ? 'not-before' : 'window', until: opensAt };
}

/** Why the first refused node got no slot, followed by any other cause that needs a person. */
function whyNoSlot(
  { budgetNodes, startable }: NodeQueue,
  { refusals, admitted }: AdmitResult,
  canary: CanaryVerdict,
): Blocker[] {
  const { row, request } = (startable.length === 0 && budgetNodes.find(isQueued)) || {};
  const own = row && request && (request.blocker ?? occupiedBy(row, request));
  if (row && own) return [{ ...own, onNode: row.name }];
  // A node without a driver would go first and free its share of the budget, so its fault is what holds the others up.
  const lacksCanary = canary.blocker && canary.room > 0 && admitted.length === 0 && !budgetNodes.some(isProgressing);
  const sick = lacksCanary ? faultyCanaryBlocker(startable.filter(({ unready }) => unready)) : undefined;
  return [refusals[0]?.blocker ?? (admitted.length > 0 ? undefined : whoIsAwaited(startable)), sick].flatMap(
    (each) => each ?? [],
  );
}

function whoIsAwaited(nodes: BudgetNode[]): Blocker | undefined {
  const { row, request } = nodes.find((node) => node.request?.work?.awaited) ?? {};
  const blocker = request && patienceBlocker(request);
  return blocker && { ...blocker, onNode: row?.name };
}

/** A rollout of nodes that selects none is a mistake in the policy, unless its nodes have yet to be judged. */
function whyEmpty({ nodes }: Rollout, all: BudgetNode[], { doubt }: CountInputs): string | undefined {
  if (!nodes || doubt || all.some(isCounted)) return undefined;
  if (all.length > 0) return 'none of its nodes has a Karpenter NodeClaim, so none can be seen to drift';
  return nodes.selector ? `no node matches ${nodes.selector}` : 'no node has accelerators';
}

function describeUnready([first, ...others]: BudgetNode[]): string | undefined {
  const more =
    others.length > 0 ? `, and ${others.length} more ${others.length > 1 ? 'nodes are' : 'node is'} not ready` : '';
  return first && `on ${first.row.name}, ${first.upgrade?.unready?.reason}${more}`;
}

function describeFailed([first, ...others]: BudgetNode[]): string | undefined {
  return first && `${first.row.name} ${others.length > 0 ? `and ${others.length} more have` : 'has'} failed`;
}

function phaseOf(
  rollout: Rollout,
  freeze: Freeze | undefined,
  open: number,
  { isHalted, isBlocked }: { isHalted: boolean; isBlocked: boolean },
): RolloutStatus['phase'] {
  if (rollout.off) return 'off';
  if (rollout.blocker || isBlocked) return 'blocked';
  if (open === 0) return 'up-to-date';
  if (freeze) return freeze === 'paused' ? 'paused' : 'observing';
  return isHalted ? 'halted' : 'in-progress';
}

/** The driver or a validator reports an error, or has not been ready for as long as a restart may take. */
function needsAttention({ upgrade }: BudgetNode, { restartTimeoutSeconds }: RolloutPolicy, now: Instant): boolean {
  const { since = now, broken } = upgrade?.unready ?? {};
  return !!broken || (restartTimeoutSeconds > 0 && now >= since + seconds(restartTimeoutSeconds));
}

/** A rollout's item has to stay small, whatever the fleet runs. */
const truncated = <T>(list: T[]) => (list.length > 0 ? list.slice(0, 50) : undefined);

/** The revision that each of the rollout's DaemonSets should run, and the nodes that were judged against another. */
function compareRevisions({ drivers, nodes, target }: Rollout, budgetNodes: BudgetNode[]) {
  const revisions = Object.fromEntries(
    drivers.flatMap(({ daemonSet, revision }) => (revision ? [[keyOf(daemonSet), revision]] : [])),
  );
  const isStale = ({ upgrade, holdsSlot }: BudgetNode) =>
    !holdsSlot && ((nodes ? target : revisions[upgrade?.daemonSet ?? '']) ?? upgrade?.revision) !== upgrade?.revision;
  return { revisions, stale: new Set(budgetNodes.filter(isStale)) };
}

/** Frees the slots of nodes that are done or gone, and gives free slots to waiting nodes. */
export function countRollout(
  given: Rollout,
  rows: readonly NodeRow[],
  stored: RolloutRecord | undefined,
  inputs: CountInputs,
): RolloutCount {
  const { now, freeze, doubt, budgets } = inputs;
  const { name, policy } = given;
  const source = rolloutSource(name);
  const all = budgetNodesOf(source, rows, stored?.slots);
  const rollout = { ...given, blocker: given.blocker ?? whyEmpty(given, all, inputs) };
  const budgetNodes = all.filter(isCounted);
  const { revisions, stale } = compareRevisions(rollout, all);
  // While a revision is unknown the canary's result is neither thrown away nor applied.
  const target = rollout.target ?? stored?.canary?.target ?? '';
  // A node that finished on an earlier revision is no canary for this one.
  const judged = budgetNodes.filter((budgetNode) => !stale.has(budgetNode));
  const succession = rollout.nodes && matchSuccessors(rollout, all, stored, inputs);
  const canaries = stored && canaryAfterReplacement(stored, all);
  const canary = judgeCanary(policy.canary, canaries, { target, budgetNodes: judged, doubt }, now);

  const queue = buildQueue(budgetNodes, rolloutLimits(policy, budgetNodes), budgets);
  const result = admit(queue, { now, canary, allowances: allowancesIn(rows, budgets) });
  const opensAt = budgetNodes.some(isQueued) ? nextOpening(policy.windows, Math.max(now, rollout.notBefore)) : now;
  const closed = whyClosed(rollout, inputs, !!rollout.target && stale.size === 0, opensAt) ?? succession?.blocker;
  const isOpen = !closed && !freeze;
  const admitted = isOpen ? result.admitted : [];
  const holders = [...budgetNodes.filter(({ holdsSlot }) => holdsSlot), ...admitted];

  const done = countNodes(judged, ({ upgrade, holdsSlot }) => !!upgrade?.upToDate && !upgrade.unready && !holdsSlot);
  const open = judged.length - done + stale.size;
  const failed = budgetNodes.filter(isHeld);
  const unready = budgetNodes
    .filter((budgetNode) => budgetNode.unready && !admitted.includes(budgetNode))
    .sort(
      (a, b) =>
        Number(needsAttention(b, policy, now)) - Number(needsAttention(a, policy, now)) ||
        compareText(a.row.name, b.row.name),
    );
  const needsPerson = failed.length > 0 || unready.some((budgetNode) => needsAttention(budgetNode, policy, now));
  const nothingMoves =
    holders.every((node) => isHeld(node) || node.hasStuckGroup) && result.admitted.length === 0 && stale.size === 0;
  const halt = [succession?.blocker, canary.blocker].find(
    (blocker) => blocker?.code === 'no-successor' || blocker?.code === 'canary-failed',
  );
  const isHalted = !!halt || (needsPerson && nothingMoves);

  // A failed node is reported in place of a closed window, as it will still block when the window opens.
  let blockers = whyNoSlot(queue, result, canary);
  const isMisconfigured = ({ code }: Blocker) => code === 'misconfigured' || code === 'group-too-large';
  const isBlocked =
    nothingMoves && !isHalted && !doubt && !budgetNodes.some(isBusyElsewhere) && blockers.some(isMisconfigured);
  if (halt) blockers = [halt];
  const namesFailures = isHalted && !halt && blockers.length > 0;
  if (closed && (rollout.off || rollout.blocker || !(isHalted || isBlocked) || blockers.length === 0))
    blockers = [closed];
  const limits = unique(blockers.map(describeBlocker));
  if (!rollout.off && !rollout.blocker) {
    const others = unready.filter(({ row }) => !canary.canary?.nodes.includes(row.uid));
    limits.push(...[namesFailures && describeFailed(failed), describeUnready(others)].flatMap((each) => each || []));
  }
  const isLimited = open > holders.length || !!rollout.off || !!rollout.blocker || !!succession?.blocker;

  const waitsUntil =
    canary.blocker?.code === 'canary-soak' ? canary.blocker.until : opensAt > now ? opensAt : undefined;
  const patientUntil = budgetNodes.reduce(
    (last, { request }) => Math.max(last, (request?.work?.awaited && request.patientUntil) || 0),
    0,
  );
  const status: RolloutStatus = {
    phase: phaseOf(rollout, freeze, open, { isHalted, isBlocked }),
    revisions,
    total: budgetNodes.length,
    done,
    inProgress: holders.length,
    failed: failed.length,
    pending: budgetNodes.length - done - holders.length,
    unready: unready.length || undefined,
    available: Math.max(0, result.available - admitted.length),
    limit: (isLimited && limits.join('; ')) || undefined,
    blocker: isLimited ? blockers[0]?.code : undefined,
    recheckAt: freeze === 'paused' || rollout.off || open === holders.length ? undefined : waitsUntil,
    patientUntil: patientUntil > 0 ? formatTime(patientUntil) : undefined,
    wouldAdmit:
      freeze && !closed && result.admitted.length > 0 ? result.admitted.map(({ row }) => row.name) : undefined,
    protectedJobs: truncated(protectedAmong(queue.jobs)),
    uncheckedJobs: truncated(
      unique(queue.jobs.flatMap(({ workload, retries }) => (retries === 'forbidden' ? workload : []))),
    ),
  };
  const onlyStarting = !isHalted && open > 0 && open === unready.length && !budgetNodes.some(isQueued);
  const wasQuiet = stored?.quiet || (stored?.status?.phase ?? 'up-to-date') === 'up-to-date';
  const newCanaries = canary.canary?.passed ? [] : admitted.map(({ row }) => row.uid);
  const record = {
    name,
    slots: slotsOf(holders),
    status,
    successors: succession?.successors,
    gangParts: result.gangParts,
    gangsAwait: closed ? undefined : result.gangsAwait,
    pace: paceOf(stored, target, status, now),
    stall: onlyStarting || admitted.length > 0 ? undefined : stallOf(stored, status, budgetNodes, now),
    quiet: (onlyStarting && wasQuiet) || undefined,
    canary: canary.canary && { ...canary.canary, nodes: unique([...canary.canary.nodes, ...newCanaries]).sort() },
  };
  // Nodes that are under way go on outside a window too.
  const onward = freeze || doubt ? [] : [...groupOrders(all, admitted), ...(succession?.orders ?? [])];
  return {
    source,
    record,
    orders: [...ordersFor(queue, admitted, isOpen ? result.preempted : []), ...onward],
    notices: rolloutNotices(stored, record, budgetNodes),
    recheckAt: earliest([isOpen ? result.pollAt : undefined, status.recheckAt, succession?.recheckAt]),
    stale: [...stale],
  };
}
