// Which node of a pool stands for a fresh one. `plan`, `template` and the controller all ask here.

import { sortBy, sum } from '../../model/collections.ts';
import type { PoolMember } from '../../model/fleet.ts';
import type { Node } from '../../model/objects/node.ts';
import type { ResourceList } from '../../model/objects/pod-spec.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { acceleratorsIn, nonZero } from '../kube/accelerators.ts';
import { approximate, parseQuantity } from '../kube/quantity.ts';
import { hasTaint, LEAVING, STARTING, type TaintSettings, UNREADY } from './taints.ts';

/** What tells one kind of machine from another. */
export function sizeOf(capacity: ResourceList, names: AcceleratorNames, instanceType?: string) {
  const amount = (resource: string) => approximate(parseQuantity(capacity[resource] ?? '0'));
  const accelerators = Object.fromEntries(nonZero(acceleratorsIn(capacity, names)));
  const devices = sum(Object.values(accelerators));
  return { instanceType, cpu: amount('cpu'), memory: amount('memory'), accelerators, devices };
}

type Size = ReturnType<typeof sizeOf>;

/** Machines of one type report slightly different amounts of memory. */
const MEMORY_SLACK = 0.05;

const isSameMachine = (a: Size, b: Size): boolean =>
  a.cpu === b.cpu && Math.abs(a.memory - b.memory) <= MEMORY_SLACK * Math.max(a.memory, b.memory);

/** The smaller first. One that reports no CPU is not known to be small. */
export const bySize = (a: Size, b: Size): number =>
  isSameMachine(a, b) ? a.devices - b.devices : Number(!a.cpu) - Number(!b.cpu) || a.cpu - b.cpu || a.memory - b.memory;

const acceleratorsOf = ({ accelerators }: Size) =>
  Object.entries(accelerators)
    .map(([resource, count]) => `${count} ${resource}`)
    .sort();

const isSameSize = (a: Size, b: Size): boolean =>
  isSameMachine(a, b) && String(acceleratorsOf(a)) === String(acceleratorsOf(b));

/** `g5.xlarge (4 CPU, 16Gi, 1 nvidia.com/gpu)` */
function describeSize(size: Size): string {
  const parts = [`${size.cpu} CPU`, `${Number((size.memory / 2 ** 30).toFixed(1))}Gi`, ...acceleratorsOf(size)];
  return size.instanceType ? `${size.instanceType} (${parts.join(', ')})` : parts.join(', ');
}

/** Each size in words, the smallest first, if there are several. A node that lacks accelerators is not another size for that. */
export function mixOf(machines: { size: Size; lacking?: boolean }[]): string[] | undefined {
  const sizes: Size[] = [];
  for (const { size, lacking } of sortBy(machines, ({ lacking }) => [!!lacking])) {
    const isAlike = lacking ? isSameMachine : isSameSize;
    if (size.cpu > 0 && !sizes.some((known) => isAlike(known, size))) sizes.push(size);
  }
  return sizes.length > 1 ? sizes.sort(bySize).map(describeSize) : undefined;
}

/** Why a node, seen alone, is a poor example of a fresh one; undefined if it is a good one. */
export function flawOf(node: Node, settings: TaintSettings): string | undefined {
  const troubled = node.conditions.some((type) => type === 'DiskPressure' || type === 'NetworkUnavailable');
  if (!node.conditions.includes('Ready') || troubled || hasTaint(node, UNREADY)) return 'is not ready';
  if (node.unschedulable) return 'is cordoned';
  if (node.terminating || hasTaint(node, LEAVING)) return 'is being removed';
  if (hasTaint(node, [...STARTING, ...settings.startupTaints])) return 'is still starting';
  return undefined;
}

interface Surroundings {
  accelerators: AcceleratorNames;
  /** The nodes that are known to publish accelerators through DRA. */
  publishing: ReadonlySet<string>;
  /** The nodes that have only just become ready. The table does not keep that. */
  young?: ReadonlySet<string>;
}

function candidatesAmong(members: readonly PoolMember[], { accelerators, publishing, young }: Surroundings) {
  const sized = members.map((member) => ({
    ...member,
    size: sizeOf(member.capacity, accelerators, member.instanceType),
    offered: sizeOf({ ...member.capacity, ...member.offered }, accelerators).devices,
  }));
  // A GPU that has fallen off the bus leaves the capacity too, and only the node's like can tell.
  const kindOf = ({ instanceType, accelerators }: Size) => `${instanceType} ${Object.keys(accelerators).sort()}`;
  const most = new Map<string, number>();
  for (const { size } of sized) {
    if (size.instanceType) most.set(kindOf(size), Math.max(size.devices, most.get(kindOf(size)) ?? 0));
  }
  const someInitialized = members.some(({ initialized }) => initialized);
  return sized.map(({ name, size, offered, poorExample, initialized }) => ({
    name,
    size,
    bare: offered === 0 && !publishing.has(name),
    poorExample,
    starting: someInitialized && !initialized,
    short: !publishing.has(name) && offered < (most.get(kindOf(size)) ?? size.devices),
    young: young?.has(name) ?? false,
  }));
}

type Candidate = ReturnType<typeof candidatesAmong>[number];

/** The gravest first. */
const DRAWBACKS = ['bare', 'poorExample', 'starting', 'short', 'young'] as const;

function byMerit(a: Candidate, b: Candidate): number {
  const deciding = DRAWBACKS.find((drawback) => a[drawback] !== b[drawback]);
  return deciding ? Number(a[deciding]) - Number(b[deciding]) : bySize(a.size, b.size);
}

const FLAWS = [
  ['starting', 'is still starting'],
  ['short', 'does not offer all its devices'],
  ['young', 'has only just become ready'],
] as const;

/** The node with the fewest drawbacks; of those the smallest; of those the first. `members` are in order of name. */
export function chooseExample(members: readonly PoolMember[], around: Surroundings) {
  const candidates = candidatesAmong(members, around).sort(byMerit);
  const [best] = candidates;
  if (!best) return undefined;
  return {
    name: best.name,
    offersAccelerators: !best.bare,
    /** What its pool shows to be wrong with it, beyond `flawOf`. */
    flaw: FLAWS.find(([drawback]) => best[drawback])?.[1],
    sizes: mixOf(candidates.map(({ size, bare, short }) => ({ size, lacking: bare || short }))),
  };
}

/** What to say of a pool of several sizes, which are given with the smallest first. */
export const describeMix = (sizes: readonly string[], example: string): string =>
  `is mixed, with ${sizes.length} sizes of node: the smallest is ${sizes[0]} and the largest ${sizes.at(-1)}; a fresh node is taken to be like ${example}`;
