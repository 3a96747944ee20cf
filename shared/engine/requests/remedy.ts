// Which action a node's faults call for: test, then reboot, then replace, then wait for a person.

import type { Blocker } from '../../model/blocker.ts';
import { type Fault, isProviderMaintenance, type MachineRemedy } from '../../model/fault.ts';
import type { Operation } from '../../model/operation.ts';
import type { MachineMemory } from '../../model/repair.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { formatDuration, type Instant, seconds } from '../../model/time.ts';
import { isAutoMode, NO_BOOT_ID, whyNoReboot } from '../actions/calls.ts';
import { awaitCloud, awaitPerson, goToTests, keepOnHold } from '../actions/keep-empty.ts';
import type { MachineContext } from '../actions/machine.ts';
import { reboot } from '../actions/reboot.ts';
import { replace } from '../actions/replace.ts';
import { isFresh, wasTried } from '../health/machine-record.ts';
import type { Action } from '../operation/request.ts';

export const ACTIONS: Record<MachineRemedy, (context: MachineContext) => Action> = { reboot, replace };

/** After this many new nodes of a pool are replaced in the window, the pool itself is assumed to be faulty. */
const MAX_FRESH_REPLACEMENTS = 2;

/** A fault that comes this often in the window, although the node passes its tests, gets a reboot. */
const MAX_TESTED_FAULTS = 3;

export interface RemedyFacts extends Omit<MachineContext, 'operation'> {
  policy: RepairPolicy;
  faults: Fault[];
  faultSince: Instant;
  memory?: MachineMemory;
  nodePool: string;
  stuck?: string;
}

/** Whether the provider has rebooted the machine, and the node has stayed down for longer than a reboot may take. */
function hasNotComeBack(operation: Operation | undefined, { node, policy, now }: RemedyFacts): boolean {
  const { attempt } = operation?.machine ?? {};
  if (!attempt || attempt.done) return false;
  const isLate = now >= (attempt.calledAt ?? attempt.at) + seconds(policy.rebootTimeoutSeconds);
  return !!attempt.afterFailedReboot || (attempt.remedy === 'reboot' && wasTried(attempt) && node.notReady && isLate);
}

/** With no remedy, `reason` says why none is left. */
function chooseRemedy(
  operation: Operation | undefined,
  facts: RemedyFacts,
): { remedy?: MachineRemedy; reason: string } {
  const { memory, node, nodePool, policy, now } = facts;
  const window = seconds(policy.reboots.windowSeconds);
  // Time spent held does not make earlier reboots expire.
  const windowEnd = operation?.phase.kind === 'held' ? operation.since : now;
  // An attempt is remembered before its call is made, and must not count against itself.
  const own = operation?.machine.attempt?.call ? undefined : operation?.machine.attempt?.at;
  const recent = <T extends { at: Instant }>(entries: T[] = []) =>
    entries.filter(({ at }) => at !== own && windowEnd - at < window);
  const faults = facts.faults.filter((fault) => !isProviderMaintenance(fault));
  const reboots = recent(memory?.machine?.reboots);
  const asked = faults.find(({ source }) => source === 'person');
  const fatal = faults.find(({ remedy }) => remedy === 'replace');
  const isDown = hasNotComeBack(operation, facts);
  // A reboot that a person or AWS asks for is not limited by `reboots.max`.
  if (!isDown && (asked?.remedy === 'reboot' || (!fatal && faults.every(({ source }) => source === 'aws'))))
    return { remedy: 'reboot', reason: 'it is to be rebooted' };

  const relapsed = faults.find(
    ({ rebootOnce, code }) => rebootOnce && reboots.some(({ codes }) => codes.includes(code)),
  );
  const times = reboots.length === 1 ? 'once' : `${reboots.length} times`;
  const noRebootsLeft =
    reboots.length >= policy.reboots.max &&
    `it has been rebooted ${times} in ${formatDuration(window)}, and reboots.max is ${policy.reboots.max}`;
  const whyReplace = [
    isDown && 'it has not come back from its reboot',
    fatal && `${fatal.code} calls for another machine`,
    relapsed && `${relapsed.code} is back after a reboot`,
    isAutoMode(node) && whyNoReboot(node, policy),
    noRebootsLeft,
  ].find(Boolean);
  const another = {
    remedy: 'reboot',
    reason: `reboot ${reboots.length + 1} of at most ${policy.reboots.max}`,
  } as const;
  if (!whyReplace) return another;
  if (!policy.replace) {
    const isRebootUseless =
      isDown || faults.some(({ remedy, source }) => remedy === 'replace' && (source === 'aws' || source === 'person'));
    if (!noRebootsLeft && !isRebootUseless) return another;
    return { reason: `${isRebootUseless ? whyReplace : noRebootsLeft}; replace the machine, or set repair.replace` };
  }
  const replaced = recent(memory?.nodePool?.replacements);
  if (asked || !isFresh(node, facts.faultSince) || replaced.length < MAX_FRESH_REPLACEMENTS)
    return { remedy: 'replace', reason: whyReplace };
  const pool = nodePool ? `of the pool ${nodePool}` : 'that are in no pool';
  const names = replaced.map((each) => each.node).join(', ');
  return {
    reason: `fresh nodes ${pool} keep failing, as ${names} did, so another is unlikely to help; look at their image and driver`,
  };
}

/** Whether the tests alone can settle every fault. */
function needsOnlyTests({ faults, memory, policy, now }: RemedyFacts): boolean {
  const recent = memory?.machine?.faults.filter(({ at }) => now - at < seconds(policy.reboots.windowSeconds)) ?? [];
  const keepsComing = ({ code }: Fault) => recent.filter((each) => each.code === code).length >= MAX_TESTED_FAULTS;
  return faults.length > 0 && faults.every((fault) => fault.remedy === 'test' && !keepsComing(fault));
}

const holdsIn = ({ faults }: RemedyFacts) => faults.flatMap(({ remedy, code }) => (remedy === 'hold' ? code : []));

export function chooseAction(operation: Operation | undefined, facts: RemedyFacts): Action {
  const { faults, node, policy } = facts;
  const afterFailedReboot = hasNotComeBack(operation, facts) || undefined;
  const context = { ...facts, operation, cause: { ...facts.cause, afterFailedReboot } };
  const { remedy, reason } = chooseRemedy(operation, facts);
  const { attempt } = operation?.machine ?? {};
  // Keep the action that the provider was asked for, unless a reboot failed and the machine may be replaced.
  const escalates = attempt?.remedy === 'reboot' && afterFailedReboot && remedy === 'replace';
  if (attempt?.call && !attempt.done && !escalates) return ACTIONS[attempt.remedy](context);
  if (holdsIn(facts).length > 0) return keepOnHold(holdsIn(facts), facts.stuck, context);
  if (needsOnlyTests(facts)) return goToTests(context);
  if (faults.every(isProviderMaintenance)) return awaitCloud(faults, context);
  if (!remedy) return awaitPerson({ code: 'no-remedy', detail: reason }, context);
  if (policy.provider === 'manual')
    return awaitPerson({ code: 'awaits-person', remedy, stuck: facts.stuck, detail: reason }, context);
  if (node.bootID) return { ...ACTIONS[remedy](context), why: reason };
  return awaitPerson({ code: 'no-remedy', detail: NO_BOOT_ID }, context);
}

/** Why a drain would be useless: the node is not to be replaced, and the provider cannot reboot it. */
export function whyNoDrain(operation: Operation | undefined, facts: RemedyFacts): Blocker | undefined {
  const { node, policy, faults } = facts;
  const why = holdsIn(facts).length === 0 && !needsOnlyTests(facts) && whyNoReboot(node, policy);
  if (!why || faults.every(isProviderMaintenance) || chooseRemedy(operation, facts).remedy === 'replace')
    return undefined;
  const wayOut = policy.replace
    ? `"drover repair ${node.name} --remedy replace" replaces it`
    : 'replace the machine, or set repair.replace';
  return { code: 'provider-failed', remedy: 'reboot', detail: isAutoMode(node) ? `${why}; ${wayOut}` : why };
}
