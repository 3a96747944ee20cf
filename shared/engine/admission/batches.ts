// Which nodes must go together, and whether the budget could ever take them at once.

import { compareText, groupBy, unique } from '../../model/collections.ts';
import type { GangPolicy } from '../../model/policy-fields.ts';
import type { GangOnNode } from '../../model/work.ts';
import {
  type BudgetNode,
  countNodes,
  gangsOn,
  interruptedGangs,
  isBusyElsewhere,
  isPreemptible,
  isProgressing,
  isStarting,
  isUnavailable,
  takesSlot,
} from './budget-nodes.ts';

/** The nodes of gangs and groups that share nodes, directly or through others. */
export interface Batch {
  gangs: string[];
  /** The first of its groups, if it has any. Such a batch never goes in parts. */
  group?: string;
  /** The nodes that have a slot and are not drained yet, or whose group still has nodes without one. */
  admitted: BudgetNode[];
  waiting: BudgetNode[];
  /** How many slots the batch can get, once all progressing nodes have finished. */
  capacity: number;
  /** `fits`: all at once, within the budget. `exceeds`: all at once, as `gangs.maxNodes` allows. `parts`: in several parts. */
  way: 'fits' | 'exceeds' | 'parts';
  /** Sets of nodes that must be drained one at a time, because they run a PDB-limited gang. */
  apart: BudgetNode[][];
}

export const nodesOf = ({ admitted, waiting }: Batch): BudgetNode[] => [...admitted, ...waiting];

export const maxNodesOf = (gangs: GangPolicy): number => (gangs !== 'off' && gangs.maxNodes) || 0;

/** The sets of nodes that share a link, directly or through others. A link is the name of a gang or a group. */
function connected(nodes: readonly BudgetNode[], links: (node: BudgetNode) => string[]): BudgetNode[][] {
  const linked = new Map(nodes.map((node) => [node, links(node)]));
  const byLink = groupBy(
    [...linked].flatMap(([node, own]) => own.map((link) => ({ link, node }))),
    ({ link }) => link,
  );
  return nodes.flatMap((first) => {
    const joined = new Set(linked.get(first)?.some((link) => byLink.has(link)) ? [first] : []);
    for (const node of joined) {
      for (const link of linked.get(node) ?? []) {
        for (const other of byLink.get(link) ?? []) joined.add(other.node);
        byLink.delete(link);
      }
    }
    return joined.size > 0 ? [[...joined].sort((a, b) => compareText(a.row.name, b.row.name))] : [];
  });
}

/** Returns a function that gives the slots left after subtracting stuck nodes. `queue` are the nodes that could start. */
export function capacityCalculator(
  budgetNodes: readonly BudgetNode[],
  queue: readonly BudgetNode[],
  budget: { maxParallel: number; maxUnavailable: number },
) {
  // A node that must wait for its gang cannot be counted on to go first.
  const aboutToRecover = new Set(
    queue.filter((node) => node.unready && !node.row.summary.cordoned && interruptedGangs(node).length === 0),
  );
  const isStuck = (budgetNode: BudgetNode) =>
    isUnavailable(budgetNode) &&
    !isProgressing(budgetNode) &&
    !isPreemptible(budgetNode) &&
    !isBusyElsewhere(budgetNode) &&
    !aboutToRecover.has(budgetNode);
  const stuck = budgetNodes.filter(isStuck);
  const holding = (some: BudgetNode[]) => countNodes(some, (node) => node.holdsSlot && takesSlot(node));
  const slots = budget.maxParallel - holding(stuck);
  const unavailable = budget.maxUnavailable - stuck.length;
  // A batch's own stuck nodes do not reduce its capacity.
  return (own: readonly BudgetNode[] = []) => {
    const counted = own.filter(isStuck);
    return Math.max(0, Math.min(slots + holding(counted), unavailable + counted.length));
  };
}

const groupLink = ({ upgrade }: BudgetNode) => (upgrade?.group ? [upgrade.group] : []);

/**
 * `nodes` are those that could start or are starting, and `drained` those that have gone on without a node of their group.
 * A PDB-limited gang does not link its nodes into a batch.
 */
export function formBatches(
  policy: GangPolicy,
  nodes: readonly BudgetNode[],
  drained: readonly BudgetNode[],
  pdbLimited: ReadonlyMap<string, unknown>,
  capacityFor: (own: readonly BudgetNode[]) => number,
): Batch[] {
  const keys = (gangs: GangOnNode[]) => gangs.flatMap(({ key }) => (pdbLimited.has(key) ? [] : key));
  const going = new Set(keys(nodes.flatMap(interruptedGangs)));
  const maxNodes = maxNodesOf(policy);
  const gangLinks = (gangsOf: typeof gangsOn) => (node: BudgetNode) =>
    drained.includes(node) ? [] : keys(gangsOf(node)).filter((key) => going.has(key));
  const withGroup = (links: (node: BudgetNode) => string[]) => (node: BudgetNode) => [
    ...links(node),
    ...groupLink(node),
  ];
  const batchOf = (members: BudgetNode[], taken = 0): Batch => {
    const capacity = capacityFor(members) - taken;
    const [group] = members.flatMap(groupLink);
    const apart = (group ? [] : [...pdbLimited.keys()])
      .map((gang) => members.filter((node) => interruptedGangs(node).some(({ key }) => key === gang)))
      .filter((nodes) => nodes.length > 1);
    // If failed nodes have used up the budget, the rollout is halted, and `gangs.maxNodes` does not apply.
    const canExceed = capacity > 0 && members.length <= maxNodes;
    let way: Batch['way'] = countNodes(members, takesSlot) <= capacity ? 'fits' : canExceed ? 'exceeds' : 'parts';
    // The second node's drain would wait for a replacement pod that the batch's own cordons may leave no room for.
    if (apart.length > 0) way = 'parts';
    const admitted = members.filter(({ holdsSlot }) => holdsSlot);
    const waiting = members.filter(({ holdsSlot }) => !holdsSlot);
    const gangs = unique(members.flatMap(gangLinks(interruptedGangs)));
    return { gangs, group, admitted, waiting, capacity, way, apart };
  };
  /** Gangs that join more groups than can go at once are split between the groups. */
  const byGroup = (members: BudgetNode[]): Batch[] => {
    const batch = batchOf(members);
    if (batch.way !== 'parts' || !batch.group) return [batch];
    const links = (node: BudgetNode) => (node.upgrade?.group ? groupLink(node) : gangLinks(interruptedGangs)(node));
    return connected(members, links).map((part) => batchOf(part));
  };
  const batches = connected([...nodes, ...drained], withGroup(gangLinks(gangsOn))).flatMap((members) => {
    const batch = batchOf(members);
    // A launcher needs no GPU, so its node is left out of a batch that is too large.
    return batch.way === 'fits' ? batch : connected(members, withGroup(gangLinks(interruptedGangs))).flatMap(byGroup);
  });
  // Batches that have grown since they were admitted would otherwise wait for each other's slots for ever.
  const grown = new Set(batches.filter(({ admitted, waiting }) => admitted.length > 0 && waiting.length > 0));
  const moving = ({ admitted }: Batch) => countNodes(admitted, isProgressing);
  const taken = [...grown].reduce((sum, batch) => sum + moving(batch), 0);
  return batches.map((batch) => (grown.has(batch) ? batchOf(nodesOf(batch), taken - moving(batch)) : batch));
}

/** Each gang's nodes among `waiting`, the smallest gang first. */
export function gangsBySize(gangs: string[], waiting: BudgetNode[]): BudgetNode[][] {
  const shares = waiting.flatMap((node) => interruptedGangs(node).map(({ key }) => ({ key, node })));
  const byGang = groupBy(shares, ({ key }) => key);
  return gangs
    .map((gang) => byGang.get(gang)?.map(({ node }) => node) ?? [])
    .filter((nodes) => nodes.length > 0)
    .sort((a, b) => a.length - b.length);
}

/** The next part of a batch: every gang that fits, or else as many nodes of the smallest gang as fit. */
export function nextPart({ admitted, waiting: all, capacity, gangs, apart }: Batch): BudgetNode[] {
  const later = apart.flatMap((nodes) => nodes.filter((node) => node !== (nodes.find(isStarting) ?? nodes[0])));
  const waiting = all.filter((node) => !later.includes(node));
  const room = Math.max(0, capacity - admitted.length);
  const bySize = gangsBySize(gangs, waiting);
  const part = new Set<BudgetNode>();
  for (const nodes of bySize) {
    const more = nodes.filter((node) => !part.has(node));
    if (part.size + more.length <= room) for (const node of more) part.add(node);
  }
  return part.size > 0 ? [...part] : (bySize[0] ?? (admitted.length > 0 ? [] : all.slice(0, 1))).slice(0, room);
}
