// What the table holds of each Node, in a few bytes, so that a heartbeat costs no read.
import { createHash } from 'node:crypto';
import type { Checkpoint } from '../model/checkpoint.ts';
import type { Kind } from '../model/kinds.ts';
import { collection } from './collection.ts';
import { fitsInItem } from './dynamo-items.ts';
import type { Table } from './table.ts';

/** A checkpoint lists up to this many entries that no longer hold, and more differences are worth a new item. */
const MOST_DIFFERENCES = 20;

const digests = collection<Record<string, string>, Kind>((kind) => ({ pk: 'watch', sk: `digest/${kind}` }));

/** An object under its key, or the absence of one. */
interface Entry {
  key: string;
  object?: object;
}

const hashOf = (data: unknown, length: number) =>
  createHash('sha256').update(JSON.stringify(data)).digest('base64url').slice(0, length);
/** Two keys that share a slot only put each other out of it, as an object's hash covers its name. */
const slotOf = ({ key }: Entry) => hashOf(key, 5);
const formOf = ({ object }: Entry) => object && hashOf(object, 12);

/**
 * The hash of each object as the table holds it. An object that is absent from it is looked up in the table, so
 * forgetting is always safe. The stored digest counts only as far as the checkpoint vouches for it.
 */
export class Digest {
  private known: Map<string, string>;

  private constructor(
    private readonly kind: Kind,
    private saved: { version?: string; entries: Record<string, string> },
    without: readonly string[] = [],
  ) {
    this.known = new Map(Object.entries(saved.entries).filter(([slot]) => !without.includes(slot)));
  }

  static async load(table: Table, kind: Kind, checkpoint: Checkpoint | undefined): Promise<Digest> {
    const vouched = checkpoint?.digest;
    const { data, version } = vouched ? await digests.read(table, kind) : {};
    return data && version === vouched?.version
      ? new Digest(kind, { version, entries: data }, vouched?.without)
      : new Digest(kind, { entries: {} });
  }

  /** Leaves out the changes that would store what is stored already. */
  news<C extends Entry>(changes: readonly C[]): C[] {
    const altered = new Set<string>();
    return changes.filter((change) => {
      const slot = slotOf(change);
      if (!change.object || this.known.get(slot) !== formOf(change)) altered.add(slot);
      return altered.has(slot);
    });
  }

  /** Before a write, whose outcome may never be known. */
  forget(changes: readonly Entry[]): void {
    for (const change of changes) this.known.delete(slotOf(change));
  }

  /** Once these are what is stored, and their events are published. */
  learn(changes: readonly Entry[]): void {
    for (const change of changes) {
      const form = formOf(change);
      if (form) this.known.set(slotOf(change), form);
      else this.known.delete(slotOf(change));
    }
  }

  clear(): void {
    this.known.clear();
  }

  /** Stores it, if enough has been learnt. It counts from the next checkpoint on. */
  async save(table: Table): Promise<void> {
    const learnt = [...this.known].filter(([slot, form]) => this.saved.entries[slot] !== form);
    if (learnt.length < MOST_DIFFERENCES) return;
    const entries = Object.fromEntries(this.known);
    const stored = fitsInItem(entries) && (await digests.replace(table, await digests.read(table, this.kind), entries));
    if (stored) this.saved = { version: stored.version, entries };
  }

  /** What a checkpoint that is about to be stored can say of the stored digest. */
  vouch(): Checkpoint['digest'] {
    const { version, entries } = this.saved;
    const without = Object.keys(entries).filter((slot) => this.known.get(slot) !== entries[slot]);
    return version && without.length <= MOST_DIFFERENCES ? { version, without } : undefined;
  }
}
