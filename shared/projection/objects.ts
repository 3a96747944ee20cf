import { unique } from '../model/collections.ts';
import type { ClusterEvent } from '../model/events.ts';
import type { Key, Kind } from '../model/kinds.ts';
import type { Stored } from '../model/objects/parse.ts';
import { type Index, keysOf, type Lookup, lookUp } from './lookups.ts';
import { storedFormOf } from './projected.ts';
import { partition, readFamily, shardedKey } from './shards.ts';
import type { ItemKey, QueryOptions, Table } from './table.ts';

/** The data of a cluster object's item, whose version is its position. Only `watch` writes it. */
export interface StoredObject<K extends Kind> {
  /** Absent in a tombstone. */
  object?: Stored<K>;
  /** What follows the write: kept so that a replay can finish the job of a writer that died. */
  events: ClusterEvent[];
  stale: Lookup[];
}

export const objectKey = (kind: Kind, key: Key): ItemKey => shardedKey(kind, key);

/** The objects that exist, by key. */
export async function loadObjects<K extends Kind>(table: Table, kind: K, keys: Iterable<Key>) {
  const objects = new Map<Key, Stored<K>>();
  for (const item of await table.get<StoredObject<K>>(unique(keys).map((key) => objectKey(kind, key)))) {
    const object = storedFormOf(kind, item?.data.object);
    if (item && object) objects.set(item.sk, object);
  }
  return objects;
}

export async function loadObject<K extends Kind>(table: Table, kind: K, key: Key): Promise<Stored<K> | undefined> {
  return (await loadObjects(table, kind, [key])).get(key);
}

/** The objects that a look-up leads to. The caller checks that each still belongs there. */
export async function loadBy<K extends Kind>(table: Table, kind: K, index: Index, value: string): Promise<Stored<K>[]> {
  return [...(await loadObjects(table, kind, keysOf(await lookUp(table, index, value), kind))).values()];
}

/** Every object of a kind. */
export async function loadKind<K extends Kind>(table: Table, kind: K): Promise<Stored<K>[]> {
  const items = await readFamily<StoredObject<K>>(table, kind);
  return items.flatMap(({ data }) => storedFormOf(kind, data.object) ?? []);
}

/** One page of the keys in a shard of a kind, those of tombstones included. */
export async function keysInShard(table: Table, kind: Kind, shard: number, page: QueryOptions): Promise<Key[]> {
  return (await table.query(partition(kind, shard), page)).map(({ sk }) => sk);
}

/** The keys of the objects that exist in a shard of a kind. */
export async function presentInShard(table: Table, kind: Kind, shard: number): Promise<Set<Key>> {
  const items = await table.query<StoredObject<Kind>>(partition(kind, shard));
  return new Set(items.flatMap(({ sk, data }) => (data.object ? [sk] : [])));
}
