import { expect, it } from 'vitest';
import { checkAlerts } from '../../../cli/doctor/alerts.ts';
import { DEFAULT_POLICY } from '../../../shared/model/default-policy.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import { policySchema } from '../../../shared/model/policy.ts';
import { drover, folderWith } from '../../support/cli.ts';
import { pluginNode } from '../../support/repair-builders.ts';

const daemonSet = (namespace, name) => ({
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  metadata: { namespace, name },
  spec: { selector: { matchLabels: { app: name } }, template: { spec: { containers: [{ name: 'main' }] } } },
});
const DCGM = daemonSet('gpu-operator', 'nvidia-dcgm-exporter');
const NODE_EXPORTER = daemonSet('observe', 'prometheus-node-exporter');
const ALERTS = { alertmanager: 'http://127.0.0.1:9', rules: [{ alert: 'GpuXid', xidLabel: 'err_code' }] };

it('doctor notices a GPU exporter that nothing reads', async () => {
  const all = [DCGM, daemonSet('kube-amd-gpu', 'default-metrics-exporter'), NODE_EXPORTER];
  const findings = await checkAlerts({ DaemonSet: all.map((each) => trim('DaemonSet', each)) }, DEFAULT_POLICY);
  expect(findings.map(({ message }) => message.split(' ')[1])).toEqual([
    'gpu-operator/nvidia-dcgm-exporter',
    'kube-amd-gpu/default-metrics-exporter',
  ]);
});

it('init writes the block for it, and says that the address is a guess', async () => {
  const cwd = folderWith({ 'dump.json': { kind: 'List', items: [pluginNode('a'), DCGM, NODE_EXPORTER] } });
  const { stdout, stderr } = await drover(['init', '-f', 'dump.json', '-o', 'json'], { cwd });
  const { alerts } = policySchema.parse(JSON.parse(stdout));
  expect([alerts.alertmanager, alerts.rules[0].alert]).toEqual([expect.stringContaining('.observe.svc'), 'GpuXid']);
  expect(stderr).toContain('is a guess');
});

it('plan reads no alerts for files alone unless it is asked to, and goes on if it cannot', async () => {
  const cwd = folderWith({ 'node.json': pluginNode('a'), 'policy.json': { version: 1, alerts: ALERTS } });
  const plan = (...more) => drover(['plan', '-f', 'node.json', '--policy', 'policy.json', ...more], { cwd });
  expect(await Promise.all([plan(), plan('--alerts')])).toMatchObject([
    { code: 0, stderr: expect.stringContaining('add --alerts') },
    { code: 0, stderr: expect.stringContaining('cannot read the alerts') },
  ]);
});

it('a scenario fires an alert, whose node is rebooted once and returns when it is resolved', async () => {
  const scenario = {
    version: 1,
    cluster: pluginNode('a'),
    policy: { version: 1, mode: 'enforce', repair: { provider: 'aws' }, alerts: ALERTS },
    changes: [{ at: '2h', alert: { name: 'GpuXid', labels: { node: 'a', err_code: 48 }, for: '20m' } }],
  };
  const cwd = folderWith({ 'scenario.json': scenario });
  const { timeline } = JSON.parse((await drover(['simulate', 'scenario.json', '-o', 'json'], { cwd })).stdout);
  const steps = timeline
    .map(({ type }) => type)
    .filter((type) => /^(Change|RemedyAnswered|RepairFinished)$/.test(type));
  expect(steps).toEqual(['Change', 'RemedyAnswered', 'Change', 'RepairFinished']);
});
