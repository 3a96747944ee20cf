import { sameData } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import type { Eviction, EvictionRecord } from '../../model/eviction.ts';
import type { KubeEvent, Notice } from '../../model/notices.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { Instant } from '../../model/time.ts';
import type { PodsView } from '../fleet-view.ts';
import { isLeaving } from '../kube/pods.ts';
import { warningEventOf } from './disruption.ts';
import { type News, noticeOf, whySpared } from './explain.ts';
import { type Gate, gateOf, mayWrite } from './gate.ts';
import { judge } from './judge.ts';
import { needsAttempt, phaseOf } from './phases.ts';

interface Revision {
  /** Absent when nothing is left to keep. */
  record?: EvictionRecord;
  news: News[];
}

/** Nothing is woken while an attempt is under way, which keeps each pod to one chain. */
const afterAttempt = (record: EvictionRecord | undefined, at: Instant) => Math.max(at, record?.busyUntil ?? at);

function cancel(prior: EvictionRecord, gate: Gate, now: Instant): Revision {
  if (!mayWrite(gate) && !prior.marked) return { news: ['cancelled'] };
  const asked = prior.state === 'cancelled' ? prior.wakeAt : undefined;
  const wakeAt = mayWrite(gate) ? (asked ?? afterAttempt(prior, now)) : undefined;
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
  const wakeAt = afterAttempt(prior, unmark ? (retrying ?? now) : eviction.at);
  return { record: { ...record, wakeAt, blockedBy: retrying === undefined ? undefined : record.blockedBy }, news };
}

const MOST_CAUSES = 8;

/** Only the first causes are stored, however many rules there are, and the first that no disruption budget can block. */
function withFirstCauses(eviction: Eviction): Eviction {
  const [first, ...later] = eviction.causes;
  const deleting = eviction.causes.find(({ escalation }) => !escalation);
  return { ...eviction, causes: [first, ...later.filter((cause, i) => i < MOST_CAUSES - 1 || cause === deleting)] };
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
    final: record ? needsAttempt(phaseOf(record, now)) : !!pod && pod.uid === stored?.uid && isLeaving(pod),
  };
}

/** The Event for a pod whose deadline is still ahead. */
export function warningOf(record: EvictionRecord, controls: Controls, now: Instant): KubeEvent | undefined {
  if (record.state !== 'pending' || record.at <= now || !mayWrite(gateOf(controls, now))) return undefined;
  return warningEventOf({ ...record, cause: { ...record, kind: 'taint' } }, record.at);
}
