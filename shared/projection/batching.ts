import { type Item, type ItemKey, type Table, withGet } from './table.ts';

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
