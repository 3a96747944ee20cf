import { areListed } from '../../engine/freshness.ts';
import { deviceCounter, publishingNodes } from '../../engine/pools/devices.ts';
import { chooseExample } from '../../engine/pools/example.ts';
import { gatherPools, type Pool } from '../../engine/pools/members.ts';
import { sameData } from '../../model/collections.ts';
import { type DevicesByPool, poolId } from '../../model/fleet.ts';
import type { ResourceClaim } from '../../model/objects/claim.ts';
import type { PoolsPolicy } from '../../model/pools-policy.ts';
import { loadCatalog } from '../../projection/catalog.ts';
import { loadCheckpoints } from '../../projection/checkpoints.ts';
import { loadControls } from '../../projection/controls.ts';
import { fleetRows } from '../../projection/fleet-rows.ts';
import { deviceExamples, deviceTotals } from '../../projection/fleet-totals.ts';
import { loadKind } from '../../projection/objects.ts';
import type { Table } from '../../projection/table.ts';

/** The pools, from the nodes' rows. A stored NodeClaim is as small as a row, and so is its own. */
export async function loadPools(table: Table, policy: PoolsPolicy): Promise<Pool[]> {
  const [rows, nodePools, claims] = await Promise.all([
    fleetRows.load(table),
    loadCatalog(table, 'NodePool'),
    loadKind(table, 'NodeClaim'),
  ]);
  return gatherPools({ members: rows.map(({ member }) => member), nodePools, claims }, policy);
}

/** Reads every slice. */
async function surveyDevices(
  table: Table,
  policy: PoolsPolicy,
  loadClaims: () => Promise<ResourceClaim[]>,
): Promise<{ devices: DevicesByPool; examples: string[] }> {
  const slices = await loadKind(table, 'ResourceSlice');
  const pools = slices.length > 0 ? await loadPools(table, policy) : [];
  if (pools.length === 0) return { devices: {}, examples: [] };
  const [claims, rules, controls] = await Promise.all([
    loadClaims(),
    loadKind(table, 'DeviceTaintRule'),
    loadControls(table),
  ]);
  const { accelerators } = controls.policy;
  const devicesOf = deviceCounter(
    { ResourceSlice: slices, ResourceClaim: claims, DeviceTaintRule: rules },
    accelerators,
  );
  const counts = pools.map((pool) => [poolId(pool), devicesOf(pool)] as const);
  const publishing = publishingNodes(slices, accelerators);
  const examples = pools.flatMap(({ members }) => chooseExample(members, { accelerators, publishing })?.name ?? []);
  return {
    devices: Object.fromEntries(counts.filter(([, each]) => each.length > 0)),
    examples: examples.filter((name) => publishing.has(name)),
  };
}

/** The DRA accelerators of each pool that has any. */
export const devicesByPool = async (table: Table, policy: PoolsPolicy): Promise<DevicesByPool> =>
  (await surveyDevices(table, policy, () => loadKind(table, 'ResourceClaim'))).devices;

/**
 * Stores the count for the gauges. It goes by the clock and not by the events of slices and claims, which leaves the
 * way from a taint to an eviction as short as it can be. Returns whether the pools' example nodes may have changed.
 */
export async function countDevices(table: Table, policy: PoolsPolicy): Promise<boolean> {
  const [was, wereExamples, checkpoints] = await Promise.all([
    deviceTotals.read(table),
    deviceExamples.read(table),
    loadCheckpoints(table),
  ]);
  if (!areListed(checkpoints, ['ResourceSlice', 'DeviceTaintRule'])) return false;
  // No gauge says how many are allocated, and the claims would be most of the reading.
  const { devices: counted, examples } = await surveyDevices(table, policy, async () => []);
  const devices = Object.fromEntries(
    Object.entries(counted).map(([pool, counts]) => [pool, counts.map(({ allocated, ...count }) => count)]),
  );
  const changed = !sameData(examples, wereExamples.data ?? []);
  if (changed) await deviceExamples.replace(table, wereExamples, examples.length > 0 ? examples : undefined);
  if (!sameData(devices, was.data ?? {}))
    await deviceTotals.replace(table, was, Object.keys(devices).length > 0 ? devices : undefined);
  return changed;
}
