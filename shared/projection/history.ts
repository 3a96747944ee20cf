import { randomUUID } from 'node:crypto';
import { chunks, compareText } from '../model/collections.ts';
import type { Notice } from '../model/notices.ts';
import { days, type Instant, minutes } from '../model/time.ts';
import { ALL_SHARDS, partition, shardOf } from './shards.ts';
import type { Item, Table } from './table.ts';

export interface HistoryEntry extends Notice {
  at: Instant;
}

const FAMILY = 'history';
const NOTICES_PER_ITEM = 25;
const ITEMS_PER_PAGE = 32;
/** A handler stores its notices together, at most this long after they happened. */
const STORED_WITHIN = minutes(2);

const timeKey = (at: Instant) => new Date(at).toISOString();

/** Notices that come together share an item, which keeps a mass eviction from doubling its writes. */
export async function appendHistory(table: Table, notices: readonly Notice[], at: Instant, keepDays: number) {
  await table.putAll(
    chunks(notices, NOTICES_PER_ITEM).map((data, part) => {
      const id = randomUUID();
      const sk = `${timeKey(at)} ${String(part).padStart(4, '0')} ${id}`;
      return { pk: partition(FAMILY, shardOf(id)), sk, data, version: id, expiresAt: at + days(keepDays) };
    }),
  );
}

/** Steps on one node can overlap, and each puts its reason on record before it acts. */
function firstReasons() {
  const said = new Map<string, Instant>();
  return ({ type, at, message, detail }: HistoryEntry) => {
    if (type !== 'EvictionStarted') return true;
    for (const [key, saidAt] of said) {
      if (at - saidAt < minutes(1)) break;
      said.delete(key);
    }
    const key = `${detail?.uid} ${message}`;
    const repeated = said.delete(key);
    said.set(key, at);
    return !repeated;
  };
}

const timeOfItem = ({ sk }: Item) => Date.parse(sk.slice(0, sk.indexOf(' ')));

/** The items from `since` on that have not expired, in order. The shards are read side by side, a page at a time. */
async function* readItems(table: Table, since: Instant, now: Instant, limit: number) {
  const shards = ALL_SHARDS.map((shard) => ({
    pk: partition(FAMILY, shard),
    after: timeKey(since),
    hasMore: true,
    items: [] as Item<Notice[]>[],
  }));
  while (shards.some(({ hasMore }) => hasMore)) {
    const short = shards.filter(({ hasMore, items }) => hasMore && items.length < limit);
    await Promise.all(
      short.map(async (shard) => {
        const page = await table.query<Notice[]>(shard.pk, { after: shard.after, limit });
        shard.items.push(...page);
        shard.after = page.at(-1)?.sk ?? shard.after;
        shard.hasMore = page.length === limit;
      }),
    );
    // Up to here, every shard has been read.
    const [reached] = shards.flatMap(({ hasMore, after }) => (hasMore ? after : [])).sort(compareText);
    yield shards
      .flatMap(({ items }) => items.splice(0, items.findLastIndex(({ sk }) => !reached || sk <= reached) + 1))
      .filter(({ expiresAt }) => expiresAt === undefined || expiresAt > now)
      .sort((a, b) => compareText(a.sk, b.sk));
  }
}

/** The entries from `since` on that have not expired, oldest first, in pages. */
export async function* readHistory(table: Table, since: Instant, now: Instant): AsyncGenerator<HistoryEntry[]> {
  const isNew = firstReasons();
  const waiting: HistoryEntry[] = [];
  for await (const items of readItems(table, since, now, ITEMS_PER_PAGE)) {
    let storedAt = -Infinity;
    for (const item of items) {
      storedAt = timeOfItem(item);
      for (const notice of item.data) waiting.push({ at: storedAt, ...notice });
    }
    waiting.sort((a, b) => a.at - b.at);
    yield waiting.splice(0, waiting.findLastIndex(({ at }) => at < storedAt - STORED_WITHIN) + 1).filter(isNew);
  }
  yield waiting.filter(isNew);
}

/** The same as one list, of those that `wanted` takes. */
export async function loadHistory(
  table: Table,
  since: Instant,
  now: Instant,
  wanted: (entry: HistoryEntry) => boolean = () => true,
): Promise<HistoryEntry[]> {
  const pages: HistoryEntry[][] = [];
  for await (const entries of readHistory(table, since, now)) pages.push(entries.filter(wanted));
  return pages.flat().sort((a, b) => a.at - b.at);
}

/** The time of the oldest entry that is kept. */
export async function firstEntryAt(table: Table, now: Instant): Promise<Instant | undefined> {
  for await (const [first] of readItems(table, 0, now, 4)) if (first) return first.data[0]?.at ?? timeOfItem(first);
  return undefined;
}

/** Drops expired entries from the start of one shard, for a table that has no TTL to do it. */
export async function trimHistory(table: Table, shard: number, now: Instant): Promise<void> {
  for (let limit = 1; ; limit = 200) {
    const oldest = await table.query(partition(FAMILY, shard), { limit });
    const expired = oldest.filter(({ expiresAt }) => expiresAt !== undefined && expiresAt <= now);
    await Promise.all(expired.map((item) => table.delete(item, { is: item.version })));
    if (expired.length < limit) return;
  }
}
