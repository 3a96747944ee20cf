import { describe, expect, it } from 'vitest';
import { stalenessOf } from '../../cli/insight/staleness.ts';
import { loadStatus } from '../../cli/insight/status.ts';
import { describeStatus } from '../../cli/output/insight/status.ts';
import { ApiError, UnreachableError } from '../../shared/cluster/errors.ts';
import { seconds } from '../../shared/model/time.ts';
import { checkpointItems, loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import { ItemTooLargeError } from '../../shared/projection/dynamo-items.ts';
import { lookUp } from '../../shared/projection/lookups.ts';
import { loadKind } from '../../shared/projection/objects.ts';
import { positionOf } from '../../shared/projection/position.ts';
import { claim, job, pod, rule, slice, T0, xid } from '../support/builders.ts';
import { driver, revision } from '../support/rollout-builders.ts';
import { sceneOf } from '../support/scene.ts';
import { world } from '../support/world.ts';

const names = async (drover, kind) => (await loadKind(drover.table, kind)).map(({ name }) => name).sort();
const callsFor = (drover, call, kind) => drover.callsTo(call).filter(({ args }) => args[0] === kind);
const listings = (drover, kind) => callsFor(drover, 'cluster.list', kind).filter(({ args }) => args[1].limit > 1);
const forKind = (kind, hook) => (proceed, call) => (call.args[0] === kind ? hook(proceed, call) : proceed());
const manyPods = (count) => Array.from({ length: count }, (_, i) => pod({ name: `pod-${i}` }));

describe('positions', () => {
  it('order resourceVersions that no number can hold, and epochs before all', () => {
    const versions = ['9', '10', '9007199254740992', '9007199254740993', '340282366920938463463374607431768211455'];
    const positions = [...versions.map((version) => positionOf(1, version)), positionOf(2, '1'), positionOf(10, '1')];
    expect(new Set(positions).size).toBe(7);
    expect(positions.toReversed().sort()).toEqual(positions);
  });
});

describe('what is stored', () => {
  it('leaves out args, env values, annotations, and pods that hold no device', async () => {
    const containers = [{ name: 'main', args: ['--password=hunter2'], env: [{ name: 'TOKEN', value: 'hunter2' }] }];
    const secretive = pod({ metadata: { annotations: { note: 'hunter2' } }, spec: { containers } });
    const drover = await world({ objects: [secretive, pod({ name: 'web', spec: { resourceClaims: [] } })] });
    expect(await names(drover, 'Pod')).toEqual(['train']);
    expect(JSON.stringify(drover.table.dump())).not.toContain('hunter2');
  });

  it('costs no write and no event for a change to any other field', async () => {
    const drover = await world({ objects: [pod()] });
    drover.calls.length = 0;
    await drover.apply(pod({ metadata: { annotations: { touched: 'yes' } } }));
    expect(drover.calls.map(({ call }) => call)).toEqual(['table.get']);
  });

  it("publishes a rule's old selector as well as its new one", async () => {
    const drover = await world({ objects: [rule({ selector: { pool: 'a' } })] });
    drover.calls.length = 0;
    await drover.apply(rule({ selector: { pool: 'b' } }));
    expect(drover.published('SliceTainted').map(({ detail }) => detail.pool)).toEqual(['a', 'b']);
    expect(await lookUp(drover.table, 'pool-taints', 'a')).toEqual([]);
  });

  it('skips an object that it cannot read, and goes on', async () => {
    const drover = await world();
    await drover.apply({ ...slice({ name: 'odd' }), spec: { driver: [] } }, slice());
    expect(await names(drover, 'ResourceSlice')).toEqual(['node-1-gpus']);
    expect(drover.lines).toContainEqual(expect.objectContaining({ level: 'warn', object: 'resourceslice/odd' }));
  });

  it('keeps a tombstone for an hour, and no longer than the next listing after that', async () => {
    const drover = await world({ objects: [job()] });
    await drover.remove(job());
    const left = () => drover.table.dump().filter(({ pk }) => /^(Pod|ResourceClaim|by:|seen)/.test(pk));
    expect(left().map(({ expiresAt }) => expiresAt)).toEqual([T0 + seconds(3600), T0 + seconds(3600)]);
    await drover.wait(3700);
    expect(left()).toEqual([]);
  });
});

describe('an object that cannot be stored', () => {
  const warned = (drover, object) => drover.lines.some((line) => line.level === 'warn' && line.object === object);
  const failing = async ({ table, clock }) => (await loadStatus(table, clock.now())).failingWatches;

  it.each([
    ['a look-up key', revision('b', 2, driver({ name: 'x'.repeat(1100) })), 'odd'],
    ['a key', revision('b', 2), 'o'.repeat(1100)],
  ])('for %s that is too long stops neither a listing nor a watch', async (_, manifest, name) => {
    const odd = (suffix) => ({ ...manifest, metadata: { ...manifest.metadata, name: name + suffix } });
    const drover = await world({ objects: [revision('a', 1), odd(1), revision('z', 3)] });
    await drover.apply(revision('c', 4), odd(2), revision('d', 5));
    await drover.remove(odd(1), odd(2), revision('a', 1));
    expect(await names(drover, 'ControllerRevision')).toEqual(['driver-c', 'driver-d', 'driver-z']);
    expect(warned(drover, `controllerrevision/gpu-operator/${name}2`)).toBe(true);
    expect(await failing(drover)).toEqual([]);
  });

  it('for an item that is too large ceases to count, and counts again once it fits', async () => {
    const drover = await world({ objects: [slice({ node: 'big' }), slice(), job()] });
    const fits = drover.on('table.put', (proceed, { args: [item] }) =>
      item.sk === 'big-gpus' && item.data.object ? Promise.reject(new ItemTooLargeError('too large')) : proceed(),
    );
    await drover.apply(slice({ node: 'big', generation: 2 }), slice({ taints: [xid()] }));
    expect([await names(drover, 'ResourceSlice'), drover.isRunning()]).toEqual([['node-1-gpus'], false]);
    expect(warned(drover, 'resourceslice/big-gpus')).toBe(true);
    fits();
    await drover.apply(slice({ node: 'big', generation: 3 }));
    expect(await names(drover, 'ResourceSlice')).toEqual(['big-gpus', 'node-1-gpus']);
  });

  it('for events that the bus refuses holds up no other, nor the sweep that removes it', async () => {
    const drover = await world({ objects: [slice(), job()] });
    drover.on('bus.publish', (proceed, { args: [events] }) =>
      events.some(({ detail }) => detail.pool === 'odd')
        ? Promise.reject(new Error('PutEvents refused an entry: MalformedDetail: Detail is malformed.'))
        : proceed(),
    );
    await drover.apply(slice({ node: 'odd' }), slice({ taints: [xid()] }));
    expect(drover.isRunning()).toBe(false);
    await drover.stop();
    await drover.remove(slice({ node: 'odd' }));
    drover.cluster.compact();
    await drover.restart();
    expect([await names(drover, 'ResourceSlice'), await failing(drover)]).toEqual([['node-1-gpus'], []]);
  });
});

describe('listing', () => {
  it('goes page by page', async () => {
    const drover = await world({ objects: manyPods(1100) });
    expect([listings(drover, 'Pod').length, (await names(drover, 'Pod')).length]).toEqual([3, 1100]);
  });

  it('is not repeated after a restart', async () => {
    const drover = await world({ objects: [pod()] });
    await drover.stop();
    await drover.apply(pod({ name: 'later' }));
    await drover.restart();
    expect([listings(drover, 'Pod').length, await names(drover, 'Pod')]).toEqual([1, ['later', 'train']]);
  });

  it('is repeated on a 410, and removes what went in the gap', async () => {
    const drover = await world({ objects: [pod(), pod({ name: 'stays' })] });
    await drover.stop();
    await drover.remove(pod());
    drover.cluster.compact();
    await drover.restart();
    expect(await names(drover, 'Pod')).toEqual(['stays']);
    expect(drover.published('PodChanged').map(({ detail }) => detail.name)).toEqual(['stays', 'train', 'train']);
  });

  it('is repeated hourly, without writing objects that have not changed', async () => {
    const drover = await world({ objects: [pod()] });
    await drover.wait(3700);
    expect(listings(drover, 'Pod')).toHaveLength(2);
    expect(drover.callsTo('table.put').filter(({ args }) => args[0].pk.startsWith('Pod#'))).toHaveLength(1);
  });

  it("is repeated when the server's version is below the checkpoint", async () => {
    const drover = await world({ objects: [pod()] });
    await drover.stop();
    await checkpointItems.update(drover.table, 'Pod', (old) => ({ ...old, resourceVersion: '99999' }));
    await drover.remove(pod());
    await drover.restart();
    expect(await names(drover, 'Pod')).toEqual([]);
  });

  it('starts over when its continue token has expired', async () => {
    const setUp = (drover) => {
      const done = drover.on('cluster.list', (proceed, { args }) => {
        if (args[1].continue && done()) drover.cluster.compact();
        return proceed();
      });
    };
    const drover = await world({ objects: manyPods(600), setUp });
    expect((await loadCheckpoints(drover.table)).Pod).toMatchObject({ epoch: 2, listedAt: T0 });
    expect(await names(drover, 'Pod')).toHaveLength(600);
  });
});

describe('the hourly listing', () => {
  /** Each page of pods, and each shard of their sweep, takes 10 s. */
  async function slowlyListed(objects) {
    const drover = await world({ objects });
    await drover.wait(3590);
    const slow = (proceed) => proceed().then((page) => drover.clock.sleep(seconds(10)).then(() => page));
    drover.on('cluster.list', (proceed, { args }) =>
      args[0] === 'Pod' && args[1].limit > 1 ? slow(proceed) : proceed(),
    );
    drover.on('table.query', (proceed, { fn, args }) =>
      fn === 'watch' && args[0].startsWith('Pod#') && !args[1] ? slow(proceed) : proceed(),
    );
    await drover.wait(20);
    return { drover, listing: async () => (await loadCheckpoints(drover.table)).Pod.listing };
  }

  it('holds up no change, and undoes none with its older snapshot', async () => {
    const { drover, listing } = await slowlyListed([pod({ name: 'goes' }), pod({ name: 'moves' })]);
    await drover.remove(pod({ name: 'goes' }));
    await drover.apply(pod({ name: 'comes' }), pod({ name: 'moves', node: 'other' }));
    expect([await listing(), await names(drover, 'Pod')]).toEqual([{ routine: true, pages: 0 }, ['comes', 'moves']]);
    expect((await loadStatus(drover.table, drover.clock.now())).listing).toEqual([]);
    await drover.wait(400);
    expect([await listing(), await names(drover, 'Pod')]).toEqual([undefined, ['comes', 'moves']]);
    expect(await lookUp(drover.table, 'node-workloads', 'other')).toEqual([{ kind: 'Pod', key: 'ml/moves' }]);
  });

  it('ends although its sweep outlasts several invocations', async () => {
    const { drover, listing } = await slowlyListed([pod()]);
    await drover.wait(100);
    expect((await listing()).swept).toBeGreaterThan(6);
    await drover.wait(200);
    expect([await listing(), listings(drover, 'Pod').length]).toEqual([undefined, 2]);
  });

  it('removes what the watch missed', async () => {
    const drover = await world({ objects: [pod()] });
    await drover.stop();
    await drover.remove(pod());
    const { resourceVersion } = await drover.cluster.list('Pod', { limit: 1 });
    await checkpointItems.update(drover.table, 'Pod', (old) => ({ ...old, resourceVersion }));
    await drover.restart();
    expect(await names(drover, 'Pod')).toEqual(['train']);
    await drover.wait(3700);
    expect(await names(drover, 'Pod')).toEqual([]);
  });
});

describe('discovery', () => {
  it('works on slice taints while rules are not served, and takes them up when they are', async () => {
    const setUp = ({ cluster }) => cluster.serve('DeviceTaintRule', undefined);
    const drover = await world({
      objects: [slice({ taints: [xid()] }), job(), job({ name: 'b', node: 'node-2' })],
      setUp,
    });
    expect([drover.isRunning(), drover.isRunning('ml/b')]).toEqual([false, true]);
    drover.cluster.serve('DeviceTaintRule', 'resource.k8s.io/v1beta2');
    await drover.apply(rule());
    await drover.wait(10);
    expect(drover.isRunning('ml/b')).toBe(false);
  });
});

describe('a watch', () => {
  it('that falls silent is noticed and opened again', async () => {
    const setUp = (drover) => {
      // biome-ignore lint/correctness/useYield: it is silent
      const silent = async function* (_, { args }) {
        done();
        await drover.clock.sleep(seconds(3600), args[1].signal);
      };
      const done = drover.on('cluster.watch', forKind('ResourceClaim', silent));
    };
    const drover = await world({ setUp });
    await drover.apply(claim());
    await drover.wait(52);
    expect(await names(drover, 'ResourceClaim')).toEqual(['train-gpu']);
    expect(drover.lines.at(-1).message).toMatch(/ResourceClaim.*silent for 50 s/);
  });

  it.each([
    ['is closed at once', async function* () {}],
    [
      'is refused',
      () => ({ [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new UnreachableError('reset')) }) }),
    ],
    [
      'has always expired',
      () => ({ [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new ApiError(410, 'old')) }) }),
    ],
  ])('that %s is retried with back-off', async (_, broken) => {
    const drover = await world({ setUp: ({ on }) => on('cluster.watch', forKind('Pod', broken)) });
    await drover.wait(59);
    expect(callsFor(drover, 'cluster.watch', 'Pod').length).toBeGreaterThan(3);
    expect(callsFor(drover, 'cluster.watch', 'Pod').length).toBeLessThan(12);
  });

  it.each(['cluster.watch', 'cluster.list', 'cluster.discover'])(
    'that fails in %s shows in status and why, until it works again',
    async (call) => {
      const drover = await world();
      await drover.stop();
      const forbid = () => {
        throw new ApiError(403, 'resourceslices is forbidden');
      };
      const allow = drover.on(call, forKind('ResourceSlice', forbid));
      await drover.restart();
      await drover.wait(70);
      const status = () => loadStatus(drover.table, drover.clock.now());
      const error = expect.stringContaining('resourceslices is forbidden');
      expect((await status()).failingWatches).toEqual([
        { kind: 'ResourceSlice', error, since: '2026-01-01T03:00:00Z' },
      ]);
      expect(describeStatus(await status(), 'test')).toMatch(/^Watch +ResourceSlice failing since .*is forbidden/m);
      expect(stalenessOf(await sceneOf(drover))).toEqual(error);
      allow();
      await drover.wait(21);
      expect((await status()).failingWatches).toEqual([]);
    },
  );

  it('publishes again what it stored but failed to publish', async () => {
    const drover = await world({ objects: [slice(), job()] });
    const recover = drover.on('bus.publish', () => recover() && Promise.reject(new Error('throttled')));
    await drover.apply(slice({ taints: [xid()] }));
    await drover.wait(1);
    expect(drover.isRunning()).toBe(false);
  });

  it('keeps the projection young on an idle cluster', async () => {
    const drover = await world();
    await drover.wait(600);
    const ages = drover.measured('drover_projection_age_seconds');
    expect(ages).not.toEqual([]);
    expect(Math.max(...ages)).toBeLessThanOrEqual(60);
  });
});
