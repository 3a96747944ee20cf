// The span's figures, hour by hour.

import { groupBy } from '../../../shared/model/collections.ts';
import type { LossCause } from '../../../shared/model/lost-time.ts';
import { days, hours, type Instant } from '../../../shared/model/time.ts';
import { clip, type Span } from './entries.ts';

/** The figures of one hour or day, which begins at `at`. */
export interface Period {
  at: Instant;
  faults: number;
  evictions: number;
  gpuHours: Record<'faults' | 'rollouts', number>;
  mostNodesOut: number;
}

interface Hour extends Omit<Period, 'gpuHours'> {
  /** GPUs times milliseconds. */
  gpuTime: Record<LossCause, number>;
}

const HOUR = hours(1);

export const inHours = (ms: number): number => Math.round(Math.max(0, ms) / hours(0.01)) / 100;

const sumOf = (some: Hour[], read: (hour: Hour) => number) => some.reduce((sum, hour) => sum + read(hour), 0);
const mostOutIn = (some: Hour[]) => some.reduce((most, hour) => Math.max(most, hour.mostNodesOut), 0);

export class Hours {
  readonly #hours = new Map<Instant, Hour>();

  constructor(private readonly span: Span) {}

  at(time: Instant): Hour {
    const at = time - (time % HOUR);
    const gpuTime = { fault: 0, rollout: 0, request: 0 };
    const hour = this.#hours.get(at) ?? { at, faults: 0, evictions: 0, mostNodesOut: 0, gpuTime };
    this.#hours.set(at, hour);
    return hour;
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

  gpuHours(cause: LossCause, some = [...this.#hours.values()]): number {
    return inHours(sumOf(some, ({ gpuTime }) => gpuTime[cause]));
  }

  mostNodesOut(): number {
    return mostOutIn([...this.#hours.values()]);
  }

  /** Whole hours or days, in UTC, from the first entry or the first figure. */
  overTime(firstEntry = this.span.until): { periodSeconds: number; overTime: Period[] } {
    const { until } = this.span;
    const first = [...this.#hours.keys()].reduce((least, at) => Math.min(least, at), firstEntry);
    const since = Math.max(this.span.since, first);
    const length = until - since > days(3) ? days(1) : HOUR;
    const byPeriod = groupBy(this.#hours.values(), ({ at }) => at - (at % length));
    const overTime: Period[] = [];
    for (let at = since - (since % length); at <= until; at += length) {
      const own = byPeriod.get(at) ?? [];
      overTime.push({
        at,
        faults: sumOf(own, ({ faults }) => faults),
        evictions: sumOf(own, ({ evictions }) => evictions),
        gpuHours: { faults: this.gpuHours('fault', own), rollouts: this.gpuHours('rollout', own) },
        mostNodesOut: mostOutIn(own),
      });
    }
    return { periodSeconds: length / 1000, overTime };
  }
}
