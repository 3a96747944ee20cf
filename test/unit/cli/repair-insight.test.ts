import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { checkHealth } from '../../../cli/doctor/health.ts';
import { surveyFleet } from '../../../cli/insight/fleet.ts';
import { surveyNodes } from '../../../cli/insight/node-status.ts';
import { loadStatus } from '../../../cli/insight/status.ts';
import { nodeExplainer } from '../../../cli/insight/why-node.ts';
import { explainPod } from '../../../cli/insight/why-pod.ts';
import { describeStatus } from '../../../cli/output/insight/status.ts';
import { describeNode } from '../../../cli/output/insight/why.ts';
import { requestRepair } from '../../../shared/controllers/repair/commands.ts';
import { CORDON_ANNOTATION } from '../../../shared/model/operation.ts';
import { policySchema } from '../../../shared/model/policy.ts';
import { days, formatTime, minutes } from '../../../shared/model/time.ts';
import { slice, snapshot, xid } from '../../support/builders.ts';
import { drover, folderWith } from '../../support/cli.ts';
import { eksFault, eksHealthy, eksXid, gpus, pluginNode, READY, sickBay } from '../../support/repair-builders.ts';
import { disruptionBudget, driver, gpuNode, workload } from '../../support/rollout-builders.ts';
import { sceneOf } from '../../support/scene.ts';

const NOW = '2026-01-01T03:00:00Z';
const SINCE = '2026-01-01T02:50:00Z';
const bad = (type, reason, message) => ({ type, status: 'True', reason, message, lastTransitionTime: SINCE });
const sick = (name) =>
  pluginNode(name, { conditions: [{ ...eksXid(48), lastTransitionTime: SINCE }], status: gpus(7) });

async function onDump(items, repair, ...args) {
  const cwd = folderWith({ 'dump.json': items, 'policy.yaml': { version: 1, repair } });
  const policy = repair ? ['--policy', 'policy.yaml'] : [];
  return (await drover([...args, '-f', 'dump.json', ...policy, '--now', NOW], { cwd })).stdout;
}

describe('on a dump', () => {
  const items = [
    sick('a'),
    sick('b'),
    pluginNode('well'),
    workload('train', 'a'),
    workload('bare', 'a', { bare: true }),
  ];

  it('plan lists the faults of every monitor, with no policy and no pod', async () => {
    const on = (name, condition) => pluginNode(name, { conditions: [condition] });
    const message = 'ErrorCode:79 PCI:0000:3b:00 GPU has fallen off the bus Recommended Action=RESTART_BM;';
    const dump = [
      on('aks', bad('GPUMissing', 'GPUMissing', 'expected 8, found 7')),
      on('dcgm', eksFault('DCGMError')),
      gpuNode('dra'),
      slice({ node: 'dra', taints: [xid({ value: '119', effect: 'NoSchedule' })] }),
      sick('eks'),
      on('gke', bad('XidCriticalError', '{"64":true}', 'boot-0')),
      pluginNode('hyperpod', {
        labels: { 'sagemaker.amazonaws.com/node-health-status': 'UnschedulablePendingReboot' },
      }),
      on('nvsentinel', bad('SysLogsXIDError', 'SysLogsXIDErrorIsNotHealthy', message)),
      on('oke', bad('GpuEcc', 'GpuEccHasIssues', '\u001b[2J')),
      pluginNode('plugin', { status: gpus(7) }),
    ];
    const { faults, repairs } = JSON.parse(await onDump(dump, undefined, 'plan', '-o', 'json'));
    expect(faults.map(({ node, source, code, remedy }) => `${node} ${source} ${code} ${remedy}`)).toEqual([
      'aks aks GPUMissing reboot',
      'dcgm eks DCGMError none',
      'dra dra XID 119 reboot',
      'eks eks XID 48 reboot',
      'gke gke XID 64 replace',
      'hyperpod hyperpod UnschedulablePendingReboot reboot',
      'nvsentinel nvsentinel XID 79 replace',
      'oke oke GpuEcc reboot',
      'plugin device-plugin DevicesMissing reboot',
    ]);
    expect([faults[0].since, repairs]).toEqual([SINCE, undefined]);
    expect(await onDump(dump, undefined, 'plan')).toMatch(
      /^Faults: 9 on 9 nodes; 8 nodes need a remedy$.*^eks +XID 48 +eks +reboot +10m ago +confirmed$.*^No node is repaired/ms,
    );
    expect(await onDump(dump, undefined, 'why', 'node/oke')).toContain('GpuEccHasIssues: \\u001b[2J');
  });

  it('plan says which repair would start, and whom it would evict', async () => {
    const plan = await onDump(items, {}, 'plan');
    expect(plan).toMatch(/^Repair would evict 1 pod from 1 node as it goes, and needs 1 pod gone/);
    expect(plan).toMatch(/^a +pending +XID 48 +would start now\nb +pending .*repair.maxUnavailable allows 1 of 3/m);
    const { repairs } = JSON.parse(await onDump(items, {}, 'plan', '-o', 'json'));
    expect(repairs).toMatchObject({ admit: ['a'], evicts: ['ml/train'] });
  });

  it.each([
    [undefined, 'the policy has no repair block'],
    [{ nodeSelector: 'pool=other' }, 'the node does not match repair.nodeSelector, pool=other'],
    [{ afterSeconds: 3600 }, 'the fault is confirmed only once it has stood for 1h'],
  ])('why says what keeps a sick node from repair, with %j', async (repair, reason) => {
    const node = await onDump(items, repair, 'why', 'node/a');
    expect(node).toMatch(/^node\/a is Ready\. It has XID 48\.\n/);
    expect(node).toContain(`no repair  ${reason}`);
    expect(await onDump(items, repair, 'why', 'pod/ml/train')).toContain(`on a node with a fault: ${reason}`);
  });
});

const statusOf = ({ table, clock }, options) => loadStatus(table, clock.now(), options);
const whyNode = async (bay, node) => describeNode(nodeExplainer(await sceneOf(bay, { node })).explain(node));
async function whyPod(bay, pod) {
  const scene = await sceneOf(bay, { pod });
  return explainPod(scene.snapshot.Pod[0], scene);
}

describe('on stored state', () => {
  it('a fault whose signal has gone is still shown, with no repair block', async () => {
    const bay = await sickBay({ repair: null });
    await bay.raise('node-01', eksXid(48));
    await bay.wait(70);
    await bay.raise('node-01', eksHealthy);
    const status = await statusOf(bay);
    expect(status.faults).toMatchObject([{ node: 'node-01', source: 'eks', code: 'XID 48', remedy: 'reboot' }]);
    expect(describeStatus(status, 'test')).toMatch(/its signal has gone.*\nNo node is repaired/);
  });

  it('a drain that a budget blocks, and the node that waits behind it', async () => {
    const objects = [workload('a', 'node-01'), workload('b', 'node-02'), disruptionBudget('a')];
    const bay = await sickBay({ nodes: 2, objects });
    const before = await surveyNodes(bay.table);
    await bay.raise('node-01', eksXid(48));
    await bay.wait(10);
    await bay.raise('node-02', eksXid(48));
    await bay.wait(90);

    const screen = describeStatus(await statusOf(bay), 'test');
    expect(screen).toMatch(/^Repairs: 1 in progress, 0 held, 1 waiting\n.*\nnode-01 +draining .*\nnode-02 +pending/m);
    expect(screen).toMatch(/^ml\/a +node-01 +now +blocked: The disruption budget a.*\(repair\)$/m);
    expect(screen).not.toContain('Still cordoned');
    expect(describeStatus(await statusOf(bay, { namespace: 'web' }), 'test')).toContain('0 pending, 0 blocked');
    // As between two surveys of `status --watch`.
    expect((await statusOf(bay, { survey: async () => before })).faults).toHaveLength(2);
    expect(await whyPod(bay, 'ml/a')).toMatchObject({
      summary: 'is being evicted for the repair of its node',
      blockedBy: [expect.stringContaining('The disruption budget a')],
    });
    expect((await whyPod(bay, 'ml/b')).blockedBy).toEqual([expect.stringContaining('repair.maxUnavailable allows 1')]);
  });

  it('why gives the time at which a fault that can wait evicts', async () => {
    const bay = await sickBay({ objects: [workload('a', 'node-01')] });
    const before = bay.clock.now() + days(3);
    await requestRepair(bay.runtime.ports, 'node-01', { remedy: 'reboot', before }, { by: 'ada' });
    await bay.wait(10);
    expect(await whyPod(bay, 'ml/a')).toMatchObject({ at: formatTime(before - minutes(10)), blockedBy: [] });
  });

  it("why remembers a machine's faults and reboots once it is back", async () => {
    const bay = await sickBay();
    await bay.raise('node-01', eksXid(48));
    await bay.wait(90);
    expect(await whyNode(bay, 'node-01')).toMatch(
      /cordoned by Drover, for its repair.*repair +held.*reboot the machine/s,
    );
    await bay.reboot();
    await bay.wait(750);
    expect(await whyNode(bay, 'node-01')).toMatch(/Nothing will happen.*on record +XID 48 at .*rebooted +2026/s);
  });

  it("status on a new table lists a repair's cordon once, and not as a rollout's", async () => {
    const annotations = { [CORDON_ANNOTATION]: 'repair/fault 2026-01-01T02:00:00Z' };
    const bay = await sickBay({
      nodes: [pluginNode('left', { cordoned: true, annotations })],
      policy: { mode: 'observe' },
    });
    expect(await statusOf(bay)).toMatchObject({ cordoned: [], repairs: { nodes: [{ name: 'left', state: 'held' }] } });
  });

  it("the report has a device plugin's GPUs as held, free and missing, even when the capacity has fallen", async () => {
    const container = (name, count) => ({ name, image: 'x', resources: { limits: { 'nvidia.com/gpu': count } } });
    const spec = { initContainers: [container('warm', '2')], containers: [container('a', '2'), container('b', '1')] };
    const bay = await sickBay({ repair: null, objects: [workload('train', 'node-01', { spec })] });
    await bay.report('node-01', { ...gpus(7, 7), conditions: [READY] });
    const [tile] = surveyFleet(await sceneOf(bay)).nodes;
    expect(tile).toMatchObject({ state: 'faulty', label: 'DevicesMissing' });
    expect(tile.devices.map(({ state }) => state).join(' ')).toBe('busy busy busy free free free free missing');
  });
});

describe('doctor and init', () => {
  const managed = pluginNode('a', { conditions: [eksHealthy], labels: { 'eks.amazonaws.com/nodegroup': 'gpu' } });
  const metal = pluginNode('b', { spec: { providerID: undefined } });

  it('doctor names the sources, the nodes that have no monitor, and who else repairs', () => {
    const policy = policySchema.parse({ version: 1, repair: { provider: 'aws' } });
    const found = checkHealth(
      snapshot([managed, metal, gpuNode('cpu'), driver({ name: 'nvsentinel-syslog' })]),
      policy,
    );
    expect(found.map(({ level, check, message }) => `${level} ${check}: ${message}`)).toEqual([
      "ok health sources: EKS's node monitoring agent, on 1 of 2 GPU nodes",
      "ok health sources: a device plugin's counts, on 2 of 2 GPU nodes",
      expect.stringMatching(/^info health sources: no monitor has set a condition on 1 GPU node \(b\)/),
      'warn repair: the provider is aws, but spec.providerID names no EC2 instance on b',
      expect.stringMatching(/^info rivals: NVSentinel .*DaemonSet gpu-operator\/nvsentinel-syslog/),
      expect.stringMatching(/^info rivals: EKS also repairs nodes.*1 GPU node/),
    ]);
  });

  it.each([
    ['on every GPU node', [], 'app=nvidia-operator-validator'],
    ['on only some', [pluginNode('c', { labels: { gpu: 'false' } })], undefined],
  ])('init writes a repair block, with the validator %s', async (_, more, validatorSelector) => {
    const cwd = folderWith({ 'dump.json': [managed, driver({ name: 'nvidia-operator-validator' }), ...more] });
    const { stdout, stderr } = await drover(['init', '-f', 'dump.json'], { cwd });
    const { mode, repair } = policySchema.parse(parse(stdout));
    expect([mode, repair.provider, repair.validatorSelector]).toEqual(['observe', 'manual', validatorSelector]);
    expect(stdout).toContain("EKS's node monitoring agent");
    expect(stderr).toContain('EKS also repairs nodes');
  });
});

it.each([
  [['--before', '2020-01-01T00:00:00Z'], 'It has passed'],
  [['--before', '2099-01-01'], 'Expected a time with a zone'],
  [['--before', '3'], 'or a duration such as 3d'],
  [['--before', '9999999999d'], 'more than a year away'],
  [['--remedy', 'none'], 'reboot, replace'],
])('drover repair refuses %j', async (args, words) =>
  expect(await drover(['repair', 'a', ...args], { cwd: folderWith() })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(words),
  }),
);
