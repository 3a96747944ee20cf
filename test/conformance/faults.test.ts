// What counts as a fault, and for how long.
import { describe, expect, it } from 'vitest';
import { chunks } from '../../shared/model/collections.ts';
import { formatTime } from '../../shared/model/time.ts';
import { slice, XID } from '../support/builders.ts';
import { eksFault, eksHealthy, eksXid, gpus, pluginNode, READY, sickBay } from '../support/repair-builders.ts';
import { gpuNode, workload } from '../support/rollout-builders.ts';

const failing = (type, more) => ({ type, status: 'True', ...more });
/** After the type come pairs of an error code and a recommended action. */
const sentinel = (type, ...events) =>
  failing(type, {
    reason: `${type}IsNotHealthy`,
    message: chunks(events, 2)
      .map(([code, action]) => `ErrorCode:${code} GPU:0 PCI:0000:3b:00 text Recommended Action=${action};`)
      .join(''),
  });

it.each([
  ['eks', eksXid(48), ['XID 48: reboot']],
  ['eks', eksXid(79), ['XID 79: replace']],
  ['eks', eksFault('NvidiaXID63Error', 'detected XID-79; detected XID-63'), ['XID 63: reboot', 'XID 79: replace']],
  ['eks', eksFault('DCGMError', 'cannot connect'), ['DCGMError: none']],
  ['eks', eksFault('DCGMError', 'detected XID-48; cannot connect'), ['XID 48: reboot', 'DCGMError: none']],
  ['eks', eksFault('NvidiaDoubleBitError'), ['NvidiaDoubleBitError: reboot']],
  ['eks', { ...eksHealthy, status: 'Unknown' }, ['AcceleratedHardwareReady=Unknown: none']],
  ['eks', { type: 'KernelReady', status: 'False', reason: 'ForkFailedOutOfPIDs' }, ['KernelReady: none']],
  [
    'eks',
    eksFault('NvidiaXID154Error', 'XID-154 action changed from 0x1 (GPU Reset Required) to 0x0 (None)'),
    ['XID 154: none'],
  ],
  [
    'eks',
    eksFault('NvidiaXID154Error', 'XID-154 action changed from 0x0 (None) to 0x1 (GPU Reset Required)'),
    ['XID 154: reboot'],
  ],
  ['nvsentinel', sentinel('SysLogsXIDError', 13, 'NONE'), ['XID 13: none']],
  ['nvsentinel', sentinel('SysLogsXIDError', 119, 'COMPONENT_RESET'), ['XID 119: reboot']],
  ['nvsentinel', sentinel('SysLogsSXIDError', 79, 'CONTACT_SUPPORT'), ['SysLogsSXIDError: reboot']],
  ['nvsentinel', sentinel('GpuThermalWatch', 'DCGM_FR_CLOCK_THROTTLE_THERMAL', 'NONE'), ['GpuThermalWatch: none']],
  [
    'nvsentinel',
    sentinel('GpuDcgmConnectivityFailure', 'DCGM', 'CONTACT_SUPPORT'),
    ['GpuDcgmConnectivityFailure: none'],
  ],
  [
    'gke',
    failing('XidCriticalError', { reason: '{"48":true,"79":true}', message: 'boot-0' }),
    ['XID 48: reboot', 'XID 79: replace'],
  ],
  ['gke', failing('XidCriticalError', { reason: '{"tru', message: '\u001b[2J' }), ['XidCriticalError: reboot']],
  ['aks', failing('GPUMissing'), ['GPUMissing: reboot']],
  ['aks', failing('XIDErrors', { message: 'NVRM: Xid (PCI:0001:00:00): 64, row' }), ['XID 64: replace']],
  ['aks', failing('UnhealthyNvidiaDevicePlugin'), ['UnhealthyNvidiaDevicePlugin: none']],
  ['oke', failing('GpuEcc'), ['GpuEcc: reboot']],
  ['oke', { type: 'GpuBus', status: 'Unknown' }, ['GpuBus=Unknown: none']],
  ['oke', failing('GpuBadPages'), ['GpuBadPages: reboot']],
  ['oke', failing('DcgmiHealth'), ['DcgmiHealth: reboot']],
  ['aks', failing('XIDErrors', { message: 'Xid (PCI:0001:00:00): 32, channel' }), ['XID 32: none']],
  ['aks', failing('XIDErrors', { message: 'Xid (PCI:0001:00:00): 149, NETIR Fatal XC0' }), ['XID 149: reboot']],
  ['aks', failing('XIDErrors', { message: 'Xid (PCI:0001:00:00): 145, RLW Nonfatal XC0' }), ['XID 145: none']],
  ['eks', eksFault('DCGMHealthCode122'), ['DCGMHealthCode122: none']],
  ['eks', eksFault('NvidiaFabricError'), ['NvidiaFabricError: replace']],
  [
    'eks',
    eksFault('DCGMError', 'detected 2 NVLink errors on fieldId 1; failed to initialize DCGM'),
    ['NvidiaNVLinkError: reboot', 'DCGMError: none'],
  ],
  [
    'eks',
    eksFault('NvidiaXID63Error', 'GPU fabric health mask 0x1: degraded_bw=1; detected XID-63'),
    ['XID 63: reboot', 'NvidiaFabricError: replace'],
  ],
  [
    'eks',
    eksFault(
      'DCGMHealthCode29',
      [4, 29].map((code) => `issues in health check system with error code ${code}`).join('; '),
    ),
    ['DCGMHealthCode4: reboot', 'DCGMHealthCode29: none'],
  ],
  ['nvsentinel', sentinel('GpuNvlinkWatch', 'DCGM_FR_IMEX_UNHEALTHY', 'CONTACT_SUPPORT'), ['GpuNvlinkWatch: none']],
  [
    'nvsentinel',
    sentinel('GpuNvlinkWatch', 'DCGM_FR_IMEX_UNHEALTHY', 'CONTACT_SUPPORT', 'DCGM_FR_NVLINK_DOWN', 'RESTART_VM'),
    ['GpuNvlinkWatch: reboot'],
  ],
  [
    'nvsentinel',
    sentinel('GpuMemWatch', 'DCGM_FR_ECC_DISABLED', 'CONTACT_SUPPORT', 'DCGM_FR_PENDING_PAGE_RETIREMENTS', 'NONE'),
    ['GpuMemWatch: none'],
  ],
  ['nvsentinel', sentinel('SysLogsXIDError', '145.A', 'NONE', '145.B', 'COMPONENT_RESET'), ['XID 145: reboot']],
  ['nvsentinel', sentinel('SysLogsXIDError', 13, 'NONE', 94, 'RESTART_BM'), ['XID 94: reboot', 'XID 13: none']],
  ['nvsentinel', sentinel('SysLogsXIDError', 79, 'RESTART_BM'), ['XID 79: replace']],
  ['nvsentinel', sentinel('GpuDcgmUnresponsive', 'HANG', 'RESTART_BM'), ['GpuDcgmUnresponsive: reboot']],
  ['nvsentinel', sentinel('SysLogsNICDriverError', 'TX', 'NONE'), ['SysLogsNICDriverError: none']],
  ['nvsentinel', sentinel('NextYearsCheck', 'X', 'REPLACE_VM'), ['NextYearsCheck: replace']],
  ['none', failing('GpuDriverReady'), []],
  ['none', eksHealthy, []],
])('reads %s: %j', async (source, condition, expected) => {
  const drover = await sickBay({ nodes: [pluginNode('node-01', { conditions: [condition] })], repair: null });
  expect(await drover.codes()).toEqual(expected);
  expect((await drover.faults()).every((fault) => fault.source === source)).toBe(true);
  expect(drover.published('FaultDetected')).toHaveLength(expected.length);
});

it("takes the policy's remedies and conditions over its own", async () => {
  const conditions = [
    { type: 'FanFailed', remedy: 'replace' },
    { type: 'GpuEcc', remedy: 'none' },
  ];
  const drover = await sickBay({ repair: { xids: { 48: 'none' }, conditions }, policy: { mode: 'observe' } });
  await drover.raise('node-01', eksXid(48), failing('FanFailed'), failing('GpuEcc'));
  expect(await drover.codes()).toEqual(['FanFailed: replace', 'XID 48: none', 'GpuEcc: none']);
});

it('sees no fault on a node that never had accelerators', async () => {
  const drover = await sickBay({ nodes: [gpuNode('node-01')] });
  await drover.raise('node-01', eksXid(48));
  await drover.wait(120);
  expect([await drover.faults(), drover.cordoned()]).toEqual([[], []]);
});

it('keeps a confirmed fault until a new boot ID, and touches nothing without a repair block', async () => {
  const drover = await sickBay({ repair: null });
  const since = formatTime(drover.clock.now());
  await drover.raise('node-01', eksXid(48));
  await drover.wait(61);
  await drover.raise('node-01', eksHealthy);
  await drover.wait(3600);
  expect(await drover.faults()).toMatchObject([
    { node: 'node-01', code: 'XID 48', since, confirmed: true, withdrawn: true },
  ]);
  expect(drover.measured('drover_faulty_nodes').at(-1)).toBe(1);
  await drover.reboot();
  await drover.wait(10);
  expect([await drover.faults(), drover.clusterWrites()]).toEqual([[], []]);
  expect(drover.measured('drover_faulty_nodes').at(-1)).toBe(0);
});

it('only records a fault that clears before it is confirmed', async () => {
  const drover = await sickBay();
  await drover.raise('node-01', eksXid(48));
  await drover.wait(59);
  await drover.raise('node-01', eksHealthy);
  await drover.wait(300);
  expect((await drover.history()).map(({ type }) => type).filter((type) => /Fault|Repair/.test(type))).toEqual([
    'FaultDetected',
    'FaultCleared',
  ]);
  expect(drover.clusterWrites()).toEqual([]);
});

it('writes nothing for a heartbeat or a moving transition time', async () => {
  const drover = await sickBay({ repair: null });
  const beat = (at) => ({ lastHeartbeatTime: formatTime(at), lastTransitionTime: formatTime(at) });
  const report = (at = drover.clock.now()) =>
    drover.raise(
      'node-01',
      { ...eksXid(48), ...beat(at) },
      { type: 'GpuEcc', status: 'False', message: `checked at ${at}` },
    );
  await report();
  await drover.wait(70);
  const writes = () => drover.callsTo('table.put').filter(({ args }) => /^(Node|upgrade)#/.test(args[0].pk)).length;
  const before = writes();
  await report();
  await drover.wait(5);
  expect(writes()).toBe(before);
});

describe('the device plugin', () => {
  const labelled = (drover, labels) =>
    drover.cluster.patch('Node', { name: 'node-01' }, { metadata: { labels } }, { type: 'merge' });

  it.each([
    ['fewer allocatable', gpus(7), ['DevicesMissing: reboot']],
    ['less capacity', gpus(7, 7), ['DevicesMissing: reboot']],
    ['a plugin that is down', gpus(0), []],
    ['a plugin that is long gone', gpus(0, 0), []],
    ['an XID that explains it', { ...gpus(7), conditions: [READY, eksXid(48)] }, ['XID 48: reboot']],
    [
      'an XID that does not',
      { ...gpus(7), conditions: [READY, eksXid(13)] },
      ['DevicesMissing: reboot', 'XID 13: none'],
    ],
  ])('with %s', async (_, status, expected) => {
    const drover = await sickBay({ repair: null });
    await drover.report('node-01', status);
    expect(await drover.codes()).toEqual(expected);
  });

  it('follows a change of MIG, whose label comes first, and then holds the node to the new count', async () => {
    const drover = await sickBay({ repair: null });
    await labelled(drover, { 'nvidia.com/mig.config': 'half' });
    await drover.wait(120);
    await drover.report('node-01', gpus(4, 4));
    await drover.wait(1800);
    expect(await drover.codes()).toEqual([]);
    await drover.report('node-01', gpus(3, 3));
    expect(await drover.faults()).toMatchObject([{ detail: '3 of 4 nvidia.com/gpu allocatable' }]);
  });

  it('follows the end of time-slicing', async () => {
    const drover = await sickBay({ nodes: [pluginNode('node-01', { status: gpus(32, 32) })], repair: null });
    await drover.report('node-01', gpus(8));
    expect(await drover.codes()).toEqual([]);
  });

  it("reads a pod's own report of its device", async () => {
    const drover = await sickBay({ objects: [workload('train', 'node-01')], repair: null });
    const resources = [
      { resourceID: 'GPU-1::3', health: 'Unhealthy' },
      { resourceID: 'GPU-2', health: 'Unknown' },
    ];
    const status = {
      containerStatuses: [{ name: 'main', allocatedResourcesStatus: [{ name: 'nvidia.com/gpu', resources }] }],
    };
    await drover.cluster.patch(
      'Pod',
      { namespace: 'ml', name: 'train' },
      { status },
      { type: 'merge', subresource: 'status' },
    );
    await drover.wait();
    expect(await drover.faults()).toMatchObject([
      { source: 'device-plugin', code: 'DeviceUnhealthy', detail: 'GPU-1' },
    ]);
  });
});

it("reads NVIDIA's taints on an idle GPU, and keeps an XID that a later one overwrites", async () => {
  const tainted = (value) => slice({ node: 'node-01', taints: [{ key: XID, value, effect: 'NoSchedule' }] });
  const drover = await sickBay({ nodes: [gpuNode('node-01')], objects: [slice({ node: 'node-01' })], repair: null });
  await drover.apply(tainted('79'));
  await drover.apply(tainted('45'));
  expect(await drover.codes()).toEqual(['XID 45: reboot', 'XID 79: replace']);
  expect((await drover.faults())[1]).toMatchObject({ source: 'dra', devices: ['node-01/gpu-0'] });
});
