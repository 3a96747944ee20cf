// What a scrape says of nodes and rollouts that wait.
import { expect, it } from 'vitest';
import { measureForOnCall } from '../../shared/controllers/gauges.ts';
import { releaseNode } from '../../shared/controllers/repair/commands.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { kernelFleet, OLD_KERNEL } from '../support/kernel-fleet.ts';
import { eksXid, sickBay } from '../support/repair-builders.ts';

/** The labels of each series that is not 0. */
async function scraped({ table, clock }, wanted = 'drover_node_state') {
  const series = [];
  const record = (name, value, labels) => name === wanted && value && series.push(labels);
  await measureForOnCall({ table, clock, metrics: { record } }, await loadControls(table));
  return series;
}

it.each([
  ['a manual reboot', {}, { state: 'held', blocker: 'awaits-person', waits_for: 'person' }],
  ["the provider's reboot", { repair: { provider: 'aws' } }, { state: 'rebooting', waits_for: 'drover' }],
  ['observe mode', { policy: { mode: 'observe' } }, { state: 'pending', waits_for: 'policy' }],
  ['a repair block', { repair: null }, { state: 'faulty', source: '', waits_for: 'policy' }],
])('a sick node has one series under %s, and none once it is released', async (_, settings, labels) => {
  const drover = await sickBay({ nodes: 3, ...settings });
  await drover.raise('node-01', eksXid(79));
  await drover.wait(180);
  expect(await scraped(drover)).toMatchObject([{ node: 'node-01', code: 'XID 79', ...labels }]);
  await releaseNode(drover.runtime.ports, 'node-01', { by: 'ann' });
  await drover.wait(30);
  expect(await scraped(drover)).toEqual([]);
  expect(drover.measured('drover_node_state')).toEqual([]);
});

it.each([
  ['a hold', { action: 'hold', provider: undefined }, 'awaits-release'],
  ['a manual reboot', { provider: 'manual' }, 'awaits-person'],
  ['a reboot that changes nothing', {}, 'still-out-of-date'],
])('in a rollout, %s waits for a person, and a node in the queue has no series', async (_, nodes, blocker) => {
  const drover = await kernelFleet({ nodes: 3, boots: () => OLD_KERNEL });
  await drover.start({ nodes, budget: 1 });
  await drover.minutes(40);
  expect(await scraped(drover)).toMatchObject([{ source: 'kernel', blocker, waits_for: 'person' }]);
  const phase = blocker === 'still-out-of-date' ? 'halted' : 'in-progress';
  expect(await scraped(drover, 'drover_rollout_phase')).toMatchObject([{ rollout: 'kernel', phase }]);
});
