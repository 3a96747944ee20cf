import { devicesByNode } from '../../shared/engine/fleet-view.ts';
import { repairPolicyFor } from '../../shared/engine/health/faults.ts';
import { hasAccelerators } from '../../shared/engine/health/inventory.ts';
import { checksBy } from '../../shared/engine/health/reader.ts';
import { MONITORS } from '../../shared/engine/health/signals.ts';
import { acceleratorsIn } from '../../shared/engine/kube/accelerators.ts';
import { matchesLabels } from '../../shared/engine/kube/selectors.ts';
import { placementOf } from '../../shared/engine/placement/should-run.ts';
import { daemonSetsOf } from '../../shared/engine/rollouts/setup.ts';
import type { FaultSource } from '../../shared/model/fault.ts';
import { HYPERPOD_HEALTH_LABEL } from '../../shared/model/labels.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { AcceleratorNames, Policy } from '../../shared/model/policy.ts';
import type { RolloutPolicy } from '../../shared/model/rollout-policy.ts';
import { parseSelector } from '../../shared/model/selector.ts';

export type HealthObjects = Pick<Snapshot, 'Node' | 'DaemonSet' | 'ResourceSlice'>;

const SOURCE_NAMES: Partial<Record<FaultSource, string>> = {
  eks: "EKS's node monitoring agent",
  nvsentinel: 'NVSentinel',
  gke: "GKE's device plugin",
  aks: "AKS's node-problem-detector",
  oke: "OKE's node-problem-detector",
  hyperpod: 'HyperPod',
  'device-plugin': "a device plugin's counts",
  dra: "NVIDIA's DRA driver, if its health taints are on",
};

/** The accelerator nodes, and each source of health that any of them has. */
export function findHealthSources({ Node: all, ResourceSlice: slices }: HealthObjects, names: AcceleratorNames) {
  const devices = devicesByNode(slices, new Map(), names);
  const nodes = all.filter((node) => hasAccelerators({ node, devices: devices.get(node.name) }, names));
  const tests: [FaultSource, (node: Node) => boolean][] = [
    ...MONITORS.map((each): (typeof tests)[number] => [each.source, (node) => checksBy(each, node).length > 0]),
    ['hyperpod', ({ labels }) => HYPERPOD_HEALTH_LABEL in labels],
    ['dra', ({ name }) => !!devices.get(name)?.some(({ driver }) => driver === 'gpu.nvidia.com')],
    ['device-plugin', ({ capacity }) => Object.values(acceleratorsIn(capacity, names)).some((count) => count > 0)],
  ];
  const sources = tests.map(([source, has]) => ({
    source,
    name: SOURCE_NAMES[source] ?? source,
    nodes: nodes.filter(has),
  }));
  return { nodes, sources: sources.filter((each) => each.nodes.length > 0) };
}

export const nodesUnderRepairPolicy = (seen: HealthObjects, policy: Policy): Node[] =>
  findHealthSources(seen, policy.accelerators).nodes.filter((node) => repairPolicyFor(policy, node));

export function nodesOfRollout(rollout: RolloutPolicy, seen: HealthObjects, names: AcceleratorNames): Node[] {
  if (!rollout.nodes) {
    const drivers = daemonSetsOf(rollout, seen.DaemonSet);
    return seen.Node.filter((node) => drivers.some(({ template }) => placementOf(template, node).shouldKeepRunning));
  }
  if (!rollout.nodes.selector) return findHealthSources(seen, names).nodes;
  const selector = parseSelector(rollout.nodes.selector);
  return seen.Node.filter(({ labels }) => matchesLabels(selector, labels));
}
