// Which nodes must go together, and whether the budget could ever take them at once.
import { compareText, groupBy, unique } from '../../model/collections.ts';
import type { GangPolicy } from '../../model/policy-fields.ts';
import type { GangOnNode } from '../../model/work.ts';
import {
  countOf,
  gangsOn,
  givesWay,
  interruptedBy,
  isProgressing,
  isStarting,
  isUnavailable,
  type Member,
} from './members.ts';

/** The nodes of gangs that share nodes, directly or through others. */
export interface Batch {
  gangs: string[];
  /** Those that have a slot, and have yet to be emptied. */
  admitted: Member[];
  waiting: Member[];
  /** How many nodes the budget can give it, once all that is progressing has finished. */
  capacity: number;
  /** It goes whole within the budget, whole beyond it by `gangs.maxNodes`, or not whole. */
  way: 'fits' | 'exceeds' | 'parts';
  /** Sets of its nodes that must go one at a time, as each has a pod of a gang that a disruption budget binds. */
  apart: Member[][];
}

export const nodesOf = ({ admitted, waiting }: Batch): Member[] => [...admitted, ...waiting];

export const maxNodesOf = (gangs: GangPolicy): number => (gangs !== 'off' && gangs.maxNodes) || 0;

/** The groups of nodes that `links` joins. A node with no link is in none. */
function connected(nodes: readonly Member[], links: (node: Member) => string[]): Member[][] {
  const linked = new Map(nodes.map((node) => [node, links(node)]));
  const byGang = groupBy(
    [...linked].flatMap(([node, gangs]) => gangs.map((gang) => ({ gang, node }))),
    ({ gang }) => gang,
  );
  return nodes.flatMap((first) => {
    const group = new Set(linked.get(first)?.some((gang) => byGang.has(gang)) ? [first] : []);
    for (const node of group) {
      for (const gang of linked.get(node) ?? []) {
        for (const other of byGang.get(gang) ?? []) group.add(other.node);
        byGang.delete(gang);
      }
    }
    return group.size > 0 ? [[...group].sort((a, b) => compareText(a.row.name, b.row.name))] : [];
  });
}

/** What is left of a budget beside the nodes that will not free it by themselves. `queue` are those that could start. */
export function capacityMeter(
  members: readonly Member[],
  queue: readonly Member[],
  budget: { maxParallel: number; maxUnavailable: number },
) {
  // A node that must wait for its gang cannot be counted on to go first.
  const mending = new Set(
    queue.filter((node) => node.unready && !node.row.summary.cordoned && interruptedBy(node).length === 0),
  );
  const isStuck = (member: Member) =>
    isUnavailable(member) && !isProgressing(member) && !givesWay(member) && !mending.has(member);
  const stuck = members.filter(isStuck);
  const holding = (some: Member[]) => countOf(some, ({ holdsSlot }) => holdsSlot);
  const slots = budget.maxParallel - holding(stuck);
  const unavailable = budget.maxUnavailable - stuck.length;
  // A batch's own nodes take nothing from it.
  return (own: readonly Member[] = []) => {
    const counted = own.filter(isStuck);
    return Math.max(0, Math.min(slots + holding(counted), unavailable + counted.length));
  };
}

/** `nodes` are those that could start and those that are starting. The gangs in `bound` join nothing. */
export function formBatches(
  policy: GangPolicy,
  nodes: readonly Member[],
  bound: ReadonlyMap<string, unknown>,
  capacityFor: (own: readonly Member[]) => number,
): Batch[] {
  const keys = (gangs: GangOnNode[]) => gangs.flatMap(({ key }) => (bound.has(key) ? [] : key));
  const going = new Set(keys(nodes.flatMap(interruptedBy)));
  const maxNodes = maxNodesOf(policy);
  const batchOf = (group: Member[], taken = 0): Batch => {
    const capacity = capacityFor(group) - taken;
    const apart = [...bound.keys()]
      .map((gang) => group.filter((node) => interruptedBy(node).some(({ key }) => key === gang)))
      .filter((nodes) => nodes.length > 1);
    // A budget that failures have used up has halted the rollout, and no batch goes around that.
    const canExceed = capacity > 0 && group.length <= maxNodes;
    let way: Batch['way'] = group.length <= capacity ? 'fits' : canExceed ? 'exceeds' : 'parts';
    // The second node's drain would wait for a replacement pod that the batch's own cordons may leave no room for.
    if (apart.length > 0) way = 'parts';
    const admitted = group.filter(isStarting);
    const waiting = group.filter((node) => !isStarting(node));
    return { gangs: unique(keys(group.flatMap(interruptedBy))), admitted, waiting, capacity, way, apart };
  };
  const batches = connected(nodes, (node) => keys(gangsOn(node)).filter((key) => going.has(key))).flatMap((group) => {
    const batch = batchOf(group);
    // A launcher needs no GPU, so its node can go apart where it would make the batch too large.
    return batch.way === 'fits'
      ? batch
      : connected(group, (node) => keys(interruptedBy(node))).map((part) => batchOf(part));
  });
  // Batches that have grown since they were admitted would otherwise wait for each other's slots for ever.
  const grown = new Set(batches.filter(({ admitted, waiting }) => admitted.length > 0 && waiting.length > 0));
  const moving = ({ admitted }: Batch) => countOf(admitted, isProgressing);
  const taken = [...grown].reduce((sum, batch) => sum + moving(batch), 0);
  return batches.map((batch) => (grown.has(batch) ? batchOf(nodesOf(batch), taken - moving(batch)) : batch));
}

/** The next nodes of a batch that cannot go whole: its gangs that fit, or else as much of the smallest as does. */
export function nextPart({ admitted, waiting: all, capacity, gangs, apart }: Batch): Member[] {
  const later = apart.flatMap((nodes) => nodes.filter((node) => node !== (nodes.find(isStarting) ?? nodes[0])));
  const waiting = all.filter((node) => !later.includes(node));
  const room = Math.max(0, capacity - admitted.length);
  const shares = waiting.flatMap((node) => interruptedBy(node).map(({ key }) => ({ key, node })));
  const byGang = groupBy(shares, ({ key }) => key);
  const bySize = gangs
    .map((gang) => byGang.get(gang)?.map(({ node }) => node) ?? [])
    .filter((nodes) => nodes.length > 0)
    .sort((a, b) => a.length - b.length);
  const part = new Set<Member>();
  for (const nodes of bySize) {
    const more = nodes.filter((node) => !part.has(node));
    if (part.size + more.length <= room) for (const node of more) part.add(node);
  }
  return part.size > 0 ? [...part] : (bySize[0] ?? (admitted.length > 0 ? [] : all.slice(0, 1))).slice(0, room);
}
