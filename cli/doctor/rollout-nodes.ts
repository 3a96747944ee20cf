// Which nodes a rollout is for, and whether a rollout of nodes could do its work on them.

import { matchesLabels } from '../../shared/engine/kube/selectors.ts';
import { placementOf } from '../../shared/engine/placement/should-run.ts';
import { whyNotPossible } from '../../shared/engine/requests/node-upgrade.ts';
import { daemonSetsOf } from '../../shared/engine/rollouts/setup.ts';
import { describeBlocker } from '../../shared/model/blocker.ts';
import { groupBy } from '../../shared/model/collections.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { AcceleratorNames, Policy } from '../../shared/model/policy.ts';
import type { RolloutPolicy } from '../../shared/model/rollout-policy.ts';
import { parseSelector } from '../../shared/model/selector.ts';
import { type Finding, findingsOf } from './finding.ts';
import { findHealthSources, type HealthObjects, named } from './health.ts';

export function nodesOfRollout(rollout: RolloutPolicy, seen: HealthObjects, names: AcceleratorNames): Node[] {
  if (!rollout.nodes) {
    const drivers = daemonSetsOf(rollout, seen.DaemonSet);
    return seen.Node.filter((node) => drivers.some(({ template }) => placementOf(template, node).shouldKeepRunning));
  }
  if (!rollout.nodes.selector) return findHealthSources(seen, names).nodes;
  const selector = parseSelector(rollout.nodes.selector);
  return seen.Node.filter(({ labels }) => matchesLabels(selector, labels));
}

const MOST_REASONS = 5;

/** A rollout that is switched off is checked too, so that its faults show before they matter. */
export function checkNodeRollout(rollout: RolloutPolicy, snapshot: Snapshot, { accelerators }: Policy): Finding[] {
  const { name, nodes, upgradePolicy } = rollout;
  if (!nodes) return [];
  const { warn, fail } = findingsOf(`rollout ${name}`);
  const stop = upgradePolicy.autoUpgrade ? fail : warn;
  const selected = nodesOfRollout(rollout, snapshot, accelerators);
  if (selected.length === 0)
    return [
      stop(nodes.selector ? `no node matches ${nodes.selector}` : 'no node has accelerators', 'correct nodes.selector'),
    ];

  const claimed = new Set(snapshot.NodeClaim.map(({ nodeName }) => nodeName));
  const whyLeft = (node: Node) => {
    if (nodes.until.undrifted && !claimed.has(node.name)) return 'it has no Karpenter NodeClaim that could drift';
    const blocker = whyNotPossible({ nodes }, { node });
    return blocker && describeBlocker(blocker);
  };
  const left = selected.filter(whyLeft);
  const report = left.length === selected.length ? stop : warn;
  const remedy = 'leave those nodes out with nodes.selector, or change nodes.until, nodes.action or nodes.provider';
  return [...groupBy(left, whyLeft)]
    .slice(0, MOST_REASONS)
    .map(([why, alike]) => report(`cannot start on ${named(alike)}: ${why}`, remedy));
}
