import type { Signal } from '../../../model/fault.ts';
import type { RepairPolicy } from '../../../model/repair-policy.ts';
import { type Instant, seconds } from '../../../model/time.ts';
import type { Reader } from '../reader.ts';

const NOT_READY_SECONDS = 300;

const waitOf = ({ codes }: RepairPolicy) => codes.NotReady?.afterSeconds ?? NOT_READY_SECONDS;

/** When a node has been not Ready for long enough to be shown. */
export const notReadyShownAt = (since: Instant | undefined, policy: RepairPolicy): Instant | undefined =>
  since === undefined ? undefined : since + seconds(waitOf(policy));

/** A node that is not Ready. It has no remedy unless `repair.codes` gives it one. */
export const notReady: Reader = ({ node, notReadySince, policy, now }): Signal[] => {
  if (!node.notReady || policy.conditions.some(({ type, status }) => type === 'Ready' && status !== 'True')) return [];
  const signal = { code: 'NotReady', remedy: 'none', since: node.settledAt } as const;
  const { remedy = 'none' } = policy.codes.NotReady ?? {};
  if (remedy !== 'none') return [{ ...signal, source: 'policy', afterSeconds: waitOf(policy) }];
  return now >= (notReadyShownAt(notReadySince, policy) ?? Infinity) ? [{ ...signal, source: 'kubelet' }] : [];
};
