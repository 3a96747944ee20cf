// The examples under "Extending it" in docs/architecture.md, added to a copy of the source as that page says.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { gpus } from '../support/repair-builders.ts';

const EXAMPLE = /joins `(\w+)` in `(\S+)`.*?```ts\n(\/\/ (\S+)\n.*?export const (\w+).*?)```/gs;
const examples = [...readFileSync(join(ROOT, 'docs/architecture.md'), 'utf8').matchAll(EXAMPLE)];

let copy;
let support;

function addExample([, list, listFile, code, file, name]) {
  const [listPath, path] = [listFile, file].map((each) => join(copy, 'shared/engine', each));
  writeFileSync(path, code);
  const listed = readFileSync(listPath, 'utf8').replace(new RegExp(`const ${list}: \\w+\\[] = \\[`), `$&${name}, `);
  writeFileSync(listPath, `import { ${name} } from './${relative(dirname(listPath), path)}';\n${listed}`);
}

beforeAll(async () => {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  copy = mkdtempSync(join(ROOT, '.cache', 'extended-'));
  const parts = ['cli', 'functions', 'shared', 'examples', 'test/support'];
  for (const part of [...parts, 'package.json', 'serverless.yml', 'tsconfig.json'])
    cpSync(join(ROOT, part), join(copy, part), { recursive: true });
  mkdirSync(join(copy, '.cache'));
  for (const part of ['node_modules', '.tools', '.cache/stack']) symlinkSync(join(ROOT, part), join(copy, part));
  examples.forEach(addExample);
  support = await import(join(copy, 'test/support/kernel-fleet.ts'));
});

afterAll(() => rmSync(copy, { recursive: true, force: true }));

function fleet({ hasFabric = true } = {}) {
  const { kernelFleet, podTemplate, RACK } = support;
  return kernelFleet({
    nodes: 1,
    labels: () => (hasFabric ? { [RACK]: 'a' } : {}),
    objects: [podTemplate('reset-gpu'), podTemplate('diag')],
    policy: { repair: { provider: 'aws', soakSeconds: 0, tests: [{ podTemplate: 'drover/diag' }] } },
  });
}
const podsOf = (drover) => drover.ownPods().map(({ metadata }) => metadata.labels['drover/test']);

async function label(drover, labels) {
  await drover.cluster.patch('Node', { name: 'node-01' }, { metadata: { labels } }, { type: 'merge' });
  await drover.minutes(6);
}

it('has an action, a request and a check, which pass the type checker', () => {
  expect(examples.map(([, list]) => list)).toEqual(['ACTIONS', 'READERS', 'CHECKS']);
  expect(execFileSync(join(ROOT, 'node_modules/.bin/tsc'), ['-p', copy], { encoding: 'utf8' })).toBe('');
});

it('the action repairs a node with no reboot', async () => {
  const drover = await fleet();
  await drover.fail(1, 119);
  await drover.minutes(3);
  expect([drover.repairState('node-01'), drover.cordoned(), podsOf(drover)]).toEqual([
    'resetting',
    ['node-01'],
    ['reset-gpu'],
  ]);
  await drover.report('node-01', gpus(8));
  await drover.endPod(0);
  expect(podsOf(drover)).toEqual(['diag']);
  await drover.endPod(0);
  await drover.minutes(30);
  expect([drover.cordoned(), podsOf(drover), drover.machineCalls()]).toEqual([[], [], []]);
  expect(drover.published('RepairFinished')).toHaveLength(1);
});

it('the action gives way to a reboot if it fails', async () => {
  const drover = await fleet();
  await drover.fail(1, 119);
  await drover.minutes(3);
  await drover.endPod(1);
  await drover.minutes(6);
  expect([drover.machineCalls().length, podsOf(drover)]).toEqual([1, ['diag']]);
});

it('the request has its node rebooted once', async () => {
  const drover = await fleet();
  await label(drover, { 'example.com/end-boot': 'boot-0' });
  await drover.endPod(0);
  await drover.minutes(30);
  expect([drover.machineCalls().length, drover.cordoned()]).toEqual([1, []]);
});

it('the check keeps a node out until it passes', async () => {
  const drover = await fleet({ hasFabric: false });
  await drover.fail(1, 79);
  await drover.minutes(6);
  expect([(await drover.repair()).reason, podsOf(drover)]).toEqual(['the NVLink fabric is not up', []]);
  await label(drover, { [support.RACK]: 'a' });
  await drover.endPod(0);
  expect(drover.cordoned()).toEqual([]);
});
