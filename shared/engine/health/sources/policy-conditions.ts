import { entryOf } from '../../../model/collections.ts';
import type { Reader } from '../reader.ts';

/** The conditions that the policy names. Of the kubelet's own, the table keeps only whether they are `True`. */
export const policyConditions: Reader = ({ node, policy }) =>
  policy.conditions.flatMap(({ type, status, remedy }) => {
    const check = entryOf(node.checks, type);
    const unready = type === 'Ready' && node.notReady && status !== 'True';
    const matches = check ? check.status === status : unready || (status === 'True' && node.conditions.includes(type));
    return matches
      ? { source: 'policy', code: type, condition: type, remedy, since: check?.since, detail: check?.message }
      : [];
  });
