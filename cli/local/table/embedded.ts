import type { Instant } from '../../../shared/model/time.ts';
import { type Attributes, decodeItem, encodeItem } from '../../../shared/projection/dynamo-items.ts';
import type { Condition, Item, ItemKey, QueryOptions, Table } from '../../../shared/projection/table.ts';
import { allows, checkKey } from './rules.ts';
import type { Database, Writer } from './writer.ts';

export interface EmbeddedTable extends Table {
  /** The items whose time is up. It reads the whole table. */
  expired(now: Instant): AsyncIterable<Item>;
}

/** The partition of the policy, the pauses and the breaker. */
const CONTROL = 'control';

/**
 * These writes are on the disk before they are answered, and take all earlier ones with them. The history is written
 * before every harm, so not even a power cut makes Drover forget a slot that it used or a reboot that it asked for.
 */
const isSynced = ({ pk }: ItemKey) => pk === CONTROL || pk.startsWith('history#');

/** The quotes keep a partition apart from one whose name begins alike. */
export const levelKey = ({ pk, sk }: ItemKey): string => JSON.stringify(pk) + sk;

function checkedKey(key: ItemKey): string {
  checkKey(key);
  return levelKey(key);
}

/** The table on LevelDB, which only this process has open. `confirm` may fail a control write that would not last. */
export function embeddedTable(database: Database, writer: Writer, confirm: () => Promise<void>): EmbeddedTable {
  /** The last write in line for each key. */
  const writing = new Map<string, Promise<unknown>>();

  /** Stores the values, or removes the keys that have none, once the writes to them that came earlier are done. */
  async function write(changes: { key: ItemKey; value?: Attributes }[], condition?: Condition): Promise<boolean> {
    const batch = changes.map(({ key, value }) =>
      value
        ? ({ type: 'put', key: checkedKey(key), value } as const)
        : ({ type: 'del', key: checkedKey(key) } as const),
    );
    const sync = changes.some(({ key }) => isSynced(key));
    const turn = Promise.allSettled(batch.map(({ key }) => writing.get(key))).then(async () => {
      for (const { key, value } of batch)
        if (condition && !allows(condition, database.getSync(key)?.version?.S, value?.version?.S)) return false;
      await writer.write(batch, sync);
      if (changes.some(({ key }) => key.pk === CONTROL)) await confirm();
      return true;
    });
    for (const { key } of batch) writing.set(key, turn);
    return turn.finally(() => {
      for (const { key } of batch) if (writing.get(key) === turn) writing.delete(key);
    });
  }

  return {
    get: async <T>(keys: readonly ItemKey[]) =>
      keys.map((key) => database.getSync(checkedKey(key))).map((value) => value && decodeItem<T>(value)),

    async query<T>(pk: string, { prefix = '', after, limit }: QueryOptions = {}) {
      const bytes = (sk: string) => Buffer.from(levelKey({ pk, sk }));
      // No byte of UTF-8 is 0xff.
      const range = { gte: bytes(after ? `${after}\0` : prefix), lt: Buffer.concat([bytes(prefix), Buffer.of(0xff)]) };
      const values = database.values<Buffer, Attributes>({
        ...range,
        limit,
        keyEncoding: 'buffer',
        highWaterMarkBytes: 256 * 1024,
      });
      const found: Attributes[] = [];
      try {
        // An iterator keeps room for all that it was asked for until it is collected: 64 KB, with `all()`.
        for (let page = await values.nextv(8); page.length > 0; page = await values.nextv(8 * found.length))
          for (const value of page) found.push(value);
      } finally {
        await values.close();
      }
      return found.map((value) => decodeItem<T>(value));
    },

    put: async (item, condition) => write([{ key: item, value: encodeItem(item) }], condition),
    delete: (key, condition) => write([{ key }], condition),
    async putAll(items) {
      await write(items.map((item) => ({ key: item, value: encodeItem(item) })));
    },

    async *expired(now) {
      for await (const value of database.values())
        if (Number(value.expiresAt?.N) * 1000 <= now) yield decodeItem(value);
    },
  };
}

/** Release 0.1.0 kept its table through dynalite: the same values in the same database, under other keys. */
const OLD_ITEMS = { gte: 'item-drover~', lt: 'item-drover\x7f' };

/** Moves that release's items. Each move is atomic, so the next start finishes a killed one. */
export async function migrate(database: Database): Promise<void> {
  const old = database.iterator({ ...OLD_ITEMS, highWaterMarkBytes: 1 << 20 });
  for (let entries = await old.nextv(1000); entries.length > 0; entries = await old.nextv(1000)) {
    const moves = database.batch();
    for (const [key, value] of entries)
      moves.del(key).put(levelKey({ pk: value.pk?.S ?? '', sk: value.sk?.S ?? '' }), value);
    await moves.write({ sync: true });
  }
  await old.close();
  if (old.count > 0) await database.compactRange(OLD_ITEMS.gte, OLD_ITEMS.lt);
}
