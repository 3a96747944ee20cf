import { sameData } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import type { NodeRepair, RepairOutcome, RepairState, RepairStatus } from '../../model/repair.ts';
import { someOf } from '../../model/text.ts';
import { formatDuration, formatTime, type Instant } from '../../model/time.ts';
import { freezeOf } from '../disruption/gate.ts';
import { countOf } from '../health/inventory.ts';
import type { Announcement } from '../maintenance/operation.ts';
import type { Transition } from '../maintenance/step.ts';

type Repairing = NodeRow & { repair: NodeRepair };

export function repairNotice(type: Notice['type'], row: Repairing, message: string, more?: object): Notice {
  const { name, uid, health, repair } = row;
  const { codes, faultSince, dueSince, startedAt } = repair;
  const detail = {
    node: name,
    uid,
    codes,
    faultSince: formatTime(faultSince),
    dueSince: dueSince === undefined ? undefined : formatTime(dueSince),
    startedAt: startedAt === undefined ? undefined : formatTime(startedAt),
    accelerators: health && countOf(health.inventory),
  };
  return { type, object: `node/${name}`, related: ['repair/fault'], message, detail: { ...detail, ...more } };
}

function withEvent(notice: Notice, { name, uid }: NodeRow, controls: Controls, now: Instant): Announcement {
  if (freezeOf(controls, now)) return { notice };
  const type = notice.type === 'RepairHeld' ? 'Warning' : 'Normal';
  const about = { kind: 'Node', name, uid } as const;
  return { notice, event: { about, type, reason: 'GPUNodeRepair', message: notice.message, occasion: now } };
}

export function announceRepair(
  row: Repairing,
  transition: Transition<RepairState> & { newBoot?: boolean },
  controls: Controls,
  now: Instant,
) {
  const { from, to, reason } = transition;
  const type = to === 'held' ? 'RepairHeld' : from === 'pending' ? 'RepairStarted' : 'RepairChanged';
  const message = `${['repair', row.repair.codes.join(' and ')].filter(Boolean).join(' of ')}: ${to}: ${reason}`;
  return withEvent(repairNotice(type, row, message, transition), row, controls, now);
}

const ENDINGS: Record<RepairOutcome, string> = {
  repaired: 'repaired and back in service',
  replaced: 'its repair is over, as the node is gone',
  released: 'released from repair',
  cancelled: 'its repair is called off',
  postponed: 'its repair is put off',
};

export function endNotice(row: Repairing, now: Instant): Notice {
  const { outcome = 'replaced', startedAt = now, reason } = row.repair;
  const cordoned = outcome !== 'replaced' && row.summary.cordoned;
  const ending = cordoned && outcome === 'repaired' ? 'repaired' : ENDINGS[outcome];
  const why = outcome === 'repaired' || outcome === 'replaced' ? '' : `: ${reason}`;
  const cordon = cordoned ? "; the cordon is someone else's, and stays" : '';
  return repairNotice('RepairFinished', row, `${ending} after ${formatDuration(now - startedAt)}${why}${cordon}`, {
    outcome,
  });
}

export const announceEnd = (row: Repairing, controls: Controls, now: Instant): Announcement =>
  withEvent(endNotice(row, now), row, controls, now);

export function blockedNotice(node: string, limit: string | undefined): Notice {
  const message = `its repair is due and cannot start: ${limit}`;
  return { type: 'RepairBlocked', object: `node/${node}`, related: ['repair/fault'], message, detail: { node, limit } };
}

/** A node is news when it is first refused a slot, not for as long as it waits. */
export function budgetNotices(before: RepairStatus | undefined, status: RepairStatus): Notice[] {
  const { refused = [], wouldAdmit, limit } = status;
  const known = new Set(before?.refused);
  const notices = refused.filter((node) => !known.has(node)).map((node) => blockedNotice(node, limit));
  if (!wouldAdmit || sameData(wouldAdmit, before?.wouldAdmit)) return notices;
  const message = `would start on ${someOf(wouldAdmit, 10)}, but the mode is observe`;
  const related = wouldAdmit.map((node) => `node/${node}`);
  return [...notices, { type: 'RepairObserved', object: 'repair/fault', related, message }];
}
