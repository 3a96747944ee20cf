// A rollout never fails a Job for good, and tells its pods what is coming.
import { describe, expect, it } from 'vitest';
import { ApiError } from '../../shared/cluster/errors.ts';
import { formatTime } from '../../shared/model/time.ts';
import { controlledBy, job, rule } from '../support/builders.ts';
import { batchJob, gangFleet, gangPods, IGNORE_DISRUPTIONS, jobPods, range } from '../support/gang-builders.ts';
import { eksXid, withRepairs } from '../support/repair-builders.ts';
import { driver } from '../support/rollout-builders.ts';
import { world } from '../support/world.ts';

const pretrain = (fields) => batchJob('pretrain', { pods: 8, ...fields });
const ownersEvents = (drover) => drover.cluster.all('Event').filter(({ metadata }) => metadata.namespace === 'ml');

describe('a Job that evictions would fail', () => {
  const started = async (fields, pods = jobPods('pretrain', range(1, 8))) => {
    const drover = await gangFleet({ nodes: 10, objects: [pretrain(), pods, jobPods('small', [9, 10])], ...fields });
    await drover.rollOut();
    await drover.wait(200);
    return drover;
  };

  it('keeps all its pods, has its nodes cordoned last, and is named with its limit', async () => {
    const drover = await started();
    const { done, protectedJobs } = await drover.status();
    expect([drover.rounds('pretrain'), done, drover.cordoned().length]).toEqual([[], 2, 4]);
    expect(protectedJobs).toEqual([
      {
        workload: 'job/ml/pretrain',
        reason: expect.stringMatching(/evicting 8 of its pods .* backoffLimit is 6; raise spec.backoffLimit/),
      },
    ]);
    await drover.remove(jobPods('pretrain', range(1, 8)));
    await drover.wait(250);
    expect((await drover.status()).phase).toBe('up-to-date');
  });

  it('goes whole once its limit is raised', async () => {
    const drover = await started({ gangs: { maxNodes: 8 } }, gangPods('pretrain', range(1, 8)));
    expect([drover.rounds('pretrain'), drover.mostCordoned]).toEqual([[], 4]);
    await drover.apply(pretrain({ backoffLimit: 8 }));
    await drover.wait(150);
    expect([drover.rounds('pretrain'), (await drover.status()).phase]).toEqual([[8], 'up-to-date']);
  });

  it('is warned, and waited for only until an explicit timeout', async () => {
    const drover = await started({ upgradePolicy: { waitForCompletion: { timeoutSeconds: 300 } } });
    expect([drover.rounds('pretrain'), ownersEvents(drover).filter(({ type }) => type === 'Warning').length]).toEqual([
      [],
      4,
    ]);
    await drover.wait(101);
    expect(drover.rounds('pretrain')[0]).toBe(2);
  });

  it('is evicted as before with protectJobs off', async () => {
    expect((await started({ protectJobs: false })).evictions).toHaveLength(10);
  });

  it.each([
    ['on their own', jobPods],
    ['in a gang', gangPods],
  ])('keeps its pods, %s, until Jobs may be read', async (_, pods) => {
    const drover = await gangFleet({ nodes: 4, objects: [pretrain({ backoffLimit: 100 }), pods('pretrain', [1, 2])] });
    const mend = drover.on('cluster.get', (proceed, { args }) =>
      args[0] === 'Job' ? Promise.reject(new ApiError(403, 'forbidden')) : proceed(),
    );
    await drover.rollOut();
    await drover.wait(600);
    expect(drover.evictions).toEqual([]);
    expect(await drover.status()).toMatchObject({
      done: 2,
      uncheckedJobs: ['job/ml/pretrain'],
      protectedJobs: [{ workload: 'job/ml/pretrain', reason: expect.stringContaining('apply "drover manifests"') }],
    });
    mend();
    await drover.wait(600);
    expect([drover.evictions.length, (await drover.status()).phase]).toEqual([2, 'up-to-date']);
  });

  it('is spared when it uses up its retries while a budget holds its pod', async () => {
    const objects = [pretrain({ backoffLimit: 1 }), jobPods('pretrain', [1])];
    const drover = await gangFleet({ nodes: 1, objects });
    const mend = drover.on('cluster.evictPod', () => Promise.reject(new ApiError(429, 'wait')));
    await drover.rollOut();
    await drover.apply(pretrain({ backoffLimit: 1, status: { failed: 1 } }));
    mend();
    await drover.wait(400);
    expect([drover.evictions, drover.state()]).toEqual([[], 'wait-for-jobs-required']);
  });

  it('loses a pod on a sick GPU all the same, whatever its hold', async () => {
    const pods = jobPods('pretrain', [1], { metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } });
    const objects = [pretrain({ backoffLimit: 0 }), pods];
    const drover = withRepairs(
      await gangFleet({ nodes: 1, objects, maxHoldSeconds: 3600, noticeSeconds: 600, policy: { repair: {} } }),
    );
    await drover.rollOut();
    await drover.raise('node-01', eksXid(48));
    await drover.wait(66);
    expect(drover.evictions).toHaveLength(1);
  });
});

describe('what a Job of three pods bears', () => {
  const onDisruption = (action) => ({ action, onPodConditions: [{ type: 'DisruptionTarget' }] });
  const onExit = (action, operator, values) => ({ action, onExitCodes: { operator, values } });
  const rules = (...list) => ({ podFailurePolicy: { rules: list } });
  const jobSet = (failurePolicy, status, replicas) => ({
    apiVersion: 'jobset.x-k8s.io/v1alpha2',
    kind: 'JobSet',
    metadata: { name: 'set', namespace: 'ml', uid: 'set' },
    spec: { failurePolicy, replicatedJobs: [{ name: 'w', replicas }] },
    status,
  });
  const alone = (maxRestarts) => ({ maxRestarts, rules: [{ action: 'RestartJob' }] });
  const USED_TWO = { restartsCountTowardsMax: 1, replicatedJobsStatus: [{ jobRestartsCountTowardsMax: [1] }] };
  const FREE_RESTART = {
    rules: [{ action: 'RestartJobSetAndIgnoreMaxRestarts', onJobFailureReasons: ['PodFailurePolicy'] }],
  };

  it.each([
    [3, 'just enough retries', { backoffLimit: 3 }],
    [0, 'one too few', { backoffLimit: 4, status: { failed: 1, uncountedTerminatedPods: { failed: ['x'] } } }],
    [3, 'a policy that ignores disruptions', { backoffLimit: 0, podFailurePolicy: IGNORE_DISRUPTIONS }],
    [0, 'a policy that fails on them', rules(onDisruption('FailJob'))],
    [0, 'an earlier rule on the exit code', rules(onExit('FailJob', 'NotIn', [0]), onDisruption('Ignore'))],
    [3, 'an earlier rule on another exit code', rules(onExit('FailJob', 'In', [42]), onDisruption('Ignore'))],
    [3, 'a retry for each index', { backoffLimitPerIndex: 1 }],
    [0, 'no retry for any index', { backoffLimitPerIndex: 0 }],
    [0, 'a JobSet that does not restart', { backoffLimit: 0 }, jobSet()],
    [3, 'a JobSet with a restart left', { backoffLimit: 0 }, jobSet({ maxRestarts: 1 })],
    [0, 'a JobSet with none left', { backoffLimit: 0 }, jobSet({ maxRestarts: 1 }, { restartsCountTowardsMax: 1 })],
    [0, 'a JobSet whose Jobs have used its restarts', { backoffLimit: 0 }, jobSet(alone(2), USED_TWO)],
    [3, 'a JobSet whose Jobs have left it one', { backoffLimit: 0 }, jobSet(alone(3), USED_TWO)],
    [0, 'one restart for two Jobs that restart alone', { backoffLimit: 0 }, jobSet(alone(1), {}, 2)],
    [3, 'a JobSet that restarts for free', rules(onDisruption('FailJob')), jobSet(FREE_RESTART)],
  ])('is %i evictions with %s', async (count, _, fields, owner) => {
    const metadata = owner && { ownerReferences: controlledBy(owner) };
    const drover = await gangFleet({
      nodes: 3,
      objects: [pretrain({ ...fields, metadata }), owner ?? [], gangPods('pretrain', [1, 2, 3])],
    });
    await drover.rollOut();
    await drover.wait(10);
    expect(drover.evictions).toHaveLength(count);
  });
});

describe.each([
  ['pods', jobPods],
  ['a gang', gangPods],
])('notice for %s', (_, pods) => {
  const annotations = (drover) => [1, 2].map((number) => drover.pod(`ml/a-${number}`).metadata.annotations ?? {});
  const notified = async () => {
    const drover = await gangFleet({ nodes: 2, noticeSeconds: 120, objects: [pods('a', [1, 2])] });
    await drover.rollOut();
    return drover;
  };

  it('is written on them, and runs its full time', async () => {
    const drover = await notified();
    const [{ 'drover/evict-at': at }, other] = annotations(drover);
    expect([other['drover/evict-at'], ownersEvents(drover).length]).toEqual([at, 2]);
    expect(Date.parse(at) - drover.clock.now()).toBeGreaterThanOrEqual(115_000);
    await drover.wait(20);
    expect((await drover.upgrade()).reason).toMatch(new RegExp(`notice until ${at}$`));
    await drover.wait(110);
    expect(drover.evictions.map((each) => formatTime(each.at))).toEqual([at, at]);
  });

  it('ends when they answer', async () => {
    const drover = await notified();
    for (const name of ['a-1', 'a-2'])
      await drover.cluster.patch(
        'Pod',
        { namespace: 'ml', name },
        { metadata: { annotations: { 'drover/ready': 'true' } } },
        { type: 'merge' },
      );
    await drover.wait(6);
    expect(drover.evictions).toHaveLength(2);
  });

  it('is taken back if the upgrade is called off', async () => {
    const drover = await notified();
    await drover.apply(driver());
    await drover.wait(200);
    expect([drover.evictions, annotations(drover), drover.cordoned()]).toEqual([[], [{}, {}], []]);
  });

  it('is given by Event alone without the right to annotate', async () => {
    const drover = await gangFleet({ nodes: 2, noticeSeconds: 60, objects: [pods('a', [1, 2])] });
    drover.on('cluster.patch', (proceed, { args }) =>
      args[0] === 'Pod' ? Promise.reject(new ApiError(403, 'forbidden')) : proceed(),
    );
    await drover.rollOut();
    await drover.wait(50);
    expect([drover.evictions.length, ownersEvents(drover).length]).toEqual([0, 2]);
    expect((await drover.upgrade()).reason).toContain('by Event alone; apply "drover manifests --notices"');
    await drover.wait(15);
    expect(drover.evictions).toHaveLength(2);
  });

  it.each([
    [0, 0],
    [100, 100],
  ])('with maxHoldSeconds %i follows a hold of %i s', async (maxHoldSeconds, held) => {
    const metadata = { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } };
    const drover = await gangFleet({
      nodes: 2,
      maxHoldSeconds,
      objects: [pods('a', [1], { metadata }), pods('a', [2])],
    });
    await drover.rollOut();
    const start = drover.clock.now();
    await drover.wait(120);
    expect(Math.abs((drover.evictions.at(-1).at - start) / 1000 - held)).toBeLessThanOrEqual(5);
    expect(drover.rounds('a')).toEqual(held > 0 && pods === jobPods ? [1, 1] : [2]);
  });
});

it("tells a pod of a taint's deadline as soon as it is set", async () => {
  const drover = await world({
    objects: [job({ tolerations: [{ operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 600 }] })],
  });
  await drover.apply(rule());
  await drover.wait(300);
  expect(ownersEvents(drover)).toMatchObject([
    {
      reason: 'EvictionScheduled',
      message: expect.stringMatching(/^Will be evicted from \S+ at 2026-01-01T03:10:00Z: /),
    },
  ]);
});

it('tells no pod in observe mode', async () => {
  const tolerations = [{ operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 600 }];
  const drover = await world({ objects: [job({ tolerations })], policy: { mode: 'observe' } });
  await drover.apply(rule());
  expect([Object.keys(await drover.deadlines()), drover.warnings()]).toEqual([['ml/train'], []]);
});
