import { describe, expect, it } from 'vitest';
import { entriesAbout } from '../../../cli/insight/history.ts';
import { parseObjectName } from '../../../cli/insight/object-name.ts';
import { loadStatus } from '../../../cli/insight/status.ts';
import { nodeExplainer } from '../../../cli/insight/why-node.ts';
import { explainPod } from '../../../cli/insight/why-pod.ts';
import { memoryTable } from '../../../cli/local/table/memory.ts';
import { describeStatus } from '../../../cli/output/insight/status.ts';
import { pause } from '../../../shared/controllers/controls.ts';
import { days, seconds } from '../../../shared/model/time.ts';
import { appendHistory, trimHistory } from '../../../shared/projection/history.ts';
import { ALL_SHARDS } from '../../../shared/projection/shards.ts';
import { anyTaint, claim, job, pod, rule, slice, T0, XID, xid } from '../../support/builders.ts';
import { drover, EXAMPLE, folderWith } from '../../support/cli.ts';
import { disruptionBudget, driver, driverPod, fleet, gpuNode, workload } from '../../support/rollout-builders.ts';
import { sceneOf } from '../../support/scene.ts';
import { world } from '../../support/world.ts';

const onDump = (items, ...args) =>
  drover([...args, '-f', 'dump.json'], { cwd: folderWith({ 'dump.json': items.flat() }) });

describe('drover why, on a dump', () => {
  it('gives the chain from taint to workload, and the sum behind the deadline', async () => {
    const { stdout } = await drover(['why', 'pod/ml/pretrain-1', ...EXAMPLE, '-o', 'json']);
    expect(JSON.parse(stdout)).toMatchObject({
      outcome: 'evicted',
      at: '2026-01-01T03:08:00Z',
      workload: 'job/pretrain',
      chain: [
        {
          taint: 'gpu.nvidia.com/xid=48:NoSchedule',
          device: 'gpu.nvidia.com/h100-2/gpu-3',
          claim: 'pretrain-1-gpu',
          reasoning:
            'first seen 2026-01-01T02:58:00Z + the longer of 5m of grace from the rule needs-reset and 10m of toleration',
        },
      ],
      actors: [expect.stringContaining('Eviction API')],
    });
  });

  it.each([
    [[slice(), job()], 'its device has no taint'],
    [[slice({ taints: [xid()] }), job({ tolerations: [anyTaint()] })], 'the claim tolerates it without limit'],
    [[slice({ taints: [xid({ effect: 'None' })] }), job()], 'no rule in eviction.escalate matches'],
    [[pod({ node: null }), claim()], 'it is not bound to a node'],
    [[pod({ spec: { resourceClaims: [] } })], 'it names no ResourceClaim'],
    [[pod()], 'its ResourceClaim ml/train-gpu was not found'],
    [[pod({ status: { phase: 'Succeeded' } })], 'is finished'],
  ])('says why nothing will happen (%#)', async (items, reason) => {
    expect((await onDump(items, 'why', 'pod', 'train', '-n', 'ml')).stdout).toContain(reason);
  });

  it("says that Kubernetes' own controller also acts on NoExecute", async () => {
    expect((await onDump([rule(), job()], 'why', 'pod/ml/train')).stdout).toContain(
      "so does Kubernetes' own controller",
    );
  });

  it('says why a DaemonSet leaves a node out', async () => {
    const { stdout } = await onDump([gpuNode('cpu-1', { labels: { gpu: 'false' } }), driver()], 'why', 'node/cpu-1');
    expect(stdout).toMatch(/gpu-operator\/driver +.*gpu/);
  });

  it('points to the namespace that was probably meant', async () => {
    expect(await onDump([job()], 'why', 'pod/train')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('did you mean pod/ml/train?'),
    });
  });

  it('takes the object from after the files, as kubectl does', async () => {
    const cwd = folderWith({ 'a.json': [slice()], 'b.json': job() });
    const [found, lacking] = await Promise.all([
      drover(['why', '-f', 'a.json', 'b.json', 'pod', 'ml/train'], { cwd }),
      drover(['why', '-f', 'a.json', 'b.json'], { cwd }),
    ]);
    expect(found.stdout).toContain('its device has no taint');
    expect(lacking).toMatchObject({ code: 2, stderr: expect.stringContaining("missing required argument 'object'") });
  });

  it('says how to ask a cluster or a dump when there is no state', async () => {
    expect(await drover(['why', 'pod/ml/train'], { cwd: folderWith() })).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/holds no state.*--context NAME.*-f FILE/),
    });
  });

  it('names a DaemonSet whose pod on the node has finished', async () => {
    const finished = { ...driverPod('node-1', 'a'), status: { phase: 'Failed' } };
    const { stdout } = await onDump([gpuNode('node-1'), driver(), finished], 'why', 'node/node-1');
    expect(stdout).toMatch(/gpu-operator\/driver +it should run here, and its pod is unbound, finished/);
  });

  it('keeps text from the cluster from steering the terminal', async () => {
    const { stdout } = await onDump(
      [slice({ taints: [xid({ value: '\u001b[2J\nforged' })] }), job()],
      'why',
      'node/node-1',
    );
    expect([stdout.includes('\u001b'), stdout.includes('\nforged'), stdout.includes('\\u001b[2J')]).toEqual([
      false,
      false,
      true,
    ]);
  });
});

describe('object names', () => {
  const kinds = ['pod', 'node', 'breaker'];
  it.each([
    [['pods/ml/a'], undefined, 'pod/ml/a'],
    [['po', 'a'], 'ml', 'pod/ml/a'],
    [['Pod/a'], undefined, 'pod/default/a'],
    [['no/n'], 'ml', 'node/n'],
    [['breaker'], undefined, 'breaker'],
  ])('%j with -n %s', (words, namespace, object) =>
    expect(parseObjectName(words, namespace, kinds).object).toBe(object),
  );

  it.each([[['a']], [['pod']], [['node/a/b']], [['pod//a']]])('refuses %j', (words) => {
    expect(() => parseObjectName(words, undefined, kinds)).toThrow('expected pod/NAMESPACE/NAME, node/NAME or breaker');
  });
});

/** A blocked escalation on node-03, and a rollout whose first node is stuck behind a disruption budget. */
async function troubled() {
  const ready = { conditions: [{ type: 'Ready', status: 'True' }] };
  const holder = pod({ node: 'node-03', metadata: { labels: { app: 'train' } }, status: ready });
  const taint = slice({ node: 'node-03', taints: [xid({ effect: 'NoSchedule' })] });
  const others = ['node-01', 'node-02'].map((node) => workload(`serve-${node}`, node, { labels: { app: 'serve' } }));
  const objects = [holder, claim({ pods: [holder] }), taint, disruptionBudget('train'), others];
  const running = await fleet({
    nodes: 3,
    objects,
    policy: { eviction: { escalate: [{ name: 'xid', key: XID, afterSeconds: 10 }], breaker: {} } },
  });
  running.on('cluster.evictPod', (proceed, { fn }) => {
    if (fn === 'upgrade-node') running.cluster.apply(disruptionBudget('serve', 2));
    return proceed();
  });
  await running.rollOut();
  await running.wait(30);
  return running;
}

describe('from stored state', () => {
  it('why names what blocks a pod, and what a waiting node waits for', async () => {
    const { table, clock, runtime } = await troubled();
    const ofPod = await sceneOf({ table, clock }, { pod: 'ml/train' });
    expect(explainPod(ofPod.snapshot.Pod[0], ofPod).blockedBy).toEqual([
      expect.stringMatching(/disruption budget train .*; attempt \d+ is in/),
    ]);
    await pause(runtime.ports, 'gpu-driver', { by: 'ada', reason: 'lunch' });
    const ofNode = await sceneOf({ table, clock }, { node: 'node-02' });
    expect(nodeExplainer(ofNode).explain('node-02').upgrades).toMatchObject([
      {
        state: 'upgrade-required',
        blockedBy: [expect.stringMatching(/^paused by ada at .*: lunch$/), 'maxParallelUpgrades is 1'],
      },
    ]);
  });

  it('status shows it all on one screen', async () => {
    const { table, clock } = await troubled();
    const screen = describeStatus(await loadStatus(table, clock.now()), 'test');
    for (const line of [
      /^Mode +enforce$/m,
      /^Data +current$/m,
      /^Breaker +closed: 1 node in the last 10m, and the limit is 10$/m,
      /^Evictions: 0 pending, 2 blocked$/m,
      /^ml\/serve-node-01 +node-01 +now +blocked: The disruption budget serve .*\(rollout gpu-driver\)$/m,
      /^ml\/train +node-03 +\d+s ago +blocked: The disruption budget train/m,
      /^Rollout gpu-driver: in-progress +\[>{10}\.{20}\] 0 of 3 nodes done, 1 upgrading, 0 failed, 2 waiting$/m,
      /^ +limit +maxParallelUpgrades is 1$/m,
      /^node-01 +pod-deletion-required +\d+s +pod ml\/serve-node-01 cannot be evicted/m,
      /^Coverage: no gaps$/m,
    ]) {
      expect(screen).toMatch(line);
    }
    expect(describeStatus(await loadStatus(table, clock.now() + seconds(600)), 'test')).toContain(
      'the watch is not hearing',
    );
  });

  it("status counts a pool's devices as they are now", async () => {
    const running = await world({ objects: [gpuNode('node-1', { labels: { 'eks.amazonaws.com/nodegroup': 'gpu' } })] });
    await running.wait(10);
    await running.apply(slice({ devices: { 'gpu-0': [], 'gpu-1': [xid()] } }), job());
    expect((await loadStatus(running.table, running.clock.now())).pools).toMatchObject([
      { name: 'gpu', devices: [{ total: 2, tainted: 1, allocated: 1 }] },
    ]);
  });

  it('history outlives the pod and its node', async () => {
    const running = await world({
      objects: [gpuNode('node-1'), job(), rule(), job({ namespace: 'other', node: 'node-2' })],
    });
    await running.remove(pod(), gpuNode('node-1'));
    const about = async (filter) =>
      (await entriesAbout(running.table, { since: 0, now: T0, ...filter })).map(({ type }) => type).sort();
    for (const filter of [{ object: 'node/node-1' }, { object: 'pod/ml/train' }, { namespace: 'ml' }]) {
      expect(await about(filter)).toEqual(['EvictionScheduled', 'EvictionStarted', 'PodEvicted']);
    }
    expect(await about({ since: T0 + 1 })).toEqual([]);
  });

  it('history is in the order of what happened, not of its recording', async () => {
    const table = memoryTable();
    const changed = (message, at) => [{ type: 'NodeUpgradeChanged', object: 'node/a', message, at }];
    await appendHistory(table, changed('second', T0 + 2), T0 + 5, 90);
    await appendHistory(table, changed('first', T0 + 1), T0 + 9, 90);
    expect((await entriesAbout(table, { since: 0, now: T0 })).map(({ message }) => message)).toEqual([
      'first',
      'second',
    ]);
  });

  it('history is kept for its days and no longer', async () => {
    const table = memoryTable();
    await appendHistory(table, [{ type: 'PodEvicted', object: 'pod/a/b', message: '' }], T0, 90);
    const count = async (now) => (await entriesAbout(table, { since: 0, now })).length;
    expect([await count(T0 + days(89)), await count(T0 + days(90))]).toEqual([1, 0]);
    for (const shard of ALL_SHARDS) await trimHistory(table, shard, T0 + days(90));
    expect(table.dump()).toEqual([]);
  });
});

describe('the blast radius', () => {
  const items = [
    slice({ devices: { 'gpu-0': [], 'gpu-1': [], 'gpu-2': [] } }),
    job(),
    job({ name: 'b', namespace: 'web', device: 'gpu-1' }),
    rule(),
  ];

  it('sums up devices, pods, workloads and namespaces', async () => {
    expect(JSON.parse((await onDump(items, 'plan', '-o', 'json')).stdout).blastRadius).toEqual({
      devices: 3,
      pods: 2,
      nodes: 1,
      workloads: ['pod/ml/train', 'pod/web/b'],
      namespaces: ['ml', 'web'],
    });
  });

  it.each([
    [['--fail-above', '1'], 1],
    [['--fail-above', '2'], 0],
    [['--fail-above', '1', '-n', 'web'], 0],
    [['--fail-above', 'few'], 2],
  ])('with %j exits %i', async (args, code) => expect((await onDump(items, 'plan', ...args)).code).toBe(code));
});

describe('drover schema', () => {
  it('prints the schema that is published', async () => {
    await expect((await drover(['schema'])).stdout).toMatchFileSnapshot('../../../docs/policy.schema.json');
  });
});

it.each(['./dump.json', 'policy.yaml'])('drover report does not write over its input %s', async (output) => {
  const cwd = folderWith({ 'dump.json': [slice()], 'policy.yaml': 'version: 1' });
  expect(await drover(['report', '-f', 'dump.json', '--policy', 'policy.yaml', '-o', output], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is an input'),
  });
});
