// Summarizes a node's pods in its request, so that admission never has to read a pod.

import { compareText, groupBy, sameData } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import type { Instant } from '../../model/time.ts';
import type { GangOnNode, JobOnNode, NodeWork, PdbOnNode } from '../../model/work.ts';
import type { NodeState } from '../fleet-view.ts';
import { countAccelerators } from '../kube/accelerators.ts';
import { countGpus } from '../kube/gpu-pods.ts';
import { isLeaving, namePods } from '../kube/pods.ts';
import { podsToDrain, staying, workPods } from '../operation/drain.ts';
import type { Plan } from '../operation/request.ts';
import { gangKey, workloadKeyOf } from '../workloads/names.ts';
import { budgetsOver, podsByJob, retriesFor, type Workloads } from '../workloads/workloads.ts';

/** Sorted, as the table and the API server list pods in different orders. */
const listed = <T extends { key: string; gang?: string }>(entries: T[]) =>
  entries.length > 0 ? entries.sort((a, b) => compareText(a.key + a.gang, b.key + b.gang)) : undefined;

const sortByKey = (pods: StoredPod[]) => pods.toSorted((a, b) => compareText(keyOf(a), keyOf(b)));

type PodsByGang = [gang: string | undefined, pods: StoredPod[]][];

/** A gang's Jobs include those of members on other nodes. Where nothing was read, the stored values are kept. */
function jobsOn(groups: PodsByGang, workloads: Workloads | undefined, known: JobOnNode[], now: Instant): JobOnNode[] {
  return groups.flatMap(([gang, here]) => {
    const members = gang ? workloads?.members.get(gang)?.filter((pod) => pod.nodeName && !isLeaving(pod)) : here;
    const before = known.filter((each) => each.gang === gang);
    if (!members && before.length > 0) return before;
    return podsByJob(members ?? here).map(([key, pods]): JobOnNode => {
      const last = before.find((each) => each.key === key);
      const retries = workloads ? retriesFor(workloads, key, pods) : last?.retries;
      const readAt = sameData(retries, last?.retries) ? last?.readAt : now;
      const workload = pods.map(workloadKeyOf).find((name) => name !== key);
      return { key, workload, pods: pods.length, gang, retries, readAt };
    });
  });
}

function summarizePdbs(groups: PodsByGang, workloads: Workloads | undefined, known: PdbOnNode[]): PdbOnNode[] {
  if (!workloads) return known.filter((each) => groups.some(([gang]) => gang === each.gang));
  return groups.flatMap(([gang, pods]) =>
    budgetsOver(workloads, pods).map((budget) => ({
      key: keyOf(budget),
      pods: budget.covered,
      gang,
      most: budget.most,
    })),
  );
}

/** A ReplicaSet's pod never finishes, and is replaced at no loss. */
export const mayFinish = (pod: StoredPod): boolean => !!pod.gang || pod.controller?.kind !== 'ReplicaSet';

/** The pods that may finish while there is time. */
export const awaitedPods = (plan: Pick<Plan, 'drains' | 'gpuPods'>): StoredPod[] =>
  staying(podsToDrain(plan)?.pods ?? []).filter(mayFinish);

export function freeGpus(
  { gpuPods }: Plan,
  { node, claims, devices = [] }: NodeState,
  names: AcceleratorNames,
): number {
  const capacity = Math.max(devices.length, countAccelerators(node.allocatable, names) ?? 0);
  return gpuPods.reduce((left, pod) => left - countGpus(pod, claims, names), capacity);
}

export function workOf(
  plan: Plan,
  state: NodeState,
  names: AcceleratorNames,
  known: NodeWork | undefined,
  now: Instant,
): NodeWork {
  const { pods, claims, workloads } = state;
  const gpusOf = (pod: StoredPod) => countGpus(pod, claims, names);
  const leaving = staying(workPods(plan));
  const members = plan.gangs ? pods.filter((pod) => pod.gang && !isLeaving(pod)) : [];
  const gangs = [...groupBy(members, gangKey)].map(([key = '', all]): GangOnNode => {
    const going = all.filter((pod) => leaving.includes(pod));
    return {
      key,
      pods: going.length,
      gpus: going.length > 0 ? Math.max(1, Math.min(...going.map(gpusOf))) : undefined,
    };
  });
  const groups = [...groupBy(leaving, (pod) => (plan.gangs ? gangKey(pod) : undefined))];
  const free = leaving.length > 0 ? freeGpus(plan, state, names) : 0;
  return {
    idle: (plan.gpuPods.length === 0 && leaving.length === 0) || undefined,
    awaited: plan.awaited.length > 0 ? namePods(sortByKey(plan.awaited)) : undefined,
    room: free > 0 ? free : undefined,
    gangs: listed(gangs),
    jobs: plan.protectJobs ? listed(jobsOn(groups, workloads, known?.jobs ?? [], now)) : undefined,
    budgets: listed(summarizePdbs(groups, workloads, known?.budgets ?? [])),
  };
}
