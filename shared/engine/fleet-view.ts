import { groupBy } from '../model/collections.ts';
import type { Controls } from '../model/controls.ts';
import type { EvictionRecord, FirstSeen } from '../model/eviction.ts';
import type { Signal } from '../model/fault.ts';
import { type Key, type Kind, keyOf } from '../model/kinds.ts';
import type { NodeRow } from '../model/node-row.ts';
import type { PodOutcome } from '../model/node-test.ts';
import type { ResourceClaim } from '../model/objects/claim.ts';
import type { DeviceId, ResourceSlice } from '../model/objects/devices.ts';
import type { NodeClaim } from '../model/objects/karpenter.ts';
import type { Node } from '../model/objects/node.ts';
import type { SnapshotOf } from '../model/objects/parse.ts';
import type { StoredPod } from '../model/objects/pod.ts';
import type { AcceleratorNames, Policy } from '../model/policy.ts';
import type { MachineMemory, RemediationError, RepairRecord } from '../model/repair.ts';
import type { Instant } from '../model/time.ts';
import type { RolloutRecord } from '../model/upgrade.ts';
import { isAcceleratorDriver } from './kube/accelerators.ts';
import { currentSlices, devicesIn, indexTaints, type StandingTaint } from './kube/device-taints.ts';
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
 * What the engine sees. The type names the kinds and the records that were loaded, so a part that was left out cannot
 * be taken for an empty one. A handler's view holds only the objects that its event touches. A view is never changed.
 */
export type ViewOf<Kinds extends Kind, Records extends keyof Memory = never> = Pick<Memory, Records> & {
  controls: Controls;
  snapshot: SnapshotOf<Kinds>;
};

type DriverKind = 'DaemonSet' | 'ControllerRevision' | 'ClusterPolicy' | 'NVIDIADriver';
type TaintKind = 'Pod' | 'ResourceClaim' | 'ResourceSlice' | 'DeviceTaintRule';

/** What a node's step needs beside the node. */
export type RolloutsView = ViewOf<DriverKind>;
/** What decides the eviction of some pods for device taints. */
export type PodsView = ViewOf<TaintKind, 'firstSeen' | 'rows'>;
/** What tells whether a replaced node needs a successor at all. */
export interface Demand {
  /** The Karpenter NodePools that launch a node only for pending pods. Any other pool keeps its size. */
  onDemandPools: string[];
  /** When the newest GPU pod that has no node was created. */
  newestPendingAt?: Instant;
}
/** What admission counts. Without `demand`, every replaced node needs a successor. */
export type BudgetsView = ViewOf<DriverKind, 'rows' | 'rolloutRecords' | 'repairRecord'> & { demand?: Demand };
/** Some nodes, and all that bears on them. */
export type NodesView = ViewOf<DriverKind | TaintKind | 'Node' | 'NodeClaim', keyof Memory>;
export type FleetView = ViewOf<Kind, keyof Memory>;

/** Something that follows from a view, or from a part of one, and is worked out once for it. */
export function derived<From extends object, T>(derive: (from: From) => T): (from: From) => T {
  const known = new WeakMap<From, T>();
  return (from) => {
    if (!known.has(from)) known.set(from, derive(from));
    return known.get(from) as T;
  };
}

export const claimsIn = derived(
  ({ ResourceClaim: claims }: SnapshotOf<'ResourceClaim'>) => new Map(claims.map((claim) => [keyOf(claim), claim])),
);

const podsByNode = derived(({ Pod: pods }: SnapshotOf<'Pod'>) => groupBy(pods, ({ nodeName }) => nodeName));

/** A node and what is on it, from the API server, the table or a dump. */
export interface NodeState {
  node: Node;
  pods: readonly StoredPod[];
  claims: ReadonlyMap<Key, ResourceClaim>;
  /** Its DRA accelerators, with the taints that their driver publishes. */
  devices?: NodeDevice[];
  /** Loaded only if a rollout has `undrifted`. */
  nodeClaim?: NodeClaim;
  /** Read only while a test is under way. */
  testPod?: PodOutcome;
  /** Loaded only for a node that is new, or has a repair. */
  memory?: MachineMemory;
  /** Read only while a repair waits for a remediation operator. */
  remediationError?: RemediationError;
  /** Loaded only for a node that has a request. */
  workloads?: Workloads;
  /** The alerts that name it, where they are not taken from its row. */
  alerts?: Signal[];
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

const devicesOfView = derived(({ snapshot, firstSeen, controls }: PodsView) =>
  devicesByNode(snapshot.ResourceSlice, firstSeen, controls.policy.accelerators),
);

const workloadsOfView = derived(workloadsIn);

const nodeClaimsIn = derived(({ NodeClaim: claims }: SnapshotOf<'NodeClaim'>) =>
  groupBy(claims, ({ nodeName }) => nodeName),
);

export const stateOf = (node: Node, view: NodesView): NodeState => ({
  node,
  nodeClaim: nodeClaimsIn(view.snapshot).get(node.name)?.[0],
  pods: podsByNode(view.snapshot).get(node.name) ?? [],
  claims: claimsIn(view.snapshot),
  devices: devicesOfView(view).get(node.name),
  workloads: view.snapshot.Job && workloadsOfView(view.snapshot),
});

/** The same fleet in another mode, with nothing paused and no Lease to wait for. */
export function inMode<View extends { controls: Controls }>(view: View, mode: Policy['mode']): View {
  const { breaker, onceWords, policy } = view.controls;
  return { ...view, controls: { breaker, onceWords, policy: { ...policy, mode }, pauses: { rollouts: {} } } };
}
