import { groupBy, unique } from '../model/collections.ts';
import type { Controls } from '../model/controls.ts';
import { devicePoolKey } from '../model/eviction.ts';
import type { ResourceSlice } from '../model/objects/devices.ts';
import type { Node } from '../model/objects/node.ts';
import type { StoredPod } from '../model/objects/pod.ts';
import { nodeOf } from '../model/pod-links.ts';
import type { Policy } from '../model/policy.ts';
import { hasHealthTaint, loadFirstSeen } from './first-seen.ts';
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

/** When the health taints of these slices were first seen. */
export const loadTaintTimes = (table: Table, slices: readonly ResourceSlice[]) =>
  loadFirstSeen(table, unique(slices.filter(hasHealthTaint).map(devicePoolKey)));

/** The slices that these nodes publish. */
export async function loadNodeSlices(table: Table, names: readonly string[]): Promise<ResourceSlice[]> {
  const targets = await lookUpAll(table, 'pool-taints', names);
  return [...(await loadObjects(table, 'ResourceSlice', keysOf(targets, 'ResourceSlice'))).values()];
}

/** The NodeClaims of these nodes. Only a rollout with `undrifted` needs them. */
export async function loadNodeClaims(table: Table, names: readonly string[], { rollouts }: Policy) {
  if (!rollouts.some(({ nodes }) => nodes?.until.undrifted)) return [];
  const targets = await lookUpAll(table, 'node-claims', names);
  const claims = [...(await loadObjects(table, 'NodeClaim', keysOf(targets, 'NodeClaim'))).values()];
  return claims.filter(({ nodeName = '' }) => names.includes(nodeName));
}

/** Nodes with their agents, and the controls. They serve the first decision on rows that were read before them. */
export interface NodesRead {
  views: NodeView[];
  controls: Controls;
}
