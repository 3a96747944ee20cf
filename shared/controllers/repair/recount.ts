import type { FleetView } from '../../engine/fleet-view.ts';
import {
  countRepairs,
  displaceRepair,
  isWorthKeeping,
  REPAIR_START,
  type RepairCount,
  revokeRepairSlot,
  startRepair,
} from '../../engine/repair/admission.ts';
import { announceRepair, budgetNotices } from '../../engine/repair/notices.ts';
import { sameData } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import type { RepairRecord } from '../../model/repair.ts';
import { seconds } from '../../model/time.ts';
import { loadControls } from '../../projection/controls.ts';
import { nodeRows, repairRecords } from '../../projection/operations.ts';
import type { Versioned } from '../../projection/table.ts';
import { measureRepairs } from '../gauges.ts';
import { offerEvent } from '../kube-events.ts';
import { queueSteps } from '../maintenance/sync.ts';
import { notify } from '../notify.ts';
import type { ClusterPorts } from '../ports.ts';
import { QUEUE_HORIZON } from '../timers.ts';

/** The slots are stored by now. */
async function startNodes(ports: ClusterPorts, { admit }: RepairCount): Promise<number> {
  const { table, clock } = ports;
  let started = 0;
  for (const member of admit) {
    const [{ name }, controls] = [member.row, await loadControls(table)];
    const { before, after } = await nodeRows.update(table, name, (row) => startRepair(row, member, clock.now()));
    if (before === after || !after?.repair) continue;
    started++;
    const { notice, event } = announceRepair({ ...after, repair: after.repair }, REPAIR_START, controls, clock.now());
    await notify(ports, controls.policy, notice ? [notice] : []);
    await Promise.all([queueSteps(ports, [name]), offerEvent(ports, event)]);
  }
  return started;
}

/** Frees and takes the slots of repairs, and starts the nodes that got one. Returns whether to count again. */
export async function recountRepairs(
  ports: ClusterPorts,
  view: FleetView,
  was: Versioned<RepairRecord>,
): Promise<boolean> {
  const { table, clock } = ports;
  const count = countRepairs(view, clock.now());
  const { record, admit, revoke, displace } = count;
  const kept = isWorthKeeping(record, view) ? record : undefined;
  if (!sameData(kept, was.data) && !(await repairRecords.replace(table, was, kept))) return true;
  const started = await startNodes(ports, count);
  await notify(ports, view.controls.policy, budgetNotices(was.data?.status, record.status));
  await mapLimited(revoke, 16, (member) =>
    nodeRows.update(table, member.row.name, (row) => revokeRepairSlot(row, member, clock.now())),
  );
  await mapLimited(displace, 16, (member) =>
    nodeRows.update(table, member.row.name, (row) => displaceRepair(row, member)),
  );
  if (was.data || kept || view.controls.policy.repair) measureRepairs(ports, record.status);
  // A step sets a timer only for a time that is near, and the timer may have been lost.
  const horizon = clock.now() + QUEUE_HORIZON + seconds(30);
  const nearing = view.rows.filter(
    ({ reviewAt = Infinity, wakeAt = 0 }) => reviewAt <= horizon && wakeAt < clock.now(),
  );
  await queueSteps(
    ports,
    [...displace.map(({ row }) => row), ...nearing].map(({ name }) => name),
  );
  return started < admit.length || revoke.length > 0;
}
