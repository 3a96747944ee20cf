import { nvidiaUpgraders } from '../../shared/engine/rollouts/nvidia-upgrades.ts';
import { type RolloutInputs, resolveRollout } from '../../shared/engine/rollouts/setup.ts';
import { unique } from '../../shared/model/collections.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { NVIDIA_KEYS } from '../../shared/model/upgrade.ts';
import { DEPLOY_DRIVER, driverSelectorOf, hasImageDriver } from '../init/driver-daemonsets.ts';
import { counted } from '../output/terminal.ts';
import { type Finding, findingsOf, named } from './finding.ts';
import { type HealthObjects, nodesOfRollout } from './nodes.ts';

type Inspected = HealthObjects & RolloutInputs;

function nvidiaRivals(seen: Inspected): Finding[] {
  const owned = seen.DaemonSet.filter(({ controller }) => controller?.kind === 'ClusterPolicy');
  const on = unique([undefined, ...owned].flatMap((each) => nvidiaUpgraders(seen, each).map(({ object }) => object)));
  const managers = seen.DaemonSet.filter(({ managerSettings }) => managerSettings.length > 0).map(keyOf);
  const labelled = seen.Node.filter(({ labels }) => labels[NVIDIA_KEYS.state]).map(({ name }) => name);
  const messages = [
    on.length > 0 && `NVIDIA's upgrade controller is on in ${someOf(on, 3)}`,
    on.length === 0 && labelled.length > 0 && `NVIDIA's upgrade state label is still on ${someOf(labelled, 3)}`,
    managers.length > 0 && `k8s-driver-manager evicts and uncordons by itself in ${someOf(managers, 3)}`,
  ];
  const remedy = 'Drover starts no upgrade beside it; "drover init" prints the steps of the hand-over';
  return messages.flatMap((message) => (message ? findingsOf('rivals').warn(message, remedy) : []));
}

function imageDrivers(seen: Inspected, policy: Policy): Finding {
  const { ok, warn } = findingsOf('drivers');
  const publishing = new Set(
    seen.ResourceSlice.filter(({ driver }) => driver === 'gpu.nvidia.com').map(({ nodeName }) => nodeName),
  );
  const gpuNodes = seen.Node.filter(
    ({ name, labels, capacity }) =>
      publishing.has(name) ||
      labels['nvidia.com/gpu.present'] === 'true' ||
      DEPLOY_DRIVER in labels ||
      Object.keys(capacity).some((resource) => resource.startsWith('nvidia.com/')),
  );
  if (gpuNodes.length === 0) return ok('there is no node with an NVIDIA GPU to check');
  const chosen = policy.rollouts.flatMap((each) =>
    resolveRollout(each, seen).drivers.map(({ daemonSet }) => daemonSet),
  );
  const drivers = [...chosen, ...seen.DaemonSet.filter((each) => driverSelectorOf([each]))];
  const baked = gpuNodes.filter((node) => hasImageDriver(node, drivers));
  if (baked.length === 0) return ok(`a DaemonSet runs the driver on ${counted(gpuNodes.length, 'GPU node')}`);
  const covered = new Set(
    policy.rollouts.flatMap((each) => (each.nodes ? nodesOfRollout(each, seen, policy.accelerators) : [])),
  );
  const left = baked.filter((node) => !covered.has(node));
  if (left.length === 0)
    return ok(
      `the driver of ${counted(baked.length, 'GPU node')} comes with the node image, and a rollout of nodes covers that`,
    );
  return warn(
    `no driver DaemonSet runs on ${left.length} of ${counted(gpuNodes.length, 'GPU node')} (${named(left)}), so their driver comes with the node image, and no rollout of the policy upgrades it`,
    'add a rollout of nodes; "drover init" writes one',
  );
}

function rolloutFindings(seen: Inspected, policy: Policy): Finding[] {
  return policy.rollouts.flatMap((each) => {
    const { name, off, blocker } = resolveRollout(each, seen);
    const { info, fail } = findingsOf(`rollout ${name}`);
    if (blocker) return fail('no node can start', blocker);
    return off ? info(`switched off: ${off}`, 'change that when you want upgrades') : [];
  });
}

export function checkDrivers(seen: Inspected, policy: Policy): Finding[] {
  return [...nvidiaRivals(seen), imageDrivers(seen, policy), ...rolloutFindings(seen, policy)];
}
