// Whole rollouts, with the real handlers.
import { describe, expect, it } from 'vitest';
import { recountBudgets } from '../../shared/controllers/admission/recount.ts';
import { pause, resume } from '../../shared/controllers/controls.ts';
import { seconds } from '../../shared/model/time.ts';
import { disruptionBudget, driver, fleet, gpuNode, rollout, STATE, workload } from '../support/rollout-builders.ts';

const WHO = { by: 'test' };
const parallel = (maxParallelUpgrades, more) => ({ upgradePolicy: { maxParallelUpgrades, ...more } });
const phases = (drover) => drover.published('RolloutChanged').map(({ detail }) => detail.phase);

/** The most nodes that were ever cordoned at once. */
function watchCordons(drover) {
  const seen = { most: 0 };
  drover.cluster.onChange((kind) => {
    if (kind === 'Node') seen.most = Math.max(seen.most, drover.cordoned().length);
  });
  return seen;
}

describe('a rollout', () => {
  it('uses its whole budget and no more, and reports as it goes', async () => {
    const drover = await fleet({ nodes: 10, settings: parallel(0, { maxUnavailable: '25%' }) });
    const cordons = watchCordons(drover);
    await drover.rollOut();
    const gauge = (name) => drover.measured(`drover_rollout_${name}`).at(-1);
    expect(
      ['enabled', 'nodes_in_progress', 'nodes_done', 'nodes_failed', 'nodes_available', 'nodes_pending'].map(gauge),
    ).toEqual([1, 3, 0, 0, 0, 7]);
    await drover.wait(400);
    expect([drover.versions(), cordons.most, phases(drover)]).toEqual([
      Array(10).fill('2'),
      3,
      ['in-progress', 'up-to-date'],
    ]);
    expect((await drover.record()).slots).toEqual({});
  });

  it('holds its budget when recounts overlap', async () => {
    const drover = await fleet({ nodes: 8, settings: parallel(2) });
    const cordons = watchCordons(drover);
    await drover.apply(driver({ version: '2' }));
    for (let i = 0; i < 30; i++) {
      await Promise.all([1, 2, 3].map(() => recountBudgets(drover.runtime.ports)));
      await drover.wait(15);
    }
    expect([drover.versions(), cordons.most]).toEqual([Array(8).fill('2'), 2]);
  });

  it('recounts at most once in 5 s', async () => {
    const drover = await fleet({ nodes: 20, settings: parallel(5) });
    await drover.rollOut();
    await drover.wait(200);
    const starts = drover
      .callsTo('table.put')
      .flatMap(({ args: [{ sk, data }] }) => (sk === 'rollouts' && !data.dueAt ? [data.startedAt] : []));
    expect(starts.length).toBeGreaterThan(1);
    expect(Math.min(...starts.slice(1).map((at, i) => at - starts[i]))).toBeGreaterThanOrEqual(seconds(5));
  });

  it("keeps a node's slot while its driver pod is missing", async () => {
    const drover = await fleet({ nodes: 2 });
    await drover.rollOut();
    await drover.patchNode('node-01', { spec: { taints: [{ key: 'no-new-pods', effect: 'NoSchedule' }] } });
    await drover.wait(300);
    expect([drover.driverOn('node-01'), drover.states()]).toEqual([undefined, ['pod-restart-required', 'required']]);
  });

  it('frees the slot of a node that is deleted, and keeps nothing of it', async () => {
    const drover = await fleet({ nodes: 2 });
    await drover.rollOut();
    await drover.remove(drover.node('node-01'));
    await drover.wait(5);
    expect([drover.cordoned(), await drover.upgrade('node-01')]).toEqual([['node-02'], undefined]);
  });

  it('upgrades a node that an admin cordons in its turn, and leaves it cordoned', async () => {
    const drover = await fleet({ nodes: 3 });
    await drover.rollOut();
    await drover.patchNode('node-03', { spec: { unschedulable: true } });
    await drover.wait(100);
    expect(drover.states()).toEqual(['done', 'pod-restart-required', 'required']);
    await drover.wait(200);
    expect([drover.versions(), drover.cordoned()]).toEqual([['2', '2', '2'], ['node-03']]);
  });

  it('never touches a waiting node that a rollback makes current', async () => {
    const drover = await fleet({ nodes: 2, objects: [workload('train', 'node-02')] });
    await drover.rollOut();
    await drover.wait(20);
    await drover.rollOut({ version: '1' });
    await drover.wait(200);
    expect([drover.versions(), drover.states(), drover.isRunning()]).toEqual([['1', '1'], ['done', 'done'], true]);
    expect(
      drover
        .nodeEvents('node-02')
        .map(({ message }) => message.split(': ')[1])
        .sort(),
    ).toEqual(['upgrade-done', 'upgrade-required']);
  });

  it('admits a node once it is Ready, and once its skip label goes', async () => {
    const skip = 'nvidia.com/gpu-driver-upgrade.skip';
    const nodes = [gpuNode('node-01', { ready: false }), gpuNode('node-02', { labels: { [skip]: 'true' } })];
    const drover = await fleet({ nodes, settings: parallel(0) });
    await drover.rollOut();
    expect(drover.cordoned()).toEqual([]);
    await drover.apply({ ...drover.node('node-01'), status: gpuNode('node-01').status });
    await drover.patchNode('node-02', { metadata: { labels: { [skip]: null } } });
    await drover.wait(5);
    expect(drover.cordoned()).toEqual(['node-01', 'node-02']);
  });

  it('takes no notice of a state label that is set by hand', async () => {
    const drover = await fleet({ nodes: 2 });
    await drover.rollOut();
    await drover.patchNode('node-02', { metadata: { labels: { [STATE]: 'cordon-required' } } });
    expect([drover.state('node-02'), drover.cordoned()]).toEqual(['upgrade-required', ['node-01']]);
  });

  it('admits nothing while a watch has been silent for 3 minutes', async () => {
    const drover = await fleet({ nodes: 2 });
    const recover = drover.on('cluster.discover', (proceed, { args }) =>
      args[0] === 'Node' ? Promise.reject(new Error('reset')) : proceed(),
    );
    await drover.wait(300);
    await drover.rollOut();
    expect([drover.cordoned(), (await drover.status()).limit]).toEqual([
      [],
      'the watch of Node objects has been silent for 3 minutes',
    ]);
    recover();
    await drover.wait(100);
    expect(drover.versions()[0]).not.toBe('1');
  });

  it('has a node in one rollout at a time', async () => {
    const rollouts = [rollout(parallel(0)), rollout({ name: 'nic', selector: 'app=nic', ...parallel(0) })];
    const drover = await fleet({ nodes: 3, objects: [driver({ name: 'nic' })], policy: { rollouts } });
    const overlaps = [];
    const idle = (state) => state === 'upgrade-done' || state === 'upgrade-required';
    drover.cluster.onChange((kind, { object: { metadata } }) => {
      if (kind === 'Node' && !idle(metadata.labels[STATE]) && !idle(metadata.labels['upgrade.drover/nic']))
        overlaps.push(metadata.name);
    });
    await drover.apply(driver({ version: '2' }), driver({ name: 'nic', version: '2' }));
    await drover.wait(300);
    expect([drover.versions(), drover.versions('nic'), overlaps, drover.cordoned()]).toEqual([
      ['2', '2', '2'],
      ['2', '2', '2'],
      [],
      [],
    ]);
  });
});

describe('a canary', () => {
  const settings = { ...parallel(0), canary: { nodes: 2, soakSeconds: 300 }, restartTimeoutSeconds: 120 };

  it('must finish and soak before any other node starts', async () => {
    const drover = await fleet({ nodes: 5, settings });
    await drover.rollOut();
    await drover.wait(360);
    expect([drover.versions(), (await drover.status()).limit]).toEqual([
      ['2', '2', '1', '1', '1'],
      expect.stringContaining('soaks until'),
    ]);
    await drover.wait(15);
    expect(drover.cordoned()).toHaveLength(3);
  });

  it('halts the rollout when it fails, until the DaemonSet is corrected', async () => {
    const drover = await fleet({ nodes: 4, settings });
    await drover.rollOut({ version: 'broken' });
    await drover.wait(1000);
    expect(drover.states()).toEqual(['failed', 'failed', 'required', 'required']);
    expect(await drover.status()).toMatchObject({ phase: 'halted', limit: 'the canary node-01, node-02 has failed' });
    await drover.rollOut({ version: '3' });
    await drover.wait(300);
    expect(drover.versions()).toEqual(['3', '3', '1', '1']);
    await drover.wait(200);
    expect([drover.versions(), phases(drover)]).toEqual([
      Array(4).fill('3'),
      ['in-progress', 'halted', 'in-progress', 'up-to-date'],
    ]);
  });

  it('holds the rollout if its driver fails during the soak', async () => {
    const drover = await fleet({ nodes: 3, settings });
    await drover.rollOut();
    await drover.wait(200);
    await drover.apply({ ...drover.driverOn(), status: { phase: 'Running', containerStatuses: [{ ready: false }] } });
    await drover.wait(600);
    expect([drover.versions()[2], (await drover.status()).limit]).toEqual([
      '1',
      'the driver or a validator on the canary node-01 is not ready',
    ]);
  });

  const setReady = (drover, ready) => drover.apply({ ...drover.node(), status: gpuNode('', { ready }).status });

  it('halts the rollout if its node hangs during the soak, and soaks afresh once it is back', async () => {
    const drover = await fleet({ nodes: 3, settings });
    await drover.rollOut();
    await drover.wait(200);
    await setReady(drover, false);
    await drover.wait(600);
    expect(await drover.status()).toMatchObject({ phase: 'halted', limit: 'the canary node-01 is not Ready' });
    await setReady(drover, true);
    await drover.wait(295);
    expect([drover.versions()[2], drover.cordoned()]).toEqual(['1', []]);
    await drover.wait(15);
    expect(drover.cordoned()).toEqual(['node-03']);
  });

  it('holds the rollout if its validator fails during the soak', async () => {
    const objects = [driver({ name: 'validator' })];
    const drover = await fleet({ nodes: 3, objects, settings: { ...settings, validatorSelector: 'app=validator' } });
    await drover.rollOut();
    await drover.wait(200);
    const status = { phase: 'Running', containerStatuses: [{ ready: false }] };
    await drover.apply({ ...drover.driverOn('node-02', 'validator'), status });
    await drover.wait(600);
    expect([drover.versions()[2], (await drover.status()).limit]).toEqual([
      '1',
      'the driver or a validator on the canary node-02 is not ready',
    ]);
  });

  it('does not pass if it hung while Drover was down, before the watch has caught up', async () => {
    const drover = await fleet({ nodes: 3, settings });
    await drover.rollOut();
    await drover.wait(340);
    await drover.stop();
    await setReady(drover, false);
    await drover.wait(40);
    const mend = drover.on('cluster.discover', (proceed) => drover.clock.sleep(seconds(20)).then(() => proceed()));
    await drover.restart();
    await drover.wait(15);
    expect((await drover.status()).limit).toBe('the canary node-01 has not passed: the node is not Ready');
    mend();
    await drover.wait(300);
    expect([drover.versions()[2], (await drover.status()).phase]).toEqual(['1', 'halted']);
  });

  it('does not pass once its validator has gone', async () => {
    const objects = [driver({ name: 'validator' })];
    const drover = await fleet({ nodes: 3, objects, settings: { ...settings, validatorSelector: 'app=validator' } });
    await drover.rollOut();
    await drover.wait(200);
    await drover.remove(objects, drover.driverOn('node-02', 'validator'));
    await drover.wait(600);
    expect([drover.versions()[2], (await drover.status()).limit]).toEqual([
      '1',
      'the canary node-02 has not passed: no pod on the node matches app=validator',
    ]);
  });

  it('does not pass while the watch is too silent to show that it hangs', async () => {
    const drover = await fleet({ nodes: 3, settings });
    await drover.rollOut();
    await drover.wait(70);
    const mend = drover.on('cluster.discover', () => Promise.reject(new Error('no route')));
    await drover.wait(100);
    await setReady(drover, false);
    await drover.wait(300);
    mend();
    await drover.wait(300);
    expect([drover.versions()[2], (await drover.status()).phase]).toEqual(['1', 'halted']);
  });
});

describe('a window', () => {
  it('lets no node start outside it, and a started one finish', async () => {
    // The clock starts on a Thursday at 04:00 in Berlin.
    const windows = [{ days: ['Thu'], from: '04:10', to: '04:11', timeZone: 'Europe/Berlin' }];
    const drover = await fleet({ nodes: 2, settings: { windows } });
    await drover.rollOut();
    await drover.wait(570);
    expect([drover.cordoned(), (await drover.status()).limit]).toEqual([
      [],
      'the next window opens at 2026-01-01T03:10:00Z',
    ]);
    await drover.wait(6);
    expect(drover.cordoned()).toEqual(['node-01']);
    await drover.wait(400);
    expect(drover.states()).toEqual(['done', 'required']);
  });
});

describe('stopping', () => {
  it.each([
    [
      'a pause of the rollout',
      (d) => pause(d.runtime.ports, 'gpu-driver', WHO),
      (d) => resume(d.runtime.ports, 'gpu-driver', WHO),
    ],
    [
      'a pause of everything',
      (d) => pause(d.runtime.ports, undefined, WHO),
      (d) => resume(d.runtime.ports, undefined, WHO),
    ],
    ['observe mode', (d) => d.configure({}, { mode: 'observe' }), (d) => d.configure({})],
  ])('by %s writes nothing, and keeps slots, cordons and the time left', async (_, stop, goOn) => {
    const objects = [workload('train', 'node-01'), workload('other', 'node-02')];
    const drover = await fleet({ nodes: 2, objects });
    await drover.rollOutInto(disruptionBudget('train'));
    await drover.wait(200);
    await stop(drover);
    await drover.wait();
    drover.calls.length = 0;
    await drover.wait(1000);
    expect([drover.clusterWrites(), Object.keys((await drover.record()).slots)]).toEqual([[], ['node-01-uid']]);
    await goOn(drover);
    await drover.wait(80);
    expect(drover.states()).toEqual(['pod-deletion-required', 'required']);
    await drover.remove(disruptionBudget('train'));
    await drover.wait(250);
    expect([drover.versions(), drover.cordoned()]).toEqual([['2', '2'], []]);
  });

  it('in observe mode from the start takes no slot, and says who would start', async () => {
    const drover = await fleet({ nodes: 2, policy: { mode: 'observe' } });
    await drover.rollOut();
    await drover.wait(300);
    expect([drover.clusterWrites(), await drover.record()]).toMatchObject([
      [],
      { status: { phase: 'observing', wouldAdmit: ['node-01'] } },
    ]);
    expect((await drover.record()).slots).toEqual({});
  });

  const sandbox = {
    apiVersion: 'nvidia.com/v1',
    kind: 'ClusterPolicy',
    metadata: { name: 'cp' },
    spec: { sandboxWorkloads: { enabled: true } },
  };

  it.each([
    ['autoUpgrade: false', (d) => d.configure({ upgradePolicy: { autoUpgrade: false } })],
    ['removing the rollout', (d) => d.setPolicy({})],
    ['sandboxWorkloads', (d) => d.apply(sandbox)],
  ])('by %s removes the labels, and lifts its cordon where the driver is ready', async (_, switchOff) => {
    const nodes = [gpuNode('node-01'), gpuNode('node-02'), gpuNode('node-03', { cordoned: true })];
    const objects = [workload('train', 'node-02')];
    const drover = await fleet({ nodes, objects, settings: parallel(0) });
    await drover.rollOutInto(disruptionBudget('train'), { version: 'broken' });
    await drover.wait(20);
    await switchOff(drover);
    await drover.wait(20);
    expect([drover.states(), drover.cordoned()]).toEqual([
      [undefined, undefined, undefined],
      ['node-01', 'node-03'],
    ]);
    expect(drover.published('NodeUpgradeFailed')).toMatchObject([
      { detail: { node: 'node-01', reason: expect.stringContaining('stays cordoned') } },
    ]);

    await drover.apply(driver({ version: '3' }));
    await drover.remove(drover.driverOn('node-01'));
    await drover.wait(200);
    expect([drover.cordoned(), drover.node().metadata.annotations, await drover.upgrade()]).toEqual([
      ['node-03'],
      undefined,
      undefined,
    ]);
  });

  it('takes up a node that another table left cordoned', async () => {
    const annotations = { 'upgrade.drover/cordon': 'gpu-driver 2025-12-31T00:00:00.000Z' };
    const drover = await fleet({
      nodes: [gpuNode('node-01', { cordoned: true, annotations, state: 'validation-required' })],
    });
    expect([drover.state(), drover.cordoned()]).toEqual(['upgrade-done', []]);
  });
});
