import { InputError } from '../../shared/model/errors.ts';
import { valueAt } from '../../shared/model/json.ts';
import { KINDS, type Kind, keyOf, WORKLOAD_KINDS } from '../../shared/model/kinds.ts';
import { formatPath, InvalidObjectError, type Snapshot, trim } from '../../shared/model/objects/parse.ts';
import { apiKindOf, type InputObject } from './dump/unpack.ts';
import { LIMITS, overLimit, valuesIn } from './limits.ts';

function trimmed(kind: Kind, { raw, where }: InputObject) {
  if (valuesIn(raw) > LIMITS.checkedValues) {
    throw new InputError(`${where()}: ${kind}: ${overLimit(LIMITS.checkedValues, 'values in one object')}`);
  }
  try {
    return trim(kind, raw);
  } catch (error) {
    if (!(error instanceof InvalidObjectError)) throw error;
    const { path, message } = error;
    const { name, namespace } = raw.metadata;
    const object =
      typeof name === 'string' ? keyOf({ name, namespace: typeof namespace === 'string' ? namespace : '' }) : '';
    const problem = valueAt(raw, path) === undefined ? `${formatPath(path)} is missing` : message;
    throw new InputError(`${where(path)}: ${`${kind} ${object}`.trim()}: ${problem}`, { cause: error });
  }
}

/**
 * Checks and trims the objects of the kinds that the engine reads.
 * @throws InputError that names the line, the object and the field
 */
export function snapshotOf(objects: Iterable<InputObject>): Snapshot {
  const byKind = new Map<string | undefined, unknown[]>([...KINDS, ...WORKLOAD_KINDS].map((kind) => [kind, []]));
  for (const object of objects) {
    const kind = apiKindOf(object.raw);
    // A manifest with generateName is no running pod's Job.
    if (kind === 'Job' && !object.raw.metadata.name) continue;
    byKind.get(kind)?.push(trimmed(kind as Kind, object));
  }
  return Object.fromEntries(byKind) as Snapshot;
}
