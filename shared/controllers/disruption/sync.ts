import { decideEviction, warningOf } from '../../engine/disruption/record.ts';
import type { PodsView } from '../../engine/fleet-view.ts';
import { isLeaving } from '../../engine/kube/pods.ts';
import { chunks, groupBy, unique, uniqueData } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import type { Controls } from '../../model/controls.ts';
import { type EvictionRecord, ruleNameOf } from '../../model/eviction.ts';
import { type Key, keyOf } from '../../model/kinds.ts';
import type { Policy } from '../../model/policy.ts';
import { seconds } from '../../model/time.ts';
import { idOf } from '../../projection/collection.ts';
import { evictionRecords } from '../../projection/evictions.ts';
import { loadObjects } from '../../projection/objects.ts';
import type { Versioned } from '../../projection/table.ts';
import { loadViewOfPods } from '../load-view.ts';
import { openJournal } from '../notify.ts';
import type { Ports } from '../ports.ts';
import { QUEUE_HORIZON } from '../timers.ts';

const PODS_PER_MESSAGE = 32;
/** How early Scheduler is to fire: it can be a minute late, and beyond the horizon this is never in the past. */
const SCHEDULER_LEAD = seconds(90);

/** Names the cause and not the pod, so that one schedule serves all the pods that share it. */
function deadlineMessage({ at, causes: [{ source, driver, pool }] }: EvictionRecord) {
  const rule = ruleNameOf(source);
  return { type: 'deadline', cause: rule === undefined ? { driver, pool } : { rule }, at } as const;
}

/** Has `evict` woken for each record at the time that it asks for. */
export async function scheduleWakeups(ports: Ports, records: EvictionRecord[], horizon = QUEUE_HORIZON): Promise<void> {
  const now = ports.clock.now();
  const wakes = records.flatMap((record) => (record.wakeAt === undefined ? [] : [{ record, at: record.wakeAt }]));
  const near = wakes.filter(({ at }) => at - now <= horizon).map(({ record, at }) => ({ pod: keyOf(record), at }));
  const far = wakes.filter(({ at }) => at - now > horizon).map(({ record }) => deadlineMessage(record));

  const messages = [...groupBy(near, ({ at }) => Math.max(at, now))].flatMap(([at, group]) =>
    chunks(group, PODS_PER_MESSAGE).map((pods) => ({ body: { type: 'pods', pods } as const, at })),
  );
  await ports.queue.send('evict', messages);
  await mapLimited(uniqueData(far), 8, (body) => ports.scheduler.schedule('evict', body, body.at - SCHEDULER_LEAD));
}

/** A pod's open eviction, as it is now stored, with what it was decided from. */
export interface Decided {
  stored: Versioned<EvictionRecord>;
  record: EvictionRecord;
  view: PodsView;
  changed: boolean;
}

interface DecideOptions {
  /** For the first round, in place of a read of its own. */
  readControls?(): Promise<Controls>;
  /** Gets the open evictions as soon as they are stored, so that a pod which is due does not wait for the history. */
  wake?(records: EvictionRecord[]): Promise<void>;
}

/** Decides, from the projection, whether and when each pod is evicted, and stores that. Returns the open evictions. */
export async function decideEvictions(
  ports: Ports,
  keys: readonly Key[],
  { readControls, wake }: DecideOptions = {},
): Promise<Decided[]> {
  const { table, clock } = ports;
  const decided = new Map<Key, Decided>();
  for (const batch of chunks(unique(keys), 100)) {
    const journal = openJournal(ports);
    const toWarn = new Set<Key>();
    let policy: Policy | undefined;
    let waking: Promise<void> | undefined;
    try {
      await evictionRecords.revise(table, await evictionRecords.readAll(table, batch), {
        async load(ids, again) {
          const pods = await loadObjects(table, 'Pod', ids);
          const holders = [...pods.values()].filter((pod) => pod.claims.length > 0 && !isLeaving(pod));
          const view =
            holders.length > 0
              ? await loadViewOfPods(table, holders, { readControls: again ? undefined : readControls })
              : undefined;
          policy = view?.controls.policy ?? policy;
          const now = clock.now();
          return (key, record) => ({ ...decideEviction(record, pods.get(key), view, now), view });
        },
        stored({ data: record, notices, view }, _, stored, changed) {
          const key = idOf(stored);
          if (record && view)
            decided.set(key, { stored, record, view, changed: changed || !!decided.get(key)?.changed });
          else decided.delete(key);
          if (view) notices.forEach(journal.note);
          if (record && view && notices.length > 0 && warningOf(record, view.controls, clock.now())) toWarn.add(key);
        },
      });
      waking = wake?.(batch.flatMap((key) => decided.get(key)?.record ?? []));
    } finally {
      await Promise.all([waking, policy && journal.close(policy)]);
    }
    if (toWarn.size > 0) await ports.queue.send('fan-out', [{ body: { type: 'warn', pods: [...toWarn] } }]);
  }
  return [...decided.values()];
}

/**
 * Decides again for these pods and sets their timers. It sets them even if nothing changed, since whoever stored the
 * decision may have died before doing so; `evict` drops the timers that turn out to be spare.
 */
export async function syncEvictions(ports: Ports, pods: readonly Key[], horizon?: number): Promise<void> {
  await decideEvictions(ports, pods, { wake: (records) => scheduleWakeups(ports, records, horizon) });
}
