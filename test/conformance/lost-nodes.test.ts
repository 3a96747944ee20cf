import { describe, expect, it } from 'vitest';
import { batchJob, gangPods } from '../support/gang-builders.ts';
import { eksXid, gpus, pluginNode, READY, sickBay } from '../support/repair-builders.ts';
import { workload } from '../support/rollout-builders.ts';

const DOWN = { conditions: [{ type: 'Ready', status: 'Unknown' }] };

describe('a node that is not Ready', () => {
  it.each([
    [{}, 300],
    [{ NotReady: { afterSeconds: 60 } }, 60],
  ])('with the codes %j is shown after %i s, and left alone', async (codes, wait) => {
    const drover = await sickBay({ repair: { provider: 'aws', codes } });
    await drover.report('node-01', DOWN);
    await drover.wait(wait - 1);
    expect(await drover.codes()).toEqual([]);
    await drover.wait(2);
    expect(await drover.codes()).toEqual(['NotReady: none']);
    await drover.wait(3600);
    expect(drover.clusterWrites()).toEqual([]);
    await drover.raise('node-01');
    expect(await drover.codes()).toEqual([]);
  });

  it.each(['manual', 'aws'])(
    'is not called drained while a pod is stuck on it, with the provider %s',
    async (provider) => {
      const repair = { provider, codes: { NotReady: { remedy: 'reboot' } } };
      const objects = [batchJob('train'), gangPods('train', [1])];
      const drover = await sickBay({ repair, objects, podsStop: false });
      await drover.report('node-01', DOWN);
      await drover.wait(330);
      const said = (await drover.history()).map(({ message }) => message).join('\n');
      expect(said).toContain('pod ml/train-1 is stuck terminating, and job/ml/train waits for it');
      expect([said.includes('drained'), drover.callsTo('cluster.deletePod')]).toEqual([false, []]);
    },
  );

  it('has no further fault while Drover reboots it', async () => {
    const drover = await sickBay({ repair: { provider: 'aws' } });
    await drover.raise('node-01', eksXid(48));
    await drover.wait(90);
    await drover.report('node-01', { conditions: [...DOWN.conditions, eksXid(48)] });
    await drover.wait(600);
    expect(await drover.codes()).toEqual(['XID 48: reboot']);
  });
});

describe.each(['vpc.amazonaws.com/efa', 'rdma/ib'])('a lost %s', (resource) => {
  const offering = (allocatable, capacity = 4) => ({
    capacity: { ...gpus(8).capacity, [resource]: `${capacity}` },
    allocatable: { ...gpus(8).allocatable, [resource]: `${allocatable}` },
  });
  const container = {
    name: 'main',
    image: 'trainer:1',
    resources: { limits: { 'nvidia.com/gpu': '8', [resource]: '4' } },
  };
  const withDevices = (count = 4) =>
    sickBay({
      nodes: [pluginNode('node-01', { status: offering(count, count) })],
      objects: [workload('train', 'node-01', { spec: { containers: [container] } })],
      repair: { provider: 'aws' },
    });

  it('is a fault that no XID explains, and the node returns only with all of them', async () => {
    const drover = await withDevices();
    await drover.report('node-01', { ...offering(3), conditions: [READY, eksXid(63)] });
    await drover.wait(120);
    expect(await drover.faults()).toContainEqual(
      expect.objectContaining({ code: 'DevicesMissing', detail: `3 of 4 ${resource} allocatable` }),
    );
    expect(drover.machineCalls()).toHaveLength(1);
    await drover.reboot('node-01', offering(0, 0));
    await drover.wait(600);
    expect(await drover.repair()).toMatchObject({ reason: `0 of 4 ${resource} are allocatable` });
    await drover.report('node-01', offering(4));
    await drover.wait(900);
    expect(drover.cordoned()).toEqual([]);
  });

  it('is no fault while the plugin restarts, and is one if none comes back', async () => {
    const drover = await withDevices();
    await drover.report('node-01', offering(0));
    await drover.wait(350);
    expect(await drover.codes()).toEqual([]);
    await drover.wait(20);
    expect(await drover.codes()).toEqual(['DevicesMissing: reboot']);
  });

  it('is no fault when the plugin is set to fewer shares', async () => {
    const drover = await withDevices(1000);
    await drover.report('node-01', offering(63, 63));
    await drover.wait(600);
    expect(await drover.codes()).toEqual([]);
  });
});
