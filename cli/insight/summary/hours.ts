// The span's figures, hour by hour, and the spread of its durations.

import { groupBy, sum } from '../../../shared/model/collections.ts';
import type { LossCause } from '../../../shared/model/lost-time.ts';
import { days, hours, type Instant } from '../../../shared/model/time.ts';
import { clip, getOrInsert, type Span } from './entries.ts';

interface Hour {
  at: Instant;
  faults: number;
  evictions: number;
  mostNodesOut: number;
  /** GPUs times milliseconds. */
  gpuTime: Record<LossCause, number>;
}

const HOUR = hours(1);

export const inHours = (ms: number): number => Math.round(Math.max(0, ms) / hours(0.01)) / 100;

const gpuHoursIn = (some: Hour[], cause: LossCause) => inHours(sum(some.map(({ gpuTime }) => gpuTime[cause])));
const mostOutIn = (some: Hour[]) => some.reduce((most, hour) => Math.max(most, hour.mostNodesOut), 0);

export class Hours {
  readonly #hours = new Map<Instant, Hour>();

  constructor(private readonly span: Span) {}

  at(time: Instant): Hour {
    const at = time - (time % HOUR);
    const gpuTime = { fault: 0, rollout: 0, request: 0 };
    return getOrInsert(this.#hours, at, {
      at,
      faults: 0,
      evictions: 0,
      mostNodesOut: 0,
      gpuTime,
    });
  }

  /** Calls `change` for each hour of the span that the spell touches, with the time that they share. */
  during(spell: { from: Instant; to?: Instant }, change: (hour: Hour, ms: number) => void): void {
    const part = clip(spell, this.span);
    if (!part) return;
    for (let from = part.from; from < part.to; ) {
      const hour = this.at(from);
      const to = Math.min(part.to, hour.at + HOUR);
      change(hour, to - from);
      from = to;
    }
  }

  /** A negative number of GPUs takes back some that were counted. */
  lose(cause: LossCause, spell: { from: Instant; to?: Instant }, gpus: number): void {
    this.during(spell, ({ gpuTime }, ms) => {
      gpuTime[cause] += gpus * ms;
    });
  }

  gpuHours(cause: LossCause): number {
    return gpuHoursIn([...this.#hours.values()], cause);
  }

  /** `overTime` has whole hours or days, in UTC, from the first entry or the first figure. */
  totals(firstEntry = this.span.until) {
    const { until } = this.span;
    const all = [...this.#hours.values()];
    const first = all.reduce((least, { at }) => Math.min(least, at), firstEntry);
    const since = Math.max(this.span.since, first);
    const length = until - since > days(3) ? days(1) : HOUR;
    const byPeriod = groupBy(all, ({ at }) => at - (at % length));
    const overTime = [];
    for (let at = since - (since % length); at <= until; at += length) {
      const own = byPeriod.get(at) ?? [];
      overTime.push({
        at,
        faults: sum(own.map(({ faults }) => faults)),
        evictions: sum(own.map(({ evictions }) => evictions)),
        gpuHours: { faults: gpuHoursIn(own, 'fault'), rollouts: gpuHoursIn(own, 'rollout') },
        mostNodesOut: mostOutIn(own),
      });
    }
    return {
      mostNodesOut: mostOutIn(all),
      periodSeconds: length / 1000,
      overTime,
    };
  }
}

/** Counts durations by the second, so that it does not grow with their number. */
export class Durations {
  readonly #counts = new Map<number, number>();
  #total = 0;

  add(ms: number): void {
    const seconds = Math.round(Math.max(0, ms) / 1000);
    this.#counts.set(seconds, (this.#counts.get(seconds) ?? 0) + 1);
    this.#total++;
  }

  /** In seconds, by nearest rank. */
  spread() {
    const sorted = [...this.#counts].sort(([a], [b]) => a - b);
    const rank = (share: number) => {
      let left = Math.ceil(this.#total * share);
      for (const [seconds, count] of sorted) {
        left -= count;
        if (left <= 0) return seconds;
      }
      return 0;
    };
    return this.#total > 0 ? { count: this.#total, median: rank(0.5), p90: rank(0.9), longest: rank(1) } : undefined;
  }
}
