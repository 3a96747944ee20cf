// When a simulation next has something to do, if nobody changes anything.

import type { EvictionRecord } from '../../../shared/model/eviction.ts';
import type { NodeRow } from '../../../shared/model/node-row.ts';
import { type Clock, earliest, type Instant, seconds } from '../../../shared/model/time.ts';
import { isCheckpointKey } from '../../../shared/projection/checkpoints.ts';
import { loadControls } from '../../../shared/projection/controls.ts';
import { evictionRecords } from '../../../shared/projection/evictions.ts';
import { coverageRecords } from '../../../shared/projection/fleet-totals.ts';
import { isNodeRowKey, repairRecords, rolloutRecords } from '../../../shared/projection/operations.ts';
import type { ItemKey, QueryOptions, Table } from '../../../shared/projection/table.ts';

const firstOf = (times: (Instant | undefined)[]): Instant => earliest(times) ?? Infinity;

/** A clock that knows when the first of its own sleepers wakes. */
export function withAgenda(clock: Clock): Clock & { next(): Instant } {
  const sleepers = new Set<{ until: Instant }>();
  return {
    now: () => clock.now(),
    next: () => firstOf(Array.from(sleepers, ({ until }) => until)),
    sleep(ms, signal) {
      const sleeper = { until: clock.now() + ms };
      sleepers.add(sleeper);
      return clock.sleep(ms, signal).finally(() => sleepers.delete(sleeper));
    },
  };
}

/** A retry changes nothing until the cluster does, or a later cause falls due. */
const nextOf = ({ blockedBy, causes, wakeAt }: EvictionRecord, now: Instant) =>
  blockedBy ? causes.find(({ at }) => at > now)?.at : wakeAt;

/** What Drover waits for. It must be the only way to the table, as it notes each node's times as they are stored. */
export class Agenda {
  readonly table: Table;
  /** The nodes that a rollout has, and when the last two came back. */
  readonly #upgrading = new Set<string>();
  #returns: Instant[] = [];
  readonly #nodes = new Map<string, Instant>();

  constructor(table: Table, clock: Clock) {
    const note = (done: boolean, { pk, sk }: ItemKey, row?: NodeRow) => {
      if (!done || !isNodeRowKey({ pk, sk })) return done;
      if (row?.operation?.source.kind === 'rollout') this.#upgrading.add(sk);
      else if (this.#upgrading.delete(sk)) this.#returns = [clock.now(), ...this.#returns.slice(0, 1)];
      const at = earliest([row?.reviewAt, row?.operation?.deadline]);
      if (at !== undefined) this.#nodes.set(sk, at);
      else this.#nodes.delete(sk);
      return done;
    };
    this.table = {
      ...table,
      // The simulation's `watch` misses nothing, and need not say so every 45 s.
      async query<T>(pk: string, options?: QueryOptions) {
        const items = await table.query<T>(pk, options);
        if (!items[0] || !isCheckpointKey(items[0])) return items;
        return items.map((item) => ({ ...item, data: { ...item.data, heardAt: clock.now() } }));
      },
      put: async (item, condition) => note(await table.put(item, condition), item, item.data as NodeRow),
      delete: async (key, condition) => note(await table.delete(key, condition), key),
    };
  }

  haveSeveralReturned = (at: Instant): boolean => this.#returns[1] === at;

  /** The first deadline, timeout, window, confirmation, end of a soak or end of a grace. */
  async nextDeadline(now: Instant): Promise<Instant> {
    const [{ policy }, evictions, records, repairs, coverage] = await Promise.all([
      loadControls(this.table),
      evictionRecords.load(this.table),
      rolloutRecords.list(this.table),
      repairRecords.read(this.table, 'budget'),
      coverageRecords.load(this.table),
    ]);
    const gaps = coverage.flatMap((each) => each.gaps).filter(({ reported }) => !reported);
    return firstOf([
      ...evictions.map((record) => nextOf(record, now)),
      ...policy.rollouts.map(({ name }) => records.find(({ key }) => key.sk === name)?.data?.status?.recheckAt),
      repairs.data?.status.recheckAt,
      ...this.#nodes.values(),
      ...gaps.map(({ since }) => since + seconds(policy.pools.coverageGraceSeconds)),
    ]);
  }

  /** Whether Drover has more to see to than faults and their repair. */
  async isAtWork(): Promise<boolean> {
    const [{ policy }, evictions] = await Promise.all([loadControls(this.table), evictionRecords.load(this.table)]);
    return policy.rollouts.length + evictions.length > 0;
  }
}
