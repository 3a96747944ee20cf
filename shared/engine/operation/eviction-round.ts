// What is stored and reported after a node has tried to evict its pods.
import { type Blocker, describeBlocker } from '../../model/blocker.ts';
import { sameData, unique } from '../../model/collections.ts';
import { type NodeRow, withOperation } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import type { DrainRecord } from '../../model/operation.ts';
import type { RequestSource } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { type Disruption, removedNotice } from '../disruption/disruption.ts';

export interface EvictionRound {
  source: RequestSource;
  /** The UIDs of all the pods that were to be evicted. */
  asked: string[];
  /** The evictions that the API server accepted. */
  evicted: Disruption[];
  refusal?: DrainRecord['refusal'];
  /** False if fresh reads cancelled some of the evictions. */
  confirmed: boolean;
}

export function afterRound(row: NodeRow | undefined, { source, asked, evicted, refusal, confirmed }: EvictionRound) {
  const next = withOperation(row, source, ({ drain, phase }) => {
    const uids = unique([...(drain.evicted ?? []), ...evicted.map(({ uid }) => uid)]);
    const blocker: Blocker | undefined = refusal && { code: 'eviction-refused', ...refusal };
    return {
      drain: {
        ...drain,
        recorded: asked,
        evicted: uids.length > 0 ? uids : undefined,
        refusal: refusal ?? (confirmed ? undefined : drain.refusal),
      },
      ...(blocker && phase.kind === 'draining' && { blocker, reason: describeBlocker(blocker) }),
    };
  });
  return sameData(next, row) ? row : next;
}

/** The notices that no other step has written. `known` is the record as it was stored before this round ended. */
export function roundNotices(
  node: string,
  round: EvictionRound,
  known: DrainRecord | undefined,
  now: Instant,
): Notice[] {
  const { source, evicted, refusal } = round;
  const notices = evicted.filter(({ uid }) => !known?.evicted?.includes(uid)).map((each) => removedNotice(each, now));
  if (!refusal || sameData(refusal, known?.refusal)) return notices;
  const message = `${source.kind === 'repair' ? 'repair' : source.name}: pod ${refusal.pod} cannot be evicted, will retry: ${refusal.by}`;
  const related = [`pod/${refusal.pod}`, `${source.kind}/${source.name}`];
  return [...notices, { type: 'EvictionBlocked', object: `node/${node}`, related, message }];
}
