// Which action a node's faults call for: one of their own, or else reboot, then replace, then wait for a person.

import type { Blocker } from '../../model/blocker.ts';
import { isProviderMaintenance, type MachineRemedy } from '../../model/fault.ts';
import type { Operation } from '../../model/operation.ts';
import { formatDuration, type Instant, seconds } from '../../model/time.ts';
import { isAutoMode, NO_BOOT_ID, whyNoReboot } from '../actions/calls.ts';
import { goToTests } from '../actions/in-place.ts';
import { awaitCloud, awaitPerson, keepOnHold } from '../actions/keep-empty.ts';
import type { MachineContext, RepairAction, RepairContext } from '../actions/machine.ts';
import { reboot } from '../actions/reboot.ts';
import { replace } from '../actions/replace.ts';
import { isFresh, wasTried } from '../health/machine-record.ts';
import type { Action } from '../operation/request.ts';

/** The first of these that is for the node's faults is taken. If none is, the machine is rebooted or replaced. */
const ACTIONS: RepairAction[] = [keepOnHold, goToTests, awaitCloud];

export const PROVIDER_ACTIONS: Record<MachineRemedy, (context: MachineContext) => Action> = { reboot, replace };

/** After this many new nodes of a pool are replaced in the window, the pool itself is assumed to be faulty. */
const MAX_FRESH_REPLACEMENTS = 2;

export interface RemedyFacts extends Omit<RepairContext, 'operation'> {
  faultSince: Instant;
  nodePool: string;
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

const listedAction = (context: RepairContext) => ACTIONS.map((action) => action(context)).find(Boolean);

export function chooseAction(operation: Operation | undefined, facts: RemedyFacts): Action {
  const { node, policy } = facts;
  const afterFailedReboot = hasNotComeBack(operation, facts) || undefined;
  const context = { ...facts, operation, cause: { ...facts.cause, afterFailedReboot } };
  const { remedy, reason } = chooseRemedy(operation, facts);
  const { attempt } = operation?.machine ?? {};
  // Keep the action that the provider was asked for, unless a reboot failed and the machine may be replaced.
  const escalates = attempt?.remedy === 'reboot' && afterFailedReboot && remedy === 'replace';
  if (attempt?.call && !attempt.done && !escalates) return PROVIDER_ACTIONS[attempt.remedy](context);
  const listed = listedAction(context);
  if (listed) return listed;
  if (!remedy) return awaitPerson({ code: 'no-remedy', detail: reason }, context);
  if (policy.provider === 'manual')
    return awaitPerson({ code: 'awaits-person', remedy, stuck: facts.stuck, detail: reason }, context);
  if (node.bootID) return { ...PROVIDER_ACTIONS[remedy](context), why: reason };
  return awaitPerson({ code: 'no-remedy', detail: NO_BOOT_ID }, context);
}

/** Why a drain would be useless: the node is not to be replaced, and the provider cannot reboot it. */
export function whyNoDrain(operation: Operation | undefined, facts: RemedyFacts): Blocker | undefined {
  const { node, policy } = facts;
  const why = whyNoReboot(node, policy);
  if (!why || listedAction({ ...facts, operation }) || chooseRemedy(operation, facts).remedy === 'replace')
    return undefined;
  const wayOut = policy.replace
    ? `"drover repair ${node.name} --remedy replace" replaces it`
    : 'replace the machine, or set repair.replace';
  return { code: 'provider-failed', remedy: 'reboot', detail: isAutoMode(node) ? `${why}; ${wayOut}` : why };
}
