import type { FleetView, NodeState } from '../../engine/fleet-view.ts';
import { areListed } from '../../engine/freshness.ts';
import {
  type Admission,
  admitNodes,
  recordOfRemoved,
  revokeSlot,
  START,
  startUpgrade,
} from '../../engine/rollout/admission.ts';
import { announceTransition, statusNotices } from '../../engine/rollout/notices.ts';
import { sameData, unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { messageOf } from '../../model/errors.ts';
import { KINDS } from '../../model/kinds.ts';
import type { RolloutRecord } from '../../model/upgrade.ts';
import { loadCheckpoints } from '../../projection/checkpoints.ts';
import { dataOf, idOf } from '../../projection/collection.ts';
import { loadControls } from '../../projection/controls.ts';
import { loadKind } from '../../projection/objects.ts';
import {
  loadNodeRows,
  nodeRows,
  readRolloutRecords,
  repairRecords,
  rolloutRecords,
} from '../../projection/operations.ts';
import type { Versioned } from '../../projection/table.ts';
import { countFaultsAgainstBreaker } from '../disruption/breaker.ts';
import { countOnceListed } from '../fleet/listed.ts';
import { measureRollout } from '../gauges.ts';
import { offerEvent } from '../kube-events.ts';
import { loadViewOfDrivers } from '../load-view.ts';
import { notify, openJournal } from '../notify.ts';
import type { ClusterPorts } from '../ports.ts';
import { remindRecount, requestRecount } from '../recounts.ts';
import { recountRepairs } from '../repair/recount.ts';
import { liveNode } from './live-node.ts';
import { queueSteps } from './sync.ts';

/** Evidence is dear to read, so it is read only if the rows alone would let something go on. */
async function decideAdmissions({ table, cluster, clock }: ClusterPorts, view: FleetView): Promise<Admission[]> {
  const unchecked = admitNodes(view, clock.now());
  if (!unchecked.some(({ canariesToCheck }) => canariesToCheck)) return unchecked;
  const checkpoints = await loadCheckpoints(table);
  const canaries = new Map<string, NodeState | string>();
  await mapLimited(unique(unchecked.flatMap(({ canariesToCheck = [] }) => canariesToCheck)), 8, async (name) =>
    canaries.set(name, (await liveNode(cluster, name).catch(messageOf)) ?? 'the node is gone'),
  );
  const nodes = await loadKind(table, 'Node');
  return admitNodes(view, clock.now(), { checkpoints, canaries, nodes });
}

/** The slots are stored by now. Starts their nodes, and returns whether the rollout must be counted again. */
async function startNodes(ports: ClusterPorts, { rollout: { name }, admit, revoke }: Admission): Promise<boolean> {
  const { table, clock } = ports;
  await mapLimited(revoke, 16, (member) =>
    nodeRows.update(table, member.row.name, (row) => revokeSlot(row, name, member, clock.now())),
  );
  if (admit.length === 0) return revoke.length > 0;
  const [controls, journal] = [await loadControls(table), openJournal(ports)];
  const results = await mapLimited(admit, 16, async (member) => {
    const { before, after } = await nodeRows.update(table, member.row.name, (row) =>
      startUpgrade(row, name, member, clock.now()),
    );
    if (before === after) return [];
    const { notice, event } = announceTransition(name, member.row, START, controls, clock.now());
    if (notice) journal.note(notice);
    await offerEvent(ports, event);
    return member.row.name;
  });
  const started = results.flat();
  await journal.close(controls.policy);
  await queueSteps(ports, started);
  return started.length < admit.length || revoke.length > 0;
}

/** Stores one rollout's count, and acts on it. Returns whether it must be counted again. */
async function applyAdmission(
  ports: ClusterPorts,
  view: FleetView,
  was: Versioned<RolloutRecord>,
  admission: Admission,
) {
  const { record, stale, uncounted = [], recheckAt } = admission;
  const changed = !sameData(record, was.data);
  if (changed && !(await rolloutRecords.replace(ports.table, was, record))) return true;
  await notify(ports, view.controls.policy, statusNotices(was.data, record));
  const again = await startNodes(ports, admission);
  measureRollout(ports, record.name, record.status);
  if (was.data?.status?.done !== record.status.done || was.data.status.total !== record.status.total)
    await requestRecount(ports, 'pools');
  // The steps of stale nodes are on the way unless an event was lost, which shows as a second recount that finds them so.
  await queueSteps(ports, [...uncounted, ...(changed ? [] : stale.map(({ row }) => row.name))]);
  if (recheckAt !== undefined) await remindRecount(ports, 'rollouts', recheckAt);
  return again;
}

/** Counts the repairs and every rollout from the nodes' rows, frees and takes slots, and starts the nodes that got one. */
export async function recountRollouts(ports: ClusterPorts): Promise<void> {
  const { table } = ports;
  const [{ policy }, checkpoints] = await Promise.all([loadControls(table), loadCheckpoints(table)]);
  // A count of half a cluster would be reported as news.
  if (!areListed(checkpoints, KINDS)) return countOnceListed(ports, 'rollouts', checkpoints);
  // A budget's version is read before the rows, so of two recounts that overlap only one can hand out slots.
  const [repairs, records] = await Promise.all([
    repairRecords.read(table, 'budget'),
    readRolloutRecords(
      table,
      policy.rollouts.map(({ name }) => name),
    ),
  ]);
  const [drivers, rows] = await Promise.all([loadViewOfDrivers(table), loadNodeRows(table)]);
  const controls = await countFaultsAgainstBreaker(ports, { ...drivers, rows });
  const view = { ...drivers, controls, rows, rolloutRecords: dataOf(records), repairRecord: repairs.data };
  // Rollouts are counted as if these repairs had started, so if that is not how it went they wait for the next count.
  if (await recountRepairs(ports, view, repairs)) return requestRecount(ports, 'rollouts');
  const admissions = await decideAdmissions(ports, view);
  let again = false;
  for (const was of records.filter((each) => !admissions.some(({ record }) => record.name === idOf(each)))) {
    const record = was.data && recordOfRemoved(was.data, rows);
    if (!sameData(record, was.data) && !(await rolloutRecords.replace(table, was, record))) again = true;
  }
  for (const admission of admissions) {
    const was = records.find((each) => idOf(each) === admission.record.name);
    if (!was || (await applyAdmission(ports, view, was, admission))) again = true;
  }
  if (again) await requestRecount(ports, 'rollouts');
}
