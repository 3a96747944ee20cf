// Takes an operation from phase to phase: cordon, wait, drain, act, check, release.

import { type Blocker, describeBlocker } from '../../model/blocker.ts';
import type { ObjectRef } from '../../model/kinds.ts';
import { activePhase, type Operation, type Phase } from '../../model/operation.ts';
import type { RequestSource } from '../../model/request.ts';
import { stateName } from '../../model/states.ts';
import { type Instant, minutes, seconds } from '../../model/time.ts';
import { firstFailingCheck, startChecks, stepOfPhase } from './phases.ts';
import { type PhaseContext, planOf, type Request } from './request.ts';
import { advance, type Effect, hold, release, type Step, type Wait, wait } from './step.ts';
import { EVICTION_POLL } from './warnings.ts';

export interface LifecycleInputs extends Omit<PhaseContext, 'plan'> {
  /** The node has the label of an operation that has not ended. */
  labelled: boolean;
  /** Another request could use this drain. */
  hasNextRequest: boolean;
}

export interface Transition {
  from?: string;
  to: string;
  reason: string;
  /** Set if the node is held. */
  blocker?: Blocker;
  /** Set when the checks begin: whether the node has just come back with a new boot ID. */
  newBoot?: boolean;
}

export interface LifecycleResult {
  operation: Operation;
  transitions: Transition[];
  effect?: Effect;
  recheckAt?: Instant;
}

/** A step lasts a minute at most, and its last call a little longer. */
const LONGEST_PATCH = seconds(75);
/** How long a finished node stays cordoned for its next request: long enough for two recounts. */
const HAND_OVER_WAIT = seconds(12);
const HELD_POLL = seconds(30);
const CLEAN_UP_SECONDS = 600;

export function newOperation(source: RequestSource, phase: Phase, reason: string, now: Instant): Operation {
  const blocker = phase.kind === 'held' ? phase.blocker : undefined;
  const shown = blocker ? describeBlocker(blocker) : reason;
  return { source, phase, blocker, reason: shown, startedAt: now, since: now, drain: {}, machine: {} };
}

/** A new node takes the slot of the one that it replaces, for as long as its checks and tests take. */
export function successorOperation(source: RequestSource, target: string | undefined, now: Instant): Operation {
  const operation = newOperation(source, { kind: 'checking' }, 'it has joined in place of a replaced node', now);
  return { ...operation, isSuccessor: true, actedFor: target };
}

/** Whether admission may give the operation's slot to another node. An explicit `waitForCompletion` keeps it. */
export function canGiveWay({ phase, blocker, machine }: Operation, { urgency }: PhaseContext['request']): boolean {
  if (!blocker || machine.rebooted) return false;
  if (phase.kind === 'held') return blocker.code === 'awaits-person' && urgency.kind === 'by' && !urgency.binding;
  if (phase.kind !== 'waiting') return false;
  if (blocker.code === 'job-would-fail') return blocker.until === undefined;
  return blocker.code === 'jobs-finishing' || blocker.code === 'disruption-budget';
}

/** A held node resumes once its phase can continue. After a timeout, it resumes only when that phase is complete. */
function whenHeld(operation: Operation, phase: Phase & { kind: 'held' }, context: PhaseContext): Step {
  const { blocker, resume } = phase;
  const { target } = context.plan;
  if (operation.command?.kind === 'retry') return advance('cordoning', 'a person has asked for it again');
  if (target && operation.target && target !== operation.target)
    return advance('cordoning', `its target has changed to ${target}`);
  if (blocker.code === 'no-record') return wait(blocker);

  const next = stepOfPhase(operation, resume, context);
  if (next.kind !== 'wait' || next.blocker?.code === blocker.code) return next;
  const hasTimedOut = blocker.code === 'timed-out' || blocker.code === 'held-earlier';
  if (!hasTimedOut || !next.timeout)
    return { kind: 'advance', to: resume, reason: 'nothing stands in its way any more' };
  // Only evictions are tried again: they are how Drover learns that a disruption budget has cleared.
  const effect = next.effect?.kind === 'evict' ? next.effect : undefined;
  const set = next.set?.drain && { drain: next.set.drain };
  return wait(blocker, { effect, set, until: next.until, pollMs: next.pollMs && HELD_POLL });
}

const mayRunPod = ({ kind }: Phase) => kind === 'acting' || kind === 'checking';

/** An object that Drover has made, and no longer needs. A remediation operator may keep the node out while its object exists. */
function objectToDelete({ machine: { remediation, attempt }, phase, test, testPod }: Operation): ObjectRef | undefined {
  const isTesting = phase.kind === 'held' ? phase.blocker.code === 'test-not-run' : mayRunPod(phase);
  if (testPod && !(isTesting && test?.run)) return testPod;
  return phase.kind === 'releasing' || !attempt || attempt.done ? remediation : undefined;
}

function cleanUp(operation: Operation, now: Instant): Wait | undefined {
  const { phase, since, test } = operation;
  const object = objectToDelete(operation);
  const releasing = phase.kind === 'releasing';
  if (!object || (releasing && now >= since + seconds(CLEAN_UP_SECONDS))) return undefined;
  return wait(phase.kind === 'held' ? phase.blocker : `deleting ${object.kind} ${object.name}`, {
    timeout: releasing || phase.kind === 'held' ? undefined : { seconds: CLEAN_UP_SECONDS, from: test?.last?.at },
    pollMs: object.kind === 'Pod' ? EVICTION_POLL : seconds(15),
    effect: { kind: 'delete-object', object },
  });
}

function whenReleasing(
  operation: Operation,
  phase: Phase & { kind: 'releasing' },
  request: Request,
  inputs: LifecycleInputs,
) {
  const plan = planOf(request);
  // Run the checks again: a pause or a failing patch may have delayed the uncordon.
  if (
    plan &&
    phase.outcome === 'done' &&
    operation.command?.kind !== 'release' &&
    (inputs.labelled || inputs.ownCordon)
  ) {
    const failing = firstFailingCheck(operation, plan) ?? (plan.checks.length > 0 && plan.action(operation).done);
    if (failing) return advance('checking', failing.reason);
  }
  const until = Math.max(phase.patchMayLandUntil ?? 0, phase.offeredUntil ?? 0);
  if (inputs.now < until) return cleanUp(operation, inputs.now) ?? wait(operation.reason, { until });
  const set = { phase: { ...phase, offeredUntil: undefined } };
  return cleanUp(operation, inputs.now) ?? wait(operation.reason, { set });
}

/** A person's command and a finished action take priority over the phase's own rule. */
function nextStep(operation: Operation, request: Request, inputs: LifecycleInputs): Step {
  const { phase, command } = operation;
  if (phase.kind === 'releasing') return whenReleasing(operation, phase, request, inputs);
  if (command?.kind === 'release') return release('released', `released by ${command.by}`);
  if (request.withdrawn) return release('cancelled', request.withdrawn);
  const { plan } = request;
  if ('code' in plan) return hold(plan);

  const context = { ...inputs, plan };
  const { done } = plan.action(operation);
  if (done) return startChecks(context, done.reason, done.machine && { machine: done.machine });
  if (command?.kind === 'give-way' && operation.blocker?.code === 'group-gathering')
    return release('postponed', 'another node of its group cannot go now');
  if (command?.kind === 'give-way' && canGiveWay(operation, inputs.request))
    return release('postponed', 'another node needs its slot');
  const cleaning = command?.kind === 'retry' ? undefined : cleanUp(operation, inputs.now);
  if (cleaning) return cleaning;
  return phase.kind === 'held' ? whenHeld(operation, phase, context) : stepOfPhase(operation, phase, context);
}

function phaseAfter(operation: Operation, step: Exclude<Step, Wait>, inputs: LifecycleInputs): Phase {
  if (step.kind === 'advance') return step.to;
  const present = activePhase(operation);
  if (step.kind === 'hold') {
    const resume = step.resume ?? (present.kind === 'releasing' ? { kind: 'checking' } : present);
    return { kind: 'held', blocker: step.blocker, resume: resume.kind === 'checking' ? { kind: 'checking' } : resume };
  }
  const { request, labelled, ownCordon, hasNextRequest, now } = inputs;
  const isOffered = (step.outcome === 'done' || request.blocker?.code === 'not-due') && ownCordon && hasNextRequest;
  return {
    kind: 'releasing',
    outcome: step.outcome,
    // A patch carries the node's resourceVersion, so once one has landed no earlier one can.
    patchMayLandUntil: labelled || ownCordon ? undefined : now + LONGEST_PATCH,
    offeredUntil: isOffered ? now + HAND_OVER_WAIT : undefined,
  };
}

function enter(before: Operation, step: Exclude<Step, Wait>, inputs: LifecycleInputs): Operation {
  const operation = { ...before, ...step.set };
  const phase = phaseAfter(before, step, inputs);
  const blocker = step.kind === 'hold' ? step.blocker : undefined;
  const reason = step.kind === 'hold' ? describeBlocker(step.blocker) : step.reason;
  const command = before.command?.kind === 'release' ? before.command : undefined;
  const entered = { ...operation, phase, reason, blocker, command, since: inputs.now, deadline: undefined };
  if (phase.kind !== 'cordoning') return entered;
  return {
    ...entered,
    test: undefined,
    drain: { warned: operation.drain.warned },
    machine: { ...operation.machine, attempt: undefined, treated: undefined },
  };
}

/** When the wait ends the phase. */
function timeoutOf({ since }: Operation, { timeout }: Wait): Instant {
  return timeout?.seconds ? Math.max(since, timeout.from ?? since) + seconds(timeout.seconds) : Infinity;
}

/** A held node is reported again only if a person must now do something different. */
function isSameHold({ phase }: Operation, blocker: Blocker): boolean {
  if (phase.kind !== 'held') return false;
  if (phase.blocker.code === 'held-earlier') return true;
  const remedyOf = (each: Blocker) => ('remedy' in each ? each.remedy : undefined);
  return phase.blocker.code === blocker.code && remedyOf(phase.blocker) === remedyOf(blocker);
}

/** Turns a wait that has timed out or run out of tries into a hold, and a repeated hold into a wait. */
function applyHoldRules(operation: Operation, step: Step, now: Instant): Step {
  const { phase } = operation;
  if (step.kind === 'hold' && phase.kind === 'held' && isSameHold(operation, step.blocker))
    return wait(step.blocker, { set: { ...step.set, phase: { ...phase, blocker: step.blocker } } });
  if (step.kind === 'wait' && step.blocker?.code === 'test-not-run' && phase.kind !== 'held')
    return hold(step.blocker, step.set);
  if (step.kind !== 'wait' || !step.timeout || now < timeoutOf(operation, step)) return step;
  const validation = phase.kind === 'checking' || undefined;
  return hold({ code: 'timed-out', seconds: step.timeout.seconds, validation, detail: step.reason }, step.set);
}

/** Timers do not run while an operation is frozen, and its soak starts again. */
export function freeze(operation: Operation, now: Instant): Operation {
  const phase: Phase = operation.phase.kind === 'checking' ? { kind: 'checking' } : operation.phase;
  return { ...operation, phase, frozenAt: operation.frozenAt ?? now, deadline: undefined };
}

function unfreeze(operation: Operation, target: string | undefined, now: Instant): Operation {
  const { since, frozenAt = now, drain, phase } = operation;
  const shifted = (at: Instant) => Math.min(now, at + (now - frozenAt));
  // The action's timer starts again when a new target replaces the one that it was waiting for.
  const isRetargeted = phase.kind === 'acting' && !!target && !!operation.target && target !== operation.target;
  return {
    ...operation,
    frozenAt: undefined,
    since: isRetargeted ? now : shifted(since),
    drain: { ...drain, readyGangs: undefined, waitingSince: drain.waitingSince && shifted(drain.waitingSince) },
  };
}

/** A long wait is polled less and less often, and in the end only by `reconcile`, which steps each node that has a slot. */
function pollDelay(pollMs: number, waited: number): number {
  const delay = Math.max(pollMs, Math.round(waited / 60));
  return delay > minutes(2) ? Infinity : delay;
}

/** No valid path through the phases is this long. Reaching the limit means that two rules disagree. */
const MAX_TRANSITIONS = 16;

/** Takes an operation through as many phases as it can pass without waiting. */
export function runOperation(stored: Operation, request: Request, inputs: LifecycleInputs): LifecycleResult {
  const { now } = inputs;
  const wanted = planOf(request)?.target;
  const transitions: Transition[] = [];
  let operation = unfreeze(stored, wanted, now);
  while (transitions.length < MAX_TRANSITIONS) {
    const step = applyHoldRules(operation, nextStep(operation, request, inputs), now);
    const target = wanted ?? operation.target;
    if (step.kind === 'wait') {
      const { reason, blocker, effect, until = Infinity, pollMs = Infinity } = step;
      const deadline = Math.min(until, timeoutOf(operation, step));
      const recheckAt = Math.min(deadline, now + pollDelay(pollMs, now - operation.since));
      const isSpent = operation.command?.kind === 'give-way' || operation.command?.kind === 'proceed';
      const command = isSpent ? undefined : operation.command;
      const finite = (at: Instant) => (Number.isFinite(at) ? at : undefined);
      operation = { ...operation, ...step.set, reason, blocker, target, command, deadline: finite(deadline) };
      return { operation, transitions, effect, recheckAt: finite(recheckAt) };
    }
    const before = operation;
    operation = { ...enter(before, step, inputs), target };
    if (operation.phase.kind === 'acting') operation.actedFor = target;
    const { reason, blocker, machine } = operation;
    const newBoot = operation.phase.kind === 'checking' ? machine.bootID !== before.machine.bootID : undefined;
    transitions.push({ from: stateName(before), to: stateName(operation), reason, blocker, newBoot });
  }
  throw new Error(`the phases go round in circles: ${transitions.map(({ to }) => to).join(', ')}`);
}
