// Reads the gangs, Jobs, JobSets and disruption budgets of the pods that a node's requests would evict.

import { type Cluster, listAll } from '../../cluster/cluster.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { workloadsToRead } from '../../engine/node/reads.ts';
import { gangKey } from '../../engine/workloads/names.ts';
import { retriesOf } from '../../engine/workloads/retries.ts';
import { type JobReading, podsByJob, type Workloads } from '../../engine/workloads/workloads.ts';
import { unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { trim } from '../../model/objects/parse.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { gangRecordId } from '../../model/request.ts';
import { formatSelector } from '../../model/selector.ts';
import { dataOf, idOf } from '../../projection/collection.ts';
import { gangRecords, loadBudgetRecord, nodeRows } from '../../projection/operations.ts';
import type { Table } from '../../projection/table.ts';
import { readMembers } from '../gang-members.ts';
import type { ClusterPorts } from '../ports.ts';
import { readRemediationError } from '../repair/remediation-error.ts';
import type { StepInvocation } from './invocation.ts';
import { type LiveNode, readNode } from './live-node.ts';
import { readTestPod } from './node-pods.ts';

/** `withPods` also lists all the Job's pods, if losing them could fail the Job. */
async function readJob(cluster: Cluster, own: StoredPod[], withPods: boolean): Promise<JobReading | undefined> {
  const { namespace = '', controller } = own[0] ?? {};
  const get = async () => {
    const raw = await cluster.get('Job', { namespace, name: controller?.name ?? '' });
    return raw && trim('Job', raw);
  };
  const job = await get();
  if (!job) return undefined;
  const owner =
    job.controller?.kind === 'JobSet' && (await cluster.get('JobSet', { namespace, name: job.controller.name }));
  const jobSet = owner ? trim('JobSet', owner) : undefined;
  const { left } = retriesOf(job, jobSet, own);
  if (!withPods || left === undefined || (job.pods ?? Infinity) <= left / 2) return { job, jobSet };
  const labelSelector = formatSelector(job.matchLabels);
  const pods = (await listAll(cluster, 'Pod', { namespace, labelSelector })).map((raw) => trim('Pod', raw));
  // Read again, so that a failure which was counted meanwhile is not missed in both places.
  return { job: (await get()) ?? job, jobSet, pods: pods.filter((pod) => pod.controller?.uid === job.uid) };
}

/** The Jobs of `pods`. Those of `withPeers` come with all their pods. */
export async function readJobs(
  cluster: Cluster,
  pods: StoredPod[],
  withPeers: StoredPod[] = [],
): Promise<Workloads['jobs']> {
  const readings = await mapLimited(podsByJob(pods), 8, async ([key, own]) => {
    const withPods = own.some((pod) => withPeers.includes(pod));
    const reading = await readJob(cluster, own, withPods).catch((error) =>
      hasStatus(error, 403) ? ('forbidden' as const) : Promise.reject(error),
    );
    return reading ? [[key, reading] as const] : [];
  });
  return new Map(readings.flat());
}

export async function readPdbs(cluster: Cluster, namespaces: string[]): Promise<Workloads['budgets']> {
  const lists = await mapLimited(unique(namespaces), 8, async (namespace) => {
    const items = await listAll(cluster, 'PodDisruptionBudget', { namespace });
    return [namespace, items.map((raw) => trim('PodDisruptionBudget', raw))] as const;
  });
  return new Map(lists);
}

export async function readRowsByName(table: Table, names: (string | undefined)[]): Promise<Map<string, NodeRow>> {
  const given = unique(names.flatMap((name) => name ?? []));
  const rows = given.length > 0 ? await nodeRows.readAll(table, given) : [];
  return new Map(dataOf(rows).map((row) => [row.name, row]));
}

async function readWorkloads(
  { cluster, table }: ClusterPorts,
  wanted: NonNullable<ReturnType<typeof workloadsToRead>>,
) {
  const { source, pods, gangs, rounds } = wanted;
  const lists = await mapLimited(
    gangs,
    8,
    async (pod) => [gangKey(pod) ?? '', await readMembers(cluster, pod)] as const,
  );
  const members = new Map(lists);
  const [jobs, budgets, records, budget] = await Promise.all([
    readJobs(cluster, [...wanted.withJobs, ...[...members.values()].flat()], wanted.withPeers),
    readPdbs(
      cluster,
      pods.map(({ namespace }) => namespace),
    ).catch((error) => (wanted.needsBudgets ? Promise.reject(error) : new Map())),
    source && rounds.length > 0
      ? gangRecords.readAll(
          table,
          rounds.map((gang) => gangRecordId(source, gang)),
        )
      : [],
    source && rounds.length > 0 ? loadBudgetRecord(table, source) : undefined,
  ]);
  const peers = [...jobs.values()].flatMap((reading) => (reading !== 'forbidden' && reading.pods) || []);
  return {
    jobs,
    budgets,
    members,
    rows: await readRowsByName(
      table,
      peers.map(({ nodeName }) => nodeName),
    ),
    rounds: new Map(records.flatMap((each) => (each.data ? [[idOf(each), each.data] as const] : []))),
    gangParts: budget?.gangParts,
  } satisfies Workloads;
}

/** A node's row, and the node with all that decides whether its pods may go. */
export async function readForStep({ ports, view, claims }: StepInvocation, name: string) {
  const { was, live } = await readNode(ports, name, view.controls.policy, claims);
  if (!live) return { was };
  const wanted = workloadsToRead(was.data, live, view, ports.clock.now());
  const [workloads, remediationError, testPod] = await Promise.all([
    wanted && readWorkloads(ports, wanted),
    readRemediationError(ports, was.data?.operation),
    readTestPod(ports.cluster, was.data?.operation),
  ]);
  const state: LiveNode = { ...live, workloads, remediationError, testPod };
  return { was, live: state };
}
