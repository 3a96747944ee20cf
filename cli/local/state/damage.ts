// What LevelDB does not see to by itself: it takes some missing files for a fresh start, and a short log for a whole one.
import { randomBytes } from 'node:crypto';
import { readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type ControlPorts, pause } from '../../../shared/controllers/controls.ts';
import { notify } from '../../../shared/controllers/notify.ts';
import { loadControls } from '../../../shared/projection/controls.ts';
import { decodeItem, encodeItem } from '../../../shared/projection/dynamo-items.ts';
import { read, store } from '../../../shared/projection/table.ts';
import { levelKey } from '../table/embedded.ts';
import type { Database, Operation } from '../table/writer.ts';

export const RUNBOOK = 'see "The state folder is damaged or lost" in docs/runbook.md';

/** For a new manifest and the first writes. */
const SPARE_BYTES = 256 * 1024;

const isLog = (name: string) => name.endsWith('.log');

/** A file that the table needs and lacks. LevelDB might open it all the same, empty or short of its latest writes. */
export async function missingFile(table: string): Promise<string | undefined> {
  const names = await readdir(table);
  if (!names.includes('CURRENT')) return names.some((name) => /\.(log|ldb)$/.test(name)) ? 'table/CURRENT' : undefined;
  if (!names.some((name) => name.startsWith('MANIFEST-'))) return 'table/MANIFEST-*';
  // The first manifest lasts only until the first log is made.
  return names.some(isLog) || names.includes('MANIFEST-000001') ? undefined : 'table/*.log';
}

/** The latest word of writes that one of the last two openings skipped, which LevelDB tells only its own LOG files. */
async function lastDroppedWrite(table: string): Promise<string | undefined> {
  const texts = await Promise.all(
    ['LOG.old', 'LOG'].map((name) => readFile(join(table, name), 'utf8').catch(() => '')),
  );
  return texts.flatMap((text) => text.split('\n')).findLast((line) => /dropping \d+ bytes/.test(line));
}

/** @throws unless the disk takes as much as an opening writes, which is the content of the logs once more. */
export async function checkRoom(table: string): Promise<void> {
  const logs = await Promise.all((await readdir(table)).filter(isLog).map((name) => stat(join(table, name))));
  const bytes = logs.reduce((sum, { size }) => sum + size, SPARE_BYTES);
  const scratch = join(table, 'room-check');
  try {
    await writeFile(scratch, randomBytes(bytes), { flush: true });
  } finally {
    await rm(scratch, { force: true });
  }
}

const WRITES = { pk: 'local', sk: 'writes' };

/** Synced writes are counted twice: in the table, and in a file. */
export function writeCount(folder: string, database: Database) {
  const file = join(folder, 'writes');
  let count = 0;
  return {
    /** After each opening. Returns how many acknowledged writes the table lacks. */
    async countLost(): Promise<number> {
      const inFile = Number.parseInt(await readFile(file, 'utf8').catch(() => ''), 10) || 0;
      const item = database.getSync(levelKey(WRITES));
      const inTable = item ? decodeItem<number>(item).data : 0;
      count = Math.max(inFile, inTable);
      return count - inTable;
    },

    async writeSynced(operations: Operation[]): Promise<void> {
      count++;
      const value = encodeItem({ ...WRITES, version: String(count), data: count });
      await database.batch([...operations, { type: 'put', key: levelKey(WRITES), value }], { sync: true });
      // In place, which needs no room on the disk and leaves no moment in which the file is empty.
      await writeFile(file, `${count}\n`, { flag: 'r+' })
        .catch(() => writeFile(file, `${count}\n`, { flag: 'wx' }))
        // The write has succeeded whatever happens here, and a file that is behind raises no false alarm.
        .catch(() => {});
    },
  };
}

/** The last line of LevelDB's LOG that has been answered with a pause. */
const ANSWERED = { pk: 'local', sk: 'dropped' };

const REASON = `the state folder was damaged and has lost writes, which may include a pause or a policy; ${RUNBOOK}`;

/** Pauses a table that has lost writes. The evidence stands until the pause is stored, so a crash cannot skip it. */
export async function pauseIfDamaged(ports: ControlPorts, path: string, lostWrites: number): Promise<void> {
  const { table, log } = ports;
  const answered = await read<string>(table, ANSWERED);
  const dropped = (await lastDroppedWrite(path)) ?? answered.data;
  if (lostWrites === 0 && dropped === answered.data) return;
  log.warn(`paused, as ${REASON}`);
  const { changed } = await pause(ports, undefined, { by: 'Drover', reason: REASON });
  if (!changed) {
    // The earlier pause keeps its own reason, and whoever lifts it must know of this one.
    const message = `stays paused, and ${REASON}`;
    const { policy } = await loadControls(table);
    await notify(ports, policy, [{ type: 'ControlChanged', object: 'drover', message, detail: { change: 'paused' } }]);
  }
  await store(table, answered, dropped);
}
