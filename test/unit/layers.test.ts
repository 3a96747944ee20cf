import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { describe, expect, it } from 'vitest';
import { ROOT } from '../support/cli.ts';

const BELOW_CONTROLLERS = ['shared/engine', 'shared/projection', 'shared/cluster', 'shared/aws'];

/** What each layer may import besides itself. */
const ALLOWED = {
  cli: [
    'functions',
    'shared/lambda',
    'shared/controllers',
    ...BELOW_CONTROLLERS,
    'shared/model',
    'package.json',
    'serverless.yml',
    'examples/policy.yaml',
    'examples/alerts/policy.yaml',
  ],
  functions: ['shared/lambda', 'shared/controllers', ...BELOW_CONTROLLERS, 'shared/model'],
  'shared/lambda': ['shared/controllers', ...BELOW_CONTROLLERS, 'shared/model'],
  'shared/controllers': [...BELOW_CONTROLLERS, 'shared/model'],
  ...Object.fromEntries(BELOW_CONTROLLERS.map((layer) => [layer, ['shared/model']])),
  'shared/model': [],
};

const sources = ['cli', 'functions', 'shared']
  .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((name) => `${top}/${name}`))
  .filter((path) => path.endsWith('.ts'))
  .map((path) => {
    const text = readFileSync(join(ROOT, path), 'utf8');
    const imports = [...text.matchAll(/(?:\bfrom |^import |\bimport\()'([^']+)'/gm)].map(([, name]) => name);
    return {
      path,
      text,
      imports: imports.map((name) => (name.startsWith('.') ? `./${join(dirname(path), name)}` : name)),
    };
  });

const within = (layer) => sources.filter(({ path }) => path.startsWith(`${layer}/`));
const offences = (files, offends) =>
  files.flatMap(({ path, imports }) => imports.filter(offends).map((name) => `${path} imports ${name}`));

describe('the layers', () => {
  it('hold every source file', () => {
    expect(Object.keys(ALLOWED).flatMap(within)).toHaveLength(sources.length);
  });

  it.each(Object.entries(ALLOWED))('%s imports only downwards', (layer, below) => {
    const allowed = (name) => [layer, ...below].some((each) => name.startsWith(`./${each}`));
    expect(within(layer).length).toBeGreaterThan(0);
    expect(offences(within(layer), (name) => name.startsWith('./') && !allowed(name))).toEqual([]);
  });
});

describe('the engine, and the model under it', () => {
  const pure = [...within('shared/engine'), ...within('shared/model')];

  it('import nothing that can do I/O', () => {
    const harmless = [
      'zod',
      'zod/mini',
      'p-limit',
      'fastest-levenshtein',
      '@exodus/bytes/encoding-lite.js',
      'node:crypto',
    ];
    expect(offences(pure, (name) => !name.startsWith('./') && !harmless.includes(name))).toEqual([]);
  });

  it('read no clock, environment or source of chance', () => {
    const impure =
      /Date\.now|new Date\(\)|performance\.|Math\.random|random(UUID|Bytes)|process\.|console\.|setTimeout|fetch\(/;
    expect(pure.filter(({ text }) => impure.test(text)).map(({ path }) => path)).toEqual([]);
  });

  it('leave waiting to the controllers', () => {
    expect(
      within('shared/engine')
        .filter(({ text }) => /\b(async|await|Promise)\b/.test(text))
        .map(({ path }) => path),
    ).toEqual([]);
  });
});

it('a controller knows no key of the table, and writes only through the projection', () => {
  const raw = /\btable\.(get|query|put|delete)|\b[ps]k\b|^import \{.*projection\/table\.ts/m;
  expect(within('shared/controllers').flatMap(({ path, text }) => (raw.test(text) ? path : []))).toEqual([]);
});

describe('no imports run in a circle, of types either,', () => {
  /** `unitOf` names the unit that a file belongs to, if any. Each circle is given as the imports that close it. */
  function circlesAmong(unitOf) {
    const edges = sources
      .flatMap(({ path, imports }) =>
        imports.map((name) => ({ from: unitOf(`./${path}`), to: unitOf(name), by: `${path} imports ${name}` })),
      )
      .filter(({ from, to }) => from && to && from !== to);
    const circles = [];
    const done = new Set();
    function visit(unit, way) {
      const start = way.findIndex(({ from }) => from === unit);
      if (start >= 0) return void circles.push(way.slice(start).map(({ by }) => by));
      if (done.has(unit)) return;
      for (const edge of edges) if (edge.from === unit) visit(edge.to, [...way, edge]);
      done.add(unit);
    }
    for (const { from } of edges) visit(from, []);
    return circles;
  }

  it('between files', () => {
    expect(circlesAmong((path) => path)).toEqual([]);
  });

  it("between the engine's folders, where a file at its top counts as a folder", () => {
    expect(circlesAmong((path) => /^\.\/shared\/engine\/([^/]+)/.exec(path)?.[1])).toEqual([]);
  });
});
