// The span's evictions, by workload and by namespace.

import { compareText, groupBy } from '../../../shared/model/collections.ts';
import type { LossCause } from '../../../shared/model/lost-time.ts';
import { type Instant, minutes } from '../../../shared/model/time.ts';

export interface Interruptions {
  /** A workload's evictions that follow one another within a minute are one. */
  interruptions: number;
  pods: number;
  /** Of the pods. A device taint counts as a fault, and a person's request as neither. */
  byFaults: number;
  byRollouts: number;
}

const NONE: Interruptions = { interruptions: 0, pods: 0, byFaults: 0, byRollouts: 0 };

const plus = (a: Interruptions, b: Interruptions): Interruptions => ({
  interruptions: a.interruptions + b.interruptions,
  pods: a.pods + b.pods,
  byFaults: a.byFaults + b.byFaults,
  byRollouts: a.byRollouts + b.byRollouts,
});

const worstFirst = (rows: [string, Interruptions][]) =>
  rows.sort(([x, a], [y, b]) => b.interruptions - a.interruptions || b.pods - a.pods || compareText(x, y));

export class Evictions {
  readonly #byWorkload = new Map<string, { counts: Interruptions; lastAt: Instant }>();

  add(workload: string, at: Instant, cause: LossCause): void {
    const { counts = NONE, lastAt = -Infinity } = this.#byWorkload.get(workload) ?? {};
    const more = {
      interruptions: Number(at - lastAt > minutes(1)),
      pods: 1,
      byFaults: Number(cause === 'fault'),
      byRollouts: Number(cause === 'rollout'),
    };
    this.#byWorkload.set(workload, { counts: plus(counts, more), lastAt: at });
  }

  totals() {
    const workloads = Array.from(this.#byWorkload, ([name, { counts }]): [string, Interruptions] => [name, counts]);
    const namespaces = Array.from(
      groupBy(workloads, ([name]) => name.split('/')[1] ?? ''),
      ([name, own]): [string, Interruptions] => [name, own.map(([, counts]) => counts).reduce(plus)],
    );
    return {
      workloads: worstFirst(workloads).map(([workload, counts]) => ({ workload, ...counts })),
      namespaces: worstFirst(namespaces).map(([namespace, counts]) => ({ namespace, ...counts })),
    };
  }
}
