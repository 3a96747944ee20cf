// From a taint to a deleted pod, through every handler.
import { describe, expect, it } from 'vitest';
import { ApiError } from '../../shared/cluster/errors.ts';
import { formatTime, seconds } from '../../shared/model/time.ts';
import { anyTaint, claim, DRIVER, job, pod, rule, slice, T0, xid } from '../support/builders.ts';
import { world } from '../support/world.ts';

const DELETIONS = 'device_taint_eviction_controller_pod_deletions_total';
const LATENESS = 'device_taint_eviction_controller_pod_deletion_duration_seconds';

const sick = slice({ taints: [xid()] });
const patient = (count, fields) => job({ tolerations: [anyTaint({ seconds: count })], ...fields });
const serverError = () => Promise.reject(new ApiError(500, 'etcd is unavailable'));
const deletedAt = (drover) => drover.callsTo('cluster.deletePod').map(({ at }) => (at - T0) / 1000);

describe('an eviction', () => {
  const shadow = slice({ name: 'node-1-newer', generation: 101 });
  const unallocated = { ...claim(), status: {} };

  it.each([
    ['all is there from the start', [sick, claim(), pod()], async () => {}],
    ['all is added later', [], (drover) => drover.apply(pod(), sick, claim())],
    [
      'all is updated into place',
      [slice(), unallocated, pod({ node: null })],
      (drover) => drover.apply(pod(), sick, claim()),
    ],
    [
      'a newer slice that hid the taint goes, and the claim is made anew',
      [sick, shadow, unallocated, pod()],
      async (drover) => {
        await drover.remove(shadow, unallocated);
        await drover.apply(claim());
      },
    ],
  ])('marks, records and deletes once when %s', async (_, objects, change) => {
    const drover = await world({ objects });
    await change(drover);
    await drover.wait(300);

    expect(drover.condition()).toMatchObject({
      status: 'True',
      reason: 'DeletionByDeviceTaintManager',
      message: 'Device Taint manager: deleting due to NoExecute taint',
    });
    expect(drover.clusterWrites().map(({ call }) => call)).toEqual([
      'cluster.patch',
      'cluster.deletePod',
      'cluster.create',
    ]);
    expect(drover.callsTo('cluster.deletePod')[0].args[0].uid).toBe('train-uid');
    expect(drover.events()).toEqual(['Marking for deletion']);
    expect([drover.measured(DELETIONS), drover.measured(LATENESS)]).toEqual([[1], [0]]);
    expect(await drover.records()).toEqual([]);
  });

  it('reaches a pod that names no claim, and holds one for an extended resource', async () => {
    const holder = pod({
      spec: { resourceClaims: undefined },
      status: { extendedResourceClaimStatus: { resourceClaimName: 'train-gpu' } },
    });
    const drover = await world({ objects: [slice(), holder, claim({ owner: holder })] });
    await drover.apply(sick);
    expect(deletedAt(drover)).toEqual([0]);
  });

  it.each([
    ['deviceClassName', 'a100'],
    ['selectors', [{ cel: { expression: 'true' } }]],
  ])('does not follow from a rule that uses %s, which gets a warning', async (field, value) => {
    const drover = await world({ objects: [slice(), job()] });
    await drover.apply(rule({ selector: { driver: DRIVER, [field]: value } }));
    await drover.wait(300);
    expect(drover.clusterWrites()).toEqual([]);
    expect(drover.lines.filter(({ level }) => level === 'warn')).toMatchObject([
      { message: expect.stringContaining(`drain is skipped: Drover cannot evaluate ${field}`) },
    ]);
  });

  it('of many pods records their Events afterwards, with the time of the deletion', async () => {
    const jobs = Array.from({ length: 32 }, (_, i) => job({ name: `job-${i}` }));
    const drover = await world({ objects: [slice(), jobs] });
    await drover.apply(rule());
    expect([drover.callsTo('cluster.deletePod').length, drover.events()]).toEqual([32, []]);
    await drover.wait(10);
    expect(drover.cluster.all('Event').map(({ firstTimestamp }) => Date.parse(firstTimestamp))).toEqual(
      Array(32).fill(T0),
    );
  });

  it('gives every pod an Event of its own that names the cause', async () => {
    const drover = await world({ objects: [slice(), job({ name: 'a' }), job({ name: 'b' }), rule()] });
    expect(drover.cluster.all('Event')).toMatchObject(
      ['a', 'b'].map((name) => ({
        type: 'Normal',
        reason: 'DeviceTaintManagerEviction',
        involvedObject: { kind: 'Pod', namespace: 'ml', name, uid: `${name}-uid` },
        metadata: {
          annotations: {
            'drover/device': 'gpu.nvidia.com/node-1/gpu-0',
            'drover/taint': 'gpu.nvidia.com/xid=79:NoExecute',
            'drover/source': 'DeviceTaintRule/drain',
          },
        },
      })),
    );
  });

  it('tells the bus of the decision and of the deletion', async () => {
    const drover = await world({ objects: [sick, patient(30)] });
    await drover.wait(30);
    const pod = { namespace: 'ml', name: 'train', node: 'node-1', at: formatTime(T0 + seconds(30)) };
    expect(drover.published('EvictionScheduled')).toMatchObject([
      { source: 'drover', detail: { ...pod, mode: 'enforce' } },
    ]);
    expect(drover.published('PodEvicted')).toMatchObject([{ detail: { ...pod, method: 'delete', lateSeconds: 0 } }]);
  });

  it('counts lateness from the deadline', async () => {
    const drover = await world({ objects: [sick, patient(30)], start: T0 + seconds(100) });
    expect(drover.measured(LATENESS)).toEqual([70]);
  });

  it('goes ahead when Events are refused', async () => {
    const drover = await world({ objects: [slice(), job()] });
    drover.on('cluster.create', () => Promise.reject(new ApiError(403, 'the namespace is being terminated')));
    await drover.apply(sick);
    expect(drover.isRunning()).toBe(false);
  });

  it('calls the cluster from watch and the consumers of queues alone', async () => {
    const drover = await world({ objects: [sick, patient(300)] });
    await drover.wait(400);
    const callers = drover.calls.filter(({ call }) => call.startsWith('cluster.')).map(({ fn }) => fn);
    expect(new Set(callers)).toEqual(new Set(['watch', 'evict', 'upgrade-node']));
  });
});

describe('a deadline', () => {
  it.each([15, 120, 121, 3600])('of %i s is met exactly', async (count) => {
    const drover = await world({ objects: [sick, patient(count)] });
    await drover.wait(count + 200);
    expect(deletedAt(drover)).toEqual([count]);
  });

  it('uses Scheduler only when it is over two minutes away, and then ahead of time', async () => {
    const drover = await world({ objects: [sick, patient(120, { name: 'near' }), patient(121, { name: 'far' })] });
    const times = drover.callsTo('scheduler.schedule').map(({ args }) => args[2]);
    expect(new Set(times)).toEqual(new Set([T0 + seconds(31)]));
  });

  it('shares one schedule among the pods of one cause, and pages through them', async () => {
    const jobs = Array.from({ length: 230 }, (_, i) => patient(600, { name: `job-${i}`, node: `node-${i % 2}` }));
    const drover = await world({ objects: jobs });
    await drover.apply(rule());
    const schedules = drover.callsTo('scheduler.schedule').map(({ args }) => JSON.stringify(args));
    expect(new Set(schedules).size).toBe(1);
    await drover.wait(700);
    expect(deletedAt(drover)).toEqual(jobs.map(() => 600));
  });

  it('moves later when the taint is added anew', async () => {
    const drover = await world({ objects: [sick, patient(60)] });
    await drover.wait(50);
    await drover.apply(slice({ taints: [xid({ added: T0 + seconds(50) })] }));
    await drover.wait(200);
    expect([deletedAt(drover), drover.events()]).toEqual([[110], ['Marking for deletion']]);
  });

  it('moves earlier when a second taint is tolerated for less', async () => {
    const tolerations = [anyTaint({ seconds: 3600 }), anyTaint({ key: 'hot', seconds: 20 })];
    const drover = await world({ objects: [sick, job({ tolerations })] });
    await drover.apply(rule({ taint: xid({ key: 'hot' }) }));
    await drover.wait(60);
    expect(deletedAt(drover)).toEqual([20]);
  });

  it('survives a restart: 300 s of toleration, and a new process at 240 s', async () => {
    const drover = await world({ objects: [sick, patient(300)] });
    await drover.wait(235);
    await drover.stop();
    await drover.wait(5);
    await drover.restart();
    await drover.wait(120);
    expect(deletedAt(drover)).toEqual([300]);
  });

  it('is not brought forward by a timer that goes off early', async () => {
    const drover = await world({ objects: [sick, patient(60)] });
    await drover.runtime.ports.queue.send('evict', [{ body: { type: 'pods', pods: [{ pod: 'ml/train', at: T0 }] } }]);
    await drover.wait(100);
    expect(deletedAt(drover)).toEqual([60]);
  });

  it('is met through reconcile when the bus loses every event', async () => {
    const drover = await world({ objects: [slice(), patient(200)] });
    drover.on('bus.publish', async () => {});
    await drover.apply(sick);
    await drover.wait(300);
    expect(deletedAt(drover)).toEqual([200]);
  });
});

describe('a cancellation', () => {
  it.each([
    ['the slice goes', sick, ['Cancelling deletion']],
    ['the pod goes', pod(), []],
  ])('deletes nothing when %s', async (_, removed, events) => {
    const drover = await world({ objects: [sick, patient(60)] });
    await drover.remove(removed);
    await drover.wait(300);
    expect([drover.events(), deletedAt(drover), drover.measured(DELETIONS)]).toEqual([events, [], []]);
    expect(drover.published('EvictionCancelled')).toHaveLength(events.length);
    expect(await drover.records()).toEqual([]);
  });

  it('holds when only a taint that is tolerated for ever remains', async () => {
    const tolerations = [anyTaint({ key: 'a' }), anyTaint({ key: 'b', seconds: 300 })];
    const drover = await world({
      objects: [slice({ taints: [xid({ key: 'a' }), xid({ key: 'b' })] }), job({ tolerations })],
    });
    await drover.wait(100);
    await drover.apply(slice({ taints: [xid({ key: 'a' })] }));
    await drover.wait(400);
    expect([drover.isRunning(), drover.events()]).toEqual([true, ['Cancelling deletion']]);
  });

  it.each([
    ['is lifted', slice(), ['Cancelling deletion', 'Marking for deletion']],
    ['moves into the future', slice({ taints: [xid({ added: T0 + seconds(3600) })] }), ['Marking for deletion']],
  ])('sets DisruptionTarget back to False when the taint %s', async (_, next, events) => {
    const drover = await world({ objects: [slice(), job()] });
    drover.on('cluster.deletePod', serverError);
    await drover.apply(sick);
    expect(drover.condition().status).toBe('True');
    await drover.apply(next);
    expect([drover.condition().status, drover.events().sort()]).toEqual(['False', events]);
  });
});

describe('the check before a deletion', () => {
  /** Keeps one kind's changes from reaching the table. */
  const stall = (kind) => (drover) =>
    drover.on('cluster.watch', async function* (proceed, { args }) {
      for await (const events of proceed()) if (args[0] !== kind) yield events;
    });

  it('spares a pod whose taint was lifted while the watch was stalled', async () => {
    const drover = await world({ objects: [sick, patient(30)], setUp: stall('ResourceSlice') });
    await drover.apply(slice());
    await drover.wait(100);
    expect(drover.clusterWrites()).toEqual([]);
  });

  it('spares a pod whose taint a newer generation hides', async () => {
    const drover = await world({ objects: [sick, patient(30)], setUp: stall('ResourceSlice') });
    await drover.apply(slice({ name: 'node-1-next', generation: 2 }));
    await drover.wait(100);
    expect(drover.clusterWrites()).toEqual([]);
  });

  it('spares a pod that was bound after the taint was lifted, though its event comes first', async () => {
    const drover = await world({ objects: [sick, claim(), pod({ node: null })], setUp: stall('ResourceSlice') });
    await drover.apply(slice(), pod());
    await drover.wait(100);
    expect(drover.clusterWrites()).toEqual([]);
  });

  it('spares a new pod of the same name', async () => {
    const drover = await world({ objects: [sick, patient(30)], setUp: stall('Pod') });
    await drover.apply(pod({ uid: 'successor' }));
    await drover.wait(300);
    expect(drover.clusterWrites()).toEqual([]);
  });

  it('stops a mass eviction within 2 s of its rule being removed', async () => {
    const jobs = Array.from({ length: 600 }, (_, i) => job({ name: `job-${i}` }));
    const drover = await world({
      objects: [jobs, rule({ taint: xid({ added: T0 + seconds(1) }) })],
      setUp: stall('DeviceTaintRule'),
    });
    drover.on('cluster.patch', (proceed) => drover.clock.sleep(900).then(() => proceed()));
    await drover.wait(2);
    await drover.remove(rule());
    await drover.wait(120);
    expect(deletedAt(drover).length).toBeGreaterThan(0);
    expect(Math.max(...deletedAt(drover))).toBeLessThanOrEqual(4);
    const survivors = jobs.map(([{ metadata }]) => `ml/${metadata.name}`).filter(drover.isRunning);
    expect(survivors.length).toBeGreaterThan(100);
    expect(survivors.filter((key) => drover.condition(key)?.status === 'True')).toEqual([]);
  });

  it('does not act on reads that took more than 2 s', async () => {
    const drover = await world({ objects: [slice(), job()] });
    const recover = drover.on('cluster.list', (proceed) =>
      proceed().then((page) => drover.clock.sleep(2500).then(() => page)),
    );
    await drover.apply(sick);
    await drover.wait(30);
    expect(drover.isRunning()).toBe(true);
    recover();
    await drover.wait(30);
    expect(drover.isRunning()).toBe(false);
  });
});

describe('a failure', () => {
  const podReads = (drover) => drover.callsTo('cluster.get').filter(({ args }) => args[0] === 'Pod');

  it('is no failure when someone else deletes the pod first', async () => {
    const drover = await world({ objects: [slice(), job()] });
    drover.on('cluster.get', (proceed, { fn }) => {
      if (fn === 'evict') drover.cluster.remove('Pod', pod().metadata);
      return proceed();
    });
    await drover.apply(sick);
    await drover.wait(300);
    expect([podReads(drover).length, drover.clusterWrites(), drover.measured(DELETIONS)]).toEqual([1, [], []]);
  });

  it('of the first read is retried', async () => {
    const drover = await world({ objects: [slice(), job()] });
    const recover = drover.on('cluster.get', (proceed, { fn }) =>
      fn === 'evict' ? recover() && serverError() : proceed(),
    );
    await drover.apply(sick);
    await drover.wait(300);
    expect(podReads(drover)).toHaveLength(2);
    expect([deletedAt(drover), drover.events(), drover.measured(DELETIONS)]).toEqual([
      [1],
      ['Marking for deletion'],
      [1],
    ]);
  });

  it('is retried with back-off, in one chain, for as long as the taint stands', async () => {
    const drover = await world({ objects: [slice(), job()] });
    const recover = drover.on('cluster.deletePod', serverError);
    await drover.apply(sick);
    await drover.wait(260);
    expect(deletedAt(drover)).toEqual([0, 1, 3, 7, 15, 31, 61, 91, 121, 151, 181, 211, 241]);
    expect([drover.events(), drover.callsTo('cluster.patch').length]).toEqual([['Marking for deletion'], 1]);
    expect(await drover.records()).toMatchObject([{ blockedBy: 'etcd is unavailable' }]);
    recover();
    await drover.wait(30);
    expect([drover.isRunning(), drover.measured(DELETIONS)]).toEqual([false, [1]]);
  });

  it('of the status patch fails the attempt', async () => {
    const drover = await world({ objects: [slice(), job()] });
    drover.on('cluster.patch', serverError);
    await drover.apply(sick);
    await drover.wait(60);
    expect(deletedAt(drover)).toEqual([]);
    expect(await drover.records()).toMatchObject([{ blockedBy: 'etcd is unavailable' }]);
  });
});

describe('observe mode', () => {
  it('records what it would do and writes nothing, until the policy says enforce', async () => {
    const drover = await world({
      objects: [sick, patient(30), patient(600, { name: 'spared', node: 'node-2' })],
      policy: { mode: 'observe' },
    });
    await drover.apply(slice({ node: 'node-2', taints: [xid()] }));
    await drover.apply(slice({ node: 'node-2' }));
    await drover.wait(300);
    expect(drover.clusterWrites()).toEqual([]);
    expect(drover.lines.filter(({ message }) => message.startsWith('would be evicted'))).toMatchObject([
      { object: 'pod/ml/train', at: T0 + seconds(30) },
    ]);
    expect(drover.published('PodEvicted')).toEqual([]);

    await drover.setPolicy({ mode: 'enforce' });
    expect([drover.isRunning(), drover.isRunning('ml/spared')]).toEqual([false, true]);
  });
});
