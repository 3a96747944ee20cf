// What a node in each state of a repair does next.
import { nameFault } from '../../model/fault.ts';
import { isWhole } from '../../model/pod-links.ts';
import { type NodeRepair, REPAIR_LABEL, type RepairOutcome, type RepairState } from '../../model/repair.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { parseSelector } from '../../model/selector.ts';
import { formatDuration, formatTime, type Instant, minutes, seconds } from '../../model/time.ts';
import { whyShort } from '../health/inventory.ts';
import { isFinished, isSelected } from '../kube/pods.ts';
import { drainTargets, evictPods, namePods, refusalOf, trackArrivals } from '../maintenance/drain.ts';
import { isPast, type Step, wait } from '../maintenance/step.ts';
import { VALIDATOR_POLL, whyUnvalidated } from '../maintenance/validation.ts';
import { warn } from '../maintenance/warnings.ts';
import { deadlineFor, isCloudsToFix, isDue, LONGEST_CORDON, type RepairFacts } from './facts.ts';
import { wasTried } from './memory.ts';
import { chooseRemedy, whyNoDrain } from './remedy.ts';

type RepairStep = Step<NodeRepair>;
type Rule = (repair: NodeRepair, facts: RepairFacts, policy: RepairPolicy, now: Instant) => RepairStep;

const CORDON_TIMEOUT = minutes(10);
/** The shortest soak, where the policy gives none. */
const SOAK_SECONDS = 300;
/** How soon a provider that has yet to take the call is asked again. */
const PROVIDER_POLL = seconds(15);
/** How long a remediation operator has to get over an error by itself, such as a conflict on its first write. */
const OPERATOR_GRACE = minutes(1);

const advance = (to: RepairState, reason: string, set?: Partial<NodeRepair>): RepairStep => ({
  kind: 'advance',
  to,
  reason,
  set,
});
const hold = (heldFor: NodeRepair['heldFor'], reason: string) => advance('held', reason, { heldFor });
const end = (outcome: RepairOutcome, reason: string) => advance('releasing', reason, { outcome });
const timedOut = (ms: number, doing: string) => `timed out after ${formatDuration(ms)}: ${doing}`;

/** Only a repair that has touched no machine may end for want of a cause. */
const withoutCause = ({ rebooted }: NodeRepair) =>
  rebooted ? advance('validating', 'no fault calls for more') : end('cancelled', 'no fault calls for it any more');

/** Nothing is done to a node that needs no repair any more, that someone else has, or that new pods could land on. */
const guarded =
  (rule: Rule): Rule =>
  (repair, facts, policy, now) => {
    if (facts.faults.length === 0) return withoutCause(repair);
    if (repair.rebooted && facts.faults.every(isCloudsToFix) && !isDue(facts, now))
      return advance('validating', 'nothing more is due');
    const { owner } = facts;
    if (owner) return hold('owner', owner);
    if (facts.node.unschedulable) {
      const inVain = whyNoDrain(repair, facts, policy, now);
      return inVain ? hold('provider', inVain) : rule(repair, facts, policy, now);
    }
    if (repair.state !== 'cordoning') return advance('cordoning', 'the node is schedulable again');
    const deadline = repair.since + CORDON_TIMEOUT;
    return isPast(deadline, now)
      ? hold('machine', timedOut(CORDON_TIMEOUT, 'the node could not be cordoned'))
      : wait<NodeRepair>('cordoning', { deadline });
  };

const whenCordoning = guarded((_, { faults, ownCordon }) =>
  advance(
    deadlineFor(faults) === undefined ? 'draining' : 'waiting',
    ownCordon ? 'cordoned' : 'it was cordoned already',
  ),
);

const whenWaiting = guarded((repair, facts, { drain }, now) => {
  const [before, { gpuPods }] = [deadlineFor(facts.faults), facts];
  if (before === undefined) return advance('draining', 'it has an urgent fault now');
  if (!repair.rebooted && !isDue(facts, now))
    return end('postponed', `it is not due until ${formatTime(before - LONGEST_CORDON)}`);
  if (gpuPods.length === 0) return advance('draining', 'no job is left to wait for');
  const deadline = before - seconds(drain.timeoutSeconds);
  if (isPast(deadline, now)) return advance('draining', `it must be empty by ${formatTime(before)}`);
  if (repair.displaced && !repair.rebooted) return end('postponed', 'an urgent fault needs its slot');
  return wait(`waiting for ${namePods(gpuPods)} to finish`, { deadline, action: warn(repair, gpuPods, deadline) });
});

const podsLeft = ({ emptying }: NodeRepair, { drainable, gpuPods }: RepairFacts) =>
  emptying ? drainTargets(emptying, drainable, gpuPods).targets : drainable;

/** What is done with a node that is empty. */
function act(repair: NodeRepair, facts: RepairFacts, policy: RepairPolicy, now: Instant): RepairStep {
  if (facts.faults.every(isCloudsToFix)) return advance('rebooting', 'drained', { attempt: undefined });
  const { remedy, reason } = chooseRemedy(repair, facts, policy, now);
  if (!remedy) return hold('remedy', reason);
  if (policy.provider === 'manual') {
    const sign = remedy === 'reboot' ? 'its new boot ID' : 'the node go';
    return hold('person', `it is drained: ${remedy} the machine, and Drover will see ${sign} (${reason})`);
  }
  if (!facts.node.bootID)
    return hold('machine', 'the node reports no boot ID, so nothing could show that it has rebooted');
  const attempt = { remedy, at: now, codes: facts.faults.map(({ code }) => code) };
  return advance(remedy === 'reboot' ? 'rebooting' : 'replacing', `drained; ${reason}`, { attempt });
}

/** The pods that may go are evicted even if others may not: their GPU is sick all the same. */
const whenDraining = guarded((repair, facts, policy, now) => {
  const arrivals = trackArrivals(repair, facts.gpuPods);
  if (arrivals.returning) return hold('drain', arrivals.returning);
  const { targets, emptying } = drainTargets(arrivals.emptying, facts.drainable, facts.gpuPods);
  const allowed = targets.filter((pod) => !refusalOf([pod], policy.drain, 'repair.drain'));
  const stage = evictPods(repair, allowed.length > 0 ? allowed : targets, policy.drain, 'repair.drain', now);
  if (stage.kind === 'wait') return { ...stage, set: { emptying } };
  const next = stage.kind === 'done' ? act(repair, facts, policy, now) : hold('drain', stage.reason);
  return { ...next, set: { ...next.set, emptying } };
});

const timeoutOf = ({ state }: NodeRepair, policy: RepairPolicy) =>
  seconds(state === 'replacing' ? policy.replaceTimeoutSeconds : policy.rebootTimeoutSeconds);

/** Until the provider has been called, all that led here must still hold. */
const beforeCall = guarded((repair, facts, policy, now) => {
  const [{ attempt, since }, timeout] = [repair, timeoutOf(repair, policy)];
  const left = podsLeft(repair, facts);
  if (left.length > 0) return advance('draining', `${namePods(left)} has come since the drain`);
  const next = act(repair, facts, policy, now);
  if (next.kind !== 'advance' || next.to !== repair.state || next.set?.attempt?.remedy !== attempt?.remedy) return next;
  const deadline =
    Math.max(since, ...facts.faults.flatMap(({ cloudActsBy }) => (attempt ? [] : (cloudActsBy ?? [])))) + timeout;
  const doing = attempt
    ? `asking the provider to ${attempt.remedy} the machine${attempt.error ? `: ${attempt.error}` : ''}`
    : `waiting for AWS to carry out ${facts.faults.map(({ code }) => code).join(' and ')}`;
  if (isPast(deadline, now)) return hold('machine', timedOut(timeout, doing));
  if (!attempt && !isDue(facts, now)) return advance('waiting', 'the maintenance has been put off');
  if (!attempt) return wait(doing, { deadline });
  return wait(doing, {
    deadline,
    pollMs: PROVIDER_POLL,
    action: { kind: 'repair-machine', attempt, provider: policy.provider },
  });
});

const whenActing: Rule = (repair, facts, policy, now) => {
  const { attempt } = repair;
  if (!attempt?.call) return beforeCall(repair, facts, policy, now);
  if (attempt.call === 'refused') return hold('machine', `could not ${attempt.remedy} the machine: ${attempt.error}`);
  const timeout = timeoutOf(repair, policy);
  const { remediationError: error } = facts;
  if (error && (error.final || isPast(repair.since + OPERATOR_GRACE, now)))
    return hold('machine', `could not ${attempt.remedy} the machine: ${error.message}`);
  const awaited = attempt.remedy === 'reboot' ? 'waiting for a new boot ID' : 'waiting for the node to go';
  const doing = error ? `${awaited}; ${error.message}` : awaited;
  const deadline = repair.since + timeout;
  if (!isPast(deadline, now)) return wait(doing, { deadline, pollMs: repair.remediation && PROVIDER_POLL });
  const doubt =
    attempt.call === 'claimed' ? `; the call may not have been made, and "drover repair" makes it again` : '';
  return hold('machine', timedOut(timeout, doing + doubt));
};

/** Why the node is not shown to be well, if it is not. Maintenance that is far off does not keep it out. */
function whyUnwell(facts: RepairFacts, now: Instant): string | undefined {
  const { node, pods, inventory, accelerators, suspicions, policy } = facts;
  const validatorSelector = policy?.validatorSelector;
  if (!node.conditions.includes('Ready')) return 'the node is not Ready';
  const fault = suspicions.find((each) => !isCloudsToFix(each) || now >= (each.deadline ?? 0) - LONGEST_CORDON);
  const selector = validatorSelector ? parseSelector(validatorSelector) : undefined;
  const validators = pods
    .filter(isWhole)
    .filter((pod) => pod.nodeName && !isFinished(pod) && isSelected(selector, pod));
  return (
    whyShort(inventory, facts, accelerators) ??
    (fault && `${nameFault(fault)} ${fault.carried ? 'has stood since before the reboot' : 'stands'}`) ??
    whyUnvalidated(validators, validatorSelector)
  );
}

function relapse({ faults }: RepairFacts): RepairStep | undefined {
  const fault = faults.find((each) => !isCloudsToFix(each));
  return fault && advance('cordoning', `it has ${nameFault(fault)} after the reboot`);
}

const whenValidating: Rule = (repair, facts, policy, now) => {
  const again = relapse(facts);
  // Someone else's reboot is remembered from the stored attempt, which the next round would drop.
  if (again) return repair.attempt?.at === now ? wait('counting the reboot', { pollMs: seconds(1) }) : again;
  const lacking = whyUnwell(facts, now);
  const pollMs = policy.validatorSelector ? VALIDATOR_POLL : undefined;
  if (lacking) {
    const timeout = seconds(policy.validationTimeoutSeconds);
    const deadline = repair.since + timeout;
    if (isPast(deadline, now)) return hold('validation', `validation ${timedOut(timeout, lacking)}`);
    return wait<NodeRepair>(lacking, { deadline, pollMs, set: { goodSince: undefined } });
  }
  const { goodSince = now } = repair;
  const deadline = goodSince + seconds(policy.soakSeconds ?? Math.max(SOAK_SECONDS, repair.firstCheckSeconds ?? 0));
  if (isPast(deadline, now)) return end('repaired', 'validated');
  return wait<NodeRepair>(`soaking until ${formatTime(deadline)}`, { deadline, pollMs, set: { goodSince } });
};

/** A held node goes on by itself once what it was held for is out of the way. */
const whenHeld: Rule = (repair, facts, policy, now) => {
  const { heldFor, attempt, reason } = repair;
  const [stay, resume] = [wait<NodeRepair>(reason), (why: string) => advance('cordoning', why)];
  if (heldFor === 'validation')
    return relapse(facts) ?? (whyUnwell(facts, now) ? stay : advance('validating', 'it looks well now'));
  if (heldFor === 'record' || attempt?.call === 'claimed' || (attempt?.call === 'made' && !attempt.done)) return stay;
  if (facts.faults.length === 0) return withoutCause(repair);
  if (heldFor === 'machine' || facts.owner) return stay;
  if (heldFor === 'provider' && whyNoDrain(repair, facts, policy, now)) return stay;
  if (heldFor === 'policy' || heldFor === 'owner' || heldFor === 'provider')
    return resume('nothing stands in its way any more');
  const left = podsLeft(repair, facts);
  if (heldFor === 'drain') {
    const allowedNow = /repair\.drain\./.test(reason) && !refusalOf(left, policy.drain, '');
    return left.length === 0 || allowedNow ? resume('the drain can go on') : stay;
  }
  // That the window has moved on does not make another reboot worth trying.
  if (heldFor === 'remedy' && chooseRemedy(repair, facts, policy, now).remedy !== 'replace') return stay;
  const next = act(repair, facts, policy, now);
  if (next.kind === 'advance' && next.to !== 'held') return resume('the policy has a remedy for it now');
  // Whoever was asked to reboot it must hear that it needs something else.
  return next.reason === reason ? stay : next;
};

/** The slot is kept until the node is seen to be schedulable, so the next node is never cordoned beside it. */
export const isReleased = ({ ownCordon, node }: RepairFacts): boolean => !ownCordon && !(REPAIR_LABEL in node.labels);

const RULES: Record<Exclude<RepairState, 'pending' | 'releasing'>, Rule> = {
  cordoning: whenCordoning,
  waiting: whenWaiting,
  draining: whenDraining,
  rebooting: whenActing,
  replacing: whenActing,
  validating: whenValidating,
  held: whenHeld,
};

/** An instance that is being terminated still goes, whatever its next boot looks like. A template's operator may only reboot it. */
const isDoomed = ({ attempt, remediation, state }: NodeRepair) =>
  attempt?.remedy === 'replace' &&
  !attempt.done &&
  !remediation &&
  (attempt.call === 'made' || (attempt.call === 'claimed' && state === 'replacing'));

/** Whoever rebooted it, that counts as one of its reboots. */
function afterReboot(repair: NodeRepair, { node }: RepairFacts, now: Instant): RepairStep {
  const { attempt: last } = repair;
  const own = last && !last.done && (last.remedy === 'reboot' || wasTried(last)) ? last : undefined;
  const attempt = { ...(own ?? { remedy: 'reboot', at: now, codes: repair.codes }), call: 'made', done: true } as const;
  return advance('validating', 'it has a new boot ID', { bootID: node.bootID, rebooted: true, attempt });
}

/** The next step of a repair that holds a slot. What a person said, and a reboot, come before any state's own rule. */
export function nextStep(repair: NodeRepair, facts: RepairFacts, now: Instant): RepairStep {
  const [{ state, released, remediation, attempt }, { policy, node }] = [repair, facts];
  if (released && state !== 'releasing') return end('released', `released by ${released.by}`);
  const rebooted = !!repair.bootID && !!node.bootID && node.bootID !== repair.bootID;
  if (rebooted && state !== 'releasing' && !isDoomed(repair)) return afterReboot(repair, facts, now);
  // A pause or a failing patch can come between its proof and its return.
  const returning = state === 'releasing' && repair.outcome === 'repaired' && !released && REPAIR_LABEL in node.labels;
  const doubt = returning && (rebooted ? 'it has rebooted again' : whyUnwell(facts, now));
  if (doubt) return advance('validating', doubt, { outcome: undefined });
  if (repair.retry && state === 'held') return advance('cordoning', 'a person has asked for it again');
  // Its operator may keep the node out of service for as long as the object exists.
  if (remediation && (state === 'releasing' || !attempt || attempt.done)) {
    const deadline = state === 'held' ? undefined : repair.since + CORDON_TIMEOUT;
    const doing = `deleting ${remediation.kind} ${remediation.name}`;
    if (!isPast(deadline, now))
      return wait(doing, { deadline, pollMs: PROVIDER_POLL, action: { kind: 'delete-remediation', remediation } });
    if (state !== 'releasing') return hold(repair.rebooted ? 'validation' : 'machine', timedOut(CORDON_TIMEOUT, doing));
  }
  if (state === 'releasing' && !isPast(repair.markableUntil ?? now, now))
    return wait(repair.reason, { deadline: repair.markableUntil });
  if (state === 'releasing' || state === 'pending') return wait(repair.reason);
  if (policy) return RULES[state](repair, facts, policy, now);
  return state === 'held' ? wait(repair.reason) : hold('policy', 'the policy no longer repairs this node');
}
