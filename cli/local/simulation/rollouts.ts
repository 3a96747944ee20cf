import { type OwnedPod, workloadKey } from '../../../shared/engine/workloads/names.ts';
import { compareText, groupBy } from '../../../shared/model/collections.ts';
import { isBatchJob } from '../../../shared/model/objects/fields.ts';
import type { RolloutStatus } from '../../../shared/model/upgrade.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';
import { rolloutRecords } from '../../../shared/projection/operations.ts';
import type { Table } from '../../../shared/projection/table.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import type { Replica } from './workloads/controllers.ts';
import { jobOf } from './workloads/jobs.ts';
import { lossesOf, type WorkloadLoss } from './workloads/losses.ts';

export interface RolloutOutcome extends RolloutStatus {
  name: string;
  /** From the first node being found out of date to the last change of any node. */
  seconds?: number;
  /** `unchecked` is a Job that the cluster lacks, or whose JobSet it lacks, so its retries were not counted. */
  disrupted: (WorkloadLoss & { workload: string; pods: string[]; unchecked?: boolean })[];
  failures?: { node: string; reason: string }[];
}

const isUnchecked = (cluster: MemoryCluster, { namespace, owner }: OwnedPod) =>
  isBatchJob(owner) && (jobOf(cluster, { namespace, controller: owner })?.lacksSet ?? true);

export async function rolloutOutcomes(
  table: Table,
  history: HistoryEntry[],
  { cluster, replicas, lostWork }: { cluster: MemoryCluster; replicas: Replica[]; lostWork: number },
): Promise<RolloutOutcome[]> {
  return (await rolloutRecords.list(table)).flatMap(({ data }) => {
    if (!data?.status) return [];
    const { recheckAt, ...status } = data.status;
    // The history has no order among the entries that different handlers wrote in one instant.
    const entries = history
      .filter(({ detail, type }) => detail?.rollout === data.name && !type.startsWith('Rollout'))
      .sort((a, b) => a.at - b.at || compareText(a.object, b.object));
    const first = entries[0];
    const last = entries.at(-1);
    const evictions = entries.filter(({ type }) => type === 'UpgradePodEvicted');
    const uids = new Set(evictions.map(({ detail }) => String(detail?.uid)));
    const losses = lossesOf(replicas, { uids, end: last?.at ?? 0, lostWork });
    const failures = entries.flatMap(({ type, detail }) =>
      type === 'NodeUpgradeFailed' ? { node: String(detail?.node), reason: String(detail?.reason) } : [],
    );
    const byWorkload = groupBy(evictions, ({ detail }) => workloadKey(detail as OwnedPod));
    const disrupted = [...byWorkload].map(([workload, pods]) => ({
      workload,
      ...(losses.get(workload) ?? { restarts: 0, gpuHours: 0 }),
      unchecked: pods.some(({ detail }) => isUnchecked(cluster, detail as OwnedPod)) || undefined,
      pods: pods.map(({ object }) => object.replace(/^pod\//, '')),
    }));
    const seconds = first && last && (last.at - first.at) / 1000;
    return { name: data.name, ...status, seconds, disrupted, ...(failures.length > 0 && { failures }) };
  });
}
