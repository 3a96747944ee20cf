import { taintsIn } from '../../shared/engine/disruption/judge.ts';
import { currentSlices, devicesIn } from '../../shared/engine/kube/device-taints.ts';
import { isFinished } from '../../shared/engine/kube/pods.ts';
import { cordonOwner } from '../../shared/engine/operation/cordon.ts';
import { explainCoverage } from '../../shared/engine/placement/coverage.ts';
import { isStuck } from '../../shared/engine/workloads/stuck.ts';
import { groupBy, unique, uniqueData } from '../../shared/model/collections.ts';
import { deviceKey, spellTaint } from '../../shared/model/eviction.ts';
import { publicFault } from '../../shared/model/fault.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { lacksReadyDriver, type NodeRow } from '../../shared/model/node-row.ts';
import type { ResourceSlice } from '../../shared/model/objects/devices.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { StoredPod } from '../../shared/model/objects/pod.ts';
import { nodeOf } from '../../shared/model/pod-links.ts';
import { REPAIR, type RequestSource, rolloutSource } from '../../shared/model/request.ts';
import { isHeldState, UPGRADE_DONE } from '../../shared/model/states.ts';
import { formatTime } from '../../shared/model/time.ts';
import type { UpgradeStatus } from '../../shared/model/upgrade.ts';
import { indexOf, type Scene } from './scene.ts';
import { holdsOn, standingIn, whyUnrepaired } from './why-operation.ts';
import { explainPod, heldDevices } from './why-pod.ts';

export type StandingAnswer = NonNullable<ReturnType<typeof explainStanding>>;
export type NodeAnswer = ReturnType<typeof explainNode>;

/** Every device that the node publishes or that one of its pods holds. */
function devicesOf(slices: ResourceSlice[], pods: StoredPod[], scene: Scene) {
  const held = pods
    .filter((pod) => !isFinished(pod))
    .flatMap((pod) => heldDevices(pod, scene).map((device) => ({ ...device, pod })));
  const holders = groupBy(held, deviceKey);
  const devices = [...devicesIn(slices), ...held].map(({ driver, pool, device }) => ({ driver, pool, device }));
  return uniqueData(devices).map((device) => ({
    ...device,
    taints: taintsIn(scene)(device).map(spellTaint),
    pods: (holders.get(deviceKey(device)) ?? []).map(({ pod }) => keyOf(pod)),
  }));
}

function explainStanding(source: RequestSource, row: NodeRow, scene: Scene) {
  const standing = standingIn(source, row, scene);
  if (!standing) return undefined;
  const blockedBy = standing.state === UPGRADE_DONE ? [] : holdsOn(source, row, standing, scene);
  return { ...standing, since: scene.stored ? standing.since : undefined, blockedBy };
}

function waysOut({ name, deletedAt }: NodeRow, { machine }: UpgradeStatus): string {
  if (deletedAt !== undefined) return `a successor passes, or "drover release ${name}"`;
  if (!machine) return `that clears, the DaemonSet changes, or "drover retry ${name}"`;
  return `that clears, "drover retry ${name}" tries again, or "drover release ${name}" lets it off`;
}

function upgradesOf(row: NodeRow, scene: Scene) {
  return Object.entries(row.upgrades).flatMap(([rollout, status]) => {
    const answer = explainStanding(rolloutSource(rollout), row, scene);
    if (answer && isHeldState(answer.state) && !status.off)
      answer.blockedBy.push(`it keeps its slot until ${waysOut(row, status)}`);
    return answer ? { rollout, ...answer, notReady: lacksReadyDriver(row, rollout) || undefined } : [];
  });
}

const dated = <T extends { at: number }>(entries: T[]) => entries.map((each) => ({ ...each, at: formatTime(each.at) }));

/** The DaemonSets that have no working pod here. */
function absentDaemonSets(node: Node, pods: StoredPod[], { snapshot }: Scene) {
  return explainCoverage(node, pods, snapshot.DaemonSet)
    .filter(({ state }) => state !== 'covered' && state !== 'misscheduled')
    .map(({ state, reason, ...daemonSet }) => ({
      daemonSet: keyOf(daemonSet),
      shouldRun: state !== 'left-out',
      reason:
        reason ??
        `it should run here, and ${state === 'missing' ? 'has no pod' : 'its pod is unbound, finished or terminating'}`,
    }))
    .sort((a, b) => Number(b.shouldRun) - Number(a.shouldRun));
}

function describeCordon(node: Node, row?: NodeRow): string {
  const owner = cordonOwner(node, row ?? {});
  if (!owner) return 'by someone else, so Drover never lifts it';
  if (owner.kind === 'repair') return 'by Drover, for its repair';
  return `by Drover, for the ${owner.kind} ${owner.name}`;
}

function explainNode(name: string, pods: StoredPod[], slices: ResourceSlice[], scene: Scene) {
  const { machine } = scene;
  const { nodes, rows, evictions } = indexOf(scene);
  const node = nodes.get(name);
  const row = rows.get(name);
  return {
    object: `node/${name}`,
    /** Absent if only its pods or slices are known. */
    ready: node && !node.notReady,
    /** Its Node is deleted, and its operation is not over. */
    gone: (!node && !!row?.operation) || undefined,
    cordon: node?.unschedulable ? describeCordon(node, row) : undefined,
    faults: row?.health?.faults.map((fault) => publicFault(name, fault)) ?? [],
    repair: row && explainStanding(REPAIR, row, scene),
    unrepaired: row && whyUnrepaired(row, scene),
    machine: machine && { faults: dated(machine.faults), reboots: dated(machine.reboots) },
    upgrades: row ? upgradesOf(row, scene) : [],
    devices: devicesOf(slices, pods, scene),
    /** Its pods that hold a tainted device, that its repair will evict, or that are stuck. */
    pods: pods.flatMap((pod) => {
      const evicted = evictions.get(keyOf(pod))?.some(({ request }) => request.source.kind === 'repair');
      const isTold = evicted || isStuck(pod, node, scene.now);
      const answer = (isTold || pod.claims.length > 0) && explainPod(pod, scene);
      return answer && (isTold || answer.chain.length > 0) ? answer : [];
    }),
    daemonSets: node ? absentDaemonSets(node, pods, scene) : [],
  };
}

/** Indexes a scene once. `names` are the nodes that anything in it mentions. */
export function nodeExplainer(scene: Scene) {
  const { Pod: pods, ResourceSlice: slices } = scene.snapshot;
  const podsOn = groupBy(pods, nodeOf);
  const slicesOn = groupBy([...currentSlices(slices).values()].flat(), ({ nodeName }) => nodeName);
  const named = [...indexOf(scene).nodes.keys(), ...podsOn.keys(), ...slicesOn.keys()];
  return {
    names: unique(named).flatMap((name) => name ?? []),
    explain: (name: string) => explainNode(name, podsOn.get(name) ?? [], slicesOn.get(name) ?? [], scene),
  };
}
