// Reads a node's row of format 1, in which a repair and each rollout had a record and a state machine of their own.
import type { Blocker } from '../model/blocker.ts';
import { REQUESTED } from '../model/lost-time.ts';
import type { NodeRow } from '../model/node-row.ts';
import type { ActivePhase, DrainRecord, MachineProgress, Operation, Outcome, Phase } from '../model/operation.ts';
import type { MachineRecord } from '../model/repair.ts';
import { REPAIR, type RequestSource, rolloutSource, type StoredRequest, type Urgency } from '../model/request.ts';
import { phaseOfState } from '../model/states.ts';
import type { Instant } from '../model/time.ts';
import type { UpgradeStatus } from '../model/upgrade.ts';
import type { NodeWork } from '../model/work.ts';

interface OldOperation extends Pick<DrainRecord, 'recorded' | 'evicted' | 'warned' | 'refusal' | 'waitingSince'> {
  state?: string;
  since: Instant;
  deadline?: Instant;
  reason: string;
  ticket: number;
  frozenAt?: Instant;
  emptying?: { gpuPods: string[]; arrivals: number; drain?: string[] };
  retry?: boolean;
}

interface OldUpgrade extends OldOperation, Omit<UpgradeStatus, 'upToDate'> {
  awaitsDriver?: boolean;
  restarting?: boolean;
  restarted?: boolean;
  busy?: boolean;
  work?: NodeWork;
  waitedOut?: boolean;
  cleared?: string[];
  draining?: boolean;
  drained?: boolean;
}

interface OldRepair extends OldOperation, MachineProgress {
  codes: string[];
  faultSince: Instant;
  startedAt?: Instant;
  before?: Instant;
  due?: boolean;
  requested?: boolean;
  goodSince?: Instant;
  heldFor?: string;
  outcome?: 'repaired' | Outcome;
  markableUntil?: Instant;
  released?: { by: string; at: Instant };
}

interface OldRow extends Omit<NodeRow, 'upgrades' | 'requests' | 'operation'> {
  rollouts: Record<string, OldUpgrade>;
  repair?: OldRepair;
}

/** Only the words of a hold were stored. The phase's own rule finds the cause again, unless it was a timeout. */
const heldIn = (
  resume: ActivePhase,
  { reason }: OldOperation,
  code: 'held-earlier' | 'no-record' = 'held-earlier',
): Phase => ({
  kind: 'held',
  blocker: { code, detail: reason },
  resume,
});

function toOperation(source: RequestSource, phase: Phase, old: OldOperation, more: DrainRecord = {}): Operation {
  const { since, deadline, reason, frozenAt, emptying, recorded, evicted, warned, refusal, waitingSince, retry } = old;
  const { gpuPods, arrivals, drain: initialPods } = emptying ?? {};
  return {
    source,
    phase,
    startedAt: since,
    since,
    deadline,
    reason,
    blocker: phase.kind === 'held' ? phase.blocker : undefined,
    frozenAt,
    drain: { gpuPods, arrivals, initialPods, recorded, evicted, warned, refusal, waitingSince, ...more },
    machine: {},
    command: retry ? { kind: 'retry' } : undefined,
  };
}

function upgradeOperation(name: string, old: OldUpgrade): Operation | undefined {
  const { state, restarted, restarting, emptying, draining, drained, waitedOut, cleared, revision } = old;
  // The first release did not store whether the driver had been restarted, only whether it was ready.
  const failedIn: ActivePhase =
    (restarted ?? (restarting === undefined && !old.refusal && !old.readySince))
      ? { kind: 'acting', action: 'restart-driver' }
      : { kind: 'draining' };
  const phase = state === 'upgrade-failed' ? heldIn(failedIn, old) : phaseOfState(state);
  const fallback = state === 'drain-required' || draining || drained || !!emptying?.drain || undefined;
  const drain = { fallback, overdue: waitedOut, readyGangs: cleared };
  if (state === 'wait-for-jobs-required') Object.assign(drain, { waitingSince: old.waitingSince ?? old.since });
  return phase && { ...toOperation(rolloutSource(name), phase, old, drain), target: revision };
}

function repairPhase(old: OldRepair): Phase | undefined {
  const { state, heldFor, attempt, outcome = 'repaired', markableUntil, goodSince, rebooted } = old;
  if (state === 'validating') return { kind: 'checking', passingSince: goodSince };
  if (state === 'releasing')
    return { kind: 'releasing', outcome: outcome === 'repaired' ? 'done' : outcome, patchMayLandUntil: markableUntil };
  if (state !== 'held') return phaseOfState(state);
  if (heldFor === 'record') return heldIn({ kind: 'cordoning' }, old, 'no-record');
  if (heldFor === 'validation' || (rebooted && attempt?.done)) return heldIn({ kind: 'checking' }, old);
  if (heldFor === 'person' || heldFor === 'remedy') return heldIn({ kind: 'acting', action: 'wait-for-person' }, old);
  if (attempt) return heldIn({ kind: 'acting', action: attempt.remedy }, old);
  return heldIn({ kind: heldFor === 'drain' ? 'draining' : 'cordoning' }, old);
}

/** Format 1 did not mark planned work, so only its codes tell: a person's request, and EC2's scheduled events. */
const PLANNED_CODES = [
  REQUESTED,
  'instance-reboot',
  'instance-retirement',
  'instance-stop',
  'system-maintenance',
  'system-reboot',
];

const isPlanned = ({ codes }: { codes: string[] }) =>
  codes.length > 0 && codes.every((code) => PLANNED_CODES.includes(code));

/** A machine's record without the planned reboots, which format 1 counted against `reboots.max`. */
export const migrateMachine = (stored: MachineRecord): MachineRecord => ({
  ...stored,
  reboots: stored.reboots.filter((reboot) => !isPlanned(reboot)),
});

function repairOperation(old: OldRepair): Operation | undefined {
  const { bootID, rebooted, remediation, released, startedAt = old.since } = old;
  const attempt = old.attempt && { ...old.attempt, planned: isPlanned(old.attempt) || undefined };
  const phase = repairPhase(old);
  if (!phase) return undefined;
  const operation = toOperation(REPAIR, phase, old);
  const command = released ? ({ kind: 'release', ...released } as const) : operation.command;
  return { ...operation, startedAt, command, machine: { bootID, rebooted, attempt, remediation } };
}

/** The node's next step works out the rest of each request again. */
function repairRequest({
  ticket,
  since,
  before,
  codes,
  faultSince,
  requested,
  state,
  due,
  reason,
}: OldRepair): StoredRequest {
  const urgency: Urgency = before === undefined ? { kind: 'now' } : { kind: 'by', at: before, binding: false };
  const blocker: Blocker | undefined = state === 'pending' && !due ? { code: 'stale-view', detail: reason } : undefined;
  return { source: REPAIR, ticket, since, urgency, blocker, faults: { codes, since: faultSince, requested } };
}

/** What a queued request's pods were found to bear is not all that admission needs now, so the request waits for a step. */
function upgradeRequest(name: string, old: OldUpgrade): StoredRequest[] {
  const { state, ticket, since, awaitsDriver, work } = old;
  if (!state || state === 'upgrade-done' || awaitsDriver) return [];
  const blocker: Blocker | undefined =
    state === 'upgrade-required' ? { code: 'stale-view', detail: 'its pods have yet to be read again' } : undefined;
  return [{ source: rolloutSource(name), ticket, since, urgency: { kind: 'whenever' }, blocker, work }];
}

function driverStatus(old: OldUpgrade): UpgradeStatus {
  const { state, since, reason, daemonSet, revision, absent, readySince, unready } = old;
  const { requested, replacePod, crashLoopRevision, off } = old;
  const upToDate = state === undefined ? undefined : state === 'upgrade-done';
  const need = reason.replace(/; waiting for a slot$/, '');
  return {
    upToDate,
    since,
    reason: need,
    daemonSet,
    revision,
    absent,
    readySince,
    unready,
    requested,
    replacePod,
    crashLoopRevision,
    off,
  };
}

const RESTART_STATES = ['pod-restart-required', 'validation-required', 'upgrade-failed'];

/** The row in today's form, whichever release stored it. */
export function migrateRow(stored: NodeRow | OldRow): NodeRow {
  if ('requests' in stored) return stored;
  const { rollouts, repair, summary, ...rest } = stored;
  const upgrades = Object.entries(rollouts);
  const operation =
    (repair && repairOperation(repair)) ?? upgrades.map((each) => upgradeOperation(...each)).find(Boolean);
  const requests = [...(repair ? [repairRequest(repair)] : []), ...upgrades.flatMap((each) => upgradeRequest(...each))];
  return {
    ...rest,
    summary: { cordoned: summary.cordoned, notReady: summary.notReady },
    upgrades: Object.fromEntries(upgrades.map(([name, old]) => [name, driverStatus(old)])),
    requests,
    operation,
    driverRestarting:
      upgrades.some(([, { restarting, state = '' }]) => restarting ?? RESTART_STATES.includes(state)) || undefined,
    warnedPods: upgrades.some(([, { warned }]) => warned) || undefined,
    // A recount has a step taken on each row whose review is due.
    reviewAt: requests.length > 0 ? 0 : rest.reviewAt,
  };
}
