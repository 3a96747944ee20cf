// What a node does next in each active phase.

import { isOpenEnded } from '../../model/blocker.ts';
import { keyOf } from '../../model/kinds.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { ActivePhase, DrainRecord, Operation } from '../../model/operation.ts';
import { isProjected } from '../../model/pod-links.ts';
import { dueTimeOf, patienceBlocker } from '../../model/request.ts';
import { formatTime, seconds } from '../../model/time.ts';
import { namePods } from '../kube/pods.ts';
import { budgetsOver } from '../workloads/workloads.ts';
import { type PodsToDrain, podsToDrain, staying, trackArrivals, workPods } from './drain.ts';
import { endOfWait, judgeEvictions, mustEvictNow } from './obstacles.ts';
import type { PhaseContext, Plan } from './request.ts';
import { advance, type Changes, hold, release, type Step, type Wait, wait } from './step.ts';
import { runTests } from './tests.ts';
import { EVICTION_POLL, JOB_POLL, warn } from './warnings.ts';

type Rule = (operation: Operation, context: PhaseContext) => Step;

/** An event tells when a GPU pod has gone, but not that it is stuck. */
const STOP_POLL = seconds(30);
const CORDON_TIMEOUT_SECONDS = 600;
/** How long a drain that can wait gives a disruption budget to recover, while the replacements of its pods start. */
const PDB_RECOVERY_SECONDS = 3600;

export function startChecks({ plan }: PhaseContext, reason: string, set?: Changes): Step {
  return plan.checks.length > 0
    ? advance('checking', reason, { ...set, test: undefined })
    : release('done', reason, set);
}

/** Stops the operation if the node no longer needs it, has another owner, or is not cordoned. */
function stopEarly(operation: Operation, phase: ActivePhase, context: PhaseContext): Step | undefined {
  const { request, plan, node, now } = context;
  const { rebooted } = operation.machine;
  const hasActed = rebooted || operation.actedFor !== undefined;
  if (plan.satisfied) return hasActed ? startChecks(context, plan.satisfied) : release('cancelled', plan.satisfied);
  const dueAt = dueTimeOf(request);
  if (now < dueAt) {
    const reason = request.patientUntil
      ? 'its jobs may finish first, and a cordon would leave GPUs idle'
      : `it is not due until ${formatTime(dueAt)}`;
    return rebooted ? startChecks(context, reason) : release('postponed', reason);
  }
  const { stop } = plan;
  // A DaemonSet that is being replaced is no failure, so the node waits in the one phase that harms nothing.
  if (stop?.code === 'no-daemonset')
    return phase.kind === 'cordoning' ? wait(stop) : advance('cordoning', wait(stop).reason);
  if (stop?.code === 'other-owner') return hold(stop);
  if (node.unschedulable) return stop && hold(stop);
  if (phase.kind === 'cordoning') return wait('cordoning', { timeout: { seconds: CORDON_TIMEOUT_SECONDS } });
  // Whoever uncordons a node that waits for a person has decided that it may run work.
  const heldFor = operation.phase.kind === 'held' ? operation.phase.blocker.code : undefined;
  if (heldFor && heldFor !== 'other-owner' && heldFor !== 'switched-off') return hold({ code: 'uncordoned' });
  return advance('cordoning', 'the node is schedulable again');
}

/** A node whose action is to wait for a person is held at once. */
function startAction(operation: Operation, { plan }: PhaseContext, reason: string, set?: Changes): Step {
  const { name, why, step } = plan.action(operation);
  const acting = { kind: 'acting', action: name } as const;
  if (step.kind === 'hold') return { ...step, resume: acting, set };
  return { kind: 'advance', to: acting, reason: why ? `${reason}; ${why}` : reason, set };
}

const whenCordoning: Rule = (operation, context) => {
  if (context.plan.drains.length === 0) return startAction(operation, context, 'no pod needs to leave for it');
  const reason = context.ownCordon ? 'cordoned' : 'it was cordoned already';
  return advance(mustEvictNow(context) ? 'draining' : 'waiting', reason);
};

/** Waits for the pods that `waitForCompletion` selects, or for all GPU work while a deadline is still far. */
function waitForPods(drain: PodsToDrain, record: DrainRecord, context: PhaseContext): Wait | undefined {
  const { plan, now } = context;
  const end = endOfWait(record, context);
  if (end && now >= end.at) return undefined;
  const pods = plan.waitForCompletion?.pods ?? plan.awaited;
  if (pods.length === 0) return undefined;
  if (!end) return wait({ code: 'wait-for-completion', pods: namePods(pods) }, { pollMs: JOB_POLL });

  // Do not warn pods that will stay because their Job is protected.
  const isSpared = !end.binding && isOpenEnded(judgeEvictions(drain, record, context).obstacle?.blocker);
  const effect = isSpared ? undefined : warn(record, staying(drain.pods), end.at + seconds(plan.noticeSeconds));
  const facts = { pods: namePods(pods), until: end.at };
  return plan.waitForCompletion
    ? wait({ code: 'wait-for-completion', ...facts }, { until: end.at, pollMs: JOB_POLL, effect })
    : wait({ code: 'jobs-finishing', ...facts }, { until: end.at, effect });
}

/** Waits out a rollout's `letJobsFinishSeconds`. No other timer runs meanwhile. */
function letJobsFinish({ blocker }: Operation, { plan, request }: PhaseContext): Step | undefined {
  const patience = patienceBlocker(request);
  if (patience) return wait(patience, { until: request.patientUntil });
  // Nodes of several gangs may hold all the slots, and then none of those gangs could go whole.
  const hasWaited = blocker?.code === 'jobs-finishing' && request.urgency.kind === 'whenever';
  const needsGang = hasWaited && plan.gangs && staying(workPods(plan)).some(({ gang }) => gang);
  return needsGang ? release('postponed', 'the time for jobs to finish is up, so it queues with its gang') : undefined;
}

const whenWaiting: Rule = (operation, context) => {
  const { plan, now } = context;
  const patient = letJobsFinish(operation, context);
  if (patient) return patient;
  const waitingSince = operation.drain.waitingSince ?? now;
  const end = endOfWait({ waitingSince }, context);
  const overdue = (end?.binding && now >= end.at) || undefined;
  const gathered = operation.drain.gathered || operation.command?.kind === 'proceed' || undefined;
  const record = { ...operation.drain, waitingSince, overdue, gathered };
  const drain = podsToDrain(plan, record);
  if (!drain) return startAction(operation, context, 'no pod needs to leave for it');

  const finishing = mustEvictNow(context) ? undefined : waitForPods(drain, record, context);
  const { evict, obstacle } = finishing ? { evict: [], obstacle: finishing } : judgeEvictions(drain, record, context);
  const waitsForOwnPods = !!finishing || isOpenEnded(obstacle?.blocker);
  if (plan.group && operation.source.kind === 'rollout' && !gathered && !waitsForOwnPods)
    return wait({ code: 'group-gathering', forGroup: plan.group }, { set: { drain: record } });
  if (obstacle && evict.length === 0) return { ...obstacle, set: obstacle.set ?? { drain: record } };

  const awaited = plan.waitForCompletion?.pods ?? [];
  const leaving = workPods(plan);
  const left = leaving.length > 0 ? `${namePods(leaving)} must leave` : 'no job is left to wait for';
  const reason = awaited.length > 0 ? `gave up waiting for ${namePods(awaited)}` : left;
  return advance('draining', reason, { drain: drain.record });
};

/** Whether the pod is under one disruption budget, which will let it go once the other pods are healthy. */
function isPdbRecovering(pod: StoredPod, { workloads }: PhaseContext): boolean {
  const [budget, another] = workloads ? budgetsOver(workloads, [pod]) : [];
  return !!budget?.most && !another;
}

/** Evicts pods until they are gone or time is up. A timeout never forces anything. */
const whenDraining: Rule = (operation, context) => {
  const { plan, now } = context;
  const arrivals = trackArrivals(operation.drain, plan.gpuPods);
  if (arrivals.blocker) return hold(arrivals.blocker);
  const drain = podsToDrain(plan, arrivals.record);
  const set = { drain: drain?.record ?? arrivals.record };
  if (!drain || drain.pods.length === 0) return startAction(operation, context, plan.stuck ?? 'drained', set);
  if (drain.record.fallback !== operation.drain.fallback)
    return advance('draining', `its pods now go under the policy's ${drain.key}`, set);

  const { evict, obstacle, protectedBy } = judgeEvictions(drain, drain.record, context);
  const isStopping = mustEvictNow(context) && drain.pods.some(({ terminating }) => terminating);
  if (evict.length === 0 && !isStopping) {
    if (obstacle) return advance('waiting', obstacle.reason, set);
    if (protectedBy) return hold(protectedBy, set);
  }

  const { refusal } = operation.drain;
  const refused = evict.find((pod) => keyOf(pod) === refusal?.pod);
  const doing = evict.length > 0 ? `evicting ${namePods(evict)}` : `waiting for ${namePods(drain.pods)} to stop`;
  const isHeldBack = !!refused && !mustEvictNow(context) && isPdbRecovering(refused, context);
  let { timeoutSeconds } = drain.policy;
  if (timeoutSeconds > 0 && isHeldBack) timeoutSeconds = Math.max(timeoutSeconds, PDB_RECOVERY_SECONDS);
  // The timer starts again with each pod that the budget lets go, or that pod would have no time left to stop.
  const since = evict.length < (drain.record.heldBack ?? 0) ? now : operation.since;
  const heldBack = isHeldBack || drain.record.heldBack ? evict.length : undefined;
  const isOnlyStopping = drain.pods.every((pod) => pod.terminating && isProjected(pod));
  const step = wait(refused && refusal ? { code: 'eviction-refused', ...refusal } : doing, {
    timeout: { seconds: timeoutSeconds, from: since },
    pollMs: isOnlyStopping ? STOP_POLL : EVICTION_POLL,
    effect: evict.length > 0 ? { kind: 'evict', pods: evict } : undefined,
    set: { since, drain: { ...drain.record, heldBack } },
  });
  const hasTimedOut = timeoutSeconds > 0 && now >= since + seconds(timeoutSeconds);
  if (!hasTimedOut || drain.record.fallback || plan.drains.length < 2) return step;
  const whole = { ...drain.record, fallback: true, initialPods: undefined };
  return advance('draining', `${drain.key} has timed out: ${step.reason}`, { drain: whole });
};

function whenActing(operation: Operation, phase: ActivePhase & { kind: 'acting' }, context: PhaseContext): Step {
  const action = context.plan.action(operation);
  if (!action.begun) {
    const stopped = stopEarly(operation, phase, context);
    if (stopped) return stopped;
    // The plan may have changed since the drain, or a pod may have landed in spite of the cordon.
    const left = podsToDrain(context.plan, operation.drain)?.pods ?? [];
    if (left.length > 0)
      return advance(mustEvictNow(context) ? 'draining' : 'waiting', `${namePods(left)} must leave first`);
  }
  return action.name === phase.action ? action.step : startAction(operation, context, 'it needs another action now');
}

export const firstFailingCheck = (operation: Operation, { checks }: Plan) =>
  checks.map((check) => check(operation)).find(Boolean);

function whenChecking(operation: Operation, phase: ActivePhase & { kind: 'checking' }, context: PhaseContext): Step {
  const { plan, now } = context;
  const failing = firstFailingCheck(operation, plan);
  if (failing?.verdict === 'relapse') return advance('cordoning', failing.reason);
  if (failing?.verdict === 'failed') return hold(failing.blocker);
  if (failing) {
    const { run, last } = operation.test ?? {};
    return wait(failing.reason, {
      timeout: { seconds: plan.checkTimeoutSeconds, from: run?.since ?? last?.at },
      pollMs: failing.pollMs ?? plan.checkPollMs,
      set: { phase: { kind: 'checking' } },
    });
  }
  const testing = runTests(plan.tests, operation, context);
  if (testing) return testing;

  const { passingSince = now } = phase;
  const until = passingSince + seconds(plan.soakSeconds);
  const set = { phase: { ...phase, passingSince } };
  if (now < until) return wait(`soaking until ${formatTime(until)}`, { until, pollMs: plan.checkPollMs, set });
  const waitsForGroup = plan.group && operation.command?.kind !== 'proceed' && !operation.isSuccessor;
  return waitsForGroup ? wait({ code: 'group-return', forGroup: plan.group }, { set }) : release('done', 'validated');
}

const BEFORE_ACTION = { cordoning: whenCordoning, waiting: whenWaiting, draining: whenDraining };

/** `phase` is the operation's own, or the one that it was held in. */
export function stepOfPhase(operation: Operation, phase: ActivePhase, context: PhaseContext): Step {
  if (phase.kind === 'acting') return whenActing(operation, phase, context);
  if (phase.kind === 'checking') return whenChecking(operation, phase, context);
  return stopEarly(operation, phase, context) ?? BEFORE_ACTION[phase.kind](operation, context);
}
