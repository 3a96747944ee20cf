import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { openStateFolder } from '../../../cli/local/state/folder.ts';
import { drover, droverBin, folderWith } from '../../support/cli.ts';

const STATE = ['--state', 'state'];

/** A state folder that holds an enforcing policy and a pause. */
async function paused() {
  const cwd = folderWith({ 'policy.yaml': { version: 1, mode: 'enforce' }, 'observe.yaml': { version: 1 } });
  await drover(['apply', '-f', 'policy.yaml', ...STATE], { cwd });
  await drover(['pause', ...STATE], { cwd });
  const table = join(cwd, 'state', 'table');
  const file = (pattern) =>
    join(
      table,
      readdirSync(table).find((name) => pattern.test(name)),
    );
  return { cwd, table, file, status: () => drover(['status', '-o', 'json', ...STATE], { cwd }) };
}

describe('a damaged state folder', () => {
  it.each([/^CURRENT$/, /^MANIFEST/, /\.log$/, /\.ldb$/])(
    'is refused without %s, and is whole once that is back',
    async (name) => {
      const { file, status } = await paused();
      const path = file(name);
      const content = readFileSync(path);
      rmSync(path);
      expect(await status()).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(/^error: state: .*missing.*runbook/),
      });
      writeFileSync(path, content);
      expect(JSON.parse((await status()).stdout)).toMatchObject({ mode: 'enforce', paused: {} });
    },
  );

  it("is mended by the runbook's command for a lost CURRENT", async () => {
    const { table, status } = await paused();
    rmSync(join(table, 'CURRENT'));
    spawnSync('sh', ['-c', 'ls MANIFEST-* | tail -1 > CURRENT'], { cwd: table });
    expect(JSON.parse((await status()).stdout)).toMatchObject({ mode: 'enforce', paused: {} });
  });

  const garble = ({ file }) => writeFileSync(file(/\.log$/), readFileSync(file(/\.log$/)).fill('x', 20, 40));

  it.each([
    ['garbled', garble],
    ['cut short', ({ file }) => truncateSync(file(/\.log$/), 30)],
    ['emptied', ({ file }) => truncateSync(file(/\.log$/), 0)],
    [
      'garbled, in a folder that an earlier release wrote',
      (folder) => {
        rmSync(join(folder.cwd, 'state', 'writes'), { force: true });
        garble(folder);
      },
    ],
  ])('starts paused and says why, until it is resumed, if its log is %s', async (_, damage) => {
    const folder = await paused();
    damage(folder);
    const { stdout, stderr } = await folder.status();
    expect(stderr).toContain('has lost writes');
    expect(JSON.parse(stdout).paused).toMatchObject({ by: 'Drover', reason: expect.stringContaining('lost writes') });
    await drover(['resume', ...STATE], folder);
    const after = await folder.status();
    expect([JSON.parse(after.stdout).paused, after.stderr]).toEqual([undefined, '']);
  });

  it('starts paused if the process that found the loss died before it could pause', async () => {
    const folder = await paused();
    rmSync(join(folder.cwd, 'state', 'writes'), { force: true });
    garble(folder);
    const database = new ClassicLevel(folder.table);
    await database.open();
    await database.close();
    expect(JSON.parse((await folder.status()).stdout).paused).toMatchObject({ by: 'Drover' });
  });

  it("keeps a person's pause, and records the loss, if its table is replaced by an older copy", async () => {
    const { cwd, table, status } = await paused();
    cpSync(table, join(cwd, 'copy'), { recursive: true });
    await drover(['apply', '-f', 'observe.yaml', ...STATE], { cwd });
    rmSync(table, { recursive: true });
    cpSync(join(cwd, 'copy'), table, { recursive: true });
    expect(JSON.parse((await status()).stdout).paused.by).not.toBe('Drover');
    expect((await drover(['history', ...STATE], { cwd })).stdout).toMatch(/stays paused.*lost writes/);
  });
});

describe('after a write that failed', () => {
  const item = (pk, sk) => ({ pk, sk, version: 'v', data: sk });

  it.each(['control', 'Pod#0'])('of %s, the table takes no other until it is opened again', async (pk) => {
    const cwd = folderWith();
    const folder = await openStateFolder(cwd);
    const { table } = folder;
    await table.putAll([item(pk, 'before')]);
    const batch = vi.spyOn(ClassicLevel.prototype, 'batch').mockRejectedValueOnce(new Error('No space left on device'));
    onTestFinished(() => batch.mockRestore());
    const refusal = /cannot write to the state folder: No space left/;
    await expect(table.putAll([item(pk, 'failed')])).rejects.toThrow(refusal);
    for (const other of ['control', 'Pod#0'])
      await expect(table.put(item(other, 'refused'), { is: undefined })).rejects.toThrow(refusal);
    expect([batch.mock.calls.length, await table.query(pk)]).toEqual([1, [item(pk, 'before')]]);

    const logs = () => readdirSync(join(cwd, 'table')).filter((name) => name.endsWith('.log'));
    const [torn] = logs();
    await folder.recover();
    expect(logs()).not.toContain(torn);
    await table.putAll([item(pk, 'later')]);
    await folder.close();
    const again = await openStateFolder(cwd);
    onTestFinished(again.close);
    expect(await again.table.query(pk)).toEqual([item(pk, 'before'), item(pk, 'later')]);
  });
});

const canTrace = spawnSync('strace', ['true']).status === 0;

it.runIf(canTrace).each([['resume'], ['breaker', 'reset'], ['apply', '-f', 'observe.yaml']])(
  'drover %s syncs its write to disk before it answers',
  async (...command) => {
    const { cwd } = await paused();
    const trace = ['-fy', '-e', 'trace=fsync,fdatasync,write', '-o', 'trace'];
    spawnSync('strace', [...trace, process.execPath, droverBin(), ...command, ...STATE], { cwd });
    expect(readFileSync(join(cwd, 'trace'), 'utf8')).toMatch(
      /write\(\d+<\S+table\/\d+\.log>.*sync\(\d+<\S+table\/\d+\.log>.*write\(1</s,
    );
  },
);
