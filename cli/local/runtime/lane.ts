import { backOff, type Clock, type Instant, seconds } from '../../../shared/model/time.ts';

/** After this many tries a payload is dropped, and `reconcile` makes up for it. */
const MOST_TRIES = 5;

/** Callbacks at set times, which can all be dropped at once. */
export class Timers {
  readonly #waiting = new Set<AbortController>();
  stopped = false;

  constructor(readonly clock: Clock) {}

  at(time: Instant, fire: () => void): void {
    if (this.stopped) return;
    const delay = time - this.clock.now();
    if (delay <= 0) {
      fire();
      return;
    }
    const timer = new AbortController();
    this.#waiting.add(timer);
    void this.clock.sleep(delay, timer.signal).then(() => this.#waiting.delete(timer) && fire());
  }

  stop(): void {
    this.stopped = true;
    for (const timer of this.#waiting) timer.abort();
    this.#waiting.clear();
  }
}

interface LaneOptions {
  batchSize: number;
  concurrency: number;
  /** Returns the payloads that failed. If it throws, they all did. */
  deliver(payloads: string[]): Promise<string[]>;
}

/** The backlog of one function. Payloads are hints, so one that is already waiting is not added twice. */
export class Lane {
  /** Each waiting payload, oldest first, with its failures so far. */
  readonly #waiting = new Map<string, number>();
  /** Kept between batches: a new iterator would walk past every entry that has been taken, each time. */
  readonly #next = this.#waiting.entries();
  readonly #running = new Set<Promise<void>>();

  /** The backlog is dropped when `timers` stop. */
  constructor(
    private readonly timers: Timers,
    private readonly options: LaneOptions,
  ) {}

  add(payload: string, failures = 0): void {
    if (!this.#waiting.has(payload)) this.#waiting.set(payload, failures);
    queueMicrotask(() => this.#pump());
  }

  /** Waits for the invocations that are under way. */
  finish = () => Promise.all(this.#running);

  #pump(): void {
    while (!this.timers.stopped && this.#waiting.size > 0 && this.#running.size < this.options.concurrency) {
      const batch = new Map<string, number>();
      // The iterator is never run to its end, so it goes on to see what is added later.
      while (this.#waiting.size > 0 && batch.size < this.options.batchSize) {
        const [payload, failures] = this.#next.next().value as [string, number];
        this.#waiting.delete(payload);
        batch.set(payload, failures);
      }
      const run = this.#deliver(batch).then(() => {
        this.#running.delete(run);
        this.#pump();
      });
      this.#running.add(run);
    }
  }

  async #deliver(batch: Map<string, number>): Promise<void> {
    const payloads = [...batch.keys()];
    // The handler's own middleware has logged the failure.
    for (const payload of await this.options.deliver(payloads).catch(() => payloads)) {
      const failures = (batch.get(payload) ?? 0) + 1;
      const retryAt = this.timers.clock.now() + backOff(failures, seconds(1), seconds(30));
      if (failures < MOST_TRIES) this.timers.at(retryAt, () => this.add(payload, failures));
    }
  }
}
