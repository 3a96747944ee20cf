// Which signals are believed, how soon, and for how long.

import { describe, expect, it } from 'vitest';
import { releaseNode } from '../../shared/controllers/repair/commands.ts';
import { DEFAULT_REPAIR, withDefaults } from '../../shared/model/default-policy.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { repairPolicy } from '../../shared/model/repair-policy.ts';
import { slice, XID } from '../support/builders.ts';
import { eksFault, eksHealthy, eksXid, gpus, pluginNode, READY, sickBay } from '../support/repair-builders.ts';
import { gpuNode, workload } from '../support/rollout-builders.ts';

const AWS = { provider: 'aws' };
const COUNT = 'karpenter.k8s.aws/instance-gpu-count';
const REPLICAS = 'nvidia.com/gpu.replicas';
const LINK_DOWN = { type: 'NVLinkStatusInactive', status: 'True' };

const offering = (count, resource = 'nvidia.com/gpu') => ({
  capacity: { [resource]: String(count) },
  allocatable: { [resource]: String(count) },
});
const withNode = (fields, more) => sickBay({ nodes: [pluginNode('node-01', fields)], ...more });
const label = (drover, labels) =>
  drover.cluster.patch('Node', { name: 'node-01' }, { metadata: { labels } }, { type: 'merge' });

function holding(count) {
  const pod = workload('train', 'node-01');
  pod.spec.containers[0].resources = { limits: { 'nvidia.com/gpu': String(count) } };
  return pod;
}

/** Each fault that calls for a remedy, and whether it can wait. */
const urgencies = async (drover) =>
  (await drover.faults())
    .filter(({ remedy }) => remedy !== 'none')
    .map(({ code, deadline }) => `${code}: ${deadline ? 'can wait' : 'urgent'}`);

describe('a count of GPUs', () => {
  it.each([
    ['the instance type', { [COUNT]: '4' }, 3, '3 of 4'],
    ['Auto Mode', { 'eks.amazonaws.com/instance-gpu-count': '8' }, 4, '4 of 8'],
    ['feature discovery', { 'nvidia.com/gpu.count': '8' }, 7, '7 of 8'],
    ['time-slicing', { [COUNT]: '4', [REPLICAS]: '4' }, 12, '12 of 16'],
  ])('is short from the start by the labels of %s', async (_, labels, count, detail) => {
    const drover = await withNode({ labels, status: offering(count) });
    await drover.wait(300);
    expect(await drover.faults()).toMatchObject([{ detail: `${detail} nvidia.com/gpu allocatable`, confirmed: true }]);
  });

  it.each([
    ['whole GPUs', { [COUNT]: '4' }, offering(4)],
    ['a stale label of replicas', { [COUNT]: '8', [REPLICAS]: '4' }, offering(8)],
    ['some GPUs shared', { [COUNT]: '8', [REPLICAS]: '4' }, offering(14)],
    ['MIG', { [COUNT]: '8' }, offering(7, 'nvidia.com/mig-1g.10gb')],
  ])('is whole with %s', async (_, labels, status) => {
    expect(await (await withNode({ labels, status })).faults()).toEqual([]);
  });

  it('is short where a DRA driver publishes fewer devices than the instance has', async () => {
    const drover = await sickBay({
      nodes: [gpuNode('node-01', { labels: { [COUNT]: '16' } })],
      objects: [slice({ node: 'node-01' })],
    });
    expect(await drover.codes()).toEqual(['DevicesMissing: reboot']);
  });

  it('is accepted by whoever releases the node', async () => {
    const drover = await withNode({ labels: { [COUNT]: '4' }, status: offering(3) });
    await drover.wait(320);
    await releaseNode(drover.runtime.ports, 'node-01', { by: 'test' });
    await drover.wait(900);
    expect([await drover.faults(), drover.cordoned()]).toEqual([[], []]);
  });

  it.each([
    ['time slices', REPLICAS, ['4', '3'], [32, 24], 'nvidia.com/gpu'],
    ["AMD's partitions", 'dcm.amd.com/gpu-config-profile', ['dpx', 'spx'], [16, 8], 'amd.com/gpu'],
  ])('may fall minutes before the label of its %s changes', async (_, key, [from, to], [before, after], resource) => {
    const drover = await withNode({ labels: { [key]: from }, status: offering(before, resource) });
    await drover.report('node-01', offering(after, resource));
    await drover.wait(280);
    await label(drover, { [key]: to });
    await drover.wait(1200);
    expect([await drover.faults(), drover.published('FaultConfirmed')]).toEqual([[], []]);
  });

  it.each([
    [24, []],
    [8, []],
    [28, ['DevicesMissing: reboot']],
  ])('that falls from 32 to %i on 8 GPUs, and whose label never follows', async (count, expected) => {
    const drover = await withNode({ labels: { [COUNT]: '8', [REPLICAS]: '4' }, status: offering(32) });
    await drover.report('node-01', offering(count));
    await drover.wait(1200);
    expect(await drover.codes()).toEqual(expected);
  });

  it.each([
    ['a plugin that runs', {}, ['DevicesMissing: reboot']],
    ['a plugin that has stopped', gpus(0, 0), []],
    ['a kubelet that has stopped', { conditions: [{ type: 'Ready', status: 'Unknown' }] }, []],
  ])('with none allocatable, of %s', async (_, later, expected) => {
    const drover = await withNode({ status: gpus(1, 1) });
    await drover.report('node-01', gpus(0, 1));
    await drover.wait(310);
    expect(await drover.faults()).toEqual([]);
    await drover.report('node-01', later);
    await drover.wait(115);
    expect([await drover.codes(), drover.cordoned().length]).toEqual([expected, expected.length]);
  });
});

describe('a withdrawn GPU', () => {
  it.each([
    ['may be a free one', 7, 7, [], ['DevicesMissing: can wait']],
    ['is in use', 8, 7, [], ['DevicesMissing: urgent']],
    ['was lost to a harmless XID', 8, 7, [eksXid(94)], ['DevicesMissing: can wait']],
    ['was lost to an XID that can wait', 8, 7, [eksXid(63)], ['XID 63: can wait']],
    ['is one of several, beside a harmless XID', 8, 2, [eksXid(94)], ['DevicesMissing: urgent']],
    ['is one of two, beside XID 63', 8, 6, [eksXid(63)], ['XID 63: can wait', 'DevicesMissing: urgent']],
  ])('that %s', async (_, held, left, conditions, expected) => {
    const drover = await sickBay({ objects: [holding(held)], repair: null });
    await drover.report('node-01', { ...gpus(left), conditions: [READY, ...conditions] });
    expect(await urgencies(drover)).toEqual(expected);
  });

  it('in use has its node drained and rebooted, and stays urgent when its pod has gone', async () => {
    const drover = await sickBay({ objects: [holding(8)], repair: AWS });
    await drover.report('node-01', gpus(7));
    await drover.wait(90);
    expect([drover.isRunning('ml/train'), drover.machineCalls().length]).toEqual([false, 1]);
    expect(await urgencies(drover)).toEqual(['DevicesMissing: urgent']);
  });

  it('can still wait when the monitor has forgotten the XID that explains it', async () => {
    const drover = await sickBay({ objects: [holding(8)], repair: AWS });
    await drover.report('node-01', { ...gpus(7), conditions: [READY, eksXid(63)] });
    await drover.wait(70);
    await drover.raise('node-01', eksHealthy);
    await drover.wait(300);
    expect([drover.isRunning('ml/train'), (await drover.repair()).blocker]).toEqual([true, 'jobs-finishing']);
  });

  it('is no fault where the policy says so of its XID', async () => {
    const drover = await sickBay({ repair: { xids: { 94: 'none' } } });
    await drover.report('node-01', { ...gpus(7), conditions: [READY, eksXid(94)] });
    expect(await urgencies(drover)).toEqual([]);
  });

  it.each([
    ['32', 'NoSchedule', ['XID 32: can wait']],
    ['94', 'NoSchedule', ['XID 94: can wait']],
    ['137', 'NoSchedule', ['XID 137: can wait']],
    ['149', 'NoSchedule', ['XID 149: can wait']],
    ['48', 'NoSchedule', ['XID 48: urgent']],
    ['13', 'None', []],
  ])("with DRA's taint %s:%s", async (value, effect, expected) => {
    const objects = [slice({ node: 'node-01', taints: [{ key: XID, value, effect }] })];
    expect(await urgencies(await sickBay({ nodes: [gpuNode('node-01')], objects, repair: null }))).toEqual(expected);
  });
});

describe('a signal that does not stand still', () => {
  async function flap(drover, times, every = 120) {
    for (let i = 0; i < times; i++) {
      await drover.raise('node-01', LINK_DOWN);
      await drover.wait(20);
      await drover.raise('node-01');
      await drover.wait(every - 20);
    }
  }

  it.each([
    [undefined, 5],
    [{ count: 3 }, 3],
  ])('is confirmed, with flaps %j, when it has come %i times', async (flaps, times) => {
    const drover = await sickBay({ repair: { flaps } });
    await flap(drover, times - 1);
    expect(drover.cordoned()).toEqual([]);
    await flap(drover, 1);
    expect(drover.cordoned()).toEqual(['node-01']);
  });

  it('is counted only within the window, and on one boot', async () => {
    const drover = await sickBay({ repair: { flaps: { count: 3, windowSeconds: 200 } } });
    await flap(drover, 4);
    await flap(drover, 1, 30);
    await drover.reboot();
    await flap(drover, 2, 30);
    expect(drover.published('FaultConfirmed')).toEqual([]);
  });

  it("is confirmed though a later reason takes its place in EKS's condition", async () => {
    const drover = await sickBay();
    await drover.raise('node-01', eksFault('NvidiaNewError', 'new words'));
    await drover.wait(20);
    await drover.raise('node-01', eksFault('DCGMError', 'new words; failed to initialize DCGM'));
    await drover.wait(45);
    expect(await drover.repair()).toMatchObject({ codes: ['NvidiaNewError'] });
    await drover.reboot('node-01', { conditions: [READY, eksFault('DCGMError')] });
    expect(await drover.codes()).toEqual(['DCGMError: none']);
  });
});

describe('repair.codes', () => {
  const sentinel = { type: 'GpuMemWatch', status: 'True', message: 'ErrorCode:DCGM_FR_X Recommended Action=NONE;' };

  it.each([
    [{ DevicesMissing: { urgent: true } }, gpus(7), ['DevicesMissing: urgent']],
    [{ DevicesMissing: { remedy: 'none' } }, gpus(7), []],
    [{ 'XID 48': { urgent: false } }, { conditions: [READY, eksXid(48)] }, ['XID 48: can wait']],
    [{ DCGMError: { remedy: 'reboot' } }, { conditions: [READY, eksFault('DCGMError')] }, ['DCGMError: urgent']],
    [{ 'Fan failed': { urgent: false } }, { conditions: [READY, eksFault('Fan failed')] }, ['Fan failed: can wait']],
    [{ AcceleratedHardwareReady: { remedy: 'none' } }, { conditions: [READY, eksXid(48)] }, []],
    [{ DCGM_FR_X: { remedy: 'reboot' } }, { conditions: [READY, sentinel] }, ['DCGM_FR_X: urgent']],
  ])('applies %j', async (codes, status, expected) => {
    const drover = await sickBay({ repair: { codes } });
    await drover.report('node-01', status);
    expect(await urgencies(drover)).toEqual(expected);
  });

  it.each([
    ['NotReady', [{ type: 'Ready', status: 'Unknown' }]],
    ['NVLinkStatusInactive', [READY, LINK_DOWN]],
  ])('gives %s a time of its own', async (code, conditions) => {
    const drover = await sickBay({ repair: { codes: { [code]: { remedy: 'reboot', afterSeconds: 600 } } } });
    await drover.report('node-01', { conditions });
    await drover.wait(599);
    expect(drover.cordoned()).toEqual([]);
    await drover.wait(2);
    expect(drover.cordoned()).toEqual(['node-01']);
  });

  it('reaches a confirmed fault whose signal has gone', async () => {
    const drover = await sickBay({ repair: null });
    await drover.raise('node-01', LINK_DOWN);
    await drover.wait(70);
    await drover.raise('node-01');
    await drover.setPolicy({ repair: { codes: { NVLinkStatusInactive: { remedy: 'none' } } } });
    await drover.wait(10);
    expect(await drover.faults()).toEqual([]);
  });

  it.each([
    [{ conditions: [{ type: 'DevicesMissing' }] }, 'under repair.codes'],
    [{ conditions: [{ type: 'NvidiaFabricError' }] }, 'under repair.codes'],
    [{ conditions: [{ type: 'UnschedulablePendingReplace' }] }, 'under repair.codes'],
    [{ conditions: [{ type: 'DiskPressure', status: 'False' }] }, 'only when it is "True"'],
    [{ codes: { 79: { remedy: 'reboot' } } }, '"XID 79"'],
    [{ codes: { NvidiaXID79Error: { remedy: 'reboot' } } }, '"XID 79"'],
    [{ codes: { GPULost: {} } }, 'expected remedy'],
    [{ codes: { NotReady: { urgent: true } } }, 'give it a remedy'],
    [{ codes: { GPULost: { remedy: 'none', urgent: true } } }, 'mean nothing'],
    [{ codes: { 'instance-retirement': { remedy: 'reboot' } } }, 'does not end this event'],
  ])('refuses %j, which could do no good', (repair, message) => {
    expect(repairPolicy.safeParse(repair).error?.issues).toMatchObject([{ message: expect.stringContaining(message) }]);
  });

  const alerts = { prometheus: 'http://127.0.0.1:9', rules: [{ alert: 'GpuSlow' }, { alert: 'Rail1Down' }] };
  const withCode = (code) => {
    const repair = { conditions: [{ type: 'FanFailed' }], codes: { [code]: { remedy: 'none' } } };
    return policySchema.safeParse({ version: 1, alerts, repair });
  };

  it.each([
    ['DeviceMissing', 'DevicesMissing'],
    ['gpulost', 'GPULost'],
    ['NotRaedy', 'NotReady'],
    ['Not Ready', 'NotReady'],
    ['instance_retirement', 'instance-retirement'],
    ['GPUSlow', 'GpuSlow'],
    ['FanFailde', 'FanFailed'],
  ])('refuses %s, as the fault that was meant would keep its remedy', (code, meant) => {
    expect(withCode(code).error?.issues).toMatchObject([
      { path: ['repair', 'codes', code], message: `unknown code; did you mean "${meant}"?` },
    ]);
  });

  it.each([
    'GpuSlow',
    'FanFailed',
    'Rail2Down',
    'GpuBus',
    'GPUMissing',
    'KernelReady',
    'DCGM_FR_NVLINK_DOWN',
    'XID 13',
  ])('takes %s, which a monitor may report', (code) => expect(withCode(code).error).toBeUndefined());
});

describe('a Node that is created again', () => {
  async function confirmed(repair) {
    const drover = await sickBay({ repair });
    await drover.raise('node-01', eksXid(79));
    await drover.wait(90);
    return drover;
  }
  async function recreate(drover, gap, { name = 'node-01', bootID = 'boot-0' } = {}) {
    drover.cluster.remove('Node', { name: 'node-01' });
    if (gap > 0) await drover.wait(gap);
    const fields = { metadata: { uid: 'again' }, spec: pluginNode('node-01').spec, status: { nodeInfo: { bootID } } };
    await drover.apply(pluginNode(name, fields));
    await drover.wait(30);
  }
  const outcomes = (drover) => drover.published('RepairFinished').map(({ detail }) => detail.outcome);

  it.each([0, 120])('after %i s is repaired for its fault, and is no replacement', async (gap) => {
    const drover = await confirmed({});
    await recreate(drover, gap);
    expect(await drover.faults()).toMatchObject([{ code: 'XID 79', confirmed: true }]);
    expect([drover.cordoned(), outcomes(drover)]).toEqual([['node-01'], ['cancelled']]);
  });

  it('an hour later and under another name keeps its fault', async () => {
    const drover = await confirmed(null);
    await recreate(drover, 3600, { name: 'renamed' });
    expect(await drover.faults()).toMatchObject([{ node: 'renamed', code: 'XID 79', confirmed: true }]);
  });

  it('on a new boot has no fault', async () => {
    const drover = await confirmed(null);
    await recreate(drover, 10, { bootID: 'boot-1' });
    expect(await drover.faults()).toEqual([]);
  });

  it('does not get back a fault that was released', async () => {
    const drover = await confirmed(null);
    await releaseNode(drover.runtime.ports, 'node-01', { by: 'test' });
    await drover.wait(10);
    await recreate(drover, 10);
    expect(await drover.faults()).toEqual([]);
  });

  it('is waited for five minutes, and then counts as replaced', async () => {
    const drover = await confirmed({});
    await drover.remove(drover.node());
    await drover.wait(290);
    expect(outcomes(drover)).toEqual([]);
    await drover.wait(20);
    expect([outcomes(drover), await drover.repair()]).toEqual([['replaced'], undefined]);
  });
});

describe('the soak', () => {
  const ownCondition = { conditions: [{ type: 'AcceleratedHardwareReady', status: 'False' }] };

  it.each([
    ["EKS's agent", {}, eksFault('DCGMHealthCode4'), 720],
    ["EKS's agent, read as the policy says", ownCondition, eksFault('DCGMHealthCode4'), 720],
    ['another monitor', {}, LINK_DOWN, 300],
    ["EKS's agent, with soakSeconds", { soakSeconds: 300 }, eksFault('DCGMHealthCode4'), 300],
  ])('after a fault from %s', async (_, repair, condition, lasts) => {
    const drover = await sickBay({ repair });
    await drover.raise('node-01', condition);
    await drover.wait(90);
    await drover.reboot();
    await drover.wait(lasts - 1);
    expect(drover.cordoned()).toEqual(['node-01']);
    await drover.wait(2);
    expect(drover.cordoned()).toEqual([]);
  });

  it('is not fixed by the default that an earlier release stored', () => {
    const { flaps, codes, ...earlier } = DEFAULT_REPAIR;
    const soakOf = (repair) => withDefaults({ version: 1, repair }).repair?.soakSeconds;
    expect(soakOf({ ...earlier, soakSeconds: 300 })).toBeUndefined();
    expect(soakOf({ ...earlier, soakSeconds: 60 })).toBe(60);
    expect(soakOf(repairPolicy.parse({ soakSeconds: 300 }))).toBe(300);
  });
});
