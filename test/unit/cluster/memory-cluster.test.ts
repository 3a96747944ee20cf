// What only the in-memory cluster has. What it shares with the real server is in the contract suite.

import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { MemoryCluster } from '../../../cli/local/cluster/memory-cluster.ts';
import { systemClock } from '../../../shared/aws/system-clock.ts';
import { listAll } from '../../../shared/cluster/cluster.ts';
import { minutes, seconds } from '../../../shared/model/time.ts';
import { pod, T0 } from '../../support/builders.ts';
import { TestCluster } from '../../support/cluster/test-cluster.ts';
import { allEvents, firstEvents } from '../../support/watches.ts';

const pool = { apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name: 'gpu' } };
let cluster;
let heard;

beforeEach(() => {
  vi.useFakeTimers({ now: T0 });
  cluster = new TestCluster(systemClock);
  heard = [];
});
afterEach(() => vi.useRealTimers());

const listen = () => cluster.onChange((_, { type, object }) => heard.push(`${type} ${object.metadata.uid}`));

it('makes the same UIDs on every run, and a new one for a name that comes back', () => {
  const manifest = pod({ uid: '' });
  const first = cluster.apply(manifest).metadata;
  expect(first).toMatchObject({ creationTimestamp: '2026-01-01T03:00:00Z', generation: 1 });
  expect(new TestCluster(systemClock).apply(manifest).metadata.uid).toBe(first.uid);
  cluster.remove('Pod', first);
  expect(cluster.apply(manifest).metadata.uid).not.toBe(first.uid);
});

it('tells listeners of changes only, and takes another UID for another object', () => {
  const stop = listen();
  for (const uid of ['a', 'a', 'b']) cluster.apply(pod({ uid }));
  stop();
  cluster.apply(pod({ uid: 'c' }));
  expect(heard).toEqual(['ADDED a', 'DELETED a', 'ADDED b']);
});

it('keeps changes in order when a listener makes its own', async () => {
  cluster.onChange((kind, { object }) => object.metadata.deletionTimestamp && cluster.remove(kind, object.metadata));
  listen();
  await cluster.evictPod(cluster.apply(pod({ uid: 'a' })).metadata);
  expect(heard).toEqual(['ADDED a', 'MODIFIED a', 'MODIFIED a', 'DELETED a']);
});

it('keeps a pod terminating when it is applied again', async () => {
  await cluster.deletePod(cluster.apply(pod()).metadata);
  expect(cluster.apply(pod()).metadata.deletionTimestamp).toBe('2026-01-01T03:00:30Z');
});

it('shares no object with its callers', async () => {
  const manifest = pod();
  cluster.onChange((_, { object }) => object.spec.containers.pop());
  const seen = [manifest, cluster.apply(manifest), cluster.find('Pod', manifest.metadata), ...cluster.all('Pod')];
  seen.push(...(await cluster.list('Pod')).items, (await firstEvents(cluster, 'Pod', '1', 1))[0].object);
  for (const object of seen) object.spec.containers.pop();
  expect(cluster.all('Pod')[0].spec.containers).toHaveLength(1);
});

it('finds a pod under the node that it is bound to now', async () => {
  const on = async (node) => (await cluster.list('Pod', { fieldSelector: `spec.nodeName=${node}` })).items.length;
  cluster.apply(pod({ node: null }));
  const { metadata } = cluster.apply(pod());
  expect([await on(''), await on('node-1')]).toEqual([0, 1]);
  cluster.remove('Pod', metadata);
  expect(await on('node-1')).toBe(0);
});

it('serves a custom kind from its first object until told not to, without strategic patches', async () => {
  cluster.apply(pool);
  expect(await cluster.discover('NodePool')).toBe('karpenter.sh/v1');
  await expect(cluster.patch('NodePool', pool.metadata, {}, { type: 'strategic' })).rejects.toMatchObject({
    status: 415,
  });
  cluster.serve('NodePool', undefined);
  await expect(cluster.list('NodePool')).rejects.toMatchObject({ status: 404 });
});

it('refuses a kind that it does not know', () => {
  expect(() => cluster.apply({ ...pool, kind: 'Deployment' })).toThrow('no kind "Deployment"');
});

it.each([
  ['a compaction', () => cluster.compact()],
  ['five minutes', () => vi.advanceTimersByTime(minutes(5))],
])('expires a continue token after %s', async (_, pass) => {
  for (const name of ['a', 'b']) cluster.apply(pod({ name }));
  const page = await cluster.list('Pod', { limit: 1 });
  pass();
  await expect(cluster.list('Pod', { limit: 1, continue: page.continue })).rejects.toMatchObject({ status: 410 });
});

it('bounds its history', async () => {
  cluster = new TestCluster(systemClock, { history: 2 });
  const versions = [...'abcde'].map((name) => cluster.apply(pod({ name })).metadata.resourceVersion);
  await expect(firstEvents(cluster, 'Pod', versions[0], 1)).rejects.toMatchObject({ status: 410 });
  expect(await firstEvents(cluster, 'Pod', versions[2], 2)).toHaveLength(2);
});

it('sends a bookmark each minute and before the end, by its clock, and keeps a watch through a compaction', async () => {
  const events = allEvents(cluster, 'Pod', { timeoutSeconds: 90 });
  await vi.advanceTimersByTimeAsync(seconds(61));
  cluster.compact();
  cluster.apply(pod());
  await vi.advanceTimersByTimeAsync(seconds(29));
  expect((await events).map(({ type }) => type)).toEqual(['BOOKMARK', 'ADDED', 'BOOKMARK']);
});

it('leaves no timer behind when a watch is dropped', async () => {
  cluster.apply(pod());
  await firstEvents(cluster, 'Pod', '1', 1);
  expect(vi.getTimerCount()).toBe(0);
});

describe("the simulator's own cluster", () => {
  const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
  beforeEach(() => {
    cluster = new MemoryCluster(systemClock);
    for (const name of 'cab') cluster.apply(pod({ name, uid: name }));
  });

  it('pages through one snapshot', async () => {
    expect(namesOf(await listAll(cluster, 'Pod', { limit: 1 }))).toEqual(['a', 'b', 'c']);
    const first = await cluster.list('Pod', { limit: 2 });
    cluster.apply(pod({ name: 'd' }));
    const { items, ...second } = await cluster.list('Pod', { limit: 2, continue: first.continue });
    expect([namesOf(first.items), namesOf(items)]).toEqual([['a', 'b'], ['c']]);
    expect(second).toEqual({ resourceVersion: first.resourceVersion });
  });

  it('sends past and then live changes, with no timer, until the watch is aborted', async () => {
    const stop = new AbortController();
    const events = allEvents(cluster, 'Pod', { resourceVersion: '2', signal: stop.signal });
    await vi.advanceTimersByTimeAsync(minutes(5));
    cluster.apply(pool);
    cluster.apply(pod({ name: 'd' }));
    await vi.advanceTimersByTimeAsync(0);
    expect(vi.getTimerCount()).toBe(0);
    stop.abort();
    expect(namesOf((await events).map(({ object }) => object))).toEqual(['a', 'b', 'd']);
  });

  it('keeps an object of any kind until it is deleted', async () => {
    const ref = { apiVersion: 'example.com/v1', kind: 'Remedy', namespace: 'ml', name: 'a' };
    const object = { apiVersion: ref.apiVersion, kind: ref.kind, metadata: { namespace: 'ml', name: 'a' } };
    await cluster.createObject(object);
    expect(await cluster.getObject(ref)).toEqual(object);
    await cluster.deleteObject({ ...ref, uid: '' });
    expect(await cluster.getObject(ref)).toBeUndefined();
  });
});
