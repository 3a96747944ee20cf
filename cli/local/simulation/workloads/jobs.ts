// What the Job and JobSet controllers make of a pod that was taken from them.

import { restartsAlone, retriesOf } from '../../../../shared/engine/workloads/retries.ts';
import { type Json, valueAt } from '../../../../shared/model/json.ts';
import type { RawObject } from '../../../../shared/model/kinds.ts';
import { isBatchJob } from '../../../../shared/model/objects/fields.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import { isOwnedBy, withStatus } from '../objects.ts';

type JobAnswer =
  /** `counted` if that used up a retry. */
  | { kind: 'replace'; counted?: boolean }
  /** Every pod of these Jobs is deleted, and on a restart made again. */
  | { kind: 'restart'; jobs: RawObject[] }
  | { kind: 'fail'; jobs: RawObject[]; reason: string };

/** Undefined if the pod is no Job's, or the cluster does not hold that Job. `lacksSet` if it does not hold its JobSet. */
export function jobOf(cluster: MemoryCluster, { namespace, controller }: Pick<Pod, 'namespace' | 'controller'>) {
  const raw = isBatchJob(controller) && cluster.peek('Job', { namespace, name: controller.name });
  if (!raw) return undefined;
  const job = trim('Job', raw);
  const set = job.controller?.kind === 'JobSet' ? job.controller : undefined;
  const rawSet = set && cluster.peek('JobSet', { namespace, name: set.name });
  return { raw, job, rawSet, lacksSet: !!set && !rawSet };
}

/** Counts the pod against its Job, and stores that in the statuses of the Job and its JobSet. */
export function countFailure(cluster: MemoryCluster, pod: Pod): JobAnswer {
  const setStatus = (raw: RawObject, more: Json) => cluster.apply(withStatus(raw, more));
  const { raw, job, rawSet, lacksSet } = jobOf(cluster, pod) ?? {};
  if (!raw || !job) return { kind: 'replace' };
  if (job.ended) return { kind: 'fail', jobs: [], reason: '' };
  const { left, limit = '' } = retriesOf(job, undefined, [pod]);
  if (left === undefined) return { kind: 'replace' };
  const failed = job.failed + 1;
  // Whether a JobSet that the cluster lacks would start again is not known.
  if (left > 0 || lacksSet) {
    setStatus(raw, { failed });
    return { kind: 'replace', counted: true };
  }

  const all = rawSet ? cluster.select('Job', (each) => isOwnedBy(each, 'JobSet', rawSet.metadata)) : [raw];
  const jobSet = rawSet && trim('JobSet', rawSet);
  // One Job has failed, and so shares the restarts that are left with no other.
  const again = jobSet && retriesOf(job, { ...jobSet, replicatedJobs: [] }, [pod]);
  if (again && again.left !== 0) {
    setStatus(rawSet, {
      restarts: Number(valueAt(rawSet, ['status', 'restarts']) ?? 0) + 1,
      // Drover reads only the sum of the JobSet's restarts and its Jobs', so one field holds it.
      restartsCountTowardsMax: jobSet.restarts + (again.left === undefined ? 0 : 1),
      replicatedJobsStatus: undefined,
    });
    const jobs = restartsAlone(job, jobSet, [pod]) ? [raw] : all;
    for (const each of jobs) setStatus(each, { failed: 0, uncountedTerminatedPods: undefined });
    return { kind: 'restart', jobs };
  }
  const conditions = [{ type: 'Failed', status: 'True' }];
  for (const each of all) setStatus(each, { active: 0, conditions, ...(each === raw && { failed }) });
  return { kind: 'fail', jobs: all, reason: limit.replace(/;.*/, '') };
}
