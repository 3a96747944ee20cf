import { chmod, mkdir, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClassicLevel } from 'classic-level';
import pLimit from 'p-limit';
import { systemClock as clock } from '../../../shared/aws/system-clock.ts';
import { InputError, messageOf } from '../../../shared/model/errors.ts';
import type { Bus } from '../../../shared/model/ports.ts';
import { seconds } from '../../../shared/model/time.ts';
import { lineLog } from '../../output/log.ts';
import { type EmbeddedTable, embeddedTable, migrate } from '../table/embedded.ts';
import { type Database, Writer } from '../table/writer.ts';
import { checkRoom, missingFile, pauseIfDamaged, RUNBOOK, writeCount } from './damage.ts';
import { parkingBus } from './parked-events.ts';
import { connectState, type Served } from './socket.ts';

class FolderInUseError extends InputError {
  override name = 'FolderInUseError';
}

/** A folder that this process holds. */
export interface HeldFolder {
  table: EmbeddedTable;
  /** Keeps events until a run publishes them. */
  parking: Bus;
  /** Aborts when a write fails. Every later write is refused, until `recover` succeeds and there is a new signal. */
  failed(): AbortSignal;
  /** Opens the table again if a write has failed. @throws while the disk takes no writes */
  recover(): Promise<void>;
  /** @throws if what is written would no longer be there at the next start. */
  check(): Promise<void>;
  close(): Promise<void>;
}

/** How long to wait for another command to finish with the folder, or for a starting `drover run` to listen. */
const PATIENCE = seconds(15);

const inUse = (folder: string) =>
  new FolderInUseError(`${folder} is in use by another drover process; stop that one, or name another --state`);

/** LevelDB's lock is the operating system's, so it is gone the moment its holder is, however that died. */
async function lock(folder: string): Promise<ClassicLevel> {
  const holder = new ClassicLevel(join(folder, 'lock'));
  await holder.open().catch((error) => {
    throw error.cause?.code === 'LEVEL_LOCKED' ? inUse(folder) : (error.cause ?? error);
  });
  return holder;
}

const unusable = (why: string) => new Error(`${why}; ${RUNBOOK}`);

const open = (database: Database, createIfMissing: boolean) =>
  database.open({ createIfMissing }).catch((error) => Promise.reject(unusable(messageOf(error.cause ?? error))));

/** Gives a function that throws once the open table has lost a file. */
async function watchFiles(folder: string, path: string): Promise<() => Promise<void>> {
  // LevelDB keeps this file open, so no other can be given its number.
  const identity = async () => (await stat(join(path, 'LOCK'))).ino;
  const opened = await identity();
  return async () => {
    const missing = await identity()
      .then((found) => (found === opened ? missingFile(path) : 'its table'))
      .catch((error) => (error.code === 'ENOENT' ? 'its table' : Promise.reject(error)));
    if (missing) throw new Error(`the state folder ${folder} has lost ${missing}; ${RUNBOOK}`);
  };
}

/** The table in a database that has just been opened. */
async function startTable(folder: string, database: Database): Promise<Omit<HeldFolder, 'close'>> {
  const path = database.location;
  const check = await watchFiles(folder, path);
  const count = writeCount(folder, database);
  const writer = new Writer((operations, sync) => (sync ? count.writeSynced(operations) : database.batch(operations)));
  const table = embeddedTable(database, writer, check);
  const parking = parkingBus(table, clock);
  const ports = { table, clock, bus: parking, log: { ...lineLog(clock), info() {} } };
  await pauseIfDamaged(ports, path, await count.countLost());

  async function recover(): Promise<void> {
    if (!writer.failed.aborted) return;
    let lost = 0;
    await writer.recover(async () => {
      // Until there is room the database stays open, and still answers reads.
      await checkRoom(path).catch(() => writer.failed.throwIfAborted());
      await database.close();
      await open(database, false);
      lost = await count.countLost();
    });
    await pauseIfDamaged(ports, path, lost);
  }
  const oneAtATime = pLimit(1);
  return { table, parking, check, failed: () => writer.failed, recover: () => oneAtATime(recover) };
}

async function hold(folder: string): Promise<HeldFolder> {
  const path = join(folder, 'table');
  let holder: ClassicLevel | undefined;
  let database: Database | undefined;
  async function close(): Promise<void> {
    await database?.close();
    await holder?.close();
  }
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    holder = await lock(folder);
    await mkdir(path, { recursive: true });
    const missing = await missingFile(path);
    if (missing) throw unusable(`${missing} is missing`);
    database = new ClassicLevel(path, { valueEncoding: 'json' });
    await open(database, true);
    await chmod(path, 0o700);
    await migrate(database);
    return { ...(await startTable(folder, database)), close };
  } catch (error) {
    await close();
    if (error instanceof InputError) throw error;
    throw new InputError(`${folder}: cannot be used as the state folder: ${messageOf(error)}`, { cause: error });
  }
}

/** The `drover run` that holds a folder, or else the folder itself, which is made if need be. */
export async function reachStateFolder(folder: string): Promise<HeldFolder | Served> {
  for (const giveUpAt = Date.now() + PATIENCE; ; await sleep(25 + Math.random() * 50)) {
    try {
      return (await connectState(folder)) ?? (await hold(folder));
    } catch (error) {
      if (!(error instanceof FolderInUseError) || Date.now() > giveUpAt) throw error;
    }
  }
}

/** Takes a state folder. It waits for a command that is passing through, but not for another `drover run`. */
export async function openStateFolder(folder: string): Promise<HeldFolder> {
  const reached = await reachStateFolder(folder);
  if ('bus' in reached) throw inUse(folder);
  return reached;
}

export async function isStateFolder(folder: string): Promise<boolean> {
  return (await readdir(folder).catch((): string[] => [])).includes('table');
}
