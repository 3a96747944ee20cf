// Release 0.1.0 kept its table through dynalite: the same values in the same database, under other keys.
import { levelKey } from './embedded.ts';
import type { Database } from './writer.ts';

const OLD_ITEMS = { gte: 'item-drover~', lt: 'item-drover\x7f' };

/** Moves that release's items. Each move is atomic, so the next start finishes a killed one. */
export async function migrate(database: Database): Promise<void> {
  const old = database.iterator({ ...OLD_ITEMS, highWaterMarkBytes: 1 << 20 });
  for (let entries = await old.nextv(1000); entries.length > 0; entries = await old.nextv(1000)) {
    const moves = database.batch();
    for (const [key, value] of entries)
      moves.del(key).put(levelKey({ pk: value.pk?.S ?? '', sk: value.sk?.S ?? '' }), value);
    await moves.write({ sync: true });
  }
  await old.close();
  if (old.count > 0) await database.compactRange(OLD_ITEMS.gte, OLD_ITEMS.lt);
}
