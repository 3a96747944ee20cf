// Two Drovers with a table each, on one cluster.
import { expect, it } from 'vitest';
import { leaseStatus } from '../../cli/insight/lease.ts';
import { ApiError, UnreachableError } from '../../shared/cluster/errors.ts';
import { pause } from '../../shared/controllers/controls.ts';
import { stepDown } from '../../shared/controllers/watch/leadership.ts';
import { LEASE } from '../../shared/model/leadership.ts';
import { hours } from '../../shared/model/time.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { job, slice, T0, xid } from '../support/builders.ts';
import { eksXid, pluginNode, withRepairs } from '../support/repair-builders.ts';
import { fleet, rollout } from '../support/rollout-builders.ts';
import { world } from '../support/world.ts';

const [A, B] = ['a', 'b'].map((id) => ({ id, name: `Drover ${id}` }));
const sick = slice({ taints: [xid()] });
const holder = ({ cluster }) => cluster.find('Lease', LEASE)?.spec.holderIdentity;
const standing = async ({ table, clock }) => leaseStatus(await loadControls(table), clock.now());
const said = ({ lines }) => lines.map(({ message }) => message).join('\n');
const failLease = (drover, error, ...verbs) =>
  verbs.map((verb) =>
    drover.on(`cluster.${verb}`, (proceed, { args }) => (args[0] === 'Lease' ? Promise.reject(error) : proceed())),
  );
const forbidden = new ApiError(403, 'leases is forbidden');
const foreign = (renewedAt) => ({
  kind: 'Lease',
  metadata: LEASE,
  spec: { holderIdentity: 'other', leaseDurationSeconds: 45, renewTime: new Date(renewedAt).toISOString() },
});

async function pair(options = {}) {
  const first = await world({ objects: [job()], identity: A, ...options });
  return [first, await world({ policy: options.policy, identity: B, beside: first })];
}

it('a paused Drover keeps the Lease, and the other writes nothing until it is released', async () => {
  const [first, second] = await pair();
  await pause(first.runtime.ports, undefined, { by: 'test' });
  await first.apply(sick);
  await first.wait(600);
  expect([holder(first), first.isRunning(), second.clusterWrites()]).toEqual(['a', true, []]);
  expect(await standing(second)).toMatchObject({ state: 'standby', holder: 'Drover a' });
  expect(said(second)).toContain('eviction held, as Drover is standing by');

  await first.stop();
  await stepDown(first.runtime.ports, A);
  await second.wait(2);
  expect([holder(second), second.isRunning()]).toEqual(['b', false]);
  expect(said(second)).toContain('took over from Drover a; its pauses, breaker and history did not carry over');
});

it('a holder that cannot renew stops well before the other starts, and then stands by', async () => {
  const [first, second] = await pair();
  const [mend] = failLease(first, new UnreachableError('no answer'), 'get');
  await first.wait(30);
  await first.apply(sick);
  await first.wait(14);
  expect([holder(first), first.isRunning()]).toEqual(['a', true]);
  await first.wait(3);
  expect([holder(first), first.isRunning()]).toEqual(['b', false]);
  mend();
  await first.wait(60);
  expect(first.clusterWrites().map(({ args }) => args[0])).toEqual(['Lease']);
  expect(await standing(first)).toMatchObject({ state: 'standby', holder: 'Drover b' });
  expect(await standing(second)).toMatchObject({ state: 'held', tookOver: { from: 'Drover a' } });
});

it('a holder that cannot write to its table stops renewing, and the other takes over', async () => {
  const [first, second] = await pair();
  first.on('table.put', () => Promise.reject(new Error('the table is full')));
  await first.apply(sick);
  await first.wait(80);
  expect([holder(second), second.isRunning()]).toEqual(['b', false]);
});

it('calls off a deletion if its time runs out after the pod was told', async () => {
  const drover = await world({ objects: [job()], identity: A });
  failLease(drover, new UnreachableError('no answer'), 'get');
  drover.on('cluster.patch', (proceed) => drover.clock.sleep(3000).then(() => proceed()));
  await drover.wait(28);
  await drover.apply(sick);
  await drover.wait(120);
  expect([!!drover.condition(), drover.isRunning()]).toEqual([true, true]);
});

it('a restart on the same table does not wait, and takes over from nobody', async () => {
  const drover = await world({ objects: [job()], identity: A });
  await drover.stop();
  await drover.wait(35);
  await drover.apply(sick);
  await drover.restart();
  expect([drover.isRunning(), (await standing(drover)).message]).toEqual([false, 'held by this Drover']);
});

it.each([
  ['a minute behind', -60_000, 45],
  ['an hour ahead', hours(1), 45],
  ['an hour behind, which is long past', -hours(1), 0],
])('waits out a Lease whose time is %s', async (_, skew, seconds) => {
  const drover = await world({ objects: [job(), sick, foreign(T0 + skew)], identity: A });
  await drover.wait(60);
  expect(Math.abs(drover.callsTo('cluster.deletePod')[0].at - T0 - seconds * 1000)).toBeLessThanOrEqual(2000);
});

it('holds the Lease only while it enforces', async () => {
  const drover = await world({ objects: [job(), sick], identity: A, policy: { mode: 'observe' } });
  await drover.wait(100);
  expect(drover.clusterWrites()).toEqual([]);
  await drover.setPolicy({});
  await drover.wait(2);
  expect([holder(drover), drover.isRunning()]).toEqual(['a', false]);
  await drover.setPolicy({ mode: 'observe' });
  await drover.wait(15);
  expect(holder(drover)).toBeUndefined();
});

it('does nothing without the right, says once what to apply, and acts when it may', async () => {
  let mends;
  const setUp = (made) => {
    mends = failLease(made, forbidden, 'get');
  };
  const drover = await world({ objects: [job(), sick], identity: A, setUp });
  await drover.wait(300);
  expect([drover.isRunning(), drover.clusterWrites()]).toEqual([true, []]);
  expect(said(drover).match(/cannot keep the Lease.*drover manifests/g)).toHaveLength(1);
  expect(await standing(drover)).toMatchObject({ state: 'standby', message: expect.stringContaining('manifests') });
  mends[0]();
  await drover.wait(10);
  expect([(await standing(drover)).state, drover.isRunning()]).toEqual(['held', false]);
});

it('stops acting when its right to the Lease is taken away', async () => {
  const drover = await world({ objects: [job()], identity: A });
  failLease(drover, forbidden, 'get');
  await drover.wait(30);
  await drover.apply(sick);
  await drover.wait(300);
  expect([drover.isRunning(), (await standing(drover)).state]).toEqual([true, 'standby']);
});

it('goes on standing by through the refusals of an API server that is starting', async () => {
  const [first, second] = await pair();
  await first.apply(sick);
  failLease(second, forbidden, 'get');
  await first.wait(30);
  expect((await standing(second)).state).toBe('standby');
});

it('takes a rollout over in the middle, and leaves its cordon on', async () => {
  const first = await fleet({ nodes: 3, identity: A });
  const second = await world({ policy: { rollouts: [rollout()] }, identity: B, beside: first });
  await first.rollOut();
  await first.wait(80);
  expect([first.cordoned(), second.clusterWrites()]).toEqual([['node-02'], []]);
  await first.stop();
  await stepDown(first.runtime.ports, A);
  const cordons = [];
  first.cluster.onChange(() => cordons.at(-1) !== first.cordoned().join() && cordons.push(first.cordoned().join()));
  await first.wait(600);
  expect(cordons).toEqual(['node-02', '', 'node-03', '']);
  expect(first.versions()).toEqual(['2', '2', '2']);
});

it("leaves the holder's repair alone, and has none left once that is over", async () => {
  const [first, second] = await pair({ objects: [pluginNode('node-01')], policy: { repair: {} } });
  withRepairs(first);
  await first.raise('node-01', eksXid(48));
  await first.wait(120);
  expect(first.repairState()).toBe('held');
  await first.reboot();
  await first.wait(750);
  expect([first.cordoned(), second.clusterWrites(), second.published('RepairHeld')]).toEqual([[], [], []]);
  expect((await nodeRows.read(second.table, 'node-01')).data.repair).toBeUndefined();
});

it('writes to the table about 7 times a minute, and wakes nothing', async () => {
  const drover = await world({ identity: A });
  drover.calls.length = 0;
  await drover.wait(600);
  const writes = drover.callsTo('table.put').filter(({ args }) => args[0].sk === 'leadership');
  expect(writes.length).toBeGreaterThanOrEqual(60);
  expect(writes.length).toBeLessThanOrEqual(80);
  expect(drover.published('PolicyChanged')).toEqual([]);
});
