// What the history, the bus and the node's Events say of an operation.
import { type Blocker, describeBlocker, isOpenEnded } from '../../model/blocker.ts';
import { entryOf } from '../../model/collections.ts';
import { type NodeRow, operationOf, requestOf } from '../../model/node-row.ts';
import type { KubeEvent, Notice } from '../../model/notices.ts';
import type { Operation, Outcome } from '../../model/operation.ts';
import { REPAIR, type RequestSource } from '../../model/request.ts';
import { queuedState } from '../../model/states.ts';
import { formatDuration, formatTime, type Instant } from '../../model/time.ts';
import { inventorySize } from '../health/inventory.ts';
import type { Transition } from './lifecycle.ts';
import { describeTest } from './tests.ts';

function eventReason({ upgrades }: NodeRow, { kind, name }: RequestSource): string {
  if (kind === 'repair') return 'GPUNodeRepair';
  return entryOf(upgrades, name)?.machine ? 'GPUNodeUpgrade' : 'GPUDriverUpgrade';
}

/** Adds the machine's names and GPU counts. Summaries are made from notices, when the node may no longer exist. */
export function withMachine(notice: Notice, { health, inUse, instance }: NodeRow): Notice {
  const gpus = health && { accelerators: inventorySize(health.inventory), acceleratorsInUse: inUse?.gpus ?? 0 };
  return { ...notice, detail: { ...notice.detail, ...instance, ...gpus } };
}

const requesterOf = ({ health }: NodeRow) => ({
  requestedBy: health?.requested?.by,
  requestReason: health?.requested?.reason,
});

/** The command for whoever reads of this blocker. One that acts is named only where the node waits for just that. */
function nextCommand({ name }: NodeRow, { kind }: RequestSource, blocker?: Blocker): string {
  switch (blocker?.code) {
    case 'on-hold':
    case 'awaits-release':
    case 'no-successor':
      return `drover release ${name}`;
    case 'uncordoned':
      return `kubectl cordon ${name}`;
    case 'provider-failed':
      return kind === 'repair' ? `drover repair ${name} --remedy ${blocker.remedy}` : `drover retry ${name}`;
    case 'still-out-of-date':
    case 'test-failed':
    case 'driver-crashing':
      return kind === 'repair' ? `drover why node/${name}` : `drover retry ${name}`;
    default:
      return `drover why node/${name}`;
  }
}

export function nodeNotice(type: Notice['type'], row: NodeRow, source: RequestSource, message: string, more?: object) {
  const { name, uid } = row;
  const { faults, dueSince } = requestOf(row, source) ?? {};
  const { startedAt, workloads } = operationOf(row, source) ?? {};
  const about =
    source.kind === 'rollout'
      ? { rollout: source.name }
      : {
          codes: faults?.codes ?? [],
          planned: faults?.planned,
          ...requesterOf(row),
          faultSince: faults && formatTime(faults.since),
          dueSince: dueSince === undefined ? undefined : formatTime(dueSince),
          startedAt: startedAt === undefined ? undefined : formatTime(startedAt),
        };
  const detail = { node: name, uid, workloads, ...about, ...more };
  const related = [`${source.kind}/${source.name}`];
  return withMachine({ type, object: `node/${name}`, related, message, detail }, row);
}

export function transitionNotice(row: NodeRow, source: RequestSource, { blocker, ...transition }: Transition): Notice {
  const { from, to, reason } = transition;
  const isStart = source.kind === 'repair' && from === queuedState(source);
  const next = blocker || isStart ? nextCommand(row, source, blocker) : undefined;
  const detail = { ...transition, blocker: blocker?.code, next };
  if (source.kind === 'rollout') {
    const type = blocker ? 'NodeUpgradeFailed' : 'NodeUpgradeChanged';
    return nodeNotice(type, row, source, `${source.name}: ${to}: ${reason}`, detail);
  }
  const type = blocker ? 'RepairHeld' : isStart ? 'RepairStarted' : 'RepairChanged';
  const subject = ['repair', requestOf(row, source)?.faults?.codes.join(' and ')].filter(Boolean).join(' of ');
  return nodeNotice(type, row, source, `${subject}: ${to}: ${reason}`, detail);
}

/** What has happened within a phase: a test has ended, the node waits for a person's work, or a repair has stalled. */
export function progressNotices(
  row: NodeRow,
  before: Operation,
  { source, phase, blocker, test }: Operation,
): Notice[] {
  const notices: Notice[] = [];
  if (test?.last && test.last.at !== before.test?.last?.at) {
    const { at, detail, ...result } = test.last;
    notices.push(nodeNotice('TestFinished', row, source, describeTest(test.last), { ...result, reason: detail }));
  }
  if (!blocker || blocker.code === before.blocker?.code) return notices;
  if (phase.kind === 'acting') {
    const message = `${source.name}: action-required: ${describeBlocker(blocker)}`;
    const next = nextCommand(row, source, blocker);
    notices.push(nodeNotice('ActionRequired', row, source, message, { blocker: blocker.code, next }));
  }
  const isStalled = phase.kind === 'waiting' && isOpenEnded(blocker) && !isOpenEnded(before.blocker);
  return source.kind === 'repair' && isStalled ? [...notices, repairBlockedNotice(row, blocker, true)] : notices;
}

const ENDINGS = {
  repaired: 'repaired and back in service',
  replaced: 'its repair is over, as the node is gone',
  released: 'released from repair',
  cancelled: 'its repair is called off',
  postponed: 'its repair is put off',
};

export type RepairOutcome = keyof typeof ENDINGS;

/** `row` still has the operation. `cordon` says why the node stays cordoned, if it does. */
export function repairEndNotice(row: NodeRow, ended: Outcome | 'replaced', now: Instant, cordon?: string): Notice {
  const { startedAt = now, reason } = row.operation ?? {};
  const outcome: RepairOutcome = ended === 'done' ? 'repaired' : ended;
  const ending = cordon && outcome === 'repaired' ? 'repaired' : ENDINGS[outcome];
  const why = outcome === 'repaired' || outcome === 'replaced' ? '' : `: ${reason}`;
  const message = `${ending} after ${formatDuration(now - startedAt)}${why}${cordon ? `; ${cordon}` : ''}`;
  const workloads = row.operation?.drain.initialPods && row.operation.workloads;
  const next = `drover history node/${row.name}`;
  return nodeNotice('RepairFinished', row, REPAIR, message, { outcome, workloads, next });
}

export function repairBlockedNotice(row: NodeRow, blocker: Blocker, started = false): Notice {
  const { name: node, instance } = row;
  const limit = describeBlocker(blocker);
  return {
    type: 'RepairBlocked',
    object: `node/${node}`,
    related: ['repair/fault'],
    message: `its repair is due and cannot ${started ? 'go on' : 'start'}: ${limit}`,
    detail: { node, ...instance, ...requesterOf(row), limit, blocker: blocker.code, next: `drover why node/${node}` },
  };
}

/** The Event on the node that says the same as a notice. */
export function nodeEvent(row: NodeRow, source: RequestSource, notice: Notice, now: Instant): KubeEvent {
  const { name, uid } = row;
  const isWarning = ['RepairHeld', 'RepairBlocked', 'NodeUpgradeFailed'].includes(notice.type);
  return {
    about: { kind: 'Node', name, uid },
    type: isWarning ? 'Warning' : 'Normal',
    reason: eventReason(row, source),
    message: notice.message,
    occasion: now,
  };
}
