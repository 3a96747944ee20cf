// Counts every budget from the nodes' rows, frees and takes slots, and tells the nodes that got one.

import { listAll } from '../../cluster/cluster.ts';
import { admitNodes, namespacesWithPdbs, recordOfRemoved } from '../../engine/admission/admission.ts';
import { applyOrder, type BudgetCount } from '../../engine/admission/count.ts';
import { hasAnythingToCount } from '../../engine/admission/repair-budget.ts';
import { isVacancy } from '../../engine/admission/successors.ts';
import { type BudgetsView, devicesByNode, type NodeState } from '../../engine/fleet-view.ts';
import { areListed } from '../../engine/freshness.ts';
import { hasAccelerators } from '../../engine/health/inventory.ts';
import { holdsGpu } from '../../engine/kube/gpu-pods.ts';
import { sameData, unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { messageOf } from '../../model/errors.ts';
import { KINDS } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { trim } from '../../model/objects/parse.ts';
import type { Policy } from '../../model/policy.ts';
import { seconds } from '../../model/time.ts';
import { loadCatalog } from '../../projection/catalog.ts';
import { loadCheckpoints } from '../../projection/checkpoints.ts';
import { dataOf, idOf } from '../../projection/collection.ts';
import { loadControls } from '../../projection/controls.ts';
import { loadNodeSlices } from '../../projection/nodes.ts';
import { loadKind } from '../../projection/objects.ts';
import { nodeRows, repairRecords, rolloutRecords } from '../../projection/operations.ts';
import { countFaultsAgainstBreaker } from '../disruption/breaker.ts';
import { countOnceListed } from '../fleet/listed.ts';
import { measureRepairs, measureRollout } from '../gauges.ts';
import { loadViewOfRollouts } from '../load-view.ts';
import { notify } from '../notify.ts';
import { liveNode } from '../operation/live-node.ts';
import { readPdbs } from '../operation/live-workloads.ts';
import { queueSteps } from '../operation/sync.ts';
import type { ClusterPorts } from '../ports.ts';
import { remindRecount, requestRecount } from '../recounts.ts';
import { whyUnusable } from '../repair/providers.ts';
import { QUEUE_HORIZON } from '../timers.ts';

/** Undefined if the PDBs cannot be read. Throwing would fail the recount, and so block urgent repairs too. */
async function readDisruptionBudgets({ cluster, log }: ClusterPorts, rows: NodeRow[]) {
  try {
    return [...(await readPdbs(cluster, namespacesWithPdbs(rows))).values()].flat();
  } catch (error) {
    log.warn(`cannot read the disruption budgets: ${messageOf(error)}`);
    return undefined;
  }
}

/** Undefined unless a replaced node waits for a successor that Karpenter launches only for pending pods. */
async function readDemand({ table, cluster, log }: ClusterPorts, rows: NodeRow[], { accelerators }: Policy) {
  const pools = rows
    .filter(isVacancy)
    .flatMap(({ upgrades }) => Object.values(upgrades).map(({ machine }) => machine?.pool));
  const nodePools = pools.length > 0 ? await loadCatalog(table, 'NodePool') : [];
  const onDemandPools = nodePools.filter((pool) => !pool.static && pools.includes(pool.name)).map(({ name }) => name);
  if (onDemandPools.length === 0) return undefined;
  try {
    const pending = (await listAll(cluster, 'Pod', { fieldSelector: 'status.phase=Pending' })).map((raw) =>
      trim('Pod', raw),
    );
    const waiting = pending.filter((pod) => !pod.nodeName && !pod.agent && holdsGpu(pod, new Map(), accelerators));
    return {
      onDemandPools,
      newestPendingAt: waiting.reduce((newest, { createdAt = 0 }) => Math.max(newest, createdAt), 0),
    };
  } catch (error) {
    log.warn(`cannot list the pending pods: ${messageOf(error)}`);
    return undefined;
  }
}

/** Slices cost a read for each node, so they are read only where a node that is missed would split its group. */
async function findNewNodes({ table }: ClusterPorts, { rows, controls: { policy } }: BudgetsView, nodes: Node[]) {
  const known = new Set(rows.flatMap(({ uid, health }) => (health ? uid : [])));
  const others = nodes.filter(({ uid }) => !known.has(uid));
  const grouped = others.filter(({ labels }) => policy.rollouts.some(({ groupBy }) => groupBy && labels[groupBy]));
  const slices = await loadNodeSlices(
    table,
    grouped.map(({ name }) => name),
  );
  const devices = devicesByNode(slices, new Map(), policy.accelerators);
  return new Set(
    others.filter((node) => hasAccelerators({ node, devices: devices.get(node.name) }, policy.accelerators)),
  );
}

/** Live reads are expensive, so they are made only if the rows alone would let a rollout go on. */
async function checkRollouts(ports: ClusterPorts, view: BudgetsView, unchecked: ReturnType<typeof admitNodes>) {
  if (!unchecked.rollouts.some(({ canariesToCheck }) => canariesToCheck)) return unchecked.rollouts;
  const { table, cluster, clock } = ports;
  const checkpoints = await loadCheckpoints(table);
  const canaries = new Map<string, NodeState | string>();
  await mapLimited(unique(unchecked.rollouts.flatMap(({ canariesToCheck = [] }) => canariesToCheck)), 8, async (name) =>
    canaries.set(name, (await liveNode(cluster, name).catch(messageOf)) ?? 'the node is gone'),
  );
  const unusableProviders = new Map<string, string>();
  for (const { rollout, canariesToCheck } of unchecked.rollouts) {
    const why = canariesToCheck && rollout.nodes && (await whyUnusable(ports, rollout.nodes.provider));
    if (why) unusableProviders.set(rollout.name, why);
  }
  const nodes = await loadKind(table, 'Node');
  const fresh = { checkpoints, canaries, nodes, newNodes: await findNewNodes(ports, view, nodes), unusableProviders };
  return admitNodes(view, clock.now(), fresh, unchecked.repairs).rollouts;
}

/** The count's slots are stored by now. Returns whether the budget must be counted again. */
async function startNodes(
  ports: ClusterPorts,
  policy: Policy,
  { source, orders, notices, recheckAt }: BudgetCount,
): Promise<boolean> {
  const { table, clock } = ports;
  const results = await mapLimited(orders, 16, async (order) => {
    const { name } = order.budgetNode.row;
    const { before, after } = await nodeRows.update(table, name, (row) => applyOrder(row, source, order, clock.now()));
    return { name, kind: order.kind, applied: before !== after };
  });
  await queueSteps(
    ports,
    results.flatMap(({ name, kind, applied }) => (applied && kind !== 'revoke' ? name : [])),
  );
  await notify(ports, policy, notices);
  if (recheckAt !== undefined) await remindRecount(ports, 'rollouts', recheckAt);
  return results.some(({ kind, applied }) => kind === 'revoke' || (kind === 'admit' && !applied));
}

/** A step sets a timer only for a time that is near, and the timer may have been lost. */
function stepNodesNearReview(ports: ClusterPorts, rows: NodeRow[]): Promise<void> {
  const now = ports.clock.now();
  const horizon = now + QUEUE_HORIZON + seconds(30);
  const nearing = rows.filter(({ reviewAt = Infinity, wakeAt = 0 }) => reviewAt <= horizon && wakeAt < now);
  return queueSteps(
    ports,
    nearing.map(({ name }) => name),
  );
}

export async function recountBudgets(ports: ClusterPorts): Promise<void> {
  const { table, clock } = ports;
  const [{ policy }, checkpoints] = await Promise.all([loadControls(table), loadCheckpoints(table)]);
  // Counting a partly listed cluster would publish wrong numbers.
  if (!areListed(checkpoints, KINDS)) return countOnceListed(ports, 'rollouts', checkpoints);
  // A budget's version is read before the rows, so of two recounts that overlap only one can hand out slots.
  const [repairs, records] = await Promise.all([
    repairRecords.read(table, 'budget'),
    rolloutRecords.list(
      table,
      policy.rollouts.map(({ name }) => name),
    ),
  ]);
  const [drivers, rows] = await Promise.all([loadViewOfRollouts(table), nodeRows.load(table)]);
  const snapshot = { ...drivers.snapshot, PodDisruptionBudget: await readDisruptionBudgets(ports, rows) };
  const controls = await countFaultsAgainstBreaker(ports, drivers.controls, rows);
  const demand = await readDemand(ports, rows, controls.policy);
  const view = {
    ...drivers,
    snapshot,
    controls,
    rows,
    demand,
    rolloutRecords: dataOf(records),
    repairRecord: repairs.data,
  };
  const counts = admitNodes(view, clock.now());

  // Rollouts are counted as if these repairs had started, so if that is not how it went they wait for the next count.
  const { record } = counts.repairs;
  const kept = hasAnythingToCount(record) ? record : undefined;
  const isStored = sameData(kept, repairs.data) || (await repairRecords.replace(table, repairs, kept));
  if (!isStored || (await startNodes(ports, policy, counts.repairs))) return requestRecount(ports, 'rollouts');
  if (repairs.data || kept || policy.repair) measureRepairs(ports, record.status);
  await stepNodesNearReview(ports, rows);

  const rollouts = await checkRollouts(ports, view, counts);
  let again = rollouts.some(({ source }) => !records.some((was) => idOf(was) === source.name));
  for (const was of records) {
    const count = rollouts.find(({ source }) => source.name === idOf(was));
    const next = count?.record ?? (was.data && recordOfRemoved(was.data, rows));
    const changed = !sameData(next, was.data);
    if (changed && !(await rolloutRecords.replace(table, was, next))) again = true;
    else if (count) {
      const {
        stale,
        uncounted = [],
        record: { name, status },
      } = count;
      if (await startNodes(ports, policy, count)) again = true;
      measureRollout(ports, name, status);
      if (was.data?.status?.done !== status.done || was.data.status.total !== status.total)
        await requestRecount(ports, 'pools');
      // Stale nodes already have a step queued, unless an event was lost. A second, unchanged count shows that loss.
      await queueSteps(ports, [...uncounted, ...(changed ? [] : stale.map(({ row }) => row.name))]);
    }
  }
  if (again) await requestRecount(ports, 'rollouts');
}
