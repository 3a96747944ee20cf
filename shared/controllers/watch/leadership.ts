// Keeps the Lease while the policy enforces, and keeps the table's word on it true.
import { hasStatus } from '../../cluster/errors.ts';
import { claimLease, readLease, releaseLease } from '../../cluster/lease.ts';
import {
  afterClaim,
  describeStandby,
  isStandingBy,
  LEASE_SECONDS,
  otherHolder,
  rivalOf,
} from '../../engine/leadership.ts';
import { sameData } from '../../model/collections.ts';
import { messageOf } from '../../model/errors.ts';
import { GRANT_THE_LEASE, type Identity, type Leadership } from '../../model/leadership.ts';
import type { Policy } from '../../model/policy.ts';
import { seconds } from '../../model/time.ts';
import { leadershipItem, loadControls } from '../../projection/controls.ts';
import { notify, publishClusterEvents } from '../notify.ts';
import type { ClusterPorts } from '../ports.ts';

const RENEW_EVERY = seconds(10);
/** While it does not act: how soon it notices a free Lease, or a policy that enforces. */
const LOOK_EVERY = seconds(2);

/** One read of the Lease, and a write if it is wanted and free. */
async function contend(
  { cluster, clock }: ClusterPorts,
  me: Identity,
  stored: Leadership | undefined,
  wanted: boolean,
) {
  let known = stored;
  try {
    const lease = await readLease(cluster);
    const seen = { other: otherHolder(me, lease, known, clock.now()), tookOver: known?.tookOver };
    if (!wanted || rivalOf(seen, clock.now())) return seen;
    if (seen.other) known = seen;
    const sentAt = clock.now();
    await claimLease(cluster, lease, { ...me, durationSeconds: LEASE_SECONDS }, sentAt);
    return afterClaim(me, lease, known, sentAt);
  } catch (error) {
    // Another Drover, or another invocation of this one, wrote first. The next read shows which.
    if (hasStatus(error, 409)) return { ...known };
    // A failure takes nothing away that was known: a holder's time just runs out.
    return { ...known, error: messageOf(error).slice(0, 500), forbidden: hasStatus(error, 403) || undefined };
  }
}

async function report(ports: ClusterPorts, policy: Policy, before: Leadership | undefined, after: Leadership) {
  const { log, clock } = ports;
  const say = (message: string) => notify(ports, policy, [{ type: 'ControlChanged', object: 'drover', message }]);
  const rival = rivalOf(after, clock.now());
  if (after.tookOver && !sameData(after.tookOver, before?.tookOver))
    await say(`took over from ${after.tookOver.from}; its pauses, breaker and history did not carry over`);
  if (policy.mode === 'observe') return;
  if (rival && after.other?.id !== before?.other?.id)
    await say(`standing by, and writing nothing to the cluster: ${describeStandby(after, clock.now())}`);
  if (after.error && !before?.error)
    log.warn(`cannot keep the Lease, trying again: ${after.error}${after.forbidden ? `; ${GRANT_THE_LEASE}` : ''}`);
}

/** For a Drover that has stopped acting. It needs no table. */
export async function releaseOwnLease({ cluster, log }: Pick<ClusterPorts, 'cluster' | 'log'>, me: Identity) {
  try {
    const lease = await readLease(cluster);
    if (lease?.holder?.id === me.id && !lease.released) await releaseLease(cluster, lease);
  } catch (error) {
    log.warn(`cannot release the Lease, which will expire instead: ${messageOf(error)}`);
  }
}

/** Gives the Lease up. The table says so first, and that write also spoils any renewal that is under way. */
export async function stepDown(ports: Pick<ClusterPorts, 'table' | 'cluster' | 'log'>, me: Identity): Promise<void> {
  const { before } = await leadershipItem.update(ports.table, 'leadership', (known) =>
    known?.until === undefined ? known : { tookOver: known.tookOver },
  );
  if (before?.until !== undefined) await releaseOwnLease(ports, me);
}

/** Ends the table's leave to act. A Drover that could not write may have released the Lease without saying so there. */
export async function distrustLease({ table, clock }: ClusterPorts): Promise<void> {
  await leadershipItem.update(table, 'leadership', (known) =>
    known?.until === undefined ? known : { ...known, until: Math.min(known.until, clock.now()) },
  );
}

/** One round, for a policy. `changed`: it has begun or ceased to stand by, so everything must be decided again. */
export async function tendLease(ports: ClusterPorts, me: Identity, policy: Policy) {
  const { table, clock } = ports;
  const wanted = policy.mode === 'enforce';
  const was = await leadershipItem.read(table, 'leadership');
  if (!wanted && was.data?.until !== undefined) {
    // An action that was checked under the last policy may still be on its way.
    await clock.sleep(LOOK_EVERY);
    await stepDown(ports, me);
    return { changed: false, settled: false };
  }
  // A Drover that cannot store a renewal cannot act, and must not keep the Lease from one that can. So it tries a write first.
  const lapsed = wanted && isStandingBy({ leadership: was.data }, clock.now()) && !rivalOf(was.data, clock.now());
  const current = lapsed ? await leadershipItem.replace(table, was, was.data) : was;
  if (!current) return { changed: false, settled: false };
  const leadership: Leadership = await contend(ports, me, was.data, wanted);
  const settled = wanted && (leadership.until ?? 0) > (was.data?.until ?? 0);
  if (sameData(leadership, was.data)) return { changed: false, settled };
  if (!(await leadershipItem.replace(table, current, leadership))) return { changed: false, settled: false };
  const changed = isStandingBy({ leadership: was.data }, clock.now()) !== isStandingBy({ leadership }, clock.now());
  await report(ports, policy, was.data, leadership);
  return { changed: wanted && changed, settled };
}

/** Makes a first round, and gives the function that makes the others until its signal aborts. */
export async function startKeepingLease(ports: ClusterPorts, me: Identity) {
  const { table, clock, log } = ports;
  let lookAt = -Infinity;
  /** Returns how long to wait. */
  async function round(): Promise<number> {
    const { policy } = await loadControls(table);
    if (policy.mode === 'observe' && clock.now() < lookAt) return LOOK_EVERY;
    lookAt = clock.now() + RENEW_EVERY;
    const { changed, settled } = await tendLease(ports, me, policy);
    if (changed) await publishClusterEvents(ports, [{ type: 'PolicyChanged', detail: {} }]);
    return settled ? RENEW_EVERY : LOOK_EVERY;
  }
  let wait = await round();
  return async (signal: AbortSignal): Promise<void> => {
    for (await clock.sleep(wait, signal); !signal.aborted; await clock.sleep(wait, signal)) {
      wait = await round().catch((error) => {
        log.warn(`cannot keep the Lease, trying again: ${messageOf(error)}`);
        return LOOK_EVERY;
      });
    }
  };
}
