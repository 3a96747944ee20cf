// How a fresh node's DRA devices bound the number of pods that fit on it.
import { compareText, groupBy, sum, unique } from '../../model/collections.ts';
import { trim } from '../../model/objects/parse.ts';
import {
  type DeviceClass,
  type DeviceRequest,
  type PublishedDevice,
  publishedDevices,
  type Workload,
} from '../../model/objects/workload.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { isAcceleratorDriver, isAcceleratorResource } from '../kube/accelerators.ts';
import { devicesIn } from '../kube/device-taints.ts';
import { allocatedBy } from './devices.ts';
import type { NodeManifests } from './manifests.ts';

/** A request for devices, and the words for where it comes from. */
type Ask = DeviceRequest & { source: string };

/** What each pod takes from a set of devices. */
interface Need {
  className: string;
  count: number;
  from: LocalDevice[];
}

/** One bound on the count, something that could be one, or a step on the way to a bound by devices. */
export type Finding = { most: number; reason: string } | { unchecked: string } | Ask | Need;

/** What the input tells of devices, beyond those of the node. */
export interface DeviceCatalog {
  /** Those of the pod's namespace, by name. */
  claimTemplates: ReadonlyMap<string, DeviceRequest[]>;
  classes: readonly DeviceClass[];
  /** Whether the cluster has devices that are not local to one node. */
  hasRemoteDevices: boolean;
  accelerators: AcceleratorNames;
  /** Undefined for a selector that cannot be evaluated. */
  selects(expression: string, device: PublishedDevice): boolean | undefined;
}

/** `free` is false for a device that one of the node's own pods holds. */
export type LocalDevice = PublishedDevice & { free: boolean };

const heldOn = ({ resourceClaims }: NodeManifests) =>
  allocatedBy(resourceClaims.map((claim) => trim('ResourceClaim', claim)));

/** The node's devices, by driver. */
export function devicesOn(manifests: NodeManifests): { driver: string; total: number; free: number }[] {
  const isHeld = heldOn(manifests);
  const devices = devicesIn(manifests.resourceSlices.map((slice) => trim('ResourceSlice', slice)));
  return Array.from(
    groupBy(devices, ({ driver }) => driver),
    ([driver, all]) => ({ driver, total: all.length, free: all.length - all.filter(isHeld).length }),
  );
}

export function localDevices(manifests: NodeManifests): LocalDevice[] {
  const isHeld = heldOn(manifests);
  return manifests.resourceSlices
    .flatMap((slice) => publishedDevices.parse(slice))
    .map((device) => ({ ...device, free: !isHeld(device) }));
}

/**
 * The request that stands for an extended resource which the node does not advertise, if a class maps that name.
 * Undefined if the node simply lacks the resource.
 */
export function askForResource(
  resource: string,
  count: number,
  devices: readonly LocalDevice[],
  { classes, accelerators }: DeviceCatalog,
): Finding | undefined {
  const implicit = /^deviceclass\.resource\.kubernetes\.io\/(.+)/.exec(resource)?.[1];
  // Of several classes the scheduler takes the newest.
  const [mapping] = classes
    .filter(({ extendedResourceName }) => extendedResourceName === resource)
    .sort((a, b) => b.createdAt - a.createdAt || compareText(a.name, b.name));
  const deviceClassName = implicit ?? mapping?.name;
  if (deviceClassName) return { source: resource, deviceClassName, count, selectors: [] };
  const mayBeMapped =
    classes.length === 0 &&
    isAcceleratorResource(resource, accelerators) &&
    devices.some(
      ({ driver, attributes }) => isAcceleratorDriver(driver, accelerators) && Object.keys(attributes).length > 0,
    );
  if (!mayBeMapped) return undefined;
  return { unchecked: `${resource}, as a DeviceClass may map it to the node's devices, and the input holds none` };
}

export function asksOfClaims({ claims }: Workload, { claimTemplates }: DeviceCatalog): Finding[] {
  return claims.flatMap(({ name, resourceClaimTemplateName: template }): Finding[] => {
    const requests = claimTemplates.get(template ?? '');
    if (requests) return requests.map((each) => ({ ...each, source: `claim ${name}` }));
    const lack = template ? `its ResourceClaimTemplate ${template} is not in the input` : 'it is shared';
    return [{ unchecked: `claim ${name}, as ${lack}` }];
  });
}

/** The classes that NVIDIA's driver comes with, by the `type` of the devices that each takes. */
const NVIDIA_TYPES = new Map([
  ['gpu.nvidia.com', 'gpu'],
  ['mig.nvidia.com', 'mig'],
]);

/** The most that a class which is not in the input can take. Drivers name a class after themselves. */
function presumedMembers(className: string, devices: readonly LocalDevice[]): LocalDevice[] | undefined {
  const type = NVIDIA_TYPES.get(className);
  const own = devices.filter(({ driver }) => driver === (type ? 'gpu.nvidia.com' : className));
  if (own.length === 0) return undefined;
  return type ? own.filter(({ attributes }) => (attributes.type ?? 'gpu') === type) : own;
}

function needOf(ask: Ask, devices: readonly LocalDevice[], catalog: DeviceCatalog): Finding[] {
  const { source, deviceClassName: className } = ask;
  const skipped = (why: string) => [{ unchecked: `${source}, as ${why}` }];
  if (!className) return skipped('it has alternatives');
  if (devices.length === 0) return skipped('the input holds no ResourceSlice of the node');
  const known = catalog.classes.find(({ name }) => name === className);
  const members = known ? devices : presumedMembers(className, devices);
  if (!members) return skipped(`its DeviceClass ${className} is not in the input`);

  const doubts = new Set<string>();
  if (!known && !NVIDIA_TYPES.has(className))
    doubts.add(`the selectors of DeviceClass ${className}, which is not in the input`);
  const selectors = [...(known?.selectors ?? []), ...ask.selectors];
  const matching = members.filter((device) => {
    const verdicts = selectors.map((expression) => catalog.selects(expression, device));
    if (verdicts.includes(false)) return false;
    if (verdicts.includes(undefined)) doubts.add(`the device selectors of ${source}, which could not be evaluated`);
    return true;
  });
  if (known && matching.length === 0 && catalog.hasRemoteDevices) return skipped('its devices may be on the network');
  if (matching.some(({ shared }) => shared)) return skipped('its devices can each serve several claims');
  if (matching.some(({ partition }) => partition)) doubts.add(`which of the partitions for ${source} overlap`);
  if (ask.constrained) doubts.add(`the constraints of ${source}`);
  if (ask.capacity) doubts.add(`the capacity that ${source} requests`);

  const count = ask.allocationMode === 'All' ? Math.max(1, matching.length) : (ask.count ?? 1);
  const findings = Array.from(doubts, (unchecked) => ({ unchecked }));
  // Admin access uses nothing up, but the devices have to be there.
  if (ask.adminAccess && count <= matching.length) return findings;
  return [...findings, { className, count, from: matching.filter(({ free }) => free) }];
}

/** A set of devices has to serve every need that can draw on no others. That is exact unless two sets cross. */
function boundsOf(needs: Need[]): Finding[] {
  const isWithin = (a: Need, b: Need) => a.from.every((device) => b.from.includes(device));
  const cross = (a: Need, b: Need) =>
    !isWithin(a, b) && !isWithin(b, a) && a.from.some((device) => b.from.includes(device));
  const bounds = needs.map((outer): Finding => {
    const inner = needs.filter((each) => isWithin(each, outer));
    const needed = sum(inner.map(({ count }) => count));
    const classes = unique(inner.map(({ className }) => className)).join(' and ');
    const reason = `${classes} devices: each needs ${needed}, and the node has ${outer.from.length} free`;
    return { most: Math.floor(outer.from.length / needed), reason };
  });
  const crossing = needs.some((a) => needs.some((b) => cross(a, b)));
  return crossing ? [...bounds, { unchecked: 'requests that compete for some of the same devices' }] : bounds;
}

/** What follows from the requests for devices among the `demands`. */
export function byDevices(demands: Finding[], devices: readonly LocalDevice[], catalog: DeviceCatalog): Finding[] {
  const found = demands.filter((each) => 'source' in each).flatMap((ask) => needOf(ask, devices, catalog));
  return [...found, ...boundsOf(found.filter((each) => 'from' in each))];
}
