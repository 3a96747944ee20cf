import { groupBy, sameData, uniqueData } from '../model/collections.ts';
import { mapLimited } from '../model/concurrency.ts';
import type { ClusterEvent } from '../model/events.ts';
import type { Key, Kind } from '../model/kinds.ts';
import type { Stored } from '../model/objects/parse.ts';
import { hours, type Instant } from '../model/time.ts';
import { markChanged } from './catalog.ts';
import type { Digest } from './digest.ts';
import { trackFirstSeen } from './first-seen.ts';
import { type Lookup, lookupItem, lookupKey } from './lookups.ts';
import { objectKey, type StoredObject } from './objects.ts';
import { resourceVersionAt } from './position.ts';
import { PROJECTED, type Projected, storedFormOf } from './projected.ts';
import { getRuns } from './shards.ts';
import type { Item, Table } from './table.ts';

/** An object as it was at a position; absent if it was deleted there. */
export interface Change<K extends Kind> {
  key: Key;
  position: string;
  object?: Stored<K>;
}

interface Batch<K extends Kind> {
  kind: K;
  /** In the order in which they happened. */
  changes: Change<K>[];
  /** Every write up to this position is known to have been followed by its events. */
  confirmed: string;
  /** The position of the listing that these changes are from, if they are not from a watch. */
  listing?: string;
  /** A listing is open, whose older objects must not replace these, even where they alter nothing. */
  besideListing?: boolean;
  now: Instant;
}

interface Outcome<K extends Kind> extends StoredObject<K> {
  key: Key;
  position: string;
  write: boolean;
  added: Lookup[];
  /** The changes that altered a stored field, each with the object before it. */
  altered: (Change<K> & { before?: Stored<K> })[];
}

const WRITES_AT_ONCE = 16;

const without = (lookups: Lookup[], others: Lookup[]) =>
  uniqueData(lookups).filter((lookup) => !others.some((other) => sameData(lookup, other)));

/** Plays one object's changes over what is stored, so that only the last is written but none goes unpublished. */
function play<K extends Kind>(batch: Batch<K>, key: Key, changes: Change<K>[], stored?: Item<StoredObject<K>>) {
  const { lookups, events }: Projected<Stored<K>> = PROJECTED[batch.kind];
  const unfinished = stored && stored.version > batch.confirmed ? stored.data : undefined;
  const outcome: Outcome<K> = {
    key,
    position: stored?.version ?? '',
    object: storedFormOf(batch.kind, stored?.data.object),
    events: [...(unfinished?.events ?? [])],
    stale: [...(unfinished?.stale ?? [])],
    write: false,
    added: [],
    altered: [],
  };
  for (const change of changes) {
    if (change.position <= outcome.position) continue;
    const before: Stored<K> | undefined = outcome.object;
    const after: Stored<K> | undefined = change.object;
    if (!sameData(before, after)) {
      outcome.altered.push({ ...change, before });
      outcome.events.push(...(before ? events(before, after) : []), ...(after ? events(after, before) : []));
      outcome.stale.push(...(before ? lookups(before) : []));
    } else if (after && !batch.besideListing) {
      // A listing fences off late writes from the epoch before, unless the object has had no version since.
      if (!batch.listing || resourceVersionAt(change.position) === resourceVersionAt(outcome.position)) continue;
    }
    // A deletion always leaves a tombstone: a slower writer may still be about to store the object.
    Object.assign(outcome, { write: true, position: change.position, object: after });
  }
  const wanted = outcome.object ? lookups(outcome.object) : [];
  const present = stored?.data.object && !unfinished ? lookups(stored.data.object) : [];
  return {
    ...outcome,
    added: without(wanted, present),
    stale: without(outcome.stale, wanted),
    events: uniqueData(outcome.events),
  };
}

/**
 * Stores changes and publishes them, in the order that makes a crash at any point harmless once they are replayed:
 * add look-ups, write the objects, publish, remove old look-ups. Returns whether anything was written or published.
 */
export async function applyChanges<K extends Kind>(
  table: Table,
  publish: (events: ClusterEvent[]) => Promise<void>,
  batch: Batch<K>,
  digest?: Digest,
): Promise<boolean> {
  const { kind, now } = batch;
  const byKey = [...groupBy(batch.changes, ({ key }) => key)];
  const keys = byKey.map(([key]) => objectKey(kind, key));
  const stored = await (batch.listing ? getRuns<StoredObject<K>>(table, keys) : table.get<StoredObject<K>>(keys));
  const played = byKey.map(([key, changes], i) => play(batch, key, changes, stored[i]));
  const outcomes = played.filter(({ write, events, stale }) => write || events.length > 0 || stale.length > 0);
  digest?.learn(played);
  if (outcomes.length === 0) return false;
  digest?.forget(outcomes);

  const lookups = outcomes.flatMap(({ key, added, position }) =>
    added.map((lookup) => lookupItem(lookup, { kind, key }, position)),
  );
  const slices =
    kind === 'ResourceSlice' ? outcomes.flatMap(({ altered }) => altered as Outcome<'ResourceSlice'>['altered']) : [];
  await Promise.all([table.putAll(lookups), trackFirstSeen(table, slices, batch)]);

  const isCurrent = await mapLimited(outcomes, WRITES_AT_ONCE, async ({ key, position, write, ...outcome }) => {
    if (!write) return true;
    const { object, events, stale } = outcome;
    const expiresAt = object ? undefined : now + hours(1);
    const item = { ...objectKey(kind, key), data: { object, events, stale }, version: position, expiresAt };
    return table.put(item, { atMost: position });
  });

  await markChanged(table, kind);
  await publish(uniqueData(outcomes.flatMap(({ events }) => events)));

  // Where a later write got in first, its writer knows better which look-ups are old.
  const current = outcomes.filter((_, i) => isCurrent[i]);
  const removals = current.flatMap(({ key, stale, position }) =>
    stale.map((lookup) => ({ key: lookupKey(lookup, { kind, key }), position })),
  );
  await mapLimited(removals, WRITES_AT_ONCE, ({ key, position }) => table.delete(key, { atMost: position }));
  digest?.learn(current);
  return true;
}
