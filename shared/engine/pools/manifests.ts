import { InputError } from '../../model/errors.ts';
import { digestOf } from '../../model/hash.ts';
import { fieldsAt, type Json } from '../../model/json.ts';
import { keyOf, type RawObject } from '../../model/kinds.ts';
import { HOSTNAME_LABEL } from '../../model/labels.ts';

/** A node and all that comes with it, untrimmed. */
export interface NodeManifests {
  node: RawObject;
  resourceSlices: RawObject[];
  pods: RawObject[];
  resourceClaims: RawObject[];
}

export const nodeNameTerms = (name: string) => [
  { matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] },
];

/** In the shape of a UUID, and the same for the same name. */
function uidFor(kind: string | undefined, key: string): string {
  return digestOf([kind, key], 30).replace(/(.{8})(.{4})(.{3})(.{3})(.{12})/, '$1-$2-8$3-8$4-$5');
}

/** A deep copy under a new identity, without what the API server recorded of the original's life. */
function renamed(object: RawObject, name: string): RawObject {
  const { metadata, ...rest } = structuredClone(object);
  const { resourceVersion, managedFields, creationTimestamp, deletionTimestamp, ...kept } = metadata;
  const { apiVersion, kind } = object;
  return { apiVersion, kind, metadata: { ...kept, name, uid: uidFor(kind, keyOf({ ...kept, name })) }, ...rest };
}

function isOwnedBy(claim: RawObject, { metadata }: RawObject): boolean {
  const isPod = ({ kind, name, uid, controller }: Json) =>
    controller && kind === 'Pod' && name === metadata.name && (uid ?? '') === (metadata.uid ?? '');
  return claim.metadata.namespace === metadata.namespace && fieldsAt(claim, 'metadata.ownerReferences').some(isPod);
}

function selectsOnly(selector: Json, nodeName: string): boolean {
  const [terms, expressions, fields] = ['', '.matchExpressions', '.matchFields'].map((path) =>
    fieldsAt(selector, `nodeSelectorTerms${path}`),
  );
  const { key, operator, values } = fields?.[0] ?? {};
  const isSingle = terms?.length === 1 && expressions?.length === 0 && fields?.length === 1;
  return isSingle && key === 'metadata.name' && operator === 'In' && String(values) === nodeName;
}

interface Move {
  from: string;
  to: RawObject;
  suffixed(name: unknown): string;
  /** The names of the old node's device pools. */
  pools: ReadonlySet<unknown>;
}

/** A copy under a suffixed name, in which `owner` takes the place of an owner of that kind. */
function adopted(object: RawObject, kind: string, owner: RawObject, { suffixed }: Move): RawObject {
  const fresh = renamed(object, suffixed(object.metadata.name));
  const { name, uid } = owner.metadata;
  for (const reference of fieldsAt(fresh, 'metadata.ownerReferences')) {
    if (reference.kind === kind) Object.assign(reference, { name, uid });
  }
  return fresh;
}

/** Moves a pod or a ResourceSlice. Neither has the other's fields. */
function moveToNode(object: RawObject, move: Move): RawObject {
  const { from, to, suffixed } = move;
  const { name } = to.metadata;
  const fresh = adopted(object, 'Node', to, move);
  for (const spec of fieldsAt(fresh, 'spec')) spec.nodeName = name;
  for (const pool of fieldsAt(fresh, 'spec.pool')) pool.name = suffixed(pool.name);
  for (const required of fieldsAt(fresh, 'spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution')) {
    if (selectsOnly(required, from)) required.nodeSelectorTerms = nodeNameTerms(name);
  }
  for (const path of ['status.resourceClaimStatuses', 'status.extendedResourceClaimStatus']) {
    for (const status of fieldsAt(fresh, path)) status.resourceClaimName &&= suffixed(status.resourceClaimName);
  }
  return fresh;
}

function moveClaim(claim: RawObject, owner: RawObject, move: Move): RawObject {
  const { from, to, suffixed, pools } = move;
  const refuse = (why: string) =>
    new InputError(`ResourceClaim ${keyOf(claim.metadata)} cannot be moved from ${from} to a fresh node: ${why}`);
  const fresh = adopted(claim, 'Pod', owner, move);
  const [status] = fieldsAt(fresh, 'status');
  const [allocation] = fieldsAt(fresh, 'status.allocation');
  if (status) delete status.reservedFor;
  if (!status || !allocation) return fresh;

  const results = fieldsAt(allocation, 'devices.results').filter(({ adminAccess }) => !adminAccess);
  const foreign = results.find(({ pool }) => !pools.has(pool));
  if (foreign) throw refuse(`no ResourceSlice of that node publishes its device pool ${foreign.pool}`);
  const [selector] = fieldsAt(allocation, 'nodeSelector');
  if (results.length > 0 && selector && !selectsOnly(selector, from))
    throw refuse('it is not bound to that node alone');
  const moved = new Set(results.map(({ pool }) => pool));
  for (const each of [...results, ...fieldsAt(status, 'devices').filter(({ pool }) => moved.has(pool))]) {
    each.pool = suffixed(each.pool);
  }
  allocation.nodeSelector = { nodeSelectorTerms: nodeNameTerms(to.metadata.name) };
  status.reservedFor = [{ resource: 'pods', name: owner.metadata.name, uid: owner.metadata.uid }];
  return fresh;
}

/**
 * A copy that can stand beside the original: every name gains the suffix and every UID is new. Nothing is filtered.
 * A claim that none of the pods owns is shared, and stays as it is.
 * @throws InputError if a pod owns a claim whose devices are not the node's own
 */
export function freshCopy(
  original: NodeManifests,
  suffix: string,
  name = `${original.node.metadata.name}-${suffix}`,
): NodeManifests {
  const node = renamed(original.node, name);
  node.metadata.labels = { ...fieldsAt(node, 'metadata.labels')[0], [HOSTNAME_LABEL]: name };
  const move: Move = {
    from: original.node.metadata.name,
    to: node,
    suffixed: (old) => `${old}-${suffix}`,
    pools: new Set(original.resourceSlices.flatMap((slice) => fieldsAt(slice, 'spec.pool')).map((pool) => pool.name)),
  };
  const pods = original.pods.map((pod) => moveToNode(pod, move));
  return {
    node,
    resourceSlices: original.resourceSlices.map((slice) => moveToNode(slice, move)),
    pods,
    resourceClaims: original.resourceClaims.map((claim) => {
      const owner = pods[original.pods.findIndex((pod) => isOwnedBy(claim, pod))];
      return owner ? moveClaim(claim, owner, move) : claim;
    }),
  };
}
