// The span's evictions, by workload and by namespace.

import { workloadKey } from '../../../shared/engine/workloads/names.ts';
import { compareText } from '../../../shared/model/collections.ts';
import { type Instant, minutes } from '../../../shared/model/time.ts';
import { type Entry, getOrInsert, timeOf } from './entries.ts';
import { Durations } from './hours.ts';
import type { Outages } from './outages.ts';

/** `byFaults` and `byRollouts` count pods. A device taint counts as a fault, and a person's request as neither. */
export type Interruptions = Record<'interruptions' | 'pods' | 'byFaults' | 'byRollouts', number>;

const worstFirst = (rows: Map<string, Interruptions>) =>
  [...rows].sort(([x, a], [y, b]) => b.interruptions - a.interruptions || b.pods - a.pods || compareText(x, y));

const countsIn = (rows: Map<string, Interruptions>, name: string) =>
  getOrInsert(rows, name, { interruptions: 0, pods: 0, byFaults: 0, byRollouts: 0 });

export class Evictions {
  /** Of each evicted pod. */
  readonly faultToEviction = new Durations();
  readonly #byWorkload = new Map<string, Interruptions>();
  readonly #byNamespace = new Map<string, Interruptions>();
  readonly #lastAt = new Map<string, Instant>();

  add(entry: Entry, outages: Outages): void {
    const { type, at, node = '', namespace = '', name = '', owner, gang } = entry;
    const repair = type === 'RepairPodEvicted' ? outages.latest(node) : undefined;
    const assumed = repair?.cause === 'request' ? 'request' : 'fault';
    const cause = type === 'UpgradePodEvicted' ? 'rollout' : (entry.cause ?? assumed);
    const faultSince = repair?.faultSince ?? timeOf(entry.causes?.[0]?.since);
    if (cause === 'fault' && faultSince) this.faultToEviction.add(at - faultSince);

    const workload = workloadKey({ namespace, name, owner, gang });
    // A workload's evictions that follow one another within a minute are one interruption.
    const isNew = at - (this.#lastAt.get(workload) ?? -Infinity) > minutes(1);
    this.#lastAt.set(workload, at);
    for (const counts of [countsIn(this.#byWorkload, workload), countsIn(this.#byNamespace, namespace)]) {
      counts.pods++;
      if (isNew) counts.interruptions++;
      if (cause === 'fault') counts.byFaults++;
      if (cause === 'rollout') counts.byRollouts++;
    }
  }

  totals() {
    return {
      workloads: worstFirst(this.#byWorkload).map(([workload, counts]) => ({ workload, ...counts })),
      namespaces: worstFirst(this.#byNamespace).map(([namespace, counts]) => ({ namespace, ...counts })),
    };
  }
}
