import { describe, expect, it } from 'vitest';
import { loadStatus } from '../../cli/insight/status.ts';
import { describeStatus } from '../../cli/output/insight/status.ts';
import { alertsPolicy } from '../../shared/model/alerts-policy.ts';
import { sickBay } from '../support/repair-builders.ts';

const ADDRESS = 'http://127.0.0.1:9';
const RULES = [
  { alert: 'GpuXid', nodeLabel: 'hostname', xidLabel: 'err_code' },
  { alert: 'GpuSlow', remedy: 'replace' },
];

/** Nodes whose Alertmanager answers with `firing`, or fails while `error` is set. */
async function monitored({ alerts, policy, ...options } = {}) {
  const server = { firing: [], error: undefined, polls: 0 };
  const drover = await sickBay({
    repair: { provider: 'aws' },
    policy: { alerts: { alertmanager: ADDRESS, rules: RULES, ...alerts }, ...policy },
    async alerts() {
      server.polls++;
      if (server.error) throw new Error(server.error);
      return server.firing;
    },
    ...options,
  });
  const fire = (labels) => server.firing.push({ labels, startsAt: drover.clock.now() });
  return Object.assign(drover, {
    server,
    fire,
    fireXid: (xid, hostname = 'node-01', more = {}) =>
      fire({ alertname: 'GpuXid', hostname, err_code: `${xid}`, ...more }),
    status: () => loadStatus(drover.table, drover.clock.now()),
    noticed: async (type) =>
      (await drover.history()).filter((each) => each.type === type).map(({ message }) => message),
  });
}

describe('an alert', () => {
  it.each([
    [{ alertname: 'GpuXid', hostname: 'node-01', err_code: '48' }, ['XID 48: reboot']],
    [{ alertname: 'GpuXid', Hostname: 'NODE-01:9400', err_code: '79' }, ['XID 79: replace']],
    [{ alertname: 'GpuXid', hostname: 'node-01', err_code: '13' }, ['XID 13: none']],
    [{ alertname: 'GpuXid', hostname: 'node-01', err_code: '0' }, ['GpuXid: none']],
    [{ alertname: 'GpuSlow', node: 'node-01' }, ['GpuSlow: replace']],
    [{ alertname: 'DiskFull', node: 'node-01' }, []],
  ])('%j is %j', async (labels, codes) => {
    const drover = await monitored();
    drover.fire(labels);
    await drover.wait(30);
    expect(await drover.codes()).toEqual(codes);
  });

  it('of another cluster is left out by matchLabels', async () => {
    const drover = await monitored({ nodes: 2, alerts: { matchLabels: { cluster: 'east' } } });
    drover.fireXid(48, 'node-01', { cluster: 'west' });
    drover.fireXid(48, 'node-02', { cluster: 'east' });
    await drover.wait(30);
    expect(await drover.faults()).toMatchObject([{ node: 'node-02', source: 'alerts' }]);
  });

  it('that outlives the reboot is no relapse, and the node returns once it is resolved', async () => {
    const drover = await monitored();
    drover.fireXid(48);
    await drover.wait(120);
    // No poll sees this one before the reboot.
    drover.fireXid(62);
    await drover.wait(1);
    await drover.reboot();
    await drover.wait(900);
    expect(await drover.repair()).toMatchObject({ reason: expect.stringContaining('since before the reboot') });
    drover.server.firing = [];
    await drover.wait(400);
    expect([drover.machineCalls().length, drover.cordoned()]).toEqual([1, []]);
  });

  it('that begins after the reboot is a relapse', async () => {
    const drover = await monitored();
    drover.fireXid(48);
    await drover.wait(120);
    await drover.reboot();
    await drover.wait(10);
    drover.fireXid(48);
    await drover.wait(120);
    expect(drover.machineCalls()).toHaveLength(2);
  });

  it('that names no node is reported once, across a restart, and stops no other', async () => {
    const drover = await monitored();
    drover.fireXid(48, 'elsewhere\u001b[2J');
    drover.fire({ alertname: 'GpuSlow' });
    drover.fireXid(48);
    await drover.wait(120);
    await drover.stop();
    await drover.restart();
    await drover.wait(120);
    expect(await drover.noticed('AlertUnmatched')).toHaveLength(2);
    expect([drover.cordoned(), drover.measured('drover_alerts_unmatched').at(-1)]).toEqual([['node-01'], 2]);
    expect(describeStatus(await drover.status(), 'test')).toMatch(/GpuSlow lacks .* XID 48 names elsewhere(?!.\[2j)/);
  });

  it('on most nodes at once trips the breaker', async () => {
    const drover = await monitored({ nodes: 6, policy: { eviction: { breaker: {} } } });
    for (const { metadata } of drover.cluster.all('Node')) drover.fireXid(48, metadata.name);
    await drover.wait(200);
    expect([(await drover.status()).breaker.state, drover.machineCalls()]).toEqual(['tripped', []]);
  });
});

describe('a poll', () => {
  it.each([
    [30, 20],
    [20, 30],
    [300, 2],
  ])('comes every %i s', async (pollSeconds, count) => {
    const drover = await monitored({ alerts: { pollSeconds } });
    drover.server.polls = 0;
    await drover.wait(600);
    expect(drover.server.polls).toBe(count);
  });

  it.each([undefined, 'it answered 503'])('that changes nothing writes nothing (error: %s)', async (error) => {
    const drover = await monitored();
    drover.fireXid(13);
    drover.fireXid(31);
    drover.fireXid(48, 'elsewhere');
    await drover.wait(60);
    drover.server.error = error;
    await drover.wait(60);
    drover.calls.length = 0;
    drover.server.firing.reverse();
    await drover.wait(300);
    const calls = drover.calls.filter(
      ({ fn, call, args }) => fn === 'alerts' && !(call === 'queue.send' && !args[1][0]),
    );
    expect(new Set(calls.map(({ call }) => call))).toEqual(new Set(['table.query', 'table.get']));
  });

  it('that fails neither confirms nor clears a fault, and is shown', async () => {
    const drover = await monitored();
    drover.fireXid(48);
    await drover.wait(20);
    const faults = await drover.faults();
    drover.server.error = 'it answered 503';
    await drover.wait(600);
    expect([faults.length, await drover.faults(), drover.cordoned()]).toEqual([1, faults, []]);
    expect(describeStatus(await drover.status(), 'test')).toMatch(/Alerts +cannot read http.* it answered 503/);
    expect(drover.measured('drover_alerts_unreadable').at(-1)).toBe(1);

    drover.server.error = undefined;
    await drover.wait(40);
    expect([drover.cordoned(), (await drover.status()).alerts.state]).toEqual([['node-01'], 'read']);
    expect(await drover.noticed('AlertSourceChanged')).toHaveLength(2);
  });

  it('ends with the block, and so do its faults that are not confirmed', async () => {
    const drover = await monitored();
    drover.fireXid(48);
    await drover.wait(20);
    await drover.setPolicy({ repair: {} });
    await drover.wait(120);
    expect([await drover.faults(), (await drover.status()).alerts]).toEqual([[], undefined]);
  });
});

it.each([
  [{ alertmanager: 'http://me:hunter2@127.0.0.1' }, 'credentials do not go in the policy'],
  [{ alertmanager: 'alertmanager:9093' }, 'starts with http://'],
  [{ prometheus: `${ADDRESS}/api/v1/alerts` }, 'address alone'],
  [{ prometheus: ADDRESS, alertmanager: ADDRESS }, 'either'],
  [{}, 'either'],
])('the policy refuses %j', (block, message) => {
  const { issues } = alertsPolicy.safeParse({ rules: RULES, ...block }).error;
  expect(issues).toMatchObject([{ message: expect.stringContaining(message) }]);
});
