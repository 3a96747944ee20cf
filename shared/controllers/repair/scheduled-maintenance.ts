import { instanceOf } from '../../engine/actions/calls.ts';
import { sameData } from '../../model/collections.ts';
import { messageOf } from '../../model/errors.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { idOf } from '../../projection/collection.ts';
import { loadControls } from '../../projection/controls.ts';
import { loadKind } from '../../projection/objects.ts';
import { nodeRows } from '../../projection/operations.ts';
import { queueSteps } from '../operation/sync.ts';
import type { CalendarPorts } from '../ports.ts';

/** By the Node's UID. */
const instancesOf = (nodes: Node[]) =>
  new Map(
    nodes.flatMap((node) => {
      const instance = instanceOf(node);
      return typeof instance === 'string' ? [] : [[node.uid, instance] as const];
    }),
  );

/**
 * Copies EC2's scheduled events into the rows of the nodes that have accelerators, and has a step taken on those that
 * changed. With any provider but `aws` it asks nothing, and takes out what it had put in.
 */
export async function syncMaintenance(ports: CalendarPorts): Promise<void> {
  const { table, machines, log } = ports;
  const { scheduledEvents } = machines;
  if (!scheduledEvents) return;
  const [{ policy }, rows] = await Promise.all([loadControls(table), nodeRows.load(table)]);
  const asking = policy.repair?.provider === 'aws' && rows.some(({ health }) => health);
  const instances = instancesOf(asking ? await loadKind(table, 'Node') : []);

  async function ask() {
    const events = instances.size > 0 ? await scheduledEvents?.([...instances.values()]) : undefined;
    return (row: NodeRow | undefined) =>
      row?.health
        ? { ...row, health: { ...row.health, maintenance: events?.get(instances.get(row.uid)?.id ?? '') } }
        : row;
  }

  const changed: string[] = [];
  try {
    const withEvents = await ask();
    const stale = rows.filter((row) => !sameData(withEvents(row), row)).map(({ name }) => name);
    // EC2 is asked again once the rows' versions are read, so that an older answer cannot replace a newer one.
    await nodeRows.revise(table, await nodeRows.readAll(table, stale), {
      load: () => ask().then((latest) => (_, row) => ({ data: latest(row) })),
      stored: (_, __, after, written) => void (written && changed.push(idOf(after))),
    });
  } catch (error) {
    // What is known stands, and the next poll is the retry.
    log.error(`cannot follow EC2's scheduled events: ${messageOf(error)}`);
  }
  await queueSteps(ports, changed);
}
