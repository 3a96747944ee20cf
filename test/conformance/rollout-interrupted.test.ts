import { expect, it } from 'vitest';
import { pause } from '../../shared/controllers/controls.ts';
import { queueSteps } from '../../shared/controllers/operation/sync.ts';
import { loadHistory } from '../../shared/projection/history.ts';
import { disruptionBudget, driver, fleet, gpuNode, rollout, workload } from '../support/rollout-builders.ts';

it('evicts nothing while the DaemonSet is gone, and goes on when it is back', async () => {
  const drover = await fleet({ objects: [workload('train', 'node-01')] });
  await drover.rollOutInto(disruptionBudget('train'));
  await drover.remove(driver());
  await drover.remove(disruptionBudget('train'));
  await drover.wait(600);
  expect([drover.isRunning(), (await drover.upgrade()).reason]).toEqual([
    true,
    expect.stringContaining('no DaemonSet'),
  ]);
  await drover.rollOut();
  await drover.wait(200);
  expect([drover.versions(), drover.cordoned()]).toEqual([['2'], []]);
});

it('takes up a node that was left cordoned when the rollout is switched on again', async () => {
  const drover = await fleet({ settings: { restartTimeoutSeconds: 120 } });
  await drover.rollOut({ version: 'broken' });
  await drover.wait(30);
  await drover.configure({ upgradePolicy: { autoUpgrade: false } });
  await drover.wait(10);
  await drover.configure({ restartTimeoutSeconds: 120 });
  await drover.wait(10);
  expect(drover.state()).toBe('pod-restart-required');
  await drover.wait(200);
  expect(await drover.upgrade()).toMatchObject({
    state: 'upgrade-failed',
    reason: expect.stringContaining('timed out'),
  });
});

it('keeps the turn of a crash loop whose pod is deleted while the node waits', async () => {
  const settings = { windows: [{ from: '09:00', to: '17:00' }] };
  const drover = await fleet({ objects: [workload('train', 'node-01')], settings });
  const status = { phase: 'Running', containerStatuses: [{ ready: false, restartCount: 11 }] };
  await drover.apply({ ...drover.driverOn(), status });
  await drover.remove(drover.driverOn());
  await drover.wait(100);
  expect(drover.state()).toBe('upgrade-done');
  await drover.apply({ ...drover.driverOn(), status });
  await drover.wait(10);
  expect(drover.state()).toBe('upgrade-required');
});

it("holds one rollout off another's failed node, and finishes both once its validator is mended", async () => {
  const checked = { validatorSelector: 'app=validator', validationTimeoutSeconds: 60, canary: { nodes: 1 } };
  const nic = rollout({ name: 'nic', selector: 'app=nic', windows: [{ from: '03:05', to: '04:00' }] });
  const objects = [driver({ name: 'nic' }), driver({ name: 'validator', version: 'broken' })];
  const drover = await fleet({ nodes: 2, objects, policy: { rollouts: [rollout(checked), nic] } });
  await drover.apply(driver({ version: '2' }), driver({ name: 'nic', version: '2' }));
  await drover.wait(600);
  expect([drover.states(), drover.versions('nic'), drover.cordoned()]).toEqual([
    ['failed', 'required'],
    ['1', '2'],
    ['node-01'],
  ]);
  await drover.apply(driver({ name: 'validator', version: '2' }));
  await drover.remove(['node-01', 'node-02'].map((name) => drover.driverOn(name, 'validator')));
  await drover.wait(400);
  expect([drover.versions(), drover.versions('nic'), drover.cordoned()]).toEqual([['2', '2'], ['2', '2'], []]);
});

it.each([
  ['renamed', async () => {}],
  ['removed, and added under another name', (drover) => drover.configure({}, { rollouts: [] })],
])('hands a node on a broken driver over when its rollout is %s', async (_, between) => {
  const drover = await fleet({ nodes: 3, settings: { canary: { nodes: 1 } } });
  await drover.rollOut({ version: 'broken' });
  await drover.wait(60);
  await between(drover);
  await drover.configure({ name: 'renamed', canary: { nodes: 1 }, upgradePolicy: { maxParallelUpgrades: 0 } });
  await drover.wait(300);
  expect([drover.versions(), drover.cordoned(), drover.node().metadata.labels]).toEqual([
    ['broken', '1', '1'],
    ['node-01'],
    { gpu: 'true', 'upgrade.drover/renamed': 'pod-restart-required' },
  ]);
  await drover.rollOut({ version: '3' });
  await drover.wait(300);
  expect([drover.versions(), drover.cordoned(), await drover.record()]).toEqual([['3', '3', '3'], [], undefined]);
});

it.each([
  ['paused', {}, (drover) => pause(drover.runtime.ports, 'gpu-driver', { by: 'test' })],
  ["under an admin's cordon", { cordoned: true }, () => {}],
  ['failed and uncordoned by hand', {}, (drover) => drover.patchNode('node-01', { spec: { unschedulable: null } })],
  ['frozen in observe mode', {}, (drover) => drover.configure({ name: 'renamed' }, { mode: 'observe' })],
])('starts no other node after a rename while the first is %s', async (_, fields, before) => {
  const drover = await fleet({ nodes: [gpuNode('node-01', fields), gpuNode('node-02')] });
  await drover.rollOut({ version: 'broken' });
  await drover.wait(1900);
  await before(drover);
  await drover.configure({ name: 'renamed' });
  await drover.wait(300);
  expect([drover.versions(), drover.node().metadata.labels['upgrade.drover/renamed']]).toEqual([
    ['broken', '1'],
    'upgrade-failed',
  ]);
});

it('records one eviction for a pod that two steps evict at once, and logs the states in their order', async () => {
  const drover = await fleet({ objects: [workload('train', 'node-01')] });
  const slow = async (proceed) => drover.clock.sleep(200).then(() => proceed());
  drover.on('cluster.evictPod', slow);
  drover.on('cluster.create', slow);
  drover.on('table.put', async (proceed, { args: [{ data }] }) => {
    if (data?.operation?.phase.kind === 'draining') await queueSteps(drover.runtime.ports, ['node-01']);
    return proceed();
  });
  await drover.rollOut();
  await drover.wait(200);
  expect(drover.callsTo('cluster.evictPod').length).toBeGreaterThan(1);
  const history = await loadHistory(drover.table, 0, drover.clock.now());
  expect(history.filter(({ type }) => type === 'UpgradePodEvicted')).toHaveLength(1);
  expect(drover.lines.flatMap(({ message }) => /^gpu-driver: ([a-z-]+):/.exec(message)?.[1] ?? [])).toEqual([
    'upgrade-required',
    'cordon-required',
    'wait-for-jobs-required',
    'pod-deletion-required',
    'pod-restart-required',
    'uncordon-required',
    'upgrade-done',
  ]);
});

it('starts the next node at once after a restart that lost the message for a recount', async () => {
  const drover = await fleet({ nodes: 2 });
  await drover.rollOut();
  const mend = drover.on('queue.send', (proceed, { args: [queue] }) => queue === 'recount' || proceed());
  await drover.wait(70);
  expect(drover.states()).toEqual(['done', 'required']);
  await drover.stop();
  mend();
  await drover.restart();
  await drover.wait(5);
  expect(drover.cordoned()).toEqual(['node-02']);
});
