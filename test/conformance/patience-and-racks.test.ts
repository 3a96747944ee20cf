// A rollout lets jobs finish, and takes a rack whole.
import { describe, expect, it } from 'vitest';
import { pause, resume } from '../../shared/controllers/controls.ts';
import { formatTime, hours, minutes } from '../../shared/model/time.ts';
import { nodeName } from '../support/gang-builders.ts';
import { kernelFleet, kernelRollout, NEW_KERNEL, OLD_KERNEL, RACK } from '../support/kernel-fleet.ts';
import { instanceId } from '../support/repair-builders.ts';
import { replicas, workingFleet } from '../support/working-fleet.ts';

const patient = (more) => ({ letJobsFinishSeconds: 7200, ...more });

describe('letJobsFinishSeconds', () => {
  it('takes idle nodes and replicas at once, cordons only a full node, and evicts no job that ends in time', async () => {
    const objects = [
      replicas('full', [1]),
      replicas('half', [2], { gpus: 4 }),
      replicas('web', [3], { kind: 'ReplicaSet' }),
    ];
    const drover = await kernelFleet({ nodes: 5, objects });
    const until = formatTime(drover.clock.now() + hours(2));
    await drover.start(patient());
    await drover.minutes(60);
    expect([drover.kernels(), drover.cordoned()]).toEqual([['old', 'old', 'new', 'new', 'new'], ['node-01']]);
    for (const [number, pod] of [
      [1, 'full-0'],
      [2, 'half-0'],
    ]) {
      const reason = expect.stringContaining(`waiting for ml/${pod} to finish, until ${until}`);
      expect(await drover.upgrade(number)).toMatchObject({ blocker: 'jobs-finishing', deadline: until, reason });
    }
    expect(
      drover
        .warnings()
        .map(({ involvedObject, message }) => [involvedObject.name, message.includes(until)])
        .sort(),
    ).toEqual([
      ['full-0', true],
      ['half-0', true],
    ]);

    await drover.finish('full');
    await drover.finish('half');
    await drover.minutes(10);
    expect([(await drover.progress()).phase, drover.rounds('full'), drover.rounds('half')]).toEqual([
      'up-to-date',
      [],
      [],
    ]);
    expect(drover.published('RolloutStalled')).toEqual([]);
  });

  it('uncordons a waiting node as soon as one of its GPUs is free', async () => {
    const drover = await kernelFleet({
      nodes: 1,
      objects: [replicas('a', [1], { gpus: 4 }), replicas('b', [1], { gpus: 4 })],
    });
    await drover.start(patient());
    expect(drover.cordoned()).toEqual(['node-01']);
    await drover.finish('a');
    await drover.wait(10);
    expect([drover.cordoned(), drover.rounds('b')]).toEqual([[], []]);
  });

  it('has a waiting node give way to one that is ready', async () => {
    const drover = await kernelFleet({
      nodes: 2,
      objects: [replicas('long', [1]), replicas('short', [2], { gpus: 4 })],
    });
    await drover.start(patient({ budget: 1 }));
    await drover.finish('short');
    await drover.minutes(10);
    expect([drover.kernels(), drover.cordoned(), drover.seen.mostCordoned]).toEqual([['old', 'new'], ['node-01'], 1]);
  });

  it('interrupts each gang once when the time is up, although nodes of several were waiting', async () => {
    const objects = [
      replicas('a', [1, 4], { gang: true }),
      replicas('b', [2, 5], { gang: true }),
      replicas('c', [3, 6], { gang: true }),
    ];
    const drover = await kernelFleet({ nodes: 6, objects });
    await drover.start(patient({ budget: 3 }));
    await drover.minutes(118);
    expect(drover.seen.evictions).toEqual([]);
    await drover.minutes(40);
    expect(['a', 'b', 'c'].map(drover.rounds)).toEqual([[2], [2], [2]]);
    expect([(await drover.progress()).phase, drover.seen.mostCordoned]).toEqual(['up-to-date', 3]);
  });

  it('counts from when the rollout can first act', async () => {
    const drover = await kernelFleet({ nodes: 1, objects: replicas('train', [1]) });
    await pause(drover.runtime.ports, undefined, { by: 'ann' });
    await drover.start(patient());
    await drover.minutes(180);
    await resume(drover.runtime.ports, undefined, { by: 'ann' });
    await drover.minutes(115);
    expect(drover.rounds('train')).toEqual([]);
    await drover.minutes(10);
    expect(drover.rounds('train')).toEqual([1]);
  });

  it("serves a driver's rollout too", async () => {
    const drover = await workingFleet({ nodes: 4, objects: replicas('train', [1], { gpus: 4 }), settings: patient() });
    await drover.rollOut();
    await drover.minutes(115);
    expect([(await drover.progress()).done, drover.rounds('train')]).toEqual([3, []]);
    await drover.minutes(15);
    expect([(await drover.progress()).done, drover.rounds('train')]).toEqual([4, [1]]);
  });
});

describe('groupBy', () => {
  const racks = (number) => (number <= 6 ? { [RACK]: number <= 3 ? 'a' : 'b' } : {});
  const byRack = (more) => ({ groupBy: RACK, budget: 3, ...more });
  const finished = (more) => kernelRollout({ name: 'firmware', nodes: { until: { labels: '!old' } }, ...more });
  const expectDone = async (drover) => {
    expect([drover.seen.mixedRacks, drover.seen.rebootsUnderPods, drover.cordoned()]).toEqual([[], [], []]);
    expect(await drover.progress()).toMatchObject({ phase: 'up-to-date' });
  };

  it('takes racks whole, the idle one first, and returns each together although its label vanishes', async () => {
    const drover = await kernelFleet({ nodes: 8, labels: racks, objects: replicas('train', [1, 2], { gang: true }) });
    const { reboot } = drover.machines;
    drover.on('machines.reboot', async (_, { args: [instance] }) => {
      const isSlow = instance.id === instanceId('node-03');
      void drover.clock.sleep(minutes(isSlow ? 10 : 0)).then(() => reboot(instance));
      if (isSlow)
        await drover.cluster.patch(
          'Node',
          { name: 'node-03' },
          { metadata: { labels: { [RACK]: null } } },
          { type: 'merge' },
        );
    });
    await drover.start(byRack({ canary: {} }));
    for (let waited = 0; waited < 30 && !drover.cordoned().includes('node-03'); waited++) await drover.minutes(1);
    await drover.minutes(8);
    expect([drover.cordoned().length, (await drover.upgrade(1)).blocker]).toEqual([3, 'group-return']);
    await drover.minutes(10);
    await expectDone(drover);
    expect([drover.rounds('train'), drover.seen.mostCordoned, drover.seen.cordons.slice(-3).sort()]).toEqual([
      [2],
      3,
      [1, 2, 3].map(nodeName),
    ]);
  });

  it('keeps a rack out while one of its nodes has the old kernel', async () => {
    const drover = await kernelFleet({
      nodes: 3,
      labels: racks,
      boots: (name) => (name === 'node-02' ? OLD_KERNEL : NEW_KERNEL),
    });
    await drover.start(byRack());
    await drover.minutes(60);
    expect([drover.cordoned().length, (await drover.upgrade(1)).blocker, (await drover.progress()).phase]).toEqual([
      3,
      'group-return',
      'halted',
    ]);
  });

  it.each([
    ['no groups', {}],
    ['the same groups', { groupBy: RACK }],
  ])('keeps a rack together beside a second rollout that has %s', async (_, more) => {
    const boots = (name) => (name === 'node-02' ? OLD_KERNEL : NEW_KERNEL);
    const drover = await kernelFleet({ nodes: 3, labels: racks, boots });
    await drover.setPolicy({ rollouts: [kernelRollout(byRack()), finished(more)] });
    await drover.minutes(20);
    expect([drover.kernels(), drover.cordoned().length, drover.seen.mixedRacks]).toEqual([
      ['new', 'old', 'new'],
      3,
      [],
    ]);
    expect((await drover.upgrade(1)).blocker).toBe('group-return');
  });

  it('blocks on a rack that the budget cannot take, unless gangs.maxNodes can', async () => {
    const drover = await kernelFleet({ nodes: 7, labels: racks });
    await drover.start(byRack({ budget: 2 }));
    await drover.minutes(20);
    expect(await drover.progress()).toMatchObject({ phase: 'blocked', blocker: 'group-too-large', done: 1 });
    await drover.start(byRack({ budget: 2, gangs: { maxNodes: 3 } }));
    await drover.minutes(20);
    await expectDone(drover);
  });

  it('splits a gang between its racks, and never a rack', async () => {
    const drover = await kernelFleet({
      nodes: 6,
      labels: racks,
      objects: replicas('train', [2, 3, 4, 5], { gang: true }),
    });
    await drover.start(byRack());
    await drover.minutes(40);
    await expectDone(drover);
    expect(drover.rounds('train').length).toBeLessThanOrEqual(2);
  });

  it('keeps a node that a repair has given the new kernel out until its rack follows', async () => {
    const drover = await kernelFleet({
      nodes: 6,
      labels: racks,
      policy: { repair: { provider: 'aws', maxUnavailable: 1 } },
    });
    await drover.start(byRack({ budget: 4, notBefore: formatTime(drover.clock.now() + hours(1)) }));
    await drover.fail(2, 79);
    await drover.minutes(20);
    await drover.fail(5, 79);
    await drover.minutes(20);
    expect([(await drover.repair('node-02')).blocker, (await drover.repair('node-05')).blocker]).toEqual([
      'group-return',
      'group-return',
    ]);
    await drover.minutes(60);
    await expectDone(drover);
    expect(drover.machineCalls().length).toBe(6);
  });

  it('keeps a repaired node out for its rack beside a second rollout', async () => {
    const policy = { repair: { provider: 'aws' } };
    const drover = await kernelFleet({ nodes: 3, labels: racks, policy });
    const later = kernelRollout(byRack({ notBefore: formatTime(drover.clock.now() + hours(1)) }));
    await drover.setPolicy({ ...policy, rollouts: [finished(), later] });
    await drover.fail(2, 79);
    await drover.minutes(20);
    expect([drover.cordoned(), (await drover.repair('node-02'))?.blocker]).toEqual([['node-02'], 'group-return']);
  });

  it('has a busy rack wait for its jobs uncordoned', async () => {
    const drover = await kernelFleet({ nodes: 3, labels: racks, objects: replicas('train', [1]) });
    await drover.start(patient(byRack()));
    await drover.minutes(60);
    expect([drover.seen.cordons, (await drover.progress()).blocker]).toEqual([[], 'group-busy']);
    await drover.finish('train');
    await drover.minutes(10);
    await expectDone(drover);
  });

  it('gives a rack back if a job lands on it just before the cordon', async () => {
    const drover = await kernelFleet({ nodes: 3, labels: racks });
    const landed = drover.on('cluster.patch', (proceed, { args }) => {
      if (args[2].spec?.unschedulable) {
        landed();
        for (const pod of replicas('late', [3])) drover.cluster.apply(pod);
      }
      return proceed();
    });
    await drover.start(patient(byRack()));
    await drover.minutes(10);
    expect([drover.cordoned(), drover.machineCalls(), drover.rounds('late')]).toEqual([[], [], []]);
  });
});
