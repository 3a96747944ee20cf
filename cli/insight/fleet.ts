import { planEvictions } from '../../shared/engine/disruption/judge.ts';
import { stateOf } from '../../shared/engine/fleet-view.ts';
import { isAcceleratorDriver } from '../../shared/engine/kube/accelerators.ts';
import { poolsIn } from '../../shared/engine/pools/plan.ts';
import { rolloutsIn } from '../../shared/engine/rollouts/setup.ts';
import { groupOf } from '../../shared/engine/rollouts/status.ts';
import { deviceKey, type Eviction } from '../../shared/model/eviction.ts';
import { isSerious } from '../../shared/model/fault.ts';
import { poolId } from '../../shared/model/fleet.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import { someOf } from '../../shared/model/text.ts';
import { pluginDevices } from './plugin-devices.ts';
import type { WholeScene } from './scene.ts';
import { type NodeAnswer, nodeExplainer } from './why-node.ts';

/** A device plugin's GPU is `missing` if it is not allocatable, and `untracked` if the input does not show its use. */
export type DeviceState = 'free' | 'busy' | 'tainted' | 'evicting' | 'missing' | 'untracked';

export interface NodeTile {
  name: string;
  pool?: string;
  /** `label=value`, by a rollout's `groupBy`. */
  group?: string;
  state: 'fine' | 'cordoned' | 'upgrading' | 'failed' | 'down' | 'faulty' | 'repairing' | 'held';
  label?: string;
  reason?: string;
  devices: { state: DeviceState; description: string }[];
}

function conditionOf({
  ready,
  cordon,
  faults,
  repair,
  unrepaired,
  upgrades,
}: NodeAnswer): Pick<NodeTile, 'state' | 'label' | 'reason'> {
  const codes = someOf(repair?.codes ?? faults.filter(isSerious).map(({ code }) => code), 1);
  if (repair && repair.state !== 'pending')
    return {
      state: repair.state === 'held' ? 'held' : 'repairing',
      label: [codes, repair.state].filter(Boolean).join(' · '),
      reason: repair.reason,
    };
  const open = upgrades.filter(({ state }) => state !== 'upgrade-done' && state !== 'unknown');
  const active = open.find(({ state }) => state !== 'upgrade-required');
  if (active)
    return {
      state: active.state === 'upgrade-failed' ? 'failed' : 'upgrading',
      label: active.state,
      reason: active.reason,
    };
  if (ready === false) return { state: 'down', label: [codes, 'not Ready'].filter(Boolean).join(' · ') };
  if (codes) return { state: 'faulty', label: codes, reason: repair?.reason ?? unrepaired };
  if (cordon) return { state: 'cordoned', label: 'cordoned', reason: `cordoned ${cordon}` };
  return { state: 'fine', label: open[0]?.state, reason: open[0]?.reason };
}

/** Every node with its devices, by group, pool and name, and every eviction, soonest first. */
export function surveyFleet(scene: WholeScene): { nodes: NodeTile[]; evictions: Eviction[] } {
  const { snapshot, controls, now } = scene;
  const evictions = planEvictions(scene, now);
  const evicting = new Set(evictions.flatMap(({ causes }) => causes.map(deviceKey)));
  const pools = new Map(
    poolsIn(snapshot, controls.policy.pools).flatMap((pool) => pool.members.map(({ name }) => [name, poolId(pool)])),
  );
  const { names, explain, nodes } = nodeExplainer(scene);
  const { accelerators } = controls.policy;
  const isAccelerator = ({ driver }: { driver: string }) => isAcceleratorDriver(driver, accelerators);
  const inventories = new Map(scene.rows.map(({ name, health }) => [name, health?.inventory]));
  // A rollout that is off stores no group.
  const labelledGroup = (node: Node) =>
    rolloutsIn(scene)
      .map((rollout) => groupOf(rollout, node))
      .find(Boolean);
  const tiles = names.map((name): NodeTile => {
    const [answer, node] = [explain(name), nodes.get(name)];
    // Any device's taint can evict a pod, so a tainted one is shown whatever it is.
    const shown = answer.devices.filter((each) => isAccelerator(each) || each.taints.length > 0);
    const devices = shown.map((each) => {
      const { driver, device, taints, pods } = each;
      const calm = pods.length > 0 ? 'busy' : 'free';
      const state: DeviceState = evicting.has(deviceKey(each)) ? 'evicting' : taints.length > 0 ? 'tainted' : calm;
      return {
        state,
        description: [`${device} (${driver})`, ...taints, pods.length > 0 ? `held by ${pods.join(', ')}` : 'free'].join(
          '; ',
        ),
      };
    });
    return {
      name,
      pool: pools.get(name),
      group: answer.upgrades.find(({ group }) => group)?.group ?? (node && labelledGroup(node)),
      ...conditionOf(answer),
      devices:
        !node || shown.some(isAccelerator)
          ? devices
          : [...pluginDevices(stateOf(node, scene), inventories.get(name), scene), ...devices],
    };
  });
  const byName = new Intl.Collator('en', { numeric: true }).compare;
  const absentLast = (a = '', b = '') => Number(!a) - Number(!b) || byName(a, b);
  return {
    evictions,
    nodes: tiles.sort((a, b) => absentLast(a.group, b.group) || absentLast(a.pool, b.pool) || byName(a.name, b.name)),
  };
}
