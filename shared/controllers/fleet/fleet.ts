import { fitNotice, freshNodeOf } from '../../engine/pools/fresh-node.ts';
import type { Controls } from '../../model/controls.ts';
import { poolId } from '../../model/fleet.ts';
import type { Ref } from '../../model/kinds.ts';
import type { Total } from '../../model/messages.ts';
import type { Notice } from '../../model/notices.ts';
import { loadCatalog } from '../../projection/catalog.ts';
import { loadControls } from '../../projection/controls.ts';
import { fleetRows } from '../../projection/fleet-rows.ts';
import { poolShortages, poolTotals } from '../../projection/fleet-totals.ts';
import { loadAgentViews } from '../../projection/nodes.ts';
import { restatePools } from '../gauges.ts';
import { syncFleetNodes } from '../nodes.ts';
import { notify } from '../notify.ts';
import type { Ports } from '../ports.ts';
import { isRecountWanted, requestRecount } from '../recounts.ts';
import type { Turn } from '../turn.ts';
import { restateCoverage } from './coverage.ts';
import { countDevices } from './devices.ts';

/** Works out each pool's fresh node from its example, and tells of those on which DaemonSets have ceased or begun to fit. */
async function checkTemplates(ports: Ports, changed?: Ref): Promise<void> {
  const { table } = ports;
  const notices: Notice[] = [];
  await poolShortages.revise(table, [await poolShortages.read(table)], {
    async load() {
      const { data: pools = [] } = await poolTotals.read(table);
      if (pools.length === 0) return () => ({ data: undefined, pools });
      const names = pools.flatMap(({ example }) => example ?? []);
      const [examples, DaemonSet, NodePool, controls] = await Promise.all([
        loadAgentViews(table, names),
        loadCatalog(table, 'DaemonSet'),
        loadCatalog(table, 'NodePool'),
        loadControls(table),
      ]);
      const view = { controls, snapshot: { DaemonSet, NodePool } };
      return (_, before) => {
        const found = pools.flatMap((pool) => {
          const { node, pods = [] } = examples.find(({ name }) => name === pool.example) ?? {};
          // With no node to go by, the last finding stands.
          const shortages = node ? freshNodeOf(pool, node, pods, view).shortages : (before?.[poolId(pool)] ?? []);
          return shortages.length > 0 ? [[poolId(pool), shortages] as const] : [];
        });
        return { data: found.length > 0 ? Object.fromEntries(found) : undefined, pools };
      };
    },
    stored({ data, pools }, before) {
      const turned = pools.filter((pool) => !data?.[poolId(pool)] !== !before?.[poolId(pool)]);
      notices.push(...turned.map((pool) => fitNotice(pool, data?.[poolId(pool)], changed)));
    },
  });
  if (notices.length > 0) await notify(ports, (await loadControls(table)).policy, notices);
}

/** A DaemonSet that reaches no node changes no row, so its coverage is asked for here. */
export async function syncTemplates(ports: Ports, daemonSet: Ref): Promise<void> {
  await Promise.all([checkTemplates(ports, daemonSet), requestRecount(ports, 'coverage')]);
}

/** Removes the rows of a shard whose nodes went without an event. */
async function pruneRows(ports: Ports, { shard, nodes }: Turn): Promise<void> {
  const gone = (await fleetRows.idsInShard(ports.table, shard)).filter((name) => !nodes.has(name));
  await syncFleetNodes(ports, gone);
}

/**
 * Makes good lost events and timers, and keeps the gauges fed. A count reads every node's row, and whoever changes a row
 * asks for one, so it is made unasked only once in a round of the shards, or for `everyNode`.
 */
export async function reviewFleet(ports: Ports, { policy }: Controls, turn: Turn): Promise<void> {
  await Promise.all([pruneRows(ports, turn), checkTemplates(ports)]);
  // The dearest read of all, so one run in four makes it.
  if (turn.shard % 4 === 0 && (await countDevices(ports.table, policy.pools))) await requestRecount(ports, 'pools');
  async function review(total: Total, restate: () => Promise<boolean>): Promise<void> {
    if (turn.everyNode || turn.shard === 0 || (await isRecountWanted(ports, total)) || !(await restate()))
      await requestRecount(ports, total, { resend: true });
  }
  await Promise.all([
    review('pools', () => restatePools(ports, policy)),
    review('coverage', () => restateCoverage(ports)),
  ]);
}
