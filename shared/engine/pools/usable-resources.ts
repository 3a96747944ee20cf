import type { Shortage } from '../../model/fleet.ts';
import type { Node } from '../../model/objects/node.ts';
import { countOf, formatQuantity, larger, minus, ZERO } from '../kube/quantity.ts';
import { formatResources, isOptionalResource, parseResources, type Resources, sumOf } from '../kube/resources.ts';

const less = (whole: Resources, part: Resources): Resources =>
  new Map(Array.from(whole, ([name, amount]) => [name, larger(ZERO, minus(amount, part.get(name) ?? ZERO))]));

/** Undefined for a resource that every node has, if this one does not say how much. */
export const amountIn = (resources: Resources, name: string) =>
  resources.get(name) ?? (isOptionalResource(name) ? ZERO : undefined);

/** A pod's requests, with the slot that it takes. */
export const withSlot = (requests: Resources): Resources => sumOf([requests, new Map([['pods', countOf(1)]])]);

/** How a fresh node's resources are shared out. `pods` are the requests of those that come with it. */
export function usableResourcesOn(node: Pick<Node, 'capacity' | 'allocatable'>, pods: readonly Resources[]) {
  const upperBound = Object.keys(node.allocatable).length === 0;
  const capacity = parseResources({ ...node.allocatable, ...node.capacity });
  const allocatable = upperBound ? capacity : parseResources(node.allocatable);
  const overhead = sumOf([new Map(Array.from(allocatable.keys(), (name) => [name, ZERO])), ...pods.map(withSlot)]);
  const shortages = [...overhead].flatMap(([resource, needed]): Shortage[] => {
    const has = amountIn(allocatable, resource);
    if (!has || needed.nanos <= has.nanos) return [];
    return [{ resource, needed: formatQuantity(needed), allocatable: formatQuantity(has) }];
  });
  return {
    capacity: formatResources(capacity),
    /** What the kubelet and the system keep. */
    reserved: formatResources(less(capacity, allocatable)),
    allocatable: formatResources(allocatable),
    overhead: formatResources(overhead),
    usable: formatResources(less(allocatable, overhead)),
    shortages,
    /** What is reserved is not known, so a real node has less. */
    upperBound,
  };
}

export const describeShortages = (shortages: readonly Shortage[]): string =>
  `DaemonSets need more than a fresh node has: ${shortages
    .map(({ resource, needed, allocatable }) => `${resource} ${needed} of ${allocatable}`)
    .join(', ')}`;
