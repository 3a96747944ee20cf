// The words for what a repair or a rollout does to a workload.

import type { Risk } from '../../shared/engine/preview/evictions.ts';
import type { Impact } from '../../shared/engine/preview/impact.ts';
import { someOf } from '../../shared/model/text.ts';
import { plain } from './terminal.ts';

const FAILURES: Record<NonNullable<Risk['because']>, string> = {
  'protect-jobs-off': 'is FAILED, with protectJobs off',
  'urgent-fault': 'is FAILED by the urgent repair',
  deadline: 'is waited for until the deadline, and then FAILED',
  'wait-for-completion': 'is waited for until waitForCompletion.timeoutSeconds, and then FAILED',
};

/** Follows the Job's name. */
export const describeRisk = ({ because, reason }: Risk): string =>
  `${because ? FAILURES[because] : 'is waited for until it ends'}, as ${reason}`;

export function describeWay({ way, reason, refusal, risk }: Impact): string {
  if (refusal) return `cannot go: ${refusal}`;
  return risk?.outcome === 'waits' ? 'waited for' : `${way.replaceAll('-', ' ')}${reason ? `: ${reason}` : ''}`;
}

export const EXIT_ZERO = 'a pod that exits 0 on SIGTERM counts as succeeded, and is not run again';

export const namesOf = (workloads: Impact[], flag: 'unchecked' | 'trustsExitZero'): string[] =>
  workloads.flatMap((each) => (each[flag] && each.risk?.outcome !== 'waits' ? each.workload : []));

export const describeUnchecked = (jobs: string[]): string | false =>
  jobs.length > 0 &&
  plain(
    `Not checked against their retries, as the input lacks the Job or its JobSet: ${someOf(jobs, 8)}. Add "kubectl get jobs -A -o yaml", and jobsets if you have them.`,
  );
