// The `watch` bundle on a large fleet, with the heap and the share of a core that Lambda gives its default memory.

import { execFileSync, fork } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { memoryTable } from '../../cli/local/table/memory.ts';
import { systemClock } from '../../shared/aws/system-clock.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import { hours } from '../../shared/model/time.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import { packagedTemplate } from '../support/aws/packaged.ts';
import { readStack } from '../support/aws/template.ts';
import { slice, xid } from '../support/builders.ts';
import { folderWith, ROOT } from '../support/cli.ts';
import { TestCluster } from '../support/cluster/test-cluster.ts';
import { kubeconfigText } from '../support/loopback-api.ts';
import { driverPod } from '../support/rollout-builders.ts';
import { median, show } from './figures.ts';
import { serveAws, serveCluster } from './quick-servers.ts';
import { devices, fleshedOut, labelledNode, namesOf, workOn } from './synthetic-fleet.ts';

const { params } = parse(readFileSync(join(ROOT, 'serverless.yml'), 'utf8'));
const MEMORY = Number(process.env.BENCH_MEMORY ?? params.default.watchMemory);
const SIZES = (process.env.BENCH_NODES ?? '1000,5000').split(',').map(Number);
/** Lambda gives a whole core at 1,769 MB. */
const SHARE = MEMORY / 1769;

/** Two environments take turns, as overlapping invocations make them. */
function startWatch(endpoint) {
  const folder = folderWith();
  execFileSync(process.execPath, [join(ROOT, '.tools', 'bundle.mjs'), folder]);
  const env = {
    ...readStack(packagedTemplate()).functions.watch.Environment.Variables,
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'))),
    AWS_ENDPOINT_URL: endpoint,
    DROVER_KUBECONFIG_SECRET: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:kubeconfig',
  };
  const execArgv = [
    `--max-old-space-size=${Math.round(MEMORY * 0.9)}`,
    `--max-semi-space-size=${Math.round(MEMORY / 60)}`,
  ];
  const host = join(ROOT, 'test', 'support', 'aws', 'lambda-host.mjs');
  const children = [0, 1].map(() =>
    fork(host, [join(folder, 'watch.mjs'), 'handler'], {
      env,
      execArgv,
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    }),
  );
  const signal = (name) => children.map((child) => child.kill(name));
  const self = { throttled: false, running: true };
  const invoking = async () => {
    for (let turn = 0; self.running; turn++) {
      children[turn % 2].send({ event: {}, timeoutMs: 150_000 });
      await setTimeout(60_000);
    }
  };
  const throttling = async () => {
    for (; self.running; await setTimeout(20 * SHARE)) {
      if (self.throttled) signal('SIGSTOP');
      await setTimeout(20 * (1 - SHARE));
      signal('SIGCONT');
    }
  };
  void Promise.all([invoking(), throttling()]);
  onTestFinished(() => {
    self.running = false;
    signal('SIGKILL');
  });
  const peakOf = ({ pid }) => /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;
  return Object.assign(self, { peak: () => Math.max(...children.map(peakOf)).toFixed(0) });
}

it.for(SIZES)('watch on %i nodes', async (size) => {
  const [cluster, table, names] = [new TestCluster(systemClock), memoryTable(), namesOf(size)];
  for (const [i, name] of names.entries()) {
    const agent = driverPod(name, 'a');
    const agents = [0, 1, 2, 3, 4].map((j) => ({
      ...agent,
      metadata: { ...agent.metadata, name: `agent-${j}-${name}`, uid: undefined },
    }));
    for (const object of [labelledNode(name), ...workOn(name, i), ...agents])
      cluster.apply(object.kind === 'Pod' ? fleshedOut(object) : object);
  }
  let heard = () => {};
  const api = await serveCluster(cluster);
  const kubeconfig = kubeconfigText({ cluster: { server: api.url, 'insecure-skip-tls-verify': true } });
  const aws = await serveAws(table, kubeconfig, (entry) => heard(entry));
  onTestFinished(() => [api, aws].forEach((server) => void server.close()));
  const watch = startWatch(aws.url);

  const listedSince = async (time) => {
    const checkpoints = await loadCheckpoints(table);
    return KINDS.every((kind) => checkpoints[kind]?.listedAt >= time);
  };
  await expect.poll(() => listedSince(0), { timeout: 600_000, interval: 500 }).toBe(true);
  const firstPeak = watch.peak();

  let taints = 0;
  async function delayOfTaint() {
    const [node, start] = [names[taints++], performance.now()];
    await new Promise((resolve) => {
      heard = ({ Detail }) => void (Detail.includes(node) && resolve());
      cluster.apply(slice({ node, devices: { ...devices, 'gpu-0': [xid()] } }));
    });
    const delay = performance.now() - start;
    await setTimeout(1000);
    return delay;
  }
  watch.throttled = true;
  const [usual, during] = [[], []];
  // This spans a hand-over from one invocation to the next.
  while (usual.length < 60) usual.push(await delayOfTaint());

  // The next invocation finds that an hour has passed.
  const aged = Date.now();
  const age = (old) => (old.listedAt < aged ? { ...old, listedAt: aged - hours(1) } : old);
  const put = table.put;
  table.put = (item, condition) =>
    put(item.sk.startsWith('checkpoint/') ? { ...item, data: age(item.data) } : item, condition);
  const isListing = async () => Object.values(await loadCheckpoints(table)).some(({ listing }) => listing);
  await expect.poll(isListing, { timeout: 150_000, interval: 20 }).toBe(true);
  const start = Date.now();
  while (!(await listedSince(aged))) during.push(await delayOfTaint());

  const delays = (some) => `${median(some).toFixed(0)}, ${Math.max(...some).toFixed(0)}`;
  show(
    `watch at ${MEMORY} MB. A taint's delay until its event is in ms, as median and worst`,
    ['NODES', 'PEAK MB, FIRST LISTING', 'PEAK MB, IN ALL', 'HOURLY LISTING S', 'USUAL DELAY', 'DURING THE LISTING'],
    [[size, firstPeak, watch.peak(), ((Date.now() - start) / 1000).toFixed(0), delays(usual), delays(during)]],
  );
});
