// Events that come while nothing runs wait in the table, so that chat still hears of a pause made between two runs.

import { randomUUID } from 'node:crypto';
import { NOTICE_SOURCE } from '../../../shared/model/notices.ts';
import type { Bus, BusEvent } from '../../../shared/model/ports.ts';
import { type Clock, hours } from '../../../shared/model/time.ts';
import type { Table } from '../../../shared/projection/table.ts';

const PARTITION = 'parked';
const KEEP_FOR = hours(24);

/** Keeps only notices, as a run decides everything afresh when it starts. */
export function parkingBus(table: Table, clock: Clock): Bus {
  return {
    async publish(events) {
      const now = clock.now();
      const items = events
        .filter(({ source }) => source === NOTICE_SOURCE)
        .map((data) => ({
          pk: PARTITION,
          sk: `${now} ${randomUUID()}`,
          version: '1',
          data,
          expiresAt: now + KEEP_FOR,
        }));
      if (items.length > 0) await table.putAll(items);
    },
  };
}

export async function publishParked({ table, bus }: { table: Table; bus: Bus }): Promise<void> {
  for (const item of await table.query<BusEvent>(PARTITION)) {
    await bus.publish([item.data]);
    await table.delete(item, { is: item.version });
  }
}
