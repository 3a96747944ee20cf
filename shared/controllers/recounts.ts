import type { Total } from '../model/messages.ts';
import { type Instant, seconds } from '../model/time.ts';
import { recountSchedules } from '../projection/recounts.ts';
import type { Ports } from './ports.ts';
import { QUEUE_HORIZON } from './timers.ts';

export const SPACING = seconds(5);
const URGENT_SPACING = 250;
/** A recount that is this late is taken for lost. */
const PATIENCE = seconds(30);

const send = (ports: Ports, type: 'count' | 'remind', total: Total, at: Instant) =>
  ports.queue.send('recount', [{ body: { type, total }, at }]);

/**
 * Asks for a recount that will see every row written before this call. Many requests make one recount.
 * `resend` is for `reconcile`, which must not count on the message of one that is already wanted.
 * `urgent` is for a repair that has become due, whose node takes new pods until it has a slot.
 */
export async function requestRecount(
  ports: Ports,
  total: Total,
  { resend = false, urgent = false } = {},
): Promise<void> {
  const now = ports.clock.now();
  const { before, after } = await recountSchedules.update(ports.table, total, (stored) => {
    const startedAt = Math.min(now, stored?.startedAt ?? 0);
    const dueAt = Math.max(now, startedAt + (urgent ? URGENT_SPACING : SPACING));
    const wanted = stored?.dueAt !== undefined && Math.abs(now - stored.dueAt) < PATIENCE ? stored.dueAt : undefined;
    return wanted !== undefined && (!urgent || wanted <= dueAt) ? stored : { startedAt, dueAt };
  });
  if (resend || after !== before) await send(ports, 'count', total, after?.dueAt ?? now);
}

export const isRecountWanted = async ({ table }: Ports, total: Total): Promise<boolean> =>
  (await recountSchedules.read(table, total)).data?.dueAt !== undefined;

/** Asks for a recount at a time. One that is further off is left to a later recount, which `reconcile` sees to. */
export async function remindRecount(ports: Ports, total: Total, at: Instant): Promise<void> {
  if (at - ports.clock.now() <= QUEUE_HORIZON + PATIENCE) await send(ports, 'remind', total, at);
}

/** Runs a recount if one is wanted and due. Two can still overlap, so `count` stores its result on a condition. */
export async function runRecount(ports: Ports, total: Total, count: () => Promise<void>): Promise<void> {
  const now = ports.clock.now();
  const { before, after } = await recountSchedules.update(ports.table, total, (stored) =>
    stored?.dueAt !== undefined && stored.dueAt <= now ? { startedAt: now } : stored,
  );
  if (after === before) {
    if (after?.dueAt !== undefined) await send(ports, 'count', total, after.dueAt);
    return;
  }
  try {
    await count();
  } catch (error) {
    // The request is used up, so the message would find nothing to do when it came again.
    await requestRecount(ports, total);
    throw error;
  }
}
