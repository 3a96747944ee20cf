import type { WatchEvent } from '../../../shared/cluster/cluster.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { compareText } from '../../../shared/model/collections.ts';
import { valueAt } from '../../../shared/model/json.ts';
import { type ApiKind, type Key, keyOf, type RawObject } from '../../../shared/model/kinds.ts';

export type ChangeListener = (kind: ApiKind, event: WatchEvent) => void;

interface Table {
  objects: Map<Key, RawObject>;
  /** By `spec.nodeName`, and by each label as `key=value`. */
  indexed: Map<unknown, Map<Key, RawObject>>;
  /** Every change after the version `forgotten`, oldest first. */
  history: WatchEvent[];
  forgotten: number;
}

const versionOf = (object: RawObject): number => Number(object.metadata.resourceVersion);
const indexesOf = (object: RawObject): unknown[] => [
  valueAt(object, ['spec', 'nodeName']) ?? '',
  ...Object.entries(object.metadata.labels ?? {}).map(([key, value]) => `${key}=${value}`),
];

/**
 * etcd's part: objects, one rising version, and recent changes. A stored object is never changed, only replaced, so
 * the history and open listings can share it.
 */
export class Store {
  version = 1;
  protected readonly tables = new Map<ApiKind, Table>();
  readonly #listeners = new Set<ChangeListener>();
  readonly #unannounced: Parameters<ChangeListener>[] = [];

  /** `historyLimit` is how many changes of each kind a watch can always catch up on. */
  constructor(private readonly historyLimit = 50_000) {}

  get(kind: ApiKind, key: Key): RawObject | undefined {
    return this.table(kind).objects.get(key);
  }

  /** In key order. With `index`, only the objects of that node or with that label are looked at. */
  select(kind: ApiKind, wanted: (object: RawObject) => boolean, index?: string): RawObject[] {
    const { objects, indexed } = this.table(kind);
    const candidates = index === undefined ? objects : (indexed.get(index) ?? []);
    return [...candidates]
      .filter(([, object]) => wanted(object))
      .sort(([a], [b]) => compareText(a, b))
      .map(([, object]) => object);
  }

  put(kind: ApiKind, object: RawObject): RawObject {
    const table = this.table(kind);
    const key = keyOf(object.metadata);
    const old = table.objects.get(key);
    const stored = this.#nextVersionOf(object);
    if (old) this.#unfile(table, old);
    this.file(table, stored);
    this.#record(kind, { type: old ? 'MODIFIED' : 'ADDED', object: stored });
    return stored;
  }

  delete(kind: ApiKind, key: Key): void {
    const table = this.table(kind);
    const old = table.objects.get(key);
    if (!old) return;
    table.objects.delete(key);
    this.#unfile(table, old);
    this.#record(kind, { type: 'DELETED', object: this.#nextVersionOf(old) });
  }

  /** @throws ApiError if some of the changes are forgotten. */
  changesAfter(kind: ApiKind, version: number): WatchEvent[] {
    const { history, forgotten } = this.table(kind);
    if (version < forgotten) throw new ApiError(410, `too old resource version: ${version} (${this.version})`);
    return history.slice(history.findLastIndex(({ object }) => versionOf(object) <= version) + 1);
  }

  subscribe(listener: ChangeListener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  protected table(kind: ApiKind): Table {
    const table = this.tables.get(kind) ?? { objects: new Map(), indexed: new Map(), history: [], forgotten: 0 };
    this.tables.set(kind, table);
    return table;
  }

  protected file({ objects, indexed }: Table, object: RawObject): void {
    const key = keyOf(object.metadata);
    objects.set(key, object);
    for (const index of indexesOf(object)) indexed.set(index, (indexed.get(index) ?? new Map()).set(key, object));
  }

  #unfile({ indexed }: Table, object: RawObject): void {
    const key = keyOf(object.metadata);
    for (const index of indexesOf(object)) indexed.get(index)?.delete(key);
  }

  #nextVersionOf(object: RawObject): RawObject {
    return Object.freeze({ ...object, metadata: { ...object.metadata, resourceVersion: String(++this.version) } });
  }

  #record(kind: ApiKind, event: WatchEvent): void {
    const table = this.table(kind);
    table.history.push(event);
    if (table.history.length >= 2 * this.historyLimit) {
      const last = table.history.splice(0, this.historyLimit).at(-1);
      if (last) table.forgotten = versionOf(last.object);
    }
    this.announce([[kind, event]]);
  }

  protected announce(changes: Parameters<ChangeListener>[]): void {
    // A listener may write. Its change waits its turn, so that every listener hears every change in order.
    if (this.#unannounced.push(...changes) > changes.length) return;
    try {
      for (const change of this.#unannounced) for (const listener of this.#listeners) listener(...change);
    } finally {
      this.#unannounced.length = 0;
    }
  }
}
