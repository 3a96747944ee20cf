import { expect, it } from 'vitest';
import { drover } from '../../support/cli.ts';

it('--help begins with what on-call needs, and has every command under a heading', async () => {
  const { stdout } = await drover(['--help']);
  const [, first] = stdout.split('\n\n').filter((part) => /^\S.*:\n/.test(part));
  expect(first.match(/^(On call:| {2}\w+)/gm).map((word) => word.trim())).toEqual([
    'On call:',
    'status',
    'why',
    'repair',
    'release',
    'pause',
  ]);
  expect(stdout).not.toContain('Commands:');
  expect(stdout).toMatch(/ {2}plan +now.*\n {2}forecast .*\n {2}simulate /);
});

it.each([['--dry-run'], ['--stage', 'prod']])('run %s starts no controller without --cleanup', async (...flags) => {
  expect(await drover(['run', ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('go with --cleanup'),
  });
});
