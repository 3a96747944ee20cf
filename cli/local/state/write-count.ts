// LevelDB opens a log that was cut short without a word. So synced writes are counted twice: in the table, and in a file.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { decodeItem, encodeItem } from '../../../shared/projection/dynamo-items.ts';
import { levelKey } from '../table/embedded.ts';
import type { Database, Operation } from '../table/writer.ts';

const KEY = { pk: 'local', sk: 'writes' };

export class WriteCount {
  readonly #file: string;
  #count = 0;

  constructor(
    folder: string,
    private readonly database: Database,
  ) {
    this.#file = join(folder, 'writes');
  }

  /** After each opening. Returns how many acknowledged writes the table lacks. */
  async countLost(): Promise<number> {
    const inFile = Number.parseInt(await readFile(this.#file, 'utf8').catch(() => ''), 10) || 0;
    const item = this.database.getSync(levelKey(KEY));
    const inTable = item ? decodeItem<number>(item).data : 0;
    this.#count = Math.max(inFile, inTable);
    return this.#count - inTable;
  }

  async writeSynced(operations: Operation[]): Promise<void> {
    const count = ++this.#count;
    const value = encodeItem({ ...KEY, version: String(count), data: count });
    await this.database.batch([...operations, { type: 'put', key: levelKey(KEY), value }], { sync: true });
    // The write has succeeded whatever happens here, and a file that is behind raises no false alarm.
    await this.#save(count).catch(() => {});
  }

  /** In place, which needs no room on the disk and leaves no moment in which the file is empty. */
  #save(count: number): Promise<void> {
    const text = `${count}\n`;
    return writeFile(this.#file, text, { flag: 'r+' }).catch(() => writeFile(this.#file, text, { flag: 'wx' }));
  }
}
