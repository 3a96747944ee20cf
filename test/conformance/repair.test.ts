// A node's way through a repair.
import { describe, expect, it } from 'vitest';
import { pause, resume } from '../../shared/controllers/controls.ts';
import { releaseNode, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { MachineRefusal } from '../../shared/model/ports.ts';
import { hours } from '../../shared/model/time.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import {
  eksFault,
  eksHealthy,
  eksXid,
  gpus,
  instanceId,
  pluginNode,
  READY,
  sickBay,
  withRepairs,
} from '../support/repair-builders.ts';
import { disruptionBudget, fleet, nodeNames, workload } from '../support/rollout-builders.ts';

const ME = { by: 'test' };
const AWS = { provider: 'aws' };
const [REBOOT, TERMINATE] = ['reboot', 'terminate'].map((call) => `${call} ${instanceId('node-01')}`);
const train = (more) => workload('train', 'node-01', more);

/** Raises a fault, and waits until it is confirmed and its node drained. */
async function sicken(drover, xid = 48, ...names) {
  for (const name of names.length > 0 ? names : ['node-01']) await drover.raise(name, eksXid(xid));
  await drover.wait(90);
}

async function ask(drover, fields, name = 'node-01') {
  await requestRepair(drover.runtime.ports, name, { remedy: 'reboot', ...fields }, ME);
  await drover.wait(10);
}

it('returns a node only with a new boot ID, all its GPUs and a soak', async () => {
  const drover = await sickBay({ nodes: 2, objects: [train(), workload('other', 'node-02')] });
  await drover.raise('node-01', eksXid(48));
  await drover.wait(59);
  expect(drover.cordoned()).toEqual([]);
  await drover.wait(1);
  expect([drover.cordoned(), drover.repairState()]).toEqual([['node-01'], 'draining']);
  expect(drover.node().metadata.annotations['karpenter.sh/do-not-repair']).toBe('true');
  await drover.wait(20);
  expect([drover.isRunning('ml/train'), drover.isRunning('ml/other'), drover.repairState()]).toEqual([
    false,
    true,
    'held',
  ]);
  expect(drover.node().metadata.annotations).not.toHaveProperty(['karpenter.sh/do-not-repair']);
  expect(drover.published('RepairHeld')[0].detail.message).toContain('reboot the machine');

  await drover.raise('node-01', eksHealthy);
  await drover.wait(600);
  await drover.reboot('node-01', gpus(7, 7));
  expect(await drover.repair()).toMatchObject({ state: 'validating', reason: '7 of 8 nvidia.com/gpu are allocatable' });
  await drover.wait(600);
  expect([drover.cordoned(), drover.repairState()]).toEqual([['node-01'], 'held']);

  await drover.reboot();
  await drover.wait(719);
  expect(drover.repairState()).toBe('validating');
  await drover.wait(1);
  expect([drover.cordoned(), drover.repairState(), drover.node().metadata.annotations ?? {}]).toEqual([
    [],
    undefined,
    {},
  ]);
  expect(drover.published('RepairFinished')).toMatchObject([{ detail: { outcome: 'repaired' } }]);
});

it('does nothing for a monitor that is broken', async () => {
  const drover = await sickBay();
  await drover.raise('node-01', eksFault('DCGMError'));
  await drover.wait(3600);
  expect(drover.clusterWrites()).toEqual([]);
});

describe('remedies', () => {
  async function relapses(repair, xid, times) {
    const drover = await sickBay({ repair: { ...AWS, ...repair } });
    for (let i = 0; i < times; i++) {
      await sicken(drover, xid);
      if (drover.repairState() !== 'rebooting') break;
      await drover.reboot();
      await drover.wait(i % 2 === 0 ? 820 : 30);
    }
    return drover;
  }

  it.each([
    [48, false, [REBOOT, REBOOT], 'held'],
    [48, true, [REBOOT, REBOOT, TERMINATE], 'replacing'],
    [119, true, [REBOOT, TERMINATE], 'replacing'],
    [79, true, [TERMINATE], 'replacing'],
    [79, false, [REBOOT, REBOOT], 'held'],
  ])('for XID %i with replace %s', async (xid, replace, calls, state) => {
    const drover = await relapses({ replace }, xid, 4);
    expect([drover.machineCalls(), drover.repairState()]).toEqual([calls, state]);
  });

  it('counts reboots by machine, beyond the life of its Node', async () => {
    const drover = await relapses({ reboots: { max: 1 } }, 48, 1);
    await drover.remove(drover.node());
    await drover.apply(pluginNode('again', { spec: pluginNode('node-01').spec }));
    await sicken(drover, 48, 'again');
    expect([drover.machineCalls(), (await drover.repair('again')).reason]).toEqual([
      [REBOOT],
      expect.stringContaining('rebooted once'),
    ]);
  });

  it("holds the third of a pool's fresh nodes that fail", async () => {
    const drover = await sickBay({ nodes: [], repair: { ...AWS, replace: true } });
    for (const name of nodeNames(3)) {
      await drover.apply(pluginNode(name, { labels: { 'eks.amazonaws.com/nodegroup': 'p5' } }));
      await sicken(drover, 79, name);
      if (drover.repairState(name) === 'replacing') await drover.remove(drover.node(name));
    }
    expect(drover.machineCalls()).toHaveLength(2);
    expect(drover.published('RepairFinished').map(({ detail }) => detail.outcome)).toEqual(['replaced', 'replaced']);
    expect((await drover.repair('node-03')).reason).toContain('fresh nodes of the pool p5 keep failing');
  });

  it('waits for a signal that is unchanged since before the reboot, and does not reboot for it again', async () => {
    const drover = await sickBay({ repair: AWS });
    await sicken(drover);
    await drover.reboot('node-01', { conditions: [READY, eksXid(48)] });
    await drover.wait(1801);
    expect([drover.machineCalls(), drover.repairState()]).toEqual([[REBOOT], 'held']);
    await drover.raise('node-01', eksHealthy);
    await drover.wait(721);
    expect(drover.cordoned()).toEqual([]);
  });
});

describe('the call to AWS', () => {
  it('is on record first, and is not made again when its answer is lost', async () => {
    const drover = await sickBay({ repair: AWS });
    let recorded: string[] = [];
    drover.on('machines.reboot', async () => {
      recorded = (await drover.history()).map(({ type }) => type);
      throw new Error('socket hang up');
    });
    await sicken(drover);
    await drover.stop();
    await drover.restart();
    await drover.wait(1500);
    expect(recorded).toContain('RemedyStarted');
    expect([drover.machineCalls(), (await drover.repair()).reason]).toEqual([
      [REBOOT],
      expect.stringContaining('may not have been made'),
    ]);
  });

  it('is tried again after throttling, and not after a refusal', async () => {
    const drover = await sickBay({ repair: AWS });
    const answers = [new MachineRefusal('slow down', true), new MachineRefusal('not allowed')];
    drover.on('machines.reboot', () => Promise.reject(answers.shift()));
    await sicken(drover);
    await drover.wait(600);
    expect([drover.machineCalls().length, (await drover.repair()).reason]).toEqual([
      2,
      'could not reboot the machine: not allowed',
    ]);
  });

  it('is not made if the node reboots at the last moment', async () => {
    const drover = await sickBay({ repair: AWS });
    drover.on('table.putAll', async (proceed, { args }) => {
      if (JSON.stringify(args).includes('RemedyStarted'))
        drover.cluster.apply(pluginNode('node-01', { cordoned: true, status: { nodeInfo: { bootID: 'b' } } }));
      return proceed();
    });
    await sicken(drover);
    expect([drover.machineCalls(), drover.repairState()]).toEqual([[], 'validating']);
  });

  it('says so when a node has no instance', async () => {
    const drover = await sickBay({
      nodes: [pluginNode('node-01', { spec: { providerID: 'kind://docker/a' } })],
      repair: AWS,
    });
    await sicken(drover);
    expect((await drover.repair()).reason).toContain('kind://docker/a, names no EC2 instance');
  });
});

describe('the drain', () => {
  it('never passes a disruption budget, and goes on once the pod has left', async () => {
    const drover = await sickBay({ objects: [train(), disruptionBudget('train')], repair: AWS });
    await sicken(drover);
    await drover.wait(600);
    expect([drover.isRunning('ml/train'), drover.repairState(), drover.machineCalls()]).toEqual([true, 'held', []]);
    await drover.remove(train());
    await drover.wait(130);
    expect(drover.machineCalls()).toEqual([REBOOT]);
  });

  it('evicts what it may before it holds for a pod that it may not', async () => {
    const drover = await sickBay({ objects: [train(), workload('notebook', 'node-01', { bare: true })], repair: AWS });
    await sicken(drover);
    expect([drover.isRunning('ml/train'), (await drover.repair()).reason]).toEqual([
      false,
      expect.stringContaining('set repair.drain.force'),
    ]);
    await drover.setPolicy({ repair: { ...AWS, drain: { force: true } } });
    await drover.wait(30);
    expect(drover.machineCalls()).toEqual([REBOOT]);
  });

  it.each([
    ['is dead', 'Unknown', 0],
    ['cannot kill it', 'True', 150],
  ])('does not wait for a pod on a node that %s', async (_, status, wait) => {
    const drover = await sickBay({
      objects: [train()],
      podsStop: false,
      repair: AWS,
    });
    await drover.report('node-01', { conditions: [{ type: 'Ready', status }, eksXid(48)] });
    await drover.wait(70);
    expect(drover.machineCalls()).toHaveLength(wait ? 0 : 1);
    await drover.wait(wait);
    expect([!!drover.pod(), drover.machineCalls()]).toEqual([true, [REBOOT]]);
  });
});

describe('the budget', () => {
  it('cordons two of four, tells of the others once, and takes the next when one returns', async () => {
    const drover = await sickBay({ nodes: 4, repair: { maxUnavailable: 2 } });
    await sicken(drover, 48, ...nodeNames(4));
    await drover.wait(600);
    expect(drover.cordoned()).toEqual(['node-01', 'node-02']);
    expect(drover.published('RepairBlocked').map(({ detail }) => detail.node)).toEqual(['node-03', 'node-04']);
    await drover.reboot();
    await drover.wait(730);
    expect(drover.cordoned()).toEqual(['node-02', 'node-03']);
  });

  it('gives the slot of a repair that only waits to an urgent fault', async () => {
    const drover = await sickBay({ nodes: 2, objects: [train()], repair: { maxUnavailable: 1 } });
    await ask(drover, { before: drover.clock.now() + hours(5) });
    expect(drover.cordoned()).toEqual(['node-01']);
    await sicken(drover, 48, 'node-02');
    expect([drover.cordoned(), drover.isRunning('ml/train')]).toEqual([['node-02'], true]);
  });
});

describe('a fault that can wait', () => {
  it('cordons a day ahead, and drains just in time', async () => {
    const drover = await sickBay({ objects: [train()], repair: AWS });
    await ask(drover, { before: drover.clock.now() + hours(25) });
    drover.runtime.rest(drover.clock.now() + hours(0.9));
    await drover.wait(3580);
    expect(drover.cordoned()).toEqual([]);
    await drover.wait(15);
    expect(drover.cordoned()).toEqual(['node-01']);
    drover.runtime.rest(drover.clock.now() + hours(23.7));
    await drover.wait(86_400 - 610);
    expect(drover.isRunning('ml/train')).toBe(true);
    await drover.wait(30);
    expect(drover.machineCalls()).toEqual([REBOOT]);
  });

  it('is seen to as soon as the node is idle', async () => {
    const drover = await sickBay({ objects: [train()], repair: AWS });
    await sicken(drover, 63);
    expect(drover.cordoned()).toEqual([]);
    await drover.remove(train());
    await drover.wait(30);
    expect(drover.machineCalls()).toEqual([REBOOT]);
  });

  it("only empties a node for AWS's own work, and gives it back if that is cancelled", async () => {
    const drover = await sickBay({ repair: AWS });
    const schedule = async (maintenance) => {
      await nodeRows.update(drover.table, 'node-01', (row) => ({ ...row, health: { ...row.health, maintenance } }));
      await drover.setPolicy({ repair: AWS });
      await drover.wait(10);
    };
    await schedule([{ code: 'system-reboot', notBefore: drover.clock.now() + hours(2) }]);
    expect([drover.repairState(), drover.machineCalls()]).toEqual(['rebooting', []]);
    await schedule([]);
    expect([drover.cordoned(), await drover.faults()]).toEqual([[], []]);
  });
});

describe('the switches', () => {
  it('act only on signals that still stand when repair is switched on', async () => {
    const drover = await sickBay({ nodes: 2, repair: { maxUnavailable: 2 }, policy: { mode: 'observe' } });
    await sicken(drover, 48, 'node-01', 'node-02');
    await drover.raise('node-01', eksHealthy);
    expect([drover.clusterWrites(), (await drover.history()).some(({ type }) => type === 'RepairObserved')]).toEqual([
      [],
      true,
    ]);
    await drover.setPolicy({ repair: { maxUnavailable: 2 } });
    await drover.wait(10);
    expect(drover.cordoned()).toEqual(['node-02']);
  });

  it('stop a repair and its timer during a pause', async () => {
    const drover = await sickBay({ objects: [train()], repair: AWS });
    await drover.raise('node-01', eksXid(48));
    await drover.wait(62);
    await pause(drover.runtime.ports, undefined, ME);
    await drover.wait(3600);
    expect([drover.repairState(), drover.machineCalls()]).toEqual(['draining', []]);
    await resume(drover.runtime.ports, undefined, ME);
    await drover.wait(10);
    expect(drover.machineCalls()).toEqual([REBOOT]);
  });

  it('release a node, and silence its signal until that changes', async () => {
    const drover = await sickBay();
    await sicken(drover);
    await releaseNode(drover.runtime.ports, 'node-01', ME);
    await drover.wait(600);
    expect([drover.cordoned(), await drover.faults()]).toMatchObject([[], [{ silenced: true }]]);
    await sicken(drover, 95);
    expect(drover.cordoned()).toEqual(['node-01']);
  });

  it("leave a node to NVSentinel, and someone else's cordon in place", async () => {
    const owned = pluginNode('node-01', { cordoned: true, annotations: { quarantineHealthEvent: '[{}]' } });
    const drover = await sickBay({
      nodes: [owned, pluginNode('node-02', { cordoned: true })],
      repair: { maxUnavailable: 2 },
    });
    await sicken(drover, 48, 'node-01', 'node-02');
    expect([drover.repairState(), drover.repairState('node-02')]).toEqual([undefined, 'held']);
    await drover.reboot('node-02');
    await drover.wait(721);
    expect([drover.cordoned(), drover.repairState('node-02')]).toEqual([['node-01', 'node-02'], undefined]);
  });

  it('hold a node whose repair the table has lost', async () => {
    const marks = {
      labels: { 'repair.drover/state': 'validating' },
      annotations: { 'upgrade.drover/cordon': 'repair/fault 2026-01-01T00:00:00.000Z' },
    };
    const drover = await sickBay({ nodes: [pluginNode('node-01', { cordoned: true, ...marks })] });
    await drover.wait(600);
    expect([drover.cordoned(), drover.repairState()]).toEqual([['node-01'], 'held']);
  });
});

describe('beside a rollout', () => {
  const both = async ({ nodes = 3, repair = {}, ...more } = {}) =>
    withRepairs(
      await fleet({
        nodes: nodeNames(nodes).map((name) => pluginNode(name)),
        policy: { repair: repair ?? undefined },
        ...more,
      }),
    );

  it('takes over a node that waits for its job, which is never schedulable in between', async () => {
    const settings = { upgradePolicy: { maxUnavailable: 1, waitForCompletion: { podSelector: 'app=train' } } };
    const drover = await both({ nodes: 1, objects: [train()], settings });
    await drover.rollOut();
    await sicken(drover);
    expect([drover.state(), drover.repairState(), drover.isRunning('ml/train')]).toEqual([
      'upgrade-required',
      'held',
      false,
    ]);
    expect(drover.node().metadata.annotations['upgrade.drover/cordon']).toMatch(/^repair\/fault /);
    expect(drover.callsTo('cluster.patch').filter(({ args }) => args[2].spec?.unschedulable === null)).toEqual([]);
    await drover.reboot();
    await drover.wait(920);
    expect([drover.versions(), drover.cordoned()]).toEqual([['2'], []]);
  });

  it("counts against the rollout's budget", async () => {
    const drover = await both({ settings: { upgradePolicy: { maxUnavailable: 1 } } });
    await sicken(drover);
    await drover.rollOut();
    await drover.wait(600);
    expect([drover.cordoned(), drover.versions()]).toEqual([['node-01'], ['1', '1', '1']]);
  });

  it('confirms nothing while the driver restarts', async () => {
    const drover = await both({ nodes: 1, repair: { afterSeconds: 10 } });
    await drover.rollOut();
    await drover.raise('node-01', eksFault('NvidiaDeviceCountMismatch'));
    await drover.wait(50);
    await drover.raise('node-01', eksHealthy);
    await drover.wait(100);
    expect([drover.state(), drover.published('FaultConfirmed')]).toEqual(['upgrade-done', []]);
  });

  it('chooses no canary with a fault, and does not call such a node back in service', async () => {
    const drover = await both({ repair: null, settings: { canary: {} } });
    await sicken(drover);
    await drover.rollOut();
    expect(drover.cordoned()).toEqual(['node-02']);
    await drover.wait(600);
    expect([drover.cordoned(), (await drover.upgrade()).state]).toEqual([[], 'upgrade-done']);
    expect(drover.events()).toContain('gpu-driver: upgrade-done: uncordoned, but it has the fault XID 48 (eks)');
  });

  it('names the fault where a node that cannot be the canary also uses up the budget', async () => {
    const drover = await both({ repair: null, settings: { canary: {}, upgradePolicy: { maxUnavailable: 1 } } });
    await sicken(drover);
    const containerStatuses = [{ ready: false, state: { waiting: { reason: 'ImagePullBackOff' } } }];
    await drover.apply({ ...drover.driverOn('node-01'), status: { phase: 'Pending', containerStatuses } });
    await drover.rollOut();
    await drover.wait(60);
    expect([drover.cordoned(), (await drover.status()).limit]).toEqual([
      [],
      expect.stringContaining('and 1 are unavailable; node-01 has a fault, and cannot be the canary'),
    ]);
  });

  it('takes over a failed upgrade only when asked', async () => {
    const drover = await both({ nodes: 1, settings: { restartTimeoutSeconds: 100 } });
    await drover.rollOut({ version: 'broken' });
    await sicken(drover);
    await drover.wait(300);
    expect([drover.state(), drover.repairState()]).toEqual(['upgrade-failed', undefined]);
    await ask(drover);
    expect([drover.state(), drover.repairState()]).toEqual(['upgrade-required', 'held']);
  });
});
