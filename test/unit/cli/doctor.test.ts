import { describe, expect, it } from 'vitest';
import { checkEscalation } from '../../../cli/doctor/escalation.ts';
import { checkHealth, checkRepairValidators } from '../../../cli/doctor/health.ts';
import { checkRollouts } from '../../../cli/doctor/rollouts.ts';
import { policySchema } from '../../../shared/model/policy.ts';
import { rule, slice, snapshot, XID, xid } from '../../support/builders.ts';
import { batchJob, jobPods } from '../../support/gang-builders.ts';
import { pluginNode } from '../../support/repair-builders.ts';
import {
  disruptionBudget,
  driver,
  driverPod,
  nodeNames,
  revision,
  rollout,
  workload,
} from '../../support/rollout-builders.ts';

const plugin = (container, name = 'plugin') =>
  driver({ name, spec: { containers: [{ name: 'gpus', args: ['gpu-kubelet-plugin -v 4'], ...container }] } });
const gates = (value) => ({ env: [{ name: 'FEATURE_GATES', value }] });
const ON = plugin(gates('MPSSupport=false,NVMLDeviceHealthCheck=true,'));
const fault = xid({ value: '79', effect: 'NoSchedule' });

function findings(objects, escalation = {}, possible = true) {
  const { eviction } = policySchema.parse({
    version: 1,
    eviction: { escalate: [{ name: 'r', key: XID, ...escalation }] },
  });
  const daemonSets = objects.filter(({ kind }) => kind === 'DaemonSet');
  const found = checkEscalation({ ...snapshot(objects), daemonSets, possible }, eviction);
  expect(found.filter(({ level, remedy }) => level !== 'ok' && !remedy)).toEqual([]);
  return found.map(({ level, check, message }) => `${level} ${check}: ${message}`).join('\n');
}

describe("drover doctor, on NVIDIA's health taints", () => {
  it.each([
    ['the gate is not given', [plugin()], /^warn health taints: off in DaemonSet gpu-operator\/plugin,/],
    ['the gate is false', [plugin(gates('NVMLDeviceHealthCheck=false'))], /^warn health taints: off/],
    ['the gate is true', [ON], /^ok health taints.*\nok escalation r/],
    [
      'a flag gives the gate',
      [plugin({ command: ['gpu-kubelet-plugin', '--feature-gates=NVMLDeviceHealthCheck=true'] })],
      /^ok health/,
    ],
    [
      'one of two plugins has it',
      [ON, plugin({}, 'old')],
      /^warn health taints: off in DaemonSet gpu-operator\/old,.*\nok escalation r/,
    ],
    [
      'a ConfigMap may give it',
      [plugin({ envFrom: [{ configMapRef: { name: 'c' } }] })],
      /^warn health taints: cannot tell.*\ninfo escalation r/,
    ],
    ['there is no plugin to read', [driver()], /^warn health taints: cannot tell.*by default it does not/],
    ['a device has one', [slice({ node: 'sick', taints: [fault] })], /^ok health taints/],
  ])('when %s', (_, objects, expected) => expect(findings([slice(), ...objects])).toMatch(expected));
});

describe('drover doctor, on an escalation rule', () => {
  const amd = { ...slice(), spec: { ...slice().spec, driver: 'gpu.amd.com' } };

  it.each([
    ['there is no ResourceSlice', [ON], {}],
    ['no ResourceSlice is from gpu.nvidia.com', [amd], {}],
    ["NVIDIA's health taints are off", [slice(), plugin()], {}],
    ["NVIDIA's driver does not set gpu.nvidia.com/xids", [slice(), ON], { key: `${XID}s` }],
    ['none of these values', [slice(), ON], { values: ['XID-79'] }],
    ['none of these values', [slice(), ON], { key: 'gpu.nvidia.com/gpu-lost', values: ['true'] }],
  ])('says that it can never fire: %s', (why, objects, escalation) =>
    expect(findings(objects, escalation)).toMatch(new RegExp(`^warn escalation r: can never fire: .*${why}`, 'm')),
  );

  it('says so of a server that drops taints, whatever the driver does', () =>
    expect(findings([slice(), ON], {}, false)).toBe(
      'warn escalation r: can never fire: this cluster has no device taints',
    ));

  it('does not say so while a DeviceTaintRule sets its taint', () =>
    expect(findings([slice(), plugin(), rule({ taint: fault })])).toMatch(/^ok escalation r: matches a taint now/m));

  it("does not guess at another driver's keys", () =>
    expect(findings([amd], { key: 'gpu.amd.com/fault' })).toBe(
      'info escalation r: no device has a gpu.amd.com/fault taint now',
    ));

  it('lists the taints that no rule matches', () =>
    expect(findings([slice({ taints: [fault] })], { values: ['48'] })).toMatch(
      /^info escalation: .*evict nothing: .*xid=79/m,
    ));
});

const linesOf = (found) => found.map(({ level, message, remedy }) => `${level}: ${message}: ${remedy}`).join('\n');

describe.each(['old', 'new'])('drover doctor, on a rollout whose nodes run the %s driver', (hash) => {
  function readiness(objects, settings) {
    const nodes = nodeNames(2).flatMap((name) => [pluginNode(name), driverPod(name, hash)]);
    const policy = policySchema.parse({ version: 1, rollouts: [rollout(settings)] });
    const findings = checkRollouts(snapshot([driver(), revision('new', 2), ...nodes, ...objects.flat()]), policy, 0);
    return linesOf(findings.filter(({ check }) => check !== 'jobs'));
  }
  const train = (more) => workload('train', 'node-01', more);
  const scratch = train({ spec: { volumes: [{ name: 'shm', emptyDir: {} }] } });
  const budget = (desiredHealthy, name) => ({
    ...disruptionBudget('train', desiredHealthy, name),
    status: { expectedPods: 1, currentHealthy: 1, desiredHealthy },
  });

  it.each([
    ['deleteEmptyDir', [scratch]],
    ['podDeletion.force', [train({ bare: true })]],
    ['ml/train never lets a pod go', [train(), budget(1)]],
    ['more than one disruption budget', [train(), budget(0), budget(0, 'other')]],
    ['backoffLimit is 0', [batchJob('train', { pods: 1, backoffLimit: 0 }), jobPods('train', [1])]],
  ])('does not call it ready, and says: %s', (why, objects) =>
    expect(readiness(objects)).toMatch(new RegExp(`^warn: cannot empty node-01, as .*/ml/train .*${why}.*$`)),
  );

  it('does not call it ready while a node has no validator, and says the same of repairs', () => {
    const validatorSelector = 'app=validator';
    const validatorOn = (node) => workload(`validator-${node}`, node, { gpu: false, labels: { app: 'validator' } });
    const lacking = /^warn: no pod matches app=validator on .*node-02, which would be drained and never return/;
    expect(readiness([validatorOn('node-01')], { validatorSelector })).toMatch(lacking);
    expect(readiness(['node-01', 'node-02'].map(validatorOn), { validatorSelector })).toMatch(/^ok: ready/);

    const seen = snapshot([pluginNode('node-01'), pluginNode('node-02'), validatorOn('node-01')]);
    const [finding, ...more] = checkRepairValidators(
      seen,
      seen.Pod,
      policySchema.parse({ version: 1, repair: { validatorSelector } }),
    );
    expect([`${finding.level}: ${finding.message}`, more]).toEqual([expect.stringMatching(lacking), []]);
  });

  it('calls it ready once every pod may go', () => {
    const settings = { upgradePolicy: { podDeletion: { deleteEmptyDir: true } } };
    const staying = workload('web', 'node-02', { gpu: false, bare: true });
    expect(readiness([scratch, budget(0), staying], settings)).toMatch(/^ok: ready[^\n]*$/);
  });
});

describe('drover doctor, on nodes that Karpenter or EKS Auto Mode manages', () => {
  const health = (labels, spec, repair = { provider: 'aws' }) => {
    const node = pluginNode('a', { labels: { 'karpenter.sh/nodepool': 'gpu', ...labels }, spec });
    return linesOf(checkHealth(snapshot([node]), policySchema.parse({ version: 1, repair })));
  };
  const AUTO = { 'eks.amazonaws.com/compute-type': 'auto' };

  it('says what no annotation stops, and which version do-not-repair needs', () => {
    expect(health()).toMatch(/do-not-repair.*Karpenter 1\.15/);
    expect(health()).toMatch(/scheduled event or failed status checks, whatever Drover's annotations say/);
    expect(health({}, { providerID: 'azure:///a' })).not.toContain('scheduled event');
  });

  it('says what becomes of a node that cannot be rebooted', () => {
    expect(health(AUTO)).toMatch(/^warn: the provider aws cannot reboot a, .*held.*set repair.replace/m);
    expect(health(AUTO, {}, { provider: 'aws', replace: true })).toMatch(/^warn: .*has the node replaced/m);
    expect(health(AUTO, {}, {})).not.toContain('cannot reboot');
  });
});
