import { describe, expect, it } from 'vitest';
import { generateFleet } from '../../../cli/input/scenario-fleet.ts';
import { drover, folderWith } from '../../support/cli.ts';
import { driver, driverPod, revision, rollout, workload } from '../../support/rollout-builders.ts';

/** Ten nodes that run the present driver: gangs on six and on two, and two spare. */
function dump({ backoffLimit, hash = 'v1', without = [], daemonSet = driver({ spec: { nodeSelector: {} } }) } = {}) {
  const jobs = [6, 2].map((nodes) => ({ nodes, count: 1, namespace: 'ml', backoffLimit }));
  const fleet = generateFleet({ nodes: 10, gpus: 8, jobs }, []);
  const drivers = fleet.flatMap(({ kind, metadata }) => (kind === 'Node' ? driverPod(metadata.name, hash) : []));
  const items = [...fleet, daemonSet, revision('v1', 1), ...drivers].filter(({ kind }) => !without.includes(kind));
  return { apiVersion: 'v1', kind: 'List', items };
}

function forecast(objects, settings, ...args) {
  const upgradePolicy = { maxParallelUpgrades: 0, maxUnavailable: 2 };
  const policy = { version: 1, rollouts: [rollout({ upgradePolicy, ...settings })] };
  const cwd = folderWith({ 'dump.json': objects, 'policy.json': policy });
  return drover(['forecast', '-f', 'dump.json', '--policy', 'policy.json', ...args], { cwd });
}

const restartsIn = ({ rollout }) => Object.fromEntries(rollout.disrupted.map((each) => [each.workload, each.restarts]));

describe('drover forecast', () => {
  it('plays a driver that has yet to be applied, and shows what a larger gangs.maxNodes saves', async () => {
    const result = JSON.parse((await forecast(dump(), {}, '-o', 'json')).stdout);
    expect(restartsIn(result)).toEqual({ 'job/ml/train-1': 2, 'job/ml/train-2': 1 });
    expect(result).toMatchObject({
      assumptions: ['that a new driver is applied now'],
      totals: { phase: 'up-to-date', restarts: 3, mostNodesOut: 2 },
      alternatives: [{ maxNodes: 6, phase: 'up-to-date', restarts: 2, mostNodesOut: 6 }],
    });
  });

  it('plays a rollout that is under way, and names the Jobs that it could not check', async () => {
    const { stdout } = await forecast(dump({ hash: 'v0', without: ['Job'] }), { gangs: { maxNodes: 6 } });
    expect(stdout).toMatch(/^Rollout gpu-driver is up-to-date.*Not checked.*job\/ml\/train-1.*In all: 2 restarts/s);
  });

  it('needs no ControllerRevisions, and assumes that the hand-over is done', async () => {
    const daemonSet = driver({ strategy: 'RollingUpdate', spec: { nodeSelector: {} } });
    const objects = dump({ without: ['ControllerRevision'], daemonSet });
    const result = JSON.parse((await forecast(objects, { gangs: { maxNodes: 6 } }, '-o', 'json')).stdout);
    expect(result.totals).toMatchObject({ phase: 'up-to-date', restarts: 2 });
  });

  it.each([
    [true, /It waits for job\/ml\/train-1 to end: .*backoffLimit is 3/],
    [false, /job\/ml\/train-1 .*fails for good: its backoffLimit is 3/],
  ])('says what becomes of a Job with too few retries (protectJobs: %s)', async (protectJobs, expected) => {
    expect((await forecast(dump({ backoffLimit: 3 }), { protectJobs, gangs: { maxNodes: 6 } })).stdout).toMatch(
      expected,
    );
  });

  it.each([
    ['that it works out', undefined],
    ['from the dump', { disruptionsAllowed: 1, currentHealthy: 4, desiredHealthy: 3, expectedPods: 4 }],
  ])('counts an evicted pod as unhealthy, in a budget %s', async (_, status) => {
    const objects = dump({ without: ['Job'] });
    const served = (i) => workload(`chat-${i}`, objects.items.findLast(({ kind }) => kind === 'Node').metadata.name);
    const pods = [0, 1, 2, 3].map(served).map((pod) => ({
      ...pod,
      metadata: { ...pod.metadata, labels: { app: 'chat' } },
      status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
    }));
    const metadata = { name: 'chat', namespace: pods[0].metadata.namespace, generation: 1 };
    const spec = { minAvailable: 3, selector: { matchLabels: { app: 'chat' } } };
    const counted = status && { ...status, observedGeneration: 1 };
    objects.items.push(...pods, {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata,
      spec,
      status: counted,
    });
    const { stdout } = await forecast(objects, {}, '--pod-start', '1h', '--max-nodes', '2');
    expect(stdout.match(/needs \d+ healthy pods and has \d+/g)).toEqual(['needs 3 healthy pods and has 3']);
  });

  it('plays a rollout of nodes, and shows what patience saves where a Job has a deadline', async () => {
    const objects = dump();
    const job = objects.items.find(({ kind }) => kind === 'Job');
    Object.assign(job, { status: { startTime: '2026-01-01T00:00:00Z' } }).spec.activeDeadlineSeconds = 3 * 86_400;
    const nodes = { until: { kernelVersion: '6.8.0' }, provider: 'aws' };
    const settings = { nodes, selector: undefined, namespace: undefined, gangs: { maxNodes: 6 } };
    const { stdout } = await forecast(objects, settings, '--now', '2026-01-01T12:00:00Z');
    expect(stdout).toMatch(
      /10 of 10 nodes done.*86400 \S+ +2 .*604800 \S+ +1 .*1 restart.*not known for job\/ml\/train-2:/s,
    );
  });

  it('finds the driver of a cluster that has no policy', async () => {
    const { stdout } = await drover(['forecast', '-f', 'examples/clusters/inference.yaml']);
    expect(stdout).toMatch(/"drover init" would write.*4 of 4 nodes done.*statefulset\/serving\/chat/s);
  });

  it.each([
    [['DaemonSet'], [], 'the rollout gpu-driver cannot run: no DaemonSet in gpu-operator matches app=driver'],
    [['Node'], [], 'the input holds no nodes'],
    [[], ['--rollout', 'x'], 'there is no rollout x; there is gpu-driver'],
  ])('refuses a dump without %j, given %j', async (without, args, message) => {
    expect(await forecast(dump({ without }), {}, ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

it.each([
  ['under another UID', []],
  [
    'after the old one was deleted',
    [{ at: '10s', delete: { kind: 'DaemonSet', namespace: 'gpu-operator', name: 'driver' } }],
  ],
])('drover simulate rolls out a DaemonSet that is applied %s', async (_, before) => {
  const next = driver({ version: '2', spec: { nodeSelector: {} } });
  const changes = [...before, { at: '1m', apply: { ...next, metadata: { ...next.metadata, uid: 'from-staging' } } }];
  const policy = { version: 1, mode: 'enforce', rollouts: [rollout()] };
  const cwd = folderWith({ 's.json': { version: 1, cluster: dump(), policy, changes } });
  const { stdout } = await drover(['simulate', 's.json', '-o', 'json'], { cwd });
  expect(JSON.parse(stdout).rollouts).toMatchObject([{ phase: 'up-to-date', done: 10 }]);
});
