import { setMaxListeners } from 'node:events';
import { messageOf } from '../../model/errors.ts';
import { KINDS } from '../../model/kinds.ts';
import { seconds } from '../../model/time.ts';
import { leaseHolder, takeLease } from '../../projection/lease.ts';
import type { ClusterPorts } from '../ports.ts';
import { follow } from './follow.ts';
import { Follower } from './follower.ts';
import { startKeepingLease } from './leadership.ts';
import { relistDue } from './list.ts';

/** Left for the writes that are under way when the invocation stops. */
const STOP_MARGIN = seconds(15);
const FINISH_WITHIN = seconds(10);
const LEASE_POLL = seconds(3);

export interface Invocation {
  id: string;
  remainingMs: number;
  /** Asks for an early, clean stop. */
  signal?: AbortSignal;
}

/**
 * Follows every kind until a newer invocation takes the lease or time runs short. The two overlap for a moment, which
 * leaves no gap and does no harm: the lease only saves work, and each write carries its own condition.
 */
export async function watchCluster(ports: ClusterPorts, { id, remainingMs, signal }: Invocation): Promise<void> {
  const { table, clock } = ports;
  const startedAt = clock.now();
  // First, so that nothing in a new table is acted on before the Lease has been asked for.
  const keepLease = ports.identity && (await startKeepingLease(ports, ports.identity));
  if (!(await takeLease(table, { id, startedAt }, clock))) return;

  const ending = new AbortController();
  const stop = AbortSignal.any(signal ? [signal, ending.signal] : [ending.signal]);
  setMaxListeners(0, stop);

  const takenOver = KINDS.map((kind) => Follower.takeOver(ports, kind, stop));
  const following = takenOver.map((follower) => follower.then(follow));
  const relisting = Promise.all(takenOver).then((all) => relistDue(all, clock, stop));
  void Promise.allSettled(following).then(() => ending.abort());
  const followers = Promise.allSettled([...following, relisting, keepLease?.(stop)]);
  const left = () => startedAt + remainingMs - STOP_MARGIN - clock.now();
  while (left() > 0) {
    await clock.sleep(Math.min(LEASE_POLL, left()), stop);
    if (stop.aborted) break;
    const holder = await leaseHolder(table).catch((error) =>
      ports.log.warn(`cannot read the lease: ${messageOf(error)}`),
    );
    if (holder && holder !== id) break;
  }
  ending.abort();

  // A call to a server that does not answer is left behind: it must not run the invocation into its timeout.
  const patience = new AbortController();
  const results = await Promise.race([followers, clock.sleep(FINISH_WITHIN, patience.signal)]);
  patience.abort();
  for (const result of results ?? []) if (result.status === 'rejected') throw result.reason;
}
