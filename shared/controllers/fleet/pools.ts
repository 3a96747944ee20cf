import { areListed } from '../../engine/freshness.ts';
import { countPool, driftNews, vanishedPools } from '../../engine/pools/count.ts';
import { chooseExample } from '../../engine/pools/example.ts';
import { chunks, sameData } from '../../model/collections.ts';
import { poolId } from '../../model/fleet.ts';
import { outOfDateNodes } from '../../model/node-row.ts';
import type { Policy } from '../../model/policy.ts';
import { loadCheckpoints } from '../../projection/checkpoints.ts';
import { loadControls } from '../../projection/controls.ts';
import { fleetRows } from '../../projection/fleet-rows.ts';
import { deviceExamples, deviceTotals, poolTotals, type StoredPool } from '../../projection/fleet-totals.ts';
import { loadKind } from '../../projection/objects.ts';
import { nodeRows } from '../../projection/operations.ts';
import type { Table } from '../../projection/table.ts';
import { measurePool } from '../gauges.ts';
import { syncFleetNodes } from '../nodes.ts';
import { notify } from '../notify.ts';
import type { ClusterPorts, Ports } from '../ports.ts';
import { requestRecount } from '../recounts.ts';
import { countDevices, loadPools } from './devices.ts';
import { countOnceListed } from './listed.ts';
import { publishPools } from './publish.ts';

/** The first listing ends before all its events are handled, and a count must not miss the nodes behind those. */
async function fillInRows(ports: Ports): Promise<void> {
  const [nodes, rows] = await Promise.all([loadKind(ports.table, 'Node'), fleetRows.load(ports.table)]);
  const present = new Set(rows.map(({ member }) => member.name));
  const lacking = nodes.map(({ name }) => name).filter((name) => !present.has(name));
  for (const names of chunks(lacking, 100)) await syncFleetNodes(ports, names);
}

async function count(table: Table, policy: Policy): Promise<StoredPool[]> {
  const { accelerators } = policy;
  const [pools, examples] = await Promise.all([loadPools(table, policy.pools), deviceExamples.read(table)]);
  // Slices are too dear to read for each count, so the last count of devices speaks for them.
  const publishing = new Set(examples.data);
  const rolloutsCount = policy.rollouts.length > 0 && pools.some(({ kind }) => kind === 'NodeGroup');
  const outOfDate = outOfDateNodes(rolloutsCount ? await nodeRows.load(table) : []);
  return pools.map((pool) => ({
    ...countPool(pool, outOfDate, accelerators),
    example: chooseExample(pool.members, { accelerators, publishing })?.name,
  }));
}

/** Counts every pool, tells of changes in drift, and writes to the NodePools if the policy asks. */
export async function recountPools(ports: ClusterPorts): Promise<void> {
  const { table } = ports;
  const [was, checkpoints] = await Promise.all([poolTotals.read(table), loadCheckpoints(table)]);
  if (!areListed(checkpoints, ['Node', 'NodePool', 'NodeClaim'])) return countOnceListed(ports, 'pools', checkpoints);
  if (!was.data) await fillInRows(ports);
  const controls = await loadControls(table);
  const { policy } = controls;
  const [before, pools] = [was.data ?? [], await count(table, policy)];

  if (!sameData(pools, was.data)) {
    if (!(await poolTotals.replace(table, was, pools))) return requestRecount(ports, 'pools');
    await notify(ports, policy, driftNews(before, pools));
    const newPools = !sameData(before.map(poolId), pools.map(poolId));
    if (newPools && (await countDevices(table, policy.pools))) await requestRecount(ports, 'pools');
  }
  const { data: devices } = await deviceTotals.read(table);
  for (const pool of [...pools, ...vanishedPools(before, pools)])
    measurePool(ports.metrics, pool, devices?.[poolId(pool)]);
  await publishPools(ports, pools, controls, checkpoints);
}
