import { copy } from '../../../cli/local/cluster/defaults.ts';
import { notServed } from '../../../cli/local/cluster/refusals.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { valueAt } from '../../../shared/model/json.ts';
import type { ObjectRef, RawObject } from '../../../shared/model/kinds.ts';

export const refTo = ({ apiVersion = '', kind = '', metadata: { name, namespace } }: RawObject): ObjectRef => ({
  apiVersion,
  kind,
  name,
  namespace,
});

const typeOf = ({ apiVersion, kind }: ObjectRef) => `${apiVersion.split('/')[0]}/${kind}`;

/** The objects of kinds that only a CustomResourceDefinition makes known. They cannot be listed or watched. */
export class CustomObjects {
  readonly #namespaced = new Map<string, boolean>();
  readonly #objects = new Map<string, RawObject>();
  #created = 0;

  define({ spec }: RawObject): void {
    const [group, kind, scope] = [['group'], ['names', 'kind'], ['scope']].map((path) => valueAt(spec, path));
    this.#namespaced.set(`${group}/${kind}`, scope === 'Namespaced');
  }

  serves(ref: ObjectRef): boolean {
    return this.#namespaced.has(typeOf(ref));
  }

  find(ref: ObjectRef): RawObject | undefined {
    const object = this.#objects.get(this.#keyOf(ref));
    return object && copy(object);
  }

  create(object: RawObject): RawObject {
    const ref = refTo(object);
    if (!this.serves(ref)) throw notServed();
    if (this.find(ref)) throw new ApiError(409, `${ref.kind} "${ref.name}" already exists`);
    return this.put(object);
  }

  /** One that is being deleted goes with its last finalizer. */
  put(given: RawObject): RawObject {
    const ref = refTo(given);
    const old = this.find(ref)?.metadata;
    const uid = old?.uid ?? `custom-${++this.#created}`;
    const deletionTimestamp = old?.deletionTimestamp ?? given.metadata.deletionTimestamp;
    const metadata = { ...given.metadata, namespace: this.#namespaceOf(ref), uid, deletionTimestamp };
    const object = copy({ ...given, metadata });
    if (deletionTimestamp && !valueAt(metadata, ['finalizers', 0])) this.#objects.delete(this.#keyOf(ref));
    else this.#objects.set(this.#keyOf(ref), object);
    return copy(object);
  }

  #namespaceOf(ref: ObjectRef): string | undefined {
    return this.#namespaced.get(typeOf(ref)) ? ref.namespace || 'default' : undefined;
  }

  #keyOf(ref: ObjectRef): string {
    return [typeOf(ref), this.#namespaceOf(ref), ref.name].join(' ');
  }
}
