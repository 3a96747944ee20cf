import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { findTools, skipNotice } from '../../support/tools.ts';

const toolset = { purpose: 'some tests', programs: ['some-server'], packages: ['some-package'], variable: 'ASSETS' };
let folder;
beforeEach(() => {
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  folder = mkdtempSync(join(tmpdir(), 'drover-tools-'));
});
afterEach(() => {
  vi.restoreAllMocks();
  rmSync(folder, { recursive: true });
});

function program(name, script = '') {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`, { mode: 0o755 });
  return path;
}
const find = (env, more) =>
  findTools(
    'some',
    { ...toolset, ...more },
    { env: { PATH: join(folder, 'bin'), ...env }, cache: join(folder, 'cache') },
  );

it('prefers the folder in the variable to PATH', async () => {
  const [onPath, given] = [program('bin/some-server'), program('assets/some-server')];
  expect(await find()).toEqual({ paths: { 'some-server': onPath } });
  expect(await find({ ASSETS: dirname(given) })).toEqual({ paths: { 'some-server': given } });
});

it('keeps one installation when several runs start together', async () => {
  program('bin/micromamba', 'mkdir -p "$5/bin" && cp "$0" "$5/bin/some-server"');
  const results = await Promise.all([find(), find(), find()]);
  expect(new Set(results.map(({ paths }) => paths['some-server'])).size).toBe(1);
  expect(readdirSync(join(folder, 'cache'))).toHaveLength(2);
});

it("unpacks Debian's packages into the cache, and installs nothing on the machine", async () => {
  program('bin/apt-get', 'case "$*" in *"download some-package") touch some.deb;; *update) ;; *) exit 1;; esac');
  program('bin/dpkg-deb', 'test -f "$2" && mkdir -p "$3/usr/bin" && cp "$0" "$3/usr/bin/some-server"');
  const { paths } = await find({}, { from: 'Debian' });
  expect(paths['some-server']).toMatch(/cache\/some-\w+\/bin\/some-server$/);
});

it('says why it has no programs, which is a failure in CI', async () => {
  expect((await find()).problem).toContain('is not on PATH');
  program('bin/micromamba', 'echo offline >&2; exit 1');
  const { problem } = await find();
  expect(skipNotice(toolset, problem, {})).toMatch(/SKIPPED: some tests.*offline.*ASSETS/s);
  expect(() => skipNotice(toolset, problem, { CI: 'true' })).toThrow('Cannot run some tests');
  expect(readdirSync(join(folder, 'cache'))).toEqual([]);
});
