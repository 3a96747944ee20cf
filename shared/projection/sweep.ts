import { chunks } from '../model/collections.ts';
import { mapLimited } from '../model/concurrency.ts';
import { devicePoolKey } from '../model/eviction.ts';
import type { Key, Kind } from '../model/kinds.ts';
import type { Instant } from '../model/time.ts';
import type { Change } from './changes.ts';
import { tidyFirstSeen } from './first-seen.ts';
import { familyOf, INDEXES, type Index, lookupItem, type Target } from './lookups.ts';
import type { StoredObject } from './objects.ts';
import { positionOf } from './position.ts';
import { PROJECTED } from './projected.ts';
import { ALL_SHARDS, partition, SHARDS, shardOf } from './shards.ts';
import type { Item, ItemKey, Table } from './table.ts';

// A listing may outlast an invocation, so the keys that it has seen are stored: one item per page.
const seenPartition = (kind: Kind) => `seen#${kind}`;

export async function noteSeen(table: Table, kind: Kind, epoch: number, page: number, keys: Key[]): Promise<void> {
  const version = positionOf(epoch, '');
  await table.putAll([{ pk: seenPartition(kind), sk: `${version}${page}`, data: keys, version }]);
}

export async function forgetSeen(table: Table, kind: Kind, epoch: number): Promise<void> {
  const pages = await table.query(seenPartition(kind));
  await Promise.all(pages.map((page) => table.delete(page, { atMost: positionOf(epoch, '') })));
}

/** The keys of the look-ups that lead to each object of a kind, by the object's shard. */
async function loadLookupsTo(table: Table, kind: Kind): Promise<ItemKey[][]> {
  const byShard = ALL_SHARDS.map((): ItemKey[] => []);
  const indexes = Object.entries<readonly Kind[]>(INDEXES).filter(([, kinds]) => kinds.includes(kind));
  for (const [index] of indexes) {
    await mapLimited(ALL_SHARDS, 2, async (shard) => {
      const pk = partition(familyOf(index as Index), shard);
      for (const { sk, data } of await table.query<Target>(pk))
        if (data.kind === kind) byShard[shardOf(data.key)]?.push({ pk, sk });
    });
  }
  return byShard;
}

/** Makes some objects' look-ups exactly those that they need. A writer that died can leave one too many. */
async function repairLookups<K extends Kind>(
  table: Table,
  { kind, position }: Swept<K>,
  items: Item<StoredObject<K>>[],
  present: ItemKey[],
): Promise<void> {
  const missing = new Map<string, Item>();
  for (const { sk: key, data, version } of items) {
    for (const lookup of data.object ? PROJECTED[kind].lookups(data.object) : []) {
      const item = lookupItem(lookup, { kind, key }, version);
      missing.set(`${item.pk} ${item.sk}`, item);
    }
  }
  for (const key of present) if (!missing.delete(`${key.pk} ${key.sk}`)) await table.delete(key, { atMost: position });
  if (missing.size > 0) await table.putAll([...missing.values()]);
}

async function devicePools(table: Table): Promise<Set<string>> {
  const pools = new Set<string>();
  for (const shard of ALL_SHARDS) {
    for (const { data } of await table.query<StoredObject<'ResourceSlice'>>(partition('ResourceSlice', shard)))
      if (data.object) pools.add(devicePoolKey(data.object));
  }
  return pools;
}

interface Swept<K extends Kind> {
  kind: K;
  epoch: number;
  /** Of the listing's snapshot. */
  position: string;
  pages: number;
  confirmed: string;
}

/**
 * Gives the function that ends a listing for one shard: it removes the objects that the listing did not see, expired
 * tombstones, and look-ups that lead nowhere. Of the whole kind, only keys are held in memory.
 */
export async function openSweep<K extends Kind>(
  table: Table,
  remove: (changes: Change<K>[], listing: string) => Promise<unknown>,
  listing: Swept<K>,
): Promise<(shard: number, now: Instant) => Promise<void>> {
  const { kind, epoch, position, confirmed } = listing;
  const pages = await table.query<Key[]>(seenPartition(kind), { prefix: positionOf(epoch, '') });
  // Another invocation has swept and forgotten them. Going on would remove objects that exist.
  if (pages.length < listing.pages) return async () => {};
  const seen = new Set(pages.flatMap(({ data }) => data));
  const lookups = await loadLookupsTo(table, kind);

  return async (shard, now) => {
    const items = await table.query<StoredObject<K>>(partition(kind, shard));
    const isKept = ({ sk, version }: Item) => seen.has(sk) || version > position;
    const unseen = items.filter((item) => !isKept(item));
    const gone = unseen.filter(({ data, version }) => data.object || version > confirmed);
    for (const batch of chunks(gone, 200)) {
      const changes = batch.map(({ sk }) => ({ key: sk, position }));
      await remove(changes, position);
    }
    for (const item of unseen) {
      if (item.expiresAt !== undefined && item.expiresAt <= now) await table.delete(item, { is: item.version });
    }
    await repairLookups(table, listing, items.filter(isKept), lookups[shard] ?? []);
    if (kind === 'ResourceSlice' && shard === SHARDS - 1) await tidyFirstSeen(table, () => devicePools(table), now);
  };
}
