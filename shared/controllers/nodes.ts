import type { MessageOf } from '../model/messages.ts';
import { loadControls } from '../projection/controls.ts';
import { fleetRows } from '../projection/fleet-rows.ts';
import { loadAgentViews } from '../projection/nodes.ts';
import { keysInShard } from '../projection/objects.ts';
import { nodeRows } from '../projection/operations.ts';
import { inRuns } from '../projection/shards.ts';
import { reviseFleetRows } from './fleet/rows.ts';
import { reviseNodeRows } from './operation/sync.ts';
import type { Ports } from './ports.ts';

type Page = Extract<MessageOf<'recount'>, { type: 'nodes' }>;

const NODES_PER_PAGE = 100;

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
