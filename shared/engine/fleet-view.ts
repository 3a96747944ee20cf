import { groupBy } from '../model/collections.ts';
import type { Controls } from '../model/controls.ts';
import type { EvictionRecord, FirstSeen } from '../model/eviction.ts';
import { type Key, KINDS, keyOf } from '../model/kinds.ts';
import type { NodeRow } from '../model/node-row.ts';
import type { ResourceClaim } from '../model/objects/claim.ts';
import type { DeviceId, ResourceSlice } from '../model/objects/devices.ts';
import type { Node } from '../model/objects/node.ts';
import type { StoredSnapshot } from '../model/objects/parse.ts';
import type { StoredPod } from '../model/objects/pod.ts';
import type { AcceleratorNames } from '../model/policy.ts';
import type { MachineMemory, RemediationError, RepairRecord } from '../model/repair.ts';
import type { RolloutRecord } from '../model/upgrade.ts';
import { currentSlices, devicesIn, indexTaints, type StandingTaint } from './disruption/device-taints.ts';
import { isAcceleratorDriver } from './kube/accelerators.ts';
import { type Workloads, workloadsIn } from './workloads/workloads.ts';

/** What Drover remembers, beside the cluster's own objects. */
interface Memory {
  /** By device pool. */
  firstSeen: ReadonlyMap<string, FirstSeen>;
  rows: readonly NodeRow[];
  rolloutRecords: readonly RolloutRecord[];
  repairRecord?: RepairRecord;
  evictions: readonly EvictionRecord[];
}

/**
 * All that the engine sees, for handlers and commands alike. `controllers/load-view.ts` loads one from the table, and
 * `dump-view.ts` makes one from a dump. A handler's holds only what its event touches. A view is never changed.
 */
export interface FleetView extends Memory {
  controls: Controls;
  snapshot: StoredSnapshot;
}

const NO_OBJECTS = Object.fromEntries(KINDS.map((kind) => [kind, []])) as unknown as StoredSnapshot;

export function fleetView(
  controls: Controls,
  objects: Partial<StoredSnapshot> = {},
  memory: Partial<Memory> = {},
): FleetView {
  const snapshot = { ...NO_OBJECTS, ...objects };
  return { controls, snapshot, firstSeen: new Map(), rows: [], rolloutRecords: [], evictions: [], ...memory };
}

/** Something that follows from a view, or from a part of one, and is worked out once for it. */
export function derived<From extends object, T>(derive: (from: From) => T): (from: From) => T {
  const known = new WeakMap<From, T>();
  return (from) => {
    if (!known.has(from)) known.set(from, derive(from));
    return known.get(from) as T;
  };
}

export const claimsIn = derived(
  ({ ResourceClaim: claims }: StoredSnapshot) => new Map(claims.map((claim) => [keyOf(claim), claim])),
);

const podsByNode = derived(({ Pod: pods }: StoredSnapshot) => groupBy(pods, ({ nodeName }) => nodeName));

/** A node and what is on it, from the API server, the table or a dump. */
export interface NodeState {
  node: Node;
  pods: readonly StoredPod[];
  claims: ReadonlyMap<Key, ResourceClaim>;
  /** Its DRA accelerators, with the taints that their driver publishes. */
  devices?: NodeDevice[];
  /** Loaded only for a node that is new, or has a repair. */
  memory?: MachineMemory;
  /** Read only while a repair waits for a remediation operator. */
  remediationError?: RemediationError;
  /** Loaded only for a node that a rollout is to empty. */
  workloads?: Workloads;
  /** Nothing is remembered of it, so the cluster's own times and labels stand in. */
  fromDump?: boolean;
}

export type NodeDevice = DeviceId & { taints: StandingTaint[] };

/** The accelerators of some slices, by node. */
export function devicesByNode(
  slices: readonly ResourceSlice[],
  firstSeen: FleetView['firstSeen'],
  names: AcceleratorNames,
): Map<string | undefined, NodeDevice[]> {
  const current = [...currentSlices(slices.filter(({ driver }) => isAcceleratorDriver(driver, names))).values()].flat();
  const taintsOf = indexTaints(current, [], firstSeen);
  const withTaints = (members: ResourceSlice[]) => devicesIn(members).map((id) => ({ ...id, taints: taintsOf(id) }));
  return new Map(
    [...groupBy(current, ({ nodeName }) => nodeName)].map(([node, members]) => [node, withTaints(members)]),
  );
}

const devicesOfView = derived(({ snapshot, firstSeen, controls }: FleetView) =>
  devicesByNode(snapshot.ResourceSlice, firstSeen, controls.policy.accelerators),
);

const workloadsOfView = derived(workloadsIn);

export const stateOf = (node: Node, view: FleetView): NodeState => ({
  node,
  pods: podsByNode(view.snapshot).get(node.name) ?? [],
  claims: claimsIn(view.snapshot),
  devices: devicesOfView(view).get(node.name),
  workloads: view.snapshot.Job && workloadsOfView(view.snapshot),
});
