// Repair as a kind of operation.

import { unique } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import type { NodeRow } from '../../model/node-row.ts';
import {
  isUnderRepair,
  type NodeRepair,
  REPAIR,
  REPAIR_LABEL,
  REPAIR_LABELS,
  type RepairState,
} from '../../model/repair.ts';
import { formatTime, type Instant, seconds } from '../../model/time.ts';
import { freezeOf } from '../disruption/gate.ts';
import { firstCheckSeconds } from '../health/signals.ts';
import { rivalOf } from '../leadership.ts';
import { NOT_EMPTIED } from '../maintenance/drain.ts';
import type { OperationKind } from '../maintenance/operation.ts';
import { freeze, nextTicket, type Progress, runSteps, thaw } from '../maintenance/step.ts';
import { deadlineFor, isDue, LONGEST_CORDON, type RepairFacts, repairFactsOf } from './facts.ts';
import { announceEnd, announceRepair, blockedNotice } from './notices.ts';
import { isReleased, nextStep } from './states.ts';

/** The record on entering a state. */
export function enterRepair(repair: NodeRepair, state: RepairState, reason: string, now: Instant): NodeRepair {
  const cleared = { deadline: undefined, due: undefined, heldFor: undefined, goodSince: undefined, retry: undefined };
  const entered = { ...repair, ...cleared, state, reason, since: now, startedAt: repair.startedAt ?? now };
  return state === 'cordoning' ? { ...entered, ...NOT_EMPTIED, attempt: undefined, displaced: undefined } : entered;
}

/** Notes what the budget and the notices need to know of the faults. */
function withFaults<R extends Partial<NodeRepair>>(repair: R, { faults, node }: RepairFacts): R {
  const bootID = repair.bootID ?? node.bootID;
  if (faults.length === 0) return { ...repair, bootID };
  const before = deadlineFor(faults);
  return {
    ...repair,
    bootID,
    codes: unique(faults.map(({ code }) => code)),
    faultSince: Math.min(repair.faultSince ?? Infinity, ...faults.map(({ since }) => since)),
    firstCheckSeconds: Math.max(repair.firstCheckSeconds ?? 0, ...faults.map(firstCheckSeconds)) || undefined,
    urgent: before === undefined || undefined,
    before,
    requested: faults.some(({ source }) => source === 'person') || undefined,
  };
}

export const WAITING_FOR_SLOT = 'waiting for a slot';

/** The repair that a node's faults call for, before it has a slot. `last` is the one that it had, if any. */
function pending(last: NodeRepair | undefined, facts: RepairFacts, now: Instant): NodeRepair | undefined {
  if (!facts.policy || facts.faults.length === 0) return undefined;
  const { since, ticket } =
    last?.state === 'pending' ? last : { since: now, ticket: last ? nextTicket(last, now) : now };
  const repair = withFaults<NodeRepair>(
    { state: 'pending', since, ticket, reason: '', codes: [], faultSince: now },
    facts,
  );
  const { owner } = facts;
  if (owner) return { ...repair, reason: owner };
  const dueSince = (last?.due && last.dueSince) || now;
  if (isDue(facts, now)) return { ...repair, due: true, dueSince, reason: WAITING_FOR_SLOT };
  const deadline = (repair.before ?? now) - LONGEST_CORDON;
  return { ...repair, deadline, reason: `it can wait: the node is cordoned by ${formatTime(deadline)}` };
}

/** The table may be newer than a repair's marks. What the node was repaired for is lost, so nothing can vouch for it. */
function adopted({ node, ownCordon, fromDump }: RepairFacts, now: Instant): NodeRepair | undefined {
  const label = node.labels[REPAIR_LABEL];
  if (!label && !ownCordon) return undefined;
  const repair = { since: now, ticket: now, codes: [], faultSince: now, startedAt: now };
  const shown = Object.values(REPAIR_LABELS).find((each) => each === label);
  if (fromDump) return { ...repair, state: shown ?? 'held', reason: 'as its label says' };
  const reason =
    'a repair was under way, of which this table has no record; reboot the machine, or use "drover repair" or "drover release"';
  return { ...repair, state: 'held', heldFor: 'record', reason };
}

/** A step lasts a minute at most, and its last call a little longer. */
const LONGEST_PATCH = seconds(75);

function progress(stored: NodeRepair | undefined, facts: RepairFacts, controls: Controls, now: Instant) {
  const frozen = freezeOf(controls, now);
  // While another Drover acts, a repair's marks are that one's to deal with, and without them no repair is left.
  const rival = rivalOf(controls.leadership, now);
  const found = isUnderRepair(stored) || rival ? undefined : adopted(facts, now);
  const repair = rival && isUnderRepair(stored) && !adopted(facts, now) ? undefined : (found ?? stored);
  const still: Partial<Progress<NodeRepair>> = { transitions: found && [{ to: found.state, reason: found.reason }] };
  if (!isUnderRepair(repair)) return { operation: pending(repair, facts, now) };
  if (frozen) return { ...still, operation: withFaults({ ...freeze(repair, now), goodSince: undefined }, facts) };
  // A patch carries the node's resourceVersion, so once one has landed no earlier one can.
  const markableUntil = REPAIR_LABEL in facts.node.labels ? undefined : now + LONGEST_PATCH;
  const enter: typeof enterRepair = (each, state, ...more) => ({
    ...enterRepair(each, state, ...more),
    markableUntil: state === 'releasing' ? markableUntil : undefined,
  });
  const next = runSteps(withFaults(thaw(repair, now), facts), (each) => nextStep(each, facts, now), enter, now);
  const transitions = [...(still.transitions ?? []), ...next.transitions];
  const over = next.operation.state === 'releasing' && next.recheckAt === undefined && isReleased(facts);
  return over
    ? { transitions, operation: pending(next.operation, facts, now), ended: next.operation }
    : { ...next, transitions };
}

export const decideRepair: OperationKind = (row: NodeRow, state, { controls }, now) => {
  if (!row.health) return { row, decisions: [] };
  const frozen = !!freezeOf(controls, now);
  const facts = repairFactsOf(row, state, controls.policy, now);
  const stepped: Partial<Progress<NodeRepair>> & { ended?: NodeRepair } = progress(row.repair, facts, controls, now);
  const { operation: repair, transitions = [], ended, action, recheckAt } = stepped;
  const subject = ended ?? repair;
  const newBoot = !!row.repair?.bootID && subject?.bootID !== row.repair.bootID;
  const announcements = subject
    ? transitions.map((each) =>
        announceRepair(
          { ...row, repair: subject },
          each.to === 'validating' ? { ...each, newBoot } : each,
          controls,
          now,
        ),
      )
    : [];
  if (facts.owner && repair?.state === 'pending' && row.repair?.reason !== facts.owner && !frozen)
    announcements.push({ notice: blockedNotice(row.name, facts.owner) });
  if (ended) announcements.push(announceEnd({ ...row, repair: ended }, controls, now));
  const label = repair && REPAIR_LABELS[repair.state];
  return {
    row: { ...row, repair },
    decisions: [
      {
        ref: REPAIR,
        frozen,
        label: { key: REPAIR_LABEL, value: label },
        cordon: !label ? 'lift' : label === 'held' ? 'keep' : 'place',
        announcements,
        action,
        recheckAt,
        purpose: `for the repair of ${repair?.codes.join(' and ') || 'a fault'}`,
      },
    ],
  };
};
