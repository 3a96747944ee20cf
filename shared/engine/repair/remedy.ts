// Reboot, then replace, then hold.
import type { MachineRemedy, NodeRepair } from '../../model/repair.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { formatDuration, type Instant, seconds } from '../../model/time.ts';
import { isAutoMode, whyNoReboot } from './calls.ts';
import { isCloudsToFix, type RepairFacts } from './facts.ts';
import { isFresh } from './memory.ts';

/** How many fresh nodes of a pool are replaced in the window before the fault is taken for the pool's own. */
const MOST_FRESH_REPLACEMENTS = 2;

/** With no remedy, `reason` says why none is left. */
export function chooseRemedy(
  repair: NodeRepair,
  { faults: all, memory, node, nodePool }: RepairFacts,
  policy: RepairPolicy,
  now: Instant,
): { remedy?: MachineRemedy; reason: string } {
  const window = seconds(policy.reboots.windowSeconds);
  // An attempt is remembered before its call is made, and must not count against itself.
  const own = repair.attempt?.call ? undefined : repair.attempt?.at;
  const recent = <T extends { at: Instant }>(entries: T[] = []) =>
    entries.filter(({ at }) => at !== own && now - at < window);
  const [faults, reboots] = [all.filter((fault) => !isCloudsToFix(fault)), recent(memory?.machine?.reboots)];
  const asked = faults.find(({ source }) => source === 'person');
  const fatal = faults.find(({ remedy }) => remedy === 'replace');
  // Neither a person's word nor AWS's calendar says that reboots do not help.
  if (asked?.remedy === 'reboot' || (!fatal && faults.every(({ source }) => source === 'aws')))
    return { remedy: 'reboot', reason: 'it is to be rebooted' };

  const relapsed = faults.find(
    ({ rebootOnce, code }) => rebootOnce && reboots.some(({ codes }) => codes.includes(code)),
  );
  const times = reboots.length === 1 ? 'once' : `${reboots.length} times`;
  const spent =
    reboots.length >= policy.reboots.max &&
    `it has been rebooted ${times} in ${formatDuration(window)}, and reboots.max is ${policy.reboots.max}`;
  const why =
    (fatal && `${fatal.code} calls for another machine`) ??
    (relapsed && `${relapsed.code} is back after a reboot`) ??
    (isAutoMode(node) ? whyNoReboot(node, policy) : undefined) ??
    spent;
  const reboot = { remedy: 'reboot', reason: `reboot ${reboots.length + 1} of at most ${policy.reboots.max}` } as const;
  if (!why) return reboot;
  if (!policy.replace) {
    const useless = faults.some(
      ({ remedy, source }) => remedy === 'replace' && (source === 'aws' || source === 'person'),
    );
    if (!spent && !useless) return reboot;
    return { reason: `${useless ? why : spent}; replace the machine, or set repair.replace` };
  }
  const replaced = recent(memory?.nodePool?.replacements);
  if (asked || !isFresh(node, repair) || replaced.length < MOST_FRESH_REPLACEMENTS)
    return { remedy: 'replace', reason: why };
  const pool = nodePool ? `of the pool ${nodePool}` : 'that are in no pool';
  const names = replaced.map((each) => each.node).join(', ');
  return {
    reason: `fresh nodes ${pool} keep failing, as ${names} did, so another is unlikely to help; look at their image and driver`,
  };
}

/** Why a drain would be in vain: the node is not to be replaced, and the provider cannot reboot it. */
export function whyNoDrain(
  repair: NodeRepair,
  facts: RepairFacts,
  policy: RepairPolicy,
  now: Instant,
): string | undefined {
  const why = whyNoReboot(facts.node, policy);
  if (!why || facts.faults.every(isCloudsToFix)) return undefined;
  if (chooseRemedy(repair, facts, policy, now).remedy === 'replace') return undefined;
  const replace = `"drover repair ${facts.node.name} --remedy replace"`;
  const wayOut = policy.replace ? `${replace} replaces it` : 'replace the machine, or set repair.replace';
  return `could not reboot the machine: ${why}${isAutoMode(facts.node) ? `; ${wayOut}` : ''}`;
}
