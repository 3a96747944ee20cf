// Reads a node, its pods and the drivers from the API server.

import { type Cluster, listAll } from '../../cluster/cluster.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { devicesByNode, type NodeState, type RolloutsView } from '../../engine/fleet-view.ts';
import { isNewNode } from '../../engine/health/machine-record.ts';
import { isFinished } from '../../engine/kube/pods.ts';
import { hasForeignCordon } from '../../engine/operation/cordon.ts';
import { unique } from '../../model/collections.ts';
import { type Json, valueAt } from '../../model/json.ts';
import { type Key, refOf } from '../../model/kinds.ts';
import { type NodeRow, requestOf } from '../../model/node-row.ts';
import type { ResourceClaim } from '../../model/objects/claim.ts';
import type { DaemonSet } from '../../model/objects/daemonset.ts';
import { trim } from '../../model/objects/parse.ts';
import type { Pod } from '../../model/objects/pod.ts';
import { claimKeysOf } from '../../model/pod-links.ts';
import type { Policy } from '../../model/policy.ts';
import { REPAIR } from '../../model/request.ts';
import { formatSelector } from '../../model/selector.ts';
import { loadNodeClaims, loadNodeSlices, loadTaintTimes } from '../../projection/nodes.ts';
import { loadObjects } from '../../projection/objects.ts';
import { nodeRows } from '../../projection/operations.ts';
import type { ClusterPorts } from '../ports.ts';
import { loadMemory } from '../repair/memory.ts';

/** The claims that one invocation has read so far. */
export type KnownClaims = Map<Key, ResourceClaim>;

export interface LiveNode extends NodeState {
  pods: Pod[];
  resourceVersion?: string;
  foreignCordon: boolean;
  /** As the API server has them, since a patch replaces the whole list. */
  taints: Json[];
}

/** An allocation never changes while it is reserved, so any earlier copy will do if it shows this pod's. */
async function claimsOf(
  { table, cluster }: ClusterPorts,
  pods: Pod[],
  claims: KnownClaims,
): Promise<NodeState['claims']> {
  const unknown = pods.flatMap(claimKeysOf).filter((key) => !claims.has(key));
  for (const [key, claim] of await loadObjects(table, 'ResourceClaim', unknown)) claims.set(key, claim);
  const doubtful = pods.flatMap((pod) =>
    claimKeysOf(pod).filter((key) => !claims.get(key)?.reservedFor.some(({ uid }) => uid === pod.uid)),
  );
  await Promise.all(
    unique(doubtful).map(async (key) => {
      const raw = await cluster.get('ResourceClaim', refOf(key));
      if (raw) claims.set(key, trim('ResourceClaim', raw));
      else claims.delete(key);
    }),
  );
  return new Map(
    pods.flatMap(claimKeysOf).flatMap((key) => {
      const claim = claims.get(key);
      return claim ? [[key, claim] as const] : [];
    }),
  );
}

/** Does not read claims. Pods are read after the node, so if the node is cordoned no scheduled pod is missed. */
export async function liveNode(cluster: Cluster, name: string): Promise<LiveNode | undefined> {
  const raw = await cluster.get('Node', { name });
  if (!raw) return undefined;
  const pods = await listAll(cluster, 'Pod', { fieldSelector: `spec.nodeName=${name}` });
  const state = { node: trim('Node', raw), pods: pods.map((each) => trim('Pod', each)), claims: new Map() };
  const taints = (valueAt(raw, ['spec', 'taints']) ?? []) as Json[];
  return { ...state, resourceVersion: raw.metadata.resourceVersion, foreignCordon: hasForeignCordon(raw), taints };
}

/** Skips the call for a node that is not known to publish slices. Uses the projection's if listing is forbidden. */
async function devicesOf({ table, cluster }: ClusterPorts, name: string, row: NodeRow | undefined, policy: Policy) {
  if (!row?.health?.inventory.published && (await loadNodeSlices(table, [name])).length === 0) return undefined;
  const slices = await listAll(cluster, 'ResourceSlice', { fieldSelector: `spec.nodeName=${name}` }).then(
    (items) => items.map((item) => trim('ResourceSlice', item)),
    (error) => (hasStatus(error, 403, 404) ? loadNodeSlices(table, [name]) : Promise.reject(error)),
  );
  return devicesByNode(slices, await loadTaintTimes(table, slices), policy.accelerators).get(name);
}

/** A node's row, and then the node as the API server has it, unless it is gone. */
export async function readNode(ports: ClusterPorts, name: string, policy: Policy, known: KnownClaims = new Map()) {
  const was = await nodeRows.read(ports.table, name);
  const [live, devices] = await Promise.all([liveNode(ports.cluster, name), devicesOf(ports, name, was.data, policy)]);
  if (!live) return { was };
  const [claims, memory, [nodeClaim]] = await Promise.all([
    claimsOf(
      ports,
      live.pods.filter((pod) => !isFinished(pod)),
      known,
    ),
    requestOf(was.data, REPAIR) || isNewNode(was.data, { ...live, devices }, policy)
      ? loadMemory(ports.table, live.node, policy)
      : undefined,
    loadNodeClaims(ports.table, [name], policy),
  ]);
  const state: LiveNode = { ...live, claims, devices, memory, nodeClaim };
  return { was, live: state };
}

async function liveDriver(cluster: Cluster, { namespace, name, matchLabels }: DaemonSet) {
  const labelSelector = formatSelector(matchLabels);
  // In this order: once the DaemonSet says that a generation was observed, the list holds its revision.
  const raw = await cluster.get('DaemonSet', { namespace, name });
  const revisions = await listAll(cluster, 'ControllerRevision', { namespace, labelSelector });
  return {
    daemonSets: raw ? [trim('DaemonSet', raw)] : [],
    revisions: revisions.map((each) => trim('ControllerRevision', each)),
  };
}

/** The same objects, with the DaemonSets and their revisions as the API server has them now. */
export async function withLiveDrivers(
  cluster: Cluster,
  snapshot: RolloutsView['snapshot'],
): Promise<RolloutsView['snapshot']> {
  const drivers = await Promise.all(snapshot.DaemonSet.map((each) => liveDriver(cluster, each)));
  return {
    ...snapshot,
    DaemonSet: drivers.flatMap(({ daemonSets }) => daemonSets),
    ControllerRevision: drivers.flatMap(({ revisions }) => revisions),
  };
}
