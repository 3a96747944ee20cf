import type {
  Cluster,
  ListOptions,
  Page,
  PatchOptions,
  PodRef,
  WatchOptions,
} from '../../../shared/cluster/cluster.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { sameData } from '../../../shared/model/collections.ts';
import { valueAt } from '../../../shared/model/json.ts';
import {
  API,
  type ApiKind,
  apiVersionsOf,
  keyOf,
  knownKind,
  type ObjectRef,
  type RawObject,
  type Ref,
} from '../../../shared/model/kinds.ts';
import { type Clock, formatTime } from '../../../shared/model/time.ts';
import { isCustom, withDefaults } from './defaults.ts';
import { covers, isReleased, spendBudget, terminating, withEvictionCondition } from './disruption.ts';
import { patched } from './patching.ts';
import { alreadyExists, conflict, notFound, notServed } from './refusals.ts';
import { selectedBy } from './selecting.ts';
import { type ChangeListener, Store } from './store.ts';

export const API_KINDS = Object.keys(API) as ApiKind[];

const namespaceFor = (kind: ApiKind, ref: Ref) => (API[kind].namespaced ? ref.namespace || 'default' : undefined);
const keyFor = (kind: ApiKind, ref: Ref) => keyOf({ namespace: namespaceFor(kind, ref), name: ref.name });
const foreignKey = (kind: string | undefined, ref: Ref) => `${kind} ${keyOf(ref)}`;

/**
 * A simulation's API server. It has no controllers, does not validate specs, and does not convert between versions.
 * It hands out the stored objects themselves, which must not be changed. The synchronous methods are for playing the
 * cluster's other actors.
 */
export class MemoryCluster implements Cluster {
  protected readonly served = new Map<ApiKind, string | undefined>();
  /** The objects of kinds that Drover does not know, such as remediations. They cannot be listed or watched. */
  readonly #foreign = new Map<string, RawObject>();
  /** What is left of each open listing, by its continue token. */
  readonly #unread = new Map<string | undefined, Page>();
  #pages = 0;
  #created = 0;

  constructor(
    protected readonly clock: Clock,
    protected readonly store = new Store(),
  ) {
    for (const kind of API_KINDS) if (!isCustom(kind)) this.serve(kind, apiVersionsOf(kind)[0]);
  }

  /** Creates an object or replaces it whole, status included. If it brings another UID, the old one is deleted first. */
  apply(object: RawObject): RawObject {
    const kind = API_KINDS.find((known) => known === object.kind);
    if (!kind) {
      this.#foreign.set(foreignKey(object.kind, object.metadata), object);
      return object;
    }
    if (!this.served.has(kind)) this.serve(kind, object.apiVersion ?? apiVersionsOf(kind)[0]);
    if (object.metadata.uid && !this.current(kind, object.metadata)) this.remove(kind, object.metadata);
    return this.write(kind, object);
  }

  /** Removes an object at once, whatever its grace period and finalizers. */
  remove(kind: ApiKind, ref: Ref): void {
    this.store.delete(kind, keyFor(kind, ref));
  }

  peek(kind: ApiKind, ref: Ref): Readonly<RawObject> | undefined {
    return this.store.get(kind, keyFor(kind, ref));
  }

  /** An object as it is now. Undefined if it has gone, even if another has taken its name. */
  current(kind: ApiKind, ref: Ref & { uid?: string }): Readonly<RawObject> | undefined {
    const object = this.peek(kind, ref);
    return object?.metadata.uid === ref.uid ? object : undefined;
  }

  /** In key order. */
  select(kind: ApiKind, wanted: (object: RawObject) => boolean = () => true): Readonly<RawObject>[] {
    return this.store.select(kind, wanted);
  }

  /** Those with this `spec.nodeName`. */
  onNode(kind: ApiKind, nodeName: string): Readonly<RawObject>[] {
    return this.store.select(kind, () => true, nodeName);
  }

  /** Calls `listener` as each change is made, in order. It may make changes of its own. Returns a way to stop. */
  onChange(listener: ChangeListener): () => void {
    return this.store.subscribe(listener);
  }

  /** Calls `listener` with each object of a kind, and then with each change. */
  follow(kind: ApiKind, listener: (object: Readonly<RawObject>, exists: boolean) => void): void {
    this.store.subscribe((changed, { type, object }) => changed === kind && listener(object, type !== 'DELETED'));
    for (const object of this.select(kind)) listener(object, true);
  }

  /** Serves a kind, or with `undefined` stops serving it. Its objects are kept, and open watches go on. */
  serve(kind: ApiKind, apiVersion: string | undefined): void {
    this.served.set(kind, apiVersion);
  }

  async discover(kind: ApiKind): Promise<string | undefined> {
    return this.served.get(kind);
  }

  async list(kind: ApiKind, options: ListOptions = {}): Promise<Page> {
    this.requireServed(kind);
    const page = this.#unread.get(options.continue) ?? {
      items: selectedBy(this.store, kind, options),
      resourceVersion: String(this.store.version),
    };
    this.#unread.delete(options.continue);
    const rest = page.items.splice(options.limit ?? Infinity);
    if (rest.length === 0) return page;
    const token = String(++this.#pages);
    this.#unread.set(token, { ...page, items: rest });
    return { ...page, continue: token };
  }

  /** Sends no bookmarks and never times out, so it costs nothing while the cluster is still. */
  async *watch(kind: ApiKind, { resourceVersion, signal }: WatchOptions) {
    const pending = this.store.changesAfter(kind, Number(resourceVersion));
    let wake = () => {};
    const unsubscribe = this.store.subscribe((changed, event) => {
      if (changed !== kind) return;
      pending.push(event);
      wake();
    });
    signal.addEventListener('abort', () => wake());
    try {
      while (!signal.aborted) {
        if (pending.length > 0) yield pending.splice(0);
        else
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
      }
    } finally {
      unsubscribe();
    }
  }

  async get(kind: ApiKind, ref: Ref): Promise<RawObject | undefined> {
    return this.peek(kind, ref);
  }

  async create(kind: ApiKind, object: RawObject): Promise<RawObject> {
    this.requireServed(kind);
    const { uid, generation, creationTimestamp, deletionTimestamp, ...metadata } = object.metadata;
    if (this.peek(kind, metadata)) throw alreadyExists(kind, metadata.name);
    return this.write(kind, { ...object, apiVersion: undefined, metadata, status: undefined });
  }

  async patch(kind: ApiKind, ref: Ref, patch: object, options: PatchOptions): Promise<RawObject> {
    return this.write(kind, patched(kind, this.#require(kind, ref), patch, options));
  }

  async deletePod(ref: PodRef): Promise<void> {
    this.#delete(this.#requirePod(ref));
  }

  async evictPod(ref: PodRef): Promise<void> {
    const now = this.clock.now();
    const pod = this.#require('Pod', ref);
    const spent = spendBudget(
      pod,
      this.select('PodDisruptionBudget', (budget) => covers(budget, pod)),
      now,
    );
    // The real server, too, spends the budget before it looks at the UID.
    if (spent) this.write('PodDisruptionBudget', spent);
    this.write('Pod', withEvictionCondition(this.#requirePod(ref), now));
    this.#delete(pod);
  }

  async getObject(ref: ObjectRef): Promise<RawObject | undefined> {
    const kind = knownKind(ref);
    return kind ? this.peek(kind, ref) : this.#foreign.get(foreignKey(ref.kind, ref));
  }

  async createObject(object: RawObject & Omit<ObjectRef, keyof Ref>): Promise<RawObject> {
    const kind = knownKind(object);
    return kind ? this.create(kind, object) : this.apply(object);
  }

  async deleteObject(ref: ObjectRef & { uid: string }): Promise<void> {
    const kind = knownKind(ref);
    if (!kind) return void this.#foreign.delete(foreignKey(ref.kind, ref));
    const object = this.#require(kind, ref);
    if (object.metadata.uid !== ref.uid) throw new ApiError(409, `${kind} "${ref.name}" has another UID`);
    const metadata = { deletionTimestamp: formatTime(this.clock.now()), ...object.metadata };
    if (valueAt(metadata, ['finalizers', 0])) this.store.put(kind, { ...object, metadata });
    else this.remove(kind, ref);
  }

  /** Reads the pod afresh at each step, since a listener may have changed or removed it. */
  #delete({ metadata }: RawObject): void {
    const before = this.current('Pod', metadata);
    if (before && !before.metadata.deletionTimestamp) this.store.put('Pod', terminating(before, this.clock.now()));
    const after = this.current('Pod', metadata);
    if (after && isReleased(after)) this.remove('Pod', metadata);
  }

  protected write(kind: ApiKind, given: RawObject): RawObject {
    const old = this.peek(kind, given.metadata);
    if (!old) this.#created++;
    const uid =
      old?.metadata.uid || given.metadata.uid || `00000000-0000-4000-8000-${String(this.#created).padStart(12, '0')}`;
    const metadata = { ...given.metadata, namespace: namespaceFor(kind, given.metadata), uid };
    const apiVersion = given.apiVersion ?? this.served.get(kind);
    const object = withDefaults(kind, { ...given, apiVersion, kind, metadata }, old, this.clock.now());
    if (old && sameData(old, object)) return old;
    if (!old || !isReleased(object)) return this.store.put(kind, object);
    this.remove(kind, metadata);
    return object;
  }

  protected requireServed(kind: ApiKind): void {
    if (!this.served.get(kind)) throw notServed();
  }

  #require(kind: ApiKind, ref: Ref): RawObject {
    this.requireServed(kind);
    const object = this.peek(kind, ref);
    if (!object) throw notFound(kind, ref.name);
    return object;
  }

  #requirePod(ref: PodRef): RawObject {
    const pod = this.#require('Pod', ref);
    if (pod.metadata.uid === ref.uid) return pod;
    const cause = `the UID in the precondition (${ref.uid}) does not match the UID in record (${pod.metadata.uid})`;
    throw conflict('Pod', ref.name, `${cause}. The object might have been deleted and then recreated`);
  }
}
