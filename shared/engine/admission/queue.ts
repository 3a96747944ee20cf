// One source's queue: who waits, which nodes must go together, and what each would cost.

import type { Blocker } from '../../model/blocker.ts';
import { compareText, groupBy, sum } from '../../model/collections.ts';
import type { DisruptionBudget } from '../../model/objects/job.ts';
import { isPastDrain } from '../../model/operation.ts';
import type { GangPolicy } from '../../model/policy-fields.ts';
import { deadlineOf } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { type Batch, capacityCalculator, formBatches, nodesOf } from './batches.ts';
import {
  type BudgetNode,
  hasFault,
  interruptedGangs,
  isProgressing,
  isQueued,
  isStarting,
  isUrgent,
  mayStart,
} from './budget-nodes.ts';
import { pdbLimitedGangs } from './disruption-budgets.ts';
import { blockedGroups } from './group-members.ts';
import { type JobAtRisk, judgeJobs } from './jobs-at-risk.ts';

/** A source's budget. */
export interface Limits {
  /** How many nodes may hold a slot. */
  maxParallel: number;
  /** The message for when all slots are taken. Names the policy's setting. */
  whenFull: string;
  maxUnavailable: number;
  gangs: GangPolicy;
  /** How long a drain may take, and how long from its start until the slot is free. Used to plan deadlines. */
  drainMs: number;
  slotMs: number;
}

export interface NodeQueue {
  limits: Limits;
  budgetNodes: readonly BudgetNode[];
  /** The nodes that could start, best first. */
  startable: BudgetNode[];
  batches: Batch[];
  /** By group, why one of its nodes cannot start. */
  blockedGroups: Map<string, Blocker>;
  /** The gangs with more pods than their PDB ever lets go at once. */
  pdbLimited: ReturnType<typeof pdbLimitedGangs>;
  /** The gangs that do not go whole, each with its number of parts. */
  gangParts: Map<string, number>;
  jobs: JobAtRisk[];
  /** How many nodes the budget can take once all that is progressing has finished. */
  capacity: number;
  /** Each node's deadline, moved earlier where its gang or later nodes need that. */
  emptyBy: Map<BudgetNode, Instant>;
}

/** Requests that can wait take idle nodes first. Urgent ones take busy nodes first, as a job is stuck there. */
const goesEarly = (node: BudgetNode) => isUrgent(node) !== !!node.request?.work?.idle;

/** Nodes that have no working driver go first. In a rollout, those with a fault go last. */
const byQueueOrder = (a: BudgetNode, b: BudgetNode) =>
  Number(hasFault(a)) - Number(hasFault(b)) ||
  Number(b.unready) - Number(a.unready) ||
  Number(goesEarly(b)) - Number(goesEarly(a)) ||
  compareText(a.row.name, b.row.name);

/** Works back from the last deadline, so that each node leaves its slot in time for the one that needs it next. */
function planDeadlines(nodes: BudgetNode[], batches: Batch[], slots: number, slotMs: number): Map<BudgetNode, Instant> {
  const withDeadline = nodes
    .flatMap((node) => {
      const at = node.request && deadlineOf(node.request);
      return at === undefined ? [] : { node, at };
    })
    .sort((a, b) => a.at - b.at);
  for (const [i, each] of [...withDeadline.entries()].reverse())
    each.at = Math.min(each.at, (withDeadline[i + slots]?.at ?? Infinity) - slotMs);
  const emptyBy = new Map(withDeadline.map(({ node, at }) => [node, at]));
  for (const batch of withDeadline.length > 0 ? batches : []) {
    const first = Math.min(...nodesOf(batch).map((node) => emptyBy.get(node) ?? Infinity));
    for (const node of nodesOf(batch)) emptyBy.set(node, first);
  }
  return emptyBy;
}

function countParts(nodes: BudgetNode[], batches: Batch[], pdbLimited: NodeQueue['pdbLimited']): Map<string, number> {
  const shares = groupBy(nodes.flatMap(interruptedGangs), ({ key }) => key);
  const sizeOf = (gang: string) => shares.get(gang)?.length ?? 1;
  const parts = new Map([...pdbLimited.keys()].map((gang) => [gang, sizeOf(gang)]));
  const inBatches = batches.flatMap((batch) => {
    const { way, group, capacity, apart } = batch;
    const isSplit = way === 'parts' && !group;
    const fewest = Math.max(1, ...apart.map(({ length }) => length));
    const sizes = groupBy(isSplit ? nodesOf(batch).flatMap(interruptedGangs) : [], ({ key }) => key);
    return batch.gangs.map((gang) => {
      const size = sizes.get(gang)?.length ?? 1;
      return { gang, isSplit, count: Math.max(Math.min(fewest, size), Math.ceil(size / Math.max(1, capacity))) };
    });
  });
  for (const [gang, all] of groupBy(inBatches, ({ gang }) => gang))
    if (all.length > 1 || all[0]?.isSplit) parts.set(gang, sum(all.map(({ count }) => count)));
  return parts;
}

/** `budgets` are the cluster's PodDisruptionBudgets, if they have been read. */
export function buildQueue(
  budgetNodes: readonly BudgetNode[],
  limits: Limits,
  budgets?: readonly DisruptionBudget[],
): NodeQueue {
  const queued = budgetNodes.filter(isQueued);
  const starting = budgetNodes.filter(isStarting);
  const startable = queued.filter(mayStart).sort(byQueueOrder);
  const toEmpty = [...starting, ...startable];
  const capacityFor = capacityCalculator(budgetNodes, startable, limits);
  const pdbLimited = pdbLimitedGangs(
    [...budgetNodes.filter((each) => isStarting(each) || isProgressing(each)), ...startable],
    budgets,
  );
  const queuedGroups = new Set(startable.flatMap(({ upgrade }) => upgrade?.group ?? []));
  const drained = budgetNodes.filter(
    (node) =>
      node.operation &&
      isPastDrain(node.operation) &&
      node.operation.phase.kind !== 'releasing' &&
      queuedGroups.has(node.upgrade?.group ?? ''),
  );
  const batches = formBatches(limits.gangs, toEmpty, drained, pdbLimited, capacityFor);
  const gangParts = countParts(toEmpty, batches, pdbLimited);
  const notUrgent = [...starting, ...queued].filter((node) => !isUrgent(node));
  const capacity = capacityFor();
  const emptyBy = planDeadlines(toEmpty, batches, Math.max(1, capacity), limits.slotMs);
  return {
    limits,
    budgetNodes,
    startable,
    batches,
    blockedGroups: blockedGroups(budgetNodes),
    pdbLimited,
    gangParts,
    jobs: judgeJobs(notUrgent, gangParts),
    capacity,
    emptyBy,
  };
}
