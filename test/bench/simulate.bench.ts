// `simulate` and `plan` on fleets of two sizes, and beside another build if BENCH_BASELINE names its drover.mjs.
import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { droverBin, folderWith } from '../support/cli.ts';
import { gangPods, range } from '../support/gang-builders.ts';
import { pluginNode } from '../support/repair-builders.ts';
import { driver, driverPod, nodeNames, revision, rollout } from '../support/rollout-builders.ts';
import { ratio, show, sideBySide } from './figures.ts';

const BUILDS = () => [droverBin(), process.env.BENCH_BASELINE].filter(Boolean);

const policyWith = (more) => ({
  version: 1,
  mode: 'enforce',
  rollouts: [rollout({ upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: '10%' }, ...more })],
});

const drover =
  (build, cwd, ...args) =>
  () =>
    expect(spawnSync(process.execPath, [build, ...args, '-o', 'json'], { cwd, stdio: 'ignore' }).status).toBe(0);

async function compare(title, sizes, filesOf, args) {
  const rows = [];
  for (const size of sizes) {
    const files = Object.entries(filesOf(size)).map(([name, data]) => [name, JSON.stringify(data)]);
    const folder = folderWith(Object.fromEntries(files));
    const commands = BUILDS().map((build) => drover(build, folder, ...args));
    rows.push([size, ...(await sideBySide(commands, Number(process.env.BENCH_ROUNDS ?? 3)))]);
  }
  show(
    title,
    ['NODES', 'SECONDS', 'OF THE SMALLER FLEET', 'OF THE BASELINE'],
    rows.map(([size, own, other]) => [
      size,
      (own / 1000).toFixed(1),
      ratio(own, rows[0][1]),
      other ? ratio(own, other) : '',
    ]),
  );
}

it('a driver rollout over gangs of two and three nodes, 10% at a time', () =>
  compare(
    'drover simulate',
    [100, 400],
    (nodes) => ({
      'scenario.yaml': {
        version: 1,
        fleet: {
          nodes,
          jobs: [2, 3].map((size) => ({ nodes: size, count: nodes / 5, namespace: `gangs-of-${size}` })),
        },
        policy: policyWith(),
        changes: [
          { at: '0s', apply: [driver({ spec: { nodeSelector: undefined }, metadata: { uid: undefined } })] },
          {
            at: '10m',
            apply: [driver({ version: '2', spec: { nodeSelector: undefined }, metadata: { uid: undefined } })],
          },
        ],
      },
    }),
    ['simulate', 'scenario.yaml'],
  ));

it('plan on one batch of the whole fleet', () =>
  compare(
    'drover plan, where gangs of two nodes form one chain',
    [1000, 4000],
    (size) => {
      const nodes = nodeNames(size).flatMap((name) => [pluginNode(name), driverPod(name, 'a')]);
      const gangs = range(1, size - 1).flatMap((i) => gangPods(`gang-${i}`, [i, i + 1], { gpus: 4 }));
      const items = [driver({ version: '2' }), revision('a', 1), revision('b', 2), ...nodes, ...gangs];
      return {
        'dump.json': { apiVersion: 'v1', kind: 'List', items },
        'policy.yaml': policyWith({ protectJobs: false }),
      };
    },
    ['plan', '-f', 'dump.json', '--policy', 'policy.yaml'],
  ));
