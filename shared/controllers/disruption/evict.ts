import pLimit from 'p-limit';
import { type Disruption, removedNotice } from '../../engine/disruption/disruption.ts';
import {
  afterAttempt,
  attemptFor,
  beginAttempt,
  isProvisional,
  outcomeNotice,
} from '../../engine/disruption/record.ts';
import { mapLimited } from '../../model/concurrency.ts';
import type { EvictionRecord } from '../../model/eviction.ts';
import { type Key, keyOf } from '../../model/kinds.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { evictionRecords } from '../../projection/evictions.ts';
import type { ClusterPorts } from '../ports.ts';
import { attempt, type EvictionBatch } from './attempt.ts';
import { passBreaker } from './breaker.ts';
import { closeInvocation, currentControls, newInvocation } from './remove-pod.ts';
import { type Decided, decideEvictions, scheduleWakeups } from './sync.ts';

const PODS_AT_ONCE = 8;
/** So many pods in one message are part of a mass eviction, whose deletions need the API server more than its Events. */
const MASS = 16;
const EVENTS_WAIT = seconds(10);

async function putOffEvents({ ports: { clock, queue }, events }: EvictionBatch): Promise<void> {
  if (events.length < MASS) return;
  const at = clock.now();
  await queue.send('fan-out', [{ body: { type: 'events', events: [...events], at }, at: at + EVENTS_WAIT }]);
  events.length = 0;
}

function noteRemoval({ ports: { clock, metrics }, journal }: EvictionBatch, disruption: Disruption): void {
  const notice = removedNotice(disruption, clock.now());
  metrics.record('device_taint_eviction_controller_pod_deletions_total', 1);
  metrics.record('device_taint_eviction_controller_pod_deletion_duration_seconds', Number(notice.detail?.lateSeconds));
  journal.note(notice);
}

/** Claims an attempt if one is needed, makes it, and stores how it ended. Returns the record if it needs a wake-up. */
async function advance(
  invocation: EvictionBatch,
  decided: Decided,
  askedFor?: Instant,
): Promise<EvictionRecord | undefined> {
  const { table, clock } = invocation.ports;
  const { record, changed } = decided;
  const begunAt = clock.now();
  const task = attemptFor(record, begunAt);
  // This timer came early and is set again, unless the record has moved on to another, which has its own.
  if (!task) return changed || askedFor === record.wakeAt ? record : undefined;
  // Losing means that another consumer has the attempt, or that a handler has revised the record and set its timer.
  if (!(await evictionRecords.replace(table, decided.stored, beginAttempt(record, begunAt)))) return undefined;
  const outcome = await attempt(invocation, decided, task);
  // The pod's own change will remove the record, which saves a write.
  if (outcome.kind === 'removed') return void noteRemoval(invocation, outcome.disruption);

  const provisional = isProvisional(outcome, record, begunAt);
  const notice = !provisional && outcomeNotice(record, outcome, clock.now());
  if (notice) invocation.journal.note(notice);
  const { before, after } = await evictionRecords.update(table, keyOf(record), (stored) =>
    afterAttempt(stored, { before: record, begunAt }, outcome, clock.now()),
  );
  // Whatever reached the projection during the attempt may have left the record alone, so it is decided again.
  // A pod's going may even have been handled before its record was opened.
  if (before && (!after || provisional || after.state === 'done'))
    return (await decideEvictions(invocation.ports, [keyOf(before)]))[0]?.record;
  return after === before ? undefined : after;
}

/** Timers have gone off for these pods: decides again, and acts on those whose time has really come. */
export async function evictPods(ports: ClusterPorts, timers: { pod: Key; at: Instant }[]): Promise<void> {
  const askedFor = new Map(timers.map(({ pod, at }) => [pod, at]));
  const oneAtATime = pLimit(1);
  const invocation: EvictionBatch = {
    ...newInvocation(ports),
    // The breaker is one item: racing for it from within a batch would only multiply the writes.
    passBreaker: (controls, node) => oneAtATime(passBreaker, ports, controls, node),
  };
  const decided = await decideEvictions(ports, [...askedFor.keys()], {
    readControls: () => currentControls(invocation),
  });
  try {
    const next = await mapLimited(decided, PODS_AT_ONCE, (each) =>
      advance(invocation, each, askedFor.get(keyOf(each.record))),
    );
    const waiting = next.flatMap((record) => record ?? []);
    await scheduleWakeups(ports, waiting);
    await putOffEvents(invocation);
  } finally {
    if (decided[0]) await closeInvocation(invocation, decided[0].view.controls.policy);
  }
}
