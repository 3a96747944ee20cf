// Warns pods of their eviction. The policy and the stored fields call this `notice`; a `Notice` is an entry in the history.
import type { StoredPod } from '../../model/objects/pod.ts';
import type { DrainRecord } from '../../model/operation.ts';
import { isWhole } from '../../model/pod-links.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { namePods } from '../kube/pods.ts';
import { type Effect, type Wait, wait } from './step.ts';

// Most of a node's pods are not in the projection, so their going raises no event and has to be looked for.
export const EVICTION_POLL = seconds(5);
export const JOB_POLL = seconds(15);

export const hasAnswered = (pod: StoredPod): boolean => isWhole(pod) && !!pod.terms?.answered;

/** If a warned pod lacks the annotation, Drover has no permission to write it. */
export const lacksAnnotation = (pod: StoredPod): boolean => isWhole(pod) && !pod.terms?.notified && !pod.terminating;

export const endOfWarning = (noticeSeconds: number, now: Instant): Instant =>
  Math.ceil((now + seconds(noticeSeconds)) / 1000) * 1000;

const alreadyWarned = ({ warned }: DrainRecord, at: Instant, notice?: true) =>
  warned?.at === at && warned.notice === notice ? warned.pods : [];

/** Warns the pods that have not been warned of this time. Without `notice`, `at` is only the latest possible time. */
export function warn(drain: DrainRecord, pods: StoredPod[], at: Instant, notice?: true): Effect | undefined {
  const told = alreadyWarned(drain, at, notice);
  const untold = pods.filter(({ uid, terminating }) => !terminating && !told.includes(uid));
  return untold.length > 0 ? { kind: 'warn', pods: untold, at, notice } : undefined;
}

export function afterWarning(drain: DrainRecord, { pods, at, notice }: Effect & { kind: 'warn' }): DrainRecord {
  const told = new Set([...alreadyWarned(drain, at, notice), ...pods.map(({ uid }) => uid)]);
  return { ...drain, warned: { at, notice, pods: [...told] } };
}

/** Warns the pods, and waits until `noticeSeconds` have passed or all have answered. */
export function warnAndWait(
  drain: DrainRecord,
  pods: StoredPod[],
  noticeSeconds: number,
  now: Instant,
): Wait | undefined {
  const silent = pods.filter((pod) => !hasAnswered(pod));
  if (noticeSeconds === 0 || silent.length === 0) return undefined;
  const { warned } = drain;
  const stands = warned?.notice && (now < warned.at || silent.every(({ uid }) => warned.pods.includes(uid)));
  const until = stands ? warned.at : endOfWarning(noticeSeconds, now);
  if (now >= until) return undefined;
  const effect = warn(drain, silent, until, true);
  const eventOnly = !effect && silent.some(lacksAnnotation);
  return wait({ code: 'notice', pods: namePods(silent), until, eventOnly }, { until, pollMs: EVICTION_POLL, effect });
}

/** Removes the warning from pods that will stay after all. */
export function withdrawWarning(pods: readonly StoredPod[]): Effect | undefined {
  const notified = pods.filter((pod) => isWhole(pod) && pod.terms?.notified && !pod.terminating);
  return notified.length > 0 ? { kind: 'withdraw-warning', pods: notified } : undefined;
}
