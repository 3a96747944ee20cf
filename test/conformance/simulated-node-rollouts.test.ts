import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readJobLog } from '../../cli/input/job-log.ts';
import { readScenario } from '../../cli/input/scenario.ts';
import { rolloutOutcomes } from '../../cli/local/simulation/rollouts.ts';
import { simulate } from '../../cli/local/simulation/simulate.ts';
import { folderWith, ROOT } from '../support/cli.ts';
import { kernelFleet } from '../support/kernel-fleet.ts';
import { pluginNode } from '../support/repair-builders.ts';

const KERNEL = { until: { kernelVersion: '6.8.0' }, provider: 'aws' };
const TEMPLATE = { template: { apiVersion: 'example.com/v1', kind: 'RebootTemplate', name: 'reboot' } };

const policyOf = (nodes, more) => ({
  version: 1,
  mode: 'enforce',
  rollouts: [
    {
      name: 'change',
      nodes: { ...KERNEL, ...nodes },
      upgradePolicy: { autoUpgrade: true, maxParallelUpgrades: 0, maxUnavailable: 2 },
      ...more,
    },
  ],
});

async function play(scenario, files) {
  const folder = folderWith({ 's.json': { version: 1, start: '2026-01-01T00:00:00Z', ...scenario }, ...files });
  return simulate(await readScenario(join(folder, 's.json')));
}

describe('a simulated rollout of nodes', () => {
  const fleet = { nodes: 4, groupSize: 2, jobs: [{ nodes: 2 }] };

  it('gives a machine a new boot ID, whichever its dump had', async () => {
    const cluster = pluginNode('gpu-1', { status: { nodeInfo: { bootID: 'boot-1', kernelVersion: '6.7.0' } } });
    expect((await play({ cluster, policy: policyOf() })).rollouts).toMatchObject([{ phase: 'up-to-date', done: 1 }]);
  });

  it.each([
    ['a kernel', {}],
    [
      'an image and a kubelet, by a person',
      { until: { osImage: 'New', kubeletVersion: 'v1.34.1' }, provider: 'manual' },
    ],
    [
      'a label, by a pod',
      { selector: 'pool=gpu', until: { labels: 'image!=old' }, provider: { podTemplate: 'drover/reboot' } },
    ],
    ['a word, by an operator', { until: { once: 'may' }, provider: TEMPLATE }],
    ['a hold', { until: { once: 'cables' }, action: 'hold', provider: 'manual' }],
    ['new machines', { until: { labels: 'image=new' }, action: 'replace' }],
    ['new machines, by an operator', { action: 'replace', provider: TEMPLATE }],
    ['drift', { until: { undrifted: true } }],
    ['drift, by a person', { until: { undrifted: true }, provider: 'manual' }],
    ['racks, with a test', {}, { groupBy: 'rack', tests: [{ podTemplate: 'drover/diag' }] }],
  ])('needs only the policy for %s', async (_, nodes, more) => {
    const { rollouts, summary, timeline } = await play({ fleet, policy: policyOf(nodes, more) });
    expect(timeline.filter(({ type }) => type === 'Warning' || type === 'NodeUpgradeFailed')).toEqual([]);
    expect(rollouts).toMatchObject([{ phase: 'up-to-date', done: 4, disrupted: [{ restarts: 1 }] }]);
    expect(summary).toMatchObject({ mostNodesOut: 2, workloads: [{ interruptions: 1 }] });
    expect(summary.lost.rollouts.gpuHours).toBeGreaterThan(4);
  });

  it('lets a gang start again between two waves of nodes, so that without gangs each wave interrupts it', async () => {
    const policy = policyOf({ soakSeconds: 0 }, { gangs: 'off' });
    const { rollouts } = await play({
      fleet: { nodes: 6, jobs: [{ nodes: 6 }] },
      policy,
      behaviour: { podStart: '2s' },
    });
    expect(rollouts[0].disrupted).toMatchObject([{ restarts: 3 }]);
  });

  it('begins at notBefore', async () => {
    const { timeline } = await play({ fleet, policy: policyOf({}, { notBefore: '2026-01-03T06:00:00Z' }) });
    expect(timeline.find(({ type }) => type === 'RemedyAnswered').at).toBe(Date.parse('2026-01-03T06:00:00Z'));
  });

  it.each([
    ['staysOutOfDate', /its kernel is 0.0.0-old/],
    ['failsTests', /drover.diag failed: exit code 1/],
  ])('halts at a canary that is named under %s', async (key, reason) => {
    const policy = policyOf({}, { canary: {}, tests: [{ podTemplate: 'drover/diag' }] });
    const { rollouts } = await play({ fleet, policy, behaviour: { [key]: ['gpu-002'] } });
    expect(rollouts).toMatchObject([
      { phase: 'halted', done: 0, failures: [{ reason: expect.stringMatching(reason) }] },
    ]);
  });
});

describe("a scenario's jobs", () => {
  const csv = (...rows) => ({
    'jobs.csv': [
      'name,start,seconds,gpus',
      ...rows.map(([name, at, ...rest]) => [name, `2026-01-01 ${at}`, ...rest].join()),
    ].join('\n'),
  });

  async function nodesOfJobsAt(until, files) {
    const { snapshot } = await (await play({ fleet: { nodes: 3 }, jobs: 'jobs.csv', until }, files)).scene();
    return snapshot.Pod.map(({ name, nodeName }) => `${name} ${nodeName}`).sort();
  }

  it('start whole on the fullest nodes, pass one that waits, and end after their time', async () => {
    const files = csv(
      ['a', '00:00', 600, 6],
      ['b', '00:00', 9000, 4],
      ['wide', '00:01', 9000, 16],
      ['c', '00:02', 60, 2],
    );
    expect(await nodesOfJobsAt('150s', files)).toEqual(['a-0 gpu-000', 'b-0 gpu-001', 'c-0 gpu-000']);
    expect(await nodesOfJobsAt('10m', files)).toEqual(['b-0 gpu-001', 'wide-0 gpu-000', 'wide-1 gpu-002']);
  });

  it('keep their progress when they are interrupted', async () => {
    const policy = policyOf({ soakSeconds: 0 }, { notBefore: '2026-01-01T00:30:00Z' });
    const finishedBy = async (until) =>
      (
        await play(
          { fleet: { nodes: 2 }, jobs: 'jobs.csv', policy, until },
          csv(['a', '00:00', 3600, 16], ['huge', '00:00', 1, 17]),
        )
      ).jobs;
    // It stops for 10 s, its machines reboot for 5 minutes, and it starts in one more.
    expect(await finishedBy('66m')).toEqual({ total: 2, finished: 0, tooLarge: 1, waiting: 0 });
    expect(await finishedBy('67m')).toMatchObject({ finished: 1 });
  });

  it.each([
    [86_400, ['job/jobs/pretrain']],
    [0, ['job/jobs/evaluate', 'job/jobs/finetune', 'job/jobs/pretrain']],
  ])('of the example are spared as it says, with a patience of %i s', async (letJobsFinishSeconds, interrupted) => {
    const scenario = await readScenario(join(ROOT, 'examples', 'kernel-rollout.yaml'));
    const rollouts = [{ ...scenario.policy.rollouts[0], letJobsFinishSeconds }];
    const {
      summary,
      jobs,
      rollouts: outcomes,
    } = await simulate({ ...scenario, policy: { ...scenario.policy, rollouts } });
    expect(summary.workloads.map(({ workload }) => workload).sort()).toEqual(interrupted);
    expect(outcomes[0].disrupted.filter(({ unchecked }) => unchecked)).toEqual([]);
    expect(jobs.finished).toBe(6);
  });

  const read = (text) => readJobLog(join(folderWith({ 'jobs.csv': text }), 'jobs.csv'));

  it('are read as a spreadsheet writes them, under names that Kubernetes takes', async () => {
    const rows = [
      'Jobs',
      'GPUs;Name;Start;Seconds',
      '8,0;My Run;13.01.2026 10:00;1.234,5',
      '1;My Run;14.01.2026;1 000',
      '0;cpu;14.01.2026;5',
    ];
    expect(await read(rows.join('\r\n'))).toEqual([
      { name: 'my-run', start: Date.parse('2026-01-13T10:00:00Z'), takes: 1_235_000, gpus: 8 },
      { name: 'my-run-2', start: Date.parse('2026-01-14T00:00:00Z'), takes: 1_000_000, gpus: 1 },
    ]);
  });

  it.each([
    ['a,2026-01-01,"3,600",8', 'jobs.csv:2: seconds: "3,600" may have decimals or thousands'],
    ['a,2026-01-01,-5,8', 'jobs.csv:2: seconds: expected a number that is not negative'],
    ['a,2026-01-01,60,0.5', 'jobs.csv:2: gpus: expected a whole number'],
    ['a,2026-01-01,,8', 'jobs.csv:2: "seconds" is empty'],
  ])('refuse the row %s', async (row, message) => {
    await expect(read(`name,start,seconds,gpus\n${row}`)).rejects.toThrow(message);
  });
});

it("lists a rollout's workloads alike in any order of one instant's evictions", async () => {
  const drover = await kernelFleet({ nodes: 1 });
  await drover.start();
  const evictions = ['b', 'a', 'c'].map((name) => ({
    type: 'UpgradePodEvicted',
    at: 0,
    object: `pod/ml/${name}`,
    detail: { rollout: 'kernel', namespace: 'ml', name, uid: name },
  }));
  const losses = { cluster: drover.cluster, replicas: [], lostWork: 0 };
  const [{ disrupted }] = await rolloutOutcomes(drover.table, evictions, losses);
  expect(disrupted.flatMap(({ pods }) => pods)).toEqual(['ml/a', 'ml/b', 'ml/c']);
});
