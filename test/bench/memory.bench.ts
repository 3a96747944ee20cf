// The memory of `drover run`: as it starts, and while pods come and go on a fleet of a steady size.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { mapLimited } from '../../shared/model/concurrency.ts';
import { claim, pod, slice, xid } from '../support/builders.ts';
import { droverBin, folderWith, spawnDrover } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { applyJob, deletionOf, eventually, isRunning, workplace } from '../support/live.ts';
import { freePorts } from '../support/processes.ts';
import { gpuNode, nodeNames } from '../support/rollout-builders.ts';
import { median, ratio, show, timed } from './figures.ts';
import { devices } from './synthetic-fleet.ts';

const NODES = nodeNames(100);
const PODS = '/api/v1/namespaces/ml/pods';

/** Uncollected garbage swings a process's size by a third, so it is also measured after a collection. */
const PROBE = `
const rss = () => process.memoryUsage.rss();
process.on('SIGUSR2', () => {
  const before = rss();
  gc();
  gc();
  const heap = process.memoryUsage().heapUsed;
  setTimeout(() => console.log('memory', before, rss(), heap), 1000);
});`;

describeWithControlPlane('drover run', () => {
  it('starts on 1,000 nodes and 8,000 pods', async () => {
    const plane = await startControlPlane({ fresh: true });
    onTestFinished(() => plane.stop());
    await mapLimited(nodeNames(1000), 16, async (node) => {
      for (const object of [gpuNode(node), slice({ node, devices })]) await plane.apply(object);
      for (const device of Object.keys(devices)) await applyJob(plane, { name: `${node}-${device}`, node, device });
    });
    // BENCH_BASELINE names another build's drover.mjs, such as an earlier release's.
    const builds = [droverBin(), process.env.BENCH_BASELINE].filter(Boolean);
    const runs = builds.map(() => []);
    for (const round of [0, 1, 2]) {
      for (const [i, build] of builds.entries()) {
        const node = `zz-${round}-${i}`;
        const last = await applyJob(plane, { name: node, node });
        await plane.apply(slice({ node, taints: [xid({ added: null })] }));
        const { args, cwd } = workplace(plane.droverKubeconfig);
        const [port] = await freePorts(1);
        const child = spawn(process.execPath, [build, ...args, `--metrics-port=${port}`], { cwd, stdio: 'ignore' });
        onTestFinished(() => void child.kill('SIGKILL'));
        // This pod is listed last, so its going shows that Drover is ready.
        const seconds = (await timed(() => deletionOf(plane, last))) / 1000;
        for (let scrapes = 0; scrapes < 2; scrapes++) {
          await setTimeout(15_000);
          expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain('drover_pending_evictions');
        }
        const peak = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1] / 1024;
        runs[i].push({ seconds, peak });
        child.kill('SIGINT');
        await once(child, 'exit');
      }
    }
    const medians = runs.map((each) => ['seconds', 'peak'].map((field) => median(each.map((run) => run[field]))));
    const [own] = medians;
    show(
      'drover run on a new folder, as the median of three',
      ['BUILD', 'READY S', 'THIS BUILD TAKES', 'PEAK MB', 'THIS BUILD TAKES'],
      medians.map(([seconds, peak], i) => [
        i ? 'baseline' : 'this',
        seconds.toFixed(1),
        ratio(own[0], seconds),
        peak.toFixed(0),
        ratio(own[1], peak),
      ]),
    );
  });

  it('holds its memory through 9,000 pods of churn', async () => {
    const plane = await startControlPlane();
    onTestFinished(() => plane.stop());
    await mapLimited(NODES, 16, async (node) => {
      for (const object of [gpuNode(node), slice({ node }), claim({ pods: [], name: node, node })])
        await plane.apply(object);
    });
    const place = workplace(plane.droverKubeconfig);
    const NODE_OPTIONS = `--expose-gc --import ${folderWith({ 'probe.mjs': PROBE })}/probe.mjs`;
    const running = spawnDrover(place.args, { ...place, env: { NODE_OPTIONS } });
    await running.waitFor('watching Pod ');

    async function churn(wave) {
      const spec = (node) => ({ resourceClaims: [{ name: 'gpu', resourceClaimName: node }] });
      const pods = NODES.map((node) => pod({ name: `job-${wave}-${node}`, node, spec: spec(node) }));
      await mapLimited(pods, 16, async (each) => expect((await plane.request('POST', PODS, each)).status).toBe(201));
      await mapLimited(pods, 16, async ({ metadata }) => {
        const { status } = await plane.request('DELETE', `${PODS}/${metadata.name}`, { gracePeriodSeconds: 0 });
        expect(status).toBe(200);
      });
    }

    const rows = [];
    for (let wave = 1; wave <= 90; wave++) {
      await churn(wave);
      if (wave % 30 > 0) continue;
      // Pods are handled in order, so this one's going shows that Drover has caught up.
      const last = await applyJob(plane, { name: `last-${wave}`, node: `last-${wave}` });
      await plane.apply(slice({ node: `last-${wave}`, taints: [xid({ added: null })] }));
      await eventually(() => isRunning(plane, last), 120_000).toBe(false);
      running.child.kill('SIGUSR2');
      const reports = () => [...running.output.stdout.matchAll(/^memory (\d+) (\d+) (\d+)\n/gm)];
      await eventually(reports).toHaveLength(rows.length + 1);
      const [, before, after, heap] = reports()
        .at(-1)
        .map((bytes) => Math.round(bytes / 1e6));
      rows.push({ pods: wave * NODES.length, before, after, heap });
    }
    const [first, , last] = rows;
    show(
      'drover run on 100 nodes, in MB',
      ['PODS GONE', 'RESIDENT', 'ONCE COLLECTED', 'RELATIVE', 'LIVE HEAP'],
      rows.map(({ pods, before, after, heap }) => [pods, before, after, ratio(after, first.after), heap]),
    );
    expect(last.after / first.after).toBeLessThanOrEqual(1.2);
  });
});
