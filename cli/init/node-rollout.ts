// The rollout of nodes that `init` offers, and the racks of every rollout that it writes.
import { instanceOf } from '../../shared/engine/actions/calls.ts';
import { groupBy, sortBy, unique } from '../../shared/model/collections.ts';
import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import { NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import { rolloutPolicy } from '../../shared/model/rollout-policy.ts';
import { findHealthSources, nodesOfRollout } from '../doctor/nodes.ts';
import { domainLabelOf, oversizedGroup } from '../doctor/racks.ts';
import { counted, printWarning } from '../output/terminal.ts';
import { DEPLOY_DRIVER, driverSelectorOf, hasImageDriver } from './driver-daemonsets.ts';

const { accelerators, pools } = DEFAULT_POLICY;

const IMAGE_LABELS = ['eks.amazonaws.com/nodegroup-image', 'kubernetes.azure.com/node-image-version'];

/** The value that the newest node has. */
const newest = (nodes: Node[], read: (node: Node) => string | undefined) =>
  sortBy(nodes, ({ createdAt = 0 }) => [-createdAt]).map(read)[0];

/** As near to the present state as can be said, for a person to edit. */
function targetOf(nodes: Node[]) {
  if (nodes.every(({ labels }) => labels[NODE_POOL_LABEL])) return { until: { undrifted: true }, action: 'replace' };
  const image = IMAGE_LABELS.find((key) => nodes.every(({ labels }) => labels[key]));
  if (image)
    return { until: { labels: `${image}=${newest(nodes, ({ labels }) => labels[image])}` }, action: 'replace' };
  const kernelVersion = newest(nodes, (node) => node.kernelVersion);
  const isInCloud = (node: Node) => typeof instanceOf(node) !== 'string' || /^(gce|azure):/.test(node.providerID ?? '');
  return {
    until: kernelVersion ? { kernelVersion } : { once: 'first' },
    action: nodes.every(isInCloud) ? 'replace' : 'reboot',
  };
}

/** A selector for these nodes and no others, if one label tells them apart. */
function selectorOf(nodes: Node[], all: Node[]): string | undefined {
  const selected = new Set(nodes);
  const tellsApart = (key: string) =>
    [...groupBy(all, ({ labels }) => labels[key])].every(([value, alike]) => {
      const count = alike.filter((node) => selected.has(node)).length;
      return count === 0 || (!!value && count === alike.length);
    });
  const key = [DEPLOY_DRIVER, ...pools.labels].find(tellsApart);
  return key && `${key} in (${unique(nodes.map(({ labels }) => labels[key])).sort()})`;
}

/** A rollout, switched off, for the GPU nodes whose driver comes with their image. */
function imageRollout(snapshot: Snapshot, others: { name: string }[]) {
  const all = findHealthSources(snapshot, accelerators).nodes;
  const drivers = snapshot.DaemonSet.filter((each) => driverSelectorOf([each]));
  // An input with the GPU Operator's settings may lack its DaemonSets.
  const isKnown = (node: Node) =>
    others.length === 0 || drivers.length > 0 || node.labels[DEPLOY_DRIVER] === 'pre-installed';
  const nodes = all.filter((node) => isKnown(node) && hasImageDriver(node, drivers));
  if (nodes.length === 0) return undefined;
  let name = 'node-image';
  while (others.some((other) => other.name === name)) name += '-1';
  const selector = nodes.length < all.length ? selectorOf(nodes, snapshot.Node) : undefined;
  const narrow = nodes.length < all.length && !selector ? ', narrow it with nodes.selector,' : '';
  printWarning(
    `the driver of ${counted(nodes.length, 'GPU node')} comes with the node image, so the policy has the rollout ${name}, switched off; to use it, check its nodes.until and nodes.provider${narrow} and set autoUpgrade`,
  );
  return {
    name,
    nodes: { selector, ...targetOf(nodes), provider: 'manual' },
    upgradePolicy: { autoUpgrade: false, maxParallelUpgrades: 0, maxUnavailable: '10%' },
    canary: { nodes: 1 },
    letJobsFinishSeconds: 86_400,
  };
}

/** The rollout with `groupBy`, if its nodes are in NVLink domains, and with room for the largest. */
function withRacks(rollout: { name: string }, snapshot: Snapshot): object {
  const policy = rolloutPolicy.parse(rollout);
  const own = nodesOfRollout(policy, snapshot, accelerators);
  const nodes = own.length > 0 ? own : snapshot.Node;
  const label = domainLabelOf(nodes);
  const maxNodes = oversizedGroup({ ...policy, groupBy: label }, nodes);
  if (maxNodes)
    printWarning(
      `the rollout ${rollout.name} takes each NVLink domain whole, so gangs.maxNodes lets ${maxNodes} nodes go at once, beyond its budget`,
    );
  return { ...rollout, groupBy: label, gangs: maxNodes && { maxNodes } };
}

/** Every rollout of the policy, given those for the driver's DaemonSets. */
export function allRollouts(drivers: { name: string }[], snapshot: Snapshot): object[] {
  return [...drivers, imageRollout(snapshot, drivers)].flatMap((rollout) =>
    rollout ? withRacks(rollout, snapshot) : [],
  );
}
