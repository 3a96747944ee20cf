import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ROOT } from '../support/cli.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true }).flatMap((name) =>
    pattern.test(name) ? join(folder, name) : [],
  );
const PAGES = ['README.md', ...filesIn('docs', /\.md$/)];

const prose = (page) => read(page).replace(/```.*?```/gs, '');

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
    path: file ? join(dirname(page), file) : page,
    anchor,
  }));

const isBroken = ({ path, anchor }) => !existsSync(join(ROOT, path)) || (anchor && !anchorsOf(path).includes(anchor));

describe('the manual', () => {
  it.each(PAGES)('has no broken link or anchor in %s', (page) => {
    expect(linksOf(page).filter(isBroken)).toEqual([]);
  });

  it('lists every page in the README', () => {
    const listed = linksOf('README.md').map(({ path }) => path);
    expect(PAGES.filter((page) => !listed.includes(page))).toEqual(['README.md']);
  });

  it('has every page that a message or a comment names', () => {
    const sources = ['cli', 'shared', 'chart', 'examples'].flatMap((folder) =>
      filesIn(folder, /\.(ts|ya?ml|txt|service)$/),
    );
    const named = ['serverless.yml', ...sources].flatMap((file) => read(file).match(/\bdocs\/[\w/-]+\.md/g) ?? []);
    expect(named).toContain('docs/runbook.md');
    expect(named.filter((path) => isBroken({ path }))).toEqual([]);
  });
});
