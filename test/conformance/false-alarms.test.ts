// A monitor that lies, and other controllers' marks.
import { describe, expect, it } from 'vitest';
import { resetBreaker } from '../../shared/controllers/controls.ts';
import { releaseFaults, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { eksHealthy, eksXid, pluginNode, sickBay } from '../support/repair-builders.ts';
import { nodeNames } from '../support/rollout-builders.ts';

const ME = { by: 'test' };
const policy = { eviction: { breaker: {} } };
const repair = { provider: 'aws' };

async function sicken(drover, names, xid = 48) {
  for (const name of names) await drover.raise(name, eksXid(xid));
  await drover.wait(90);
}
const trips = (drover) => drover.published('BreakerTripped').length;

describe('the breaker', () => {
  it('trips on faults that get no slot, and stays so when their signals go', async () => {
    const drover = await sickBay({ nodes: 30, repair, policy });
    await sicken(drover, nodeNames(11));
    for (const name of nodeNames(11)) await drover.raise(name, eksHealthy);
    for (const name of drover.cordoned()) await drover.reboot(name);
    await drover.wait(3600);
    expect([trips(drover), drover.cordoned()]).toEqual([1, []]);
    expect(drover.machineCalls().length).toBeLessThanOrEqual(3);
  });

  it.each([
    [30, 10, 0],
    [6, 4, 1],
    [8, 4, 0],
    [3, 3, 0],
  ])('on %i nodes with %i faults at once trips %i times', async (nodes, sick, expected) => {
    const drover = await sickBay({ nodes, repair, policy });
    await sicken(drover, nodeNames(sick));
    expect(trips(drover)).toBe(expected);
  });

  it('counts the faults of observe mode when it ends', async () => {
    const drover = await sickBay({ nodes: 12, repair, policy: { ...policy, mode: 'observe' } });
    await sicken(drover, nodeNames(12));
    await drover.wait(3600);
    expect(trips(drover)).toBe(0);
    await drover.setPolicy({ ...policy, repair });
    await drover.wait(30);
    expect(trips(drover)).toBe(1);
  });

  it('lets the faults that a reset has vouched for be repaired', async () => {
    const drover = await sickBay({ nodes: 6, repair: { maxUnavailable: 6 }, policy });
    await sicken(drover, nodeNames(6));
    expect(drover.cordoned().length).toBeLessThan(4);
    await resetBreaker(drover.runtime.ports, ME);
    await drover.wait(20);
    expect([drover.cordoned().length, trips(drover)]).toEqual([6, 1]);
  });

  it("does not count a person's requests", async () => {
    const drover = await sickBay({ nodes: 12, repair: { maxUnavailable: 12 }, policy });
    for (const name of nodeNames(12)) await requestRepair(drover.runtime.ports, name, { remedy: 'reboot' }, ME);
    await drover.wait(20);
    expect([drover.cordoned().length, trips(drover)]).toEqual([12, 0]);
  });
});

describe('a release of many nodes', () => {
  it('ends a false alarm, so that the reset reboots nothing', async () => {
    const drover = await sickBay({ nodes: 12, policy });
    await sicken(drover, nodeNames(12));
    expect((await releaseFaults(drover.runtime.ports, undefined, ME)).nodes).toEqual(nodeNames(12));
    await resetBreaker(drover.runtime.ports, ME);
    await drover.wait(600);
    expect(drover.cordoned()).toEqual([]);
  });

  it('by code keeps the repair of a node that has another fault', async () => {
    const drover = await sickBay({ nodes: 3, repair: { maxUnavailable: 3 } });
    await sicken(drover, ['node-02', 'node-03'], 79);
    await sicken(drover, ['node-01', 'node-02'], 48);
    expect((await releaseFaults(drover.runtime.ports, 'xid48', ME)).nodes).toEqual(['node-01', 'node-02']);
    await drover.wait(120);
    expect(drover.cordoned()).toEqual(['node-02', 'node-03']);
    await expect(releaseFaults(drover.runtime.ports, 'XID 84', ME)).rejects.toThrow('there are XID 79');
  });

  it('leaves out a machine that is being rebooted', async () => {
    const drover = await sickBay({ repair });
    await sicken(drover, ['node-01']);
    expect(await releaseFaults(drover.runtime.ports, undefined, ME)).toEqual({ nodes: [], inHand: ['node-01'] });
  });
});

describe("another controller's marks", () => {
  const STATE = 'dgxc.nvidia.com/nvsentinel-state';
  const events = { quarantineHealthEvent: '[{"checkName":"SysLogsXIDError"}]' };
  const tainted = (key) => ({ spec: { taints: [{ key, effect: 'NoSchedule' }] } });

  it.each([
    ['an empty list', { annotations: { quarantineHealthEvent: '[]' } }],
    ['an empty list, under a cordon', { cordoned: true, annotations: { quarantineHealthEvent: '[]' } }],
    ['a state label', { labels: { [STATE]: 'remediation-succeeded' } }],
    ['old events', { annotations: events }],
  ])('do not keep a node from its repair: %s', async (_, marks) => {
    const drover = await sickBay({ nodes: [pluginNode('node-01', marks)], repair });
    await sicken(drover, ['node-01']);
    expect(drover.machineCalls()).toHaveLength(1);
  });

  it.each([
    ['NVSentinel', { cordoned: true, labels: { [STATE]: 'draining' } }],
    [
      'NVSentinel',
      { ...tainted('sick'), annotations: { ...events, quarantineHealthEventAppliedTaints: '[{"Key":"sick"}]' } },
    ],
    ['medik8s', tainted('medik8s.io/drain')],
    ['AMD', tainted('amd-gpu-unhealthy')],
    ['exclude-from-remediation', { labels: { 'remediation.medik8s.io/exclude-from-remediation': 'true' } }],
    ['do-not-repair', { annotations: { 'karpenter.sh/do-not-repair': 'true' } }],
  ])('leave the node alone, and a notice names %s', async (name, marks) => {
    const drover = await sickBay({ nodes: [pluginNode('node-01', marks)], repair });
    await sicken(drover, ['node-01']);
    await drover.wait(600);
    expect(drover.repairState()).toBeUndefined();
    expect(drover.published('RepairBlocked').map(({ detail }) => detail.limit)).toEqual([
      expect.stringContaining(name),
    ]);
  });
});
