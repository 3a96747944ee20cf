import { compareText, groupBy } from '../../model/collections.ts';
import type { CoverageState } from '../../model/fleet.ts';
import { type Key, keyOf } from '../../model/kinds.ts';
import type { DaemonSet } from '../../model/objects/daemonset.ts';
import type { Node } from '../../model/objects/node.ts';
import type { StoredSnapshot } from '../../model/objects/parse.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { nodeOf } from '../../model/pod-links.ts';
import { isOwner } from '../kube/owners.ts';
import { isFinished, isLeaving } from '../kube/pods.ts';
import { placementOf } from './should-run.ts';

/** The DaemonSet and mirror pods, by the node that they are on or were made for. */
export const agentsByNode = (pods: readonly StoredPod[]): Map<string | undefined, StoredPod[]> =>
  groupBy(
    pods.filter(({ agent }) => agent),
    nodeOf,
  );

/** Undefined where the DaemonSet neither should run nor does. `pods` are the node's. */
function stateOn(daemonSet: DaemonSet, node: Node, pods: readonly StoredPod[]): CoverageState | undefined {
  const own = pods.filter((pod) => isOwner(daemonSet, pod) && !(pod.terminating && isFinished(pod)));
  if (!placementOf(daemonSet.template, node).shouldRun) return own.length > 0 ? 'misscheduled' : undefined;
  // Kubernetes makes no more pods for a DaemonSet that is being deleted, so none is lacking.
  if (daemonSet.terminating || own.some((pod) => pod.nodeName && !isLeaving(pod))) return 'covered';
  return own.length > 0 ? 'waiting' : 'missing';
}

/** How each DaemonSet stands on one node. */
export function coverageOn(
  node: Node,
  pods: readonly StoredPod[],
  daemonSets: readonly DaemonSet[],
): Record<Key, CoverageState> {
  const states: Record<Key, CoverageState> = {};
  for (const daemonSet of daemonSets) {
    const state = stateOn(daemonSet, node, pods);
    if (state) states[keyOf(daemonSet)] = state;
  }
  return states;
}

/** A DaemonSet's nodes, each list in order of name. */
export interface Coverage {
  namespace: string;
  name: string;
  shouldRun: string[];
  missing: string[];
  waiting: string[];
  misscheduled: string[];
}

/** Adds the nodes' states up, in order of namespace and name. */
export function tallyCoverage(
  daemonSets: readonly DaemonSet[],
  nodes: readonly { name: string; coverage: Record<Key, CoverageState> }[],
): Coverage[] {
  const tallies = new Map<Key, Coverage>();
  const inOrder = daemonSets.toSorted((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name));
  for (const { namespace, name } of inOrder) {
    const empty = { namespace, name, shouldRun: [], missing: [], waiting: [], misscheduled: [] };
    tallies.set(keyOf(empty), empty);
  }
  for (const { name, coverage } of nodes.toSorted((a, b) => compareText(a.name, b.name))) {
    for (const [key, state] of Object.entries(coverage)) {
      const tally = tallies.get(key);
      if (state !== 'misscheduled') tally?.shouldRun.push(name);
      if (state !== 'covered') tally?.[state].push(name);
    }
  }
  return [...tallies.values()];
}

export function planCoverage({ DaemonSet: daemonSets, Node: nodes, Pod: pods }: StoredSnapshot): Coverage[] {
  const agents = agentsByNode(pods);
  return tallyCoverage(
    daemonSets,
    nodes.map((node) => ({ name: node.name, coverage: coverageOn(node, agents.get(node.name) ?? [], daemonSets) })),
  );
}

/** How each DaemonSet stands on one node, and why it should not run there. `pods` are the node's. */
export function explainCoverage(node: Node, pods: readonly StoredPod[], daemonSets: readonly DaemonSet[]) {
  return daemonSets
    .toSorted((a, b) => compareText(keyOf(a), keyOf(b)))
    .map((daemonSet) => {
      const { namespace, name, template } = daemonSet;
      const { shouldKeepRunning, reason } = placementOf(template, node);
      const state = stateOn(daemonSet, node, pods) ?? 'left-out';
      return { namespace, name, state, shouldKeepRunning, reason } as const;
    });
}
