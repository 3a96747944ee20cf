// A dump and the table give the same answers.
import { expect, it } from 'vitest';
import { loadWholeView } from '../../shared/controllers/load-view.ts';
import { planEvictions } from '../../shared/engine/disruption/judge.ts';
import { planPools } from '../../shared/engine/pools/plan.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { plannedPicture } from '../../shared/engine/preview/plan.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import { loadPoolCounts } from '../../shared/projection/fleet-totals.ts';
import { job, slice, snapshot, XID, xid } from '../support/builders.ts';
import { driver, fleet, gpuNode, rollout } from '../support/rollout-builders.ts';
import { policy, world } from '../support/world.ts';

const dumpOf = ({ cluster, clock }, fields) =>
  viewOfDump(snapshot(KINDS.map((kind) => cluster.all(kind))), policy(fields), clock.now());

it.each([
  ['switched off', [rollout({ upgradePolicy: { autoUpgrade: false } })]],
  ['removed', []],
])('spares a pod under the cordon that a rollout left when it was %s', async (_, rollouts) => {
  const fields = { rollouts, eviction: { escalate: [{ name: 'xid', key: XID, afterSeconds: 0 }] } };
  const drover = await fleet();
  await drover.rollOut({ version: 'broken' });
  await drover.wait(30);
  await drover.setPolicy(fields);
  await drover.apply(job({ node: 'node-01' }), slice({ node: 'node-01', taints: [xid({ effect: 'NoSchedule' })] }));
  await drover.wait(200);
  expect([drover.state(), drover.cordoned(), drover.isRunning()]).toEqual([undefined, ['node-01'], true]);
  expect(planEvictions(dumpOf(drover, fields), drover.clock.now())).toEqual([]);
});

it('admits no second node when the policy renames a rollout, before or after the handlers have heard', async () => {
  const renamed = { rollouts: [rollout({ name: 'renamed' })] };
  const drover = await fleet({ nodes: 3 });
  await drover.rollOut();
  const planned = () => plannedPicture(dumpOf(drover, renamed), drover.clock.now()).rollouts;
  expect(planned()).toMatchObject([{ admit: [], inProgress: 1, pending: 2 }]);
  await drover.setPolicy(renamed);
  await drover.wait(10);
  expect([planned(), drover.cordoned()]).toMatchObject([[{ admit: [], inProgress: 1, pending: 2 }], ['node-01']]);
});

it('finds the same shortage of a fresh node in the count, the report and a dump', async () => {
  const node = gpuNode('a', { labels: { 'eks.amazonaws.com/nodegroup': 'gpu' } });
  node.status.capacity = node.status.allocatable = { cpu: '4' };
  const hog = driver({ spec: { containers: [{ name: 'hog', resources: { requests: { cpu: '8' } } }] } });
  const drover = await world({ objects: [node, hog] });
  await drover.wait(250);
  const shortages = [{ resource: 'cpu', needed: '8', allocatable: '4' }];
  expect(await loadPoolCounts(drover.table)).toMatchObject([{ shortages }]);
  for (const view of [await loadWholeView(drover.table), dumpOf(drover)])
    expect(planPools(view, drover.clock.now())).toMatchObject([{ freshNode: { shortages, usable: { cpu: '0' } } }]);
});

it.each(['firmware/bmc 2026-01-01T02:00:00.000Z', 'by hand, ask Ada'])(
  "does not take the cordon marked %j for a rollout's",
  async (mark) => {
    const annotations = { 'upgrade.drover/cordon': mark };
    const drover = await fleet({ nodes: [gpuNode('node-01', { cordoned: true, annotations })] });
    await drover.rollOut();
    await drover.wait(300);
    expect([drover.versions(), drover.cordoned(), drover.node().metadata.annotations]).toEqual([
      ['2'],
      ['node-01'],
      annotations,
    ]);
  },
);
