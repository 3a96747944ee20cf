// A gang does no work from the eviction of a member until every evicted pod has a running replacement.
import { entryOf, sum, unique } from '../../model/collections.ts';
import type { LossCause, ShortGang } from '../../model/lost-time.ts';
import type { Notice } from '../../model/notices.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import { formatDuration, formatTime, type Instant, minutes } from '../../model/time.ts';
import { isLeaving } from '../kube/pods.ts';
import { gangKey } from './names.ts';

/** Longer than a Job backs off. A gang that has had no pod for this long has ended. */
const LONGEST_EMPTY = minutes(15);

export interface EvictedMember {
  pod: StoredPod;
  at: Instant;
  cause: LossCause;
}

type CountGpus = (pod: StoredPod) => number;

/** `listed` are the gang's pods just after the evictions, so some evicted ones may be gone and some replacements there. */
export function openShortGang(
  evicted: [EvictedMember, ...EvictedMember[]],
  listed: StoredPod[],
  gpusOf: CountGpus,
): ShortGang {
  const [{ pod: first, at: since, cause }] = evicted;
  const running = listed.filter(({ phase, createdAt = 0 }) => phase === 'Running' && createdAt <= since);
  const members = new Map([...running, ...evicted.map(({ pod }) => pod)].map((pod) => [pod.uid, pod]));
  return {
    gang: gangKey(first) ?? '',
    selector: isWhole(first) ? first.gangSelector : undefined,
    since,
    cause,
    gpus: sum([...members.values()].map((pod) => gpusOf(pod))),
    members: [...members.keys()],
    evicted: [],
    vacated: {},
  };
}

export function withEvictions(short: ShortGang, evicted: EvictedMember[], gpusOf: CountGpus): ShortGang {
  const vacated = { ...short.vacated };
  // Steps can overlap, and the API server tells each that it evicted the pod.
  const news = evicted.filter(({ pod }) => !short.evicted.includes(pod.uid));
  for (const { pod, at } of news) {
    const node = pod.nodeName ?? '';
    const { gpus = 0, since = at } = entryOf(vacated, node) ?? {};
    vacated[node] = { gpus: gpus + gpusOf(pod), since };
  }
  const members = news.map(({ pod }) => pod.uid).filter((uid) => short.members.includes(uid));
  return { ...short, vacated, evicted: unique([...short.evicted, ...members]), emptySince: undefined };
}

/** Whether the gang ended long enough ago that pods of its name are another run's. */
const hasEnded = ({ emptySince }: ShortGang, now: Instant): boolean =>
  emptySince !== undefined && now - emptySince >= LONGEST_EMPTY;

/** The record as the gang's pods now call for it. Undefined once the gang is whole, or has ended. */
export function reviewShortGang(short: ShortGang, listed: StoredPod[], now: Instant): ShortGang | undefined {
  if (hasEnded(short, now)) return undefined;
  const staying = listed.filter((pod) => !isLeaving(pod));
  if (staying.length === 0) {
    const isStopping = listed.some(({ terminating, phase }) => terminating && phase === 'Running');
    return isStopping ? short : { ...short, emptySince: short.emptySince ?? now };
  }
  const members = new Set(short.members);
  const replacements = listed.filter(
    ({ uid, phase, terminating, createdAt = now }) =>
      !members.has(uid) && !terminating && (phase === 'Running' || (phase === 'Succeeded' && createdAt >= short.since)),
  );
  const isWholeAgain = replacements.length >= short.evicted.length && staying.every(({ phase }) => phase === 'Running');
  return isWholeAgain ? undefined : { ...short, emptySince: undefined };
}

/** The entry for a spell that is over. For one that still lasts, it says what is lost so far. */
export function shortGangNotice(short: ShortGang, now: Instant): Notice {
  const { gang, since, cause, gpus } = short;
  const until = hasEnded(short, now) ? (short.emptySince ?? now) : now;
  const ending = hasEnded(short, now) ? 'has no pod left' : 'is whole again';
  const vacated = Object.entries(short.vacated).map(([node, each]) => ({
    node,
    gpus: each.gpus,
    since: formatTime(each.since),
  }));
  return {
    type: 'GangStalled',
    object: gang,
    message: `${ending}, after ${formatDuration(until - since)} in which its ${gpus} GPUs did no work`,
    detail: { gang, cause, gpus, since: formatTime(since), until: formatTime(until), vacated },
  };
}
