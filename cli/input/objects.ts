import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { compareText } from '../../shared/model/collections.ts';
import { InputError } from '../../shared/model/errors.ts';
import { documentsOf } from './dump/documents.ts';
import { type InputObject, identityOf, type OpenListings, unpack } from './dump/unpack.ts';
import { checkCount, checkObjectCount, LIMITS, valuesIn } from './limits.ts';
import { readSource, type Source, STDIN, unreadable } from './source.ts';

type Warn = (message: string) => void;

const MANIFEST_NAME = /\.(ya?ml|json|jsonl|ndjson)$/i;

/** The YAML and JSON files in a folder and below it, by name. Hidden ones belong to editors and version control. */
async function filesUnder(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => compareText(a.name, b.name))) {
    if (entry.name.startsWith('.')) continue;
    if (entry.isDirectory()) files.push(...(await filesUnder(join(folder, entry.name))));
    else if (MANIFEST_NAME.test(entry.name)) files.push(join(folder, entry.name));
  }
  return files;
}

async function filesAt(path: string): Promise<string[]> {
  if (path === '') throw new InputError('a file name is empty');
  try {
    if (path === STDIN || !(await stat(path)).isDirectory()) return [path];
    const files = await filesUnder(path);
    if (files.length === 0) throw new InputError(`${path}: holds no .yaml, .yml or .json file; name the files instead`);
    return files;
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** An applied DaemonSet keeps its UID, and with it its pods, whatever the manifest says. */
function replacement(earlier: InputObject, later: InputObject): InputObject {
  const { uid } = earlier.raw.metadata;
  const raw =
    later.raw.kind === 'DaemonSet' && uid ? { ...later.raw, metadata: { ...later.raw.metadata, uid } } : later.raw;
  return { ...later, raw, replaces: earlier.replaces ?? earlier };
}

/** Of objects with the same kind, namespace and name, keeps the last, in the place of the first. */
export function latest(objects: Iterable<InputObject>): InputObject[] {
  const kept = new Map<unknown, InputObject>();
  for (const object of objects) {
    const identity = identityOf(object.raw) ?? object;
    const earlier = kept.get(identity);
    kept.set(identity, earlier ? replacement(earlier, object) : object);
  }
  return [...kept.values()];
}

export function objectsOf(sources: Source[], warn?: Warn): InputObject[] {
  const open: OpenListings = new Map();
  const objects: InputObject[] = [];
  let values = 0;
  for (const source of sources) {
    const countValues = (parsed: unknown[]) => {
      values += valuesIn(parsed);
      checkCount(source.name, values, LIMITS.dumps.values, 'values in all dumps');
    };
    let empty = true;
    for (const { value, where } of documentsOf(source, countValues)) {
      empty = false;
      for (const object of unpack(value, where, open)) {
        object.file = source.name;
        objects.push(object);
        checkObjectCount(source.name, objects.length);
      }
    }
    // kubectl prints an empty List when it finds nothing, and nothing at all when it fails.
    if (empty) warn?.(`${source.name} is empty; did the command that wrote it fail?`);
  }
  const [unfinished] = open.values();
  if (unfinished) {
    throw new InputError(
      `${unfinished()}: this is one page of a longer list (metadata.continue is set); add the other pages, or save it with kubectl get`,
    );
  }
  return latest(objects);
}

/** Every object in files, folders and `-`, of any kind, with `kind` and `apiVersion` filled in. */
export async function readObjects(paths: readonly string[], warn?: Warn): Promise<InputObject[]> {
  const sources: Source[] = [];
  for (const path of paths) {
    for (const file of await filesAt(path)) sources.push(await readSource(file, LIMITS.dumpBytes));
  }
  return objectsOf(sources, warn);
}
