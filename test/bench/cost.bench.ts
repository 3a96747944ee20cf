// A month on AWS, from the calls of one simulated hour and the list prices of us-east-1, with no free tier.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { isSent } from '../../shared/aws/telemetry.ts';
import { syncMaintenance } from '../../shared/controllers/repair/scheduled-maintenance.ts';
import { encodeItem } from '../../shared/projection/dynamo-items.ts';
import { ROOT } from '../support/cli.ts';
import { driver } from '../support/rollout-builders.ts';
import { show } from './figures.ts';
import { syntheticFleet } from './synthetic-fleet.ts';

const HOURS = 730;
const PRICE = {
  read: 0.125e-6,
  write: 0.625e-6,
  event: 1e-6,
  sqs: 0.4e-6,
  request: 0.2e-6,
  gbSecond: 0.0000133334,
  series: 0.3,
  alarm: 0.1,
};

/** What cannot be counted here. */
const ASSUMED = {
  /** An invocation's time, for each call that it makes. */
  secondsPerCall: 0.01,
  /** Lambda long-polls an idle queue, for 20 s at a time. */
  pollersPerQueue: 5,
};

const stack = parse(readFileSync(join(ROOT, 'serverless.yml'), 'utf8'), { merge: true });
const gigabytesOf = (fn) =>
  (fn === 'watch' ? stack.params.default.watchMemory : (stack.functions[fn].memorySize ?? stack.provider.memorySize)) /
  1024;

const bytesOf = (item) =>
  item ? Object.entries(encodeItem(item)).reduce((sum, [name, { S, N }]) => sum + name.length + (S ?? N).length, 0) : 0;
const units = (bytes, size) => Math.max(1, Math.ceil(bytes / size));
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

const OPTIONS = { policy: { repair: {} }, identity: { id: 'bench', name: 'bench' } };

/** Plays an hour in which nothing is written to the cluster, and prices `span` such hours. */
async function priceHours(title, drover, span) {
  const reads = {};
  const meter = (call, count) =>
    drover.on(call, async (proceed, { fn }) => {
      const items = await proceed();
      reads[fn] = (reads[fn] ?? 0) + count(items);
      return items;
    });
  meter('table.get', (items) => sum(items.map((item) => units(bytesOf(item), 4096))));
  meter('table.query', (items) => units(sum(items.map(bytesOf)), 4096));
  drover.calls.length = 0;
  drover.measurements.length = 0;

  // Each kubelet reports its node's status every five minutes.
  for (let second = 0; second < 3600; second += 3) {
    for (const name of drover.names.filter((_, i) => i % 100 === (second / 3) % 100)) {
      const node = drover.node(name);
      node.status.conditions[0].lastHeartbeatTime = new Date(drover.clock.now()).toISOString();
      drover.cluster.apply(node);
    }
    await drover.wait(3);
  }
  expect(drover.clusterWrites().filter(({ args }) => args[0] !== 'Lease')).toEqual([]);

  const argsOf = (call) => drover.callsTo(call).map(({ args }) => args);
  const written = [...argsOf('table.put').map(([item]) => item), ...argsOf('table.putAll').flatMap(([items]) => items)];
  const writes = sum(written.map((item) => units(bytesOf(item), 1024))) + argsOf('table.delete').length;
  const messages = sum(argsOf('queue.send').map(([, sent]) => sent.length));
  const events = sum(argsOf('bus.publish').map(([sent]) => sent.length));
  const others = drover.calls.filter(({ fn }) => fn !== 'watch');
  const series = new Set(
    drover.measurements
      .filter(({ name, value }) => isSent(name, value))
      .map(({ name, labels }) => JSON.stringify([name, labels])),
  ).size;
  const queues = Object.values(stack.functions).flatMap((fn) =>
    fn.condition ? [] : fn.events.filter(({ sqs }) => sqs),
  ).length;
  const alarms = readFileSync(join(ROOT, 'shared/aws/stack/alarms.yml'), 'utf8').match(
    /AWS::CloudWatch::Alarm/g,
  ).length;
  // One invocation a minute, and each outlives the start of the next by up to 3 s.
  const watchSeconds = 3600 + 60 * 1.5;

  const priced = (name, perHour, price) => [name, Math.round(perHour * span), perHour * span * price];
  const rows = [
    priced('watch, GB-s', watchSeconds * gigabytesOf('watch'), PRICE.gbSecond),
    priced(
      'other functions, GB-s',
      sum(others.map(({ fn }) => gigabytesOf(fn) * ASSUMED.secondsPerCall)),
      PRICE.gbSecond,
    ),
    priced('invocations', 60 + 30 + messages + events, PRICE.request),
    ...Object.entries(reads).map(([fn, count]) => priced(`read units, ${fn}`, count, PRICE.read)),
    priced('write units', writes, PRICE.write),
    priced('events', events, PRICE.event),
    priced('SQS requests', 3 * messages + (queues * ASSUMED.pollersPerQueue * 3600) / 20, PRICE.sqs),
    ['metric series', series, (series * PRICE.series * span) / HOURS],
    ['alarms', alarms, (alarms * PRICE.alarm * span) / HOURS],
  ];
  show(
    title,
    ['ITEM', 'AMOUNT', 'USD'],
    [...rows, ['total', '', sum(rows.map((row) => row[2]))]].map(([name, amount, usd]) => [
      name,
      amount.toLocaleString('en-US'),
      usd.toFixed(2),
    ]),
  );
}

it('a quiet cluster of 1,000 nodes', async () => {
  const drover = await syntheticFleet(1000, OPTIONS);
  await drover.wait(100);
  await priceHours(
    'A quiet month: 1,000 nodes in one pool, 8,000 GPU pods with claims, 5 DaemonSets, one idle rollout, repair on',
    drover,
    HOURS,
  );
});

it('1,000 nodes that wait a week for their jobs', async () => {
  const week = 7 * 24;
  const settings = {
    letJobsFinishSeconds: week * 3600,
    upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: '10%' },
  };
  const drover = await syntheticFleet(1000, { ...OPTIONS, settings });
  await drover.apply(driver({ version: '2' }));
  await drover.wait(3600);
  expect(await drover.status()).toMatchObject({ done: 0, total: 1000 });
  await priceHours('A week in which a rollout waits for the jobs of that cluster', drover, week);
});

it('the poll for scheduled maintenance, on 1,000 nodes', async () => {
  const drover = await syntheticFleet(1000);
  await drover.setPolicy({ repair: { provider: 'aws' } });
  await drover.wait(100);
  let reads = 0;
  const query = async (...args) => {
    const items = await drover.table.query(...args);
    reads += units(sum(items.map(bytesOf)), 4096);
    return items;
  };
  const table = { ...drover.table, query };
  await syncMaintenance({ ...drover.runtime.ports, table, machines: { scheduledEvents: async () => new Map() } });
  const polls = HOURS * 4;
  show(
    'A month of polls that find nothing',
    ['POLLS', 'READ UNITS EACH', 'USD'],
    [[String(polls), String(reads), (polls * reads * PRICE.read).toFixed(2)]],
  );
});
