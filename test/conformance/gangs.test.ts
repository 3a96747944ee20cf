// A rollout interrupts a gang once.

import { describe, expect, it } from 'vitest';
import { pause, resume } from '../../shared/controllers/controls.ts';
import { estimateEnd } from '../../shared/engine/admission/pace.ts';
import { gangRecordId, rolloutSource } from '../../shared/model/request.ts';
import { gangRecords } from '../../shared/projection/operations.ts';
import {
  batchJob,
  gangFleet,
  gangPods,
  IGNORE_DISRUPTIONS,
  jobPods,
  nodeName,
  range,
} from '../support/gang-builders.ts';
import { disruptionBudget, driver } from '../support/rollout-builders.ts';

async function finish(drover, seconds = 600) {
  await drover.rollOut();
  await drover.wait(seconds);
  expect([(await drover.status()).phase, drover.cordoned()]).toEqual(['up-to-date', []]);
}
const order = (drover) => [...new Set(drover.evictions.map(({ app }) => app))];

describe('admission', () => {
  const objects = [
    gangPods('big', range(1, 8)),
    gangPods('four', range(9, 12)),
    gangPods('two', [13, 14]),
    jobPods('notebook', [15], { gpus: 1 }),
  ];

  it('takes idle nodes, then each gang whole from the smallest, and then the rest', async () => {
    const drover = await gangFleet({ nodes: 16, objects, gangs: { maxNodes: 8 } });
    await finish(drover);
    expect(['two', 'four', 'big'].map(drover.rounds)).toEqual([[2], [4], [8]]);
    expect([order(drover), drover.mostCordoned]).toEqual([['two', 'four', 'big', 'notebook'], 8]);
    expect(drover.evictions[0].cordoned).toEqual(['node-13', 'node-14']);
  });

  it('keeps to the budget without maxNodes, and takes a larger gang last, in as few parts as can be', async () => {
    const drover = await gangFleet({ nodes: 16, objects });
    await finish(drover, 700);
    // The pods of the second part stop with those of the first, so they are evicted with them.
    expect([drover.rounds('big'), order(drover).at(-1), drover.mostCordoned]).toEqual([[8], 'big', 4]);
    expect(drover.evictions.at(-1).cordoned).toHaveLength(4);
  });

  it.each([
    ['a gang too large for the budget', 1, [gangPods('a', [1, 4])], [4]],
    ['a gang whose pod could land elsewhere', 1, [gangPods('a', [4])], [4]],
    ['two gangs', 2, [gangPods('a', [1, 3]), gangPods('b', [2, 4])], [3, 4]],
    ['a gang that gangs.maxNodes lets go whole', 1, [gangPods('a', [1, 2, 3])], [1, 2], { maxNodes: 3 }],
  ])(
    'is not held up for ever by broken drivers that use up the budget, under %s',
    async (_, budget, objects, broken, gangs = {}) => {
      const drover = await gangFleet({ nodes: 4, budget, objects, gangs });
      await pause(drover.runtime.ports, undefined, { by: 'test' });
      for (const number of broken) {
        const containerStatuses = [{ ready: false, state: { waiting: { reason: 'ImagePullBackOff' } } }];
        await drover.apply({ ...drover.driverOn(nodeName(number)), status: { phase: 'Pending', containerStatuses } });
      }
      await drover.rollOut();
      await resume(drover.runtime.ports, undefined, { by: 'test' });
      await finish(drover);
      expect(drover.mostCordoned).toBeLessThanOrEqual(gangs.maxNodes ?? budget);
    },
  );

  it('goes node by node with gangs off', async () => {
    const drover = await gangFleet({
      nodes: 4,
      budget: 2,
      gangs: 'off',
      objects: [gangPods('a', [1, 3]), gangPods('b', [2, 4])],
    });
    await finish(drover, 300);
    expect(['a', 'b'].map(drover.rounds)).toEqual([
      [1, 1],
      [1, 1],
    ]);
  });

  it('makes one batch of gangs that share a node', async () => {
    const objects = [gangPods('a', [1, 2], { gpus: 4 }), gangPods('b', [2, 3], { gpus: 4 }), gangPods('c', [4, 5])];
    const drover = await gangFleet({ nodes: 5, budget: 3, objects });
    await finish(drover, 300);
    expect(['a', 'b', 'c'].map(drover.rounds)).toEqual([[2], [2], [2]]);
    expect(drover.evictions[0].cordoned).toEqual(['node-01', 'node-02', 'node-03']);
  });

  it('first takes a busy node that has room for one of its pods', async () => {
    const objects = [gangPods('a', [1, 2], { gpus: 4 }), jobPods('notebook', [3], { gpus: 1 })];
    const drover = await gangFleet({ nodes: 3, budget: 2, objects });
    await finish(drover, 300);
    expect(order(drover)).toEqual(['notebook', 'a']);
  });

  it('sizes a batch against what is left of the budget', async () => {
    const drover = await gangFleet({ nodes: 5, objects: [gangPods('a', range(1, 4))] });
    await drover.patchNode('node-05', { spec: { unschedulable: true } });
    await drover.rollOut();
    await drover.wait(400);
    expect([drover.rounds('a'), drover.mostCordoned]).toEqual([[4], 4]);
    expect(drover.evictions[0].cordoned).toEqual(['node-01', 'node-02', 'node-03', 'node-05']);
  });

  it('does not go around a budget that failures have used up', async () => {
    const drover = await gangFleet({
      nodes: 5,
      budget: 1,
      gangs: { maxNodes: 8 },
      restartTimeoutSeconds: 100,
      objects: [gangPods('a', range(1, 4))],
    });
    await drover.rollOut({ version: 'broken' });
    await drover.wait(400);
    expect([drover.evictions, (await drover.status()).phase]).toEqual([[], 'halted']);
  });

  it.each([
    ['a node without a gang', jobPods('single', [6]), ['node-06']],
    ['the smallest gang, whole', gangPods('a', [6]), ['node-04', 'node-05']],
  ])('takes as its canary %s', async (_, more, canaries) => {
    const objects = [gangPods('a', [1, 2, 3]), gangPods('b', [4, 5]), more];
    const drover = await gangFleet({ nodes: 6, budget: 6, canary: {}, objects });
    await drover.rollOut();
    expect(drover.cordoned()).toEqual(canaries);
    await drover.wait(400);
    expect((await drover.status()).phase).toBe('up-to-date');
  });

  it('estimates the end from the nodes done so far', async () => {
    const drover = await gangFleet({ nodes: 4, budget: 1 });
    await drover.rollOut();
    await drover.wait(160);
    const estimate = estimateEnd(await drover.record(), drover.clock.now());
    await drover.wait(300);
    expect(Math.abs(estimate - drover.lines.findLast(({ message }) => /upgrade-done/.test(message)).at)).toBeLessThan(
      15_000,
    );
  });
});

describe('the eviction', () => {
  const launcher = () => gangPods('a', [9], { gpus: 0 });

  it('takes a launcher along, wherever it runs, and tells each owner', async () => {
    const drover = await gangFleet({ nodes: 2, objects: [gangPods('a', [1, 2]), launcher()] });
    await finish(drover, 200);
    const events = drover.cluster.all('Event').filter(({ metadata }) => metadata.namespace === 'ml');
    expect([drover.rounds('a'), events.map(({ message }) => message).sort()]).toEqual([
      [3],
      [1, 2, 9].map((number) => `Evicted from ${nodeName(number)} for the rollout gpu-driver`),
    ]);
  });

  it('waits for a Job that could bear losing the members that must go, but not the others, which stop with them', async () => {
    const drover = await gangFleet({
      nodes: 2,
      objects: [batchJob('a', { backoffLimit: 2 }), gangPods('a', [1, 2, 8, 9])],
    });
    await drover.rollOut();
    await drover.wait(200);
    expect([drover.evictions, (await drover.upgrade()).blocker]).toEqual([[], 'job-would-fail']);
  });

  it('asks for all its pods at once, and keeps no other step from finishing it for long', async () => {
    const drover = await gangFleet({ nodes: 3, objects: [gangPods('a', [1, 2, 3])] });
    const seen = [];
    drover.on('cluster.evictPod', async (proceed) => {
      const evicted = drover.evictions.length;
      const { data } = await gangRecords.read(drover.table, gangRecordId(rolloutSource('gpu-driver'), 'gang/ml/a'));
      seen.push([evicted, data.busyUntil - drover.clock.now()]);
      return proceed();
    });
    await drover.rollOut();
    expect(seen).toEqual(Array(3).fill([0, 2000]));
  });

  it('is finished after a crash, and spares the successors', async () => {
    const drover = await gangFleet({ nodes: 3, objects: [gangPods('a', [1, 2, 3]), launcher()] });
    let calls = 0;
    const mend = drover.on('cluster.evictPod', (proceed) =>
      ++calls <= 1 ? proceed() : Promise.reject(new Error('killed')),
    );
    await drover.rollOut();
    await drover.stop();
    expect(drover.evictions).toHaveLength(1);
    await drover.apply(gangPods('a', [8]));
    mend();
    await drover.restart();
    await drover.wait(200);
    expect([drover.evictions.length, drover.isRunning('ml/a-8'), drover.cordoned()]).toEqual([4, true, []]);
  });

  describe('of a Job that ignores evictions but not crashes', () => {
    const training = (spec) => ({ nodes: 3, objects: [batchJob('a', spec), gangPods('a', [1, 2, 3])] });
    const ignoring = { backoffLimit: 0, podFailurePolicy: IGNORE_DISRUPTIONS };
    const marked = ({ cluster }) =>
      cluster.all('Pod').filter(({ status }) => status.conditions?.some(({ type }) => type === 'DisruptionTarget'));
    const onMark = (drover, answer) =>
      drover.on('cluster.patch', (proceed, { args }) => (args[3].subresource === 'status' ? answer() : proceed()));

    it('marks every member before the first is evicted', async () => {
      const drover = await gangFleet(training(ignoring));
      const seen = [];
      drover.on('cluster.evictPod', (proceed) => {
        seen.push(marked(drover).length);
        return proceed();
      });
      await drover.rollOut();
      expect(seen).toEqual([3, 3, 3]);
    });

    it('evicts none until all are marked', async () => {
      const drover = await gangFleet(training(ignoring));
      const mend = onMark(drover, () => Promise.reject(new Error('timed out')));
      await drover.rollOut();
      await drover.wait(60);
      expect(drover.evictions).toEqual([]);
      mend();
      await drover.wait(90);
      expect(drover.rounds('a')).toEqual([3]);
    });

    it('marks none if the Job has retries enough', async () => {
      const drover = await gangFleet(training({ ...ignoring, backoffLimit: 3 }));
      onMark(drover, () => Promise.reject(new Error('not wanted')));
      await drover.rollOut();
      expect(drover.rounds('a')).toEqual([3]);
    });
  });

  it('is judged again when the gang has grown since its admission', async () => {
    const objects = [gangPods('a', [1, 2]), jobPods('other', [3])];
    const drover = await gangFleet({ nodes: 3, budget: 2, gangs: { maxNodes: 3 }, noticeSeconds: 60, objects });
    await drover.rollOut();
    expect(drover.cordoned()).toEqual(['node-01', 'node-02']);
    await drover.apply(gangPods('a', [3]));
    await drover.wait(300);
    expect([drover.rounds('a'), drover.evictions.at(-1).cordoned.length]).toEqual([[3], 3]);
  });

  it('stops for a pause', async () => {
    const drover = await gangFleet({ nodes: 2, noticeSeconds: 30, objects: [gangPods('a', [1, 2])] });
    await drover.rollOut();
    await pause(drover.runtime.ports, undefined, { by: 'test' });
    await drover.wait(100);
    expect(drover.evictions).toEqual([]);
    await resume(drover.runtime.ports, undefined, { by: 'test' });
    await drover.wait(45);
    expect(drover.rounds('a')).toEqual([2]);
  });

  it('evicts no member if the policy protects one', async () => {
    const objects = [gangPods('a', [1]), gangPods('a', [2], { spec: { volumes: [{ name: 'shm', emptyDir: {} }] } })];
    const drover = await gangFleet({ nodes: 2, objects });
    await drover.rollOut();
    await drover.wait(60);
    expect([drover.evictions, (await drover.upgrade()).reason]).toEqual([
      [],
      expect.stringContaining('ml/a-2 has an emptyDir'),
    ]);
  });
});

describe('a disruption budget', () => {
  const budget = (status) => ({
    ...disruptionBudget('a'),
    metadata: { name: 'a', namespace: 'ml' },
    status: { observedGeneration: 1, expectedPods: 4, ...status },
  });

  it('that is short for now holds the whole gang, with no node cordoned', async () => {
    const drover = await gangFleet({
      nodes: 3,
      objects: [gangPods('a', [1, 2, 3]), budget({ currentHealthy: 3, desiredHealthy: 1, disruptionsAllowed: 2 })],
    });
    await drover.rollOut();
    await drover.wait(400);
    expect([drover.callsTo('cluster.evictPod'), drover.cordoned(), (await drover.status()).limit]).toEqual([
      [],
      [],
      'gang gang/ml/a: the disruption budget ml/a allows 2 of its 3 pods to go',
    ]);
    await drover.apply(budget({ currentHealthy: 4, desiredHealthy: 1, disruptionsAllowed: 3 }));
    await drover.wait(25);
    expect(drover.rounds('a')).toEqual([3]);
  });

  it('that could never let it all go has it go node by node', async () => {
    const drover = await gangFleet({
      nodes: 3,
      objects: [gangPods('a', [1, 2, 3]), budget({ currentHealthy: 4, desiredHealthy: 3, disruptionsAllowed: 1 })],
    });
    await finish(drover, 400);
    expect([drover.rounds('a'), drover.mostCordoned]).toEqual([[1, 1, 1], 1]);
  });

  it('that is removed while the nodes wait no longer parts the gang', async () => {
    const strict = budget({ currentHealthy: 4, desiredHealthy: 3, disruptionsAllowed: 1 });
    const drover = await gangFleet({ nodes: 3, objects: [gangPods('a', [1, 2, 3]), strict] });
    await pause(drover.runtime.ports, undefined, { by: 'test' });
    await drover.rollOut();
    await drover.wait(30);
    await drover.remove(strict);
    await drover.wait(125);
    await resume(drover.runtime.ports, undefined, { by: 'test' });
    await finish(drover, 400);
    expect([drover.rounds('a'), drover.mostCordoned]).toEqual([[3], 3]);
  });
});

describe('steering', () => {
  const taints = (drover) =>
    drover.cluster.all('Node').map(({ spec }) => (spec.taints ?? []).map(({ effect }) => effect).join());

  it('taints the nodes that wait, and keeps their other taints', async () => {
    const drover = await gangFleet({ nodes: 3, budget: 1, steer: true });
    const own = { key: 'example.com/own', effect: 'NoSchedule', timeAdded: '2026-01-01T00:00:00Z' };
    await drover.patchNode('node-03', { spec: { taints: [own] } });
    await drover.rollOut();
    expect(taints(drover)).toEqual(['', 'PreferNoSchedule', 'NoSchedule,PreferNoSchedule']);
    await drover.wait(300);
    expect([taints(drover), drover.node('node-03').spec.taints]).toEqual([['', '', 'NoSchedule'], [own]]);
  });

  it.each([
    ['it is switched off', (drover) => drover.change({ steer: false })],
    ['the rollout leaves the policy', (drover) => drover.setPolicy({})],
    ['the driver is rolled back', (drover) => drover.apply(driver())],
    ['the DaemonSet is deleted', (drover) => drover.remove(driver())],
  ])('leaves no taint when %s', async (_, change) => {
    const drover = await gangFleet({ nodes: 3, budget: 1, steer: true });
    await drover.rollOut();
    await change(drover);
    await drover.wait(10);
    expect(taints(drover)).toEqual(['', '', '']);
  });
});
