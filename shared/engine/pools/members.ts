import { compareText, entryOf } from '../../model/collections.ts';
import { type PoolMember, type PoolRef, poolId } from '../../model/fleet.ts';
import { INSTANCE_TYPE_LABEL, NODE_POOL_LABEL } from '../../model/labels.ts';
import type { NodeClaim, NodePool } from '../../model/objects/karpenter.ts';
import type { Node } from '../../model/objects/node.ts';
import type { PoolsPolicy } from '../../model/pools-policy.ts';
import { flawOf } from './example.ts';

function offeredBy({ capacity, allocatable }: Node): PoolMember['offered'] {
  if (Object.keys(allocatable).length === 0) return undefined;
  const differing = Object.keys({ ...capacity, ...allocatable })
    .filter((name) => name.includes('/') && allocatable[name] !== capacity[name])
    .map((name) => [name, allocatable[name] ?? '0']);
  return differing.length > 0 ? Object.fromEntries(differing) : undefined;
}

export function memberOf(node: Node, policy: PoolsPolicy): PoolMember {
  const { name, providerID, labels, capacity } = node;
  const first = policy.labels.find((label) => entryOf(labels, label));
  const initialized = labels['karpenter.sh/initialized'];
  const instanceType = labels[INSTANCE_TYPE_LABEL] || undefined;
  return {
    name,
    providerID,
    nodePool: labels[NODE_POOL_LABEL] || undefined,
    group: first === undefined || first === NODE_POOL_LABEL ? undefined : labels[first],
    registered: labels['karpenter.sh/registered'] === 'true',
    initialized: initialized === 'true',
    incomplete: !providerID || !(instanceType || initialized),
    deleting: node.terminating,
    instanceType,
    capacity,
    offered: offeredBy(node),
    poorExample: flawOf(node, policy) !== undefined,
  };
}

/** One instance: a node, its NodeClaim, or both. */
export interface Machine {
  node?: PoolMember;
  claim?: NodeClaim;
}

export interface Pool extends PoolRef {
  /** The machines that count, in a fixed order. */
  machines: Machine[];
  launching: number;
  /** Every node that belongs to it, counted or not, by name. */
  members: PoolMember[];
}

interface Fleet {
  members: readonly PoolMember[];
  nodePools: readonly NodePool[];
  claims: readonly NodeClaim[];
}

export const isManaged = ({ nodeClass }: Pick<NodePool, 'nodeClass'>, policy: PoolsPolicy): boolean =>
  policy.nodeClasses.includes(nodeClass ?? '');

export const whyNotCounted = ({ nodeClass = 'none' }: NodePool): string =>
  `is not counted: its node class (${nodeClass}) is not in pools.nodeClasses`;

const byName = (a: { name: string }, b: { name: string }) => compareText(a.name, b.name);

/** Joins nodes with their claims on providerID, and sorts them into pools. The pools are in order of name. */
export function gatherPools({ members, nodePools, claims }: Fleet, policy: PoolsPolicy): Pool[] {
  const pools = new Map<string, Pool>();
  const poolAt = (ref: PoolRef): Pool => {
    const pool = pools.get(poolId(ref)) ?? { ...ref, machines: [], launching: 0, members: [] };
    pools.set(poolId(ref), pool);
    return pool;
  };
  const known = new Map(
    nodePools.map((each) => [
      each.name,
      isManaged(each, policy) ? poolAt({ kind: 'NodePool', name: each.name }) : undefined,
    ]),
  );
  /** Where Karpenter's label leads. With no NodePool of that name it is a label like any other. */
  const labelled = (name: string | undefined): Pool | undefined => {
    if (name === undefined || known.has(name)) return known.get(name ?? '');
    return policy.labels.includes(NODE_POOL_LABEL) ? poolAt({ kind: 'NodeGroup', name }) : undefined;
  };

  const launched = new Map<string, NodeClaim>();
  for (const claim of claims.toSorted(byName)) {
    if (claim.nodeClass !== undefined && !isManaged(claim, policy)) continue;
    if (claim.providerID) launched.set(claim.providerID, claim);
    const pool = claim.providerID || claim.deleting ? undefined : labelled(claim.nodePool);
    if (pool) pool.launching++;
  }

  const joined = new Set<NodeClaim>();
  for (const node of members.toSorted(byName)) {
    const claim = launched.get(node.providerID ?? '');
    const own = labelled(claim && !node.registered ? claim.nodePool : node.nodePool);
    const group = node.group === undefined ? undefined : poolAt({ kind: 'NodeGroup', name: node.group });
    const unseen = node.incomplete && node.nodePool !== undefined && (own?.kind === 'NodePool' || claim !== undefined);
    const counts = !unseen && (claim ? !claim.deleting && !joined.has(claim) : !node.deleting);
    if (claim && !unseen) joined.add(claim);
    for (const pool of new Set([own, group])) {
      pool?.members.push(node);
      if (counts) pool?.machines.push({ node, claim });
    }
  }
  for (const claim of launched.values()) {
    if (!joined.has(claim) && !claim.deleting) labelled(claim.nodePool)?.machines.push({ claim });
  }
  return [...pools.values()].sort((a, b) => byName(a, b) || compareText(b.kind, a.kind));
}
