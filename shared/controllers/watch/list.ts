import { hasStatus } from '../../cluster/errors.ts';
import { isCatchingUp } from '../../engine/freshness.ts';
import type { Checkpoint, Listing } from '../../model/checkpoint.ts';
import { sortBy } from '../../model/collections.ts';
import { messageOf } from '../../model/errors.ts';
import { type Clock, hours, type Instant, seconds } from '../../model/time.ts';
import { positionOf } from '../../projection/position.ts';
import { ALL_SHARDS } from '../../projection/shards.ts';
import { forgetSeen, noteSeen, openSweep } from '../../projection/sweep.ts';
import { type Follower, SupersededError } from './follower.ts';

const PAGE_SIZE = 500;
/** A sweep that is quicker than this is not worth a checkpoint. */
const SAVE_EVERY = seconds(2);
/** A routine listing mends whatever a watch has missed without saying so. */
const RELIST_EVERY = hours(1);
/** By then the invocation before has made its last write. */
const SETTLE = seconds(5);

/** Opens an epoch: from here on, no write from an earlier one can replace what the listing stores. */
export function beginListing(follower: Follower, apiVersion: string | undefined, routine?: true): Promise<void> {
  return follower.save({ epoch: follower.checkpoint.epoch + 1, apiVersion, listing: { routine, pages: 0 } });
}

/** Takes a step of a listing, unless a later one has begun. Gives whether to go on. */
type Turn = (step: () => Promise<void>) => Promise<boolean>;

async function listPages(follower: Follower, opened: Listing, inTurn: Turn): Promise<Listing | undefined> {
  const { ports, kind } = follower;
  const { epoch, apiVersion } = follower.checkpoint;
  let listing = opened;
  while (listing.pages === 0 || listing.continue) {
    const { routine, pages } = listing;
    // A kind that is not served is a kind with no objects.
    const { items, resourceVersion, ...page } = apiVersion
      ? await ports.cluster.list(kind, { limit: PAGE_SIZE, continue: listing.continue })
      : { items: [], resourceVersion: '0', continue: undefined };
    listing = { routine, pages: pages + 1, continue: page.continue, resourceVersion };
    const stored = await inTurn(async () => {
      const events = items.map((object) => ({ type: 'ADDED', object }) as const);
      const { keys } = await follower.apply(events, positionOf(epoch, resourceVersion));
      await noteSeen(ports.table, kind, epoch, pages, keys);
      await follower.save(routine ? { listing } : { listing, resourceVersion });
    });
    if (!stored) return undefined;
  }
  return listing;
}

async function sweepShards(follower: Follower, listing: Listing, inTurn: Turn): Promise<void> {
  const { ports, kind, checkpoint } = follower;
  const { table, clock } = ports;
  const { epoch, confirmed, listedAt, apiVersion } = checkpoint;
  const position = positionOf(epoch, listing.resourceVersion ?? checkpoint.resourceVersion);
  let savedAt = clock.now();
  const sweep = await openSweep(table, follower.store.bind(follower), { ...listing, kind, epoch, position, confirmed });
  for (const shard of ALL_SHARDS.slice(listing.swept)) {
    const swept = await inTurn(async () => {
      await sweep(shard, clock.now());
      if (clock.now() - savedAt < SAVE_EVERY) return;
      await follower.save({ listing: { ...listing, swept: shard + 1 } });
      savedAt = clock.now();
    });
    if (!swept) return;
  }
  await inTurn(async () => {
    const now = clock.now();
    const reached = positionOf(epoch, follower.checkpoint.resourceVersion);
    await follower.save({
      listing: undefined,
      confirmed: reached,
      listedAt: now,
      ...(!listing.routine && { heardAt: now }),
    });
    await forgetSeen(table, kind, epoch);
    if (listedAt === undefined && apiVersion) ports.log.info(`watching ${kind} (${apiVersion})`);
  });
}

/** Carries an open listing as far as this invocation can; the checkpoint lets the next one go on from there. */
export async function continueListing(follower: Follower): Promise<void> {
  const { epoch, listing } = follower.checkpoint;
  const inTurn: Turn = (step) =>
    follower.inTurn(async () => {
      if (follower.checkpoint.epoch !== epoch) return false;
      await step();
      return !follower.signal.aborted;
    });
  const listed = listing && !follower.signal.aborted && (await listPages(follower, listing, inTurn));
  if (listed) await sweepShards(follower, listed, inTurn);
}

function isDue(checkpoint: Checkpoint, now: Instant): boolean {
  const { listing, listedAt } = checkpoint;
  if (listedAt === undefined || isCatchingUp(checkpoint)) return false;
  // After the clock was set back, the last listing seems to lie in the future.
  return !!listing || Math.abs(now - listedAt) >= RELIST_EVERY;
}

async function relist(follower: Follower, afresh = false): Promise<void> {
  const due = await follower.inTurn(async () => {
    const { checkpoint, ports, signal } = follower;
    if (signal.aborted || !isDue(checkpoint, ports.clock.now())) return false;
    if (afresh || !checkpoint.listing?.pages) await beginListing(follower, checkpoint.apiVersion, true);
    return true;
  });
  if (!due) return;
  await continueListing(follower).catch((error) => {
    if (afresh || !hasStatus(error, 410)) throw error;
    return relist(follower, true);
  });
}

/** Lists one kind at a time, so that a small function has memory and time left for the watches, which go on. */
export async function relistDue(followers: Follower[], clock: Clock, signal: AbortSignal): Promise<void> {
  await clock.sleep(SETTLE, signal);
  // A listing that is open comes first, since its token expires.
  for (const follower of sortBy(followers, ({ checkpoint }) => [!checkpoint.listing])) {
    try {
      await relist(follower);
    } catch (error) {
      if (error instanceof SupersededError || signal.aborted) return;
      follower.ports.log.warn(`cannot list ${follower.kind} again, and will retry: ${messageOf(error)}`);
    }
  }
}
