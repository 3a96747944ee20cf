// What tells of GPU faults in a cluster, and who else acts on them.

import { instanceOf, isAutoMode } from '../../shared/engine/actions/calls.ts';
import { devicesByNode } from '../../shared/engine/fleet-view.ts';
import { repairPolicyFor } from '../../shared/engine/health/faults.ts';
import { hasAccelerators } from '../../shared/engine/health/inventory.ts';
import { checksBy } from '../../shared/engine/health/reader.ts';
import { MONITORS } from '../../shared/engine/health/signals.ts';
import { nvsentinel } from '../../shared/engine/health/sources/nvsentinel.ts';
import { acceleratorsIn } from '../../shared/engine/kube/accelerators.ts';
import { NVSENTINEL_STATE_LABEL } from '../../shared/engine/operation/owners.ts';
import type { FaultSource } from '../../shared/model/fault.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { HYPERPOD_HEALTH_LABEL, NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { AcceleratorNames, Policy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { counted } from '../output/terminal.ts';
import { type Finding, findingsOf } from './finding.ts';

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

const ONLY_ONE = 'let only one of the two act on GPU faults';
const YIELDS = `Drover leaves a node to it once it has begun; ${ONLY_ONE}`;
const CORDONS = `Drover counts its cordons as unavailable and never lifts them; ${ONLY_ONE}`;

/** Each is known by a part of its DaemonSet's name, or by its nodes' labels. */
const REPAIRERS: {
  does: string;
  advice: string;
  daemonSet?: string;
  marks?(labels: Node['labels'], node: Node): boolean;
}[] = [
  {
    does: 'NVSentinel may also drain and reboot nodes',
    advice: YIELDS,
    daemonSet: 'nvsentinel',
    marks: (labels, node) => NVSENTINEL_STATE_LABEL in labels || checksBy(nvsentinel, node).length > 0,
  },
  {
    does: 'HyperPod may also reboot and replace nodes',
    advice: YIELDS,
    marks: (labels) => HYPERPOD_HEALTH_LABEL in labels,
  },
  {
    does: 'EKS Auto Mode replaces unhealthy nodes',
    advice: `Drover sets karpenter.sh/do-not-repair, but Auto Mode is not known to honour it; ${ONLY_ONE}`,
    marks: (_, node) => isAutoMode(node),
  },
  {
    does: 'Karpenter also repairs nodes, if its feature gate NodeRepair is on',
    advice: `Drover sets karpenter.sh/do-not-repair on a node while it has it, which needs Karpenter 1.15 or later; with an older one, ${ONLY_ONE}`,
    marks: (labels, node) => NODE_POOL_LABEL in labels && !isAutoMode(node),
  },
  {
    does: "Karpenter on AWS replaces a node for a scheduled event or failed status checks, whatever Drover's annotations say",
    advice:
      'Drover cannot hold it off, and from 1.12 it needs no feature gate or queue for this; expect such a node to go before its jobs end, also in the middle of a repair or an upgrade',
    marks: (labels, node) => NODE_POOL_LABEL in labels && typeof instanceOf(node) !== 'string',
  },
  {
    does: "EKS also repairs nodes, if their managed node group's nodeRepairConfig is enabled",
    advice: `Drover cannot hold it off; ${ONLY_ONE}`,
    marks: (labels) => 'eks.amazonaws.com/nodegroup' in labels,
  },
  { does: 'Self Node Remediation may also drain nodes', advice: CORDONS, daemonSet: 'self-node-remediation' },
  { does: 'kured may also drain nodes', advice: CORDONS, daemonSet: 'kured' },
];

/** Who else may take one of `nodes` out of service. */
export function otherRepairers({ DaemonSet: daemonSets }: HealthObjects, nodes: Node[]): Finding[] {
  return REPAIRERS.flatMap(({ does, advice, daemonSet, marks }) => {
    const agent = daemonSet && daemonSets.find((each) => keyOf(each).includes(daemonSet));
    const marked = nodes.filter((node) => marks?.(node.labels, node));
    const sign = agent ? `DaemonSet ${keyOf(agent)}` : marked.length > 0 && counted(marked.length, 'GPU node');
    return sign ? findingsOf('rivals').info(`${does} (${sign})`, advice) : [];
  });
}

export const named = (nodes: Node[]) =>
  someOf(
    nodes.map(({ name }) => name),
    3,
  );

function repairFindings(nodes: Node[], policy: Policy): Finding[] {
  const { ok, info, warn } = findingsOf('repair');
  const { repair } = policy;
  if (!repair)
    return [
      info(
        'the policy has no repair block, so faults are only shown and recorded',
        '"drover init" writes one; check it with "drover doctor --policy FILE"',
      ),
    ];
  const covered = nodes.filter((node) => repairPolicyFor(policy, node));
  const bootless = covered.filter(({ bootID }) => !bootID);
  const foreign = covered.filter((node) => repair.provider === 'aws' && typeof instanceOf(node) === 'string');
  const autoMode = covered.filter((node) => repair.provider === 'aws' && isAutoMode(node));
  const problems = [
    covered.length === 0 && warn('repair.nodeSelector matches no GPU node', 'correct it, or leave it out'),
    bootless.length > 0 &&
      warn(
        `no boot ID is reported by ${named(bootless)}, so no reboot could be seen`,
        'after a repair, use "drover release"',
      ),
    foreign.length > 0 &&
      warn(
        `the provider is aws, but spec.providerID names no EC2 instance on ${named(foreign)}`,
        'leave those nodes out with repair.nodeSelector, or use another provider',
      ),
    autoMode.length > 0 &&
      warn(
        `the provider aws cannot reboot ${named(autoMode)}, of EKS Auto Mode, so a fault has the node ${repair.replace ? 'replaced' : 'cordoned and held, with its pods'}`,
        `${repair.replace ? 'if that is not wanted,' : 'set repair.replace, or'} leave those nodes out with repair.nodeSelector`,
      ),
  ].filter((each) => !!each);
  return problems.length > 0
    ? problems
    : [ok(`the policy covers ${covered.length} of ${counted(nodes.length, 'GPU node')}`)];
}

export function checkHealth(seen: HealthObjects, policy: Policy): Finding[] {
  const { ok, info } = findingsOf('health sources');
  const { nodes, sources } = findHealthSources(seen, policy.accelerators);
  const rivals = otherRepairers(seen, nodes);
  if (nodes.length === 0) return [ok('there is no GPU node to check'), ...rivals];
  const watched = new Set(sources.flatMap((each) => (each.source === 'device-plugin' ? [] : each.nodes)));
  const own = policy.repair?.conditions.map(({ type }) => type) ?? [];
  const unwatched = nodes.filter((node) => !watched.has(node) && !own.some((type) => node.checks?.[type]));
  const blind = info(
    `no monitor has set a condition on ${counted(unwatched.length, 'GPU node')} (${named(unwatched)}), so a fault shows there only as a missing or unhealthy GPU, with no XID`,
    "install a monitor, such as EKS's node monitoring agent or NVSentinel's, or name your own under repair.conditions",
  );
  return [
    ...sources.map((each) => ok(`${each.name}, on ${each.nodes.length} of ${counted(nodes.length, 'GPU node')}`)),
    ...(unwatched.length > 0 && !policy.alerts ? [blind] : []),
    ...repairFindings(nodes, policy),
    ...rivals,
  ];
}
