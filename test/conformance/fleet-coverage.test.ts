import { describe, expect, it } from 'vitest';
import { coverageRecords, loadPoolCounts } from '../../shared/projection/fleet-totals.ts';
import { agentPod, agentSet, groupNode, READY } from '../support/fleet-builders.ts';
import { world } from '../support/world.ts';

const AGENT = agentSet();
const HEALTHY = [groupNode(), AGENT, agentPod(AGENT)];

const news = (w, type) => w.published(type).map(({ detail }) => detail.message);
const isFleetItem = ({ pk }) => /^(fleet-row|coverage)/.test(pk);
const withConditions = (...conditions) => groupNode('node-1', { status: { conditions: [...READY, ...conditions] } });

async function settled(objects, more) {
  const w = await world({ objects, ...more });
  await w.wait(10);
  return w;
}

describe('coverage', () => {
  it('is no news in a healthy cluster, and costs no write while nothing changes', async () => {
    const w = await settled(HEALTHY);
    expect(await coverageRecords.load(w.table)).toEqual([
      { namespace: 'ops', name: 'agent', shouldRun: 1, gaps: [], misscheduled: [] },
    ]);
    const seen = w.calls.length;
    await w.wait(600);
    const written = w.calls.slice(seen).filter(({ call }) => call === 'table.put');
    expect(written.filter(({ args: [item] }) => isFleetItem(item) || item.pk === 'fleet')).toEqual([]);
    expect(['CoverageChanged', 'PoolDriftChanged', 'TemplateFitChanged'].flatMap((type) => news(w, type))).toEqual([]);
  });

  it('tells of a gap once it has outlasted the grace, and again when it closes', async () => {
    const w = await settled(HEALTHY);
    await w.apply(groupNode('node-2'));
    await w.wait(59);
    expect(news(w, 'CoverageChanged')).toEqual([]);
    await w.wait(10);
    expect(news(w, 'CoverageChanged')).toEqual(['is missing from 1 of 2 nodes: node-2']);
    expect(w.measured('drover_coverage_gaps').at(-1)).toBe(1);
    await w.wait(300);
    await w.apply(agentPod(AGENT, 'node-2'));
    await w.wait(5);
    expect(news(w, 'CoverageChanged').slice(1)).toEqual(['is no longer missing from node-2']);
  });

  it('says nothing of a pod that is replaced within the grace', async () => {
    const w = await settled(HEALTHY);
    await w.remove(agentPod(AGENT));
    await w.wait(30);
    await w.apply(agentPod(AGENT));
    await w.wait(200);
    expect(news(w, 'CoverageChanged')).toEqual([]);
  });

  it("follows a node's labels and taints, and a DaemonSet's selector", async () => {
    const w = await settled(HEALTHY);
    const after = async (change) => {
      await w.apply(change);
      await w.wait(10);
      return (await coverageRecords.load(w.table))[0];
    };
    const out = { shouldRun: 0, misscheduled: ['node-1'] };
    expect(await after(agentSet('agent', { nodeSelector: { gpu: 'yes' } }))).toMatchObject(out);
    const labels = { gpu: 'yes' };
    expect(await after(groupNode('node-1', { labels }))).toMatchObject({ shouldRun: 1, misscheduled: [] });
    expect(
      await after(groupNode('node-1', { labels, spec: { taints: [{ key: 'a', effect: 'NoSchedule' }] } })),
    ).toMatchObject(out);
  });

  it('has one event for a condition that leaves True, and none for a heartbeat or for Unknown (kubernetes#45628)', async () => {
    const pressure = (status, time) => ({
      type: 'DiskPressure',
      status,
      lastTransitionTime: time,
      lastHeartbeatTime: time,
    });
    const w = await settled([withConditions(pressure('True', '2026-01-01T02:00:00Z'))]);
    await w.apply(withConditions(pressure('False', '2026-01-01T03:00:10Z')));
    await w.wait(10);
    expect(w.published('NodeStateChanged')).toHaveLength(1);

    const seen = w.calls.length;
    await w.apply(
      withConditions({ ...pressure('False', '2026-01-01T03:00:10Z'), lastHeartbeatTime: '2026-01-01T03:00:20Z' }),
    );
    await w.apply(withConditions(pressure('Unknown', '2026-01-01T03:00:20Z')));
    expect(w.calls.slice(seen).filter(({ call }) => /^(table\.put|bus\.)/.test(call))).toEqual([]);
  });

  it.each([
    ['with events', () => {}],
    ['when every event is lost', (w) => w.on('bus.publish', async () => {})],
  ])('leaves nothing of a node, a pool or a DaemonSet that has gone, %s', async (_, disturb) => {
    const w = await settled([groupNode(), agentSet('big', { cpu: 9 })]);
    await w.wait(120);
    disturb(w);
    await w.remove(groupNode(), agentSet('big'));
    await w.wait(36 * 60);
    const left = w.table.dump().filter((item) => isFleetItem(item) || item.pk === 'fleet');
    expect(left.map(({ data }) => data)).toEqual([[]]);
  });

  it('ends with the newer row when a slower handler writes from older inputs', async () => {
    const w = await settled([groupNode(), agentSet('agent', { nodeSelector: { gpu: 'yes' } })]);
    const unhook = w.on('table.put', async (proceed, { args: [item] }) => {
      if (!item.pk.startsWith('fleet-row')) return proceed();
      unhook();
      await w.clock.sleep(2000);
      return proceed();
    });
    await w.apply(groupNode('node-1', { labels: { gpu: 'yes' } }));
    await w.apply(groupNode());
    await w.wait(15);
    expect(await coverageRecords.load(w.table)).toMatchObject([{ shouldRun: 0 }]);
  });

  it("makes as many table calls for a node's event among 200 nodes as among 2", async () => {
    const cost = async (count) => {
      const w = await settled([AGENT, Array.from({ length: count }, (_, i) => groupNode(`node-${i}`))]);
      const seen = w.calls.length;
      await w.apply(groupNode('node-1', { labels: { 'eks.amazonaws.com/nodegroup': 'other' } }));
      const calls = w.calls.slice(seen).filter(({ fn, call }) => /label/i.test(fn) && call.startsWith('table.'));
      return calls.map(({ call, args }) => [call, args[0].length]).sort();
    };
    const few = await cost(2);
    expect(few).not.toEqual([]);
    expect(await cost(200)).toEqual(few);
  });
});

describe("a DaemonSet's change", () => {
  it("is told of when a pool's template no longer fits, and when it fits again", async () => {
    const roomy = groupNode('big', {
      labels: { 'eks.amazonaws.com/nodegroup': 'big' },
      status: { allocatable: { cpu: '64' } },
    });
    const w = await settled([HEALTHY, roomy]);
    await w.apply(agentSet('agent', { cpu: '5' }));
    await w.apply(agentSet('agent', { cpu: '6' }));
    expect((await loadPoolCounts(w.table)).map(({ shortages }) => shortages)).toEqual([
      [],
      [{ resource: 'cpu', needed: '6', allocatable: '4' }],
    ]);
    await w.apply(AGENT);
    expect(w.published('TemplateFitChanged').map(({ detail }) => [detail.object, detail.message])).toEqual([
      ['nodegroup/gpu', 'DaemonSets need more than a fresh node has: cpu 5 of 4, after a change to ops/agent'],
      ['nodegroup/gpu', 'DaemonSets fit on a fresh node again, after a change to ops/agent'],
    ]);
  });
});
