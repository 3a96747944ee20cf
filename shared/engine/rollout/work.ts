// What a node's row says of its work, so that the recount can form batches without reading a pod.
import { compareText, entryOf, groupBy, sameData } from '../../model/collections.ts';
import { activeOperation, type NodeRow } from '../../model/node-row.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { Instant } from '../../model/time.ts';
import { isInProgress, isYetToEvict, type NodeUpgrade } from '../../model/upgrade.ts';
import type { GangOnNode, JobOnNode, NodeWork } from '../../model/work.ts';
import type { FleetView, NodeState } from '../fleet-view.ts';
import { belongsToNode } from '../kube/pods.ts';
import { gangKey, workloadKeyOf } from '../workloads/names.ts';
import { budgetsOver, podsByJob, retriesFor } from '../workloads/workloads.ts';
import { isRestartOnly, needOf } from './detect.ts';
import { type Facts, factsOf } from './facts.ts';
import { rolloutsIn } from './setup.ts';

export const staying = (pods: StoredPod[]): StoredPod[] =>
  pods.filter((pod) => !pod.terminating && !belongsToNode(pod));

/** The pods whose Jobs, gangs and budgets a decision on the node needs, by rollout. */
export function podsAtStake(row: NodeRow | undefined, state: NodeState, view: FleetView) {
  if (activeOperation(row)?.ref.kind === 'repair') return [];
  return rolloutsIn(view).flatMap((rollout) => {
    const upgrade = entryOf(row?.rollouts, rollout.name) ?? { since: 0, ticket: 0, reason: '' };
    const facts = factsOf(rollout, state, view.controls.policy.accelerators);
    if (rollout.off || !(isInProgress(upgrade) || needOf(upgrade, facts))) return [];
    const mayDrain = state.node.unschedulable && rollout.policy.upgradePolicy.drain.enable;
    return { rollout, pods: staying([...new Set([...facts.gpuPods, ...(mayDrain ? facts.drainable : [])])]) };
  });
}

/** Sorted, as the table and the API server list pods in different orders. */
const listed = <T extends { key: string }>(entries: T[]) =>
  entries.length > 0 ? entries.sort((a, b) => compareText(a.key, b.key)) : undefined;

function gangsOn({ members, workloads, gpusOf }: Facts, leaving: StoredPod[], known: NodeWork | undefined) {
  return [...groupBy(members, gangKey)].map(([key = '', all]): GangOnNode => {
    const pods = all.filter((pod) => leaving.includes(pod));
    if (pods.length === 0) return { key, pods: 0 };
    const [{ name = '', most } = {}] = workloads ? budgetsOver(workloads, pods) : [];
    const budget = workloads
      ? most !== undefined && { name, most }
      : known?.gangs?.find((each) => each.key === key)?.budget;
    return { key, pods: pods.length, gpus: Math.max(1, Math.min(...pods.map(gpusOf))), budget: budget || undefined };
  });
}

function jobsOn(
  { rollout, members, workloads }: Facts,
  leaving: StoredPod[],
  known: NodeWork | undefined,
  now: Instant,
) {
  return (rollout.policy.protectJobs ? podsByJob(leaving) : []).map(([key, pods]): JobOnNode => {
    const last = known?.jobs?.find((each) => each.key === key);
    const retries = workloads ? retriesFor(workloads, key, pods) : last?.retries;
    const member = pods.find((pod) => members.includes(pod));
    const readAt = sameData(retries, last?.retries) ? last?.readAt : now;
    const workload = pods.map(workloadKeyOf).find((name) => name !== key);
    return { key, workload, pods: pods.length, gang: member && gangKey(member), retries, readAt };
  });
}

/** Where Jobs and budgets have not been read, what was known of them stays. */
export function workOf(upgrade: NodeUpgrade, facts: Facts, now: Instant): NodeWork | undefined {
  if (!isYetToEvict(upgrade)) return isInProgress(upgrade) ? upgrade.work : undefined;
  const { gpuPods, gpusOf, capacity } = facts;
  const leaving = isRestartOnly(upgrade, facts) ? [] : staying(gpuPods);
  const free = leaving.length > 0 ? gpuPods.reduce((left, pod) => left - gpusOf(pod), capacity()) : 0;
  return {
    idle: gpuPods.length === 0 || undefined,
    room: free > 0 ? free : undefined,
    gangs: listed(gangsOn(facts, leaving, upgrade.work)),
    jobs: listed(jobsOn(facts, leaving, upgrade.work, now)),
  };
}
