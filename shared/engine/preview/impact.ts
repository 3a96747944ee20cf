// What a source's requests do to each workload, going by where its pods are now.

import { describeBlocker } from '../../model/blocker.ts';
import { chunks, compareText, groupBy, unique } from '../../model/collections.ts';
import { type Batch, formBatches, gangsBySize, maxNodesOf, nextPart, nodesOf } from '../admission/batches.ts';
import { type BudgetNode, isUrgent } from '../admission/budget-nodes.ts';
import type { NodeQueue } from '../admission/queue.ts';
import { gangKey, workloadKeyOf } from '../workloads/names.ts';
import type { Risk, SourcePreview } from './evictions.ts';

export interface Impact {
  /** `kind/namespace/name` */
  workload: string;
  gangs: string[];
  /** How many of the workload's pods must leave, and from which nodes. */
  pods: number;
  nodes: string[];
  /** How many times the workload or its gang loses pods. More if a pod is rescheduled onto a node that is still queued. */
  interruptions: number;
  way: 'whole' | 'in-parts' | 'node-by-node';
  /** Why a gang does not go whole. */
  reason?: string;
  /** Why the policy does not let one of those pods be evicted, which holds its node. */
  refusal?: string;
  /** Set if the evictions would fail the Job for good. */
  risk?: Risk;
  /** The Job or its JobSet could not be read. */
  unchecked?: true;
  /** A pod that exits 0 on SIGTERM always counts as succeeded. */
  trustsExitZero?: true;
}

/** Parts of `capacity` nodes, until the rest may go whole. Judging each rest anew would cost the square of a large gang. */
function partsOfOneGang(nodes: BudgetNode[], capacity: number, maxNodes: number): BudgetNode[][] {
  const split = capacity * Math.ceil((nodes.length - Math.max(capacity, maxNodes)) / capacity);
  return [...chunks(nodes.slice(0, split), capacity), nodes.slice(split)];
}

/** A batch of more parts than this is not judged anew after each, which would cost the square of its size. */
const MOST_PARTS_JUDGED = 16;

/** Fills one part after another with whole gangs, the smallest first. */
function partsInOnePass(batch: Batch, capacity: number): BudgetNode[][] {
  const left = new Set(batch.waiting);
  const parts: BudgetNode[][] = [];
  for (const nodes of gangsBySize(batch.gangs, batch.waiting)) {
    const more = nodes.filter((node) => left.delete(node));
    const last = parts.at(-1);
    if (last && last.length + more.length <= capacity) last.push(...more);
    else parts.push(...chunks(more, capacity));
  }
  return parts;
}

/** The sets of nodes in which a batch is emptied. What one part leaves is judged again, as a recount would. */
function partsOf(whole: Batch, { pdbLimited, limits }: NodeQueue): BudgetNode[][] {
  const parts: BudgetNode[][] = [];
  const open = [whole];
  for (const batch of open) {
    if (batch.way !== 'parts' || batch.group) {
      parts.push(nodesOf(batch));
      continue;
    }
    const capacity = Math.max(1, batch.capacity);
    if (batch.gangs.length === 1 && batch.admitted.length + batch.apart.length === 0) {
      parts.push(...partsOfOneGang(batch.waiting, capacity, batch.capacity > 0 ? maxNodesOf(limits.gangs) : 0));
      continue;
    }
    if (batch.waiting.length > MOST_PARTS_JUDGED * capacity && batch.admitted.length + batch.apart.length === 0) {
      parts.push(...partsInOnePass(batch, capacity));
      continue;
    }
    const part = new Set(batch.admitted.length > 0 ? batch.admitted : nextPart({ ...batch, capacity }));
    if (part.size === 0) continue;
    const rest = batch.waiting.filter((node) => !part.has(node));
    parts.push([...part]);
    open.push(...formBatches(limits.gangs, rest, [], pdbLimited, () => capacity));
  }
  return parts;
}

function wayOf(
  gangs: string[],
  batchOf: ReadonlyMap<string, Batch>,
  { pdbLimited }: NodeQueue,
): Pick<Impact, 'way' | 'reason'> {
  const [budget] = gangs.flatMap((gang) => pdbLimited.get(gang) ?? []);
  if (budget)
    return {
      way: 'node-by-node',
      reason: `the disruption budget ${budget.budget} never lets more than ${budget.most} go`,
    };
  const split = gangs.map((gang) => batchOf.get(gang)).find((batch) => batch?.way === 'parts');
  if (!split) return { way: gangs.length > 0 ? 'whole' : 'node-by-node' };
  const { capacity, apart } = split;
  if (apart.length > 0)
    return {
      way: 'in-parts',
      reason: 'it shares nodes with a gang that a disruption budget lets go only node by node',
    };
  const size = nodesOf(split).length;
  const nodes = split.gangs.length > 1 ? `with the gangs that share them it has ${size} nodes` : `it has ${size} nodes`;
  const remedy = capacity > 0 ? `; gangs.maxNodes: ${size} takes it whole` : '';
  return { way: 'in-parts', reason: `${nodes}, and the budget has room for ${capacity}${remedy}` };
}

export function impactOf({ queue, evictions, jobs, risks }: SourcePreview): Impact[] {
  const parts = queue.batches.flatMap((batch) => partsOf(batch, queue));
  const partOf = new Map(parts.flatMap((part) => part.map((node) => [node, part])));
  const batchOf = new Map(queue.batches.flatMap((batch) => batch.gangs.map((gang) => [gang, batch])));
  const jobsOf = groupBy(jobs, ({ workload }) => workload);
  const leaving = evictions.map(({ pod, node, begun, obstacle }) => {
    const gang = queue.limits.gangs === 'off' || isUrgent(node) ? undefined : gangKey(pod);
    const refusal = obstacle?.code === 'pod-protected' ? describeBlocker(obstacle) : undefined;
    return { pod, refusal, gang, round: gang && begun ? 'now' : (partOf.get(node) ?? node), node: node.row.name };
  });
  const byGang = groupBy(leaving, ({ gang }) => gang);
  const workloads = [...groupBy(leaving, ({ pod }) => workloadKeyOf(pod))].map(([workload, own]): Impact => {
    const gangs = unique(own.flatMap(({ gang }) => gang ?? [])).sort();
    const together = [...own, ...gangs.flatMap((gang) => byGang.get(gang) ?? [])];
    const refusal = together.find((each) => each.refusal)?.refusal;
    const risk = risks.get(workload);
    const retries = (jobsOf.get(workload) ?? []).map((job) => job.retries);
    return {
      workload,
      gangs,
      pods: own.length,
      nodes: unique(own.map(({ node }) => node)).sort(),
      interruptions: refusal || risk?.outcome === 'waits' ? 0 : new Set(together.map(({ round }) => round)).size,
      ...wayOf(gangs, batchOf, queue),
      refusal,
      risk,
      unchecked: retries.some((each) => typeof each !== 'object') || undefined,
      trustsExitZero: retries.some((each) => typeof each === 'object' && each.trustsExitZero) || undefined,
    };
  });
  return workloads.sort((a, b) => compareText(a.workload, b.workload));
}
