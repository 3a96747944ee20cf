import { describe, expect, it } from 'vitest';
import { nextOpening } from '../../shared/engine/admission/windows.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { plannedPicture } from '../../shared/engine/preview/plan.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { formatTime } from '../../shared/model/time.ts';
import { claim, controlledBy, pod, snapshot, T0 } from '../support/builders.ts';
import {
  driver,
  driverPod,
  GPU,
  gpuNode,
  nodeNames,
  revision,
  rollout,
  workload,
} from '../support/rollout-builders.ts';

const policyWith = (settings) => policySchema.parse({ version: 1, rollouts: [rollout(settings)] });

/** Each node is waiting unless its fields say otherwise. */
function plan(nodes, settings, { from = driver(), objects = [] } = {}) {
  const manifests = nodeNames(nodes.length).flatMap((name, i) => [
    gpuNode(name, nodes[i]),
    driverPod(name, nodes[i].state === 'upgrade-done' ? 'new' : 'old'),
  ]);
  const objectsRead = snapshot([manifests, from, revision('old', 1), revision('new', 2), objects]);
  return plannedPicture(viewOfDump(objectsRead, policyWith(settings), T0), T0).rollouts[0];
}

const times = (count, fields = {}) => Array(count).fill(fields);
const done = (fields) => ({ state: 'upgrade-done', ...fields });
const busy = (state, fields) => ({ state, cordoned: true, ...fields });

describe('the budget', () => {
  it.each([
    ['one at a time', times(10), 1, '25%', [1], 1],
    ['a percentage is rounded up', times(10), 0, '25%', [1, 2, 3], 3],
    [
      'finished nodes that are cordoned by hand count',
      [...times(8), ...times(2, done({ cordoned: true }))],
      4,
      '25%',
      [1],
      1,
    ],
    [
      'a cordoned node starts without being counted twice',
      [...times(6), { cordoned: true }, done({ ready: false })],
      2,
      '25%',
      [7],
      0,
    ],
    ['one failure halts a rollout of one at a time', [...times(19), busy('upgrade-failed')], 1, '25%', [], 0],
    [
      'a node counts once whatever its state',
      [...times(8), busy('cordon-required'), busy('drain-required', { ready: false })],
      5,
      4,
      [1, 2],
      2,
    ],
    ['a node that is not Ready waits even with no limit', [{ ready: false }, ...times(3)], 0, '100%', [2, 3, 4], 3],
    ['free slots are never negative', [...times(7), ...times(3, busy('pod-restart-required'))], 1, '50%', [], 0],
    ['a cordon does not jump the queue', [...times(9), { cordoned: true }], 1, '50%', [1], 1],
    ['one dead node blocks a cluster of four', [...times(3), done({ ready: false })], 1, '25%', [], 0],
    ['a dead node does not take the only slot', [{ ready: false }, ...times(9)], 1, '25%', [2], 1],
    ['maxUnavailable 0 admits nothing, cordoned or not', [{ cordoned: true }, {}], 1, 0, [], 0],
    [
      'a skipped node is passed over, and still counted',
      [{ labels: { 'nvidia.com/gpu-driver-upgrade.skip': 'true' } }, ...times(4)],
      0,
      '25%',
      [2, 3],
      2,
    ],
  ])('%s', (_, nodes, maxParallelUpgrades, maxUnavailable, admitted, available) => {
    expect(plan(nodes, { upgradePolicy: { maxParallelUpgrades, maxUnavailable } })).toMatchObject({
      total: nodes.length,
      admit: admitted.map((number) => nodeNames(number).at(-1)),
      available,
    });
  });

  it('names the limit that binds', () => {
    expect(plan(times(3), { upgradePolicy: { maxParallelUpgrades: 1 } }).limit).toBe('maxParallelUpgrades is 1');
    expect(plan(times(4), { upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: '25%' } }).limit).toBe(
      'maxUnavailable allows 1 of 4 nodes, and 1 are unavailable or starting',
    );
  });

  it('is in progress between one node and the next', () => {
    expect(plan([done(), {}, {}])).toMatchObject({ phase: 'in-progress', done: 1, pending: 2 });
  });

  it('leaves out a dead node whose driver pod is not bound', () => {
    const objects = [gpuNode('dead', { ready: false }), { ...driverPod('dead', 'new'), spec: { containers: [] } }];
    expect(plan(times(3), { upgradePolicy: { maxUnavailable: '25%' } }, { objects })).toMatchObject({
      total: 3,
      admit: ['node-01'],
    });
  });
});

describe('nodes with GPU pods go last', () => {
  const holder = pod({ node: 'node-01' });
  const noGpu = { gpu: false };
  it.each([
    ['a container', [workload('a', 'node-01')], true],
    [
      'a MIG slice',
      [
        workload('a', 'node-01', {
          spec: { containers: [{ resources: { requests: { 'nvidia.com/mig-1g.5gb': 1 } } }] },
        }),
      ],
      true,
    ],
    [
      'an init container',
      [workload('a', 'node-01', { ...noGpu, spec: { initContainers: [{ resources: GPU }] } })],
      true,
    ],
    [
      'a sidecar',
      [workload('a', 'node-01', { ...noGpu, spec: { initContainers: [{ restartPolicy: 'Always', resources: GPU }] } })],
      true,
    ],
    ['a claim', [holder, claim({ pods: [holder] })], true],
    [
      "a claim that is still an earlier pod's",
      [holder, claim({ pods: [pod({ uid: 'earlier' })], result: { adminAccess: true } })],
      true,
    ],
    ['a claim that cannot be read', [holder], true],
    ["the policy's selector", [workload('a', 'node-01', { ...noGpu, labels: { uses: 'gpu' } })], true],
    ['an admin-access claim', [holder, claim({ pods: [holder], result: { adminAccess: true } })], true],
    ["another driver's claim", [holder, claim({ pods: [holder], result: { driver: 'nic.example.com' } })], false],
    ['a finished pod', [{ ...workload('a', 'node-01'), status: { phase: 'Succeeded' } }], false],
  ])('%s', (_, objects, holds) => {
    expect(plan(times(2), { gpuPodSelector: 'uses=gpu' }, { objects }).admit).toEqual([holds ? 'node-02' : 'node-01']);
  });
});

describe('nothing is admitted, and the reason says what to change', () => {
  const clusterPolicy = (spec, labels) => ({
    apiVersion: 'nvidia.com/v1',
    kind: 'ClusterPolicy',
    metadata: { name: 'cp', uid: 'cp', labels },
    spec,
  });
  const nvidiaDriver = (spec) => ({
    apiVersion: 'nvidia.com/v1alpha1',
    kind: 'NVIDIADriver',
    metadata: { name: 'nd', uid: 'nd' },
    spec,
  });
  const ownedBy = (owner) => driver({ metadata: { ownerReferences: controlledBy(owner) } });
  const manager = (...env) => driver({ spec: { initContainers: [{ name: 'k8s-driver-manager', env }] } });
  const on = { upgradePolicy: { autoUpgrade: true } };

  it.each([
    [{ from: driver({ strategy: 'RollingUpdate' }) }, /set spec.updateStrategy.type to OnDelete/],
    [{ objects: [clusterPolicy({ driver: on })] }, /autoUpgrade to false in ClusterPolicy cp/],
    [{ from: ownedBy(nvidiaDriver()), objects: [nvidiaDriver({})] }, /autoUpgrade to false in NVIDIADriver nd/],
    [{ from: manager({ name: 'ENABLE_GPU_POD_EVICTION', value: 'false' }) }, /set ENABLE_AUTO_DRAIN to "false"/],
    [{ from: { ...manager(), metadata: ownedBy(nvidiaDriver()).metadata } }, /in spec.manager.env of NVIDIADriver nd/],
    [{ objects: [clusterPolicy({ sandboxWorkloads: { enabled: true } })] }, /enables sandboxWorkloads/],
    [{ from: driver({ name: 'other' }) }, /no DaemonSet in gpu-operator matches app=driver/],
  ])('%#: %s', (given, limit) =>
    expect(plan(times(2), {}, given)).toMatchObject({ admit: [], limit: expect.stringMatching(limit) }),
  );

  it("for a node that NVIDIA's controller has", () => {
    const nodes = [{ annotations: { 'nvidia.com/gpu-driver-upgrade-enabled': 'true' } }];
    expect(plan(nodes)).toMatchObject({
      admit: [],
      limit: expect.stringContaining("NVIDIA's upgrade controller has it"),
    });
  });

  it.each([
    [
      'the hand-over is done',
      { from: manager(...['ENABLE_GPU_POD_EVICTION', 'ENABLE_AUTO_DRAIN'].map((name) => ({ name, value: 'false' }))) },
    ],
    [
      'the NVIDIADriver is off',
      {
        from: ownedBy(nvidiaDriver()),
        objects: [nvidiaDriver({ upgradePolicy: { autoUpgrade: false } }), clusterPolicy({ driver: on })],
      },
    ],
    [
      'an older operator is off',
      {
        from: ownedBy(nvidiaDriver()),
        objects: [nvidiaDriver({}), clusterPolicy({}, { 'app.kubernetes.io/version': 'v25.10.1' })],
      },
    ],
    [
      'another operator owns the driver',
      { from: ownedBy({ ...nvidiaDriver(), kind: 'NicClusterPolicy' }), objects: [clusterPolicy({ driver: on })] },
    ],
  ])('but not when %s', (_, given) => expect(plan(times(2), {}, given).admit).toEqual(['node-01']));
});

describe('the policy', () => {
  it("has NVIDIA's defaults, with no drain block given", () => {
    const { rollouts } = policySchema.parse({ version: 1, rollouts: [{ name: 'a', namespace: 'b', selector: 'c' }] });
    const eviction = { force: false, deleteEmptyDir: false, timeoutSeconds: 300 };
    expect(rollouts[0].upgradePolicy).toEqual({
      autoUpgrade: false,
      maxParallelUpgrades: 1,
      maxUnavailable: '25%',
      waitForCompletion: { podSelector: '', timeoutSeconds: 0 },
      podDeletion: eviction,
      drain: { ...eviction, enable: false, podSelector: '' },
    });
  });

  it('has the same defaults when autoUpgrade is all that is given', () => {
    const read = (upgradePolicy) =>
      policySchema.parse({ version: 1, rollouts: [{ name: 'a', namespace: 'b', selector: 'c', upgradePolicy }] })
        .rollouts[0].upgradePolicy;
    expect(read({ autoUpgrade: true })).toEqual({ ...read(undefined), autoUpgrade: true });
  });

  it("accepts Helm's gpuPodDeletion", () => {
    const [{ upgradePolicy }] = policyWith({ upgradePolicy: { gpuPodDeletion: { force: true } } }).rollouts;
    expect(upgradePolicy.podDeletion).toEqual({ force: true, deleteEmptyDir: false, timeoutSeconds: 300 });
  });

  it.each([
    [{ upgradePolicy: { maxUnavailable: '25' } }, /percentage/],
    [{ upgradePolicy: { podDeletion: {}, gpuPodDeletion: {} } }, /give only one/],
    [{ selector: '' }, /would match everything/],
    [{ windows: [{ from: '09:00', to: '17:00', timeZone: 'Berlin' }] }, /time zone/],
    [{ windows: [{ from: '09:00', to: '17:00', timeZone: 'BST' }] }, /abbreviation/],
    [{ windows: [{ from: '09:00', to: '17:00', timeZone: 'est' }] }, /abbreviation/],
    [{ windows: [{ from: '09:00', to: '09:00' }] }, /no length/],
  ])('refuses %j', (settings, message) => expect(() => policyWith(settings)).toThrow(message));
});

describe('windows', () => {
  const berlin = (days, from, to) => ({ days, from, to, timeZone: 'Europe/Berlin' });
  it.each([
    [
      'are open from their first minute',
      berlin(['Mon'], '09:00', '17:00'),
      '2026-01-05T08:00:00Z',
      '2026-01-05T08:00:00Z',
    ],
    ['are shut at their last', berlin(['Mon'], '09:00', '17:00'), '2026-01-05T16:00:00Z', '2026-01-12T08:00:00Z'],
    ['follow summer time', berlin(['Mon'], '09:10', '17:00'), '2026-07-04T12:00:07Z', '2026-07-06T07:10:00Z'],
    [
      'run past midnight into a day that is not listed',
      berlin(['Fri'], '22:00', '04:00'),
      '2026-01-10T02:00:00Z',
      '2026-01-10T02:00:00Z',
    ],
    [
      'do not begin on the morning of the listed day',
      berlin(['Fri'], '22:00', '04:00'),
      '2026-01-09T02:00:00Z',
      '2026-01-09T21:00:00Z',
    ],
    [
      'open when the clocks skip their start',
      berlin(['Sun'], '02:30', '05:00'),
      '2026-03-28T20:00:00Z',
      '2026-03-29T01:00:00Z',
    ],
    ['may last a whole day', berlin(['Sun'], '00:00', '24:00'), '2026-01-04T22:59:00Z', '2026-01-04T22:59:00Z'],
  ])('%s', (_, window, now, opens) => expect(formatTime(nextOpening([window], Date.parse(now)))).toBe(opens));
});
