// GPU nodes that run Jobs, on the real API server with the real scheduler and controllers.
import { onTestFinished } from 'vitest';
import { listAll } from '../../shared/cluster/cluster.ts';
import { drover, folderWith } from './cli.ts';
import { startControlPlane } from './control-plane.ts';
import { batchJob, gpuContainer, IGNORE_DISRUPTIONS } from './gang-builders.ts';
import { follow, runKubelets } from './kubelet.ts';
import { eventually } from './live.ts';
import { gpus, pluginNode } from './repair-builders.ts';
import { driver, nodeNames, rollout, STATE } from './rollout-builders.ts';

const ROOM = { cpu: '64', memory: '512Gi', pods: '110', ...gpus(8).capacity };

/** The lines that docs/jobs.md asks of a Job. */
const EVICTABLE = { completionMode: 'Indexed', backoffLimitPerIndex: 1, podFailurePolicy: IGNORE_DISRUPTIONS };

export const trainingJob = (name, pods) => batchJob(name, { pods, labels: { 'drover/gang': name }, ...EVICTABLE });

export const notebook = (name) => ({
  apiVersion: 'apps/v1',
  kind: 'ReplicaSet',
  metadata: { name, namespace: 'ml' },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [gpuContainer(1)] } },
  },
});

export const GANGS = { eight: 8, 'four-a': 4, 'four-b': 4, 'two-a': 2, 'two-b': 2 };

export const policyWith = (settings) => ({
  version: 1,
  mode: 'enforce',
  rollouts: [rollout({ upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable: 4 }, ...settings })],
});

/** Plays the kubelet's part for a workload's pod: it runs once bound, and on SIGTERM exits once `exitCodeOf(pod)` resolves. */
function runWorkloads(plane, exitCodeOf) {
  const handled = new Set();
  const report = (pod, phase, state) => {
    const ready = phase === 'Running';
    const containerStatuses = [{ name: 'main', image: 'trainer:1', imageID: '', ready, restartCount: 0, state }];
    const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False' }];
    const patch = { metadata: { uid: pod.metadata.uid }, status: { phase, conditions, containerStatuses } };
    return plane.cluster.patch('Pod', pod.metadata, patch, { type: 'strategic', subresource: 'status' });
  };
  const end = (pod, exitCode) =>
    report(pod, exitCode === 0 ? 'Succeeded' : 'Failed', {
      terminated: { exitCode, finishedAt: new Date().toISOString() },
    });
  const following = follow(plane, 'Pod', ({ type, object: pod }) => {
    const { uid, namespace, deletionTimestamp } = pod.metadata;
    const step = `${uid} ${!!deletionTimestamp}`;
    if (type === 'DELETED' || namespace !== 'ml' || !pod.spec.nodeName || handled.has(step)) return;
    handled.add(step);
    const done = deletionTimestamp
      ? Promise.resolve(exitCodeOf(pod))
          .then((code) => end(pod, code))
          .then(() => plane.remove({ ...pod, apiVersion: 'v1', kind: 'Pod' }))
      : report(pod, 'Running', { running: {} });
    // The control plane may be gone by the time that a late step runs.
    done.catch(() => {});
  });
  return following.then(() => ({ succeed: (pod) => end(pod, 0), crash: (pod) => end(pod, 1) }));
}

/** Nodes with driver 1, and a witness of how often each workload goes from whole to short of a pod. */
export async function busyFleet(count, { exitCodeOf = () => 143, newDriverMs = 0 } = {}) {
  const plane = await startControlPlane({
    controllers: ['daemonset-controller', 'job-controller', 'replicaset-controller'],
    controllerFlags: ['--kube-api-qps=500', '--kube-api-burst=500'],
    scheduler: true,
  });
  onTestFinished(() => plane.stop());
  const [nodes, pods, sizes, whole] = [new Map(), new Map(), new Map(), new Set()];
  const seen = { mostCordoned: 0, restarts: {}, evicted: {}, evictedAt: {} };
  const cordoned = () => [...nodes.values()].filter(({ spec }) => spec.unschedulable).length;
  const running = (app) =>
    [...pods.values()].filter(
      ({ metadata, status }) =>
        metadata.labels.app === app && status.phase === 'Running' && !metadata.deletionTimestamp,
    );
  await runKubelets(plane, {
    minds: ({ metadata }) => metadata.namespace !== 'ml',
    startMs: ({ spec }) => (spec.containers[0].image === 'driver:1' ? 0 : newDriverMs),
  });
  const { succeed, crash } = await runWorkloads(plane, exitCodeOf);
  await follow(plane, 'Node', ({ object }) => {
    nodes.set(object.metadata.name, object);
    seen.mostCordoned = Math.max(seen.mostCordoned, cordoned());
  });
  await follow(plane, 'Pod', ({ type, object }) => {
    const { uid, labels, deletionTimestamp } = object.metadata;
    const { app } = labels;
    if (sizes.has(app) && deletionTimestamp && !pods.get(uid)?.metadata.deletionTimestamp) {
      seen.evicted[app] = (seen.evicted[app] ?? 0) + 1;
      seen.evictedAt[app] = [...(seen.evictedAt[app] ?? []), performance.now()];
    }
    if (type === 'DELETED') pods.delete(uid);
    else pods.set(uid, object);
    if (running(app).length === sizes.get(app)) whole.add(app);
    else if (whole.delete(app) && deletionTimestamp) seen.restarts[app] = (seen.restarts[app] ?? 0) + 1;
  });
  const addNodes = (names) =>
    Promise.all(names.map((name) => plane.apply(pluginNode(name, { status: { capacity: ROOM, allocatable: ROOM } }))));
  await addNodes(nodeNames(count));
  await plane.apply(driver());
  return {
    plane,
    seen,
    running,
    cordoned,
    succeed,
    crash,
    addNodes,
    done: () => [...nodes.values()].filter(({ metadata }) => metadata.labels[STATE] === 'upgrade-done').length,
    upgraded: (version) =>
      running('driver').filter(({ spec }) => spec.containers[0].image.endsWith(`:${version}`)).length,
    jobState: async (name) =>
      (await plane.cluster.get('Job', { namespace: 'ml', name })).status.conditions?.at(-1).type ?? 'Running',
    areWhole: (apps) => apps.every((app) => whole.has(app)),
    async submit(...workloads) {
      for (const { metadata, spec } of workloads) sizes.set(metadata.name, spec.parallelism ?? 1);
      await Promise.all(workloads.map(plane.apply));
      await eventually(() => workloads.every(({ metadata }) => whole.has(metadata.name)), 60_000).toBe(true);
    },
  };
}

/** 24 busy nodes, with jobs of 8, 4, 4, 2 and 2 nodes scattered over them and a notebook on each of the rest, and 2 spare. */
export async function trainingFleet(options) {
  const fleet = await busyFleet(24, options);
  await fleet.submit(...Object.entries(GANGS).map(([name, pods]) => trainingJob(name, pods)));
  for (const number of [1, 2, 3, 4]) await fleet.submit(notebook(`notebook-${number}`));
  await fleet.addNodes(['spare-1', 'spare-2']);
  await eventually(() => fleet.upgraded(1), 60_000).toBe(26);
  return fleet;
}

/** Takes a dump now. Gives a function that has `drover simulate` play driver 2 on it, for the restarts of each workload. */
export async function predictor({ cluster }) {
  const lists = await Promise.all(
    ['Node', 'Pod', 'DaemonSet', 'ControllerRevision', 'Job'].map(async (kind) => {
      const apiVersion = await cluster.discover(kind);
      return (await listAll(cluster, kind)).map((item) => ({ ...item, apiVersion, kind }));
    }),
  );
  const dump = { apiVersion: 'v1', kind: 'List', items: lists.flat() };
  return async (policy) => {
    const scenario = {
      version: 1,
      cluster: ['dump.json'],
      policy,
      changes: [{ at: '1m', apply: [driver({ version: '2', metadata: { uid: undefined } })] }],
    };
    const cwd = folderWith({ 'dump.json': dump, 'scenario.json': scenario });
    const { code, stdout, stderr } = await drover(['simulate', 'scenario.json', '-o', 'json'], { cwd });
    if (code !== 0) throw new Error(stderr);
    const [{ disrupted }] = JSON.parse(stdout).rollouts;
    return Object.fromEntries(disrupted.map(({ workload, restarts }) => [workload.split('/')[2], restarts]));
  };
}

/** Of some counts by workload, those of the five jobs. */
export const ofGangs = (counts) => Object.fromEntries(Object.keys(GANGS).map((name) => [name, counts[name]]));
