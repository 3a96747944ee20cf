// Races that the seeds or a reading of the controllers turned up, each in its smallest form.
import { describe, expect, it } from 'vitest';
import { ApiError } from '../../shared/cluster/errors.ts';
import { pause } from '../../shared/controllers/controls.ts';
import { matchSuccessors } from '../../shared/engine/admission/successors.ts';
import { seconds } from '../../shared/model/time.ts';
import { loadHistory } from '../../shared/projection/history.ts';
import { anyTaint, job, slice, T0, XID, xid } from '../support/builders.ts';
import { kernelFleet, RACK } from '../support/kernel-fleet.ts';
import { pluginNode } from '../support/repair-builders.ts';
import { driver, fleet } from '../support/rollout-builders.ts';
import { replicas } from '../support/working-fleet.ts';
import { world } from '../support/world.ts';

const escalate = [{ name: 'xid', key: XID, afterSeconds: 60 }];
const sick = () => slice({ taints: [xid({ effect: 'NoSchedule', added: null })] });

/** Holds the first matching call up for a while, before it takes effect. */
function delayOnce(w, call, matches, count) {
  const off = w.on(call, async (proceed, made) => {
    if (!matches(made)) return proceed();
    off();
    await w.clock.sleep(seconds(count));
    return proceed();
  });
}

describe('eviction', () => {
  it('does not escalate early a taint that cleared and came back while the watch was behind', async () => {
    const w = await world({ objects: [job(), sick()], policy: { eviction: { escalate } } });
    await w.wait(50);
    const off = w.on('table.get', async (proceed, { fn, args: [[key]] }) => {
      if (fn === 'watch' && key?.pk.startsWith('ResourceSlice#')) await w.clock.sleep(T0 + seconds(80) - w.clock.now());
      return proceed();
    });
    await w.apply(slice(), sick());
    await w.wait(59);
    off();
    expect(w.isRunning()).toBe(true);
    await w.wait(1);
    expect(w.isRunning()).toBe(false);
  });

  it('does not take a NoExecute taint of the same second for the health taint that came back', async () => {
    const tolerations = [anyTaint({ effect: 'NoExecute', seconds: 60 })];
    const w = await world({ objects: [job({ tolerations }), sick()], policy: { eviction: { escalate } } });
    await w.wait(59);
    const forced = xid({ added: w.clock.now() });
    await w.apply(slice({ taints: [xid({ effect: 'NoSchedule' }), forced] }));
    delayOnce(w, 'table.get', ({ fn, args: [[key]] }) => fn === 'watch' && key?.pk.startsWith('ResourceSlice#'), 20);
    await w.apply(slice(), slice({ taints: [xid({ effect: 'NoSchedule', added: null }), forced] }));
    await w.wait(59);
    expect(w.isRunning()).toBe(true);
    await w.wait(1);
    expect(w.isRunning()).toBe(false);
  });

  it('leaves no record that it opened just after the pod had gone', async () => {
    const [pod, claim] = job();
    const w = await world({ objects: [pod, claim, slice()] });
    const mend = w.on('bus.publish', async () => {});
    await w.apply(slice({ taints: [xid()] }));
    mend();
    delayOnce(w, 'table.put', ({ fn }) => fn === 'evict', 5);
    await w.runtime.ports.queue.send('evict', [{ body: { type: 'pods', pods: [{ pod: 'ml/train', at: T0 }] } }]);
    await w.wait(1);
    await w.remove(pod);
    await w.wait(10);
    expect(await w.records()).toEqual([]);
  });

  it('does not pair a taint that came back with the time at which it was seen before', async () => {
    const w = await world({ objects: [job(), sick()], policy: { eviction: { escalate } } });
    await w.wait(59);
    delayOnce(w, 'table.get', ({ fn, args: [[key]] }) => fn === 'evict' && key?.pk.startsWith('ResourceSlice#'), 1);
    await w.wait(1.5);
    // The handlers have yet to hear of it, so the record stays as `evict` read it.
    w.on('bus.publish', async () => {});
    await w.apply(slice(), sick());
    await w.wait(30);
    expect(w.isRunning()).toBe(true);
  });

  it('counts a node against a breaker that was switched on while its pod was being marked', async () => {
    const w = await world({ objects: job() });
    delayOnce(w, 'cluster.patch', () => true, 5);
    await w.apply(slice({ taints: [xid()] }));
    await w.setPolicy({ eviction: { breaker: { maxNodes: 0 } } });
    await w.wait(30);
    expect(w.isRunning()).toBe(true);
    expect(w.condition().status).toBe('False');
  });

  it('takes back a mark that landed after another attempt had begun to call the eviction off', async () => {
    const w = await world({ objects: job() });
    delayOnce(w, 'cluster.patch', () => true, 20);
    await w.apply(slice({ taints: [xid()] }));
    await w.apply(slice());
    await w.wait(16);
    const off = w.on('cluster.patch', () => Promise.reject(new Error('the server is busy')));
    await w.wait(5);
    off();
    await w.wait(60);
    expect(w.condition().status).toBe('False');
    expect(w.published('EvictionCancelled')).toHaveLength(1);
    expect(await w.records()).toEqual([]);
  });
});

describe('a rollout', () => {
  it('is seldom counted while a kind cannot be listed, and is counted once it can', async () => {
    let allow;
    const refuse = (proceed, { args }) =>
      args[0] === 'Node' ? Promise.reject(new ApiError(403, 'forbidden')) : proceed();
    const w = await fleet({
      setUp: (made) => {
        allow = made.on('cluster.list', refuse);
      },
    });
    await w.wait(600);
    const counts = () =>
      w
        .callsTo('queue.send')
        .flatMap(({ args }) => args[1])
        .filter(({ body }) => body.type === 'count' && body.total === 'rollouts').length;
    const before = counts();
    await w.wait(600);
    expect(counts() - before).toBeLessThanOrEqual(30);
    allow();
    await w.wait(30);
    expect(await w.status()).toMatchObject({ phase: 'up-to-date', total: 1 });
  });

  it('stores the notices of a slow step before the step can run out of time', async () => {
    const w = await fleet();
    const slowly = async (proceed, { fn }) => {
      if (fn === 'upgrade-node') await w.clock.sleep(seconds(10));
      return proceed();
    };
    const stops = ['cluster.get', 'cluster.patch'].map((call) => w.on(call, slowly));
    await w.apply(driver({ version: '2' }));
    await w.wait(25);
    const history = await loadHistory(w.runtime.ports.table, T0, w.clock.now());
    for (const stop of stops) stop();
    expect(history.map(({ detail }) => detail?.to)).toContain('upgrade-required');
  });

  it('cordons no node after a pause that came while its row was being stored', async () => {
    const w = await fleet();
    const cordoning = ({ fn, args: [{ data }] }) => fn === 'upgrade-node' && data.operation?.reason === 'cordoning';
    delayOnce(w, 'table.put', cordoning, 20);
    await w.apply(driver({ version: '2' }));
    await w.wait(10);
    expect((await w.upgrade()).reason).toContain('it has a slot');
    await pause({ ...w.runtime.ports, bus: { publish: async () => {} } }, undefined, { by: 'test' });
    await w.wait(30);
    expect(w.callsTo('cluster.patch').filter(({ args }) => args[2].spec?.unschedulable)).toEqual([]);
  });
});

describe('a rollout of nodes', () => {
  it('gives a good successor to the later vacancy, and stops for the earlier one, whose successor is out of date', () => {
    const vacancy = (name, startedAt) => {
      const operation = { source: { kind: 'rollout' }, phase: { kind: 'checking' }, startedAt };
      return { row: { name, uid: name, deletedAt: startedAt, operation }, operation };
    };
    const joined = (name, firstSeenAt, upToDate) => ({
      row: { name, uid: name, summary: {} },
      upgrade: { upToDate, readySince: firstSeenAt, machine: { firstSeenAt }, reason: 'its kernel is old' },
    });
    const nodes = [vacancy('first', 1), joined('stale', 2, false), vacancy('second', 3), joined('good', 4, true)];
    const settings = { nodes: { soakSeconds: 0 }, policy: { tests: [] } };
    const rows = nodes.map(({ row }) => row);
    expect(matchSuccessors(settings, nodes, rows, undefined, { now: 5 })).toMatchObject({
      successors: { good: 'second' },
      blocker: { detail: 'stale has joined in place of first, but its kernel is old' },
    });
  });

  it("takes a successor that has its predecessor's name for no other node's successor", async () => {
    const w = await kernelFleet({ nodes: 5 });
    w.on('machines.terminate', async () => {});
    await w.start({ nodes: { action: 'replace' }, budget: 2 });
    await w.remove(w.node('node-01'), w.node('node-02'));
    await w.wait(20);
    await w.apply(pluginNode('node-01', { metadata: { uid: 'new' }, status: { nodeInfo: { bootID: 'boot-1' } } }));
    await w.minutes(10);
    expect([w.machineCalls().length, (await w.upgrade(2)).blocker]).toEqual([3, 'awaits-successor']);
  });

  it.each([
    ['a device plugin', {}, []],
    ['DRA', { capacity: {}, allocatable: {} }, [slice({ node: 'node-02' })]],
  ])('does not start a rack without a node with %s whose arrival was lost', async (_, status, slices) => {
    const w = await kernelFleet({ nodes: 1, labels: () => ({ [RACK]: 'a' }) });
    const loseEvents = w.on('bus.publish', async () => {});
    await w.apply(pluginNode('node-02', { labels: { [RACK]: 'a' }, status }), slices);
    loseEvents();
    // A new policy begins a walk over every node, and this one's row is slow to be stored.
    const until = w.clock.now() + seconds(40);
    w.on('table.put', async (proceed, { args: [{ pk, sk }] }) => {
      if (pk.startsWith('upgrade#') && sk === 'node-02') await w.clock.sleep(until - w.clock.now());
      return proceed();
    });
    await w.start({ groupBy: RACK });
    await w.wait(20);
    expect(w.cordoned()).toEqual([]);
    await w.wait(40);
    expect(w.cordoned()).toEqual(['node-01', 'node-02']);
  });

  it('does not keep a rack’s gang waiting for an idle rack that needs the same slots', async () => {
    const objects = [replicas('train', [1], { labels: { 'drover/gang': 'train' } }), replicas('web', [2, 3, 4])];
    const w = await kernelFleet({ nodes: 4, objects, labels: (number) => ({ [RACK]: number < 3 ? 'a' : 'b' }) });
    await w.start({ groupBy: RACK, noticeSeconds: 300 });
    expect(w.cordoned()).toEqual(['node-01', 'node-02']);
    await w.finish('web');
    await w.minutes(60);
    expect([w.kernels(), w.cordoned()]).toEqual([Array(4).fill('new'), []]);
  });
});
