import { devicesByNode } from '../../engine/fleet-view.ts';
import { isNewNode } from '../../engine/health/machine-record.ts';
import { needsPodEvents, reviewNode } from '../../engine/node/review.ts';
import { chunks, groupBy, unique } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { claimKeysOf } from '../../model/pod-links.ts';
import { minutes } from '../../model/time.ts';
import { dataOf, idOf } from '../../projection/collection.ts';
import type { NodesRead } from '../../projection/nodes.ts';
import {
  loadAgentViews,
  loadNodeClaims,
  loadNodeSlices,
  loadNodeViews,
  loadTaintTimes,
} from '../../projection/nodes.ts';
import { loadObjects } from '../../projection/objects.ts';
import { nodeRows, repairRecords, rolloutRecords, trimGangRecords } from '../../projection/operations.ts';
import type { Versioned } from '../../projection/table.ts';
import { loadViewOfRollouts } from '../load-view.ts';
import type { Ports } from '../ports.ts';
import { requestRecount } from '../recounts.ts';
import { loadMachines } from '../repair/memory.ts';
import type { Turn } from '../turn.ts';

const NODES_PER_MESSAGE = 10;

export async function queueSteps(ports: Ports, nodes: readonly string[]): Promise<void> {
  await ports.queue.send(
    'upgrade-node',
    chunks(nodes, NODES_PER_MESSAGE).map((chunk) => ({ body: { nodes: chunk } })),
  );
}

/**
 * Brings the nodes' summaries up to date, and has a step taken on each that needs one. A node that has an operation
 * always does, and its step writes the summary.
 */
export async function reviseNodeRows(ports: Ports, all: Versioned<NodeRow>[], read?: NodesRead): Promise<void> {
  const { table, clock } = ports;
  const rows = all.filter(({ data }) => !data?.operation);
  // If a driver has ceased to be ready, its own pod shows that, and the step that follows sees the rest.
  const inFull = new Set(dataOf(rows).flatMap((row) => (needsPodEvents(row) ? row.name : [])));
  const known = new Map(dataOf(rows).map((row) => [row.name, row]));
  const steps = all.filter(({ data }) => data?.operation).map(idOf);
  let written = false;
  await nodeRows.revise(table, rows, {
    async load(names, again) {
      const given = again ? undefined : read;
      const [view, slices, sparse, full] = await Promise.all([
        loadViewOfRollouts(table, given?.controls),
        loadNodeSlices(table, names),
        given?.views ??
          loadAgentViews(
            table,
            names.filter((name) => !inFull.has(name)),
          ),
        loadNodeViews(
          table,
          names.filter((name) => inFull.has(name)),
        ),
      ]);
      const firstSeen = await loadTaintTimes(table, slices);
      const claims = await loadObjects(
        table,
        'ResourceClaim',
        full.flatMap(({ pods }) => pods.flatMap(claimKeysOf)),
      );
      const devices = devicesByNode(slices, firstSeen, view.controls.policy.accelerators);
      const nodeClaims = groupBy(await loadNodeClaims(table, names, view.controls.policy), ({ nodeName }) => nodeName);
      const nodes = new Map(
        [...sparse, ...full].map(({ name, node, pods }) => [
          name,
          node && { node, pods, claims, devices: devices.get(name), nodeClaim: nodeClaims.get(name)?.[0] },
        ]),
      );
      const { policy } = view.controls;
      const newNodes = [...nodes].flatMap(([name, state]) =>
        state && isNewNode(known.get(name), state, policy) ? state.node : [],
      );
      const machines = await loadMachines(table, newNodes, policy);
      return (name, row) => {
        const state = nodes.get(name);
        return reviewNode(row, state && { ...state, memory: machines.get(name) }, view, clock.now());
      };
    },
    stored({ needsStep }, _, after, changed) {
      if (needsStep) steps.push(idOf(after));
      written ||= changed;
    },
  });
  await queueSteps(ports, steps);
  if (written) await requestRecount(ports, 'rollouts');
}

/** Only Drover's own labels or a node's annotations have changed, which no pool and no DaemonSet goes by. */
export async function syncNodeRow(ports: Ports, name: string): Promise<void> {
  await reviseNodeRows(ports, [await nodeRows.read(ports.table, name)]);
}

/** A pod that holds a device has come or gone. */
export async function syncWorkloadNode(ports: Ports, name: string): Promise<void> {
  const row = await nodeRows.read(ports.table, name);
  if (row.data && needsPodEvents(row.data)) await reviseNodeRows(ports, [row]);
}

/** A device pool has changed, and with it perhaps the health of its node. */
export async function syncDevicePool(ports: Ports, pool: string): Promise<void> {
  const slices = await loadNodeSlices(ports.table, [pool]);
  const names = slices.length > 0 ? unique(slices.flatMap(({ nodeName }) => nodeName ?? [])) : [pool];
  await reviseNodeRows(ports, await nodeRows.readAll(ports.table, names));
}

/** Requests a recount, and a step for every node that holds a slot or whose row has no Node in this shard. */
export async function reviewBudgets(ports: Ports, { policy }: Controls, { shard, nodes }: Turn): Promise<void> {
  const { table } = ports;
  const [rollouts, repairs, rows] = await Promise.all([
    rolloutRecords.list(table),
    repairRecords.read(table, 'budget'),
    nodeRows.load(table, shard),
  ]);
  const records = [...dataOf(rollouts), ...dataOf([repairs])];
  const holders = records.flatMap(({ slots }) => Object.values(slots).map(({ node }) => node));
  await queueSteps(ports, [...holders, ...rows.flatMap(({ name }) => (nodes.has(name) ? [] : [name]))]);
  if (policy.repair || records.length > 0)
    await trimGangRecords(table, shard, ports.clock.now() - minutes(10), holders);
  if (policy.repair || policy.rollouts.length + records.length > 0)
    await requestRecount(ports, 'rollouts', { resend: true });
}
