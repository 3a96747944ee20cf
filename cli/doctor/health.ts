// Whether GPU faults would be seen and repaired, and who else acts on them.

import { instanceOf, isAutoMode } from '../../shared/engine/actions/calls.ts';
import { repairPolicyFor } from '../../shared/engine/health/faults.ts';
import { checksBy } from '../../shared/engine/health/reader.ts';
import { nvsentinel } from '../../shared/engine/health/sources/nvsentinel.ts';
import { selectPods } from '../../shared/engine/kube/pods.ts';
import { NVSENTINEL_STATE_LABEL } from '../../shared/engine/operation/owners.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { HYPERPOD_HEALTH_LABEL, NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Pod } from '../../shared/model/objects/pod.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { parseSelector } from '../../shared/model/selector.ts';
import { counted } from '../output/terminal.ts';
import { type Finding, findingsOf, named } from './finding.ts';
import { findHealthSources, type HealthObjects, nodesUnderRepairPolicy } from './nodes.ts';

const ONLY_ONE = 'let only one of the two act on GPU faults';
const YIELDS = `Drover leaves a node to it once it has begun; ${ONLY_ONE}`;
const CORDONS = `Drover counts its cordons as unavailable and never lifts them; ${ONLY_ONE}`;

/** Each is known by a part of its DaemonSet's name, or by what marks its nodes. */
interface Repairer {
  does: string;
  advice: string;
  daemonSet?: string;
  marks?(node: Node): boolean;
}

const REPAIRERS: Repairer[] = [
  {
    does: 'NVSentinel may also drain and reboot nodes',
    advice: YIELDS,
    daemonSet: 'nvsentinel',
    marks: (node) => NVSENTINEL_STATE_LABEL in node.labels || checksBy(nvsentinel, node).length > 0,
  },
  {
    does: 'HyperPod may also reboot and replace nodes',
    advice: YIELDS,
    marks: ({ labels }) => HYPERPOD_HEALTH_LABEL in labels,
  },
  {
    does: 'EKS Auto Mode replaces unhealthy nodes',
    advice: `Drover sets karpenter.sh/do-not-repair, but Auto Mode is not known to honour it; ${ONLY_ONE}`,
    marks: isAutoMode,
  },
  {
    does: 'Karpenter also repairs nodes, if its feature gate NodeRepair is on',
    advice: `Drover sets karpenter.sh/do-not-repair on a node while it has it, which needs Karpenter 1.15 or later; with an older one, ${ONLY_ONE}`,
    marks: (node) => NODE_POOL_LABEL in node.labels && !isAutoMode(node),
  },
  {
    does: "Karpenter on AWS replaces a node for a scheduled event or failed status checks, whatever Drover's annotations say",
    advice:
      'Drover cannot hold it off, and from 1.12 it needs no feature gate or queue for this; expect such a node to go before its jobs end, also in the middle of a repair or an upgrade',
    marks: (node) => NODE_POOL_LABEL in node.labels && typeof instanceOf(node) !== 'string',
  },
  {
    does: "EKS also repairs nodes, if their managed node group's nodeRepairConfig is enabled",
    advice: `Drover cannot hold it off; ${ONLY_ONE}`,
    marks: ({ labels }) => 'eks.amazonaws.com/nodegroup' in labels,
  },
  { does: 'Self Node Remediation may also drain nodes', advice: CORDONS, daemonSet: 'self-node-remediation' },
  { does: 'kured may also drain nodes', advice: CORDONS, daemonSet: 'kured' },
];

/** Who else may take one of `nodes` out of service. */
export function otherRepairers({ DaemonSet: daemonSets }: HealthObjects, nodes: Node[]): Finding[] {
  return REPAIRERS.flatMap(({ does, advice, daemonSet, marks }) => {
    const agent = daemonSet && daemonSets.find((each) => keyOf(each).includes(daemonSet));
    const marked = nodes.filter((node) => marks?.(node));
    const sign = agent ? `DaemonSet ${keyOf(agent)}` : marked.length > 0 && counted(marked.length, 'GPU node');
    return sign ? findingsOf('rivals').info(`${does} (${sign})`, advice) : [];
  });
}

function repairFindings(nodes: Node[], policy: Policy): Finding[] {
  const { info, warn, verdict } = findingsOf('repair');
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
  const byAws = repair.provider === 'aws' ? covered : [];
  const foreign = byAws.filter((node) => typeof instanceOf(node) === 'string');
  const autoMode = byAws.filter(isAutoMode);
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
  ];
  return verdict(problems, `the policy covers ${covered.length} of ${counted(nodes.length, 'GPU node')}`);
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

/** Without its validator pod, a node would never return to service. */
export function checkValidators(
  check: string,
  selector: string | undefined,
  nodes: Node[],
  pods: readonly Pod[],
): Finding[] {
  if (!selector) return [];
  const validated = new Set(selectPods(parseSelector(selector), pods).map(({ nodeName }) => nodeName));
  const without = nodes.filter(({ name }) => !validated.has(name));
  if (without.length === 0) return [];
  const message = `no pod matches ${selector} on ${named(without)}, which would be drained and never return`;
  return [findingsOf(check).warn(message, 'correct validatorSelector, or run the validator on those nodes')];
}

export const checkRepairValidators = (seen: HealthObjects, pods: readonly Pod[], policy: Policy): Finding[] =>
  checkValidators('repair', policy.repair?.validatorSelector, nodesUnderRepairPolicy(seen, policy), pods);
