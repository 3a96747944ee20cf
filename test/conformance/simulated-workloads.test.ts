// The simulated cluster's own controllers and scheduler, with no Drover.

import { describe, expect, it } from 'vitest';
import { startActors } from '../../cli/local/simulation/actors.ts';
import { VirtualClock } from '../../cli/local/simulation/virtual-clock.ts';
import { lossesOf } from '../../cli/local/simulation/workloads/losses.ts';
import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import { seconds } from '../../shared/model/time.ts';
import { TestCluster } from '../support/cluster/test-cluster.ts';

const GPU = 'nvidia.com/gpu';
const ownedBy = (kind, name) => [{ apiVersion: 'v1', kind, name, uid: `${name}-uid`, controller: true }];

const node = (name, { gpus = 1, labels, ...spec } = {}) => ({
  kind: 'Node',
  metadata: { name, labels },
  spec,
  status: { allocatable: { cpu: '8', memory: '8Gi', [GPU]: String(gpus) } },
});

const pod = (
  name,
  nodeName,
  { kind = 'StatefulSet', owner = 'train', labels, requests = { [GPU]: '1' }, status, ...spec } = {},
) => ({
  kind: 'Pod',
  metadata: { namespace: 'ml', name, uid: name, labels, ownerReferences: kind ? ownedBy(kind, owner) : undefined },
  spec: { nodeName, containers: [{ name: 'main', resources: { requests } }], ...spec },
  status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }], ...status },
});

const job = (spec, name = 'train', ownerReferences) => ({
  kind: 'Job',
  metadata: { namespace: 'ml', name, uid: `${name}-uid`, ownerReferences },
  spec,
});

function start(...objects) {
  const clock = new VirtualClock(0);
  const cluster = new TestCluster(clock);
  for (const object of objects.flat()) cluster.apply(object);
  const workloads = { accelerators: DEFAULT_POLICY.accelerators };
  const behaviour = { podStop: seconds(10), podStart: seconds(50), agentStart: 0, brokenImages: [], workloads };
  const { replicas } = startActors(cluster, clock, behaviour);
  const uids = new Set();
  const on = (name) => cluster.onNode('Pod', name).filter(({ metadata }) => !metadata.deletionTimestamp);
  return {
    cluster,
    wait: (count) => clock.advance(seconds(count)),
    places: () =>
      cluster
        .all('Pod')
        .map(({ spec }) => spec.nodeName ?? 'pending')
        .sort(),
    losses: () => Object.fromEntries(lossesOf(replicas, { uids, end: clock.now() })),
    async drain(...names) {
      for (const name of names)
        await cluster.patch('Node', { name }, { spec: { unschedulable: true } }, { type: 'merge' });
      for (const { metadata } of names.flatMap(on)) {
        uids.add(metadata.uid);
        await cluster.evictPod(metadata);
      }
      await clock.advance(seconds(60));
    },
  };
}

describe('the simulated scheduler', () => {
  const taint = (effect) => ({ taints: [{ key: 'k', effect }] });
  const prefers = { weight: 1, preference: { matchExpressions: [{ key: 'x', operator: 'Exists' }] } };

  it.each([
    ['has no GPU free', [node('b'), pod('other', 'b', { owner: 'other' })], {}],
    ['is short of CPU', [node('b'), pod('other', 'b', { requests: { cpu: '7500m' } })], { requests: { cpu: '1' } }],
    ['is cordoned', [node('b', { unschedulable: true })], {}],
    ['has a taint', [node('b', taint('NoSchedule'))], {}],
    ['would rather not have it', [node('b', taint('PreferNoSchedule'))], {}],
    ['fails its selector', [node('b')], { nodeSelector: { x: 'y' } }],
    [
      'it likes less',
      [node('b')],
      { affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [prefers] } } },
    ],
    ['is busier', [node('b'), pod('other', 'b', { owner: 'other', requests: { cpu: '4' } })], {}],
  ])('passes over a node that %s', async (_, objects, spec) => {
    // Both ways round, so that no tie can pass for a choice.
    for (const good of ['a0', 'c']) {
      const fleet = start(node('a'), objects, node(good, { labels: { x: 'y' } }), pod('p', 'a', spec));
      await fleet.drain('a');
      expect(fleet.cluster.find('Pod', { namespace: 'ml', name: 'p' })).toMatchObject({
        spec: { nodeName: good },
        status: { phase: 'Running' },
      });
    }
  });

  it('keeps a pod pending until a node has room, and takes one with PreferNoSchedule rather than none', async () => {
    const fleet = start(node('a'), pod('p', 'a'));
    await fleet.drain('a');
    expect([fleet.places(), fleet.losses()['statefulset/ml/train'].stranded]).toEqual([['pending'], 1]);
    fleet.cluster.apply(node('b', taint('PreferNoSchedule')));
    await fleet.wait(0);
    expect(fleet.places()).toEqual(['b']);
  });

  it.each([true, false])('gives a claim a free device without a taint (generated: %s)', async (generated) => {
    const slice = (name, devices) => ({
      kind: 'ResourceSlice',
      metadata: { name },
      spec: { driver: 'gpu.nvidia.com', nodeName: name, pool: { name }, devices },
    });
    const sick = { name: 'gpu-0', taints: [{ key: 'xid', effect: 'NoSchedule' }] };
    const results = [{ request: 'gpu', driver: 'gpu.nvidia.com', pool: 'a', device: 'gpu-0' }];
    const claim = {
      kind: 'ResourceClaim',
      metadata: { namespace: 'ml', name: 'c' },
      status: { allocation: { devices: { results } }, reservedFor: [{ resource: 'pods', name: 'p', uid: 'p' }] },
    };
    const named = [{ name: 'gpu', resourceClaimName: 'c' }];
    const asks = generated
      ? { resourceClaims: [{ name: 'gpu', resourceClaimTemplateName: 't' }], status: { resourceClaimStatuses: named } }
      : { resourceClaims: named };
    const slices = [slice('a', [{ name: 'gpu-0' }]), slice('b', [sick]), slice('c', [sick, { name: 'gpu-1' }])];
    const fleet = start(node('a'), node('b'), node('c'), slices, claim, pod('p', 'a', { requests: {}, ...asks }));
    await fleet.drain('a');
    expect(fleet.places()).toEqual(['c']);
    expect(fleet.cluster.all('ResourceClaim')).toMatchObject([
      {
        status: {
          allocation: { devices: { results: [{ pool: 'c', device: 'gpu-1' }] } },
          reservedFor: [{ name: 'p' }],
        },
      },
    ]);
  });
});

describe('the simulated owners', () => {
  const nodes = ['a', 'b', 'c', 'd'].map((name) => node(name));
  const pair = (more) => [pod('p', 'a', more), pod('q', 'b', more)];

  it('bring back neither a bare pod nor one that has done its work', async () => {
    const fleet = start(nodes, pod('p', 'a', { kind: '' }), pod('q', 'b'));
    fleet.cluster.remove('Pod', { namespace: 'ml', name: 'q' });
    await fleet.drain('a');
    expect(fleet.places()).toEqual([]);
  });

  it.each([
    ['a gang that goes whole', { 'drover/gang': 'g' }, [['a', 'b']], 1, 0.03],
    ['a gang that goes in parts', { 'drover/gang': 'g' }, [['a'], ['b']], 2, 0.07],
    ['pods that are no gang', {}, [['a'], ['b']], 2, 0.03],
  ])('count the loss of %s', async (_, labels, rounds, restarts, gpuHours) => {
    const fleet = start(nodes, pair({ labels }));
    for (const round of rounds) await fleet.drain(...round);
    expect([fleet.places(), fleet.losses()]).toMatchObject([
      ['c', 'd'],
      { 'statefulset/ml/train': { restarts, gpuHours } },
    ]);
  });

  const IGNORING = { rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }] };

  it.each([
    [{ backoffLimit: 2 }, ['c', 'd'], 2],
    [{ backoffLimit: 1 }, [], 2],
    [{ backoffLimit: 0, podFailurePolicy: IGNORING }, ['c', 'd'], undefined],
  ])('count evictions against a Job with %j', async (spec, places, failed) => {
    const fleet = start(nodes, job(spec), pair({ kind: 'Job' }));
    await fleet.drain('a');
    await fleet.drain('b');
    expect([fleet.places(), fleet.cluster.all('Job')[0].status?.failed]).toEqual([places, failed]);
    expect(fleet.losses()['job/ml/train'].failed).toBe(
      places.length > 0 ? undefined : 'its backoffLimit is 1, with 1 used',
    );
  });

  it.each([
    [{}, 80],
    [{ backoffLimitPerIndex: 1 }, 10],
  ])('back off before they replace four pods of a Job with %j', async (spec, delay) => {
    const pods = nodes.map(({ metadata: { name } }) => pod(name, name, { kind: 'Job' }));
    const { cluster, wait, places } = start(nodes, job(spec), pods);
    for (const { metadata } of pods) await cluster.evictPod(metadata);
    await wait(delay - 1);
    expect(cluster.all('Pod').filter(({ metadata }) => !metadata.deletionTimestamp)).toEqual([]);
    await wait(1);
    expect(places()).toEqual(['a', 'b', 'c', 'd']);
  });

  it('restart a JobSet whole, for as long as it has restarts', async () => {
    const set = {
      apiVersion: 'jobset.x-k8s.io/v1alpha2',
      kind: 'JobSet',
      metadata: { namespace: 'ml', name: 's' },
      spec: { failurePolicy: { maxRestarts: 1 } },
    };
    const fleet = start(nodes, set, job({ backoffLimit: 0 }, 'train', ownedBy('JobSet', 's')), pair({ kind: 'Job' }));
    await fleet.drain('a', 'b');
    expect(fleet.places()).toEqual(['c', 'd']);
    await fleet.drain('c');
    expect(fleet.places()).toEqual([]);
  });

  it('give a disruption budget its pod back only once the replacement runs', async () => {
    const budget = {
      kind: 'PodDisruptionBudget',
      metadata: { namespace: 'ml', name: 'b' },
      spec: { maxUnavailable: 1, selector: {} },
    };
    const fleet = start(node('a'), node('b'), budget, pair());
    await fleet.drain('a');
    await fleet.wait(600);
    await expect(fleet.drain('b')).rejects.toThrow('disruption budget');
    fleet.cluster.apply(node('a'));
    await fleet.wait(50);
    await expect(fleet.drain('b')).resolves.toBeUndefined();
  });
});
