// The table's partitions, and in brackets who writes each. "#N" is one of 16 shards.
//
// - Pod#N, Node#N, …: Trimmed objects, and for an hour their tombstones. [watch]
// - by:INDEX#N: Look-ups, such as pool to claims. They are supersets, which readers check. [watch]
// - first-seen#N: When each health taint of a pool was first seen. [watch]
// - watch, seen#KIND: Which invocation follows the cluster, each kind's checkpoint with any error of its watch, a
//   hash of each Node that spares its heartbeats a read, and the keys that an open listing has seen. [watch]
// - control: The policy and the file that it comes from, pauses, the breaker, until when the Lease lets it act, when
//   each word of once was set, and the version of the DaemonSets and their kin. [Commands, evict, watch and drover
//   run]
// - alerts: Which nodes' rows hold alerts, the alerts that name no node, and why the source cannot be read. [alerts]
// - chat: Notices that the webhook has yet to take, and the time of the next try. [chat]
// - eviction#N: Each open eviction, with its next attempt. [Handlers, and evict]
// - upgrade#N: Each node's row: its faults, its requests, its operation, and its timer. [Handlers, alerts, upgrade-
//   node and recount]
// - rollout: Each rollout's slots, canary and counts. [recount]
// - gang#N: Each gang's round of evictions: its nodes, its notice, and its members' UIDs. [upgrade-node]
// - short-gang: Each gang that has lost a pod, until it is whole again. Only the summary reads it. [evict, upgrade-
//   node and recount]
// - repair: The slots and counts of repairs. [recount]
// - machine#N: Each machine's faults, reboots and replacements, and each pool's replaced fresh nodes. They outlive
//   the Node. [upgrade-node and repair-machine]
// - fleet-row#N: Each node's summary for pools and coverage. [Handlers, and recount]
// - fleet, coverage: The totals of pools, devices and nodes with accelerators; example nodes and shortages; each
//   DaemonSet's gaps. [Whoever counts them]
// - recount: When each total was last counted, and is next due. [Whoever asks for a recount]
// - fan-out: When the walk over every device pool last began, and whether another is wanted. [Handlers, and evict]
// - local: The API server that a state folder follows, the folder's ID, and a count of synced writes, which the file
//   writes repeats so that a loss shows. [drover run]
// - parked: Notices of a state folder that wait for a run to publish them. [Commands]
// - history#N: Notices, by time, until they expire. [Whoever decides]
import { randomUUID } from 'node:crypto';
import type { Instant } from '../model/time.ts';

export interface ItemKey {
  pk: string;
  sk: string;
}

export interface Item<T = unknown> extends ItemKey {
  data: T;
  /** What conditions test: a random token, or a position in the cluster's history. */
  version: string;
  /** The item may be dropped after this time. Nothing depends on that happening. */
  expiresAt?: Instant;
}

export type Condition =
  /** The stored version is this one; undefined asks that there be no item. */
  | { is: string | undefined }
  /** There is no item, or its version does not sort after this one. */
  | { atMost: string };

export interface QueryOptions {
  prefix?: string;
  /** Only sort keys after this one. With a prefix, it must begin with the prefix. */
  after?: string;
  /** Fewer items than this come back only when there are no more. */
  limit?: number;
}

/** The table. Every read is strongly consistent, and every write is of one item. Data is JSON. */
export interface Table {
  /** The items in the order of their keys, with undefined for each that is absent. */
  get<T>(keys: readonly ItemKey[]): Promise<(Item<T> | undefined)[]>;
  /** One partition, in the order of its sort keys. */
  query<T>(pk: string, options?: QueryOptions): Promise<Item<T>[]>;
  /** False, with nothing written, if the condition fails. */
  put(item: Item, condition: Condition): Promise<boolean>;
  delete(key: ItemKey, condition: Condition): Promise<boolean>;
  /** Writes with no condition, for items whose content follows from their key. */
  putAll(items: readonly Item[]): Promise<void>;
}

/** An item as it was read, or its absence. Storing against it loses if anyone has written since. */
export interface Versioned<T> {
  key: ItemKey;
  data: T | undefined;
  version: string | undefined;
}

export async function readAll<T>(table: Table, keys: readonly ItemKey[]): Promise<Versioned<T>[]> {
  const items = await table.get<T>(keys);
  return keys.map((key, i) => ({ key, data: items[i]?.data, version: items[i]?.version }));
}

export async function read<T>(table: Table, key: ItemKey): Promise<Versioned<T>> {
  const [item] = await table.get<T>([key]);
  return { key, data: item?.data, version: item?.version };
}

/** Replaces what was read, or removes it when `data` is undefined. Returns undefined if the write lost. */
export async function store<T>(
  table: Table,
  was: Versioned<T>,
  data: T | undefined,
): Promise<Versioned<T> | undefined> {
  const { key } = was;
  if (data === undefined) {
    const removed = was.version === undefined || (await table.delete(key, { is: was.version }));
    return removed ? { key, data, version: undefined } : undefined;
  }
  const version = randomUUID();
  return (await table.put({ ...key, data, version }, { is: was.version })) ? { key, data, version } : undefined;
}

/**
 * Reads, changes and stores one item until the write wins. Returning the data that it was given writes nothing.
 * A caller that has just read or written the item gives that as `known`, which saves the first read.
 */
export async function update<T>(
  table: Table,
  key: ItemKey,
  change: (data: T | undefined) => T | undefined | Promise<T | undefined>,
  known?: Versioned<T>,
): Promise<{ before: T | undefined; after: T | undefined }> {
  for (let was = known ?? (await read<T>(table, key)); ; was = await read<T>(table, key)) {
    const after = await change(was.data);
    if (after === was.data || (await store(table, was, after))) return { before: was.data, after };
  }
}

/** The same table, with another way to get items. */
export const withGet = (table: Table, get: Table['get']): Table => ({
  get,
  query: (pk, options) => table.query(pk, options),
  put: (item, condition) => table.put(item, condition),
  delete: (key, condition) => table.delete(key, condition),
  putAll: (items) => table.putAll(items),
});

/** The same table, on which the gets that are asked for side by side make one call. */
export function batchingGets(table: Table): Table {
  let open: { keys: ItemKey[]; items: Promise<(Item | undefined)[]> } | undefined;
  return withGet(table, async <T>(wanted: readonly ItemKey[]) => {
    if (wanted.length === 0) return [];
    if (!open) {
      const keys: ItemKey[] = [];
      const items = Promise.resolve().then(() => {
        open = undefined;
        return table.get(keys);
      });
      open = { keys, items };
    }
    const { keys, items } = open;
    const start = keys.length;
    for (const key of wanted) keys.push(key);
    return (await items).slice(start, start + wanted.length) as (Item<T> | undefined)[];
  });
}
