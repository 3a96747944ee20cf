// What is read, beside the pods, before an operation evicts them.

import { groupBy } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { DisruptionBudget, Job, JobSet } from '../../model/objects/job.ts';
import type { SnapshotOf } from '../../model/objects/parse.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import type { BudgetRecord } from '../../model/request.ts';
import type { GangRecord, JobOnNode } from '../../model/work.ts';
import { isSelected } from '../kube/pods.ts';
import { requirementsOf } from '../kube/selectors.ts';
import { gangKey, jobKey } from './names.ts';
import { type PodEnd, retriesOf } from './retries.ts';

export interface JobReading {
  job: Job;
  jobSet?: JobSet;
  /** All its pods. Read only if evicting them all could fail it. */
  pods?: readonly Pod[];
}

export interface Workloads {
  /** By `jobKey`. A Job that does not exist has no entry. */
  jobs: ReadonlyMap<string, JobReading | 'forbidden'>;
  /** By namespace. */
  budgets: ReadonlyMap<string, DisruptionBudget[]>;
  /** By name, of the nodes that the Jobs' pods are on. */
  rows?: ReadonlyMap<string, NodeRow>;
  /** By `gangKey`, of the gangs that have been read. */
  members: ReadonlyMap<string | undefined, readonly Pod[]>;
  /** By `gangRecordId`. */
  rounds?: ReadonlyMap<string, GangRecord>;
  /** Of the source whose operation has the node. */
  gangParts?: BudgetRecord['gangParts'];
}

/** A Job whose JobSet the dump lacks is left out, as half of the answer would mislead. */
export function workloadsIn({ Pod, Job = [], JobSet = [], PodDisruptionBudget = [] }: SnapshotOf<'Pod'>): Workloads {
  const pods = groupBy(Pod.filter(isWhole), jobKey);
  const jobSets = new Map(JobSet.map((each) => [`${each.namespace}/${each.name}`, each]));
  const jobs = Job.flatMap((job) => {
    const { namespace, name, controller } = job;
    const jobSet = controller?.kind === 'JobSet' ? (jobSets.get(`${namespace}/${controller.name}`) ?? null) : undefined;
    const key = `job/${namespace}/${name}`;
    return jobSet === null ? [] : [[key, { job, jobSet, pods: pods.get(key) }] as const];
  });
  const members = groupBy(
    Pod.filter(isWhole).filter(({ gang }) => gang),
    gangKey,
  );
  return { jobs: new Map(jobs), members, budgets: groupBy(PodDisruptionBudget, ({ namespace }) => namespace) };
}

export function podsByJob<P extends StoredPod>(pods: readonly P[]): [key: string, pods: P[]][] {
  return [...groupBy(pods, jobKey)].flatMap(([key, some]) => (key ? [[key, some] as [string, P[]]] : []));
}

/** What the Job of these pods can bear. */
export function retriesFor(
  { jobs }: Workloads,
  key: string,
  pods: readonly StoredPod[],
  end?: PodEnd,
): JobOnNode['retries'] {
  const reading = jobs.get(key) ?? 'missing';
  if (typeof reading === 'string') return reading;
  const [{ job, jobSet }, owner] = [reading, pods[0]?.controller?.uid];
  return job.uid && owner && job.uid !== owner ? 'missing' : retriesOf(job, jobSet, pods, end);
}

/** Each budget that covers some of these pods, with how many it covers. A pod that is not ready takes nothing from a budget. */
export function budgetsOver({ budgets }: Workloads, pods: readonly StoredPod[]) {
  const healthy = pods.filter((pod) => pod.phase !== 'Pending' && !(isWhole(pod) && pod.terms?.unready));
  return [...groupBy(healthy, ({ namespace }) => namespace)].flatMap(([namespace, own]) =>
    (budgets.get(namespace) ?? []).flatMap((budget) => {
      const selector = budget.selector && requirementsOf(budget.selector);
      const covered = own.filter((pod) => isSelected(selector, pod)).length;
      return covered > 0 ? { ...budget, covered } : [];
    }),
  );
}
