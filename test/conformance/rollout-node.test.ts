// One node's way through an upgrade, with the real handlers.
import { describe, expect, it } from 'vitest';
import { ApiError } from '../../shared/cluster/errors.ts';
import { retryNode } from '../../shared/controllers/controls.ts';
import { claim, controlledBy } from '../support/builders.ts';
import { disruptionBudget, driver, driverPod, fleet, GPU, gpuNode, workload } from '../support/rollout-builders.ts';

const NODE = 'node-01';
const REQUESTED = 'nvidia.com/gpu-driver-upgrade-requested';
const SAFE_LOAD = 'nvidia.com/gpu-driver-upgrade.driver-wait-for-safe-load';
const validated = { validatorSelector: 'app=validator' };
const scratch = { spec: { volumes: [{ name: 'shm', emptyDir: { medium: 'Memory' } }] } };

const path = (drover) =>
  drover.lines
    .filter(({ object }) => object === `node/${NODE}`)
    .flatMap(({ message }) => /^gpu-driver: ([a-z-]+):/.exec(message)?.[1] ?? []);
const evicted = (drover) => [...new Set(drover.callsTo('cluster.evictPod').map(({ args }) => args[0].name))].sort();
const annotate = (drover, key, value) => drover.patchNode(NODE, { metadata: { annotations: { [key]: value } } });
const setDriverStatus = (drover, status) =>
  drover.apply({
    ...drover.driverOn(),
    status: { phase: 'Running', containerStatuses: [{ name: 'driver', ...status }] },
  });

describe('an upgrade', () => {
  it('cordons, evicts GPU pods only, restarts, validates and uncordons, with an Event for each state', async () => {
    const objects = [
      driver({ name: 'validator' }),
      workload('train', NODE),
      workload('web', NODE, { gpu: false, bare: true, ...scratch }),
    ];
    const drover = await fleet({ objects, settings: validated });
    expect([drover.state(), drover.nodeEvents()]).toEqual(['upgrade-done', []]);
    await drover.rollOut();
    expect(drover.node().metadata.annotations).toMatchObject({
      'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
      'karpenter.sh/do-not-disrupt': 'true',
      'karpenter.sh/do-not-repair': 'true',
    });
    await drover.wait(90);
    const states = ['cordon', 'wait-for-jobs', 'pod-deletion', 'pod-restart', 'validation', 'uncordon'].map(
      (name) => `${name}-required`,
    );
    expect(path(drover)).toEqual(['upgrade-required', ...states, 'upgrade-done']);
    expect(drover.nodeEvents().map(({ type, reason }) => `${type} ${reason}`)).toEqual(
      Array(8).fill('Normal GPUDriverUpgrade'),
    );
    expect([drover.versions(), evicted(drover), drover.cordoned()]).toEqual([['2'], ['train'], []]);
    expect(drover.node().metadata.annotations).toBeUndefined();
  });

  it('notices a ready driver on the event', async () => {
    const drover = await fleet();
    await drover.rollOut({ version: 'broken' });
    await drover.wait(17);
    await setDriverStatus(drover, { ready: true });
    expect(drover.state()).toBe('upgrade-done');
  });

  it("leaves an autoscaler annotation that was someone else's", async () => {
    const annotations = { 'karpenter.sh/do-not-disrupt': 'true' };
    const drover = await fleet({ nodes: [gpuNode(NODE, { annotations })] });
    await drover.rollOut();
    await drover.wait(90);
    expect([drover.versions(), drover.node().metadata.annotations]).toEqual([['2'], annotations]);
  });

  it('only restarts the driver when its digest is the same', async () => {
    const drover = await fleet({ from: driver({ digest: 'abc' }), objects: [workload('train', NODE)] });
    await drover.rollOut({ digest: 'abc', labels: { chart: 'v2' } });
    await drover.wait(90);
    expect([drover.driverOn().metadata.labels.chart, evicted(drover), drover.state()]).toEqual([
      'v2',
      [],
      'upgrade-done',
    ]);
  });

  it('evicts after all if the digest changes in the middle of a restart', async () => {
    const drover = await fleet({ from: driver({ digest: 'abc' }), objects: [workload('train', NODE)] });
    await drover.rollOut({ digest: 'abc', labels: { chart: 'v2' } });
    await drover.wait(20);
    await drover.rollOut({ digest: 'xyz', version: '3' });
    expect([evicted(drover), drover.driverOn().metadata.deletionTimestamp]).toEqual([['train'], undefined]);
    await drover.wait(100);
    expect([drover.versions(), drover.state()]).toEqual([['3'], 'upgrade-done']);
  });

  it.each([
    ['until they finish', 0, 500],
    ['no longer than the timeout', 200, 200],
  ])('waits for jobs %s', async (_, timeoutSeconds, after) => {
    const job = workload('job', NODE, { gpu: false });
    const waitForCompletion = { podSelector: 'app=job', timeoutSeconds };
    const drover = await fleet({
      objects: [job, workload('train', NODE)],
      settings: { upgradePolicy: { waitForCompletion } },
    });
    await drover.rollOut();
    await drover.wait(after - 10);
    expect([evicted(drover), (await drover.upgrade()).reason]).toEqual([[], 'waiting for ml/job to finish']);
    if (timeoutSeconds === 0) await drover.apply({ ...job, status: { phase: 'Succeeded' } });
    await drover.wait(15);
    expect(evicted(drover)).toEqual(['train']);
  });

  it('stops evicting when the DaemonSet is rolled back', async () => {
    const drover = await fleet({ objects: [workload('train', NODE)] });
    await drover.rollOutInto(disruptionBudget('train'));
    await drover.rollOut({ version: '1' });
    expect([drover.state(), drover.cordoned(), drover.isRunning()]).toEqual(['upgrade-done', [], true]);
  });

  it('does not restart the driver on a revision that the API server no longer has', async () => {
    const drover = await fleet({ objects: [workload('train', NODE)] });
    await drover.rollOut();
    drover.on('table.put', (proceed, { args }) => /^(DaemonSet|ControllerRevision)#/.test(args[0].pk) || proceed());
    await drover.rollOut({ version: '1' });
    await drover.wait(60);
    expect(drover.callsTo('cluster.deletePod')).toEqual([]);
  });

  it('keeps the reason when the API server refuses a step, and goes on later', async () => {
    const drover = await fleet();
    const recover = drover.on('cluster.deletePod', () => Promise.reject(new ApiError(500, 'etcd is unavailable')));
    await drover.rollOut();
    await drover.wait(100);
    expect(drover.table.dump().find(({ pk }) => pk.startsWith('upgrade#')).data.trouble.message).toBe(
      'etcd is unavailable',
    );
    recover();
    await drover.wait(150);
    expect([drover.versions(), drover.state()]).toEqual([['2'], 'upgrade-done']);
  });
});

describe('a node is also sent through', () => {
  it('on request, once', async () => {
    const drover = await fleet({ objects: [workload('train', NODE)] });
    await annotate(drover, REQUESTED, 'true');
    await drover.wait(200);
    expect([evicted(drover), drover.node().metadata.annotations]).toEqual([['train'], undefined]);
    expect(path(drover).filter((state) => state === 'upgrade-done')).toHaveLength(1);
  });

  it('for a safe load, which is allowed only when the GPUs are free', async () => {
    const drover = await fleet({ objects: [workload('train', NODE)] });
    await setDriverStatus(drover, { ready: false });
    await annotate(drover, SAFE_LOAD, 'true');
    await drover.wait(6);
    expect([evicted(drover), drover.node().metadata.annotations[SAFE_LOAD]]).toEqual([['train'], 'true']);
    await drover.wait(10);
    expect(drover.node().metadata.annotations[SAFE_LOAD]).toBeUndefined();
    await setDriverStatus(drover, { ready: true });
    expect([drover.state(), drover.callsTo('cluster.deletePod')]).toEqual(['upgrade-done', []]);
  });

  it('when a current driver crash-loops under a GPU pod, once for each revision', async () => {
    const drover = await fleet({ objects: [workload('train', NODE)] });
    await setDriverStatus(drover, { ready: false, restartCount: 11 });
    await drover.wait(100);
    // Steps that overlap may each ask for the same pod's deletion.
    const restarts = new Set(drover.callsTo('cluster.deletePod').map(({ args }) => args[0].uid)).size;
    expect([evicted(drover), restarts, drover.state()]).toEqual([['train'], 1, 'upgrade-done']);
    await drover.apply(workload('next', NODE));
    await setDriverStatus(drover, { ready: false, restartCount: 11 });
    await drover.wait(200);
    expect(evicted(drover)).toEqual(['train']);
  });

  it('with an orphaned driver pod, but only on request', async () => {
    const drover = await fleet();
    await drover.apply(driverPod(NODE, 'ancient', { owner: null }));
    await drover.remove(drover.cluster.all('Pod').find(({ metadata }) => metadata.ownerReferences));
    await drover.wait(200);
    expect(drover.callsTo('cluster.deletePod')).toEqual([]);
    await annotate(drover, REQUESTED, 'true');
    await drover.wait(100);
    expect([drover.pod(`gpu-operator/driver-${NODE}`), drover.state()]).toEqual([undefined, 'upgrade-done']);
  });
});

describe('eviction', () => {
  const failure = async (drover) => [drover.state(), (await drover.upgrade()).reason];

  it('never bypasses a disruption budget, names it, and keeps its timer across a restart', async () => {
    const settings = { upgradePolicy: { podDeletion: { force: true, timeoutSeconds: 120 } } };
    const drover = await fleet({
      objects: [workload('train', NODE)],
      settings,
    });
    await drover.rollOutInto(disruptionBudget('train', 1, 'keep-one'));
    await drover.wait(60);
    expect((await drover.upgrade()).reason).toMatch(/^pod ml\/train cannot be evicted: The disruption budget keep-one/);
    await drover.stop();
    await drover.restart();
    await drover.wait(61);
    expect(await failure(drover)).toEqual([
      'upgrade-failed',
      expect.stringMatching(/^timed out after 2m: pod ml\/train .* keep-one/),
    ]);
    expect([drover.isRunning(), drover.versions(), drover.cordoned()]).toEqual([true, ['1'], [NODE]]);
    expect(drover.nodeEvents().filter(({ type }) => type === 'Warning')).toHaveLength(1);
    expect(drover.published('NodeUpgradeFailed')).toMatchObject([
      { detail: { node: NODE, from: 'pod-deletion-required' } },
    ]);
  });

  it('takes pods that hold a GPU through an init container, a sidecar or a claim, and those that the policy selects', async () => {
    const plain = (name, fields) => workload(name, NODE, { gpu: false, ...fields });
    const claiming = plain('claim', { spec: { resourceClaims: [{ name: 'gpu', resourceClaimName: 'claim-gpu' }] } });
    const objects = [
      plain('init', { spec: { initContainers: [{ name: 'warm', resources: GPU }] } }),
      plain('sidecar', { spec: { initContainers: [{ name: 'cache', restartPolicy: 'Always', resources: GPU }] } }),
      claiming,
      claim({ pods: [claiming] }),
      plain('selected', { labels: { uses: 'gpu' } }),
      plain('web'),
    ];
    const drover = await fleet({ objects, settings: { gpuPodSelector: 'uses=gpu' } });
    await drover.rollOut();
    await drover.wait(100);
    expect([evicted(drover), drover.versions()]).toEqual([['claim', 'init', 'selected', 'sidecar'], ['2']]);
  });

  it('names both budgets when two select a pod', async () => {
    const drover = await fleet({
      objects: [workload('train', NODE), disruptionBudget('train', 0, 'a'), disruptionBudget('train', 0, 'b')],
    });
    await drover.rollOut();
    expect((await drover.upgrade()).reason).toMatch(/more than one PodDisruptionBudget.*: a, b$/);
  });

  it.each([
    ['an emptyDir', scratch, { deleteEmptyDir: true }, 'set podDeletion.deleteEmptyDir'],
    ['no controller', { bare: true }, { force: true }, 'set podDeletion.force'],
  ])(
    'touches no pod if one has %s, and goes on by itself once the policy allows it',
    async (_, fields, podDeletion, hint) => {
      const drover = await fleet({ objects: [workload('awkward', NODE, fields), workload('train', NODE)] });
      await drover.rollOut();
      expect([evicted(drover), await failure(drover)]).toEqual([[], ['upgrade-failed', expect.stringContaining(hint)]]);
      await drover.configure({ upgradePolicy: { podDeletion } });
      await drover.wait(100);
      expect([evicted(drover), drover.state()]).toEqual([['awkward', 'train'], 'upgrade-done']);
    },
  );

  const skip = { 'nvidia.com/gpu-driver-upgrade-drain.skip': 'true' };
  const draining = (drain) => ({ upgradePolicy: { drain: { enable: true, deleteEmptyDir: true, ...drain } } });

  it("falls back to a drain, with kubectl's filters, the selector and the skip label", async () => {
    const plain = (name, fields) => workload(name, NODE, { gpu: false, ...fields });
    const objects = [
      workload('train', NODE, scratch),
      workload('exporter', NODE, { metadata: { ownerReferences: controlledBy(driver({ name: 'exporter' })) } }),
      plain('web'),
      plain('skipped', { labels: skip }),
      plain('unselected', { labels: { keep: 'yes' } }),
      plain('static', { bare: true, metadata: { annotations: { 'kubernetes.io/config.mirror': '' } } }),
    ];
    const drover = await fleet({ objects, settings: draining({ podSelector: 'keep!=yes' }) });
    await drover.rollOut();
    await drover.wait(100);
    expect([evicted(drover), drover.versions(), drover.state()]).toEqual([['train', 'web'], ['2'], 'upgrade-done']);
  });

  /** Has each pod that goes come back to the node under a new name, as one that tolerates the cordon does. */
  function keepReturning(drover, app, fields) {
    let count = 0;
    drover.cluster.onChange(async (kind, { type, object: { metadata } }) => {
      if (kind !== 'Pod' || type !== 'MODIFIED' || !metadata.deletionTimestamp || metadata.labels.app !== app) return;
      await drover.clock.sleep(1000);
      drover.cluster.apply(workload(`${app}-${++count}`, NODE, { ...fields, labels: { app } }));
    });
  }

  it('drains only the pods that were there when it began', async () => {
    const objects = [workload('train', NODE, scratch), workload('agent', NODE, { gpu: false })];
    const drover = await fleet({ objects, settings: draining() });
    keepReturning(drover, 'agent', { gpu: false });
    await drover.rollOut();
    await drover.wait(100);
    expect([evicted(drover), drover.state()]).toEqual([['agent', 'train'], 'upgrade-done']);
  });

  it.each([
    ['pod deletion', {}, {}],
    ['pod deletion that could fall back to a drain', draining(), {}],
    ['a drain', draining(), scratch],
  ])('fails early when a GPU pod keeps returning during %s', async (_, settings, fields) => {
    const drover = await fleet({ objects: [workload('train', NODE, fields)], settings });
    keepReturning(drover, 'train', fields);
    await drover.rollOut();
    await drover.wait(30);
    expect([evicted(drover), await failure(drover)]).toEqual([
      ['train', 'train-1'],
      ['upgrade-failed', expect.stringMatching(/^GPU pods keep returning .* ml\/train-2/)],
    ]);
    expect(drover.node().metadata.annotations).not.toHaveProperty(['karpenter.sh/do-not-repair']);
    expect(drover.node().metadata.annotations).toHaveProperty(['karpenter.sh/do-not-disrupt']);
  });

  it("takes every vendor's accelerators and the policy's own, and no pod that asks for none", async () => {
    const asking = (name, resource, amount = '1') =>
      workload(name, NODE, { spec: { containers: [{ name: 'main', resources: { limits: { [resource]: amount } } }] } });
    const claiming = (name, result, metadata) => {
      const spec = { resourceClaims: [{ name: 'gpu', resourceClaimName: `${name}-gpu` }] };
      const holder = workload(name, NODE, { gpu: false, spec, metadata });
      return [holder, claim({ pods: [holder], result })];
    };
    const leaving = [
      claiming('admin', { adminAccess: true }),
      asking('amd', 'amd.com/gpu'),
      claiming('amd-claim', { driver: 'gpu.amd.com' }),
      asking('gaudi', 'habana.ai/gaudi'),
      asking('intel', 'gpu.intel.com/i915'),
      asking('neuron', 'aws.amazon.com/neuroncore'),
      asking('own', 'example.com/tpu'),
    ];
    const staying = [
      asking('zero', 'nvidia.com/gpu', '0'),
      asking('nic', 'vpc.amazonaws.com/efa'),
      claiming('channel', { driver: 'compute-domain.nvidia.com' }),
      claiming('exporter', { adminAccess: true }, { ownerReferences: controlledBy(driver({ name: 'exporter' })) }),
    ];
    const policy = { accelerators: { resources: ['example.com/tpu'] } };
    const drover = await fleet({ objects: [...leaving, ...staying].flat(), policy });
    await drover.rollOut();
    await drover.wait(100);
    expect([evicted(drover), drover.versions()]).toEqual([
      ['admin', 'amd', 'amd-claim', 'gaudi', 'intel', 'neuron', 'own'],
      ['2'],
    ]);
  });

  it("keeps a drain's timer across a restart", async () => {
    const objects = [workload('train', NODE, scratch)];
    const drover = await fleet({ objects, settings: draining({ timeoutSeconds: 120 }) });
    await drover.rollOutInto(disruptionBudget('train'));
    await drover.wait(60);
    expect(drover.state()).toBe('drain-required');
    await drover.stop();
    await drover.restart();
    await drover.wait(61);
    expect(await failure(drover)).toEqual([
      'upgrade-failed',
      expect.stringMatching(/^timed out after 2m: pod ml\/train/),
    ]);
  });

  it.each([
    ['a pod with no controller', workload('bare', NODE, { gpu: false, bare: true }), 'set drain.force'],
    ['a GPU pod that it would spare', workload('spared', NODE, { labels: skip }), 'ml/spared holds a GPU'],
  ])('fails a drain before any eviction for %s', async (_, awkward, hint) => {
    const drover = await fleet({ objects: [workload('train', NODE, scratch), awkward], settings: draining() });
    await drover.rollOut();
    expect([evicted(drover), await failure(drover)]).toEqual([[], ['upgrade-failed', expect.stringContaining(hint)]]);
  });
});

describe('a failure', () => {
  it('comes at a deadline for an image that cannot be pulled, and a corrected DaemonSet goes round again', async () => {
    const drover = await fleet();
    await drover.rollOut({ version: 'broken' });
    await drover.wait(1790);
    expect(drover.state()).toBe('pod-restart-required');
    await drover.wait(11);
    expect((await drover.upgrade()).reason).toMatch(/^timed out after 30m: .* is not ready \(ImagePullBackOff\)$/);
    await drover.rollOut({ version: '3' });
    await drover.wait(90);
    expect([drover.versions(), drover.state(), drover.cordoned()]).toEqual([['3'], 'upgrade-done', []]);
  });

  it('comes at once for a driver that has restarted more than ten times', async () => {
    const drover = await fleet();
    await drover.rollOut({ version: 'broken' });
    await drover.wait(20);
    await setDriverStatus(drover, { ready: false, restartCount: 10 });
    expect(drover.state()).toBe('pod-restart-required');
    await setDriverStatus(drover, { ready: false, restartCount: 11 });
    expect(drover.state()).toBe('upgrade-failed');
  });

  it.each([
    ['an unready validator', [driver({ name: 'validator', version: 'broken' })], /validator .* is not ready$/],
    ['no validator', [], /no pod on the node matches app=validator$/],
  ])('of validation, with %s, lasts until validation passes', async (_, objects, reason) => {
    const drover = await fleet({ objects, settings: { ...validated, validationTimeoutSeconds: 100 } });
    await drover.rollOut();
    await drover.wait(600);
    expect([drover.state(), drover.cordoned(), (await drover.upgrade()).reason]).toEqual([
      'upgrade-failed',
      [NODE],
      expect.stringMatching(reason),
    ]);
    await drover.apply(driver({ name: 'validator' }));
    if (objects.length > 0) await drover.remove(drover.driverOn(NODE, 'validator'));
    await drover.wait(61);
    expect([drover.state(), drover.cordoned()]).toEqual(['upgrade-done', []]);
  });

  it('is the only thing that can be retried', async () => {
    const drover = await fleet();
    await expect(retryNode(drover.runtime.ports, NODE, { by: 'test' })).rejects.toThrow(
      'it is upgrade-done in gpu-driver',
    );
  });
});

describe('a cordon', () => {
  it("stays when someone else has lifted Drover's and put their own in its place", async () => {
    const drover = await fleet({ settings: { restartTimeoutSeconds: 30 } });
    await drover.rollOut({ version: 'broken' });
    await drover.wait(40);
    await drover.configure({}, { mode: 'observe' });
    await drover.patchNode(NODE, { spec: { unschedulable: null } });
    await drover.patchNode(NODE, { spec: { unschedulable: true } });
    await drover.configure({});
    await drover.rollOut({ version: '3' });
    await drover.wait(90);
    expect([drover.versions(), drover.state(), drover.cordoned()]).toEqual([['3'], 'upgrade-done', [NODE]]);
  });

  it('is put back when someone lifts it in mid-upgrade, and is still lifted at the end', async () => {
    const drover = await fleet();
    await drover.rollOut();
    await drover.patchNode(NODE, { spec: { unschedulable: null } });
    expect(drover.cordoned()).toEqual([NODE]);
    await drover.wait(90);
    expect([drover.state(), drover.cordoned()]).toEqual(['upgrade-done', []]);
  });
});

it('says that a requested upgrade was given up, and not that it was made', async () => {
  const drover = await fleet({ objects: [workload('train', NODE, scratch)] });
  await annotate(drover, REQUESTED, 'true');
  await drover.wait(30);
  expect(drover.lines.filter(({ object }) => object === `node/${NODE}`).slice(-3)).toMatchObject([
    { message: expect.stringContaining('upgrade-failed: pod ml/train has an emptyDir') },
    { message: expect.stringContaining('uncordon-required: the request is given up') },
    { message: 'gpu-driver: upgrade-done: back in service' },
  ]);
});
