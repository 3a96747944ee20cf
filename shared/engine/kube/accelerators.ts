// What Drover takes for an accelerator. Nothing else names a vendor's resources or DRA drivers for that purpose.
import { sum } from '../../model/collections.ts';
import type { ResourceList } from '../../model/objects/pod-spec.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { matchesAny } from '../../model/text.ts';
import { approximate, parseQuantity } from './quantity.ts';

/** Whole devices, and the partitions or replicas that a device plugin offers in their place. */
const DEVICES = [
  /\/gpu$/,
  /^nvidia\.com\/(gpu[.-]|mig-)/,
  /^amd\.com\/[sdtqc]px_nps\d/,
  /^aws\.amazon\.com\/neuron$/,
  /^gpu\.intel\.com\/(i915|xe)$/,
  /^habana\.ai\/(gaudi|goya|greco)/,
];

/** Other measures of those same devices. A pod that asks for one holds a device, but they add nothing to a count. */
const SHARES = [/^nvidia\.com\/gpu/, /^aws\.amazon\.com\/neuron(core|device)$/, /^gpu\.intel\.com\//];

const DRIVERS = [/^gpu\./, /^neuron\.aws\.com$/, /^gaudi\.intel\.com$/];

const isDevice = (resource: string, own: AcceleratorNames) =>
  DEVICES.some((pattern) => pattern.test(resource)) || matchesAny(own.resources, resource);

/** Whether a pod that asks for this extended resource holds an accelerator. `own` are the policy's names. */
export const isAcceleratorResource = (resource: string, own: AcceleratorNames): boolean =>
  isDevice(resource, own) || SHARES.some((pattern) => pattern.test(resource));

/** Whether a DRA driver's devices are accelerators. NVIDIA's `compute-domain` channels, for one, are not. */
export const isAcceleratorDriver = (driver: string, own: AcceleratorNames): boolean =>
  DRIVERS.some((pattern) => pattern.test(driver)) || matchesAny(own.drivers, driver);

const countsIn = (resources: ResourceList, isWanted: (resource: string) => boolean): Record<string, number> =>
  Object.fromEntries(
    Object.entries(resources)
      .filter(([resource]) => isWanted(resource))
      .map(([resource, amount]) => [resource, approximate(parseQuantity(amount))]),
  );

/** The accelerators in a list of resources, by resource name. */
export const acceleratorsIn = (resources: ResourceList, own: AcceleratorNames) =>
  countsIn(resources, (resource) => isDevice(resource, own));

/** The RDMA devices in a list of resources, by resource name. They are no accelerators, but a job needs them as much. */
export const rdmaDevicesIn = (resources: ResourceList) =>
  countsIn(resources, (resource) => resource === 'vpc.amazonaws.com/efa' || resource.startsWith('rdma/'));

/** The entries of those counts that are above zero. */
export const nonZero = (counts: Record<string, number>) => Object.entries(counts).filter(([, count]) => count > 0);

/** How many accelerators a list of resources has; undefined if it names none. */
export function countAccelerators(resources: ResourceList, own: AcceleratorNames): number | undefined {
  const counts = Object.values(acceleratorsIn(resources, own));
  return counts.length === 0 ? undefined : sum(counts);
}

export const NEURON = { devices: 'aws.amazon.com/neuron', cores: 'aws.amazon.com/neuroncore' };

const RESOURCE_BY_MAKER = new Map([
  ['nvidia', 'nvidia.com/gpu'],
  ['amd', 'amd.com/gpu'],
  ['habana', 'habana.ai/gaudi'],
  ['amazon-web-services', NEURON.devices],
]);

/** The resource under which a device plugin offers the accelerators of a manufacturer, as EC2 names it. */
export const resourceOfMaker = (maker: string): string | undefined => RESOURCE_BY_MAKER.get(maker.toLowerCase());
