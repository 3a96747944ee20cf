import { type Instant, minutes } from '../model/time.ts';
import { loadCheckpoints } from './checkpoints.ts';
import { loadKind } from './objects.ts';
import { type Table, update } from './table.ts';

const KEY = { pk: 'fleet', sk: 'device-nodes' };

/** A total was asked for before everything had been seen once. */
class NotListedError extends Error {
  override name = 'NotListedError';
}

/**
 * How many nodes publish accelerators or, if none does, any device. At least the one that is asking counts, as devices
 * on a network are in no node's slice.
 * Counting reads every slice, so a count is shared for two minutes.
 */
export async function countDeviceNodes(
  table: Table,
  now: Instant,
  isAccelerator: (driver: string) => boolean,
): Promise<number> {
  const { after } = await update<{ count: number; at: Instant }>(table, KEY, async (stored) => {
    if (stored && now - stored.at < minutes(2)) return stored;
    if ((await loadCheckpoints(table)).ResourceSlice?.listedAt === undefined) {
      throw new NotListedError("the breaker's limit is a percentage, and the ResourceSlices are still being listed");
    }
    const slices = await loadKind(table, 'ResourceSlice');
    const local = slices.filter(({ nodeName, devices }) => nodeName && devices.length > 0);
    const accelerators = local.filter(({ driver }) => isAccelerator(driver));
    const counted = accelerators.length > 0 ? accelerators : local;
    return { count: new Set(counted.map(({ nodeName }) => nodeName)).size, at: now };
  });
  return after?.count || 1;
}
