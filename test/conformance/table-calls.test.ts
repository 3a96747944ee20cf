// What saves table calls must never show a handler an older cluster.
import { expect, it } from 'vitest';
import { loadViewOfRollouts } from '../../shared/controllers/load-view.ts';
import { batchingGets } from '../../shared/projection/table.ts';
import { anyTaint, job, rule, slice, xid } from '../support/builders.ts';
import { disruptionBudget, driver, fleet, workload } from '../support/rollout-builders.ts';
import { world } from '../support/world.ts';

const catalogReads = (drover) => drover.callsTo('table.query').filter(({ args }) => args[0].startsWith('by:catalog'));

it('reads the DaemonSets again only when one has changed', async () => {
  const drover = await fleet();
  drover.calls.length = 0;
  await drover.patchNode('node-01', { metadata: { labels: { rack: 'b' } } });
  expect(catalogReads(drover)).toEqual([]);
  await drover.apply(driver({ version: '2' }));
  const { snapshot } = await loadViewOfRollouts(drover.table);
  expect([catalogReads(drover).length > 0, snapshot.ControllerRevision.length]).toEqual([true, 2]);
});

it('makes one call of the gets that are asked for side by side, and another of a later one', async () => {
  const calls = [];
  const table = batchingGets({ get: async (keys) => calls.push(keys.length) && keys.map(({ sk }) => sk) });
  const get = (...names) => table.get(names.map((sk) => ({ pk: 'p', sk })));
  expect(await Promise.all([get('a', 'b'), get(), get('c')])).toEqual([['a', 'b'], [], ['c']]);
  expect([await get('d'), calls]).toEqual([['d'], [3, 1]]);
});

it('stores only the first causes of an eviction, and still evicts when those have gone', async () => {
  const rules = Array.from({ length: 20 }, (_, i) => rule({ name: `rule-${10 + i}`, taint: xid() }));
  const drover = await world({ objects: [slice(), job({ tolerations: [anyTaint({ seconds: 300 })] }), rules] });
  expect((await drover.records())[0].causes).toHaveLength(8);
  await drover.remove(rules.slice(0, 19));
  await drover.wait(301);
  expect(drover.isRunning()).toBe(false);
});

it('leaves a node that has been stalled for hours to reconcile', async () => {
  const drover = await fleet({ objects: [workload('serve', 'node-01')] });
  await drover.rollOutInto(disruptionBudget('serve'));
  await drover.wait(3 * 3600);
  drover.calls.length = 0;
  await drover.wait(600);
  // Five runs, and in one of them the node's shard may have its turn.
  expect([5, 6]).toContain(drover.callsTo('cluster.evictPod').length);
});
