// The record of a taint's eviction, from its decision to the pod's going, one attempt at a time.

import { sameData } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import { type Cause, deviceKey, type Eviction, type EvictionRecord, taintId } from '../../model/eviction.ts';
import type { KubeEvent, Notice } from '../../model/notices.ts';
import type { DeviceId } from '../../model/objects/devices.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { backOff, type Instant, seconds } from '../../model/time.ts';
import { claimsIn, type PodsView } from '../fleet-view.ts';
import { claimsHeldBy, isLeaving } from '../kube/pods.ts';
import { warningEventOf } from './disruption.ts';
import { EXEMPTIONS, evictionNotice, type News, noticeOf } from './explain.ts';
import { type Gate, gateOf, mayWrite } from './gate.ts';
import { judge, type Verdict } from './judge.ts';

export type Attempt =
  /** The pod is to be removed. */
  | 'due'
  /** Its deadline has moved away, and a condition that it was given is to be taken back. */
  | 'postponing'
  /** Its cause has gone, and the cluster is to be told. */
  | 'cancelling';

/** What `evict` has to do for the record now, if anything. */
export function attemptFor({ state, at, wakeAt }: EvictionRecord, now: Instant): Attempt | undefined {
  if (state === 'done' || wakeAt === undefined || wakeAt > now) return undefined;
  if (state === 'cancelled') return 'cancelling';
  return at <= now ? 'due' : 'postponing';
}

/** How long an attempt may take before another may start. */
const ATTEMPT_LEASE = seconds(15);
/** How much longer than its lease an attempt can run: `evict` times out after a minute, and a call may be in transit. */
const OVERRUN = seconds(60);

/** The record as it is stored before the cluster is touched, so that a crash leaves a trace and a time to try again. */
export function beginAttempt(record: EvictionRecord, now: Instant): EvictionRecord {
  const due = record.state === 'pending' && record.at <= now;
  return {
    ...record,
    attempts: record.attempts + 1,
    marked: record.marked || due,
    busyUntil: now + ATTEMPT_LEASE,
    wakeAt: now + ATTEMPT_LEASE,
  };
}

/** How an attempt ended, other than by removing the pod. */
export type Outcome =
  | { kind: 'gone' | 'postponed' | 'called-off' }
  | { kind: 'gate-closed'; marked: boolean }
  | { kind: 'blocked'; by: string; marked: boolean; recorded?: string };

/** The record after an attempt. `record` is the one now stored, which a handler may have revised meanwhile. */
function endAttempt(record: EvictionRecord, outcome: Outcome, now: Instant): EvictionRecord | undefined {
  if (outcome.kind === 'called-off' && record.state === 'cancelled') return undefined;
  const idle = { ...record, busyUntil: undefined, blockedBy: undefined };
  switch (outcome.kind) {
    case 'gone':
      // Should the projection never show it gone, as after a restored etcd, the pod is looked at again.
      return { ...idle, state: 'done', wakeAt: undefined, busyUntil: now + seconds(60) };
    case 'gate-closed':
      return { ...idle, marked: outcome.marked, wakeAt: now };
    case 'called-off':
    case 'postponed':
      return { ...idle, marked: false, attempts: 0, wakeAt: record.state === 'pending' ? record.at : now };
    case 'blocked': {
      const retryAt = now + backOff(record.attempts, seconds(1), seconds(30));
      // A later cause may be one that a disruption budget cannot block.
      const nextCause = record.causes.find(({ at }) => at > now)?.at ?? retryAt;
      const { marked, by: blockedBy, recorded = record.recorded } = outcome;
      return { ...idle, marked, blockedBy, recorded, wakeAt: Math.min(retryAt, nextCause) };
    }
  }
}

/**
 * An attempt that took over from one that never ended cannot have the last word on the pod's condition, since the other
 * may still set it. `ended` is what it would store, and `before` the record that it took over. While the other can be
 * running, the record stays, counts as marked and keeps that lease, and the pod is looked at once more afterwards.
 */
function outlastAbandonedAttempt(
  ended: EvictionRecord | undefined,
  before: EvictionRecord,
  begunAt: Instant,
): EvictionRecord | undefined {
  const { busyUntil } = before;
  if (busyUntil === undefined || !before.marked || begunAt >= busyUntil + OVERRUN || ended?.state === 'done')
    return ended;
  const kept = ended ?? { ...before, attempts: 0 };
  return { ...kept, marked: true, busyUntil, wakeAt: Math.min(ended?.wakeAt ?? Infinity, busyUntil + OVERRUN) };
}

/** The record to store once an attempt that began from `before` is over, if `stored` is still that attempt's. */
export function afterAttempt(
  stored: EvictionRecord | undefined,
  { before, begunAt }: { before: EvictionRecord; begunAt: Instant },
  outcome: Outcome,
  now: Instant,
): EvictionRecord | undefined {
  const { uid, busyUntil, attempts } = beginAttempt(before, begunAt);
  if (stored?.uid !== uid || stored.busyUntil !== busyUntil || stored.attempts !== attempts) return stored;
  return outlastAbandonedAttempt(endAttempt(stored, outcome, now), before, begunAt);
}

/** A cancellation that has to be looked at once more is told then. */
export const isProvisional = (outcome: Outcome, before: EvictionRecord, begunAt: Instant): boolean =>
  outcome.kind === 'called-off' && !!outlastAbandonedAttempt(undefined, before, begunAt);

export function outcomeNotice(record: EvictionRecord, outcome: Outcome, now: Instant): Notice | undefined {
  if (outcome.kind === 'called-off') return noticeOf('cancelled', record, 'open', now);
  if (outcome.kind !== 'blocked' || outcome.by === record.blockedBy) return undefined;
  const step = record.state === 'cancelled' ? 'cancellation' : 'eviction';
  return evictionNotice('EvictionBlocked', record, `${step} blocked, will retry: ${outcome.by}`);
}

interface Revision {
  /** Absent when nothing is left to keep. */
  record?: EvictionRecord;
  news: News[];
}

/** Nothing is woken while an attempt is under way, which keeps each pod to one chain. */
const whenIdle = (record: EvictionRecord | undefined, at: Instant) => Math.max(at, record?.busyUntil ?? at);

function cancel(prior: EvictionRecord, gate: Gate, now: Instant): Revision {
  if (!mayWrite(gate) && !prior.marked) return { news: ['cancelled'] };
  const asked = prior.state === 'cancelled' ? prior.wakeAt : undefined;
  const wakeAt = mayWrite(gate) ? (asked ?? whenIdle(prior, now)) : undefined;
  // `evict` tells the news, once it has seen that the pod is really still there.
  return { record: { ...prior, state: 'cancelled', wakeAt, blockedBy: undefined, recorded: undefined }, news: [] };
}

function reviseRecord(
  stored: EvictionRecord | undefined,
  { pod, eviction, sparedBecause, gate }: { pod?: StoredPod; eviction?: Eviction; sparedBecause?: string; gate: Gate },
  now: Instant,
): Revision {
  if (!pod || isLeaving(pod)) return { news: [] };
  const prior = stored?.uid === pod.uid ? stored : undefined;
  if (prior?.state === 'done' && now < (prior.busyUntil ?? now)) return { record: prior, news: [] };
  if (!eviction) return prior ? cancel({ ...prior, sparedBecause }, gate, now) : { news: [] };

  const news: News[] = [];
  if (!prior || prior.state === 'cancelled') news.push('scheduled');
  else if (prior.at !== eviction.at) news.push('moved');
  const record: EvictionRecord = {
    openedAt: now,
    attempts: 0,
    marked: false,
    ...prior,
    ...eviction,
    state: 'pending',
    sparedBecause: undefined,
  };

  if (eviction.at <= now && gate !== 'open') {
    const state = gate === 'observe' ? 'observed' : 'held';
    if (prior?.state !== state) news.push(state);
    return { record: { ...record, state, wakeAt: undefined, blockedBy: undefined }, news };
  }
  if (eviction.at <= now && prior?.state === 'pending' && sameData(prior.causes, eviction.causes)) {
    return { record, news };
  }
  // A pod that was marked before its deadline moved away has a condition to take back now.
  const unmark = record.marked && mayWrite(gate) && eviction.at > now;
  const retrying = prior?.at === eviction.at && (prior.wakeAt ?? eviction.at) < eviction.at ? prior.wakeAt : undefined;
  const wakeAt = whenIdle(prior, unmark ? (retrying ?? now) : eviction.at);
  return { record: { ...record, wakeAt, blockedBy: retrying === undefined ? undefined : record.blockedBy }, news };
}

const MOST_CAUSES = 8;

/** Only the first causes are stored, however many rules there are, and the first that no disruption budget can block. */
function withFirstCauses(eviction: Eviction): Eviction {
  const [first, ...later] = eviction.causes;
  const deleting = eviction.causes.find(({ escalation }) => !escalation);
  return { ...eviction, causes: [first, ...later.filter((cause, i) => i < MOST_CAUSES - 1 || cause === deleting)] };
}

/** Why a pod that was due for this cause is no longer, if the taint has not gone. */
function whySpared(cause: Cause, pod: StoredPod, { spared }: Verdict, { snapshot }: PodsView): string | undefined {
  const isSame = (device: DeviceId) => deviceKey(device) === deviceKey(cause);
  const same = spared.find((each) => isSame(each) && taintId(each.taint) === taintId(cause.taint));
  if (same) return EXEMPTIONS[same.exemption];
  const holds = claimsHeldBy(pod, claimsIn(snapshot)).some(({ devices }) => devices.some(isSame));
  return holds ? undefined : 'the pod no longer holds the device';
}

/** Brings a pod's record into line with a view. There is no view if the pod can hold no device. */
export function decideEviction(
  stored: EvictionRecord | undefined,
  pod: StoredPod | undefined,
  view: PodsView | undefined,
  now: Instant,
): { data?: EvictionRecord; notices: Notice[]; final: boolean } {
  const gate = view ? gateOf(view.controls, now) : 'observe';
  const verdict = pod && view && judge(pod, view, now);
  const sparedBecause = verdict && stored && whySpared(stored.causes[0], pod, verdict, view);
  const { record, news } = reviseRecord(
    stored,
    { pod, eviction: verdict?.eviction && withFirstCauses(verdict.eviction), sparedBecause, gate },
    now,
  );
  const subject = record ?? (stored && { ...stored, sparedBecause });
  return {
    data: record,
    notices: subject ? news.map((each) => noticeOf(each, subject, gate, now)) : [],
    // `evict` decides again on a record that is due, and a pod that is leaving never comes back.
    final: record ? !!attemptFor(record, now) : !!pod && pod.uid === stored?.uid && isLeaving(pod),
  };
}

/** The Event for a pod whose deadline is still ahead. */
export function warningOf(record: EvictionRecord, controls: Controls, now: Instant): KubeEvent | undefined {
  if (record.state !== 'pending' || record.at <= now || !mayWrite(gateOf(controls, now))) return undefined;
  return warningEventOf({ ...record, cause: { ...record, kind: 'taint' } }, record.at);
}
