// What a repair or a rollout would do to each workload.
import type { SourcePreview } from '../../../shared/engine/preview/evictions.ts';
import { impactOf } from '../../../shared/engine/preview/impact.ts';
import { isInNamespace } from '../../../shared/engine/workloads/names.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { someOf } from '../../../shared/model/text.ts';
import { describeRisk, describeUnchecked, describeWay, EXIT_ZERO, namesOf } from '../impact.ts';
import { tableOfAtMost } from '../table.ts';
import { lines, paint, plain } from '../terminal.ts';

const shortTable = tableOfAtMost(20);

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

export function describeWorkloads({ workloads, jobsAtRisk, uncheckedJobs = [] }: ReturnType<typeof workloadsOf>) {
  const worstFirst = workloads.toSorted((a, b) => b.interruptions - a.interruptions || b.pods - a.pods);
  const trusting = namesOf(workloads, 'trustsExitZero');
  const when = workloads.length > 0 ? 'At risk' : 'At risk in its next run';
  return lines([
    shortTable(worstFirst, (each) => ({
      Workload: each.workload,
      Pods: each.pods,
      Nodes: each.nodes.length,
      Interruptions: each.interruptions,
      How: describeWay(each),
    })),
    ...jobsAtRisk.map((job) => paint('red', `${when}: ${job.workload} ${describeRisk(job)}.`)),
    describeUnchecked(uncheckedJobs),
    trusting.length > 0 && plain(`In ${someOf(trusting, 8)}, ${EXIT_ZERO}.`),
  ]);
}
