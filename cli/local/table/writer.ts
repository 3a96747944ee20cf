// The one way in which anything is written to an open database.
import type { BatchOperation, ClassicLevel } from 'classic-level';
import { messageOf } from '../../../shared/model/errors.ts';
import type { Attributes } from '../../../shared/projection/dynamo-items.ts';

/** Each value is the JSON of the item that DynamoDB would hold. */
export type Database = ClassicLevel<string, Attributes>;

export type Operation = BatchOperation<Database, string, Attributes>;

interface Group {
  operations: Operation[][];
  sync: boolean;
}

/**
 * Writes one batch at a time, and none after a batch has failed. LevelDB would go on appending to a log that ends in half
 * a record, answer that all is well, and drop those writes at the next opening. Only a new opening starts a new log.
 */
export class Writer {
  #failure = new AbortController();
  #next?: Group & { done: Promise<void> };
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly commit: (operations: Operation[], sync: boolean) => Promise<void>) {}

  /** Aborts at the first failure, with the error as its reason. `recover` replaces the signal. */
  get failed(): AbortSignal {
    return this.#failure.signal;
  }

  /** Handing work to LevelDB's thread costs more than a small write, so writes that come during one share the next. */
  async write(operations: Operation[], sync: boolean): Promise<void> {
    this.failed.throwIfAborted();
    this.#next ??= this.#queueGroup();
    this.#next.operations.push(operations);
    this.#next.sync ||= sync;
    return this.#next.done;
  }

  /** Takes writes again, once `reopen` has succeeded. */
  async recover(reopen: () => Promise<void>): Promise<void> {
    await this.#last;
    await reopen();
    this.#failure = new AbortController();
  }

  #queueGroup() {
    const group: Group = { operations: [], sync: false };
    const done = this.#last.then(() => this.#flush(group));
    this.#last = done.catch(() => {});
    return Object.assign(group, { done });
  }

  async #flush({ operations, sync }: Group): Promise<void> {
    this.#next = undefined;
    this.failed.throwIfAborted();
    try {
      await this.commit(operations.flat(), sync);
    } catch (error) {
      this.#failure.abort(new Error(`cannot write to the state folder: ${messageOf(error)}`, { cause: error }));
      throw this.failed.reason;
    }
  }
}
