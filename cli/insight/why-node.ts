import { taintsIn } from '../../shared/engine/disruption/judge.ts';
import { currentSlices, devicesIn } from '../../shared/engine/kube/device-taints.ts';
import { isFinished } from '../../shared/engine/kube/pods.ts';
import { cordonOwner } from '../../shared/engine/operation/cordon.ts';
import { explainCoverage } from '../../shared/engine/placement/coverage.ts';
import type { NodeStatus } from '../../shared/engine/preview/node-status.ts';
import { isStuck } from '../../shared/engine/workloads/stuck.ts';
import { groupBy, uniqueData } from '../../shared/model/collections.ts';
import { deviceKey, spellTaint } from '../../shared/model/eviction.ts';
import { type PublicFault, publicFault } from '../../shared/model/fault.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { lacksReadyDriver, type NodeRow } from '../../shared/model/node-row.ts';
import type { DeviceId, ResourceSlice } from '../../shared/model/objects/devices.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { StoredPod } from '../../shared/model/objects/pod.ts';
import { nodeOf } from '../../shared/model/pod-links.ts';
import { REPAIR, type RequestSource, rolloutSource } from '../../shared/model/request.ts';
import { isHeldState, UPGRADE_DONE } from '../../shared/model/states.ts';
import { formatTime } from '../../shared/model/time.ts';
import type { UpgradeStatus } from '../../shared/model/upgrade.ts';
import { indexOf, type Scene } from './scene.ts';
import { whyUnrepaired } from './why-faults.ts';
import { holdsOn, standingIn } from './why-operation.ts';
import { explainPod, heldDevices, type PodAnswer } from './why-pod.ts';

export type StandingAnswer = Omit<NodeStatus, 'since'> & { since?: string; blockedBy: string[] };

export interface DeviceAnswer extends DeviceId {
  taints: string[];
  pods: string[];
}

export interface NodeAnswer {
  object: string;
  /** Absent if only its pods or slices are known. */
  ready?: boolean;
  /** Its Node is deleted, and its operation is not over. */
  gone?: true;
  cordon?: string;
  faults: PublicFault[];
  repair?: StandingAnswer;
  unrepaired?: string;
  machine?: { faults: { at: string; code: string }[]; reboots: { at: string; codes: string[] }[] };
  upgrades: (StandingAnswer & { rollout: string; notReady?: true })[];
  devices: DeviceAnswer[];
  /** Its pods that hold a tainted device, that its repair will evict, or that are stuck. */
  pods: PodAnswer[];
  /** The DaemonSets that have no working pod here. */
  daemonSets: { daemonSet: string; shouldRun: boolean; reason: string }[];
}

/** Every device that the node publishes or that one of its pods holds. */
function devicesOf(slices: ResourceSlice[], pods: StoredPod[], scene: Scene): DeviceAnswer[] {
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

function explainStanding(source: RequestSource, row: NodeRow, scene: Scene): StandingAnswer | undefined {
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

function upgradesOf(row: NodeRow, scene: Scene): NodeAnswer['upgrades'] {
  return Object.entries(row.upgrades).flatMap(([rollout, status]) => {
    const answer = explainStanding(rolloutSource(rollout), row, scene);
    if (answer && isHeldState(answer.state) && !status.off)
      answer.blockedBy.push(`it keeps its slot until ${waysOut(row, status)}`);
    return answer ? { rollout, ...answer, notReady: lacksReadyDriver(row, rollout) || undefined } : [];
  });
}

const dated = <T extends { at: number }>(entries: T[]) => entries.map((each) => ({ ...each, at: formatTime(each.at) }));

function absentDaemonSets(node: Node, pods: StoredPod[], { snapshot }: Scene): NodeAnswer['daemonSets'] {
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

/** Indexes a scene once. `names` are the nodes that anything in it mentions. */
export function nodeExplainer(scene: Scene) {
  const { snapshot, machine } = scene;
  const { nodes, rows, evictions } = indexOf(scene);
  const podsOn = groupBy(snapshot.Pod, nodeOf);
  const slicesOn = groupBy([...currentSlices(snapshot.ResourceSlice).values()].flat(), ({ nodeName }) => nodeName);
  const names = [...new Set([...nodes.keys(), ...podsOn.keys(), ...slicesOn.keys()])].flatMap((name) => name ?? []);

  function explain(name: string): NodeAnswer {
    const [node, row, pods] = [nodes.get(name), rows.get(name), podsOn.get(name) ?? []];
    const owner = node && cordonOwner(node, row ?? {});
    return {
      object: `node/${name}`,
      ready: node && !node.notReady,
      gone: (!node && !!row?.operation) || undefined,
      cordon: node?.unschedulable
        ? owner
          ? `by Drover, for ${owner.kind === 'repair' ? 'its repair' : `the ${owner.kind} ${owner.name}`}`
          : 'by someone else, so Drover never lifts it'
        : undefined,
      faults: row?.health?.faults.map((fault) => publicFault(name, fault)) ?? [],
      repair: row && explainStanding(REPAIR, row, scene),
      unrepaired: row && whyUnrepaired(row, scene),
      machine: machine && { faults: dated(machine.faults), reboots: dated(machine.reboots) },
      upgrades: row ? upgradesOf(row, scene) : [],
      devices: devicesOf(slicesOn.get(name) ?? [], pods, scene),
      pods: pods.flatMap((pod) => {
        const evicted = evictions.get(keyOf(pod))?.some(({ request }) => request.source.kind === 'repair');
        const isTold = evicted || isStuck(pod, node, scene.now);
        const answer = (isTold || pod.claims.length > 0) && explainPod(pod, scene);
        return answer && (isTold || answer.chain.length > 0) ? answer : [];
      }),
      daemonSets: node ? absentDaemonSets(node, pods, scene) : [],
    };
  }
  return { names, explain, nodes };
}
