export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/** Drops repeats among plain data that was built with its fields in one order. */
export function uniqueData<T>(items: Iterable<T>): T[] {
  return [...new Map(Array.from(items, (item) => [JSON.stringify(item), item])).values()];
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}

/** Orders by code unit, so that output is the same in every locale. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** Deep equality of JSON data. An undefined field equals an absent one, as it does once stored. */
export function sameData(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Array.isArray(a) !== Array.isArray(b)) return false;
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  for (const field in left) if (!sameData(left[field], right[field])) return false;
  for (const field in right) if (right[field] !== undefined && !(field in left)) return false;
  return true;
}

/** A rollout may be called `constructor`. */
export function entryOf<T>(entries: Record<string, T> | undefined, name: string): T | undefined {
  return entries && Object.hasOwn(entries, name) ? entries[name] : undefined;
}

/** Sorts by the first key, then by the second, and so on. False comes before true, and equal items keep their order. */
export function sortBy<T>(items: readonly T[], keysOf: (item: T) => (number | boolean)[]): T[] {
  const compare = (a: (number | boolean)[], b: (number | boolean)[]) =>
    a.map((key, i) => Number(key) - Number(b[i])).find(Boolean) ?? 0;
  return items
    .map((item) => ({ item, keys: keysOf(item) }))
    .sort((a, b) => compare(a.keys, b.keys))
    .map(({ item }) => item);
}
