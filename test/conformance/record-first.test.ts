// No pod is removed until the history says why.
import { expect, it } from 'vitest';
import { loadHistory } from '../../shared/projection/history.ts';
import { job, rule, slice, T0, XID, xid } from '../support/builders.ts';
import { disruptionBudget, fleet, workload } from '../support/rollout-builders.ts';
import { world } from '../support/world.ts';

const started = async ({ table }) =>
  (await loadHistory(table, T0, T0)).filter(({ type }) => type === 'EvictionStarted');
const removals = (drover) => [...drover.callsTo('cluster.deletePod'), ...drover.callsTo('cluster.evictPod')];
const refuseHistory = (drover) =>
  drover.on('table.putAll', (proceed, { args: [items] }) =>
    items[0]?.pk.startsWith('history#') ? Promise.reject(new Error('throttled')) : proceed(),
  );

it('leaves a reason for each pod though every function dies as its deletion lands', async () => {
  const drover = await world({ objects: Array.from({ length: 40 }, (_, i) => job({ name: `job-${i}` })) });
  drover.on('cluster.deletePod', (proceed) => proceed().then(() => drover.clock.sleep(10_000)));
  await drover.apply(rule());
  const gone = removals(drover).map(({ args }) => args[0].uid);
  expect(gone.length).toBeGreaterThan(0);
  expect((await started(drover)).map(({ detail }) => detail.uid)).toEqual(expect.arrayContaining(gone));
});

it('deletes no tainted pod while the history cannot be written', async () => {
  const drover = await world({ objects: job() });
  const mend = refuseHistory(drover);
  await drover.apply(rule());
  await drover.wait(200);
  expect(removals(drover)).toEqual([]);
  mend();
  await drover.wait(150);
  expect([drover.isRunning(), (await started(drover)).map(({ message }) => message)]).toEqual([
    false,
    ['deleting it from node-1: gpu.nvidia.com/xid=79:NoExecute on node-1/gpu-0 (DeviceTaintRule/drain)'],
  ]);
});

it("removes neither a rollout's GPU pod nor its driver while the history cannot be written", async () => {
  const drover = await fleet({ objects: [workload('train', 'node-01')] });
  const mend = refuseHistory(drover);
  await drover.rollOut();
  await drover.wait(200);
  expect(removals(drover)).toEqual([]);
  mend();
  await drover.wait(300);
  expect(new Set((await started(drover)).map(({ detail }) => detail.namespace))).toEqual(
    new Set(['ml', 'gpu-operator']),
  );
});

it('gives the reason once for a pod that a disruption budget holds', async () => {
  const [pod, claim] = job({ metadata: { labels: { app: 'train' } } });
  pod.status.conditions = [{ type: 'Ready', status: 'True' }];
  const objects = [pod, claim, slice({ taints: [xid({ effect: 'NoSchedule' })] }), workload('held', 'node-01')];
  const drover = await fleet({
    objects: [...objects, disruptionBudget('train')],
    policy: { eviction: { escalate: [{ name: 'xid', key: XID, afterSeconds: 0 }] } },
  });
  await drover.rollOutInto(disruptionBudget('held'));
  await drover.wait(200);
  expect(removals(drover).length).toBeGreaterThan(20);
  expect((await started(drover)).map(({ object }) => object)).toEqual(['pod/ml/train', 'pod/ml/held']);
});
