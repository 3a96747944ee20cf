import { compareText, groupBy, sameData } from '../model/collections.ts';
import { devicePoolKey, type FirstSeen, parseTaintId, taintId } from '../model/eviction.ts';
import type { ResourceSlice } from '../model/objects/devices.ts';
import { days, hours, type Instant } from '../model/time.ts';
import { fitsInItem } from './dynamo-items.ts';
import { loadBy } from './objects.ts';
import { readFamily, shardedKey } from './shards.ts';
import type { Item, Table } from './table.ts';

// One item per pool, apart from its slices: drivers reset `timeAdded` and replace whole slices when they republish.
const FAMILY = 'first-seen';

/** By pool key. */
export async function loadFirstSeen(table: Table, pools: readonly string[]): Promise<Map<string, FirstSeen>> {
  const items = await table.get<FirstSeen>(pools.map((pool) => shardedKey(FAMILY, pool)));
  return new Map(items.flatMap((item) => (item ? [[item.sk, item.data] as const] : [])));
}

/** Enough for any run of XIDs, and a bound for a driver that puts a counter in the value. */
const MOST_OVERWRITTEN = 32;

/** Forgets the taints whose keys have left the slice's devices and, if the slice counts, notes their new ones. */
function observe(known: FirstSeen, slice: ResourceSlice, counts: boolean, now: Instant): FirstSeen {
  const devices = new Map(Object.entries(known));
  for (const { name, taints = [] } of slice.devices) {
    const earlier = new Map(Object.entries(devices.get(name) ?? {}));
    const kept = [...earlier].filter(([id]) => taints.some(({ key }) => key === parseTaintId(id).key));
    const standing = taints
      .filter((taint) => taint.effect !== 'NoExecute' && (counts || earlier.has(taintId(taint))))
      .map((taint) => [taintId(taint), earlier.get(taintId(taint)) ?? taint.timeAdded ?? now] as const);
    const all = [...kept.slice(0, MOST_OVERWRITTEN), ...standing];
    if (all.length > 0) devices.set(name, Object.fromEntries(all));
    else devices.delete(name);
  }
  return Object.fromEntries(devices);
}

/** As many devices as an item holds, those tainted first. The rest go by `timeAdded`, which is never earlier. */
function whatFits(data: FirstSeen): FirstSeen {
  if (fitsInItem(data)) return data;
  const devices = Object.entries(data);
  return whatFits(Object.fromEntries(devices.slice(0, devices.length * 0.75)));
}

type Published = { position: string; slice: ResourceSlice };

export const hasHealthTaint = (slice: ResourceSlice) =>
  slice.devices.some(({ taints }) => taints?.some(({ effect }) => effect !== 'NoExecute'));

async function trackPool(table: Table, published: Published[], stored: Item<FirstSeen> | undefined, now: Instant) {
  const fresh = published.filter(({ position }) => position >= (stored?.version ?? ''));
  const last = fresh.at(-1);
  const tainted = fresh.some(({ slice }) => hasHealthTaint(slice));
  if (!last || (!stored && !tainted)) return;
  const pool = devicePoolKey(last.slice);
  const siblings = tainted ? await loadBy(table, 'ResourceSlice', 'pool-taints', last.slice.pool) : [];
  const members = new Map(
    siblings.filter((slice) => devicePoolKey(slice) === pool).map((slice) => [slice.name, slice]),
  );
  let data = stored?.data ?? {};
  for (const { slice } of fresh) {
    members.set(slice.name, slice);
    const counts = [...members.values()].every(({ generation }) => generation <= slice.generation);
    data = observe(data, slice, counts, now);
  }
  data = whatFits(data);
  if (!tainted && sameData(data, stored?.data)) return;
  // An empty item stays for a while, as a tombstone.
  const expiresAt = Object.keys(data).length === 0 ? now + hours(1) : undefined;
  await table.put({ ...shardedKey(FAMILY, pool), data, version: last.position, expiresAt }, { atMost: last.position });
}

const deviceNames = ({ devices }: ResourceSlice) => devices.map(({ name }) => name);

/** A device that has moved here from another slice may have had a taint there. */
const mayChangeTimes = (before: ResourceSlice, after: ResourceSlice) =>
  hasHealthTaint(before) ||
  hasHealthTaint(after) ||
  before.generation !== after.generation ||
  !sameData(deviceNames(before), deviceNames(after));

/** Follows changed slices, before they are stored. A removed slice clears nothing: its driver may only have crashed. */
export async function trackFirstSeen(
  table: Table,
  changes: { position: string; object?: ResourceSlice; before?: ResourceSlice }[],
  { listing, now }: { listing?: string; now: Instant },
): Promise<void> {
  const published = changes
    .filter(({ object, before }) => !object || !before || mayChangeTimes(before, object))
    .toSorted((a, b) => compareText(a.position, b.position))
    .flatMap(({ position, object }) => (object ? [{ position: listing ?? position, slice: object }] : []));
  const pools = [...groupBy(published, ({ slice }) => devicePoolKey(slice))];
  const stored = await table.get<FirstSeen>(pools.map(([pool]) => shardedKey(FAMILY, pool)));
  await Promise.all(pools.map(([, slices], i) => trackPool(table, slices, stored[i], now)));
}

/** Forgets a pool a week after a listing first found it without slices. */
export async function tidyFirstSeen(table: Table, loadPools: () => Promise<Set<string>>, now: Instant): Promise<void> {
  const items = await readFamily<FirstSeen>(table, FAMILY);
  const pools = items.some(({ expiresAt }) => expiresAt === undefined) ? await loadPools() : new Set();
  for (const item of items) {
    if (item.expiresAt !== undefined && item.expiresAt <= now) await table.delete(item, { is: item.version });
    else if (item.expiresAt === undefined && !pools.has(item.sk)) {
      await table.put({ ...item, expiresAt: now + days(7) }, { is: item.version });
    }
  }
}
