// Whether evictions would fail a Job for good, by what the API server says of it now.
import type { Blocker } from '../../model/blocker.ts';
import { entryOf, groupBy } from '../../model/collections.ts';
import { operationOf, requestOf } from '../../model/node-row.ts';
import type { Job } from '../../model/objects/job.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import { isPastDrain } from '../../model/operation.ts';
import { isLeaving } from '../kube/pods.ts';
import { gangKey, workloadKeyOf } from '../workloads/names.ts';
import { type PodEnd, whyFatal } from '../workloads/retries.ts';
import { podsByJob, retriesFor, type Workloads } from '../workloads/workloads.ts';
import type { PhaseContext } from './request.ts';

function wouldFail(pods: StoredPod[], detail: string | undefined): Blocker | undefined {
  const [workload] = pods.map(workloadKeyOf);
  return workload && detail ? { code: 'job-would-fail', workload, detail } : undefined;
}

/** A pod that is on its way out, and whose failure its Job has yet to count. */
const isUncounted = ({ uid, phase, terms }: Pod, job: Job) =>
  phase !== 'Succeeded' && !!terms?.tracked && !job.uncounted.includes(uid);

/** Checks one Job that is not in a gang. Its pods on the source's other nodes count too. */
export function singleJobBlocker(
  key: string,
  here: StoredPod[],
  { request, workloads }: PhaseContext,
): Blocker | undefined {
  if (!workloads) return undefined;
  const isToBeEvicted = ({ nodeName = '' }: Pod) => {
    const row = workloads.rows?.get(nodeName);
    const operation = operationOf(row, request.source);
    if (operation) return !isPastDrain(operation);
    // An urgent fault ignores the evictions that are only queued.
    return request.urgency.kind !== 'now' && !!requestOf(row, request.source);
  };
  const reading = workloads.jobs.get(key);
  const others =
    typeof reading === 'object'
      ? (reading.pods ?? []).filter((pod) => (isLeaving(pod) ? isUncounted(pod, reading.job) : isToBeEvicted(pod)))
      : [];
  const failures = new Set([...here, ...others].map(({ uid }) => uid)).size;
  return wouldFail(here, whyFatal(retriesFor(workloads, key, here), failures, false));
}

/** Judges every Job of a gang. All its members stop when one does, once for each of the `parts` that it goes in. */
export function gangJobBlocker(members: readonly Pod[], workloads: Workloads, parts = 1, end: PodEnd = 'evicted') {
  for (const [key, all] of podsByJob(members.filter(({ nodeName }) => nodeName))) {
    const reading = workloads.jobs.get(key);
    const running = all.filter((pod) => !isLeaving(pod));
    const uncounted = all.filter(
      (pod) => isLeaving(pod) && typeof reading === 'object' && isUncounted(pod, reading.job),
    );
    const failures = running.length * parts + uncounted.length;
    const blocker = wouldFail(running, whyFatal(retriesFor(workloads, key, running, end), failures, parts === 1));
    if (blocker) return blocker;
  }
  return undefined;
}

/** Names a Job that would not survive the eviction of these pods. A gang that was not read is left to its round. */
export function jobBlocker(
  outsideGangs: StoredPod[],
  inGangs: StoredPod[],
  context: PhaseContext,
): Blocker | undefined {
  const { workloads } = context;
  const ofGangs = [...groupBy(inGangs, gangKey).keys()].map((key = '') => {
    const members = workloads?.members.get(key);
    return workloads && members && gangJobBlocker(members, workloads, entryOf(workloads.gangParts, key));
  });
  return [...podsByJob(outsideGangs).map(([key, here]) => singleJobBlocker(key, here, context)), ...ofGangs].find(
    Boolean,
  );
}
