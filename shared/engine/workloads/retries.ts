// How many evictions a Job survives, as the Job and JobSet controllers count them.
import type { Job, JobSet } from '../../model/objects/job.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import type { JobOnNode, Retries } from '../../model/work.ts';

/** A gang's pod that is not evicted crashes when its peers go, and has no `DisruptionTarget` condition. */
export type PodEnd = 'evicted' | 'crashed';

/** SIGTERM or SIGKILL ends an evicted container, and an error or an abort one that has lost its peers. */
const EXIT_CODES = { evicted: [143, 137], crashed: [1, 134] };

/** The action of the first rule that the pod meets. Its exit code is not known, so the worse case is taken. */
function actionOnEnd({ rules }: Job, end: PodEnd): string {
  const isDisruption = ({ type, status = 'True' }: { type: string; status?: string }) =>
    type === 'DisruptionTarget' && /^true$/i.test(status);
  const met = rules.find(({ action, onExitCodes, onPodConditions }) => {
    if (!onExitCodes) return end === 'evicted' && onPodConditions.some(isDisruption);
    const matches = (code: number) => onExitCodes.values.includes(code) === (onExitCodes.operator === 'In');
    return action === 'Ignore' ? EXIT_CODES[end].every(matches) : EXIT_CODES[end].some(matches);
  });
  return met?.action ?? 'Count';
}

const IGNORE = 'create it with a podFailurePolicy that ignores DisruptionTarget';

/** How many evictions the Job itself survives, and the reason that its failure would give. */
function allowanceOf(job: Job, pods: readonly StoredPod[], end: PodEnd = 'evicted') {
  const action = actionOnEnd(job, end);
  if (action === 'Ignore' || job.ended) return undefined;
  if (action !== 'Count') {
    const reason = action === 'FailJob' ? 'PodFailurePolicy' : 'FailedIndexes';
    return { left: 0, reason, limit: `its podFailurePolicy answers an eviction with ${action}`, fix: IGNORE };
  }
  const { backoffLimit, backoffLimitPerIndex: perIndex } = job;
  if (perIndex !== undefined && pods.some((pod) => ((isWhole(pod) && pod.terms?.indexFailures) || 0) >= perIndex)) {
    const limit = `an index has no retry left of its backoffLimitPerIndex of ${perIndex}`;
    return { left: 0, reason: 'FailedIndexes', limit, fix: IGNORE };
  }
  const used = job.failed + job.uncounted.length;
  return {
    left: Math.max(0, backoffLimit - used),
    reason: 'BackoffLimitExceeded',
    limit: `its backoffLimit is ${backoffLimit}${used > 0 ? `, with ${used} used` : ''}`,
    fix: `raise spec.backoffLimit, or ${IGNORE}`,
  };
}

/** What a JobSet does when a Job of that replicated job fails for that reason. */
function actionOnFailure({ rules }: JobSet, replicatedJob: string | undefined, reason: string): string {
  const allows = (list: string[], value = '') => list.length === 0 || list.includes(value);
  const met = rules.find(
    ({ action, onJobFailureReasons, onJobFailureMessagePatterns, targetReplicatedJobs }) =>
      allows(onJobFailureReasons, reason) &&
      allows(targetReplicatedJobs, replicatedJob) &&
      (onJobFailureMessagePatterns.length === 0 || action === 'FailJobSet'),
  );
  return met?.action ?? 'RestartJobSet';
}

/** How often a JobSet would start again after this Job's failure. */
function restartsLeft(jobSet: JobSet, job: Job, reason: string): number {
  const action = actionOnFailure(jobSet, job.replicatedJob, reason);
  if (action.endsWith('IgnoreMaxRestarts')) return Infinity;
  const left = action === 'FailJobSet' ? 0 : Math.max(0, jobSet.maxRestarts - jobSet.restarts);
  if (action !== 'RestartJob') return left;
  // The Jobs of a JobSet are evicted together, and each that restarts alone spends a restart.
  const jobs = jobSet.replicatedJobs
    .filter(({ name }) => actionOnFailure(jobSet, name, reason) === 'RestartJob')
    .reduce((sum, { replicas = 1 }) => sum + replicas, 0);
  return Math.floor(left / Math.max(1, jobs));
}

/** Whether the JobSet would restart only this Job, if evictions failed it. */
export const restartsAlone = (job: Job, jobSet: JobSet, pods: readonly StoredPod[]): boolean =>
  !actionOnFailure(jobSet, job.replicatedJob, allowanceOf(job, pods)?.reason ?? '').includes('JobSet');

/** `pods` are the Job's pods that are to go. */
export function retriesOf(job: Job, jobSet: JobSet | undefined, pods: readonly StoredPod[], end?: PodEnd): Retries {
  const allowance = allowanceOf(job, pods, end);
  const trustsExitZero = job.awaitsExit || undefined;
  const restarts = allowance && jobSet ? restartsLeft(jobSet, job, allowance.reason) : 0;
  if (!allowance || restarts === Infinity) return { trustsExitZero };
  const { left, limit } = allowance;
  const fix =
    end === 'crashed'
      ? 'some of its pods cannot be evicted with the rest and would crash, so let them all go at once'
      : allowance.fix;
  return {
    left: (left + 1) * (restarts + 1) - 1,
    together: restarts > 0 || undefined,
    limit: jobSet
      ? `${limit}, and JobSet ${jobSet.name} has ${restarts} of its maxRestarts left for that; ${fix}, or allow the JobSet more restarts`
      : `${limit}; ${fix}`,
    trustsExitZero,
  };
}

/** Why the Job might not survive these evictions, if it might not. `together` if they come at one stroke. */
export function whyFatal(retries: JobOnNode['retries'], evictions: number, together: boolean): string | undefined {
  if (retries === undefined || retries === 'missing') return undefined;
  if (retries === 'forbidden')
    return 'Drover may not read it or its JobSet, and so cannot count its retries; apply "drover manifests"';
  if (evictions <= (retries.left ?? Infinity) || (together && retries.together)) return undefined;
  return `evicting ${evictions} of its pods would fail it for good: ${retries.limit}`;
}
