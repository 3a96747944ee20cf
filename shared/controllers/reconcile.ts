import { minutes } from '../model/time.ts';
import { loadControls } from '../projection/controls.ts';
import { trimHistory } from '../projection/history.ts';
import { presentInShard } from '../projection/objects.ts';
import { ALL_SHARDS, SHARDS } from '../projection/shards.ts';
import { reviewEvictions } from './disruption/fan-out.ts';
import { reviewShortGangs } from './disruption/gang-recounts.ts';
import { reviewFleet } from './fleet/fleet.ts';
import { measureProjection } from './gauges.ts';
import { queueNodes } from './nodes.ts';
import { reviewBudgets } from './operation/sync.ts';
import type { Ports } from './ports.ts';

const PERIOD = minutes(2);

/**
 * Derives everything again from the projection, which makes good any lost event, message or timer.
 * Nodes are covered one shard at a time, unless `everyNode` is set.
 */
export async function reconcile(ports: Ports, { everyNode }: { everyNode: boolean }): Promise<void> {
  const { table, clock } = ports;
  const shard = Math.floor(clock.now() / PERIOD) % SHARDS;
  const [controls, nodes] = await Promise.all([loadControls(table), presentInShard(table, 'Node', shard)]);
  const turn = { shard, nodes, everyNode };
  await Promise.all([
    measureProjection(ports),
    reviewEvictions(ports, controls),
    reviewBudgets(ports, controls, turn),
    reviewShortGangs(ports),
    reviewFleet(ports, controls, turn),
    queueNodes(ports, everyNode ? ALL_SHARDS : [shard]),
    trimHistory(table, shard, clock.now()),
  ]);
}
