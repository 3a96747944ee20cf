// Loads a view from the table: the whole fleet, or as little as one kind of decision needs.

import type { FleetView, NodesView, PodsView, RolloutsView } from '../engine/fleet-view.ts';
import { daemonSetsOf } from '../engine/rollouts/setup.ts';
import { unique } from '../model/collections.ts';
import type { Controls } from '../model/controls.ts';
import { devicePoolKey } from '../model/eviction.ts';
import { type Key, KINDS, keyOf } from '../model/kinds.ts';
import type { NodeRow } from '../model/node-row.ts';
import type { StoredPod } from '../model/objects/pod.ts';
import { claimKeysOf } from '../model/pod-links.ts';
import { loadCatalog, loadRevisions } from '../projection/catalog.ts';
import { dataOf } from '../projection/collection.ts';
import { loadControls } from '../projection/controls.ts';
import { evictionRecords } from '../projection/evictions.ts';
import { loadFirstSeen } from '../projection/first-seen.ts';
import { ANY_POOL, keysOf, lookUp } from '../projection/lookups.ts';
import { loadNodeClaims, loadNodeViews } from '../projection/nodes.ts';
import { loadKind, loadObject, loadObjects } from '../projection/objects.ts';
import { nodeRows, repairRecords, rolloutRecords } from '../projection/operations.ts';
import type { Table } from '../projection/table.ts';

/** What decides the eviction of these pods. `idlePools` are device pools to load although no claim of theirs uses them. */
export async function loadViewOfPods(
  table: Table,
  pods: StoredPod[],
  { idlePools = [] as string[], readControls = () => loadControls(table) } = {},
): Promise<PodsView> {
  const [controls, claims] = await Promise.all([
    readControls(),
    loadObjects(table, 'ResourceClaim', pods.flatMap(claimKeysOf)),
  ]);
  const devices = [...claims.values()].flatMap((claim) => claim.devices);
  const named = [...devices.map(({ pool }) => pool), ...idlePools];
  const pools = named.length > 0 ? unique([ANY_POOL, ...named]) : [];
  const sources = (await Promise.all(pools.map((pool) => lookUp(table, 'pool-taints', pool)))).flat();
  const escalating = controls.policy.eviction.escalate.length > 0;
  const [slices, rules, rows] = await Promise.all([
    loadObjects(table, 'ResourceSlice', keysOf(sources, 'ResourceSlice')),
    loadObjects(table, 'DeviceTaintRule', keysOf(sources, 'DeviceTaintRule')),
    nodeRows.readAll(table, escalating ? unique(pods.flatMap(({ nodeName }) => nodeName ?? [])) : []),
  ]);
  // `watch` writes these times before the slices. Read after them, none can belong to an earlier spell of a taint.
  const firstSeen = await loadFirstSeen(
    table,
    escalating ? unique([...devices, ...slices.values()].map(devicePoolKey)) : [],
  );
  const snapshot = {
    Pod: pods,
    ResourceClaim: [...claims.values()],
    ResourceSlice: [...slices.values()],
    DeviceTaintRule: [...rules.values()],
  };
  return { controls, snapshot, firstSeen, rows: dataOf(rows) };
}

/** What decides a step on any node, beside the node itself: the switches, and the drivers of the policy's rollouts. */
export async function loadViewOfRollouts(table: Table, given?: Controls): Promise<RolloutsView> {
  const controls = given ?? (await loadControls(table));
  const { rollouts } = controls.policy;
  if (rollouts.every(({ nodes }) => nodes))
    return { controls, snapshot: { DaemonSet: [], ControllerRevision: [], ClusterPolicy: [], NVIDIADriver: [] } };
  const [all, ClusterPolicy, NVIDIADriver] = await Promise.all([
    loadCatalog(table, 'DaemonSet', controls),
    loadCatalog(table, 'ClusterPolicy', controls),
    loadCatalog(table, 'NVIDIADriver', controls),
  ]);
  const DaemonSet = unique(rollouts.flatMap((policy) => daemonSetsOf(policy, all)));
  const revisions = await Promise.all(DaemonSet.map((each) => loadRevisions(table, keyOf(each), controls)));
  return { controls, snapshot: { DaemonSet, ControllerRevision: revisions.flat(), ClusterPolicy, NVIDIADriver } };
}

/** A node in a group waits for the jobs on the group's other nodes, so then their rows come along. */
async function withPatientGroups(table: Table, rows: NodeRow[]): Promise<NodeRow[]> {
  const groupsOf = ({ upgrades }: NodeRow) => Object.values(upgrades).flatMap(({ group }) => group ?? []);
  const groups = rows.filter(({ requests }) => requests.some(({ patientUntil }) => patientUntil)).flatMap(groupsOf);
  if (groups.length === 0) return rows;
  return (await nodeRows.load(table)).filter((row) => groupsOf(row).some((group) => groups.includes(group)));
}

async function loadBudgetRecords(table: Table): Promise<Pick<FleetView, 'rolloutRecords' | 'repairRecord'>> {
  const [rollouts, repairs] = await Promise.all([rolloutRecords.list(table), repairRecords.read(table, 'budget')]);
  return { rolloutRecords: dataOf(rollouts), repairRecord: repairs.data };
}

/** One pod or one node, and all that bears on it. */
export async function loadViewAround(table: Table, focus: { pod: Key } | { node: string }): Promise<NodesView> {
  const pod = 'pod' in focus ? await loadObject(table, 'Pod', focus.pod) : undefined;
  const names = ['node' in focus ? focus.node : (pod?.nodeName ?? [])].flat();
  const [[host], rows, drivers, DaemonSet, records] = await Promise.all([
    loadNodeViews(table, names),
    nodeRows.readAll(table, names),
    loadViewOfRollouts(table),
    loadCatalog(table, 'DaemonSet'),
    loadBudgetRecords(table),
  ]);
  const pods = [...(pod ? [pod] : []), ...(host?.pods ?? []).filter(({ uid }) => uid !== pod?.uid)];
  // A node's idle devices are in a pool of its own name, by the convention of every node-local driver.
  const [view, evictions, NodeClaim] = await Promise.all([
    loadViewOfPods(table, pods, { idlePools: names }),
    evictionRecords.readAll(table, pods.map(keyOf)),
    loadNodeClaims(table, names, drivers.controls.policy),
  ]);
  return {
    ...view,
    snapshot: { ...view.snapshot, ...drivers.snapshot, Node: host?.node ? [host.node] : [], DaemonSet, NodeClaim },
    rows: await withPatientGroups(table, dataOf(rows)),
    ...records,
    evictions: dataOf(evictions),
  };
}

/** Everything. Only a command can afford it. */
export async function loadWholeView(table: Table): Promise<FleetView> {
  const objects = Object.fromEntries(await Promise.all(KINDS.map(async (kind) => [kind, await loadKind(table, kind)])));
  const [controls, rows, records, evictions, firstSeen] = await Promise.all([
    loadControls(table),
    nodeRows.load(table),
    loadBudgetRecords(table),
    evictionRecords.load(table),
    loadFirstSeen(table, unique(objects.ResourceSlice.map(devicePoolKey))),
  ]);
  return { controls, snapshot: objects, firstSeen, rows, ...records, evictions };
}
