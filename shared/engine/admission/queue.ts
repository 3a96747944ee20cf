// One source's queue: who waits, which nodes must go together, and what each would cost.
import { compareText, groupBy } from '../../model/collections.ts';
import type { DisruptionBudget } from '../../model/objects/job.ts';
import type { GangPolicy } from '../../model/policy-fields.ts';
import { deadlineOf } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { type Batch, capacityMeter, formBatches, nodesOf } from './batches.ts';
import { boundGangs } from './disruption-budgets.ts';
import { type JobAtRisk, judgeJobs } from './jobs-at-risk.ts';
import {
  hasFault,
  interruptedBy,
  isProgressing,
  isQueued,
  isStarting,
  isUrgent,
  type Member,
  mayStart,
} from './members.ts';

/** A source's budget. */
export interface Limits {
  /** How many nodes may hold a slot. */
  maxParallel: number;
  /** The setting behind `maxParallel`, in words. */
  whenFull: string;
  maxUnavailable: number;
  gangs: GangPolicy;
  /** How long a drain may take, and how long a node may keep its slot from then on. Deadlines are planned by these. */
  drainMs: number;
  turnMs: number;
}

export interface Queue {
  limits: Limits;
  members: readonly Member[];
  /** The nodes that could start, best first. */
  startable: Member[];
  batches: Batch[];
  /** The gangs that a disruption budget could never let go at once. */
  bound: ReturnType<typeof boundGangs>;
  /** The gangs that do not go whole, each with its number of parts. */
  gangParts: Map<string, number>;
  jobs: JobAtRisk[];
  /** How many nodes the budget can take once all that is progressing has finished. */
  capacity: number;
  /** When each node that has a deadline must be empty, for its gang's sake or for those behind it. */
  emptyBy: Map<Member, Instant>;
}

/** Work that can wait takes idle nodes first. An urgent fault on a busy node is keeping a job stuck. */
const goesEarly = (node: Member) => isUrgent(node) !== !!node.request?.work?.idle;

/** Nodes that have no working driver go first. In a rollout, those with a fault go last. */
const byTurn = (a: Member, b: Member) =>
  Number(hasFault(a)) - Number(hasFault(b)) ||
  Number(b.unready) - Number(a.unready) ||
  Number(goesEarly(b)) - Number(goesEarly(a)) ||
  compareText(a.row.name, b.row.name);

/** Works back from the last deadline, so that each node leaves its slot in time for the one that needs it next. */
function planDeadlines(nodes: Member[], batches: Batch[], slots: number, turnMs: number): Map<Member, Instant> {
  const dated = nodes
    .flatMap((node) => {
      const at = node.request && deadlineOf(node.request);
      return at === undefined ? [] : { node, at };
    })
    .sort((a, b) => a.at - b.at);
  for (const [i, each] of [...dated.entries()].reverse())
    each.at = Math.min(each.at, (dated[i + slots]?.at ?? Infinity) - turnMs);
  const emptyBy = new Map(dated.map(({ node, at }) => [node, at]));
  for (const batch of dated.length > 0 ? batches : []) {
    const first = Math.min(...nodesOf(batch).map((node) => emptyBy.get(node) ?? Infinity));
    for (const node of nodesOf(batch)) emptyBy.set(node, first);
  }
  return emptyBy;
}

function countParts(nodes: Member[], batches: Batch[], bound: Queue['bound']): Map<string, number> {
  const shares = groupBy(nodes.flatMap(interruptedBy), ({ key }) => key);
  const sizeOf = (gang: string) => shares.get(gang)?.length ?? 1;
  const parts = new Map([...bound.keys()].map((gang) => [gang, sizeOf(gang)]));
  for (const { gangs, capacity, apart } of batches.filter(({ way }) => way === 'parts')) {
    const fewest = Math.max(1, ...apart.map(({ length }) => length));
    for (const gang of gangs)
      parts.set(gang, Math.max(Math.min(fewest, sizeOf(gang)), Math.ceil(sizeOf(gang) / Math.max(1, capacity))));
  }
  return parts;
}

/** `budgets` are the cluster's PodDisruptionBudgets, if they have been read. */
export function surveyQueue(members: readonly Member[], limits: Limits, budgets?: readonly DisruptionBudget[]): Queue {
  const queued = members.filter(isQueued);
  const starting = members.filter(isStarting);
  const startable = queued.filter(mayStart).sort(byTurn);
  const toEmpty = [...starting, ...startable];
  const capacityFor = capacityMeter(members, startable, limits);
  const bound = boundGangs(
    [...members.filter((each) => isStarting(each) || isProgressing(each)), ...startable],
    budgets,
  );
  const batches = formBatches(limits.gangs, toEmpty, bound, capacityFor);
  const gangParts = countParts(toEmpty, batches, bound);
  const patient = [...starting, ...queued].filter((node) => !isUrgent(node));
  const capacity = capacityFor();
  const emptyBy = planDeadlines(toEmpty, batches, Math.max(1, capacity), limits.turnMs);
  return {
    limits,
    members,
    startable,
    batches,
    bound,
    gangParts,
    jobs: judgeJobs(patient, gangParts),
    capacity,
    emptyBy,
  };
}
