import { sameData } from '../model/collections.ts';
import { mapLimited } from '../model/concurrency.ts';
import { partition, readFamily, shardedKey } from './shards.ts';
import { type Item, type ItemKey, read, readAll, store, type Table, update, type Versioned, withGet } from './table.ts';

interface Revision<T> {
  /** What the item should hold; undefined for no item. */
  data?: T;
  /** No newer input can call for anything else, so the write needs no second look. */
  final?: boolean;
}

interface Reviser<T, R extends Revision<T>> {
  /** Loads the inputs for these items, and gives the function that decides on each. `again` is set after the first round. */
  load(ids: string[], again: boolean): Promise<(id: string, data: T | undefined) => R>;
  /** Called for each decision that is in the table, whether or not that took a write. */
  stored?(revision: R, before: T | undefined, after: Versioned<T>, changed: boolean): void;
}

const WRITES_AT_ONCE = 16;

/**
 * Brings items that were derived from others into line with them. Versions are read before inputs, so a write from older
 * inputs cannot replace one from newer. But a handler with newer inputs may have found the old data right and written
 * nothing, so every write, won or lost, is followed by deciding again.
 */
async function revise<T, R extends Revision<T>>(table: Table, items: Versioned<T>[], { load, stored }: Reviser<T, R>) {
  for (let round = items; round.length > 0; ) {
    const decide = await load(round.map(idOf), round !== items);
    const unsettled = await mapLimited(round, WRITES_AT_ONCE, async (was) => {
      const revision = decide(idOf(was), was.data);
      const changed = !sameData(revision.data, was.data);
      const after = changed ? await store(table, was, revision.data) : was;
      if (after) stored?.(revision, was.data, after, changed);
      return !after || (changed && !revision.final) ? [was.key] : [];
    });
    const keys = unsettled.flat();
    round = keys.length > 0 ? await readAll<T>(table, keys) : [];
  }
}

/** The table with each item that it reads brought into today's form. */
const migrating = <T>(table: Table, migrate: (stored: T) => T): Table => {
  const migrated = <D>(item: Item<D>) => ({ ...item, data: migrate(item.data as unknown as T) as unknown as D });
  return withGet(table, async <D>(keys: readonly ItemKey[]) =>
    (await table.get<D>(keys)).map((item) => item && migrated(item)),
  );
};

/** The items of one family, by their sort keys. It is a controller's only way to write them. */
export function collection<T, Id extends string = string>(keyOf: (id: Id) => ItemKey, migrate?: (stored: T) => T) {
  const reading = (table: Table) => (migrate ? migrating(table, migrate) : table);
  return {
    read: (table: Table, id: Id) => read<T>(reading(table), keyOf(id)),
    /** In the order of `ids`. */
    readAll: (table: Table, ids: readonly Id[]) => readAll<T>(reading(table), ids.map(keyOf)),
    /** Every item of a partition, and an empty place for each of `ids` that has none. */
    async readPartition(table: Table, pk: string, ids: readonly Id[] = []): Promise<Versioned<T>[]> {
      const items = await table.query<T>(pk);
      const present = new Set(items.map(({ sk }) => sk));
      return [
        ...items.map(({ sk, data, version }) => ({ key: { pk, sk }, data: migrate?.(data) ?? data, version })),
        ...ids.flatMap((id) => (present.has(id) ? [] : { key: keyOf(id), data: undefined, version: undefined })),
      ];
    },
    /** `change` runs again if the write loses. Returning the data that it was given writes nothing. */
    update: (
      table: Table,
      id: Id,
      change: (data: T | undefined) => T | undefined | Promise<T | undefined>,
      known?: Versioned<T>,
    ) => update<T>(reading(table), keyOf(id), change, known),
    /** One conditional write, for a caller with its own answer to losing. Undefined if it lost. */
    replace: store<T>,
    revise: <R extends Revision<T>>(table: Table, items: Versioned<T>[], reviser: Reviser<T, R>) =>
      revise(reading(table), items, reviser),
  };
}

/** A collection in one partition. */
export function inPartition<T, Id extends string = string>(pk: string) {
  const items = collection<T, Id>((sk) => ({ pk, sk }));
  return {
    ...items,
    list: (table: Table, ids?: readonly Id[]) => items.readPartition(table, pk, ids),
    load: async (table: Table) => (await table.query<T>(pk)).map(({ data }) => data),
  };
}

/** A collection that is spread over the shards. */
export function inShards<T>(family: string, migrate?: (stored: T) => T) {
  const items = collection<T>((id) => shardedKey(family, id), migrate);
  return {
    ...items,
    listShard: (table: Table, shard: number) => items.readPartition(table, partition(family, shard)),
    idsInShard: async (table: Table, shard: number) =>
      (await table.query(partition(family, shard))).map(({ sk }) => sk),
    /** The data of every item, or of those in one shard. */
    async load(table: Table, shard?: number): Promise<T[]> {
      const found = await (shard === undefined
        ? readFamily<T>(table, family)
        : table.query<T>(partition(family, shard)));
      return found.map(({ data }) => migrate?.(data) ?? data);
    },
  };
}

/** The sort key that an item was read by. */
export const idOf = ({ key }: Versioned<unknown>): string => key.sk;

/** The data of the items that exist. */
export const dataOf = <T>(items: readonly Versioned<T>[]): T[] => items.flatMap(({ data }) => data ?? []);
