import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { policySchema } from '../../../shared/model/policy.ts';
import { controlledBy, job, slice, T0, xid } from '../../support/builders.ts';
import { drover, folderWith, ROOT } from '../../support/cli.ts';
import { driver, driverPod, gpuNode, revision } from '../../support/rollout-builders.ts';

const nvidia = (kind, version, name, spec, labels) => ({
  apiVersion: `nvidia.com/${version}`,
  kind,
  metadata: { name, uid: name, labels },
  spec,
});
const clusterPolicy = (spec, labels) => nvidia('ClusterPolicy', 'v1', 'cluster-policy', spec, labels);
const nvidiaDriver = (name, spec = {}) => nvidia('NVIDIADriver', 'v1alpha1', name, spec);
const ownDaemonSet = (labels) =>
  driver({ labels, metadata: { namespace: 'nvidia', ownerReferences: controlledBy(clusterPolicy()) } });

const HELM = { 'app.kubernetes.io/managed-by': 'Helm' };
const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });

async function plan(policy, items, ...args) {
  const cwd = folderWith({ 'dump.json': list(items), 'policy.yaml': policy });
  return JSON.parse(
    (await drover(['plan', '-f', 'dump.json', '--policy', 'policy.yaml', '-o', 'json', ...args], { cwd })).stdout,
  );
}

async function init(...items) {
  const result = await drover(['init', '-f', 'dump.json'], {
    cwd: folderWith({ 'dump.json': list(items) }),
  });
  return { ...result, policy: result.code === 0 && policySchema.parse(parse(result.stdout)) };
}

describe('drover init', () => {
  it("takes over the ClusterPolicy's settings, in observe mode, and prints the Helm values", async () => {
    const upgradePolicy = {
      autoUpgrade: true,
      maxParallelUpgrades: 3,
      podDeletion: { force: true },
      drain: null,
      someday: 1,
    };
    const manager = {
      env: [
        { name: 'ENABLE_GPU_POD_EVICTION', value: 'true' },
        { name: 'DRAIN_USE_FORCE', value: 'false' },
      ],
    };
    const { policy, stderr } = await init(clusterPolicy({ driver: { upgradePolicy, manager } }, HELM), ownDaemonSet());
    expect(policy).toMatchObject({
      mode: 'observe',
      rollouts: [
        {
          name: 'gpu-driver',
          namespace: 'nvidia',
          selector: 'app=nvidia-driver-daemonset',
          validatorSelector: 'app=nvidia-operator-validator',
          upgradePolicy: {
            autoUpgrade: true,
            maxParallelUpgrades: 3,
            podDeletion: { force: true },
            drain: { enable: false },
          },
        },
      ],
    });
    expect(parse(/^ +driver:\n( {6}.*\n)+/m.exec(stderr)[0])).toEqual({
      driver: {
        upgradePolicy: { autoUpgrade: false },
        manager: {
          env: ['ENABLE_GPU_POD_EVICTION', 'ENABLE_AUTO_DRAIN', 'DRAIN_USE_FORCE'].map((name) => ({
            name,
            value: 'false',
          })),
        },
      },
    });
    expect(stderr).toContain('upgradePolicy.someday is left out');
    expect(stderr).toContain('Helm values');
    expect(stderr).toMatch(/DRIVER_CONFIG_DIGEST.*evict every GPU job once.*along with a driver upgrade/);
  });

  it('gives each NVIDIADriver a rollout of its own, on by default', async () => {
    const drivers = [nvidiaDriver('a100.ubuntu'), nvidiaDriver('h100', { upgradePolicy: { maxUnavailable: 2 } })];
    const { policy, stderr } = await init(clusterPolicy({ driver: { useNvidiaDriverCRD: true } }), ...drivers);
    const selector = 'app.kubernetes.io/component=nvidia-driver';
    expect(policy.rollouts).toMatchObject([
      { name: 'a100-ubuntu', selector, nvidiaDriver: 'a100.ubuntu', upgradePolicy: { autoUpgrade: true } },
      { name: 'h100', selector, nvidiaDriver: 'h100', upgradePolicy: { autoUpgrade: true, maxUnavailable: 2 } },
    ]);
    expect(stderr).toContain("kubectl patch nvidiadriver 'h100' --type merge");
  });

  it('gives them one rollout under an operator that has one budget for all', async () => {
    const older = clusterPolicy({ driver: { useNvidiaDriverCRD: true } }, { 'app.kubernetes.io/version': 'v25.10.0' });
    const { policy } = await init(older, nvidiaDriver('a'), nvidiaDriver('b'));
    expect(policy.rollouts).toMatchObject([
      { name: 'gpu-driver', selector: 'app.kubernetes.io/component=nvidia-driver' },
    ]);
  });

  it("selects by the driver toolkit's label on OpenShift", async () => {
    const { policy } = await init(clusterPolicy({}), ownDaemonSet({ 'openshift.driver-toolkit': 'true' }));
    expect(policy.rollouts[0].selector).toBe('openshift.driver-toolkit=true');
  });

  it('writes a policy with no rollout, and says why, when there is no GPU Operator', async () => {
    const { policy, stderr } = await init(driver());
    expect([policy.rollouts, stderr]).toEqual([[], expect.stringContaining('the policy has no rollout')]);
  });

  it('names a setting that it cannot take over', async () => {
    expect(await init(clusterPolicy({ driver: { upgradePolicy: { maxUnavailable: 'some' } } }))).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(
        /dump.json:\d+: ClusterPolicy cluster-policy: spec.driver.upgradePolicy.maxUnavailable: expected/,
      ),
    });
  });
});

it('drover init does not take a quoted "false" for a driver that is enabled', async () => {
  expect(await init(clusterPolicy({ driver: { enabled: 'false' } }))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('spec.driver.enabled: expected boolean'),
  });
});

describe('drover init, for health taints', () => {
  it("writes the example's rules, as YAML and as JSON", async () => {
    const { eviction } = parse(readFileSync(join(ROOT, 'examples', 'policy.yaml'), 'utf8'));
    const written = (format) => drover(['init', '-f', 'examples/clusters/fleet.yaml', '-o', format]);
    expect(parse((await written('yaml')).stdout).eviction).toEqual(eviction);
    expect(JSON.parse((await written('json')).stdout).eviction).toEqual(eviction);
  });

  it.each([
    ['no DRA', []],
    ["only another vendor's DRA driver", [{ ...slice(), spec: { ...slice().spec, driver: 'gpu.amd.com' } }]],
  ])('writes no rule that could never fire, on a cluster with %s', async (_, slices) => {
    const { stdout, policy } = await init(gpuNode('a'), ...slices);
    expect([parse(stdout).eviction, policy.eviction.breaker]).toEqual([undefined, expect.any(Object)]);
  });

  it('covers a lost GPU and the XIDs that overwrite a fatal one, but not the faults of an application', async () => {
    const taints = {
      lost: { key: 'gpu.nvidia.com/gpu-lost', value: undefined },
      ...Object.fromEntries(['48', '63', '154', '13', '94'].map((value) => [`xid-${value}`, { value }])),
    };
    const items = Object.entries(taints).flatMap(([node, taint]) => [
      slice({ node, taints: [xid({ effect: 'NoSchedule', ...taint })] }),
      ...job({ name: node, node }),
    ]);
    const { evictions } = await plan(
      (await init(driver(), slice())).stdout,
      items,
      '--now',
      new Date(T0).toISOString(),
    );
    expect(evictions.map(({ name }) => name).sort()).toEqual(['lost', 'xid-154', 'xid-48', 'xid-63']);
  });
});

describe('drover init, for an operator whose version no label gives', () => {
  const settings = { maxParallelUpgrades: 4, waitForCompletion: { podSelector: 'job=training' } };
  const operator = (autoUpgrade) =>
    clusterPolicy({ driver: { useNvidiaDriverCRD: true, upgradePolicy: { autoUpgrade, ...settings } } });
  const owner = driver({
    labels: { 'app.kubernetes.io/component': 'nvidia-driver' },
    metadata: { ownerReferences: controlledBy(nvidiaDriver('default')) },
  });
  const fleet = [owner, revision('new', 2, owner), gpuNode('a'), driverPod('a', 'old', { owner })];

  it("keeps the ClusterPolicy's settings, and asks neither for Helm nor for a field that the CRD lacks", async () => {
    const { policy, stderr } = await init(operator(true), nvidiaDriver('default'), owner);
    expect(policy.rollouts).toMatchObject([{ name: 'gpu-driver', upgradePolicy: { autoUpgrade: true, ...settings } }]);
    expect(stderr).toContain(
      `kubectl patch clusterpolicies.nvidia.com 'cluster-policy' --type merge -p '{"spec":{"driver":{"upgradePolicy":{"autoUpgrade":false}`,
    );
    expect(stderr).not.toMatch(/Helm|nvidiadriver.*upgradePolicy/);
  });

  it('can finish the hand-over', async () => {
    const { stdout } = await init(operator(true), nvidiaDriver('default'), owner);
    const rolloutWith = async (autoUpgrade) =>
      (await plan(stdout, [operator(autoUpgrade), nvidiaDriver('default'), ...fleet])).rollouts[0];
    expect(await rolloutWith(true)).toMatchObject({ admit: [], limit: expect.stringContaining('in ClusterPolicy') });
    expect(await rolloutWith(false)).toMatchObject({ admit: ['a'] });
  });

  it.each([{ default: false }, { upgradePolicy: {} }])(
    'knows v26.7 by %j, where upgrades are on by default',
    async (spec) => {
      const objects = [operator(false), nvidiaDriver('default', spec), ...fleet];
      const { stdout, policy } = await init(...objects);
      expect(policy.rollouts).toMatchObject([{ nvidiaDriver: 'default' }]);
      expect((await plan(stdout, objects)).rollouts).toMatchObject([
        { admit: [], limit: expect.stringContaining('in NVIDIADriver default') },
      ]);
    },
  );
});

describe('drover init, with only a DaemonSet', () => {
  const name = 'nvidia-driver-daemonset';

  it('writes a rollout for each namespace, with a validator only where there is one', async () => {
    const other = driver({
      name: 'other',
      labels: { 'app.kubernetes.io/component': 'nvidia-driver' },
      metadata: { namespace: 'lab' },
    });
    const { policy, stderr } = await init(driver({ name }), driver({ name: 'nvidia-operator-validator' }), other);
    expect(policy.rollouts.map((each) => [each.name, each.namespace, each.selector, each.validatorSelector])).toEqual([
      ['gpu-driver', 'gpu-operator', `app=${name}`, 'app=nvidia-operator-validator'],
      ['gpu-driver-1', 'lab', 'app.kubernetes.io/component=nvidia-driver', undefined],
    ]);
    expect(stderr).not.toMatch(/Helm|kubectl patch|evict every/);
  });

  it('does so beside an operator that installs no driver', async () => {
    const { policy } = await init(clusterPolicy({ driver: { enabled: false } }), driver({ name }));
    expect(policy.rollouts).toMatchObject([{ selector: `app=${name}`, upgradePolicy: { autoUpgrade: true } }]);
  });

  it('asks for the ClusterPolicy that owns it, rather than for a change that the operator would undo', async () => {
    const metadata = { ownerReferences: controlledBy(clusterPolicy()) };
    const { policy, stderr } = await init(driver({ name, strategy: 'RollingUpdate', metadata }));
    expect([policy.rollouts.length, stderr]).toEqual([1, expect.stringContaining('run "drover init" again')]);
    expect(stderr).not.toContain('kubectl patch');
  });
});
