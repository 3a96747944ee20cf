// Reads the Jobs, JobSets and disruption budgets of the pods that a rollout is to evict.
import { type Cluster, listAll } from '../../cluster/cluster.ts';
import { hasStatus } from '../../cluster/errors.ts';
import type { FleetView } from '../../engine/fleet-view.ts';
import { podsAtStake } from '../../engine/rollout/work.ts';
import { gangKey } from '../../engine/workloads/names.ts';
import { retriesOf } from '../../engine/workloads/retries.ts';
import { type JobReading, podsByJob, type Workloads } from '../../engine/workloads/workloads.ts';
import { unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { trim } from '../../model/objects/parse.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { gangRecordId } from '../../model/work.ts';
import { dataOf, idOf } from '../../projection/collection.ts';
import { gangRecords, nodeRows, readRolloutRecords } from '../../projection/operations.ts';
import type { Table } from '../../projection/table.ts';
import type { ClusterPorts } from '../ports.ts';
import { readRemediationError } from '../repair/remediation-error.ts';
import { type LiveNode, readNode } from './live-node.ts';

/** `withPods` also reads all the Job's pods, if it could not bear losing them. */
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
  const labelSelector = Object.entries(job.matchLabels)
    .map((pair) => pair.join('='))
    .join();
  const pods = (await listAll(cluster, 'Pod', { namespace, labelSelector })).map((raw) => trim('Pod', raw));
  // Read again, so that a failure which was counted meanwhile is not missed in both places.
  return { job: (await get()) ?? job, jobSet, pods: pods.filter((pod) => pod.controller?.uid === job.uid) };
}

export async function readJobs(cluster: Cluster, pods: StoredPod[], withPods = false): Promise<Workloads['jobs']> {
  const readings = await mapLimited(podsByJob(pods), 8, async ([key, own]) => {
    const reading = await readJob(cluster, own, withPods).catch((error) =>
      hasStatus(error, 403) ? ('forbidden' as const) : Promise.reject(error),
    );
    return reading ? [[key, reading] as const] : [];
  });
  return new Map(readings.flat());
}

export async function readBudgets(cluster: Cluster, pods: StoredPod[]): Promise<Workloads['budgets']> {
  const lists = await mapLimited(unique(pods.map(({ namespace }) => namespace)), 8, async (namespace) => {
    const items = await listAll(cluster, 'PodDisruptionBudget', { namespace });
    return [namespace, items.map((raw) => trim('PodDisruptionBudget', raw))] as const;
  });
  return new Map(lists);
}

export async function readRowsByName(table: Table, names: (string | undefined)[]): Promise<Map<string, NodeRow>> {
  const rows = await nodeRows.readAll(table, unique(names.flatMap((name) => name ?? [])));
  return new Map(dataOf(rows).map((row) => [row.name, row]));
}

/** A node's row, and the node with all that decides whether its pods may go. Only a cordoned one can lose any, so others need less. */
export async function readForStep(ports: ClusterPorts, name: string, view: FleetView) {
  const { cluster, table } = ports;
  const { was, live } = await readNode(ports, name, view.controls.policy);
  if (!live) return { was };
  const [stakes, { unschedulable }] = [podsAtStake(was.data, live, view), live.node];
  const protectedPods = unique(stakes.flatMap(({ rollout, pods }) => (rollout.policy.protectJobs ? pods : [])));
  const members = stakes.flatMap(({ rollout: { name, policy }, pods }) =>
    pods.flatMap((pod) =>
      pod.gang && policy.gangs !== 'off' ? { pod, id: gangRecordId(name, gangKey(pod) ?? '') } : [],
    ),
  );
  const [remediationError, jobs, budgets] = await Promise.all([
    readRemediationError(ports, was.data?.repair),
    readJobs(cluster, protectedPods, unschedulable),
    readBudgets(
      cluster,
      members.map(({ pod }) => pod),
    ),
  ]);
  const peers = [...jobs.values()].flatMap((reading) => (reading !== 'forbidden' && reading.pods) || []);
  const inGangs = unschedulable && members.length > 0;
  const [rows, records, rollouts] = await Promise.all([
    peers.length > 0
      ? readRowsByName(
          table,
          peers.map(({ nodeName }) => nodeName),
        )
      : undefined,
    inGangs ? gangRecords.readAll(table, unique(members.map(({ id }) => id))) : [],
    inGangs ? readRolloutRecords(table) : [],
  ]);
  const gangs = new Map(records.flatMap((each) => (each.data ? [[idOf(each), each.data] as const] : [])));
  const state: LiveNode = {
    ...live,
    remediationError,
    workloads: { jobs, budgets, rows, gangs, rollouts: dataOf(rollouts) },
  };
  return { was, live: state };
}
