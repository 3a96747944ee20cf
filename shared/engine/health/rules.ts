// What the policy says of a signal, whatever its source.
import { entryOf } from '../../model/collections.ts';
import type { Remedy, Signal } from '../../model/fault.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';

type Named = Pick<Signal, 'code' | 'xid' | 'condition'>;

/** A rule for the code comes before one for the condition that the code was read from. */
const ruleFor = ({ code, condition = code }: Named, { codes }: RepairPolicy) => ({
  ...entryOf(codes, condition),
  ...entryOf(codes, code),
});

/** The remedy that the policy gives in place of the built-in one. */
export const policyRemedy = (signal: Named, policy: RepairPolicy): Remedy | undefined =>
  ruleFor(signal, policy).remedy ?? (signal.xid === undefined ? undefined : policy.xids[signal.xid]);

export function withPolicy<S extends Signal>(signal: S, policy: RepairPolicy): S {
  const { afterSeconds, urgent } = ruleFor(signal, policy);
  const remedy = policyRemedy(signal, policy);
  const ruled = { ...signal };
  if (remedy) Object.assign(ruled, { remedy, rebootOnce: undefined });
  if (remedy === 'replace') ruled.cloudActsBy = undefined;
  if (afterSeconds !== undefined) ruled.afterSeconds = Math.max(afterSeconds, signal.afterSeconds ?? 0);
  if (urgent !== undefined) ruled.canWait = urgent ? undefined : true;
  if (urgent) ruled.deadline = undefined;
  return ruled;
}
