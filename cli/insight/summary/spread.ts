/** In seconds, by nearest rank. */
export interface Spread {
  count: number;
  median: number;
  p90: number;
  longest: number;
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

  spread(): Spread | undefined {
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
