// What the rest of a rollout does to each workload, going by where its pods are now.

import { chunks, compareText, groupBy, unique } from '../../model/collections.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import type { Instant } from '../../model/time.ts';
import { isEvicting, isYetToEvict, type NodeUpgrade } from '../../model/upgrade.ts';
import { type FleetView, stateOf } from '../fleet-view.ts';
import { gangKey, workloadKeyOf } from '../workloads/names.ts';
import { type Batch, formBatches, maxNodesOf, nextPart, sizeOf } from './batches.ts';
import { membersOf } from './budget.ts';
import type { Member } from './canary.ts';
import { podsLeaving } from './evictions.ts';
import { factsOf } from './facts.ts';
import { type JobOutcome, jobOutcomeUnder } from './jobs-at-risk.ts';
import type { Rollout } from './setup.ts';
import { type Survey, survey } from './turns.ts';
import { workOf } from './work.ts';

export interface Impact {
  /** `kind/namespace/name` */
  workload: string;
  gangs: string[];
  /** How many of its pods must leave, and from where. */
  pods: number;
  nodes: string[];
  /** At how many separate times it or its gang loses pods. A pod that lands on a node that is still to come adds to that. */
  interruptions: number;
  way: 'whole' | 'in-parts' | 'node-by-node';
  /** Why a gang does not go whole. */
  reason?: string;
  /** Why the policy does not let one of those pods be evicted, which stops the upgrade of its node. */
  refusal?: string;
  /** Set if the evictions would fail the Job for good. */
  risk?: { outcome: JobOutcome; reason: string };
  /** The Job or its JobSet could not be read. */
  unchecked?: true;
  /** A pod that exits 0 on SIGTERM always counts as succeeded. */
  trustsExitZero?: true;
}

export interface RolloutImpact {
  /** False if no node is to be emptied now. The workloads are then those that a new driver would interrupt. */
  underWay: boolean;
  workloads: Impact[];
}

const isToBeEmptied = (upgrade: NodeUpgrade) => !upgrade.awaitsDriver && (isYetToEvict(upgrade) || isEvicting(upgrade));

/** Parts of `capacity` nodes, until the rest may go whole. Judging each rest anew would cost the square of a large gang. */
function partsOfOneGang(nodes: Member[], capacity: number, maxNodes: number): Member[][] {
  const split = capacity * Math.ceil((nodes.length - Math.max(capacity, maxNodes)) / capacity);
  return [...chunks(nodes.slice(0, split), capacity), nodes.slice(split)];
}

/** The sets of nodes in which a batch is emptied. What one part leaves is judged again, as a recount would. */
function partsOf(whole: Batch, policy: RolloutPolicy, { bound }: Survey): Member[][] {
  const [parts, open] = [[] as Member[][], [whole]];
  for (const batch of open) {
    if (batch.way !== 'parts') {
      parts.push([...batch.admitted, ...batch.waiting]);
      continue;
    }
    const capacity = Math.max(1, batch.capacity);
    if (batch.gangs.length === 1 && batch.admitted.length === 0) {
      parts.push(...partsOfOneGang(batch.waiting, capacity, batch.capacity > 0 ? maxNodesOf(policy) : 0));
      continue;
    }
    const part = new Set(batch.admitted.length > 0 ? batch.admitted : nextPart({ ...batch, capacity }));
    if (part.size === 0) continue;
    const rest = batch.waiting.filter((node) => !part.has(node));
    parts.push([...part]);
    open.push(...formBatches(policy, rest, bound, () => capacity));
  }
  return parts;
}

function wayOf(
  gangs: string[],
  batchOf: ReadonlyMap<string, Batch>,
  { bound }: Survey,
): Pick<Impact, 'way' | 'reason'> {
  const [budget] = gangs.flatMap((gang) => bound.get(gang) ?? []);
  if (budget)
    return {
      way: 'node-by-node',
      reason: `the disruption budget ${budget.name} never lets more than ${budget.most} go`,
    };
  const split = gangs.map((gang) => batchOf.get(gang)).find((batch) => batch?.way === 'parts');
  if (!split) return { way: gangs.length > 0 ? 'whole' : 'node-by-node' };
  const [size, { capacity }] = [sizeOf(split), split];
  const nodes = split.gangs.length > 1 ? `with the gangs that share them it has ${size} nodes` : `it has ${size} nodes`;
  const remedy = capacity > 0 ? `; gangs.maxNodes: ${size} takes it whole` : '';
  return { way: 'in-parts', reason: `${nodes}, and the budget has room for ${capacity}${remedy}` };
}

/** The rollout's members, each with its work and the pods that must leave it. Jobs are weighed whether protected or not. */
function membersWithPods(rollout: Rollout, view: FleetView, now: Instant) {
  const slots = view.rolloutRecords.find(({ name }) => name === rollout.name)?.slots;
  const all = membersOf(rollout.name, view.rows, slots).filter(
    ({ operation, holdsSlot }) => holdsSlot || operation.unready || !operation.absent,
  );
  const underWay = !rollout.off && all.some(({ operation }) => isToBeEmptied(operation));
  const nodes = new Map(view.snapshot.Node.map((node) => [node.name, node]));
  const weighing = { ...rollout, policy: { ...rollout.policy, protectJobs: true } };
  const due: NodeUpgrade = { state: 'upgrade-required', requested: true, since: now, ticket: 0, reason: '' };
  const members = all.map((given) => {
    const member = underWay ? given : { ...given, operation: due, holdsSlot: false, unready: false };
    const node = nodes.get(member.row.name);
    if (!node || !isToBeEmptied(member.operation)) return { ...member, pods: [] };
    const facts = factsOf(weighing, stateOf(node, view), view.controls.policy.accelerators);
    const operation = { ...member.operation, work: workOf(member.operation, facts, now), waitedOut: undefined };
    return { ...member, operation, pods: podsLeaving(operation, facts) };
  });
  return { underWay, members };
}

export function impactOf(rollout: Rollout, view: FleetView, now: Instant): RolloutImpact {
  const { policy } = rollout;
  const { underWay, members } = membersWithPods(rollout, view, now);
  const found = survey(policy, members);
  const parts = found.batches.flatMap((batch) => partsOf(batch, policy, found));
  const partOf = new Map(parts.flatMap((part) => part.map((node) => [node, part])));
  const batchOf = new Map(found.batches.flatMap((batch) => batch.gangs.map((gang) => [gang, batch])));
  const jobs = groupBy(found.jobs, ({ workload }) => workload);
  const leaving = members.flatMap((node) =>
    node.pods.map(({ pod, obstacle }) => {
      const gang = policy.gangs === 'off' ? undefined : gangKey(pod);
      const turn = gang && isEvicting(node.operation) ? 'now' : (partOf.get(node) ?? node);
      return { pod, obstacle, gang, turn, node: node.row.name };
    }),
  );
  const byGang = groupBy(leaving, ({ gang }) => gang);
  const workloads = [...groupBy(leaving, ({ pod }) => workloadKeyOf(pod))].map(([workload, own]): Impact => {
    const gangs = unique(own.flatMap(({ gang }) => gang ?? [])).sort();
    const together = [...own, ...gangs.flatMap((gang) => byGang.get(gang) ?? [])];
    const [refusal] = together.flatMap(({ obstacle }) => obstacle ?? []);
    const ownJobs = jobs.get(workload) ?? [];
    const fatal = ownJobs.find((job) => job.fatal)?.fatal;
    const risk = fatal ? { outcome: jobOutcomeUnder(policy), reason: fatal } : undefined;
    return {
      workload,
      gangs,
      pods: own.length,
      nodes: unique(own.map(({ node }) => node)).sort(),
      interruptions: refusal || risk?.outcome === 'waits' ? 0 : new Set(together.map(({ turn }) => turn)).size,
      ...wayOf(gangs, batchOf, found),
      refusal,
      risk,
      unchecked: ownJobs.some(({ retries }) => typeof retries !== 'object') || undefined,
      trustsExitZero: ownJobs.some(({ retries }) => typeof retries === 'object' && retries.trustsExitZero) || undefined,
    };
  });
  return { underWay, workloads: workloads.sort((a, b) => compareText(a.workload, b.workload)) };
}
