import { compareText, groupBy } from '../model/collections.ts';
import { type Item, type ItemKey, type QueryOptions, type Table, withGet } from './table.ts';

/** Each family of keys is spread over this many partitions. It is part of the stored format. */
export const SHARDS = 16;
export const ALL_SHARDS = Array.from({ length: SHARDS }, (_, shard) => shard);

/** 32-bit FNV-1a, folded so that the low bits depend on every character. */
export function shardOf(key: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < key.length; i++) hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
  return ((hash ^ (hash >>> 16)) >>> 0) % SHARDS;
}

export const partition = (family: string, shard: number): string => `${family}#${shard}`;

export function shardedKey(family: string, key: string): ItemKey {
  return { pk: partition(family, shardOf(key)), sk: key };
}

/** Every item of a family. Its cost grows with the family, so no event handler calls it. */
export async function readFamily<T>(table: Table, family: string, options?: QueryOptions): Promise<Item<T>[]> {
  return (await Promise.all(ALL_SHARDS.map((shard) => table.query<T>(partition(family, shard), options)))).flat();
}

/** Fewer keys than this in a partition are not worth a query. */
export const SHORTEST_RUN = 8;

/**
 * As `table.get`, for keys that lie side by side, as those of a listing's page do. DynamoDB charges a get for at least
 * 4 KB an item and a query for its sum, so they are read as a run; whatever that does not reach is read by key.
 */
export async function getRuns<T>(table: Table, keys: readonly ItemKey[]): Promise<(Item<T> | undefined)[]> {
  const found = new Map<ItemKey, Item<T> | undefined>();
  const runs = [...groupBy(keys, ({ pk }) => pk)].filter(([, run]) => run.length >= SHORTEST_RUN);
  await Promise.all(
    runs.map(async ([pk, run]) => {
      const [first, ...rest] = run.sort((a, b) => compareText(a.sk, b.sk));
      const items = await table.query<T>(pk, { after: first?.sk, limit: run.length });
      const reached = items.length < run.length ? undefined : items.at(-1)?.sk;
      const bySortKey = new Map(items.map((item) => [item.sk, item]));
      for (const key of rest)
        if (key.sk !== first?.sk && key.sk <= (reached ?? key.sk)) found.set(key, bySortKey.get(key.sk));
    }),
  );
  const others = keys.filter((key) => !found.has(key));
  const items = await table.get<T>(others);
  for (const [i, key] of others.entries()) found.set(key, items[i]);
  return keys.map((key) => found.get(key));
}

/** The table for work on one shard of the nodes, whose items lie side by side in each family. */
export const inRuns = (table: Table): Table =>
  withGet(table, (keys) => (keys.every(({ pk }) => pk === keys[0]?.pk) ? getRuns(table, keys) : table.get(keys)));
