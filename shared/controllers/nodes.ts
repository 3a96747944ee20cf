import { coverageOn } from '../engine/placement/coverage.ts';
import { memberOf } from '../engine/pools/members.ts';
import { sameData } from '../model/collections.ts';
import type { FleetRow } from '../model/fleet.ts';
import type { MessageOf, Total } from '../model/messages.ts';
import { loadCatalog } from '../projection/catalog.ts';
import { loadControls } from '../projection/controls.ts';
import { fleetRows } from '../projection/fleet-rows.ts';
import { loadAgentViews, type NodesRead } from '../projection/nodes.ts';
import { keysInShard } from '../projection/objects.ts';
import { nodeRows } from '../projection/operations.ts';
import { inRuns } from '../projection/shards.ts';
import type { Versioned } from '../projection/table.ts';
import { reviseNodeRows } from './operation/sync.ts';
import type { Ports } from './ports.ts';
import { requestRecount } from './recounts.ts';

type Page = Extract<MessageOf<'recount'>, { type: 'nodes' }>;

const NODES_PER_PAGE = 100;

/** Brings rows up to date with their nodes, and asks for the recounts that follow. */
async function reviseFleetRows(ports: Ports, rows: Versioned<FleetRow>[], read?: NodesRead): Promise<void> {
  const { table } = ports;
  const stale = new Set<Total>();
  try {
    await fleetRows.revise(table, rows, {
      async load(names, again) {
        const [nodes, controls] =
          read && !again
            ? [read.views, read.controls]
            : await Promise.all([loadAgentViews(table, names), loadControls(table)]);
        const daemonSets = await loadCatalog(table, 'DaemonSet', controls);
        return (name) => {
          const { node, pods = [] } = nodes.find((each) => each.name === name) ?? {};
          if (!node) return { data: undefined };
          const member = memberOf(node, controls.policy.pools);
          return { data: { member, coverage: coverageOn(node, pods, daemonSets) } };
        };
      },
      stored({ data: row }, before) {
        if (!sameData(row?.member, before?.member)) stale.add('pools');
        if (!sameData(row?.coverage ?? {}, before?.coverage ?? {})) stale.add('coverage');
      },
    });
  } finally {
    // A retry would find the rows that were written unchanged, and ask for nothing.
    await Promise.all(Array.from(stale, (total) => requestRecount(ports, total)));
  }
}

export async function syncFleetNodes(ports: Ports, names: readonly string[]): Promise<void> {
  if (names.length > 0) await reviseFleetRows(ports, await fleetRows.readAll(ports.table, names));
}

/** Works out again every row that is kept for these nodes, and asks for the recounts and steps that follow. */
export async function syncNodes(ports: Ports, names: readonly string[]): Promise<void> {
  const { table } = ports;
  // Both kinds of row are read before the nodes, so one reading of those serves both.
  const [operations, summaries] = await Promise.all([nodeRows.readAll(table, names), fleetRows.readAll(table, names)]);
  const [views, controls] = await Promise.all([loadAgentViews(table, names), loadControls(table)]);
  const read = { views, controls };
  await Promise.all([reviseNodeRows(ports, operations, read), reviseFleetRows(ports, summaries, read)]);
}

/** Has every node in these shards synced, through the queue. */
export async function queueNodes(ports: Ports, shards: readonly number[]): Promise<void> {
  await ports.queue.send(
    'recount',
    shards.map((shard) => ({ body: { type: 'nodes', shard } })),
  );
}

export async function syncNodePage(ports: Ports, { shard, after }: Page): Promise<void> {
  const names = await keysInShard(ports.table, 'Node', shard, { after, limit: NODES_PER_PAGE });
  if (names.length > 0) await syncNodes({ ...ports, table: inRuns(ports.table) }, names);
  if (names.length < NODES_PER_PAGE) return;
  await ports.queue.send('recount', [{ body: { type: 'nodes', shard, after: names.at(-1) } }]);
}
