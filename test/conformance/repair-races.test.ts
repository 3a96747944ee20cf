// What may come between the steps of a repair, each in its smallest form.
import { expect, it } from 'vitest';
import { pause, resume } from '../../shared/controllers/controls.ts';
import { releaseNode, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { MachineRefusal } from '../../shared/model/ports.ts';
import { days, seconds } from '../../shared/model/time.ts';
import { machineRecords, nodeRows } from '../../shared/projection/operations.ts';
import { eksFault, eksHealthy, eksXid, READY, sickBay } from '../support/repair-builders.ts';

const ME = { by: 'test' };
const AWS = { provider: 'aws' };

/** A node whose fault is confirmed, and which is drained. */
async function sick(repair, condition = eksXid(48), prepare = () => {}) {
  const drover = await sickBay({ repair });
  prepare(drover);
  await drover.raise('node-01', condition);
  await drover.wait(61);
  return drover;
}

const memoryOf = async (drover) => (await machineRecords.read(drover.table, drover.node().spec.providerID)).data;
const callsOf = (drover) => drover.machineCalls().map((call) => call.split(' ')[0]);

it('keeps a confirmed fault that its monitor then calls harmless, but not one that the policy does', async () => {
  const xid154 = (need) => eksFault('NvidiaXID154Error', `XID-154 action changed to ${need}`);
  const drover = await sick({}, xid154('0x1 (GPU Reset Required)'));
  await drover.raise('node-01', xid154('0x0 (None)'));
  await drover.wait(130);
  expect([drover.cordoned(), await drover.codes()]).toEqual([['node-01'], ['XID 154: reboot']]);
  await drover.setPolicy({ repair: { xids: { 154: 'none' } } });
  await drover.wait(10);
  expect([drover.cordoned(), await drover.codes()]).toEqual([[], ['XID 154: none']]);
});

it('gives back no sick node because repair was switched off and on', async () => {
  const drover = await sick({});
  await drover.raise('node-01', eksHealthy);
  await drover.setPolicy({});
  await drover.wait(10);
  await drover.setPolicy({ repair: {} });
  await drover.wait(130);
  expect([drover.cordoned(), drover.repairState()]).toEqual([['node-01'], 'held']);
});

it('does not return a node that reboots while its instance is being terminated', async () => {
  const drover = await sick({ ...AWS, replace: true }, eksXid(79));
  await drover.reboot();
  await drover.wait(600);
  expect([callsOf(drover), drover.repairState()]).toEqual([['terminate'], 'replacing']);
});

it('does not return a node whose late reboot ends while it is being terminated for not coming back', async () => {
  const drover = await sickBay({ repair: { ...AWS, replace: true, rebootTimeoutSeconds: 60 } });
  await requestRepair(drover.runtime.ports, 'node-01', { remedy: 'reboot' }, ME);
  await drover.wait(20);
  await drover.report('node-01', { conditions: [{ type: 'Ready', status: 'Unknown' }] });
  await drover.wait(90);
  await drover.reboot();
  await drover.wait(600);
  expect([callsOf(drover), drover.repairState()]).toEqual([['reboot', 'terminate'], 'replacing']);
});

it('counts a reboot that forestalls a replacement as a reboot', async () => {
  const throttle = (drover) => drover.on('machines.terminate', () => Promise.reject(new MachineRefusal('slow', true)));
  const drover = await sick({ ...AWS, replace: true }, eksXid(79), throttle);
  await drover.reboot();
  expect(await memoryOf(drover)).toMatchObject({ reboots: [{ codes: ['XID 79'] }], replacements: [] });
});

it("counts a person's reboot after which the fault is back at once", async () => {
  const drover = await sick({ afterSeconds: 0, reboots: { max: 1 } });
  await drover.reboot('node-01', { conditions: [READY, eksXid(95)] });
  await drover.wait(10);
  expect((await drover.repair()).reason).toContain('rebooted once');
});

it('does not count a reboot that was called off at the last moment', async () => {
  const drover = await sick({ ...AWS, replace: true }, eksXid(119), (made) => {
    const off = made.on('table.putAll', (proceed, { args }) => {
      if (!JSON.stringify(args).includes('RemedyStarted')) return proceed();
      off();
      const mend = made.on('cluster.patch', () => Promise.reject(new Error('the server is busy')));
      void made.clock.sleep(seconds(10)).then(mend);
      made.cluster.apply({ ...made.node(), spec: { ...made.node().spec, unschedulable: false } });
      return made.clock.sleep(seconds(1)).then(() => proceed());
    });
  });
  await drover.wait(60);
  expect([callsOf(drover), (await memoryOf(drover)).reboots.length]).toEqual([['reboot'], 1]);
});

it('does not return a node that falls sick between its proof and its uncordoning', async () => {
  const drover = await sick({});
  await drover.reboot();
  const off = drover.on('cluster.patch', () => Promise.reject(new Error('the server is busy')));
  await drover.wait(721);
  expect((await drover.repair()).state).toBe('releasing');
  await pause(drover.runtime.ports, undefined, ME);
  off();
  await drover.raise('node-01', eksXid(95));
  await drover.wait(120);
  await resume(drover.runtime.ports, undefined, ME);
  await drover.wait(130);
  expect(
    drover.callsTo('cluster.patch').filter(({ at, args }) => at > drover.clock.now() - seconds(131) && args[2].spec),
  ).toEqual([]);
  expect([drover.repairState(), drover.published('RepairFinished')]).toEqual(['held', []]);
});

it('lifts a cordon that lands after its repair was released', async () => {
  const drover = await sick({}, eksXid(48), (made) =>
    made.on('cluster.patch', (proceed, { args }) =>
      args[2].spec?.unschedulable ? made.clock.sleep(seconds(20)).then(() => proceed()) : proceed(),
    ),
  );
  await releaseNode(drover.runtime.ports, 'node-01', ME);
  await drover.wait(130);
  expect([drover.cordoned(), await drover.repair(), drover.published('RepairHeld')]).toEqual([[], undefined, []]);
});

it('tells whoever was asked for a reboot when the machine must be replaced instead, and once', async () => {
  const drover = await sick({ replace: true });
  await drover.raise('node-01', eksXid(79));
  await drover.wait(600);
  expect(drover.published('RepairHeld').map(({ detail }) => /\w+ the machine/.exec(detail.message)[0])).toEqual([
    'reboot the machine',
    'replace the machine',
  ]);
});

it('returns a rebooted node when all that is left is maintenance that is far off', async () => {
  const drover = await sick({});
  const maintenance = [{ code: 'system-reboot', notBefore: drover.clock.now() + days(10) }];
  await nodeRows.update(drover.table, 'node-01', (row) => ({ ...row, health: { ...row.health, maintenance } }));
  await drover.reboot();
  await drover.setPolicy({});
  await drover.wait(10);
  await drover.setPolicy({ repair: {} });
  await drover.wait(740);
  expect([drover.cordoned(), drover.lines.filter(({ level }) => level !== 'info')]).toEqual([[], []]);
});
