// The kinds that are few, seldom change, and are read for nearly every event: DaemonSets and what goes with them.
import { randomUUID } from 'node:crypto';
import type { Controls } from '../model/controls.ts';
import type { Key, Kind } from '../model/kinds.ts';
import { catalogVersionItem } from './controls.ts';
import { INDEXES } from './lookups.ts';
import { loadBy } from './objects.ts';
import type { Table } from './table.ts';

type CatalogKind = (typeof INDEXES.catalog)[number];

/** What this process last read, and the catalog's version as it was read before that. */
let known = { version: '', lists: new Map<string, unknown>() };

/** `watch` calls this between storing objects and publishing their events, so no event finds an older catalog. */
export async function markChanged(table: Table, kind: Kind): Promise<void> {
  if (![...INDEXES.catalog, ...INDEXES.revisions].some((each) => each === kind)) return;
  await catalogVersionItem.update(table, 'catalogVersion', () => randomUUID());
}

/** The version comes with the controls, which every handler reads anyway. While it stands, a list is not read again. */
async function unlessKnown<T>({ catalogVersion: version }: Controls, name: string, load: () => Promise<T>): Promise<T> {
  if (!version) return load();
  if (known.version !== version) known = { version, lists: new Map() };
  const { lists } = known;
  if (!lists.has(name)) lists.set(name, await load());
  return lists.get(name) as T;
}

/** Every object of a kind, at least as new as `controls`. The list is shared, and must not be changed. */
export const loadCatalog = <K extends CatalogKind>(table: Table, kind: K, controls?: Controls) => {
  const load = () => loadBy(table, kind, 'catalog', kind);
  return controls ? unlessKnown(controls, kind, load) : load();
};

export const loadRevisions = (table: Table, daemonSet: Key, controls: Controls) =>
  unlessKnown(controls, daemonSet, () => loadBy(table, 'ControllerRevision', 'revisions', daemonSet));
