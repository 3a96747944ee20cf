import { distance } from 'fastest-levenshtein';
import { InputError } from '../../../shared/model/errors.ts';
import { isRecord, type Json } from '../../../shared/model/json.ts';
import { API, type ApiKind, apiVersionsOf, type RawObject } from '../../../shared/model/kinds.ts';
import type { Path } from '../locate.ts';
import { describeValue } from '../schema-problems.ts';

type TypedObject = RawObject & { apiVersion: string; kind: string };

/** `file:line` of a value or of one of its fields. Slow, as it parses again, so it is for messages only. */
export type Where = (path?: Path) => string;

export interface InputObject {
  raw: TypedObject;
  where: Where;
  /** Its file. Absent for an object from a cluster. */
  file?: string;
  /** The first object of the same identity, if this one was laid over it. */
  replaces?: InputObject;
}

/** The listings that have had a page but not yet their last, each with the place of its latest page. */
export type OpenListings = Map<string, Where>;

export const RIGHT_FORMAT = 'save it with kubectl get -o yaml or -o json';

/** The `apiVersion` under which the AWS CLI's descriptions travel among Kubernetes objects. */
export const AWS = 'aws-cli/v1';

/** For each kind: the field of the AWS CLI's reply that holds it, and the field that names it. */
const AWS_KINDS = [
  { kind: 'Nodegroup', reply: 'nodegroup', name: 'nodegroupName' },
  { kind: 'AutoScalingGroup', reply: 'AutoScalingGroups', name: 'AutoScalingGroupName' },
  { kind: 'InstanceType', reply: 'InstanceTypes', name: 'InstanceType' },
] as const;

export type AwsKind = (typeof AWS_KINDS)[number]['kind'];

export function inside(where: Where, steps: Path): Where {
  return (path = []) => where([...steps, ...path]);
}

const unexpected = (place: string, wanted: string, found: unknown) =>
  new InputError(`${place}: expected ${wanted}, found ${describeValue(found)}`);

const groupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
const apiOf = (kind: string) => (Object.hasOwn(API, kind) ? API[kind as ApiKind] : undefined);

/** Undefined for a kind that Drover does not know, and for one of the same name in another group, such as Kyverno's ClusterPolicy. */
export function apiKindOf({ apiVersion, kind }: Pick<TypedObject, 'apiVersion' | 'kind'>): ApiKind | undefined {
  return apiOf(kind)?.group === groupOf(apiVersion) ? (kind as ApiKind) : undefined;
}

/** Objects with the same identity replace each other. One without a name has none. */
export function identityOf(raw: TypedObject): string | undefined {
  const { name, namespace } = raw.metadata;
  if (name === undefined) return undefined;
  const kind = apiKindOf(raw);
  const scope = kind && !API[kind].namespaced ? '' : namespace || 'default';
  return `${groupOf(raw.apiVersion)}/${raw.kind}/${scope}/${name}`;
}

function textField(fields: Json, key: string, where: Where): string | undefined {
  const value = fields[key] ?? '';
  if (typeof value === 'string') return value || undefined;
  throw unexpected(`${where([key])}: ${key}`, 'a string', value);
}

/** Replies of the API server that are saved in place of a list by mistake. */
function refuseNonObjects(kind: string, value: Json, where: Where): void {
  if (kind === 'Status' && typeof value.status === 'string') {
    const said = value.message ?? value.reason ?? value.status;
    throw new InputError(`${where()}: this is a reply from the API server, not a list of objects: ${said}`);
  }
  if ((kind === 'Table' && 'columnDefinitions' in value) || kind.startsWith('PartialObjectMetadata')) {
    throw new InputError(`${where()}: a ${kind} lacks the fields needed; ${RIGHT_FORMAT}`);
  }
}

/** Unknown kinds are skipped, so a typo in a hand-written rule would give an empty plan that looks like good news. */
function refuseMisspellings(kind: string, apiVersion: string, where: Where): void {
  if (apiKindOf({ apiVersion, kind })) return;
  const group = groupOf(apiVersion);
  const expected = apiOf(kind)?.group;
  if (expected && (group === '' || distance(group.toLowerCase(), expected) <= 2)) {
    throw unexpected(`${where(['apiVersion'])}: apiVersion`, `${expected}/VERSION for a ${kind}`, apiVersion);
  }
  const spelling = kind.normalize('NFKC').toLowerCase();
  for (const [known, api] of Object.entries(API)) {
    if (api.group !== group || distance(spelling, known.toLowerCase()) > 1) continue;
    throw new InputError(`${where(['kind'])}: unknown kind ${describeValue(kind)}; did you mean "${known}"?`);
  }
}

function objectOf(value: Json, kind: string, stated: string | undefined, where: Where): InputObject {
  const apiVersion = stated ?? (apiOf(kind) && apiVersionsOf(kind as ApiKind)[0]) ?? '';
  refuseMisspellings(kind, apiVersion, where);
  const metadata = value.metadata ?? {};
  if (!isRecord(metadata)) {
    throw unexpected(`${where(['metadata'])}: ${kind}: metadata`, 'a mapping', metadata);
  }
  return { raw: { ...value, apiVersion, kind, metadata } as TypedObject, where };
}

/** The AWS CLI's descriptions need no kind. Each gets one and a name, so that a later one replaces it as with any object. */
function* unpackAwsReply(value: Json, where: Where): Generator<InputObject> {
  const { reply, name } = AWS_KINDS.find((each) => each.reply in value) ?? {};
  const held = reply ? value[reply] : value;
  for (const [index, item] of [held].flat().entries()) {
    const place = inside(where, [...(reply ? [reply] : []), ...(Array.isArray(held) ? [index] : [])]);
    const own = isRecord(item) && AWS_KINDS.find((each) => each.name in item);
    const problem = reply ? `${reply}: ${name} is missing` : 'not a Kubernetes object, as it has no "kind"';
    if (!own) throw new InputError(`${place()}: ${problem}`);
    const metadata = { name: String(item[own.name]) };
    yield { raw: { ...item, apiVersion: AWS, kind: own.kind, metadata }, where: place };
  }
}

/** Refuses a list that is cut short, and notes whether more pages are to come. */
function checkList(list: Json, isWhole: boolean, where: Where, open: OpenListings): void {
  if (!isWhole)
    throw new InputError(
      `${where()}: this list has no "kind: List"; the file was probably cut short, so save it again`,
    );
  if (!Array.isArray(list.items ?? [])) {
    throw unexpected(`${where(['items'])}: items`, 'a list', list.items);
  }
  const metadata = isRecord(list.metadata) ? list.metadata : {};
  // The pages of one listing share a resourceVersion.
  const listing = `${list.kind}/${metadata.resourceVersion}`;
  if (metadata.continue) open.set(listing, inside(where, ['metadata', 'continue']));
  else open.delete(listing);
}

/**
 * The objects in a value: itself, or the items of a List, a raw API list or a bare array.
 * `implied` is what the enclosing list says of items that do not name their own kind.
 */
export function* unpack(
  value: unknown,
  where: Where,
  open: OpenListings = new Map(),
  implied: { kind?: string; apiVersion?: string } = {},
): Generator<InputObject> {
  if (value === null || value === undefined) return;
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* unpack(item, inside(where, [index]), open, implied);
    return;
  }
  if (!isRecord(value)) throw unexpected(where(), 'a Kubernetes object', value);
  if (Object.keys(value).length === 0) return;

  const kind = textField(value, 'kind', where) ?? implied.kind;
  const apiVersion = textField(value, 'apiVersion', where) ?? (kind === implied.kind ? implied.apiVersion : undefined);
  if (kind) refuseNonObjects(kind, value, where);
  const named = isRecord(value.metadata) && value.metadata.name !== undefined;

  if ('items' in value && !named) {
    // kubectl writes `kind: List` after the items, so that is what a cut takes away.
    checkList(value, kind ? kind.endsWith('List') : !apiVersion, where, open);
    const itemKind = kind?.slice(0, -'List'.length);
    yield* unpack(value.items, inside(where, ['items']), open, itemKind ? { kind: itemKind, apiVersion } : {});
  } else if (kind === undefined) {
    yield* unpackAwsReply(value, where);
  } else if (kind === 'List' && Object.keys(value).some((key) => !['apiVersion', 'kind', 'metadata'].includes(key))) {
    throw new InputError(`${where()}: this List has no "items"`);
  } else yield objectOf(value, kind, apiVersion, where);
}
