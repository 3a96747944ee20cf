// Table calls, counted on the real handlers. The clock is virtual, so these figures are the same on any machine.
import { Session } from 'node:inspector/promises';
import { expect, it } from 'vitest';
import { admitNodes } from '../../shared/engine/admission/admission.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { slice, snapshot, T0, xid } from '../support/builders.ts';
import { eksXid, pluginNode, withRepairs } from '../support/repair-builders.ts';
import { driver, driverPod, revision, rollout, workload } from '../support/rollout-builders.ts';
import { policy } from '../support/world.ts';
import { ratio, show, sideBySide } from './figures.ts';
import { devices, namesOf, syntheticFleet } from './synthetic-fleet.ts';

const SIZES = [500, 5000];
const LEAN = { podsPerNode: 1, agents: [] };

/** A batch counts as the calls that DynamoDB would need for it. */
function sizeOf({ call, args: [given] }) {
  if (call === 'table.get') return { reads: Math.ceil(given.length / 100), writes: 0 };
  if (call === 'table.putAll') return { reads: 0, writes: Math.ceil(given.length / 25) };
  return { reads: Number(call === 'table.query'), writes: Number(call === 'table.put' || call === 'table.delete') };
}

function take(drover, counts = () => true) {
  const sizes = drover.calls.splice(0).filter(counts).map(sizeOf);
  return sizes.reduce((sum, { reads, writes }) => ({ reads: sum.reads + reads, writes: sum.writes + writes }), {
    reads: 0,
    writes: 0,
  });
}

it('one event', async () => {
  const rows = [['one taint, to the deleted pod'], ['one node label'], ['one upgrade step: a driver turns ready']];
  for (const size of SIZES) {
    const drover = await syntheticFleet(size, LEAN);
    const measure = async (row, change) => {
      drover.calls.length = 0;
      await change();
      const { reads, writes } = take(drover, ({ fn }) => fn !== 'recount');
      rows[row].push(`${reads} + ${writes}`);
      await drover.wait(11);
    };
    const [first, second] = drover.names;
    await measure(0, () => drover.apply(slice({ node: second, devices: { ...devices, 'gpu-0': [xid()] } })));
    await measure(1, () => drover.patchNode(first, { metadata: { labels: { rack: 'b' } } }));
    await drover.rollOut({ version: 'broken' });
    await drover.wait(25);
    const [name] = drover.cordoned();
    await measure(2, () =>
      drover.apply({ ...drover.driverOn(name), status: { phase: 'Running', containerStatuses: [{ ready: true }] } }),
    );
    expect([drover.isRunning('ml/pretrain-1-0'), drover.state(name)]).toEqual([false, 'upgrade-done']);
    await drover.stop();
    drover.calls.length = 0;
  }
  show('Table reads + writes for one event, recounts apart', ['EVENT', ...SIZES.map((size) => `${size} NODES`)], rows);
});

it('one fault and its repair', async () => {
  const row = [];
  for (const size of SIZES) {
    const fields = { repair: { provider: 'manual', afterSeconds: 0, soakSeconds: 10 } };
    const drover = withRepairs(await syntheticFleet(size, { ...LEAN, policy: fields }));
    const [name] = drover.names;
    const { status } = drover.node(name);
    await drover.report(name, { nodeInfo: { bootID: 'first' } });
    await drover.wait(11);
    drover.calls.length = 0;
    await drover.raise(name, eksXid(48));
    await drover.wait(45);
    expect(drover.cordoned()).toEqual([name]);
    await drover.report(name, { conditions: status.conditions, nodeInfo: { bootID: 'second' } });
    await drover.wait(30);
    expect(drover.cordoned()).toEqual([]);
    const { reads, writes } = take(drover, ({ fn }) => !['recount', 'reconcile'].includes(fn));
    row.push(`${reads} + ${writes}`);
    await drover.stop();
    drover.calls.length = 0;
  }
  show(
    'Table reads + writes for one fault and its repair, recounts apart',
    SIZES.map((size) => `${size} NODES`),
    [row],
  );
});

/** How many function calls each command makes. Unlike its time, that does not depend on what fits the CPU's cache. */
async function callsOf(commands) {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.startPreciseCoverage', { callCount: true });
  const calls = [];
  for (const command of commands) {
    await session.post('Profiler.takePreciseCoverage');
    command();
    const { result } = await session.post('Profiler.takePreciseCoverage');
    calls.push(result.flatMap(({ functions }) => functions).reduce((sum, { ranges }) => sum + ranges[0].count, 0));
  }
  session.disconnect();
  return calls;
}

it('admission with gangs', async () => {
  const admissions = SIZES.map((size) => {
    // Gangs of two and of three nodes in turn, so two for every five nodes.
    const gangOf = (i) => `gang-${2 * Math.floor(i / 5) + Number(i % 5 > 1)}`;
    const objects = namesOf(size).flatMap((name, i) => [
      pluginNode(name),
      driverPod(name, 'a'),
      workload(`member-${i}`, name, { labels: { 'drover/gang': gangOf(i) } }),
    ]);
    const settings = rollout({ upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: '25%' } });
    const all = snapshot([objects, driver({ version: '2' }), revision('a', 1), revision('b', 2)]);
    const view = viewOfDump(all, policy({ rollouts: [settings] }), T0);
    const [count] = admitNodes(view, T0).rollouts;
    expect(count.orders.length).toBeGreaterThan(size / 4 - 3);
    return () => admitNodes(view, T0);
  });
  const times = await sideBySide(admissions, 101);
  const calls = await callsOf(admissions);
  show(
    'One admission, as the median of 101',
    ['NODES', 'GANGS', 'MS', 'RELATIVE', 'FUNCTION CALLS', 'RELATIVE'],
    SIZES.map((size, i) => [
      size,
      size * 0.4,
      times[i].toFixed(1),
      ratio(times[i], times[0]),
      calls[i],
      ratio(calls[i], calls[0]),
    ]),
  );
});

it('a whole rollout', async () => {
  const totals = [];
  for (const size of SIZES) {
    const settings = { upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: '25%' } };
    const drover = await syntheticFleet(size, { ...LEAN, settings });
    let [calls, seconds] = [0, 0];
    await drover.apply(driver({ version: '2' }));
    do {
      await drover.wait(5);
      const { reads, writes } = take(drover);
      [calls, seconds] = [calls + reads + writes, seconds + 5];
    } while ((await drover.status()).phase !== 'up-to-date' && seconds < 3600);
    expect(await drover.status()).toMatchObject({ done: size });
    totals.push([size, calls, seconds]);
    await drover.stop();
  }
  show(
    'A whole rollout at 25% unavailable',
    ['NODES', 'TABLE CALLS', 'SIMULATED S', 'CALLS, RELATIVE'],
    totals.map((row) => [...row, ratio(row[1], totals[0][1])]),
  );
});
