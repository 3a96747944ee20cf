// The digest that spares heartbeats their reads must never hide a change.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { loadKind } from '../../shared/projection/objects.ts';
import { gpuNode, nodeNames } from '../support/rollout-builders.ts';
import { world } from '../support/world.ts';

const NAMES = nodeNames(30);
const settled = async () => {
  const drover = await world({ objects: NAMES.map((name) => gpuNode(name, { labels: { rack: 'a' } })) });
  await drover.wait(70);
  return drover;
};

let beats = 0;
/** A heartbeat from each node, with a new label if one is given. */
function report(drover, names, rack) {
  return drover.apply(
    names.map((name) => {
      const node = drover.cluster.find('Node', { name });
      node.status.conditions[0].lastHeartbeatTime = new Date(++beats * 1000).toISOString();
      if (rack) node.metadata.labels.rack = rack;
      return node;
    }),
  );
}

const storedRacks = async ({ table }) =>
  Object.fromEntries((await loadKind(table, 'Node')).map(({ name, labels }) => [name, labels.rack]));
const liveRacks = ({ cluster }) =>
  Object.fromEntries(cluster.all('Node').map(({ metadata }) => [metadata.name, metadata.labels.rack]));
const nodeReads = (drover) =>
  drover
    .callsTo('table.get')
    .flatMap(({ fn, args: [keys] }) => (fn === 'watch' ? keys : []))
    .flatMap(({ pk, sk }) => (pk.startsWith('Node#') ? sk : []));

it('reads no Node for a heartbeat in a later invocation, but for one that has changed since the digest', async () => {
  const drover = await settled();
  await report(drover, [NAMES[3]], 'b');
  await drover.wait(60);
  drover.calls.length = 0;
  await report(drover, NAMES);
  expect(nodeReads(drover)).toEqual([NAMES[3]]);
});

it('stores every change, there and back, through restarts and writes that fail before or after they land', async () => {
  const step = fc.record({
    names: fc.oneof(fc.subarray(NAMES.slice(0, 3)), fc.constant(NAMES)),
    rack: fc.constantFrom('a', 'b', undefined),
    trouble: fc.constantFrom('none', 'none', 'restart', 'refused', 'unanswered'),
    wait: fc.constantFrom(0, 1, 50),
  });
  const drover = await settled();
  for (const { names, rack, trouble, wait } of fc.sample(step, { seed: 1, numRuns: 80 })) {
    const mend = drover.on('table.put', async (proceed, { args: [{ pk }] }) => {
      if (!pk.startsWith('Node#') || trouble === 'none' || trouble === 'restart') return proceed();
      if (trouble === 'unanswered') await proceed();
      throw new Error('the table did not answer');
    });
    if (trouble === 'restart') await drover.stop();
    await report(drover, names, rack);
    mend();
    if (trouble === 'restart') await drover.restart();
    await drover.wait(wait);
    if (wait === 50) expect(await storedRacks(drover)).toEqual(liveRacks(drover));
  }
});

it("does not take a listing's older copy for what is stored", async () => {
  const drover = await settled();
  const mend = drover.on('cluster.list', async (proceed, { args: [kind, { limit }] }) => {
    const page = await proceed();
    if (kind === 'Node' && limit > 1) {
      mend();
      const node = drover.cluster.find('Node', { name: NAMES[0] });
      node.metadata.labels.rack = 'b';
      drover.cluster.apply(node);
      await drover.clock.sleep(1000);
    }
    return page;
  });
  await drover.wait(3700);
  expect((await storedRacks(drover))[NAMES[0]]).toBe('b');
  await report(drover, [NAMES[0]], 'a');
  expect(await storedRacks(drover)).toEqual(liveRacks(drover));
});
