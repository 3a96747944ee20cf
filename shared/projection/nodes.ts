import { groupBy, unique } from '../model/collections.ts';
import { devicePoolKey } from '../model/eviction.ts';
import type { Node } from '../model/objects/node.ts';
import type { StoredPod } from '../model/objects/pod.ts';
import { nodeOf } from '../model/pod-links.ts';
import type { Policy } from '../model/policy.ts';
import { loadFirstSeen } from './first-seen.ts';
import { type Index, keysOf, lookUpAll } from './lookups.ts';
import { loadObjects } from './objects.ts';
import type { Table } from './table.ts';

export interface NodeView {
  name: string;
  /** Absent if the node is gone. */
  node?: Node;
  /** The stored pods that are on it, with the unbound agents that were made for it. */
  pods: StoredPod[];
}

async function loadViews(table: Table, names: readonly string[], indexes: Index[]): Promise<NodeView[]> {
  const [nodes, targets] = await Promise.all([
    loadObjects(table, 'Node', names),
    Promise.all(indexes.map((index) => lookUpAll(table, index, names))),
  ]);
  const pods = groupBy((await loadObjects(table, 'Pod', keysOf(targets.flat(), 'Pod'))).values(), nodeOf);
  return names.map((name) => ({ name, node: nodes.get(name), pods: pods.get(name) ?? [] }));
}

/** In the order of `names`. */
export const loadNodeViews = (table: Table, names: readonly string[]) =>
  loadViews(table, names, ['node-agents', 'node-workloads']);

/** The same with only DaemonSet and mirror pods, which on a GPU node is less than half the reading. */
export const loadAgentViews = (table: Table, names: readonly string[]) => loadViews(table, names, ['node-agents']);

/** The slices that these nodes publish, and when their health taints were first seen. */
export async function loadNodeSlices(table: Table, names: readonly string[]) {
  const targets = await lookUpAll(table, 'pool-taints', names);
  const slices = [...(await loadObjects(table, 'ResourceSlice', keysOf(targets, 'ResourceSlice'))).values()];
  const tainted = slices.filter(({ devices }) => devices.some(({ taints }) => taints));
  return { slices, firstSeen: await loadFirstSeen(table, unique(tainted.map(devicePoolKey))) };
}

/** The NodeClaims of these nodes. Only a rollout with `undrifted` needs them. */
export async function loadNodeClaims(table: Table, names: readonly string[], { rollouts }: Policy) {
  if (!rollouts.some(({ nodes }) => nodes?.until.undrifted)) return [];
  const targets = await lookUpAll(table, 'node-claims', names);
  const claims = [...(await loadObjects(table, 'NodeClaim', keysOf(targets, 'NodeClaim'))).values()];
  return claims.filter(({ nodeName = '' }) => names.includes(nodeName));
}
