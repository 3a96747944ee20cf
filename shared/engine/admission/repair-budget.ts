// The budget of repairs. Nodes in a rollout do not count against it, as a faulty node is unusable anyway.

import { type Blocker, describeBlocker } from '../../model/blocker.ts';
import { DEFAULT_REPAIR } from '../../model/default-policy.ts';
import { countAcceleratorNodes, type NodeRow } from '../../model/node-row.ts';
import { resolveCount } from '../../model/policy-fields.ts';
import type { RepairRecord, RepairStatus } from '../../model/repair.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { REPAIR } from '../../model/request.ts';
import { earliest, type Instant, seconds } from '../../model/time.ts';
import { describeGate, type Gate, gateOf, mayWrite } from '../disruption/gate.ts';
import type { BudgetsView } from '../fleet-view.ts';
import { seriousFaults } from '../health/faults.ts';
import { repairBlockedNotice } from '../operation/notices.ts';
import { soakSecondsOf } from '../requests/repair.ts';
import { type AdmitResult, admit } from './admit.ts';
import { type BudgetNode, countNodes, isHeld, takesSlot } from './budget-nodes.ts';
import { type BudgetCount, ordersFor } from './count.ts';
import { allowancesIn } from './disruption-budgets.ts';
import { observedNotices } from './notices.ts';
import { buildQueue, type Limits, type NodeQueue } from './queue.ts';
import { deadlineIn } from './ranking.ts';
import { budgetNodesOf, slotsOf } from './slots.ts';

export function repairLimits(
  policy: RepairPolicy | undefined,
  rows: readonly NodeRow[],
  budgetNodes: BudgetNode[],
): Limits {
  const total = countAcceleratorNodes(rows);
  const maxParallel = resolveCount(policy?.maxUnavailable ?? 0, total);
  const held = countNodes(budgetNodes.filter(takesSlot), isHeld);
  const settings = policy ?? DEFAULT_REPAIR;
  const { gangs, drain, rebootTimeoutSeconds, validationTimeoutSeconds } = settings;
  const soakSeconds = budgetNodes.reduce(
    (most, { request }) => Math.max(most, soakSecondsOf(settings, request?.faults)),
    0,
  );
  const testSeconds = settings.tests.reduce((sum, { timeoutSeconds }) => sum + timeoutSeconds, 0);
  return {
    maxParallel,
    whenFull: `repair.maxUnavailable allows ${maxParallel} of ${total} nodes${held > 0 ? `, and ${held} ${held > 1 ? 'are' : 'is'} held` : ''}`,
    maxUnavailable: Infinity,
    gangs,
    drainMs: seconds(drain.timeoutSeconds),
    slotMs: seconds(drain.timeoutSeconds + rebootTimeoutSeconds + validationTimeoutSeconds + testSeconds + soakSeconds),
  };
}

/** The node should be draining by now. One that would only wait for its jobs has lost nothing yet. */
const isLate = (node: BudgetNode, queue: NodeQueue, now: Instant) =>
  node.request?.work?.idle || now >= (deadlineIn(queue, node) ?? now) - queue.limits.drainMs;

function whyClosed(gate: Gate): Blocker | undefined {
  if (gate === 'paused') return { code: 'paused', detail: describeGate(gate) };
  return gate === 'standby' ? { code: 'standby' } : undefined;
}

/** The nodes that get no slot, in the queue's order. At a closed gate that is all of them. */
function refusedNodes({ admitted, refusals }: AdmitResult, closed: Blocker | undefined) {
  const refused = refusals.flatMap(({ candidate, blocker }) => candidate.nodes.map((node) => ({ node, blocker })));
  return closed
    ? [...admitted, ...refused.map(({ node }) => node)].map((node) => ({ node, blocker: closed }))
    : refused;
}

export function countRepairs(view: BudgetsView, now: Instant): BudgetCount<RepairRecord> {
  const { rows, controls, repairRecord: stored, snapshot } = view;
  const budgetNodes = budgetNodesOf(REPAIR, rows, stored?.slots);
  const queue = buildQueue(
    budgetNodes,
    repairLimits(controls.policy.repair, rows, budgetNodes),
    snapshot.PodDisruptionBudget,
  );
  const gate = gateOf(controls, now);
  const allowances = allowancesIn(rows, snapshot.PodDisruptionBudget);
  const result = admit(queue, { now, allowances, breakerTripped: gate === 'tripped' });

  const isOpen = mayWrite(gate);
  const admitted = isOpen ? result.admitted : [];
  const holders = [...budgetNodes.filter(({ holdsSlot }) => holdsSlot), ...admitted];
  const refusals = refusedNodes(result, whyClosed(gate));
  // While another node gives its slot up, no further node is reported.
  const isFreeing = result.preempted.length > 0 && isOpen;
  const known = new Set(stored?.status.refused);
  const late = (gate === 'observe' || gate === 'standby' ? [] : refusals).filter(
    ({ node }) => isLate(node, queue, now) && (!isFreeing || known.has(node.row.name)),
  );
  const blocker = refusals[0]?.blocker;
  const status: RepairStatus = {
    total: countAcceleratorNodes(rows),
    faulty: rows.filter((row) => seriousFaults(row).length > 0).length,
    inProgress: holders.length,
    held: countNodes(budgetNodes, isHeld),
    pending: budgetNodes.length - holders.length,
    available: Math.max(0, result.available - countNodes(admitted, takesSlot)),
    limit: blocker && describeBlocker(blocker),
    blocker: blocker?.code,
    recheckAt: isOpen ? result.reorderAt : undefined,
    refused: late.length > 0 ? late.map(({ node }) => node.row.name) : undefined,
    wouldAdmit:
      gate === 'observe' && result.admitted.length > 0 ? result.admitted.map(({ row }) => row.name) : undefined,
  };

  // Report a node only when it is first refused a slot.
  const blockers = new Map(late.map(({ node, blocker }) => [node, blocker]));
  const blocked = budgetNodes.flatMap((node) => {
    const blocker = blockers.get(node);
    return blocker && !known.has(node.row.name) ? repairBlockedNotice(node.row, blocker) : [];
  });
  return {
    source: REPAIR,
    record: {
      slots: slotsOf(holders),
      status,
      gangParts: result.gangParts,
      gangsAwait: isOpen ? result.gangsAwait : undefined,
    },
    orders: ordersFor(queue, admitted, isOpen ? result.preempted : []),
    notices: [...blocked, ...observedNotices(REPAIR, stored?.status.wouldAdmit, status.wouldAdmit)],
    recheckAt: isOpen ? earliest([result.pollAt, result.reorderAt]) : undefined,
  };
}

/** There is no record while there is nothing to count. */
export const hasAnythingToCount = ({ status }: RepairRecord): boolean =>
  status.faulty + status.inProgress + status.pending > 0;
