import type {
  Cluster,
  ListOptions,
  Page,
  PatchOptions,
  PodRef,
  WatchEvent,
  WatchOptions,
} from '../../../shared/cluster/cluster.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { sameData } from '../../../shared/model/collections.ts';
import { InputError } from '../../../shared/model/errors.ts';
import { valueAt } from '../../../shared/model/json.ts';
import {
  API,
  type ApiKind,
  apiVersionsOf,
  type Key,
  keyOf,
  knownKind,
  type ObjectRef,
  type RawObject,
  type Ref,
} from '../../../shared/model/kinds.ts';
import { type Clock, formatTime } from '../../../shared/model/time.ts';
import { CustomObjects, refTo } from './custom-objects.ts';
import { isCustom, withDefaults } from './defaults.ts';
import { isReleased, spendBudget, terminating, withEvictionCondition } from './disruption.ts';
import { copy } from './json.ts';
import { Listings } from './listing.ts';
import { patched } from './patching.ts';
import { alreadyExists, conflict, invalid, notFound, notServed } from './refusals.ts';
import { type ChangeListener, Store } from './store.ts';
import { follow } from './watching.ts';

export interface MemoryClusterOptions {
  /** How many changes of each kind a watch can always catch up on. Default: 50,000. */
  history?: number;
  /** A real server may never send one. Default: true. */
  bookmarks?: boolean;
  /** `get`, `list`, `watch` and `onChange` give the stored objects themselves, which must not be changed. Default: false. */
  shared?: boolean;
}

const KINDS = Object.keys(API) as ApiKind[];

const namespaceFor = (kind: ApiKind, ref: Ref) => (API[kind].namespaced ? ref.namespace || 'default' : undefined);
const keyFor = (kind: ApiKind, ref: Ref): Key => keyOf({ namespace: namespaceFor(kind, ref), name: ref.name });

/**
 * An API server in memory, on a given clock. It has no controllers and no kubelet, does not validate specs, and does
 * not convert between versions. The synchronous methods are for playing the cluster's other actors.
 */
export class MemoryCluster implements Cluster {
  readonly #store: Store;
  readonly #listings: Listings;
  readonly #served = new Map<ApiKind, string | undefined>();
  readonly #custom = new CustomObjects();
  #created = 0;

  constructor(
    private readonly clock: Clock,
    private readonly options: MemoryClusterOptions = {},
  ) {
    this.#store = new Store(options.history ?? 50_000);
    this.#listings = new Listings(this.#store, clock, options.shared);
    for (const kind of KINDS) if (!isCustom(kind)) this.serve(kind, apiVersionsOf(kind)[0]);
  }

  /**
   * Creates an object or replaces it whole, status included. One that brings another UID is another object: the old
   * one is deleted first.
   * @throws InputError for a kind that Drover does not know, unless its CustomResourceDefinition was applied.
   */
  apply(object: RawObject): RawObject {
    const kind = KINDS.find((known) => known === object.kind);
    if (object.kind === 'CustomResourceDefinition') {
      this.#custom.define(object);
      return object;
    }
    if (!kind && this.#custom.serves(refTo(object))) return this.#custom.put(object);
    if (!kind) throw new InputError(`the simulated cluster has no kind "${object.kind}"; it has ${KINDS.join(', ')}`);
    if (!this.#served.has(kind)) this.serve(kind, object.apiVersion ?? apiVersionsOf(kind)[0]);
    const old = this.#store.get(kind, keyFor(kind, object.metadata));
    if (old && object.metadata.uid && object.metadata.uid !== old.metadata.uid) this.remove(kind, old.metadata);
    return copy(this.#write(kind, object));
  }

  /** Removes an object at once, whatever its grace period and finalizers. */
  remove(kind: ApiKind, ref: Ref): void {
    this.#store.delete(kind, keyFor(kind, ref));
  }

  find(kind: ApiKind, ref: Ref): RawObject | undefined {
    const object = this.#store.get(kind, keyFor(kind, ref));
    return object && copy(object);
  }

  /** The stored object itself, which must not be changed. */
  peek(kind: ApiKind, ref: Ref): Readonly<RawObject> | undefined {
    return this.#store.get(kind, keyFor(kind, ref));
  }

  /** The stored objects themselves, which must not be changed. */
  select(kind: ApiKind, wanted: (object: RawObject) => boolean): Readonly<RawObject>[] {
    return this.#store.select(kind, wanted);
  }

  /** Calls `listener` with each object of a kind, and then with each change. It must not change what it is given. */
  follow(kind: ApiKind, listener: (object: Readonly<RawObject>, exists: boolean) => void): void {
    this.#store.subscribe((changed, { type, object }) => changed === kind && listener(object, type !== 'DELETED'));
    for (const object of this.select(kind, () => true)) listener(object, true);
  }

  /** Those with this `spec.nodeName`. */
  onNode(kind: ApiKind, nodeName: string): RawObject[] {
    return copy(this.#store.select(kind, () => true, nodeName));
  }

  /** In key order. */
  all(kind: ApiKind): RawObject[] {
    return copy(this.#store.select(kind, () => true));
  }

  /** Serves a kind, or with `undefined` stops serving it. Its objects are kept, and open watches run to their end. */
  serve(kind: ApiKind, apiVersion: string | undefined): void {
    this.#served.set(kind, apiVersion);
  }

  /** Forgets history: every version and continue token handed out so far gets a 410. Open watches go on. */
  compact(): void {
    this.#store.forget(KINDS);
    this.#listings.forget();
  }

  /** Gives a function that restores etcd to this moment, with its versions. */
  backUp(): () => void {
    const restore = this.#store.backUp();
    return () => {
      this.#listings.forget();
      restore();
    };
  }

  /** Calls `listener` as each change is made, in order. It may make changes of its own. Returns a way to stop. */
  onChange(listener: ChangeListener, kinds = KINDS): () => void {
    return this.#store.subscribe(
      (kind, event) => kinds.includes(kind) && listener(kind, this.options.shared ? event : copy(event)),
    );
  }

  async discover(kind: ApiKind): Promise<string | undefined> {
    return this.#served.get(kind);
  }

  async list(kind: ApiKind, options: ListOptions = {}): Promise<Page> {
    this.#requireServed(kind);
    return this.#listings.page(kind, options);
  }

  async *watch(kind: ApiKind, options: WatchOptions): AsyncGenerator<WatchEvent[]> {
    if (options.signal.aborted) return;
    this.#requireServed(kind);
    const { bookmarks = true, shared } = this.options;
    for await (const batch of follow({ store: this.#store, clock: this.clock, bookmarks }, kind, options))
      yield shared ? batch : copy(batch);
  }

  async get(kind: ApiKind, ref: Ref): Promise<RawObject | undefined> {
    if (!this.#served.get(kind)) return undefined;
    return this.options.shared ? this.peek(kind, ref) : this.find(kind, ref);
  }

  async create(kind: ApiKind, object: RawObject): Promise<RawObject> {
    this.#requireServed(kind);
    const { uid, generation, creationTimestamp, deletionTimestamp, ...metadata } = object.metadata;
    if (!metadata.name && metadata.generateName) metadata.name = `${metadata.generateName}${this.#created + 1}`;
    if (!metadata.name) {
      throw invalid(
        kind,
        '',
        'metadata.name',
        'FieldValueRequired',
        'Required value: name or generateName is required',
      );
    }
    if (this.#store.get(kind, keyFor(kind, metadata))) throw alreadyExists(kind, metadata.name);
    // A kubelet registers its Node with a status; every other kind starts without one.
    const status = kind === 'Node' ? object.status : undefined;
    return copy(this.#write(kind, { ...object, apiVersion: undefined, metadata, status }));
  }

  async patch(kind: ApiKind, ref: Ref, patch: object, options: PatchOptions): Promise<RawObject> {
    return copy(this.#write(kind, patched(kind, this.#require(kind, ref), patch, options)));
  }

  async deletePod(ref: PodRef): Promise<void> {
    this.#delete(this.#requirePod(ref));
  }

  async evictPod(ref: PodRef): Promise<void> {
    const now = this.clock.now();
    const pod = this.#require('Pod', ref);
    const nearby = (budget: RawObject) => budget.metadata.namespace === pod.metadata.namespace;
    const spent = spendBudget(pod, this.#store.select('PodDisruptionBudget', nearby), now);
    // The real server, too, spends the budget before it looks at the UID.
    if (spent) this.#write('PodDisruptionBudget', spent);
    this.#write('Pod', withEvictionCondition(this.#requirePod(ref), now));
    this.#delete(pod);
  }

  async getObject(ref: ObjectRef): Promise<RawObject | undefined> {
    return this.#findAny(ref);
  }

  async createObject(object: RawObject): Promise<RawObject> {
    const kind = knownKind(refTo(object));
    return kind ? this.create(kind, object) : this.#custom.create(object);
  }

  async deleteObject(ref: ObjectRef & { uid: string }): Promise<void> {
    const [kind, object] = [knownKind(ref), this.#findAny(ref)];
    if (!object) throw new ApiError(404, `${ref.kind} "${ref.name}" not found`);
    if (object.metadata.uid !== ref.uid) throw new ApiError(409, `${ref.kind} "${ref.name}" has another UID`);
    object.metadata.deletionTimestamp ??= formatTime(this.clock.now());
    if (!kind) this.#custom.put(object);
    else if (valueAt(object.metadata, ['finalizers', 0])) this.#store.put(kind, object);
    else this.remove(kind, ref);
  }

  #findAny(ref: ObjectRef): RawObject | undefined {
    const kind = knownKind(ref);
    return kind ? this.find(kind, ref) : this.#custom.find(ref);
  }

  /** Reads the pod afresh at each step, since a listener may have changed or removed it. */
  #delete({ metadata }: RawObject): void {
    const current = () => {
      const pod = this.#store.get('Pod', keyOf(metadata));
      return pod?.metadata.uid === metadata.uid ? pod : undefined;
    };
    const before = current();
    if (before && !before.metadata.deletionTimestamp) this.#store.put('Pod', terminating(before, this.clock.now()));
    const after = current();
    if (after && isReleased(after)) this.remove('Pod', metadata);
  }

  #write(kind: ApiKind, given: RawObject): RawObject {
    const old = this.#store.get(kind, keyFor(kind, given.metadata));
    if (!old) this.#created++;
    const uid =
      old?.metadata.uid || given.metadata.uid || `00000000-0000-4000-8000-${String(this.#created).padStart(12, '0')}`;
    const metadata = { ...given.metadata, namespace: namespaceFor(kind, given.metadata), uid };
    const apiVersion = given.apiVersion ?? this.#served.get(kind);
    const object = withDefaults(kind, { ...given, apiVersion, kind, metadata }, old, this.clock.now());
    if (old && sameData(old, object)) return old;
    if (!old || !isReleased(object)) return this.#store.put(kind, object);
    this.remove(kind, metadata);
    return object;
  }

  #requireServed(kind: ApiKind): void {
    if (!this.#served.get(kind)) throw notServed();
  }

  #require(kind: ApiKind, ref: Ref): RawObject {
    this.#requireServed(kind);
    const object = this.#store.get(kind, keyFor(kind, ref));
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
