import { type CoverageRecord, type DeviceCount, type PoolCount, poolId, type Shortage } from '../model/fleet.ts';
import { inPartition } from './collection.ts';
import type { Table } from './table.ts';

export interface StoredPool extends PoolCount {
  /** The node from which its template is worked out. */
  example?: string;
}

function total<T>(sk: string) {
  const { read, replace, revise } = inPartition<T>('fleet');
  return { read: (table: Table) => read(table, sk), replace, revise };
}

/** No data until the first count. */
export const poolTotals = total<StoredPool[]>('pools');

export type DeviceTotal = Omit<DeviceCount, 'allocated'>;

/** By pool id. */
export const deviceTotals = total<Record<string, DeviceTotal[]>>('devices');

/** The example nodes that the last count of devices chose among those with DRA accelerators. */
export const deviceExamples = total<string[]>('device-examples');

/** By pool id, for the pools whose template does not fit. */
export const poolShortages = total<Record<string, Shortage[]>>('shortages');

/** One record for each DaemonSet, by its key. */
export const coverageRecords = inPartition<CoverageRecord>('coverage');

interface PoolStatus extends StoredPool {
  devices: DeviceTotal[];
  /** Empty while the DaemonSets fit on a fresh node. */
  shortages: Shortage[];
}

/** The latest count of each pool, by name; undefined before the first. */
export async function loadPoolCounts(table: Table): Promise<PoolStatus[] | undefined> {
  const [pools, devices, shortages] = await Promise.all([
    poolTotals.read(table),
    deviceTotals.read(table),
    poolShortages.read(table),
  ]);
  return pools.data?.map((pool) => ({
    ...pool,
    devices: devices.data?.[poolId(pool)] ?? [],
    shortages: shortages.data?.[poolId(pool)] ?? [],
  }));
}
