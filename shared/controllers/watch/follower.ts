import pLimit from 'p-limit';
import type { WatchEvent } from '../../cluster/cluster.ts';
import { ruleWarning } from '../../engine/kube/device-taints.ts';
import type { Checkpoint } from '../../model/checkpoint.ts';
import { chunks } from '../../model/collections.ts';
import { messageOf } from '../../model/errors.ts';
import { type Kind, keyOf } from '../../model/kinds.ts';
import type { DeviceTaintRule } from '../../model/objects/devices.ts';
import { trim } from '../../model/objects/parse.ts';
import { applyChanges, type Change } from '../../projection/changes.ts';
import { checkpointItems, spoilEpoch } from '../../projection/checkpoints.ts';
import { Digest } from '../../projection/digest.ts';
import { fitsInItem } from '../../projection/dynamo-items.ts';
import { positionOf } from '../../projection/position.ts';
import { storedFormOf } from '../../projection/projected.ts';
import type { Versioned } from '../../projection/table.ts';
import { publishClusterEvents } from '../notify.ts';
import type { ClusterPorts } from '../ports.ts';

/** A newer invocation has taken the checkpoint over. */
export class SupersededError extends Error {
  override name = 'SupersededError';
}

/** The table or the bus objects to what was sent, so every replay would end alike and hold up the whole kind. */
const isRefusal = (error: unknown) =>
  error instanceof Error &&
  (['ItemTooLargeError', 'ValidationException'].includes(error.name) || error.message.includes('MalformedDetail'));

const UNLISTED: Checkpoint = { epoch: 0, resourceVersion: '', confirmed: '' };

/** One invocation's hold on one kind: its checkpoint, and the writes that move it on. */
export class Follower {
  /** Ahead of the stored one by the changes that altered nothing, which are cheaper to replay than to record. */
  checkpoint: Checkpoint;
  /** A watch and a listing take turns to store and to save. */
  readonly inTurn = pLimit(1);
  private wrote = false;

  private constructor(
    readonly ports: ClusterPorts,
    readonly kind: Kind,
    readonly signal: AbortSignal,
    private stored: Versioned<Checkpoint>,
    /** Only of Nodes, which report in every few minutes with nothing new. */
    readonly digest?: Digest,
  ) {
    this.checkpoint = stored.data ?? UNLISTED;
  }

  /** Rewrites the checkpoint, so that the next write of whoever held it before fails. */
  static async takeOver(ports: ClusterPorts, kind: Kind, signal: AbortSignal): Promise<Follower> {
    for (;;) {
      const was = await checkpointItems.read(ports.table, kind);
      const stored = await checkpointItems.replace(ports.table, was, was.data ?? UNLISTED);
      if (!stored) continue;
      const digest = kind === 'Node' ? await Digest.load(ports.table, kind, stored.data) : undefined;
      return new Follower(ports, kind, signal, stored, digest);
    }
  }

  /** @throws SupersededError */
  async save(changes: Partial<Checkpoint>): Promise<void> {
    const { table } = this.ports;
    const next = { ...this.checkpoint, ...changes };
    if (next.epoch !== this.checkpoint.epoch) this.digest?.clear();
    if (this.digest) next.digest = this.digest.vouch();
    const stored = await checkpointItems.replace(table, this.stored, next);
    if (stored) {
      [this.stored, this.checkpoint, this.wrote] = [stored, next, false];
      return;
    }
    // Within an epoch a tombstone stops a late write. But one that lands after a later listing's sweep may have
    // stored an object whose deletion nobody saw, and only another listing can find that out.
    const epoch = (await checkpointItems.read(table, this.kind)).data?.epoch ?? 0;
    if (this.wrote && epoch > this.checkpoint.epoch) await spoilEpoch(table, this.kind, epoch);
    throw new SupersededError(`another invocation now follows ${this.kind}`);
  }

  /** Stores and publishes what the server sent. Returns the keys of the objects that are kept, and whether it wrote. */
  async apply(events: WatchEvent[], listing?: string): Promise<{ keys: string[]; wrote: boolean }> {
    const changes = events.flatMap((event) => this.changeOf(event) ?? []);
    // While a listing is open, a change that alters nothing is written too.
    const news = this.digest && !this.checkpoint.listing ? this.digest.news(changes) : changes;
    const wrote = news.length > 0 && (await this.store(news, listing));
    return { keys: changes.flatMap(({ key, object }) => (object ? [key] : [])), wrote };
  }

  /** Returns whether it may have written. A batch that is refused is halved until the change at fault stands alone. */
  async store(changes: Change<Kind>[], listing?: string): Promise<boolean> {
    const { kind, ports } = this;
    const { confirmed, listing: open } = this.checkpoint;
    const batch = { kind, changes, confirmed, listing, besideListing: !!open && !listing, now: ports.clock.now() };
    try {
      if (!(await applyChanges(ports.table, (events) => publishClusterEvents(ports, events), batch, this.digest)))
        return false;
    } catch (error) {
      const [first] = changes;
      if (!first || !isRefusal(error)) throw error;
      if (changes.length > 1) {
        for (const half of chunks(changes, Math.ceil(changes.length / 2))) await this.store(half, listing);
      } else {
        this.warn(first.key, `a change cannot be stored or published, and is skipped: ${messageOf(error)}`);
        // Its earlier state must not go on counting.
        if (first.object) await this.store([{ ...first, object: undefined }], listing);
      }
    }
    this.wrote = true;
    return true;
  }

  private warn(key: string, message: string): void {
    this.ports.log.warn(message, { object: `${this.kind.toLowerCase()}/${key}` });
  }

  private changeOf({ type, object: raw }: WatchEvent): Change<Kind> | undefined {
    if (type === 'BOOKMARK') return undefined;
    const key = keyOf(raw.metadata);
    const position = positionOf(this.checkpoint.epoch, raw.metadata.resourceVersion ?? '');
    try {
      const object = storedFormOf(this.kind, trim(this.kind, raw));
      if (!object) return undefined;
      if (type === 'DELETED') return { key, position };
      if (!fitsInItem(object)) {
        this.warn(key, 'ignored, as it is too large for an item of 400 KB');
        return { key, position };
      }
      const warning = this.kind === 'DeviceTaintRule' && ruleWarning(object as DeviceTaintRule);
      if (warning) this.warn(key, warning);
      return { key, position, object };
    } catch (error) {
      // One odd object must not stop the watch, and its earlier state must not go on counting.
      this.warn(key, `ignored, as it cannot be read: ${messageOf(error)}`);
      return { key, position };
    }
  }
}
