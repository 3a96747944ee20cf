import { setTimeout } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { drover } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { follow, runKubelets } from '../support/kubelet.ts';
import { eventually, workplace } from '../support/live.ts';
import { disruptionBudget, driver, gpuNode, nodeNames, rollout, STATE, workload } from '../support/rollout-builders.ts';

const isDriver = (pod) => pod.metadata.labels?.app === 'driver';
const hasGpu = (pod) => !!pod.spec.containers[0].resources?.limits;

/** A cluster whose nodes run driver 1 and a validator, and a witness of all that then happens in it. */
async function fleetOf(count, objects = []) {
  const plane = await startControlPlane({
    controllers: ['daemonset-controller', 'disruption-controller'],
    controllerFlags: ['--kube-api-qps=500', '--kube-api-burst=500'],
  });
  onTestFinished(() => plane.stop());
  for (const object of [
    ...nodeNames(count).map((name) => gpuNode(name)),
    driver(),
    driver({ name: 'validator' }),
    ...objects,
  ]) {
    await plane.apply(object);
  }
  await runKubelets(plane);

  const [nodes, pods] = [new Map(), new Map()];
  const seen = {
    mostCordoned: 0,
    mostInProgress: 0,
    restartsUnderGpuPods: [],
    evicted: new Set(),
    fewestGuarded: Infinity,
  };
  const states = () => [...nodes.values()].map(({ metadata }) => metadata.labels[STATE]);
  const cordoned = () =>
    [...nodes.values()].flatMap(({ metadata, spec }) => (spec.unschedulable ? [metadata.name] : []));
  await follow(plane, 'Node', ({ object }) => {
    nodes.set(object.metadata.name, object);
    const inProgress = states().filter((state) => state && state !== 'upgrade-done' && state !== 'upgrade-required');
    seen.mostCordoned = Math.max(seen.mostCordoned, cordoned().length);
    seen.mostInProgress = Math.max(seen.mostInProgress, inProgress.length);
  });
  await follow(plane, 'Pod', ({ type, object: pod }) => {
    if (type === 'DELETED') pods.delete(pod.metadata.uid);
    else pods.set(pod.metadata.uid, pod);
    if (!pod.metadata.deletionTimestamp) return;
    const all = [...pods.values()];
    if (!isDriver(pod)) seen.evicted.add(pod.metadata.name);
    else if (all.some((other) => hasGpu(other) && other.spec.nodeName === pod.spec.nodeName))
      seen.restartsUnderGpuPods.push(pod.spec.nodeName);
    const guarded = all.filter(({ metadata }) => metadata.labels.app === 'guarded' && !metadata.deletionTimestamp);
    seen.fewestGuarded = Math.min(seen.fewestGuarded, guarded.length);
  });
  const running = (version) =>
    [...pods.values()].filter(
      (pod) => pod.spec.containers[0].image === `driver:${version}` && pod.status.containerStatuses,
    ).length;
  const inState = (state) => states().filter((each) => each === state).length;
  await eventually(() => running('1')).toBe(count);
  return { plane, seen, cordoned, running, inState };
}

const policyWith = (settings) => ({
  version: 1,
  mode: 'enforce',
  rollouts: [rollout({ validatorSelector: 'app=validator', ...settings })],
});

describeWithControlPlane("a rollout, with Kubernetes' own DaemonSet and disruption controllers", () => {
  it('upgrades 20 nodes across a kill -9, within its budget and harming nothing else', {
    timeout: 240_000,
  }, async () => {
    const names = nodeNames(20);
    const guarded = (name, node) => workload(name, node, { labels: { app: 'guarded' } });
    const workloads = [
      ...names.slice(4, 16).map((node) => workload(`train-${node}`, node)),
      ...names.map((node) => workload(`web-${node}`, node, { gpu: false })),
      guarded('guarded-a', 'node-05'),
      guarded('guarded-b', 'node-06'),
    ];
    const { plane, seen, cordoned, running, inState } = await fleetOf(20, [...workloads, disruptionBudget('guarded')]);
    const place = workplace(
      plane.droverKubeconfig,
      policyWith({ upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: '25%' } }),
    );
    const first = await place.start();
    await eventually(() => inState('upgrade-done')).toBe(20);

    await plane.cluster.patch('Node', { name: 'node-14' }, { spec: { unschedulable: true } }, { type: 'merge' });
    await plane.apply(driver({ version: '2' }));
    await eventually(() => running('2'), 60_000).toBeGreaterThan(2);
    first.child.kill('SIGKILL');
    await first.exited;
    const second = await place.start();

    // The node of the last guarded pod waits in the queue, and is not cordoned.
    const progress = async () =>
      JSON.parse((await drover(['status', '-o', 'json', '--state', 'state'], place)).stdout).rollouts[0];
    await eventually(() => inState('upgrade-done'), 120_000).toBe(19);
    await eventually(progress).toMatchObject({ blocker: 'disruption-budget', inProgress: 0 });
    await plane.apply(guarded('guarded-c', 'elsewhere'));
    await eventually(() => [running('2'), inState('upgrade-done')], 120_000).toEqual([20, 20]);

    expect(seen).toEqual({
      mostCordoned: 5,
      mostInProgress: expect.toBeOneOf([4, 5]),
      restartsUnderGpuPods: [],
      evicted: new Set(workloads.filter(hasGpu).map(({ metadata }) => metadata.name)),
      fewestGuarded: 1,
    });
    expect([cordoned(), second.output.stderr]).toEqual([['node-14'], '']);
  });

  it('halts at a canary whose driver never turns ready, and recovers once the DaemonSet is corrected', {
    timeout: 180_000,
  }, async () => {
    const { plane, cordoned, running, inState } = await fleetOf(20);
    const settings = {
      upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: '50%' },
      canary: { nodes: 1, soakSeconds: 2 },
      restartTimeoutSeconds: 8,
    };
    const place = workplace(plane.droverKubeconfig, policyWith(settings));
    const run = await place.start();
    await eventually(() => inState('upgrade-done')).toBe(20);

    await plane.apply(driver({ version: 'broken' }));
    await run.waitFor('halted: 0 of 20 nodes done, 1 failed; the canary node-01 has failed');
    expect([cordoned(), running('1'), inState('upgrade-required')]).toEqual([['node-01'], 19, 19]);
    const { items } = await plane.cluster.list('Event', { fieldSelector: 'type=Warning,involvedObject.name=node-01' });
    expect(items).toMatchObject([{ message: expect.stringContaining('ImagePullBackOff') }]);

    const command = async (...args) => (await drover([...args, '--state', 'state'], place)).stdout;
    expect(await command('why', 'node/node-01')).toContain('ImagePullBackOff');
    expect(await command('pause', 'gpu-driver')).toContain('Rollout gpu-driver is paused');
    await plane.apply(driver({ version: '3' }));
    expect(await command('retry', 'node-01')).toContain('goes round again');
    await setTimeout(2000);
    expect(running('broken')).toBe(1);
    await command('resume', 'gpu-driver');
    await eventually(() => [running('3'), inState('upgrade-done'), cordoned()], 90_000).toEqual([20, 20, []]);
  });
});
