// What the status screen shows of nodes. A full reading is too much for each frame, so only the nodes that move are read again.

import { estimateEnd } from '../../shared/engine/admission/pace.ts';
import { seriousFaults } from '../../shared/engine/health/faults.ts';
import { listFaults } from '../../shared/engine/health/list.ts';
import { cordonOwner } from '../../shared/engine/operation/cordon.ts';
import type { NodeStatus } from '../../shared/engine/preview/node-status.ts';
import { type RolloutPicture, statusesIn, storedPicture } from '../../shared/engine/preview/plan.ts';
import { isInNamespace } from '../../shared/engine/workloads/names.ts';
import { entryOf, unique } from '../../shared/model/collections.ts';
import { type Controls, pauseOf, publicSignature } from '../../shared/model/controls.ts';
import { lacksReadyDriver, type NodeRow, requestOf } from '../../shared/model/node-row.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import { patienceBlocker, REPAIR } from '../../shared/model/request.ts';
import { isHeldState, isQueuedState, phaseOfState } from '../../shared/model/states.ts';
import { formatTime, type Instant } from '../../shared/model/time.ts';
import { dataOf } from '../../shared/projection/collection.ts';
import { loadKind, loadObjects } from '../../shared/projection/objects.ts';
import { nodeRows, repairRecords, rolloutRecords } from '../../shared/projection/operations.ts';
import type { Table } from '../../shared/projection/table.ts';
import { heldFirst } from '../output/faults.ts';

const rolloutsWithoutDriver = (row: NodeRow) => Object.keys(row.upgrades).filter((name) => lacksReadyDriver(row, name));

/** Reads every node. Their own marks are what counts: a new table knows nothing of the cordons of the one before. */
export async function surveyNodes(table: Table) {
  const [nodes, rows] = await Promise.all([loadKind(table, 'Node'), nodeRows.load(table)]);
  const troubled = rows.filter(
    (row) => requestOf(row, REPAIR) || seriousFaults(row).length > 0 || rolloutsWithoutDriver(row).length > 0,
  );
  return {
    cordoned: nodes.filter((node) => cordonOwner(node)).map(({ name }) => name),
    troubled: troubled.map(({ name }) => name),
    // A node whose steps fail may not even have joined a queue, so no other line would show why.
    stepErrors: unique(rows.flatMap(({ trouble }) => trouble?.message ?? [])),
    // Every node may have a harmless fault, or a job that may finish, so these are not read again.
    calm: rows.filter(({ health, requests }) => health?.faults.length || requests.some(patienceBlocker)),
  };
}

/** A node that bears Drover's cordon, although no budget has a slot for it. */
function strayCordon(node: Node, row: NodeRow | undefined): { name: string; rollout?: string; reason: string }[] {
  const { name } = node;
  const owner = cordonOwner(node, row);
  if (!owner) return [];
  if (owner.kind === 'repair')
    return [{ name, reason: `its repair is not being carried on; see "drover why node/${name}"` }];
  return [{ name, rollout: owner.name, reason: row?.operation?.reason || 'its upgrade is not being carried on' }];
}

const inNamespace = (namespace: string | undefined) => (node: NodeStatus) =>
  namespace && !node.blockedEviction?.pod.startsWith(`${namespace}/`) ? { ...node, blockedEviction: undefined } : node;

function rolloutStatus(picture: RolloutPicture, end: Instant | undefined, { pauses }: Controls, namespace?: string) {
  const { admit, ...counts } = picture;
  const nodes = heldFirst(picture.nodes.filter(({ state }) => phaseOfState(state))).map(inNamespace(namespace));
  const patient = picture.nodes.filter(({ state, blocker }) => isQueuedState(state) && blocker === 'jobs-finishing');
  const paused = publicSignature(pauseOf(pauses, picture.name));
  const isEnding = end !== undefined && !paused && !pauses.all;
  return {
    ...counts,
    // The counts are up to 5 s older than the rows, and the screen shows both.
    failed: nodes.length === counts.inProgress ? nodes.filter(({ state }) => isHeldState(state)).length : counts.failed,
    wouldAdmit: admit.length > 0 ? admit : undefined,
    protectedJobs: counts.protectedJobs?.filter(({ workload }) => isInNamespace(workload, namespace)),
    uncheckedJobs: counts.uncheckedJobs?.filter((workload) => isInNamespace(workload, namespace)),
    estimatedEnd: isEnding ? formatTime(end) : undefined,
    paused,
    nodes,
    lettingJobsFinish: patient.length > 0 ? patient : undefined,
  };
}

export async function loadNodeStatus(
  table: Table,
  controls: Controls,
  { cordoned, troubled, calm }: Awaited<ReturnType<typeof surveyNodes>>,
  now: Instant,
  namespace?: string,
) {
  const records = dataOf(await rolloutRecords.list(table));
  const { data: repairRecord } = await repairRecords.read(table, 'budget');
  const holders = [...records, repairRecord].flatMap((record) => Object.values(record?.slots ?? {}));
  const moving = unique([
    ...cordoned,
    ...troubled,
    ...holders.map(({ node }) => node),
    ...(repairRecord?.status.refused ?? []),
  ]);
  const fresh = new Map(dataOf(await nodeRows.readAll(table, moving.sort())).map((row) => [row.name, row]));
  const rows = [...fresh.values(), ...calm.filter(({ name }) => !moving.includes(name))];
  const picture = storedPicture({ controls, rows, rolloutRecords: records, repairRecord });

  const repairs = picture.repairs && { ...picture.repairs, nodes: picture.repairs.nodes.map(inNamespace(namespace)) };
  const ends = records.map((record) => estimateEnd(record, now));
  const rollouts = picture.rollouts.map((each, i) => rolloutStatus(each, ends[i], controls, namespace));
  const shown = statusesIn({ repairs, rollouts });
  const isStray = (name: string) => !shown.some(({ status }) => status.name === name && !isQueuedState(status.state));
  const strays = await loadObjects(table, 'Node', cordoned.filter(isStray).sort());
  return {
    faults: listFaults({ rows }),
    repairs,
    rollouts,
    cordoned: [...strays.values()].flatMap((node) => strayCordon(node, fresh.get(node.name))),
    notReady: [...fresh.values()].flatMap((row) =>
      (isStray(row.name) ? rolloutsWithoutDriver(row) : []).map((rollout) => ({
        name: row.name,
        rollout,
        reason: entryOf(row.upgrades, rollout)?.reason ?? '',
      })),
    ),
  };
}
