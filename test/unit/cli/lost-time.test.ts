import { describe, expect, it } from 'vitest';
import { loadSummary, loadUnderWay } from '../../../cli/insight/summary/load.ts';
import { summarize } from '../../../cli/insight/summary/summary.ts';
import { memoryTable } from '../../../cli/local/table/memory.ts';
import { requestRepair } from '../../../shared/controllers/repair/commands.ts';
import { days, formatTime, hours, minutes, seconds } from '../../../shared/model/time.ts';
import { appendHistory, readHistory } from '../../../shared/projection/history.ts';
import { shortGangs } from '../../../shared/projection/short-gangs.ts';
import { gangFleet, gangPods, jobPods } from '../../support/gang-builders.ts';
import { eksXid, sickBay } from '../../support/repair-builders.ts';

const summaryOf = ({ table, clock }, length = days(1)) =>
  loadSummary(table, { since: clock.now() - length, until: clock.now() });
const gpuHours = (gpus, ms) => expect.closeTo((gpus * ms) / hours(1), 1);

/** A confirmed fault on node-01, which stays held from the drain on, as nobody reboots it. */
async function withFault(objects, options) {
  const drover = await sickBay({ nodes: 4, objects, ...options });
  await drover.raise('node-01', eksXid(48));
  await drover.wait(60);
  return drover;
}

/** Starts another pod of the gang `train`. */
const replace = (drover, node) => drover.apply(...gangPods('train', [node]));
const podsOf = ({ cluster }) => cluster.all('Pod');

describe('the GPU-hours lost', () => {
  it('are only the idle ones of a cordoned node whose job runs on', async () => {
    const drover = await sickBay({ objects: jobPods('train', [1], { gpus: 6 }) });
    await requestRepair(
      drover.runtime.ports,
      'node-01',
      { remedy: 'reboot', before: drover.clock.now() + hours(9) },
      { by: 'ada' },
    );
    await drover.wait(300);
    await drover.raise('node-01', eksXid(63));
    await drover.wait(60 + 1800);
    expect(drover.cordoned()).toEqual(['node-01']);
    expect(await summaryOf(drover)).toMatchObject({
      lost: { faults: { gpuHours: gpuHours(2, minutes(30)) }, requests: { gpuHours: gpuHours(2, minutes(6)) } },
      repairs: 1,
    });

    await drover.cluster.deletePod(podsOf(drover)[0].metadata);
    await drover.wait(900);
    expect((await summaryOf(drover)).lost.faults.gpuHours).toEqual(gpuHours(1, 2 * minutes(30) + 8 * minutes(15)));
  });

  it("are all of a gang's while it is short of a pod, and each GPU counts once", async () => {
    const drover = await withFault(gangPods('train', [1, 2, 3]));
    await drover.wait(900);
    expect((await summaryOf(drover)).lost.faults.gpuHours).toEqual(gpuHours(24, minutes(15)));

    await replace(drover, 4);
    await drover.wait(900);
    expect((await summaryOf(drover)).lost.faults.gpuHours).toEqual(gpuHours(24 + 8, minutes(15)));
    expect(await shortGangs.list(drover.table)).toEqual([]);
  });

  it('are not those of the other pods of a Job that is no gang', async () => {
    const drover = await withFault(jobPods('sweep', [1, 2, 3]));
    await drover.wait(900);
    expect((await summaryOf(drover)).lost.faults.gpuHours).toEqual(gpuHours(8, minutes(15)));
  });

  it('end for a gang when its last pod has gone for good', async () => {
    const drover = await withFault(gangPods('train', [1, 2]));
    await drover.wait(600);
    for (const { metadata } of podsOf(drover)) await drover.cluster.deletePod(metadata);
    await drover.wait(1200);
    expect((await summaryOf(drover)).lost.faults.gpuHours).toEqual(gpuHours(8, minutes(30) + seconds(610)));
    expect(await shortGangs.list(drover.table)).toEqual([]);
  });

  it('go to the rollout that took a gang', async () => {
    const drover = await gangFleet({ nodes: 2, objects: gangPods('train', [1, 2]) });
    await drover.rollOut();
    await drover.wait(600);
    const { faults, rollouts } = (await summaryOf(drover)).lost;
    expect([faults.gpuHours, rollouts.gpuHours]).toEqual([0, gpuHours(16, minutes(10))]);
  });
});

it("a person's requests are no faults, and no failures", async () => {
  const drover = await sickBay({ objects: jobPods('train', [1]), repair: { soakSeconds: 0 } });
  for (const _ of [1, 2]) {
    await requestRepair(drover.runtime.ports, 'node-01', { remedy: 'reboot' }, { by: 'ada' });
    await drover.wait(450);
    await drover.reboot();
    await drover.wait(120);
  }
  expect(await summaryOf(drover)).toMatchObject({
    faults: [],
    sickNodes: [],
    faultToEviction: undefined,
    faultToReturn: undefined,
    workloads: [{ pods: 1, byFaults: 0 }],
    lost: { faults: { gpuHours: 0 }, requests: { gpuHours: gpuHours(8, minutes(15)) } },
    repairs: 2,
    reboots: 2,
  });
});

describe('the summary of a short span', () => {
  it('agrees with the whole history wherever the span begins, though it reads none before', async () => {
    const drover = await withFault(gangPods('train', [1, 2]), { repair: { maxUnavailable: 1 } });
    await drover.raise('node-03', eksXid(48));
    const steps = [() => {}, () => replace(drover, 4), () => drover.reboot(), () => {}];
    for (const step of steps) {
      await step();
      await drover.wait(400);
      const [history, until] = [await drover.history(), drover.clock.now()];
      for (const length of [100, 350, 500, 900].map(seconds)) {
        const whole = summarize(history, { since: until - length, until }, await loadUnderWay(drover.table, until));
        expect(await summaryOf(drover, length)).toEqual(whole);
      }
    }
    expect(await summaryOf(drover)).toMatchObject({ repairs: 2, waitedForSlot: { repairs: 1 } });
  });
});

const T0 = Date.parse('2026-03-02T00:00:00Z');
const repair = (at, type, detail) => ({ at: T0 + at, type, detail: { node: 'a', accelerators: 8, ...detail } });

describe("an earlier release's history", () => {
  const history = [
    repair(0, 'RepairStarted', { from: 'pending', to: 'waiting' }),
    repair(hours(5), 'RepairHeld', { from: 'waiting', to: 'held' }),
    repair(hours(6), 'RepairChanged', { from: 'held', to: 'validating' }),
    repair(hours(7), 'RepairHeld', { from: 'validating', to: 'held' }),
    repair(hours(8), 'RepairChanged', { from: 'held', to: 'validating' }),
    repair(hours(9), 'RepairFinished', { outcome: 'repaired' }),
  ];

  it('loses nothing while a node waits for its job, and shows reboots without its words', () =>
    expect(summarize(history, { since: T0, until: T0 + days(1) })).toMatchObject({
      lost: { faults: { nodeHours: 9, gpuHours: 8 * 4 } },
      reboots: 1,
    }));
});

describe('a long history', () => {
  /** One node fails and is repaired every 10 minutes. Counts the items that are read. */
  async function longTable(repairs) {
    const table = memoryTable();
    for (let i = 0; i < repairs; i++) {
      const at = i * minutes(10);
      const startedAt = formatTime(T0 + at);
      for (const entry of [
        repair(at, 'FaultDetected', { code: 'XID 48', remedy: 'reboot' }),
        repair(at, 'RepairStarted', { from: 'pending', to: 'rebooting', startedAt }),
        repair(at + minutes(6), 'RepairFinished', { outcome: 'repaired', startedAt }),
      ])
        await appendHistory(table, [entry], entry.at + (i % 7) * seconds(5), 90);
    }
    const counting = { ...table, read: 0 };
    counting.query = async (...args) => {
      const items = await table.query(...args);
      counting.read += items.length;
      return items;
    };
    return { table: counting, until: T0 + repairs * minutes(10) };
  }

  it('is read only as far back as the span', async () => {
    const { table, until } = await longTable(3000);
    const summary = await loadSummary(table, { since: until - hours(1), until });
    expect(summary).toMatchObject({ firstEntry: T0, repairs: 6, lost: { faults: { gpuHours: 4.8 } } });
    expect(table.read).toBeLessThan(100);
  });

  it('is summed whole from small pages in order, and only the latest of a node is kept', async () => {
    const { table, until } = await longTable(3000);
    const pages = [];
    for await (const page of readHistory(table, 0, until)) pages.push(page.map(({ at }) => at));
    expect(pages.flat()).toEqual(pages.flat().toSorted((a, b) => a - b));
    expect(Math.max(...pages.map(({ length }) => length))).toBeLessThan(1100);

    const { sickNodes, lost } = await loadSummary(table, { since: T0, until });
    expect([lost.faults.gpuHours, sickNodes[0].failures]).toEqual([2400, 3000]);
    expect([sickNodes[0].faults.length, sickNodes[0].timeline.length]).toEqual([100, 200]);
  });
});
