// The fleet as the report draws it.
import { planEvictions } from '../../shared/engine/disruption/judge.ts';
import { claimsIn, stateOf } from '../../shared/engine/fleet-view.ts';
import { acceleratorsIn, isAcceleratorDriver } from '../../shared/engine/kube/accelerators.ts';
import { countGpus } from '../../shared/engine/kube/gpu-pods.ts';
import { isFinished } from '../../shared/engine/kube/pods.ts';
import { poolsIn } from '../../shared/engine/pools/plan.ts';
import { rolloutsIn } from '../../shared/engine/rollouts/setup.ts';
import { groupOf } from '../../shared/engine/rollouts/status.ts';
import { gangKey } from '../../shared/engine/workloads/names.ts';
import { groupBy, sum, unique } from '../../shared/model/collections.ts';
import { deviceKey } from '../../shared/model/eviction.ts';
import { isSerious } from '../../shared/model/fault.ts';
import { poolId } from '../../shared/model/fleet.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import { someOf } from '../../shared/model/text.ts';
import { indexOf, type Scene, type WholeScene } from './scene.ts';
import { type NodeAnswer, nodeExplainer } from './why-node.ts';

/** A device plugin's GPU is `missing` if it is not allocatable, and `untracked` if the input does not show its use. */
export type DeviceState = 'free' | 'busy' | 'tainted' | 'evicting' | 'missing' | 'untracked';

interface Condition {
  state: 'fine' | 'cordoned' | 'upgrading' | 'failed' | 'down' | 'faulty' | 'repairing' | 'held';
  label?: string;
  reason?: string;
}

function conditionOf({ ready, cordon, faults, repair, unrepaired, upgrades }: NodeAnswer): Condition {
  const codes = someOf(repair?.codes ?? faults.filter(isSerious).map(({ code }) => code), 1);
  const withCodes = (words: string) => (codes ? `${codes} · ${words}` : words);
  if (repair && repair.state !== 'pending') {
    const { state, reason } = repair;
    return { state: state === 'held' ? state : 'repairing', label: withCodes(state), reason };
  }
  const open = upgrades.filter(({ state }) => state !== 'upgrade-done' && state !== 'unknown');
  const active = open.find(({ state }) => state !== 'upgrade-required');
  if (active) {
    const { state, reason } = active;
    return { state: state === 'upgrade-failed' ? 'failed' : 'upgrading', label: state, reason };
  }
  if (ready === false) return { state: 'down', label: withCodes('not Ready') };
  if (codes) return { state: 'faulty', label: codes, reason: repair?.reason ?? unrepaired };
  if (cordon) return { state: 'cordoned', label: 'cordoned', reason: `cordoned ${cordon}` };
  return { state: 'fine', label: open[0]?.state, reason: open[0]?.reason };
}

/** Time slicing can advertise thousands. */
const MOST_DRAWN = 64;

/** A device plugin's GPUs have no names, only counts. This makes one for each that the node should have. */
function pluginDevices(node: Node, scene: Scene) {
  const { pods } = stateOf(node, scene);
  const inventory = indexOf(scene).rows.get(node.name)?.health?.inventory;
  const { accelerators } = scene.controls.policy;
  const offered = acceleratorsIn(node.allocatable, accelerators);
  const expected = { ...acceleratorsIn(node.capacity, accelerators), ...inventory?.resources };
  return Object.entries(expected).flatMap(([resource, count]) => {
    const some = (length: number, state: DeviceState, words: string) =>
      Array.from({ length: Math.min(MOST_DRAWN, length) }, () => ({
        state,
        description: `one of ${count} ${resource}; ${words}`,
      }));
    const holders = pods.filter((pod) => !isFinished(pod) && pod.extendedResources.includes(resource));
    const held = holders.flatMap((pod) => some(pod.extendedCounts?.[resource] ?? 1, 'busy', `held by ${keyOf(pod)}`));
    // A pod that an earlier release stored has no counts, and a dump may have no pods.
    const known = (scene.stored || scene.snapshot.Pod.length > 0) && holders.every((pod) => pod.extendedCounts);
    const rest = known ? some(count, 'free', 'free') : some(count, 'untracked', 'its use is not known');
    const missing = some(count - (offered[resource] ?? count), 'missing', 'not allocatable');
    return [...[...held, ...rest].slice(0, Math.min(MOST_DRAWN, count) - missing.length), ...missing];
  });
}

function claimedDevice(answer: NodeAnswer['devices'][number], evicting: Set<string>) {
  const { driver, device, taints, pods } = answer;
  const use = pods.length > 0 ? `held by ${pods.join(', ')}` : 'free';
  let state: DeviceState = pods.length > 0 ? 'busy' : 'free';
  if (taints.length > 0) state = 'tainted';
  if (evicting.has(deviceKey(answer))) state = 'evicting';
  return { state, description: [`${device} (${driver})`, ...taints, use].join('; ') };
}

/** The nodes on which each gang holds GPUs. */
function gangSpans({ snapshot, controls }: Scene) {
  const members = snapshot.Pod.flatMap((pod) => {
    const gang = gangKey(pod);
    const node = pod.nodeName;
    if (!gang || !node || isFinished(pod)) return [];
    const gpus = countGpus(pod, claimsIn(snapshot), controls.policy.accelerators);
    return gpus > 0 ? { gang, node, gpus } : [];
  });
  return [...groupBy(members, ({ gang }) => gang)].map(([gang, own]) => ({
    gang,
    gpus: sum(own.map(({ gpus }) => gpus)),
    nodes: unique(own.map(({ node }) => node)),
  }));
}

/** Every node with its devices, by group, pool and name; every gang, widest first; every eviction, soonest first. */
export function surveyFleet(scene: WholeScene) {
  const { policy } = scene.controls;
  const evictions = planEvictions(scene, scene.now);
  const evicting = new Set(evictions.flatMap(({ causes }) => causes.map(deviceKey)));
  const pools = new Map(
    poolsIn(scene.snapshot, policy.pools).flatMap((pool) => pool.members.map(({ name }) => [name, poolId(pool)])),
  );
  const isAccelerator = ({ driver }: { driver: string }) => isAcceleratorDriver(driver, policy.accelerators);
  const { names, explain } = nodeExplainer(scene);
  const tiles = names.map((name) => {
    const answer = explain(name);
    const node = indexOf(scene).nodes.get(name);
    // Any device's taint can evict a pod, so a tainted one is shown whatever it is.
    const claimed = answer.devices.filter((each) => isAccelerator(each) || each.taints.length > 0);
    const plugged = node && !claimed.some(isAccelerator) ? pluginDevices(node, scene) : [];
    // A rollout that is off stores no group.
    const labelled = rolloutsIn(scene).map((rollout) => node && groupOf(rollout, node));
    return {
      name,
      pool: pools.get(name),
      group: answer.upgrades.find(({ group }) => group)?.group ?? labelled.find(Boolean),
      ...conditionOf(answer),
      devices: [...plugged, ...claimed.map((each) => claimedDevice(each, evicting))],
    };
  });
  const byName = new Intl.Collator('en', { numeric: true }).compare;
  const absentLast = (a = '', b = '') => Number(!a) - Number(!b) || byName(a, b);
  const gangs = gangSpans(scene).map((gang) => ({ ...gang, nodes: gang.nodes.sort(byName) }));
  return {
    evictions,
    gangs: gangs.sort((a, b) => b.nodes.length - a.nodes.length || byName(a.gang, b.gang)),
    nodes: tiles.sort((a, b) => absentLast(a.group, b.group) || absentLast(a.pool, b.pool) || byName(a.name, b.name)),
  };
}

export type NodeTile = ReturnType<typeof surveyFleet>['nodes'][number];
export type GangSpan = ReturnType<typeof gangSpans>[number];
