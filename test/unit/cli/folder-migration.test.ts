import { once } from 'node:events';
import { cpSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openStateFolder } from '../../../cli/local/state/folder.ts';
import { decodeItem, encodeItem } from '../../../shared/projection/dynamo-items.ts';
import { drover, folderWith, ROOT } from '../../support/cli.ts';

const OLD_ITEMS = { gt: 'item-drover~', lt: 'item-drover\x7f' };
const STATUS = ['status', '-o', 'json', '--state', '.'];

async function inDatabase(cwd, use) {
  const database = new ClassicLevel(join(cwd, 'table'), { valueEncoding: 'json' });
  return use(database).finally(() => database.close());
}

const oldItems = (cwd) => inDatabase(cwd, async (database) => (await database.values(OLD_ITEMS).all()).map(decodeItem));

function recorded(files) {
  const cwd = folderWith(files);
  cpSync(join(ROOT, 'test/conformance/recordings/format-1/table'), join(cwd, 'table'), { recursive: true });
  return cwd;
}

async function expectToHold(cwd, items) {
  const { table, close } = await openStateFolder(cwd);
  expect(await table.get(items).finally(close)).toEqual(items);
  expect(await oldItems(cwd)).toEqual([]);
}

const KILL_AT_SECOND_BATCH = `
import { createRequire } from 'node:module';
const { prototype } = createRequire(${JSON.stringify(join(ROOT, 'package.json'))})('classic-level').ClassicLevel;
const { batch } = prototype;
let count = 0;
prototype.batch = function (...args) {
  if (++count === 2) process.kill(process.pid, 'SIGKILL');
  return batch.apply(this, args);
};`;

describe('a state folder of release 0.1.0', () => {
  it('opens whole, with its pending eviction and its rollout', async () => {
    const cwd = recorded();
    const { stdout, stderr } = await drover(STATUS, { cwd });
    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toMatchObject({
      mode: 'enforce',
      evictions: expect.arrayContaining([expect.objectContaining({ name: 'tolerant', at: '2026-12-25T19:26:52Z' })]),
      rollouts: [{ name: 'gpu-driver', phase: 'in-progress' }],
    });
    const items = await oldItems(recorded());
    expect(items.length).toBeGreaterThan(50);
    await expectToHold(cwd, items);
  });

  it('loses nothing when its migration is killed halfway', async () => {
    const cwd = recorded({ 'kill.mjs': KILL_AT_SECOND_BATCH });
    const more = Array.from({ length: 2000 }, (_, i) => encodeItem({ pk: 'more', sk: `${i}`, version: 'v', data: i }));
    await inDatabase(cwd, (database) =>
      database.batch(more.map((value) => ({ type: 'put', key: `${OLD_ITEMS.gt}8${value.sk.S}`, value }))),
    );
    const items = await oldItems(cwd);
    expect((await drover(STATUS, { cwd, env: { NODE_OPTIONS: '--import ./kill.mjs' } })).signal).toBe('SIGKILL');
    expect(await oldItems(cwd)).toHaveLength(items.length - 1000);
    await expectToHold(cwd, items);
  });

  it('is the only kind of folder that holds a schema for that release', async () => {
    const cwd = folderWith();
    await (await openStateFolder(cwd)).close();
    expect(await inDatabase(cwd, (database) => database.get('table~drover'))).toBeUndefined();
  });

  it('is left alone while a run of that release holds it', async () => {
    const cwd = recorded();
    mkdirSync(join(cwd, 'run'));
    const server = createServer((_, response) => response.writeHead(400).end('{"__type":"UnknownOperationException"}'));
    await once(server.listen(join(cwd, 'run', 'socket')), 'listening');
    onTestFinished(() => void server.close());
    expect(await drover(['pause', '--state', '.'], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is of another release'),
    });
    expect(await oldItems(cwd)).toEqual(await oldItems(recorded()));
  });
});
