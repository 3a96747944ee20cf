// Whether a rollout would leave two versions in one NVLink domain.

import { maxNodesOf } from '../../shared/engine/admission/batches.ts';
import { groupOf } from '../../shared/engine/rollouts/status.ts';
import { groupBy } from '../../shared/model/collections.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import { resolveCount } from '../../shared/model/policy-fields.ts';
import type { RolloutPolicy } from '../../shared/model/rollout-policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { type Finding, findingsOf } from './finding.ts';

const GKE_SUBBLOCK = 'cloud.google.com/gce-topology-subblock';

const DOMAIN_LABELS = [
  'nvidia.com/gpu.clique',
  'topology.k8s.aws/ultraserver-id',
  GKE_SUBBLOCK,
  'oci.oraclecloud.com/host.gpu_memory_fabric_id',
  'ds.coreweave.com/nvlink.domain',
  'accelerator.topograph.run/domain',
];

const groupUnder = (label: string | undefined) => (node: Node) => groupOf({ policy: { groupBy: label } }, node);

/** GKE has subblocks of other GPUs too, which no NVLink joins. */
const isNvlink = (label: string, { labels }: Node) =>
  label !== GKE_SUBBLOCK || (labels['cloud.google.com/gke-accelerator']?.startsWith('nvidia-gb') ?? true);

/** The label that puts the most of these nodes in an NVLink domain. */
export function domainLabelOf(nodes: Node[]): string | undefined {
  const count = (label: string) => nodes.filter((node) => groupUnder(label)(node) && isNvlink(label, node)).length;
  return DOMAIN_LABELS.filter(count).sort((a, b) => count(b) - count(a))[0];
}

const groupsOf = (nodes: Node[], label: string | undefined) =>
  [...groupBy(nodes, groupUnder(label))].flatMap(([group, members]) => (group ? { group, members } : []));

/** The size of the rollout's largest group, if its budget cannot take that many nodes at once. */
export function oversizedGroup({ groupBy: label, upgradePolicy, gangs }: RolloutPolicy, nodes: Node[]) {
  const size = Math.max(0, ...groupsOf(nodes, label).map(({ members }) => members.length));
  const { maxParallelUpgrades, maxUnavailable } = upgradePolicy;
  const budget = Math.min(maxParallelUpgrades || Infinity, resolveCount(maxUnavailable, nodes.length));
  return size > Math.max(budget, maxNodesOf(gangs)) ? size : undefined;
}

/** `own` are the rollout's nodes, among `all`. */
export function checkRacks(rollout: RolloutPolicy, own: Node[], all: Node[]): Finding[] {
  const { warn } = findingsOf(`rollout ${rollout.name}`);
  const label = domainLabelOf(own);
  const selected = new Set(own);
  const isOwn = (node: Node) => selected.has(node);
  const domains = groupsOf(all, label).filter(({ members }) => members.length > 1 && members.some(isOwn));
  const goApart = (members: Node[]) =>
    members.length > 1 && groupsOf(members, rollout.groupBy)[0]?.members.length !== members.length;
  const split = domains.filter(({ members }) => goApart(members.filter(isOwn))).map(({ group }) => group);
  const cut = domains.filter(({ members }) => !members.every(isOwn)).map(({ group }) => group);
  const size = oversizedGroup(rollout, own);
  return [
    split.length > 0 &&
      warn(
        `it would split the NVLink domain ${someOf(split, 2)}, so jobs there would meet two versions`,
        `set groupBy: ${label}`,
      ),
    cut.length > 0 &&
      warn(
        `it takes only some nodes of the NVLink domain ${someOf(cut, 2)}, and would split it`,
        `widen ${rollout.nodes ? 'nodes.selector' : "its selector, or its DaemonSets' nodes,"} to whole domains`,
      ),
    size &&
      warn(
        `its budget cannot take a group of ${size} nodes, and a group is never split, so it would be blocked`,
        `set gangs.maxNodes: ${size}, or raise maxParallelUpgrades and maxUnavailable`,
      ),
  ].flatMap((finding) => finding || []);
}
