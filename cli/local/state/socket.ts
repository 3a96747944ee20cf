import { once } from 'node:events';
import { chmod, mkdir, mkdtemp, rm, stat, symlink } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { InputError, messageOf } from '../../../shared/model/errors.ts';
import type { Bus } from '../../../shared/model/ports.ts';
import type { Item, ItemKey, Table } from '../../../shared/projection/table.ts';

// How other commands reach the table and the bus of a `drover run`: a method's arguments are POSTed to /<method>.

export interface Served {
  table: Table;
  bus: Bus;
  /** Why the run could not write to its table when it was reached, if it could not. */
  unwritable?: string;
}

/** A socket's address holds 104 bytes on macOS and 108 on Linux, and a longer one is cut short without a word. */
const LONGEST_ADDRESS = 100;
/** The last two are from a `drover run` that is just stopping. */
const NOBODY_THERE = ['ENOENT', 'ENOTDIR', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'];

const otherRelease = (state: string) =>
  `the drover run in ${state} is of another release; use that release's command line, or restart the run with the later of the two`;

const socketFolder = (state: string) => resolve(state, 'run');

/** Calls `use` with an address of the socket that is short enough: if need be through a link that lasts as long. */
async function withAddress<T>(state: string, use: (address: string) => Promise<T>): Promise<T> {
  const address = join(socketFolder(state), 'socket');
  if (Buffer.byteLength(address) <= LONGEST_ADDRESS) return use(address);
  const scratch = await mkdtemp(join(tmpdir(), 'drover-'));
  try {
    await symlink(socketFolder(state), join(scratch, 'run'));
    return await use(join(scratch, 'run', 'socket'));
  } finally {
    await rm(scratch, { recursive: true });
  }
}

export interface StateSocket {
  /** Listens again if the socket has been removed or replaced. Returns whether it had to. */
  restore(): Promise<boolean>;
  close(): Promise<void>;
}

/** Serves the folder's owner alone. The caller holds the folder, so a socket that is there is a dead process's. */
export async function serveState(
  state: string,
  { table, bus, recover }: Pick<Served, 'table' | 'bus'> & { recover?(): Promise<void> },
): Promise<StateSocket> {
  const { get, query, put, putAll } = table;
  // Every command begins with this, so a pause works from the moment that a full disk has room again.
  const ping = async () => recover?.().catch(messageOf);
  const methods = { get, query, put, putAll, delete: table.delete, publish: bus.publish, ping };
  async function answer(name: string, body: string): Promise<unknown> {
    if (!Object.hasOwn(methods, name)) throw new Error(otherRelease(state));
    return Reflect.apply(methods[name as keyof typeof methods], undefined, JSON.parse(body));
  }
  const server = createServer((incoming, response) => {
    text(incoming)
      .then((body) => answer(incoming.url?.slice(1) ?? '', body))
      .then((result) => response.end(JSON.stringify({ result })))
      .catch((error) => response.writeHead(500).end(JSON.stringify({ name: error.name, message: messageOf(error) })));
  });
  const clear = () => rm(socketFolder(state), { recursive: true, force: true });
  const identity = async () => (await stat(join(socketFolder(state), 'socket'))).ino;
  async function listen(): Promise<number> {
    await clear();
    await mkdir(socketFolder(state), { mode: 0o700 });
    await withAddress(state, async (address) => {
      await once(server.listen(address), 'listening');
      await chmod(address, 0o600);
    });
    return identity();
  }
  let bound = await listen();
  return {
    async restore() {
      if ((await identity().catch(() => undefined)) === bound) return false;
      server.close();
      bound = await listen();
      return true;
    },
    async close() {
      server.close();
      server.closeAllConnections();
      await clear();
    },
  };
}

export type Call = <T>(method: string, ...args: unknown[]) => Promise<T>;

/** Calls the `drover run` that holds a folder. */
export function socketCall(state: string): Call {
  return (method, ...args) =>
    withAddress(state, async (socketPath) => {
      // This end hangs up: a server that did so first could fail the end of a long write that it had read already.
      const options = { method: 'POST', agent: false, headers: { connection: 'keep-alive' }, timeout: 30_000 };
      const outgoing = request({ ...options, socketPath, path: `/${method}` });
      outgoing.on('timeout', () => outgoing.destroy(new Error(`the drover run in ${state} does not answer`)));
      const [response] = await once(outgoing.end(JSON.stringify(args)), 'response');
      const body = await text(response);
      if (response.statusCode !== 200 && method === 'ping') throw new InputError(otherRelease(state));
      const { result, name, message } = JSON.parse(body);
      if (response.statusCode !== 200) throw Object.assign(new Error(message), { name });
      return result;
    });
}

/** The table and the bus at the other end of `call`. */
export async function servedBy(call: Call): Promise<Served> {
  const unwritable = await call<string | undefined>('ping');
  const table: Table = {
    get: async <T>(keys: readonly ItemKey[]) =>
      (await call<(Item<T> | null)[]>('get', keys)).map((item) => item ?? undefined),
    query: (pk, options = {}) => call('query', pk, options),
    put: (item, condition) => call('put', item, condition),
    delete: (key, condition) => call('delete', key, condition),
    putAll: (items) => call('putAll', items),
  };
  return { table, bus: { publish: (events) => call('publish', events) }, unwritable };
}

/** The table and the bus of the `drover run` that holds a folder; undefined if none answers. */
export const connectState = (state: string): Promise<Served | undefined> =>
  servedBy(socketCall(state)).catch((error) => (NOBODY_THERE.includes(error.code) ? undefined : Promise.reject(error)));
