import { groupBy, unique } from '../model/collections.ts';
import { mapLimited } from '../model/concurrency.ts';
import type { Key, Kind } from '../model/kinds.ts';
import { partition, SHORTEST_RUN, shardOf } from './shards.ts';
import type { Item, ItemKey, Table } from './table.ts';

/** The ways from a value to objects, and the kinds that each leads to. */
export const INDEXES = {
  /** By pool name, and for a slice by its node's name too. A rule that names no pool is under `ANY_POOL`. */
  'pool-taints': ['ResourceSlice', 'DeviceTaintRule'],
  /** By pool name: the slices that carry a taint. */
  tainted: ['ResourceSlice'],
  /** By pool name. */
  'pool-claims': ['ResourceClaim'],
  /** By the claim's key. */
  'claim-pods': ['Pod'],
  /** By node name: DaemonSet and mirror pods, bound to it or made for it, and pods that report an unhealthy device. */
  'node-agents': ['Pod'],
  /** By node name: the other pods. */
  'node-workloads': ['Pod'],
  /** By node name. */
  'node-claims': ['NodeClaim'],
  /** By the DaemonSet's key. */
  revisions: ['ControllerRevision'],
  /** By kind: every object of the kinds that are few, which saves asking each shard. */
  catalog: ['DaemonSet', 'NodePool', 'ClusterPolicy', 'NVIDIADriver'],
} as const satisfies Record<string, readonly Kind[]>;

export type Index = keyof typeof INDEXES;
export type Lookup = readonly [index: Index, value: string];

export const ANY_POOL = '*';

/** Where a look-up leads. Look-ups are supersets: the object may have gone or changed, so readers check it. */
export interface Target {
  kind: Kind;
  key: Key;
}

export const familyOf = (index: Index): string => `by:${index}`;

export function lookupKey([index, value]: Lookup, { kind, key }: Target): ItemKey {
  return { pk: partition(familyOf(index), shardOf(value)), sk: `${value}|${kind}|${key}` };
}

export function lookupItem(lookup: Lookup, target: Target, version: string): Item<Target> {
  return { ...lookupKey(lookup, target), data: target, version };
}

export async function lookUp(table: Table, index: Index, value: string): Promise<Target[]> {
  const items = await table.query<Target>(partition(familyOf(index), shardOf(value)), { prefix: `${value}|` });
  return items.map(({ data }) => data);
}

/** How many items a run reads for each value. What it does not reach is asked for by value. */
const RUN_PER_VALUE = 16;

/** As `lookUp` for each value, in no order. Many values of one shard, as a page of nodes has, take one query. */
export async function lookUpAll(table: Table, index: Index, values: readonly string[]): Promise<Target[]> {
  const runs = await mapLimited([...groupBy(unique(values), shardOf)], 16, async ([shard, run]) => {
    if (run.length < SHORTEST_RUN) return { found: [], left: run };
    const prefixes = run.map((value) => `${value}|`).sort();
    const limit = run.length * RUN_PER_VALUE;
    const items = await table.query<Target>(partition(familyOf(index), shard), { after: prefixes[0], limit });
    const last = items.length < limit ? undefined : items.at(-1)?.sk;
    const isRead = (prefix: string) => last === undefined || (prefix < last && !last.startsWith(prefix));
    const read = prefixes.filter(isRead);
    return {
      found: items.filter(({ sk }) => read.some((prefix) => sk.startsWith(prefix))).map(({ data }) => data),
      left: run.filter((value) => !isRead(`${value}|`)),
    };
  });
  const unread = runs.flatMap(({ left }) => left);
  const others = await mapLimited(unread, 16, (value) => lookUp(table, index, value));
  return [...runs.flatMap(({ found }) => found), ...others.flat()];
}

export function keysOf(targets: readonly Target[], kind: Kind): Key[] {
  return targets.filter((target) => target.kind === kind).map(({ key }) => key);
}

/** One page of a shard of an index, for one value or for all. `after` is absent on the last page. */
export async function lookUpPage(
  table: Table,
  index: Index,
  { shard, value, after, limit }: { shard: number; value?: string; after?: string; limit: number },
): Promise<{ targets: Target[]; after?: string }> {
  const prefix = value === undefined ? undefined : `${value}|`;
  const items = await table.query<Target>(partition(familyOf(index), shard), { prefix, after, limit });
  return { targets: items.map(({ data }) => data), after: items.length < limit ? undefined : items.at(-1)?.sk };
}
