// Rollouts that change the nodes themselves: their targets, their actions, and their successors.
import { describe, expect, it } from 'vitest';
import { retryNode } from '../../shared/controllers/controls.ts';
import { releaseNode } from '../../shared/controllers/repair/commands.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { formatTime, hours } from '../../shared/model/time.ts';
import { kernelFleet, kernelRollout, NEW_KERNEL, OLD_KERNEL, podTemplate } from '../support/kernel-fleet.ts';
import { pluginNode } from '../support/repair-builders.ts';
import { replicas } from '../support/working-fleet.ts';

const ANN = { by: 'ann' };
const release = async (drover, name) => {
  await releaseNode(drover.runtime.ports, name, ANN);
  await drover.wait(20);
};

describe('a kernel rollout', () => {
  it('reboots every node within the budget, restarts a gang once, and counts nothing as a fault', async () => {
    const objects = [replicas('train', [1, 2], { gang: true }), replicas('web', [3], { kind: 'ReplicaSet' })];
    const drover = await kernelFleet({ nodes: 6, objects, policy: { repair: { provider: 'aws' } } });
    await drover.start();
    await drover.minutes(30);
    expect(await drover.progress()).toMatchObject({ phase: 'up-to-date', done: 6 });
    expect([drover.machineCalls().length, drover.rounds('train'), drover.seen.mostCordoned]).toEqual([6, [2], 2]);
    expect([drover.seen.rebootsUnderPods, drover.cordoned(), drover.published('FaultConfirmed')]).toEqual([[], [], []]);
  });

  it('halts at a canary that comes back with the old kernel, until it is tried again', async () => {
    let kernel = OLD_KERNEL;
    const drover = await kernelFleet({ nodes: 3, boots: () => kernel });
    await drover.start({ canary: {} });
    await drover.minutes(60);
    expect(await drover.progress()).toMatchObject({ phase: 'halted', blocker: 'canary-failed' });
    expect(drover.failures()).toEqual([expect.stringContaining(`its kernel is ${OLD_KERNEL}, not ${NEW_KERNEL}`)]);
    expect([drover.machineCalls().length, drover.cordoned()]).toEqual([1, ['node-01']]);

    kernel = NEW_KERNEL;
    await retryNode(drover.runtime.ports, 'node-01', ANN);
    await drover.minutes(20);
    expect([drover.kernels(), drover.cordoned()]).toEqual([['new', 'new', 'new'], []]);
  });

  it('leaves a failed node alone once a person has released it, and does not call it done', async () => {
    const drover = await kernelFleet({ nodes: 2, boots: (name) => (name === 'node-01' ? OLD_KERNEL : NEW_KERNEL) });
    await drover.start();
    await drover.minutes(10);
    await release(drover, 'node-01');
    await drover.minutes(30);
    expect(await drover.upgrade(1)).toMatchObject({ state: 'upgrade-required', blocker: 'released' });
    expect([drover.machineCalls().length, drover.cordoned(), (await drover.progress()).done]).toEqual([2, [], 1]);
    await retryNode(drover.runtime.ports, 'node-01', ANN);
    await drover.minutes(1);
    expect(drover.machineCalls().length).toBe(3);
  });

  it('is served by the reboot of a repair', async () => {
    const drover = await kernelFleet({ nodes: 2, policy: { repair: { provider: 'aws' } } });
    await drover.start({ notBefore: formatTime(drover.clock.now() + hours(1)) });
    await drover.fail(2, 79);
    await drover.minutes(30);
    expect(await drover.progress()).toMatchObject({ done: 1, blocker: 'not-before' });
    await drover.minutes(40);
    expect([drover.kernels(), drover.machineCalls().length]).toEqual([['new', 'new'], 2]);
  });

  it('does not take a crash before the drain for its own reboot', async () => {
    let kernel = OLD_KERNEL;
    const drover = await kernelFleet({ nodes: 1, objects: replicas('train', [1]), boots: () => kernel });
    await drover.start({ letJobsFinishSeconds: 3600 });
    void drover.machines.carryOut('reboot', 'node-01');
    await drover.minutes(10);
    kernel = NEW_KERNEL;
    await drover.minutes(60);
    expect([drover.failures(), drover.kernels(), drover.cordoned()]).toEqual([[], ['new'], []]);
  });

  it('keeps a node cordoned that is about to reboot when the rollout is taken out of the policy', async () => {
    const drover = await kernelFleet({ nodes: 1 });
    drover.on('machines.reboot', async () => {});
    await drover.start();
    await drover.setPolicy({});
    await drover.minutes(5);
    expect(drover.cordoned()).toEqual(['node-01']);
    void drover.machines.carryOut('reboot', 'node-01');
    await drover.minutes(5);
    expect([drover.cordoned(), drover.label()]).toEqual([[], undefined]);
  });

  it.each([
    ['a selector that matches nothing', { selector: 'pool=none' }, 'no node matches pool=none'],
    ['a target that no node reports', { until: { osImage: 'Ubuntu 24.04.3 LTS' } }, 'status.nodeInfo.osImage'],
    ['drift without Karpenter', { until: { undrifted: true } }, 'NodeClaim'],
    ['a PodTemplate that is not there', { provider: { podTemplate: 'drover/reboot' } }, 'no PodTemplate drover/reboot'],
  ])('reports %s, and cordons nothing', async (_, nodes, words) => {
    const drover = await kernelFleet({ nodes: 2 });
    await drover.start({ nodes });
    await drover.minutes(5);
    expect(await drover.progress()).toMatchObject({ phase: 'blocked', limit: expect.stringContaining(words) });
    expect(drover.seen.cordons).toEqual([]);
  });
});

describe("a person's work", () => {
  it('is awaited with the manual provider, as no failure', async () => {
    const drover = await kernelFleet({ nodes: 1 });
    await drover.start({ nodes: { provider: 'manual' } });
    await drover.minutes(180);
    expect([drover.label(), drover.failures(), drover.published('ActionRequired').length]).toEqual([
      'action-required',
      [],
      1,
    ]);
    void drover.machines.carryOut('reboot', 'node-01');
    await drover.minutes(5);
    expect([drover.label(), drover.cordoned()]).toEqual(['upgrade-done', []]);
  });

  it('ends with a release under hold, once for each word, and not for nodes that join later', async () => {
    const drover = await kernelFleet({ nodes: 1 });
    const hold = (once) => ({ nodes: { until: { once }, action: 'hold', provider: 'manual' } });
    await drover.start(hold('firmware-1'));
    void drover.machines.carryOut('reboot', 'node-01');
    await drover.apply(pluginNode('node-02'));
    await drover.minutes(30);
    expect([drover.label(1), drover.label(2)]).toEqual(['action-required', 'upgrade-done']);
    await release(drover, 'node-01');
    await drover.minutes(30);
    expect([drover.label(1), drover.cordoned()]).toEqual(['upgrade-done', []]);

    await drover.setPolicy({});
    await drover.start(hold('firmware-1'));
    expect(drover.cordoned()).toEqual([]);
    await drover.start(hold('firmware-2'));
    expect(drover.cordoned()).toEqual(['node-01', 'node-02']);
  });
});

describe('the podTemplate provider', () => {
  it('makes one pod that knows its boot, goes by the boot ID and not by the exit, and deletes the pod', async () => {
    const drover = await kernelFleet({ nodes: 1, objects: [podTemplate('reboot')] });
    await drover.start({ nodes: { provider: { podTemplate: 'drover/reboot' } } });
    const env = expect.arrayContaining([{ name: 'DROVER_BOOT_ID', value: 'boot-0' }]);
    expect(drover.ownPods()).toMatchObject([
      { spec: { nodeName: 'node-01', restartPolicy: 'Never', containers: [{ env }] } },
    ]);
    await drover.endPod(143, 'terminated');
    await drover.minutes(5);
    expect(await drover.upgrade()).toMatchObject({
      state: 'action-required',
      reason: expect.stringContaining('exited with 143'),
    });
    void drover.machines.carryOut('reboot', 'node-01');
    await drover.minutes(5);
    expect([drover.label(), drover.ownPods(), drover.callsTo('cluster.createObject').length]).toEqual([
      'upgrade-done',
      [],
      1,
    ]);
  });
});

describe('a replacement', () => {
  const replace = (more) => ({ nodes: { action: 'replace' }, ...more });
  const replaced = (drover) => drover.machineCalls().length;

  it('gives up the next machine only when the successor has passed, which makes it the canary', async () => {
    const drover = await kernelFleet({ nodes: 3, behaviour: { replace: 600_000 } });
    await drover.start(replace({ canary: { soakSeconds: 1800 } }));
    await drover.minutes(8);
    expect(await drover.upgrade(1)).toMatchObject({ state: 'validation-required', blocker: 'awaits-successor' });
    await drover.minutes(20);
    expect([replaced(drover), (await drover.progress()).blocker]).toEqual([1, 'canary-soak']);
    await drover.minutes(40);
    expect(await drover.progress()).toMatchObject({ phase: 'up-to-date', total: 3 });
    expect([replaced(drover), drover.failures()]).toEqual([3, []]);
  });

  it("stops after one budget's worth if no successor comes, and goes on when a person says so", async () => {
    const drover = await kernelFleet({ nodes: 6, behaviour: { replace: hours(1000) } });
    await drover.start(replace());
    await drover.minutes(180);
    expect(await drover.progress()).toMatchObject({ phase: 'halted', blocker: 'no-successor' });
    expect([replaced(drover), drover.failures().length]).toEqual([2, 2]);
    await release(drover, 'node-01');
    expect(replaced(drover)).toBe(2);
    await release(drover, 'node-02');
    await drover.minutes(1);
    expect(replaced(drover)).toBe(4);
  });

  it.each([
    ['a new name', 'node-09'],
    ['the name of a replaced node', 'node-01'],
  ])('lets a successor with %s fill one place, of two rollouts on its pool', async (_, name) => {
    const labels = (number) => ({ old: number % 2 ? 'image' : 'disk' });
    const drover = await kernelFleet({ nodes: 6, labels, behaviour: { replace: hours(1000) } });
    const upgradePolicy = { autoUpgrade: true, maxParallelUpgrades: 1, maxUnavailable: 6 };
    const rollouts = ['image', 'disk'].map((part) =>
      kernelRollout({ name: part, upgradePolicy, nodes: { action: 'replace', until: { labels: `old!=${part}` } } }),
    );
    await drover.setPolicy({ rollouts });
    await drover.minutes(5);
    expect(replaced(drover)).toBe(2);
    await drover.apply(pluginNode(name));
    await drover.minutes(15);
    expect(replaced(drover)).toBe(3);
    await drover.apply(pluginNode('node-10'));
    await drover.minutes(5);
    expect(replaced(drover)).toBe(4);
  });

  it('does not replace successors that are out of date too', async () => {
    const drover = await kernelFleet({ nodes: 4, boots: () => OLD_KERNEL });
    await drover.start(replace());
    await drover.minutes(180);
    expect(await drover.progress()).toMatchObject({
      phase: 'halted',
      limit: expect.stringContaining('has joined in place of'),
    });
    expect(replaced(drover)).toBe(2);
  });

  it('tests the successor in the slot that it inherits', async () => {
    const drover = await kernelFleet({ nodes: 2, objects: [podTemplate('diag')], behaviour: { replace: 300_000 } });
    await drover.start(replace({ budget: 1, tests: [{ podTemplate: 'drover/diag' }] }));
    await drover.minutes(15);
    expect([drover.cordoned(), drover.ownPods().length, replaced(drover)]).toEqual([['node-01-r1'], 1, 1]);
    await drover.endPod(0);
    await drover.minutes(2);
    expect([drover.cordoned().includes('node-01-r1'), replaced(drover)]).toEqual([false, 2]);
  });

  describe("of Karpenter's drifted nodes", () => {
    const pool = (spec) => ({ apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name: 'gpu' }, spec });
    const claim = (name, drifted) => ({
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodeClaim',
      metadata: { name, labels: { 'karpenter.sh/nodepool': 'gpu' } },
      status: {
        nodeName: name,
        providerID: pluginNode(name).spec.providerID,
        conditions: drifted ? [{ type: 'Drifted', status: 'True' }] : [],
      },
    });
    async function drifting(spec, objects = []) {
      const drover = await kernelFleet({
        nodes: 3,
        labels: () => ({ 'karpenter.sh/nodepool': 'gpu' }),
        objects: [pool(spec), ['node-01', 'node-02', 'node-03'].map((name) => claim(name)), objects],
        behaviour: { replace: hours(1000) },
      });
      await drover.start({ budget: 1, nodes: { until: { undrifted: true } } });
      expect(await drover.progress()).toMatchObject({ phase: 'up-to-date', total: 3 });
      await drover.apply(claim('node-01', true), claim('node-02', true));
      await drover.minutes(20);
      return drover.cluster.all('NodeClaim').map(({ metadata }) => metadata.name);
    }

    it('needs no successor that no pod waits for', async () => {
      expect(await drifting({})).toEqual(['node-03']);
    });

    it('waits for one in a static pool', async () => {
      expect(await drifting({ replicas: 3 })).toEqual(['node-02', 'node-03']);
    });

    it('waits for one that an evicted pod needs', async () => {
      expect(await drifting({}, replicas('train', [1, 2, 3]))).toEqual(['node-02', 'node-03']);
    });
  });
});

it.each([
  [{ selector: 'app=driver' }, 'selector', 'use nodes.selector'],
  [{ nodes: { until: {} } }, 'until', 'expected kernelVersion'],
  [{ nodes: { until: { kernelVersion: 6.1 } } }, 'kernelVersion', 'in quotes'],
  [{ nodes: { until: { kernelVersion: '>=6.8' } } }, 'kernelVersion', 'no pattern'],
  [{ nodes: { until: { kubeletVersion: '1.33' } } }, 'kubeletVersion', 'whole version'],
  [{ nodes: { until: { undrifted: true }, action: 'reboot' } }, 'action', 'only replace'],
  [{ nodes: { action: 'replace', provider: { podTemplate: 'drover/reboot' } } }, 'provider', 'not replace'],
  [{ nodes: { action: 'hold' } }, 'provider', 'a person'],
  [{ notBefore: '2027-01-10 06:00' }, 'notBefore', 'with a zone'],
  [{ groupBy: 'rack=a' }, 'groupBy', "label's key"],
  [{ validationTimeoutSeconds: 60 }, 'validationTimeoutSeconds', 'use nodes.validationTimeoutSeconds'],
])('the policy refuses %j', (settings, key, words) => {
  const { error } = policySchema.safeParse({ version: 1, rollouts: [kernelRollout(settings)] });
  expect(error.issues.map(({ path, message }) => [path.at(-1), message])).toEqual([
    [key, expect.stringContaining(words)],
  ]);
});
