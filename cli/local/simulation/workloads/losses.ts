// What evictions have cost each workload.

import { groupBy, sum } from '../../../../shared/model/collections.ts';
import { hours, type Instant } from '../../../../shared/model/time.ts';
import type { Replica } from './controllers.ts';

export interface WorkloadLoss {
  /** How often it went from whole to short of a pod. */
  restarts: number;
  /** A gang loses all its GPUs for as long as it is short; any other workload only those of the missing pods. */
  gpuHours: number;
  /** How many of its pods had no running replacement at the end. */
  stranded?: number;
  /** Why its Job failed for good. */
  failed?: string;
}

interface LossOptions {
  /** Only the times in which one of these pods was lost count. */
  uids: ReadonlySet<string>;
  /** Where a gap that never closed is cut off. */
  end: Instant;
  /** The work that each stop throws away. */
  lostWork?: number;
}

/** The lengths of the times during which any of the replicas lacked a pod. */
function shortfalls(replicas: Replica[], { uids, end }: LossOptions): number[] {
  const gaps = replicas.flatMap((each) => each.gaps).sort((a, b) => a.from - b.from);
  const merged: { from: Instant; to: Instant; counts: boolean }[] = [];
  for (const { from, to = Infinity, uids: lost } of gaps) {
    const last = merged.at(-1);
    const counts = lost.some((uid) => uids.has(uid));
    if (last && from < last.to) Object.assign(last, { to: Math.max(to, last.to), counts: counts || last.counts });
    else merged.push({ from, to, counts });
  }
  return merged.flatMap(({ from, to, counts }) => (counts ? Math.max(0, (to === Infinity ? end : to) - from) : []));
}

/** By workload. */
export function lossesOf(replicas: readonly Replica[], options: LossOptions): Map<string, WorkloadLoss> {
  const gpuTimes = new Map<Replica, number>();
  for (const together of groupBy(replicas, (replica) => replica.gang ?? replica).values()) {
    const stopped = sum(shortfalls(together, options).map((ms) => ms + (options.lostWork ?? 0)));
    for (const replica of together) gpuTimes.set(replica, replica.gpus * stopped);
  }
  const losses = new Map<string, WorkloadLoss>();
  for (const [workload, own] of groupBy(replicas, (replica) => replica.workload)) {
    losses.set(workload, {
      restarts: shortfalls(own, options).length,
      gpuHours: Math.round(sum(own.map((replica) => gpuTimes.get(replica) ?? 0)) / hours(0.01)) / 100,
      stranded: own.filter(({ gaps }) => gaps.some(({ to }) => to === undefined)).length || undefined,
      failed: own.find(({ failed }) => failed)?.failed,
    });
  }
  return losses;
}
