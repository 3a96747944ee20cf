// What a repair or a rollout would do to each workload.
import type { SourcePreview } from '../../../shared/engine/preview/evictions.ts';
import { impactOf } from '../../../shared/engine/preview/impact.ts';
import { isInNamespace } from '../../../shared/engine/workloads/names.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { someOf } from '../../../shared/model/text.ts';
import { figure } from '../amounts.ts';
import { describeRisk, describeUnchecked, describeWay, EXIT_ZERO, namesOf } from '../impact.ts';
import { formatTable } from '../table.ts';
import { lines, paint, plain } from '../terminal.ts';

const MOST_WORKLOADS = 20;

export function workloadsOf(preview: SourcePreview | undefined, namespace?: string) {
  const all = (preview ? impactOf(preview) : []).filter(({ workload }) => isInNamespace(workload, namespace));
  const workloads = preview?.underWay ? all : [];
  const going = preview?.underWay ? preview.evictions.filter(({ obstacle }) => !obstacle) : [];
  const unchecked = namesOf(workloads, 'unchecked');
  return {
    evicts: going.flatMap(({ pod }) => (pod.namespace === (namespace ?? pod.namespace) ? keyOf(pod) : [])).sort(),
    workloads,
    jobsAtRisk: all.flatMap(({ workload, risk }) => (risk ? { workload, ...risk } : [])),
    uncheckedJobs: unchecked.length > 0 ? unchecked : undefined,
  };
}

export function describeWorkloads({
  workloads,
  jobsAtRisk,
  uncheckedJobs = [],
}: ReturnType<typeof workloadsOf>): string {
  const worstFirst = workloads.toSorted((a, b) => b.interruptions - a.interruptions || b.pods - a.pods);
  const rows = worstFirst
    .slice(0, MOST_WORKLOADS)
    .map((each) => [
      each.workload,
      ...[each.pods, each.nodes.length, each.interruptions].map(figure),
      describeWay(each),
    ]);
  const [more, trusting] = [workloads.length - rows.length, namesOf(workloads, 'trustsExitZero')];
  const when = workloads.length > 0 ? 'At risk' : 'At risk in its next run';
  return lines([
    rows.length > 0 && formatTable(['WORKLOAD', 'PODS', 'NODES', 'INTERRUPTIONS', 'HOW'], rows),
    more > 0 && `and ${figure(more)} more; -o json has them all`,
    ...jobsAtRisk.map((job) => paint('red', plain(`${when}: ${job.workload} ${describeRisk(job)}.`))),
    describeUnchecked(uncheckedJobs),
    trusting.length > 0 && plain(`In ${someOf(trusting, 8)}, ${EXIT_ZERO}.`),
  ]);
}
