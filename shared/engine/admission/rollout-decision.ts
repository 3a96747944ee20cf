// Decides which nodes of one rollout get a slot.

import type { Blocker } from '../../model/blocker.ts';
import { keyOf } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { DisruptionBudget } from '../../model/objects/job.ts';
import { resolveCount } from '../../model/policy-fields.ts';
import { rolloutSource } from '../../model/request.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import type { Instant } from '../../model/time.ts';
import type { RolloutRecord, RolloutStatus } from '../../model/upgrade.ts';
import type { Freeze } from '../disruption/gate.ts';
import type { Rollout } from '../rollouts/setup.ts';
import { type AdmitResult, admit } from './admit.ts';
import { type BudgetNode, countNodes, isCounted, isQueued } from './budget-nodes.ts';
import { type CanaryVerdict, judgeCanary } from './canary.ts';
import { allowancesIn } from './disruption-budgets.ts';
import { buildQueue, type Limits, type NodeQueue } from './queue.ts';
import { budgetNodesOf } from './slots.ts';
import { canaryAfterReplacement, matchSuccessors, type Succession, type SuccessionInputs } from './successors.ts';
import { nextOpening } from './windows.ts';

export interface CountInputs extends SuccessionInputs {
  freeze?: Freeze;
  /** Why the rows cannot be trusted just now. */
  doubt?: string;
  budgets?: readonly DisruptionBudget[];
}

/** Which of a rollout's nodes get a slot, and the facts behind that. */
export interface RolloutDecision {
  /** With a blocker if it selects no node. */
  rollout: Rollout;
  /** Every node that the rollout concerns. The queue has only those that count. */
  allNodes: BudgetNode[];
  queue: NodeQueue;
  /** By DaemonSet. */
  revisions: RolloutStatus['revisions'];
  /** The nodes that have yet to be judged against the present revision. */
  stale: BudgetNode[];
  /** The queue's other nodes. */
  judged: BudgetNode[];
  target: string;
  canary: CanaryVerdict;
  succession?: Succession;
  /** What the budget allows, even while the rollout is closed. */
  result: AdmitResult;
  /** When the windows and `notBefore` next let a node start. */
  opensAt: Instant;
  /** What keeps every node from starting. */
  closed?: Blocker;
  /** Nothing closes the rollout, and the mode is enforce. */
  isOpen: boolean;
  admitted: BudgetNode[];
  /** The nodes that have a slot, with those admitted now. */
  holders: BudgetNode[];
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

/** A rollout of nodes that selects none is a mistake in the policy, unless its nodes have yet to be judged. */
function whyEmpty({ nodes }: Rollout, all: BudgetNode[], { doubt }: CountInputs): string | undefined {
  if (!nodes || doubt || all.some(isCounted)) return undefined;
  if (all.length > 0) return 'none of its nodes has a Karpenter NodeClaim, so none can be seen to drift';
  return nodes.selector ? `no node matches ${nodes.selector}` : 'no node has accelerators';
}

/** The revision that each of the rollout's DaemonSets should run, and the nodes that were judged against another. */
function compareRevisions({ drivers, nodes, target }: Rollout, budgetNodes: BudgetNode[]) {
  const revisions = Object.fromEntries(
    drivers.flatMap(({ daemonSet, revision }) => (revision ? [[keyOf(daemonSet), revision]] : [])),
  );
  const isStale = ({ upgrade, holdsSlot }: BudgetNode) =>
    !holdsSlot && ((nodes ? target : revisions[upgrade?.daemonSet ?? '']) ?? upgrade?.revision) !== upgrade?.revision;
  return { revisions, stale: new Set(budgetNodes.filter(isStale)) };
}

export function decideRollout(
  given: Rollout,
  rows: readonly NodeRow[],
  stored: RolloutRecord | undefined,
  inputs: CountInputs,
): RolloutDecision {
  const { now, freeze, doubt, budgets } = inputs;
  const { name, policy } = given;
  const allNodes = budgetNodesOf(rolloutSource(name), rows, stored?.slots);
  const rollout = { ...given, blocker: given.blocker ?? whyEmpty(given, allNodes, inputs) };
  const budgetNodes = allNodes.filter(isCounted);
  const { revisions, stale } = compareRevisions(rollout, allNodes);
  const succession = rollout.nodes && matchSuccessors(rollout, allNodes, rows, stored, inputs);

  // While a revision is unknown the canary's result is neither thrown away nor applied.
  const target = rollout.target ?? stored?.canary?.target ?? '';
  // A node that finished on an earlier revision is no canary for this one.
  const judged = budgetNodes.filter((budgetNode) => !stale.has(budgetNode));
  const canaries = stored && canaryAfterReplacement(stored, allNodes);
  const canary = judgeCanary(policy.canary, canaries, { target, budgetNodes: judged, doubt }, now);

  const queue = buildQueue(budgetNodes, rolloutLimits(policy, budgetNodes), budgets);
  const result = admit(queue, { now, canary, allowances: allowancesIn(rows, budgets) });
  const opensAt = budgetNodes.some(isQueued) ? nextOpening(policy.windows, Math.max(now, rollout.notBefore)) : now;
  const closed = whyClosed(rollout, inputs, !!rollout.target && stale.size === 0, opensAt) ?? succession?.blocker;
  const isOpen = !closed && !freeze;
  const admitted = isOpen ? result.admitted : [];
  const holders = [...budgetNodes.filter(({ holdsSlot }) => holdsSlot), ...admitted];
  return {
    rollout,
    allNodes,
    queue,
    revisions,
    stale: [...stale],
    judged,
    target,
    canary,
    succession,
    result,
    opensAt,
    closed,
    isOpen,
    admitted,
    holders,
  };
}
