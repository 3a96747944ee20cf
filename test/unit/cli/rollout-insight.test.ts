import { describe, expect, it } from 'vitest';
import { loadStatus } from '../../../cli/insight/status.ts';
import { nodeExplainer } from '../../../cli/insight/why-node.ts';
import { explainPod } from '../../../cli/insight/why-pod.ts';
import { describeStatus } from '../../../cli/output/insight/status.ts';
import { describeNode } from '../../../cli/output/insight/why.ts';
import { CORDON_ANNOTATION } from '../../../shared/model/operation.ts';
import { drover, folderWith } from '../../support/cli.ts';
import {
  disruptionBudget,
  driver,
  driverPod,
  fleet,
  gpuNode,
  revision,
  rollout,
  workload,
} from '../../support/rollout-builders.ts';
import { sceneOf } from '../../support/scene.ts';
import { world } from '../../support/world.ts';

const statusOf = ({ table, clock }, options) => loadStatus(table, clock.now(), options);

async function whyPod({ table, clock }, pod) {
  const scene = await sceneOf({ table, clock }, { pod });
  return explainPod(scene.snapshot.Pod[0], scene);
}

describe('while a budget blocks a rollout', () => {
  const objects = [workload('a', 'node-01'), workload('b', 'node-02')];
  async function blocked() {
    const running = await fleet({ nodes: 2, objects });
    await running.rollOutInto(disruptionBudget('a'));
    await running.wait(10);
    return running;
  }

  it('why says that the pod is being evicted, and that the next one will be', async () => {
    const running = await blocked();
    expect(await whyPod(running, 'ml/a')).toMatchObject({
      outcome: 'evicted',
      summary: 'is being evicted by the rollout gpu-driver',
      blockedBy: [expect.stringContaining('The disruption budget a')],
    });
    expect(await whyPod(running, 'ml/b')).toMatchObject({
      outcome: 'evicted',
      summary: "is due for eviction by the rollout gpu-driver, when its node's turn comes",
      blockedBy: ['maxParallelUpgrades is 1'],
    });
  });

  it("status counts the eviction in the pod's namespace, and lists the node once", async () => {
    const running = await blocked();
    const status = await statusOf(running);
    expect(status).toMatchObject({ rollouts: [{ nodes: [{ blockedEviction: { pod: 'ml/a' } }] }], cordoned: [] });
    expect(describeStatus(status, 'test')).toContain('0 pending, 1 blocked');
    expect(describeStatus(await statusOf(running, { namespace: 'web' }), 'test')).toContain('0 pending, 0 blocked');
  });
});

it('why says that a pod stays if its driver restarts with no eviction', async () => {
  const running = await fleet({ nodes: 2, from: driver({ digest: 'same' }), objects: [workload('b', 'node-02')] });
  await running.rollOut({ version: '2', digest: 'same' });
  expect([running.state('node-02'), (await whyPod(running, 'ml/b')).outcome]).toEqual(['upgrade-required', 'stays']);
});

it.each([
  ['no rollout', []],
  ['its rollout', [rollout()]],
])("status on a new table with %s lists the nodes that bear Drover's cordon", async (_, rollouts) => {
  const annotations = { [CORDON_ANNOTATION]: 'gpu-driver 2026-01-01T02:00:00Z' };
  const objects = [
    gpuNode('ours', { cordoned: true, annotations, state: 'pod-deletion-required' }),
    gpuNode('lifted', { annotations }),
    gpuNode('theirs', { cordoned: true }),
  ];
  const running = await world({ objects, policy: { mode: 'observe', rollouts } });
  await running.wait(20);
  const screen = describeStatus(await statusOf(running), 'test');
  expect(screen.match(/^(ours|lifted|theirs) /gm)).toEqual(['ours ']);
  if (rollouts.length === 0) expect(screen).toMatch(/^Still cordoned by Drover: 1 node\n.*\nours +gpu-driver /m);
});

it('status and why give the reason of a node whose driver is up to date but not ready', async () => {
  const running = await fleet({ from: driver({ version: 'broken' }) });
  await running.wait(120);
  const { reason } = await running.upgrade();
  const status = await statusOf(running);
  expect(status.notReady).toEqual([{ name: 'node-01', rollout: 'gpu-driver', reason }]);
  expect(describeStatus(status, 'test')).toMatch(/^Driver not ready: 1 node\n.*\nnode-01 +gpu-driver +\w/m);
  const scene = await sceneOf(running, { node: 'node-01' });
  const answer = describeNode(nodeExplainer(scene).explain('node-01'));
  expect([answer.includes(reason), answer.includes('Nothing will happen')]).toEqual([true, false]);
});

it('status gives the age of its data only if that is not being kept current', async () => {
  const running = await world();
  await running.wait(56);
  const status = await statusOf(running);
  expect(describeStatus(status, 'test')).toMatch(/^Data +current$/m);
  expect(describeStatus({ ...status, running: false }, 'test')).toMatch(/^Data +\d+s old$/m);
});

describe('plan, with a rollout', () => {
  const items = [
    driver({ version: '2' }),
    revision('old', 1),
    revision('new', 2),
    ...['n1', 'n2'].flatMap((node) => [gpuNode(node), driverPod(node, 'old'), workload(`job-${node}`, node)]),
    workload('web', 'n1', { gpu: false }),
    workload('bare', 'n2', { bare: true }),
  ];
  async function plan(settings, ...args) {
    const cwd = folderWith({ 'dump.json': items, 'policy.yaml': { version: 1, rollouts: [rollout(settings)] } });
    return (await drover(['plan', '-f', 'dump.json', '--policy', 'policy.yaml', ...args], { cwd })).stdout;
  }

  it('opens with what the rollout would evict', async () => {
    expect((await plan()).split('\n', 2)).toEqual([
      'The rollout gpu-driver would evict 2 pods from 2 nodes as it goes, and needs 1 pod gone that its policy does not let it evict.',
      'No device taint evicts a pod (6 pods read).',
    ]);
    expect(JSON.parse(await plan({}, '-o', 'json')).rollouts[0].evicts).toEqual(['ml/job-n1', 'ml/job-n2']);
  });

  it('counts nothing of a rollout that is off, or of another namespace', async () => {
    expect(await plan({ upgradePolicy: { autoUpgrade: false } })).toMatch(/^No pod would be evicted/);
    expect(await plan({}, '-n', 'web')).toMatch(/^No pod would be evicted/);
  });
});
