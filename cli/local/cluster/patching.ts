import type { PatchOptions } from '../../../shared/cluster/cluster.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { isRecord, type Json } from '../../../shared/model/json.ts';
import type { ApiKind, RawObject } from '../../../shared/model/kinds.ts';
import { copy, hasStatusSubresource, isCustom } from './defaults.ts';
import { conflict, invalid, notServed } from './refusals.ts';

/** What a patch makes of an object. Status is written through its subresource, and only there. */
export function patched(kind: ApiKind, old: RawObject, patch: object, { type, subresource }: PatchOptions): RawObject {
  if (subresource && !hasStatusSubresource(kind)) throw notServed();
  const next = merge(old, copy(patch), type === 'strategic') as RawObject;
  const { name, namespace, uid, resourceVersion } = old.metadata;
  if (next.metadata.name !== name || next.metadata.namespace !== namespace) {
    throw new ApiError(400, `the name of the object does not match the name on the URL (${name})`);
  }
  if (next.metadata.resourceVersion && next.metadata.resourceVersion !== resourceVersion) {
    const cause = 'the object has been modified; please apply your changes to the latest version and try again';
    throw conflict(kind, name, cause);
  }
  if (next.metadata.uid && next.metadata.uid !== uid) {
    const message = `Invalid value: "${next.metadata.uid}": field is immutable`;
    throw invalid(kind, name, 'metadata.uid', 'FieldValueInvalid', message);
  }
  if (!subresource) return { ...next, status: old.status };
  return isCustom(kind) || kind === 'ResourceClaim' ? { ...old, status: next.status } : { ...next, spec: old.spec };
}

/** RFC 7386. Of the lists that a strategic patch merges by key, Drover only writes conditions. */
function merge(old: unknown, patch: unknown, strategic: boolean): unknown {
  if (!isRecord(patch)) return patch;
  const fields = new Map(Object.entries(isRecord(old) ? old : {}));
  for (const [field, value] of Object.entries(patch)) {
    if (strategic && field.startsWith('$')) continue;
    if (value === null) fields.delete(field);
    else if (strategic && field === 'conditions' && Array.isArray(value)) {
      fields.set(field, mergeConditions(fields.get(field), value.filter(isRecord)));
    } else fields.set(field, merge(fields.get(field), value, strategic));
  }
  return Object.fromEntries(fields);
}

function mergeConditions(old: unknown, changes: Json[]): unknown[] {
  const conditions = Array.isArray(old) ? old.filter(isRecord) : [];
  const byType = new Map<unknown, unknown>(conditions.map((condition) => [condition.type, condition]));
  for (const change of changes) {
    if (change.$patch === 'delete') byType.delete(change.type);
    else byType.set(change.type, merge(byType.get(change.type), change, true));
  }
  return [...byType.values()];
}
