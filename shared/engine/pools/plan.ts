import { outOfDateNodes } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { StoredSnapshot } from '../../model/objects/parse.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import type { PoolsPolicy } from '../../model/pools-policy.ts';
import { type Instant, seconds } from '../../model/time.ts';
import type { FleetView } from '../fleet-view.ts';
import { agentsByNode } from '../placement/coverage.ts';
import { countPool, driftedCondition } from './count.ts';
import { deviceCounter, publishingNodes } from './devices.ts';
import { chooseExample, flawOf } from './example.ts';
import { freshNodeOf } from './fresh-node.ts';
import { gatherPools, memberOf, type Pool } from './members.ts';
import { type TaintSettings, taintSettingsOf } from './taints.ts';

export function poolsIn(snapshot: StoredSnapshot, policy: PoolsPolicy): Pool[] {
  const members = snapshot.Node.map((node) => memberOf(node, policy));
  return gatherPools({ members, nodePools: snapshot.NodePool, claims: snapshot.NodeClaim }, policy);
}

export interface Example {
  node: Node;
  pods: StoredPod[];
  /** Set when the pool has no good example. */
  flaw?: string;
  /** Set when the pool is mixed: its sizes of node, the smallest first. */
  sizes?: string[];
}

/** Gives a pool's example node, with all that a whole snapshot tells beyond the nodes' rows. */
export function exampleFinder(snapshot: StoredSnapshot, accelerators: AcceleratorNames, now: Instant) {
  const nodes = new Map(snapshot.Node.map((node) => [node.name, node]));
  const agents = agentsByNode(snapshot.Pod);
  const isYoung = ({ settledAt }: Node) => settledAt !== undefined && now - settledAt <= seconds(60);
  const around = {
    accelerators,
    publishing: publishingNodes(snapshot.ResourceSlice, accelerators),
    young: new Set(snapshot.Node.filter(isYoung).map(({ name }) => name)),
  };
  return (pool: Pool, taints: TaintSettings): Example | undefined => {
    // A row knows nothing of the startup taints of its NodePool.
    const members = pool.members.map((member) => {
      const node = nodes.get(member.name);
      return { ...member, poorExample: !node || flawOf(node, taints) !== undefined };
    });
    const choice = chooseExample(members, around);
    const node = choice && nodes.get(choice.name);
    if (!node) return undefined;
    const lacksDevices = !choice.offersAccelerators && 'k8s.amazonaws.com/accelerator' in node.labels;
    const flaw = flawOf(node, taints) ?? choice.flaw ?? (lacksDevices ? 'does not offer its devices yet' : undefined);
    return { node, pods: agents.get(node.name) ?? [], flaw, sizes: choice.sizes };
  };
}

export type PlannedPool = ReturnType<typeof planPools>[number];

/** `freshNode` is absent for a pool with no node to go by. */
export function planPools(view: FleetView, now: Instant) {
  const { snapshot } = view;
  const { policy } = view.controls;
  const pools = poolsIn(snapshot, policy.pools);
  if (pools.length === 0) return [];
  const outOfDate = outOfDateNodes(view.rows);
  const devicesOf = deviceCounter(snapshot, policy.accelerators);
  const exampleOf = exampleFinder(snapshot, policy.accelerators, now);
  return pools.map((pool) => {
    const count = countPool(pool, outOfDate, policy.accelerators);
    const example = exampleOf(pool, taintSettingsOf(pool, snapshot.NodePool, policy.pools));
    const freshNode = example && {
      example: example.node.name,
      sizes: example.sizes,
      ...freshNodeOf(pool, example.node, example.pods, view),
    };
    return { ...count, condition: driftedCondition(count), devices: devicesOf(pool), freshNode };
  });
}
