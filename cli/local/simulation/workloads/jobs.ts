// What the Job and JobSet controllers make of a pod that was taken from them.

import { restartsAlone, retriesOf } from '../../../../shared/engine/workloads/retries.ts';
import { fieldsAt, type Json, valueAt } from '../../../../shared/model/json.ts';
import type { RawObject } from '../../../../shared/model/kinds.ts';
import { isBatchJob } from '../../../../shared/model/objects/fields.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';

export type JobAnswer =
  /** `counted` if that used up a retry. */
  | { kind: 'replace'; counted?: boolean }
  /** Every pod of these Jobs is deleted, and on a restart made again. */
  | { kind: 'restart'; jobs: string[] }
  | { kind: 'fail'; jobs: string[]; reason: string };

/** Undefined if the pod is no Job's, or the cluster does not hold that Job. */
export function jobOf(cluster: MemoryCluster, { namespace, controller }: Pod) {
  const raw = isBatchJob(controller) ? cluster.peek('Job', { namespace, name: controller.name }) : undefined;
  return raw && { raw, job: trim('Job', raw) };
}

/** Counts the pod against its Job, and stores that in the statuses of the Job and its JobSet. */
export function countFailure(cluster: MemoryCluster, pod: Pod): JobAnswer {
  const setStatus = (raw: RawObject, more: Json) =>
    cluster.apply({ ...raw, status: { ...(raw.status as Json), ...more } });
  const { raw, job } = jobOf(cluster, pod) ?? {};
  if (!raw || !job) return { kind: 'replace' };
  if (job.ended) return { kind: 'fail', jobs: [], reason: '' };
  const { left, limit = '' } = retriesOf(job, undefined, [pod]);
  if (left === undefined) return { kind: 'replace' };
  const { namespace, controller, failed } = job;
  const rawSet =
    controller?.kind === 'JobSet' ? cluster.peek('JobSet', { namespace, name: controller.name }) : undefined;
  // Whether a JobSet that the cluster lacks would start again is not known.
  if (left > 0 || (controller?.kind === 'JobSet' && !rawSet)) {
    setStatus(raw, { failed: failed + 1 });
    return { kind: 'replace', counted: true };
  }

  const isInSet = ({ metadata }: RawObject) =>
    metadata.namespace === namespace &&
    fieldsAt(metadata, 'ownerReferences').some(({ kind, name }) => kind === 'JobSet' && name === controller?.name);
  const all = rawSet ? cluster.select('Job', isInSet) : [raw];
  const jobs = all.map(({ metadata }) => metadata.name);
  const jobSet = rawSet && trim('JobSet', rawSet);
  // One Job has failed, and so shares the restarts that are left with no other.
  const again = jobSet && retriesOf(job, { ...jobSet, replicatedJobs: [] }, [pod]);
  if (rawSet && jobSet && again && again.left !== 0) {
    setStatus(rawSet, {
      restarts: Number(valueAt(rawSet, ['status', 'restarts']) ?? 0) + 1,
      // Drover reads only the sum of the JobSet's restarts and its Jobs', so one field holds it.
      restartsCountTowardsMax: jobSet.restarts + (again.left === undefined ? 0 : 1),
      replicatedJobsStatus: undefined,
    });
    const restarted = restartsAlone(job, jobSet, [pod]) ? [raw] : all;
    for (const each of restarted) setStatus(each, { failed: 0, uncountedTerminatedPods: undefined });
    return { kind: 'restart', jobs: restarted.map(({ metadata }) => metadata.name) };
  }
  const conditions = [{ type: 'Failed', status: 'True' }];
  for (const each of all) setStatus(each, { active: 0, conditions, ...(each === raw && { failed: failed + 1 }) });
  return { kind: 'fail', jobs, reason: limit.replace(/;.*/, '') };
}
