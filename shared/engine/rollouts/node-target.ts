// How a node compares with the target of a rollout of nodes.

import { entryOf } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { NodesPolicy } from '../../model/nodes-policy.ts';
import type { Node } from '../../model/objects/node.ts';
import { parseSelector } from '../../model/selector.ts';
import type { Instant } from '../../model/time.ts';
import { ONCE_ANNOTATION, type UpgradeStatus } from '../../model/upgrade.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import { whyShort } from '../health/inventory.ts';
import { nodePoolOf } from '../health/machine-record.ts';
import { activePods, selectPods } from '../kube/pods.ts';
import { matchesLabels } from '../kube/selectors.ts';
import type { NodeRollout, Rollout } from './setup.ts';

const NODE_INFO = [
  ['kernelVersion', 'kernel'],
  ['osImage', 'OS image'],
  ['kubeletVersion', 'kubelet'],
] as const;

/** With no selector, a rollout is for the nodes that have or had accelerators. */
export const selectsNode = ({ selectors }: NodeRollout, { labels }: Node, row: NodeRow | undefined): boolean =>
  selectors.nodes ? matchesLabels(selectors.nodes, labels) : !!row?.health;

export function whyUnreadable({ until }: NodesPolicy, node: Node): string | undefined {
  const [field] = NODE_INFO.find(([key]) => until[key] && !node[key]) ?? [];
  return field && `it reports no status.nodeInfo.${field}, so nothing could show that it is up to date`;
}

/** The kubelet reports these with its boot ID, so after a reboot they are final. */
export function whyOtherVersion({ until }: NodesPolicy, node: Node): string | undefined {
  const [key, name] = NODE_INFO.find(([key]) => until[key] && until[key] !== node[key]) ?? [];
  return key && `its ${name} is ${node[key] ?? 'unknown'}, not ${until[key]}`;
}

/** Leaves `once` out, which the node itself does not show. */
export function whyOffTarget(nodes: NodesPolicy, { node, nodeClaim }: NodeState): string | undefined {
  const { labels, undrifted } = nodes.until;
  if (undrifted && nodeClaim?.drifted) return `its NodeClaim ${nodeClaim.name} has drifted`;
  if (labels && !matchesLabels(parseSelector(labels), node.labels)) return `it does not match ${labels}`;
  return whyOtherVersion(nodes, node);
}

/** Why the node has yet to go through a rollout with `once`. Its annotation outlives the table, and is all that a dump has. */
function whyOnceIsDue(
  { name, nodes, target }: NodeRollout,
  known: UpgradeStatus | undefined,
  node: Node,
  view: RolloutsView,
) {
  const { once } = nodes.until;
  if (!once || known?.doneFor === target || node.annotations[ONCE_ANNOTATION + name] === once) return undefined;
  const set = entryOf(view.controls.onceWords, name);
  const hasJoinedSince = set?.word === once && (node.createdAt ?? 0) > set.at;
  return hasJoinedSince ? undefined : `it has not been through this rollout for "${once}"`;
}

export const validatorsOn = ({ selectors }: Rollout, state: NodeState) =>
  selectPods(selectors.validator, activePods(state));

/** `isUnderWay` while the rollout's operation has the node, which is out of date until that ends. */
export function judgeNode(
  rollout: NodeRollout,
  row: NodeRow,
  state: NodeState,
  { view, isUnderWay, now }: { view: RolloutsView; isUnderWay: boolean; now: Instant },
): UpgradeStatus {
  const { node, nodeClaim } = state;
  const { policy } = view.controls;
  const known = entryOf(row.upgrades, rollout.name);
  const need = whyOffTarget(rollout.nodes, state) ?? whyOnceIsDue(rollout, known, node, view);
  const hasNoClaim = rollout.nodes.until.undrifted && !nodeClaim && !isUnderWay;
  const upToDate = hasNoClaim ? undefined : !need && !isUnderWay;
  // A validator that is not a DaemonSet's pod is not in the projection, so only the node's own checks wait for one.
  const isReady =
    node.conditions.includes('Ready') &&
    validatorsOn(rollout, state).every(({ ready, agent }) => ready || !agent) &&
    !(row.health && whyShort(row.health.inventory, state, policy.accelerators));
  // The rollouts must agree on which nodes are new.
  const sightings = Object.values(row.upgrades).flatMap(({ machine }) => machine?.firstSeenAt ?? []);
  return {
    ...known,
    upToDate,
    since: known && known.upToDate === upToDate ? known.since : now,
    reason: need ?? (hasNoClaim ? 'it has no NodeClaim' : 'the node is up to date'),
    revision: rollout.target,
    absent: hasNoClaim || undefined,
    readySince: isReady ? (known?.readySince ?? now) : undefined,
    machine: { pool: nodePoolOf(policy, node), firstSeenAt: Math.min(now, ...sightings) },
    off: undefined,
  };
}
