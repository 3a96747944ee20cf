// What LevelDB does not see to by itself: it takes some missing files for a fresh start.
import { randomBytes } from 'node:crypto';
import { readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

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
export async function lastDroppedWrite(table: string): Promise<string | undefined> {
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
