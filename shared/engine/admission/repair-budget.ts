// The budget of repairs. Only repairs count against it: a sick node is of no use whether or not a rollout has others.
import { type Blocker, describeBlocker } from '../../model/blocker.ts';
import { DEFAULT_REPAIR } from '../../model/default-policy.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { resolveCount } from '../../model/policy-fields.ts';
import type { RepairRecord, RepairStatus } from '../../model/repair.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { REPAIR } from '../../model/request.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { describeGate, gateOf, mayWrite } from '../disruption/gate.ts';
import type { BudgetsView } from '../fleet-view.ts';
import { seriousFaults } from '../health/faults.ts';
import { repairBlockedNotice } from '../operation/notices.ts';
import { soakSecondsOf } from '../requests/repair.ts';
import { admit, type Refusal } from './admit.ts';
import { type Count, ordersFor } from './count.ts';
import { allowancesIn } from './disruption-budgets.ts';
import { countOf, isHeld, type Member, membersOf, slotsOf } from './members.ts';
import { observedNotices } from './notices.ts';
import { type Limits, type Queue, surveyQueue } from './queue.ts';
import { deadlineIn } from './ranking.ts';

export function repairLimits(policy: RepairPolicy | undefined, rows: readonly NodeRow[], members: Member[]): Limits {
  const total = rows.filter(({ health }) => health).length;
  const maxParallel = resolveCount(policy?.maxUnavailable ?? 0, total);
  const held = countOf(members, isHeld);
  const settings = policy ?? DEFAULT_REPAIR;
  const { gangs, drain, rebootTimeoutSeconds, validationTimeoutSeconds } = settings;
  const soakSeconds = members.reduce(
    (most, { request }) => Math.max(most, soakSecondsOf(settings, request?.faults)),
    0,
  );
  return {
    maxParallel,
    whenFull: `repair.maxUnavailable allows ${maxParallel} of ${total} nodes${held > 0 ? `, and ${held} ${held > 1 ? 'are' : 'is'} held` : ''}`,
    maxUnavailable: Infinity,
    gangs,
    drainMs: seconds(drain.timeoutSeconds),
    turnMs: seconds(drain.timeoutSeconds + rebootTimeoutSeconds + validationTimeoutSeconds + soakSeconds),
  };
}

/** The nodes that should be draining by now. One that would only wait for its jobs has lost nothing yet. */
function lateNodes(refusals: Refusal[], queue: Queue, now: Instant): { node: string; blocker: Blocker }[] {
  const isLate = (node: Member) =>
    node.request?.work?.idle || now >= (deadlineIn(queue, node) ?? now) - queue.limits.drainMs;
  return refusals.flatMap(({ turn, blocker }) =>
    turn.nodes.filter(isLate).map(({ row }) => ({ node: row.name, blocker })),
  );
}

export function countRepairs(view: BudgetsView, now: Instant): Count<RepairRecord> {
  const { rows, controls, repairRecord: stored, snapshot } = view;
  const members = membersOf(REPAIR, rows, stored?.slots);
  const queue = surveyQueue(members, repairLimits(controls.policy.repair, rows, members), snapshot.PodDisruptionBudget);
  const gate = gateOf(controls, now);
  const allowances = allowancesIn(rows, snapshot.PodDisruptionBudget);
  const result = admit(queue, { now, allowances, breakerTripped: gate === 'tripped' });

  const isOpen = mayWrite(gate);
  const admitted = isOpen ? result.admitted : [];
  const holders = [...members.filter(({ holdsSlot }) => holdsSlot), ...admitted];
  const closed: Blocker | undefined =
    gate === 'paused'
      ? { code: 'paused', detail: describeGate(gate) }
      : gate === 'standby'
        ? { code: 'standby' }
        : undefined;
  const wouldStart = result.admitted.map((node): Refusal['turn'] => ({ kind: 'single', nodes: [node], priority: 0 }));
  const refusals = closed
    ? [...wouldStart, ...result.refusals.map(({ turn }) => turn)].map((turn) => ({ turn, blocker: closed }))
    : result.refusals;
  // A slot that another node is giving up is as good as free.
  const isFreeing = result.displaced.length > 0 && isOpen;
  const late = gate === 'observe' || gate === 'standby' || isFreeing ? [] : lateNodes(refusals, queue, now);
  const blocker = refusals[0]?.blocker;
  const status: RepairStatus = {
    total: rows.filter(({ health }) => health).length,
    faulty: rows.filter((row) => seriousFaults(row).length > 0).length,
    inProgress: holders.length,
    held: countOf(members, isHeld),
    pending: members.length - holders.length,
    available: Math.max(0, result.available - admitted.length),
    limit: blocker && describeBlocker(blocker),
    blocker: blocker?.code,
    recheckAt: isOpen ? result.reorderAt : undefined,
    refused: late.length > 0 ? late.map(({ node }) => node) : undefined,
    wouldAdmit: gate === 'observe' && wouldStart.length > 0 ? result.admitted.map(({ row }) => row.name) : undefined,
  };

  // A node is news when it is first refused a slot, not for as long as it waits.
  const known = new Set(stored?.status.refused);
  const blocked = late
    .filter(({ node }) => !known.has(node))
    .map(({ node, blocker }) => repairBlockedNotice(node, blocker));
  return {
    source: REPAIR,
    record: {
      slots: slotsOf(holders),
      status,
      gangParts: result.gangParts,
      gangsAwait: isOpen ? result.gangsAwait : undefined,
    },
    orders: ordersFor(queue, admitted, isOpen ? result.displaced : []),
    notices: [...blocked, ...observedNotices(REPAIR, stored?.status.wouldAdmit, status.wouldAdmit)],
    recheckAt: isOpen ? (result.pollAt ?? result.reorderAt) : undefined,
  };
}

/** There is no record while there is nothing to count. */
export const isWorthKeeping = ({ status }: RepairRecord): boolean =>
  status.faulty + status.inProgress + status.pending > 0;
