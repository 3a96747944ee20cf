import { describe, expect, it } from 'vitest';
import { checkRollouts } from '../../../cli/doctor/rollouts.ts';
import { checkSteering } from '../../../cli/doctor/steering.ts';
import { entriesAbout } from '../../../cli/insight/history.ts';
import { parseObjectName } from '../../../cli/insight/object-name.ts';
import { loadStatus } from '../../../cli/insight/status.ts';
import { explainWorkload, podsOfWorkload } from '../../../cli/insight/why-workload.ts';
import { describeStatus } from '../../../cli/output/insight/status.ts';
import { describeWorkload } from '../../../cli/output/insight/why.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { viewOfDump } from '../../../shared/engine/preview/dump-view.ts';
import { previewSources } from '../../../shared/engine/preview/evictions.ts';
import { impactOf } from '../../../shared/engine/preview/impact.ts';
import { plannedPicture } from '../../../shared/engine/preview/plan.ts';
import { policySchema } from '../../../shared/model/policy.ts';
import { pod, snapshot } from '../../support/builders.ts';
import { drover, folderWith } from '../../support/cli.ts';
import { batchJob, gangFleet, gangPods, IGNORE_DISRUPTIONS, jobPods, range } from '../../support/gang-builders.ts';
import { pluginNode } from '../../support/repair-builders.ts';
import { disruptionBudget, driver, driverPod, nodeNames, revision, rollout } from '../../support/rollout-builders.ts';
import { sceneOf } from '../../support/scene.ts';

const statusOf = ({ table, clock }, options) => loadStatus(table, clock.now(), options);
const PRETRAIN = [batchJob('pretrain', { pods: 8 }), jobPods('pretrain', range(1, 8))];

describe('status', () => {
  it('names a Job that is waited for, with its limit and the fix, and guesses no end', async () => {
    const running = await gangFleet({ nodes: 10, objects: PRETRAIN });
    await running.rollOut();
    await running.wait(200);
    const status = await statusOf(running);
    expect(describeStatus(status, 'test')).toMatch(
      /^job\/ml\/pretrain +.*backoffLimit is 6; raise .*DisruptionTarget$/m,
    );
    expect(status.rollouts).toMatchObject([{ done: 2, estimatedEnd: undefined }]);
    expect((await statusOf(running, { namespace: 'web' })).rollouts[0].protectedJobs).toEqual([]);
  });

  it('names the Jobs that may not be read, and what to apply', async () => {
    const running = await gangFleet({ nodes: 8, objects: PRETRAIN });
    running.on('cluster.get', (proceed, { args }) =>
      args[0] === 'Job' ? Promise.reject(new ApiError(403, 'forbidden')) : proceed(),
    );
    await running.rollOut();
    expect(describeStatus(await statusOf(running), 'test')).toMatch(
      /^RBAC +Drover may not get jobs.*drover manifests.*^ +unchecked +job\/ml\/pretrain: /ms,
    );
  });

  it('estimates the end from the nodes done so far', async () => {
    const running = await gangFleet({ nodes: 8, budget: 2 });
    await running.rollOut();
    expect((await statusOf(running)).rollouts[0].estimatedEnd).toBeUndefined();
    await running.wait(100);
    const status = await statusOf(running);
    const [{ done, estimatedEnd }] = status.rollouts;
    expect([done, describeStatus(status, 'test')]).toEqual([2, expect.stringContaining(`about ${estimatedEnd} (in `)]);
    while ((await running.status()).phase !== 'up-to-date') await running.wait(5);
    expect(Math.abs(Date.parse(estimatedEnd) - running.clock.now())).toBeLessThan(20_000);
  });
});

const policyOf = ({ upgradePolicy, ...settings } = {}) => ({
  version: 1,
  rollouts: [rollout({ ...settings, upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: 4, ...upgradePolicy } })],
});

/** Twelve nodes, whose driver is of this revision. */
const dumpOf = (objects, hash = 'old') =>
  [
    driver({ version: '2' }),
    revision('old', 1),
    revision('new', 2),
    nodeNames(12).flatMap((name) => [pluginNode(name), driverPod(name, hash)]),
    objects,
  ].flat(3);

function impacts(objects, settings) {
  const view = viewOfDump(snapshot(dumpOf(objects)), policySchema.parse(policyOf(settings)), 0);
  return impactOf(previewSources(view, 0).rollouts[0]);
}

describe('the interruptions that plan counts', () => {
  const shared = [gangPods('a', range(1, 4), { gpus: 4 }), gangPods('b', range(4, 7), { gpus: 4 })];

  it.each([
    ['a gang that fits', [gangPods('a', range(1, 4))], {}, 'whole', 1],
    ['a gang above the budget', [gangPods('a', range(1, 10))], {}, 'in-parts', 3],
    ['a gang within maxNodes', [gangPods('a', range(1, 10))], { gangs: { maxNodes: 10 } }, 'whole', 1],
    ['a gang whose rest is within maxNodes', [gangPods('a', range(1, 12))], { gangs: { maxNodes: 8 } }, 'in-parts', 2],
    ['gangs that share a node', shared, {}, 'in-parts', 1],
    ['a gang that a budget binds', [gangPods('a', range(1, 3)), disruptionBudget('a', 2)], {}, 'node-by-node', 3],
  ])('are those that happen to %s', async (_, objects, settings, way, interruptions) => {
    const running = await gangFleet({ nodes: 12, objects, ...settings });
    const [a] = impacts(
      running.cluster.all('PodDisruptionBudget').concat(objects.flat().filter(({ kind }) => kind === 'Pod')),
      settings,
    );
    running.cluster.onChange((kind, { object: { metadata, spec } }) => {
      // A replacement comes back to the node of a pod that was evicted for another node's sake.
      const evicted = kind === 'Pod' && metadata.deletionTimestamp && !running.cordoned().includes(spec.nodeName);
      const again = evicted && objects.flat().find((each) => each.metadata.name === metadata.name);
      if (again)
        void running.clock
          .sleep(15_000)
          .then(() => running.cluster.apply({ ...again, metadata: { ...again.metadata, uid: `${metadata.uid}+` } }));
    });
    await running.rollOut();
    await running.wait(900);
    expect([a.way, a.interruptions, running.rounds('a').length]).toEqual([way, interruptions, interruptions]);
  });

  it('are none if the policy protects a member', () => {
    const pods = [gangPods('a', [1]), gangPods('a', [2], { spec: { volumes: [{ name: 'shm', emptyDir: {} }] } })];
    expect(impacts(pods)).toMatchObject([{ interruptions: 0, refusal: expect.stringContaining('deleteEmptyDir') }]);
  });

  it('are one for each node with gangs off', () =>
    expect(impacts(gangPods('a', range(1, 4)), { gangs: 'off' })).toMatchObject([{ interruptions: 4, gangs: [] }]));
});

describe('plan', () => {
  it.each([
    [{}, 'waits', 0],
    [{ upgradePolicy: { waitForCompletion: { timeoutSeconds: 60 } } }, 'waits-then-fails', 8],
    [{ protectJobs: false }, 'fails', 8],
  ])('says what becomes of a Job at risk under %j', (settings, outcome, interruptions) =>
    expect(impacts(PRETRAIN, settings)).toMatchObject([{ risk: { outcome }, interruptions }]),
  );

  it('agrees with the controller about a Job that is being waited for', async () => {
    const running = await gangFleet({ nodes: 8, objects: PRETRAIN });
    await running.rollOut();
    const objects = ['Node', 'Pod', 'DaemonSet', 'ControllerRevision', 'Job'].flatMap((kind) =>
      running.cluster.all(kind),
    );
    const now = running.clock.now();
    const [{ protectedJobs, nodes }] = plannedPicture(
      viewOfDump(snapshot(objects), policySchema.parse(policyOf()), now),
      now,
    ).rollouts;
    expect([protectedJobs, nodes[0].reason]).toEqual([
      (await running.status()).protectedJobs,
      (await running.upgrade()).reason,
    ]);
  });

  it('prints the workloads, the Jobs at risk and those that the dump lacks, and why agrees', async () => {
    const tuning = [batchJob('tune', { podFailurePolicy: IGNORE_DISRUPTIONS }), gangPods('tune', [9, 10])];
    const dump = dumpOf([PRETRAIN, tuning, jobPods('absent', [11])]);
    const cwd = folderWith({ 'dump.json': dump, 'policy.yaml': policyOf() });
    const ask = async (...args) =>
      (await drover([...args, '-f', 'dump.json', '--policy', 'policy.yaml'], { cwd })).stdout;
    const [plan, why] = await Promise.all([ask('plan'), ask('why', 'job.batch/tune', '-n', 'ml')]);
    for (const line of [
      /^The rollout gpu-driver would evict 3 pods from 3 nodes/,
      /^job\/ml\/tune +2 +2 +1 +whole$/m,
      /^At risk: job\/ml\/pretrain is waited for until it ends, .*backoffLimit is 6/m,
      /^Not checked .*: job\/ml\/absent\. /m,
      /^In job\/ml\/tune, a pod that exits 0/m,
    ])
      expect(plan).toMatch(line);
    expect(why).toMatch(/^job\/ml\/tune has its 2 pods due for eviction.*interrupts job\/ml\/tune once, /s);
  });
});

describe('doctor', () => {
  const linesOf = (findings) => findings.map(({ level, message }) => `${level}: ${message}`).join('\n');
  const jobs = (objects, settings) =>
    linesOf(
      checkRollouts(snapshot(dumpOf(objects, 'new')), policySchema.parse(policyOf(settings)), 0).filter(
        ({ check }) => check === 'jobs',
      ),
    );

  it.each([{}, { upgradePolicy: { autoUpgrade: false } }])(
    'names a Job at risk before any rollout, under %j',
    (settings) =>
      expect(jobs(PRETRAIN, settings)).toMatch(
        /^warn: in the rollout gpu-driver, job\/ml\/pretrain .*backoffLimit is 6/,
      ),
  );

  it('says that no Job is at risk only if it has read them all', () => {
    expect(jobs([batchJob('a'), jobPods('a', [1])])).toMatch(/^ok: .* fail no Job, among the 1 workload on its nodes$/);
    expect(jobs(jobPods('a', [1]))).toBe('warn: not checked against their retries: job/ml/a');
  });

  const nodePool = (taints) => ({
    apiVersion: 'karpenter.sh/v1',
    kind: 'NodePool',
    metadata: { name: 'gpu' },
    spec: { template: { spec: { taints } } },
  });
  const containers = [{ name: 'main', image: 'autoscaling/cluster-autoscaler:v1.34.0' }];
  const topology = { annotations: { 'kueue.x-k8s.io/podset-required-topology': 'rack' } };

  it.each([
    [/^ok/, jobPods('a', [1], { spec: { tolerations: [{ operator: 'Exists', effect: 'NoSchedule' }] } })],
    [/^warn: .*job\/ml\/a, as a toleration/, jobPods('a', [1], { spec: { tolerations: [{ operator: 'Exists' }] } })],
    [/^warn: .*job\/ml\/a, as KAI/, jobPods('a', [1], { spec: { schedulerName: 'kai-scheduler' } })],
    [/^ok/, jobPods('a', [1], { gpus: 0, spec: { schedulerName: 'yunikorn' } })],
    [/^warn: .*job\/ml\/a, as Kueue/, jobPods('a', [1], { metadata: topology })],
    [/^warn: Karpenter/, [nodePool([])]],
    [/^ok/, [nodePool([{ key: 'soft', effect: 'PreferNoSchedule' }])]],
    [/^warn: Cluster Autoscaler/, [pod({ spec: { containers, resourceClaims: undefined } })]],
  ])('on steer says %s (%#)', (expected, objects) => {
    const raw = Object.fromEntries(
      ['Pod', 'NodePool'].map((kind) => [kind, objects.filter((each) => each.kind === kind)]),
    );
    const check = (steer) => checkSteering(snapshot(objects), raw, policySchema.parse(policyOf({ steer })));
    expect([linesOf(check(true)), check(false)]).toEqual([expect.stringMatching(expected), []]);
  });
});

describe('a workload', () => {
  const KINDS = ['pod', 'workload', 'node'];

  it.each([
    ['job/ml/a', undefined, 'job/ml/a'],
    ['deploy/a', undefined, 'deployment/default/a'],
    ['PyTorchJob/ml/a', undefined, 'pytorchjob/ml/a'],
    ['pytorchjob.kubeflow.org/a', 'ml', 'pytorchjob/ml/a'],
  ])('may be named %s', (given, namespace, object) =>
    expect(parseObjectName([given], namespace, KINDS)).toMatchObject({ kind: 'workload', object }),
  );

  it.each(['nod/gpu-1', 'node/ml/a', 'job', '/ml/a', 'daemonset/ml/a'])('may not be named %s', (given) =>
    expect(() => parseObjectName([given], undefined, KINDS)).toThrow('job/NAMESPACE/NAME'),
  );

  it('has an answer from why, and a history of its own', async () => {
    const running = await gangFleet({ nodes: 11, objects: [...PRETRAIN, gangPods('a', [9, 10]), jobPods('b', [11])] });
    await running.rollOut();
    await running.wait(200);
    const [{ table }, now] = [running, running.clock.now()];
    const scene = await sceneOf({ table, clock: { now: () => now } });
    const answer = explainWorkload('job/ml/pretrain', podsOfWorkload('job/ml/pretrain', scene), scene);
    expect(describeWorkload(answer)).toMatch(/^job\/ml\/pretrain keeps its 8 pods: .*at risk .*backoffLimit is 6/s);
    const history = async (object) =>
      (await entriesAbout(table, { since: 0, now, object, isWorkload: true })).flatMap(({ type, object: about }) =>
        type === 'EvictionStarted' ? [] : `${type} ${about}`,
      );
    const evicted = ['UpgradePodEvicted pod/ml/a-10', 'UpgradePodEvicted pod/ml/a-9'];
    expect(
      (await Promise.all(['job/ml/a', 'gang/ml/a', 'job/ml/pretrain'].map(history))).map((each) => each.sort()),
    ).toEqual([evicted, evicted, ['JobProtected job/ml/pretrain']]);
  });
});
