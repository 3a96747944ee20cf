import { randomUUID } from 'node:crypto';
import type { ChatEvent } from '../model/chat.ts';
import { mapLimited } from '../model/concurrency.ts';
import { days, type Instant } from '../model/time.ts';
import { inPartition } from './collection.ts';
import type { Item, Table } from './table.ts';

const PARTITION = 'chat';
const PREFIX = 'event/';
const KEEP_FOR = days(1);

/** When the outbox is next sent. There is no item while nothing waits. */
export const chatTimer = inPartition<{ dueAt: Instant; failures: number }, 'timer'>(PARTITION);

export async function addToOutbox(table: Table, event: ChatEvent, now: Instant): Promise<void> {
  const version = randomUUID();
  const sk = `${PREFIX}${new Date(now).toISOString()} ${version}`;
  await table.put({ pk: PARTITION, sk, data: event, version, expiresAt: now + KEEP_FOR }, { is: undefined });
}

/** Oldest first. */
export const readOutbox = (table: Table, limit: number): Promise<Item<ChatEvent>[]> =>
  table.query<ChatEvent>(PARTITION, { prefix: PREFIX, limit });

export async function dropFromOutbox(table: Table, items: Item<ChatEvent>[]): Promise<void> {
  await mapLimited(items, 16, (item) => table.delete(item, { is: item.version }));
}
