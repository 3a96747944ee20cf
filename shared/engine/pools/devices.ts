import { compareText, groupBy } from '../../model/collections.ts';
import { DEFAULT_POLICY } from '../../model/default-policy.ts';
import { deviceKey } from '../../model/eviction.ts';
import type { DeviceCount, PoolCount } from '../../model/fleet.ts';
import type { DeviceId, ResourceSlice } from '../../model/objects/devices.ts';
import type { Snapshot } from '../../model/objects/parse.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { acceleratorsIn, isAcceleratorDriver } from '../kube/accelerators.ts';
import { currentSlices, devicesIn, indexTaints } from '../kube/device-taints.ts';
import type { Pool } from './members.ts';

type DeviceObjects = Pick<Snapshot, 'ResourceSlice' | 'ResourceClaim' | 'DeviceTaintRule'>;

const acceleratorSlices = (slices: readonly ResourceSlice[], names: AcceleratorNames) =>
  [...currentSlices(slices).values()]
    .flat()
    .filter(({ driver, devices }) => devices.length > 0 && isAcceleratorDriver(driver, names));

/** The nodes that publish accelerators through DRA. */
export const publishingNodes = (slices: readonly ResourceSlice[], names: AcceleratorNames): Set<string> =>
  new Set(acceleratorSlices(slices, names).flatMap(({ nodeName }) => nodeName ?? []));

/** Tells whether one of the claims has a device. Admin access leaves a device free for others. */
export function allocatedBy(claims: DeviceObjects['ResourceClaim']): (device: DeviceId) => boolean {
  const keys = new Set(claims.flatMap(({ devices }) => devices.filter((each) => !each.adminAccess).map(deviceKey)));
  return (device) => keys.has(deviceKey(device));
}

/** Gives a pool's DRA accelerators, by driver. Only those that are local to a counted node belong to a pool. */
export function deviceCounter(objects: DeviceObjects, names: AcceleratorNames): (pool: Pool) => DeviceCount[] {
  const slices = groupBy(acceleratorSlices(objects.ResourceSlice, names), ({ nodeName }) => nodeName);
  const taintsOf = indexTaints(objects.ResourceSlice, objects.DeviceTaintRule);
  const isAllocated = allocatedBy(objects.ResourceClaim);
  return ({ machines }) => {
    const devices = devicesIn(machines.flatMap(({ node }) => (node && slices.get(node.name)) ?? []));
    return Array.from(
      groupBy(devices, ({ driver }) => driver),
      ([driver, all]) => ({
        driver,
        total: all.length,
        tainted: all.filter((device) => taintsOf.any(device)).length,
        allocated: all.filter(isAllocated).length,
      }),
    ).sort((a, b) => compareText(a.driver, b.driver));
  };
}

/** The accelerators that a pool's device plugins advertise, by resource name. */
export const pluginAccelerators = ({ accelerators, resources }: PoolCount): Record<string, number> =>
  accelerators ?? acceleratorsIn(resources, DEFAULT_POLICY.accelerators);
