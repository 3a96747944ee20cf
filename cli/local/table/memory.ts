import { encodeItem } from '../../../shared/projection/dynamo-items.ts';
import type { Item, ItemKey, Table } from '../../../shared/projection/table.ts';
import { allows, checkKey } from './rules.ts';

/** JSON of this many characters fits in an item however badly it compresses. */
const SURELY_FITS = 100_000;

/** Its data is JSON text, as it is in the real table. */
type Stored = Item<string> & { parsed?: Item<never> };

function pack(item: Item): Stored {
  const { pk, sk, version, expiresAt } = item;
  const data = JSON.stringify(item.data);
  checkKey(item);
  if (data.length > SURELY_FITS) encodeItem(item);
  return { pk, sk, version, expiresAt: expiresAt && Math.ceil(expiresAt / 1000) * 1000, data };
}

const parse = (item: Stored) => ({ ...item, data: JSON.parse(item.data) as never });

function parseOnce(item: Stored) {
  item.parsed ??= parse(item);
  return item.parsed;
}

/** The place of the first item that does not sort before `sk`. */
function placeOf(sorted: Stored[], sk: string): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as Stored).sk < sk) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The table of a simulation. No call waits on the event loop, so none takes time on a virtual clock. With `shared`, all
 * who read an item get the same object, and must not change it.
 */
export function memoryTable({ shared = false } = {}): Table & { dump(): Item[] } {
  const unpack = shared ? parseOnce : parse;
  const partitions = new Map<string, { bySk: Map<string, Stored>; sorted: Stored[] }>();

  function find(key: ItemKey): Stored | undefined {
    const item = partitions.get(key.pk)?.bySk.get(key.sk);
    if (!item) checkKey(key);
    return item;
  }

  function write({ pk, sk }: ItemKey, item?: Stored): true {
    const partition = partitions.get(pk) ?? { bySk: new Map(), sorted: [] };
    const { bySk, sorted } = partition;
    partitions.set(pk, partition);
    sorted.splice(placeOf(sorted, sk), bySk.has(sk) ? 1 : 0, ...(item ? [item] : []));
    if (item) bySk.set(sk, item);
    else bySk.delete(sk);
    return true;
  }

  return {
    get: async (keys) => keys.map(find).map((item) => item && unpack(item)),
    async query(pk, { prefix = '', after, limit = Number.POSITIVE_INFINITY } = {}) {
      const sorted = partitions.get(pk)?.sorted ?? [];
      const start = placeOf(sorted, after ? `${after}\0` : prefix);
      let end = start;
      while (end - start < limit && sorted[end]?.sk.startsWith(prefix)) end++;
      return sorted.slice(start, end).map(unpack);
    },
    async put(item, condition) {
      const packed = pack(item);
      return allows(condition, find(item)?.version, item.version) && write(item, packed);
    },
    delete: async (key, condition) => allows(condition, find(key)?.version) && write(key),
    async putAll(items) {
      for (const item of items.map(pack)) write(item, item);
    },
    dump: () => [...partitions.values()].flatMap(({ sorted }) => sorted.map(unpack)),
  };
}
