// `drover run` beside Kubernetes' own controller, each on a fresh control plane.
import { setTimeout } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { setMark } from '../../shared/cluster/disruption.ts';
import { mapLimited } from '../../shared/model/concurrency.ts';
import { anyTaint, rule, slice, xid } from '../support/builders.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { follow } from '../support/kubelet.ts';
import { applyJob, ENFORCE, eventually, until, workplace } from '../support/live.ts';
import { eksXid, pluginNode, READY } from '../support/repair-builders.ts';
import { nodeNames } from '../support/rollout-builders.ts';
import { median, percentile, ratio, show } from './figures.ts';

const PEER = { controllers: ['device-taint-eviction-controller'] };
const UNLIMITED = { ...PEER, controllerFlags: ['--kube-api-qps=5000', '--kube-api-burst=5000'] };
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

const taintNow = () => xid({ added: null });
const range = (length) => Array.from({ length }, (_, i) => i);

/** Notes when each pod's deletion is seen. */
async function witness(plane, signal) {
  const deletedAt = new Map();
  const waiting = [];
  let { resourceVersion } = await plane.cluster.list('Pod', { limit: 1 });
  const see = (events) => {
    for (const { metadata } of events.map(({ object }) => object)) {
      ({ resourceVersion } = metadata);
      if (metadata.deletionTimestamp && !deletedAt.has(metadata.name)) deletedAt.set(metadata.name, Date.now());
    }
    for (const { count, resolve } of waiting) if (deletedAt.size >= count) resolve(performance.now());
  };
  const following = (async () => {
    // The server closes a watch that falls behind a burst.
    while (!signal.aborted) {
      for await (const events of plane.cluster.watch('Pod', { resourceVersion, timeoutSeconds: 900, signal }))
        see(events);
    }
  })();
  const reached = (count) => Promise.race([new Promise((resolve) => waiting.push({ count, resolve })), following]);
  return { deletedAt, reached };
}

/** Sets pods up, eight to a node, starts a contender and lets it settle, and then measures. */
async function contest(contender, { pods, perNode = 8, tolerations = () => undefined }, measure) {
  const plane = await startControlPlane({ ...(typeof contender === 'object' && contender), fresh: true });
  const stop = new AbortController();
  let running;
  const end = async () => {
    stop.abort();
    running?.child.kill('SIGINT');
    await running?.exited;
    await plane.stop();
  };
  onTestFinished(end);
  const devices = Object.fromEntries(range(perNode).map((i) => [`gpu-${i}`, []]));
  await mapLimited(range(pods / perNode), 16, (i) => plane.apply(slice({ node: `node-${i}`, devices })));
  const stored = await mapLimited(range(pods), 16, (i) =>
    applyJob(plane, {
      name: `job-${i}`,
      node: `node-${Math.floor(i / perNode)}`,
      device: `gpu-${i % perNode}`,
      tolerations: tolerations(i),
    }),
  );
  if (contender === 'drover') {
    running = await workplace(plane.droverKubeconfig).start();
    await Promise.all(['Pod', 'ResourceClaim', 'ResourceSlice'].map((kind) => running.waitFor(`watching ${kind} `)));
  }
  if (contender !== 'bare') {
    // The last object in is the last one handled, so this pod's going shows that the contender has caught up.
    const { metadata } = await applyJob(plane, { name: 'warm-up', node: 'warm-up' });
    await plane.apply(slice({ node: 'warm-up', taints: [taintNow()] }));
    await eventually(
      async () => (await plane.cluster.get('Pod', metadata)).metadata.deletionTimestamp,
      120_000,
    ).toBeTruthy();
  }
  await setTimeout(3000);
  const result = await measure({ plane, stored, ...(await witness(plane, stop.signal)) });
  await end();
  return result;
}

const massEviction = (contender) =>
  contest(contender, { pods: 1000 }, async ({ plane, stored, reached, deletedAt }) => {
    const done = reached(1000);
    const start = performance.now();
    if (contender !== 'bare') await plane.apply(rule({ taint: taintNow() }));
    else {
      await mapLimited(stored, 32, async ({ metadata }) => {
        await setMark(plane.cluster, metadata, true, Date.now());
        await plane.cluster.deletePod(metadata);
      });
    }
    const seconds = ((await done) - start) / 1000;
    expect(deletedAt.size).toBe(1000);
    return seconds;
  });

const oneByOne = (contender) =>
  contest(contender, { pods: 40, perNode: 1 }, async ({ plane, reached }) => {
    const times = [];
    for (const i of range(40)) {
      const path = `/apis/resource.k8s.io/v1/resourceslices/node-${i}-gpus`;
      const { body } = await plane.request('GET', path);
      body.spec.devices[0].taints = [taintNow()];
      const [done, start] = [reached(i + 1), performance.now()];
      await plane.request('PUT', path, body);
      times.push((await done) - start);
      // Slow enough that the peer's rate limit never applies.
      await setTimeout(400);
    }
    return median(times);
  });

describeWithControlPlane('evictions', () => {
  it('one rule over 1,000 pods', async () => {
    const contenders = {
      'drover run': 'drover',
      'Kubernetes, rate limit lifted': UNLIMITED,
      'bare patch and delete': 'bare',
    };
    const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
    for (const _ of range(ROUNDS)) {
      for (const [name, contender] of Object.entries(contenders)) times[name].push(await massEviction(contender));
    }
    if (!process.env.BENCH_QUICK) times['Kubernetes, stock flags'] = [await massEviction(PEER)];
    const own = median(times['drover run']);
    show(
      'One rule over 1,000 pods on 125 nodes, from its creation to the last deletion',
      ['CONTENDER', 'MEDIAN S', 'RUNS', 'DROVER TAKES'],
      Object.entries(times).map(([name, runs]) => [
        name,
        median(runs).toFixed(1),
        runs.map((each) => each.toFixed(1)).join(' '),
        ratio(own, median(runs)),
      ]),
    );
  });

  it('one pod', async () => {
    const [own, peer] = [await oneByOne('drover'), await oneByOne(PEER)];
    expect(Math.min(own, peer)).toBeGreaterThan(0);
    show(
      'One pod, from slice taint to deletion: median of 40',
      ['DROVER MS', 'KUBERNETES MS', 'DROVER TAKES'],
      [[own.toFixed(1), peer.toFixed(1), ratio(own, peer)]],
    );
  });

  it('an urgent eviction after 200 wide rules', async () => {
    const TOLERATED = 'example.com/tolerated';
    const tolerations = () => [{ key: TOLERATED, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 3600 }];
    const times = await contest('drover', { pods: 800, tolerations }, async ({ plane, reached, deletedAt }) => {
      let gone = 0;
      const urgent = async () => {
        const name = `urgent-${gone}`;
        const [done, start] = [reached(++gone), performance.now()];
        await plane.apply(slice({ node: name, taints: [taintNow()] }));
        return (await done) - start;
      };
      for (const i of range(8))
        await applyJob(plane, { name: `urgent-${i}`, node: `urgent-${i}`, tolerations: tolerations() });
      await setTimeout(1000);
      const [idle, busy] = [[await urgent(), await urgent(), await urgent()], []];
      await mapLimited(range(200), 16, (i) =>
        plane.apply(rule({ name: `wide-${i}`, taint: { key: TOLERATED, value: String(i), effect: 'NoExecute' } })),
      );
      for (const _ of range(5)) busy.push(await urgent());
      expect(deletedAt.size).toBe(8);
      return [median(idle), Math.max(...busy)];
    });
    show(
      'An urgent eviction just after 200 driver-wide rules that 800 pods tolerate for an hour',
      ['IDLE MS, MEDIAN OF 3', 'AFTER, WORST OF 5', 'RELATIVE'],
      [[...times.map((each) => each.toFixed(0)), ratio(times[1], times[0])]],
    );
  });

  it('a fault, from its confirmation to the cordon', async () => {
    const delays = await contest('bare', { pods: 0 }, async ({ plane }) => {
      const names = nodeNames(100);
      await mapLimited(names, 16, (name) => plane.apply(pluginNode(name)));
      const cordonedAt = new Map();
      const stopFollowing = await follow(plane, 'Node', ({ object: { metadata, spec } }) => {
        if (spec.unschedulable && !cordonedAt.has(metadata.name)) cordonedAt.set(metadata.name, Date.now());
      });
      await workplace(plane.droverKubeconfig, { ...ENFORCE, repair: { afterSeconds: 2 } }).start();
      await setTimeout(6000);
      const found = [];
      for (const name of names.slice(0, 7)) {
        const [status, due] = [{ conditions: [READY, eksXid(48)] }, Date.now() + 2000];
        await plane.cluster.patch('Node', { name }, { status }, { type: 'merge', subresource: 'status' });
        await eventually(() => cordonedAt.has(name)).toBe(true);
        found.push(cordonedAt.get(name) - due);
      }
      await stopFollowing();
      return found;
    });
    show(
      'From a signal being due to the cordon, on 100 nodes: ms',
      ['MEDIAN OF 7', 'WORST'],
      [[median(delays), Math.max(...delays)]],
    );
  });

  it('1,000 deadlines over a minute', async () => {
    const secondsOf = (i) => 15 + (i % 60);
    const tolerations = (i) => [anyTaint({ seconds: secondsOf(i) })];
    const lateness = await contest('drover', { pods: 1000, tolerations }, async ({ plane, deletedAt }) => {
      const added = Date.parse((await plane.apply(rule({ taint: taintNow() }))).spec.taint.timeAdded);
      await until(added + 75_000);
      await eventually(() => deletedAt.size).toBe(1000);
      return range(1000).map((i) => deletedAt.get(`job-${i}`) - added - secondsOf(i) * 1000);
    });
    const figures = [0.001, 0.5, 0.99, 1].map((share) => percentile(lateness, share).toFixed(0));
    show('1,000 deadlines spread over a minute: ms after each', ['EARLIEST', 'MEDIAN', '99%', 'LATEST'], [figures]);
  });
});
