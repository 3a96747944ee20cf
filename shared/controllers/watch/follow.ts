import type { WatchEvent } from '../../cluster/cluster.ts';
import { hasStatus, UnreachableError } from '../../cluster/errors.ts';
import { isCatchingUp } from '../../engine/freshness.ts';
import { chunks } from '../../model/collections.ts';
import { messageOf } from '../../model/errors.ts';
import { backOff, formatDuration, type Instant, seconds } from '../../model/time.ts';
import { lastSpoiledEpoch } from '../../projection/checkpoints.ts';
import { positionOf } from '../../projection/position.ts';
import { type Follower, SupersededError } from './follower.ts';
import { beginListing, continueListing } from './list.ts';

/** The server ends each watch after this long. An idle kind sends nothing else, so that is its sign of life. */
const WATCH_SECONDS = 45;
/** After a failure, so that a recovery shows soon. */
const TRIAL_SECONDS = 5;
const SILENCE = seconds(WATCH_SECONDS + 5);
const CHANGES_AT_ONCE = 200;
/** How soon a kind is noticed that the cluster has begun to serve. */
const DISCOVER_EVERY = seconds(10);
const LONGEST_ERROR = 1000;

async function storeEvents(follower: Follower, events: WatchEvent[], heardAt: Instant): Promise<void> {
  const { wrote } = await follower.apply(events);
  const { checkpoint } = follower;
  const resourceVersion = events.at(-1)?.object.metadata.resourceVersion ?? checkpoint.resourceVersion;
  // An open listing has writes still to make at earlier positions.
  const confirmed = checkpoint.listing ? checkpoint.confirmed : positionOf(checkpoint.epoch, resourceVersion);
  const reached = { resourceVersion, confirmed, heardAt, failure: undefined };
  if (wrote || checkpoint.failure) await follower.save(reached);
  else follower.checkpoint = { ...checkpoint, ...reached };
}

/** Follows one watch request to its end. It throws if the connection fell silent or was closed at once. */
async function streamChanges(follower: Follower): Promise<void> {
  const { ports, kind, signal } = follower;
  const { clock } = ports;
  const startedAt = clock.now();
  const request = new AbortController();
  const stop = () => request.abort();
  signal.addEventListener('abort', stop);
  if (signal.aborted) stop();

  let waitingSince: number | undefined = startedAt;
  let heard = false;
  const watchdog = (async () => {
    const left = () => (waitingSince ?? clock.now()) + SILENCE - clock.now();
    while (!request.signal.aborted && left() > 0) await clock.sleep(left(), request.signal);
    stop();
  })();

  try {
    const { resourceVersion: from, failure } = follower.checkpoint;
    const timeoutSeconds = failure ? TRIAL_SECONDS : WATCH_SECONDS;
    const options = { resourceVersion: from, timeoutSeconds, signal: request.signal };
    for await (const arrived of ports.cluster.watch(kind, options)) {
      const heardAt = clock.now();
      [waitingSince, heard] = [undefined, true];
      for (const events of chunks(arrived, CHANGES_AT_ONCE)) {
        if (signal.aborted) return;
        await follower.inTurn(storeEvents, follower, events, heardAt);
      }
      waitingSince = clock.now();
    }
    if (signal.aborted) return;
    if (request.signal.aborted) throw new UnreachableError(`the connection was silent for ${SILENCE / 1000} s`);
    if (!heard && clock.now() - startedAt < seconds(1))
      throw new UnreachableError('the server closed the watch at once');
    await follower.inTurn(async () => {
      await follower.digest?.save(ports.table);
      await follower.save({ heardAt: clock.now(), failure: undefined });
    });
  } finally {
    stop();
    signal.removeEventListener('abort', stop);
    await watchdog;
  }
}

async function mustList({ ports, kind, checkpoint }: Follower, apiVersion: string | undefined): Promise<boolean> {
  const { epoch, listing, listedAt, resourceVersion } = checkpoint;
  if (apiVersion !== checkpoint.apiVersion) return true;
  // A first page fetched again would be of another snapshot than the one that was being stored.
  if (isCatchingUp(checkpoint)) return listing?.pages === 0;
  if (listedAt === undefined) return true;
  if (!apiVersion) return false;
  const [spoiled, page] = await Promise.all([
    lastSpoiledEpoch(ports.table, kind),
    ports.cluster.list(kind, { limit: 1 }),
  ]);
  // A watch from a version that the server has not reached, as after a restored etcd, just stays silent.
  const rewound = positionOf(0, page.resourceVersion) < positionOf(0, resourceVersion);
  if (rewound)
    ports.log.warn(`listing ${kind} again: the server is at ${page.resourceVersion}, before ${resourceVersion}`);
  return rewound || spoiled >= epoch;
}

/** One round: finds the served version, lists if need be, and follows one watch request. */
async function round(follower: Follower, expiry: { pending: boolean }): Promise<void> {
  const { ports, kind, signal } = follower;
  const apiVersion = await ports.cluster.discover(kind);
  if (expiry.pending || (await mustList(follower, apiVersion)))
    await follower.inTurn(() => beginListing(follower, apiVersion));
  expiry.pending = false;
  if (isCatchingUp(follower.checkpoint)) await continueListing(follower);
  if (signal.aborted) return;
  if (apiVersion) return streamChanges(follower);
  const now = ports.clock.now();
  const { heardAt = 0, failure } = follower.checkpoint;
  if (failure || now - heardAt >= seconds(45))
    await follower.inTurn(() => follower.save({ heardAt: now, failure: undefined }));
  await ports.clock.sleep(DISCOVER_EVERY, signal);
}

/** Leaves the error for `status`. The table may be what is failing, and then the log has to do. */
async function noteFailure(follower: Follower, message: string): Promise<void> {
  const error = message.slice(0, LONGEST_ERROR);
  const { failure } = follower.checkpoint;
  if (failure?.error === error) return;
  const since = failure?.since ?? follower.ports.clock.now();
  await follower.inTurn(() => follower.save({ failure: { error, since } })).catch(() => {});
}

/** Keeps one kind's projection current until the signal aborts or a newer invocation takes the kind over. */
export async function follow(follower: Follower): Promise<void> {
  const { ports, kind, signal } = follower;
  let failures = 0;
  /** The server has forgotten the checkpoint's version or token, and no listing has begun since. */
  const expiry = { pending: false };
  while (!signal.aborted) {
    const { heardAt } = follower.checkpoint;
    try {
      await round(follower, expiry);
      failures = 0;
    } catch (error) {
      if (error instanceof SupersededError || signal.aborted) return;
      const expired = hasStatus(error, 410);
      // A listing alone is no progress: a server that expires every watch must not be listed in a tight loop.
      const progressed =
        follower.checkpoint.heardAt !== heardAt && follower.checkpoint.heardAt !== follower.checkpoint.listedAt;
      failures = progressed ? 1 : failures + 1;
      expiry.pending ||= expired;
      if (expired && failures === 1) continue;
      const wait = backOff(failures, 250, seconds(15));
      const soon = wait < 1000 ? '' : ` in ${formatDuration(wait)}`;
      ports.log.warn(`cannot follow ${kind}, trying again${soon}: ${messageOf(error)}`);
      await noteFailure(follower, messageOf(error));
      await ports.clock.sleep(wait, signal);
    }
  }
}
