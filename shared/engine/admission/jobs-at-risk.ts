// The Jobs on the nodes of a queue, each with what emptying those nodes would do to it.
import { compareText, groupBy, sum } from '../../model/collections.ts';
import type { JobOnNode } from '../../model/work.ts';
import { whyFatal } from '../workloads/retries.ts';
import type { BudgetNode } from './budget-nodes.ts';

export interface JobAtRisk extends Pick<JobOnNode, 'key' | 'gang' | 'retries'> {
  workload: string;
  nodes: BudgetNode[];
  /** Why the evictions would fail the Job, if they would. */
  fatal?: string;
}

/** `nodes` are those that have yet to be emptied. All of a gang's pods stop once for each of its parts. */
export function judgeJobs(nodes: readonly BudgetNode[], gangParts: ReadonlyMap<string, number>): JobAtRisk[] {
  const shares = nodes.flatMap((node) => node.request?.work?.jobs?.map((job) => ({ job, node })) ?? []);
  return [...groupBy(shares, ({ job }) => job.key)]
    .map(([key, all]) => {
      const counts = all.map(({ job }) => job.pods);
      const latest = all.map(({ job }) => job).reduce((a, b) => ((b.readAt ?? 0) > (a.readAt ?? 0) ? b : a));
      const { retries, gang, workload = key } = latest;
      const parts = gangParts.get(gang ?? '') ?? 1;
      const failures = gang ? Math.max(...counts) * parts : sum(counts);
      const isOverdue = all.some(({ node }) => node.operation?.drain.overdue);
      const fatal = isOverdue ? undefined : whyFatal(retries, failures, !!gang && parts === 1);
      return { key, workload, gang, retries, fatal, nodes: all.map(({ node }) => node) };
    })
    .sort((a, b) => compareText(a.key, b.key));
}

/** One entry for each workload that has a Job which would not survive. */
export const protectedAmong = (jobs: JobAtRisk[]) =>
  [...groupBy(jobs, ({ workload }) => workload)].flatMap(([workload, own]) => {
    const reason = own.find(({ fatal }) => fatal)?.fatal;
    return reason ? { workload, reason } : [];
  });
