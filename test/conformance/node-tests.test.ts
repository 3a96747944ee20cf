// The tests that a node must pass before it returns, and the remedies `test` and `hold`.
import { describe, expect, it } from 'vitest';
import { releaseNode, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { kernelFleet, podTemplate } from '../support/kernel-fleet.ts';
import { eksFault } from '../support/repair-builders.ts';
import { replicas } from '../support/working-fleet.ts';

const ANN = { by: 'ann' };
const DIAG = { podTemplate: 'drover/diag', inconclusiveExitCodes: [222], timeoutSeconds: 600 };
const GPUS = { containers: [{ name: 'main', image: 'diag:1', resources: { limits: { 'nvidia.com/gpu': '8' } } }] };
const TEMPLATES = [podTemplate('diag', GPUS), podTemplate('nccl')];

const sickFleet = (repair, { objects = TEMPLATES, nodes = 1 } = {}) =>
  kernelFleet({ nodes, objects, policy: { repair: { provider: 'aws', soakSeconds: 0, tests: [DIAG], ...repair } } });
const ask = async (drover, remedy, name = 'node-01') => {
  await requestRepair(drover.runtime.ports, name, { remedy }, ANN);
  await drover.wait(30);
};
const results = async (drover) =>
  (await drover.history()).flatMap(({ type, detail }) =>
    type === 'TestFinished' ? [[detail.verdict, detail.exitCode]] : [],
  );

describe('in a repair', () => {
  it('each test runs once, in order, and the node returns when all have passed', async () => {
    const drover = await sickFleet({ tests: [DIAG, { podTemplate: 'drover/nccl' }] });
    await drover.fail(1, 79);
    await drover.minutes(6);
    for (const name of ['diag', 'nccl']) {
      expect([drover.ownPods().map(({ metadata }) => metadata.labels['drover/test']), drover.cordoned()]).toEqual([
        [name],
        ['node-01'],
      ]);
      await drover.endPod(0);
    }
    expect([drover.cordoned(), drover.ownPods(), drover.callsTo('cluster.createObject').length]).toEqual([[], [], 2]);
    expect(drover.callsTo('cluster.evictPod')).toEqual([]);
  });

  it('a failure is a relapse, and keeps the node out once its reboots are used up', async () => {
    const drover = await sickFleet();
    await drover.fail(1, 79);
    for (let reboots = 0; reboots < 2; reboots++) {
      await drover.minutes(6);
      await drover.endPod(226, 'GPU 3: memory test failed');
    }
    await drover.minutes(60);
    expect(await drover.repair()).toMatchObject({ state: 'held', blocker: 'no-remedy', codes: ['TestFailed'] });
    expect([drover.machineCalls().length, drover.ownPods(), await results(drover)]).toEqual([
      2,
      [],
      [
        ['failed', 226],
        ['failed', 226],
      ],
    ]);
    expect((await drover.history()).map(({ message }) => message)).toContainEqual(
      expect.stringContaining('GPU 3: memory test failed'),
    );
  });

  it('a test that hangs has failed', async () => {
    const drover = await sickFleet({ codes: { TestFailed: { remedy: 'hold' } } });
    await ask(drover, 'test');
    const [pod] = drover.ownPods();
    await drover.apply({ ...pod, status: { phase: 'Running' } });
    await drover.minutes(12);
    expect([(await drover.repair()).blocker, drover.ownPods(), drover.machineCalls()]).toEqual(['on-hold', [], []]);
  });

  it.each([
    ['an inconclusive exit code', 222, 'Error'],
    ['a command that is not there', 128, 'StartError'],
  ])('%s is tried again, and then holds the node without blaming it', async (_, code, reason) => {
    const drover = await sickFleet();
    await ask(drover, 'test');
    for (let tries = 0; tries < 3; tries++) await drover.endPod(code, '', reason);
    expect(await drover.repair()).toMatchObject({ state: 'held', blocker: 'test-not-run' });
    expect([await drover.codes(), drover.machineCalls(), drover.ownPods()]).toEqual([['Requested: test'], [], []]);
    await drover.minutes(31);
    await drover.endPod(0);
    expect([drover.cordoned(), drover.published('RepairHeld').length]).toEqual([[], 1]);
  });

  it('a template that is missing holds the node, and says so', async () => {
    const drover = await sickFleet({}, { objects: [] });
    await ask(drover, 'test');
    await drover.minutes(2);
    const reason = expect.stringContaining('there is no PodTemplate drover/diag');
    expect(await drover.repair()).toMatchObject({ blocker: 'test-not-run', reason });
  });

  it('a pod that never shows holds the node in the end', async () => {
    const drover = await sickFleet();
    drover.on('cluster.createObject', async (_, { args }) => args[0]);
    await ask(drover, 'test');
    await drover.minutes(10);
    expect(await drover.repair()).toMatchObject({ state: 'held', blocker: 'test-not-run' });
  });

  it('a step that was held up does not make the pod of an earlier try again', async () => {
    const drover = await sickFleet();
    let resume;
    const stalled = drover.on('cluster.get', (proceed, { args }) => {
      if (args[0] !== 'PodTemplate') return proceed();
      stalled();
      return new Promise((resolve) => {
        resume = () => resolve(proceed());
      });
    });
    await ask(drover, 'test');
    await drover.minutes(2);
    // The next try's pod never shows, so that the held-up step finds a try which still wants one.
    const names = drover.callsTo('cluster.createObject').map(({ args }) => args[0].metadata.name);
    drover.on('cluster.createObject', async (_, { args }) => args[0]);
    await drover.endPod(222);
    drover.calls.length = 0;
    resume();
    await drover.wait(1);
    expect(names).toHaveLength(1);
    expect(drover.callsTo('cluster.createObject').map(({ args }) => args[0].metadata.name)).not.toContain(names[0]);
  });

  it('a release takes the running pod away', async () => {
    const drover = await sickFleet();
    await ask(drover, 'test');
    await releaseNode(drover.runtime.ports, 'node-01', ANN);
    await drover.wait(30);
    expect([drover.cordoned(), drover.ownPods()]).toEqual([[], []]);
  });
});

it("a canary's failed test halts its rollout", async () => {
  const drover = await kernelFleet({ nodes: 3, objects: TEMPLATES });
  await drover.start({ canary: {}, tests: [DIAG] });
  await drover.minutes(4);
  await drover.endPod(226, 'bandwidth');
  await drover.minutes(60);
  expect([(await drover.progress()).phase, (await drover.upgrade()).blocker]).toEqual(['halted', 'test-failed']);
  expect([drover.machineCalls().length, drover.cordoned(), drover.ownPods()]).toEqual([1, ['node-01'], []]);
});

describe('the remedy test', () => {
  it('drains, tests and returns a node with no reboot, although the signal still stands', async () => {
    const drover = await sickFleet(
      { codes: { GpuSlow: { remedy: 'test' } } },
      { objects: [TEMPLATES, replicas('train', [1])] },
    );
    await drover.raise('node-01', eksFault('GpuSlow'));
    await drover.minutes(3);
    await drover.endPod(0);
    await drover.minutes(60);
    expect([drover.seen.cordons, drover.cordoned(), drover.machineCalls(), drover.rounds('train')]).toEqual([
      ['node-01'],
      [],
      [],
      [1],
    ]);
  });

  it('is refused where there is no test', async () => {
    await expect(ask(await sickFleet({ tests: [] }), 'test')).rejects.toThrow('no repair.tests');
  });
});

describe('the remedy hold', () => {
  it("keeps a node out through reboots until it is released, and a person's takes no slot", async () => {
    const drover = await sickFleet({ maxUnavailable: 1, tests: [] }, { nodes: 3 });
    await ask(drover, 'hold', 'node-01');
    await ask(drover, 'hold', 'node-02');
    void drover.machines.carryOut('reboot', 'node-01');
    await drover.fail(3, 79);
    await drover.minutes(30);
    expect([drover.cordoned(), drover.machineCalls().length]).toEqual([['node-01', 'node-02'], 1]);
    expect(await drover.repair()).toMatchObject({ state: 'held', blocker: 'on-hold' });
    await releaseNode(drover.runtime.ports, 'node-01', ANN);
    await drover.wait(30);
    expect(drover.cordoned()).toEqual(['node-02']);
  });

  it('from the policy outlasts its signal, and stays within the budget', async () => {
    const drover = await sickFleet({ maxUnavailable: 1, xids: { 79: 'hold' } }, { nodes: 3 });
    await drover.fail(1, 79);
    await drover.fail(2, 79);
    await drover.minutes(5);
    void drover.machines.carryOut('reboot', 'node-01');
    await drover.minutes(30);
    expect([drover.cordoned(), (await drover.repair()).blocker]).toEqual([['node-01'], 'on-hold']);
  });
});
