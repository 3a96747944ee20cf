// Which of several Drovers acts on a cluster.
import type { Controls } from '../model/controls.ts';
import { GRANT_THE_LEASE, type Identity, type Leadership, type Lease } from '../model/leadership.ts';
import { type Instant, minutes, seconds } from '../model/time.ts';

export const LEASE_SECONDS = 45;
/** From sending a renewal. The rest of the Lease is for a last live check (2 s) and the call that follows it (10 s). */
const ACT_FOR = seconds(30);
/** How far another Drover's clock may be behind before its renewals look long past. */
const CLOCK_SKEW = minutes(5);

/** Whether the Lease keeps this Drover from writing to the cluster. A table that knows of no Lease is not kept. */
export function isStandingBy({ leadership }: Pick<Controls, 'leadership'>, now: Instant): boolean {
  return !!leadership && now >= (leadership.until ?? 0);
}

/** Who else has the Lease in its name. */
export function otherHolder(
  me: Identity,
  lease: Lease | undefined,
  known: Leadership | undefined,
  now: Instant,
): Leadership['other'] {
  if (!lease?.holder || lease.released || lease.holder.id === me.id) return undefined;
  const { holder, resourceVersion, renewedAt = now, durationSeconds } = lease;
  if (known?.other?.resourceVersion === resourceVersion) return known.other;
  // As in client-go, it lasts from when this version was first seen, so the two clocks need not agree.
  const expiresAt = Math.min(now, renewedAt + CLOCK_SKEW) + seconds(durationSeconds);
  return { ...holder, resourceVersion, expiresAt };
}

/** The name of the other Drover that acts on the cluster, if one does. */
export const rivalOf = (leadership: Leadership | undefined, now: Instant): string | undefined =>
  leadership?.other && now < leadership.other.expiresAt ? leadership.other.name : undefined;

/** After a write of the Lease that was sent at `sentAt`. `lease` is what it replaced. */
export function afterClaim(
  me: Identity,
  lease: Lease | undefined,
  known: Leadership | undefined,
  sentAt: Instant,
): Leadership {
  const from = lease?.holder?.id === me.id ? undefined : lease?.holder?.name;
  return { until: sentAt + ACT_FOR, tookOver: from === undefined ? known?.tookOver : { from, at: sentAt } };
}

/** Why a Drover that is standing by does not hold the Lease. */
export function describeStandby(leadership: Leadership | undefined, now: Instant): string {
  const rival = rivalOf(leadership, now);
  if (rival) return `${rival} holds the Lease`;
  if (leadership?.forbidden) return `it has no right to the Lease; ${GRANT_THE_LEASE}`;
  return leadership?.error ? `it cannot get the Lease: ${leadership.error}` : 'it does not hold the Lease';
}
