import { copy, isCustom } from '../../../cli/local/cluster/defaults.ts';
import { API_KINDS, MemoryCluster } from '../../../cli/local/cluster/memory-cluster.ts';
import { invalid } from '../../../cli/local/cluster/refusals.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { knownKind } from '../../../shared/model/kinds.ts';
import { formatTime } from '../../../shared/model/time.ts';
import { CustomObjects, refTo } from './custom-objects.ts';
import { Listings } from './listing.ts';
import { RestorableStore } from './restorable-store.ts';
import { follow } from './watching.ts';

/**
 * The simulator's cluster, with what else a real server does: it shares no object with its callers, refuses bad
 * requests, sends bookmarks, ends watches, expires tokens, serves only defined kinds, and can be compacted or restored.
 */
export class TestCluster extends MemoryCluster {
  readonly #listings: Listings;
  readonly #custom = new CustomObjects();

  /** `history` is how many changes of each kind a watch can always catch up on. */
  constructor(clock, { history } = {}) {
    super(clock, new RestorableStore(history));
    this.#listings = new Listings(this.store, clock);
  }

  apply(object) {
    if (API_KINDS.includes(object.kind)) return super.apply(object);
    if (object.kind === 'CustomResourceDefinition') {
      this.#custom.define(object);
      return object;
    }
    if (this.#custom.serves(refTo(object))) return this.#custom.put(object);
    throw new Error(`the cluster has no kind "${object.kind}"; it has ${API_KINDS.join(', ')}`);
  }

  find(kind, ref) {
    const object = this.peek(kind, ref);
    return object && copy(object);
  }

  /** In key order. */
  all(kind) {
    return copy(this.select(kind));
  }

  onChange(listener, kinds = API_KINDS) {
    return super.onChange((kind, event) => kinds.includes(kind) && listener(kind, copy(event)));
  }

  /** Forgets history: every version and continue token handed out so far gets a 410. Open watches go on. */
  compact() {
    this.store.forget(API_KINDS);
    this.#listings.forget();
  }

  /** Gives a function that restores etcd to this moment, with its versions. */
  backUp() {
    const restore = this.store.backUp();
    return () => {
      this.#listings.forget();
      restore();
    };
  }

  async list(kind, options = {}) {
    this.requireServed(kind);
    return this.#listings.page(kind, options);
  }

  async *watch(kind, options) {
    if (options.signal.aborted) return;
    this.requireServed(kind);
    for await (const batch of follow({ store: this.store, clock: this.clock }, kind, options)) yield copy(batch);
  }

  async get(kind, ref) {
    return this.served.get(kind) ? this.find(kind, ref) : undefined;
  }

  create(kind, object) {
    const { name, generateName } = object.metadata;
    if (name) return super.create(kind, object);
    if (generateName)
      return super.create(kind, {
        ...object,
        metadata: { ...object.metadata, name: `${generateName}${this.store.version}` },
      });
    const message = 'Required value: name or generateName is required';
    return Promise.reject(invalid(kind, '', 'metadata.name', 'FieldValueRequired', message));
  }

  patch(kind, ref, patch, options) {
    if (options.type !== 'strategic' || !isCustom(kind)) return super.patch(kind, ref, patch, options);
    return Promise.reject(new ApiError(415, 'the body of the request was in an unknown format'));
  }

  async getObject(ref) {
    const kind = knownKind(ref);
    return kind ? this.find(kind, ref) : this.#custom.find(ref);
  }

  async createObject(object) {
    const kind = knownKind(object);
    return kind ? this.create(kind, object) : this.#custom.create(object);
  }

  deleteObject(ref) {
    return knownKind(ref) ? super.deleteObject(ref) : this.#deleteCustom(ref);
  }

  async #deleteCustom(ref) {
    const object = this.#custom.find(ref);
    if (!object) throw new ApiError(404, `${ref.kind} "${ref.name}" not found`);
    if (object.metadata.uid !== ref.uid) throw new ApiError(409, `${ref.kind} "${ref.name}" has another UID`);
    object.metadata.deletionTimestamp ??= formatTime(this.clock.now());
    this.#custom.put(object);
  }

  write(kind, given) {
    return copy(super.write(kind, given));
  }
}
