import { canEvict } from '../../engine/disruption/judge.ts';
import { covering } from '../../engine/kube/device-taints.ts';
import { chunks, uniqueData } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import { keyOf } from '../../model/kinds.ts';
import type { DeviceSelector } from '../../model/objects/devices.ts';
import { loadOpenEvictions } from '../../projection/evictions.ts';
import { familyOf, keysOf, type Target } from '../../projection/lookups.ts';
import { loadKind, loadObjects } from '../../projection/objects.ts';
import { readFamily } from '../../projection/shards.ts';
import { measureEvictions } from '../gauges.ts';
import type { Ports } from '../ports.ts';
import { firstPages, queueWide } from './fan-out.ts';

/** The devices whose taints could evict something under this policy. */
async function taintedDevices({ table }: Ports, { policy }: Controls): Promise<DeviceSelector[]> {
  const [tainted, rules] = await Promise.all([
    readFamily<Target>(table, familyOf('tainted')),
    loadKind(table, 'DeviceTaintRule'),
  ]);
  const targets = tainted.map(({ data }) => data);
  const slices = await loadObjects(table, 'ResourceSlice', keysOf(targets, 'ResourceSlice'));
  return uniqueData([
    ...rules.flatMap(({ selector, taint }) => (selector && canEvict(policy.eviction, taint) ? [selector] : [])),
    ...[...slices.values()]
      .filter(({ devices }) => devices.some(({ taints }) => taints?.some((taint) => canEvict(policy.eviction, taint))))
      .map(({ driver, pool }) => ({ driver, pool })),
  ]);
}

/**
 * Has every eviction decided again, without the bus. A pod needs that only if it has a record or holds a tainted device.
 * The work goes through the queue in pages, so this takes about as long for any size of trouble.
 */
export async function reviewEvictions(ports: Ports, controls: Controls): Promise<void> {
  const [records, selectors] = await Promise.all([loadOpenEvictions(ports.table), taintedDevices(ports, controls)]);
  const reviews = chunks(records.map(keyOf), 100).map((pods) => ({ type: 'review', pods }) as const);
  const wide = selectors.filter(({ pool }) => pool === undefined);
  const walked = [...selectors.filter(({ pool }) => pool !== undefined), ...(wide.length > 0 ? [covering(wide)] : [])];
  await queueWide(ports, [...reviews, ...walked.flatMap((selector) => firstPages(selector))]);
  measureEvictions(ports, controls, records);
}
