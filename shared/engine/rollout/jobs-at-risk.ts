// The Jobs on a rollout's nodes, each with what the rest of the rollout would do to it.

import { compareText, groupBy } from '../../model/collections.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import type { JobOnNode } from '../../model/work.ts';
import { whyFatal } from '../workloads/retries.ts';
import type { Member } from './canary.ts';

export interface JobAtRisk extends Pick<JobOnNode, 'key' | 'gang' | 'retries'> {
  workload: string;
  nodes: Member[];
  /** Why it would not survive, if it would not. */
  fatal?: string;
}

/** `nodes` are those that have yet to be emptied, and `whole` the gangs that go at one stroke. */
export function judgeJobs(nodes: readonly Member[], whole: ReadonlySet<string>): JobAtRisk[] {
  const shares = nodes.flatMap((node) => node.operation.work?.jobs?.map((job) => ({ job, node })) ?? []);
  return [...groupBy(shares, ({ job }) => job.key)]
    .map(([key, all]) => {
      const latest = all.map(({ job }) => job).reduce((a, b) => ((b.readAt ?? 0) > (a.readAt ?? 0) ? b : a));
      const { retries, gang, workload = key } = latest;
      const pods = all.reduce((sum, { job }) => sum + job.pods, 0);
      const waitedOut = all.some(({ node }) => node.operation.waitedOut);
      const fatal = waitedOut ? undefined : whyFatal(retries, pods, whole.has(gang ?? ''));
      return { key, workload, gang, retries, fatal, nodes: all.map(({ node }) => node) };
    })
    .sort((a, b) => compareText(a.key, b.key));
}

/** `waits` for the Job to end; `waits-then-fails` once `waitForCompletion` times out; `fails` it without `protectJobs`. */
export type JobOutcome = 'waits' | 'waits-then-fails' | 'fails';

export function jobOutcomeUnder({ protectJobs, upgradePolicy }: RolloutPolicy): JobOutcome {
  if (!protectJobs) return 'fails';
  return upgradePolicy.waitForCompletion.timeoutSeconds > 0 ? 'waits-then-fails' : 'waits';
}

export const protectedAmong = (jobs: JobAtRisk[]) =>
  [...groupBy(jobs, ({ workload }) => workload)].flatMap(([workload, own]) => {
    const reason = own.find(({ fatal }) => fatal)?.fatal;
    return reason ? { workload, reason } : [];
  });
