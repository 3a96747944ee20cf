// Repairs and rollouts share one queue: who waits, who goes first, and who goes together.
import { describe, expect, it } from 'vitest';
import { readScenario } from '../../cli/input/scenario.ts';
import { simulate } from '../../cli/local/simulation/simulate.ts';
import { requestRepair } from '../../shared/controllers/repair/commands.ts';
import { days, hours, minutes } from '../../shared/model/time.ts';
import { controlledBy, T0 } from '../support/builders.ts';
import { folderWith } from '../support/cli.ts';
import { batchJob, gpuContainer, IGNORE_DISRUPTIONS, range } from '../support/gang-builders.ts';
import { instanceId } from '../support/repair-builders.ts';
import { workload } from '../support/rollout-builders.ts';
import { budgetOver, replicas, workingFleet } from '../support/working-fleet.ts';

const AWS = { repair: { provider: 'aws' } };
const upTo = (maxUnavailable, more) => ({ upgradePolicy: { maxParallelUpgrades: 0, maxUnavailable }, ...more });
const job = (name, nodes, spec, more) => [
  batchJob(name, { pods: nodes.length, ...spec }),
  replicas(name, nodes, { kind: 'Job', ...more }),
];

async function expectFinished(drover) {
  expect([drover.failures(), drover.seen.failedJobs, drover.cordoned()]).toEqual([[], [], []]);
  expect(await drover.progress()).toMatchObject({ phase: 'up-to-date' });
}

describe('an urgent fault under a Job of independent pods', () => {
  const onFirstNode = (count) => [...Array(count).fill(1), 2, 2, 3];

  it.each([
    ['the default backoffLimit', 7, {}],
    ['no retries', 1, { backoffLimit: 0 }],
    ['its retries nearly used up', 2, { status: { failed: 5 } }],
  ])('cordons the node, spares a Job with %s, and says what it waits for', async (_, count, spec) => {
    const objects = [job('sweep', onFirstNode(count), spec, { gpus: 1 }), replicas('web', [1], { gpus: 1 })];
    const drover = await workingFleet({ nodes: 4, objects, policy: AWS });
    await drover.fail(1, 48);
    await drover.minutes(30);
    expect([drover.cordoned(), drover.rounds('sweep'), drover.rounds('web')]).toEqual([['node-01'], [], [1]]);
    expect(await drover.repair()).toMatchObject({ blocker: 'job-would-fail' });
    const notices = [...drover.published('RepairBlocked'), ...drover.published('RepairHeld')];
    expect(notices).toMatchObject([{ detail: { message: expect.stringContaining('job/ml/sweep') } }]);

    await drover.finish('sweep');
    await drover.minutes(20);
    expect([drover.cordoned(), drover.machineCalls().length, drover.seen.failedJobs]).toEqual([[], 1, []]);
  });

  it('evicts the pods of a Job that can bear it', async () => {
    const drover = await workingFleet({
      nodes: 4,
      objects: job('sweep', onFirstNode(6), {}, { gpus: 1 }),
      policy: AWS,
    });
    await drover.fail(1, 48);
    await drover.minutes(20);
    expect([drover.rounds('sweep'), drover.seen.failedJobs, drover.cordoned()]).toEqual([[6], [], []]);
  });
});

describe("an MPIJob's workers", () => {
  const owner = controlledBy({
    apiVersion: 'kubeflow.org/v2beta1',
    kind: 'MPIJob',
    metadata: { name: 'hpl', uid: 'hpl' },
  });
  const labels = (role) => ({
    app: 'hpl',
    'training.kubeflow.org/job-name': 'hpl',
    'training.kubeflow.org/operator-name': 'mpi-operator',
    'training.kubeflow.org/job-role': role,
  });
  function mpiJob(spec, launcherNode) {
    const launcher = batchJob('hpl-launcher', { ...spec, metadata: { ownerReferences: owner } });
    const metadata = { ownerReferences: controlledBy(launcher) };
    const workers = ['node-01', 'node-02'].map((node) =>
      workload(`hpl-${node}`, node, {
        labels: labels('worker'),
        metadata: { ownerReferences: owner },
        spec: { containers: [gpuContainer(8)] },
      }),
    );
    return [
      launcher,
      workload('hpl-launcher-a', launcherNode, { gpu: false, labels: labels('launcher'), metadata }),
      workers,
    ];
  }

  it.each([
    ['on a node of its own', { backoffLimit: 0 }, 'node-03'],
    ['beside a worker', { backoffLimit: 0 }, 'node-01'],
    ['on a node with no GPUs', { backoffLimit: 2, status: { failed: 2 } }, 'cpu-1'],
  ])('stay while their launcher, %s, has no retry left', async (_, spec, node) => {
    const drover = await workingFleet({ nodes: 3, objects: mpiJob(spec, node), settings: upTo(3) });
    await drover.rollOut();
    await drover.minutes(15);
    expect(drover.seen.evictions).toEqual([]);
    expect((await drover.progress()).protectedJobs).toHaveLength(1);
    await drover.finish('hpl');
    await drover.minutes(10);
    await expectFinished(drover);
  });

  it('go together if it has one', async () => {
    const drover = await workingFleet({ nodes: 3, objects: mpiJob({ backoffLimit: 1 }, 'node-03'), settings: upTo(3) });
    await drover.rollOut();
    await drover.minutes(10);
    expect(drover.rounds('hpl')).toHaveLength(1);
    await expectFinished(drover);
  });
});

describe('reboots that can wait a week', () => {
  /** A gang on the first `size` nodes, each of which gets XID 63 after its delay. */
  async function week({ size, delays, repair, backoffLimit }) {
    const scenario = {
      version: 1,
      start: new Date(T0).toISOString(),
      until: '8d',
      behaviour: { person: 'never' },
      fleet: { nodes: size + 2, jobs: [{ nodes: size, backoffLimit }] },
      policy: { version: 1, mode: 'enforce', repair: { provider: 'aws', ...repair } },
      changes: delays.map((at, index) => ({ at, fault: { node: `gpu-00${index}`, code: 'XID 63' } })),
    };
    const played = await simulate(await readScenario(`${folderWith({ 'week.json': scenario })}/week.json`));
    const all = (...types) => played.timeline.filter(({ type }) => types.includes(type));
    return { ...played, all, outcomes: played.repairs.map(({ outcome }) => outcome) };
  }

  it.each([
    [2, 0],
    [3, 2],
  ])('wait for a gang of %i with backoffLimit %i, and say so at the deadline', async (size, backoffLimit) => {
    const { all, repairs } = await week({ size, backoffLimit, delays: ['1m'] });
    expect(all('RepairPodEvicted', 'Workload', 'RemedyStarted')).toEqual([]);
    expect(repairs).toMatchObject([{ reason: expect.stringContaining('job/ml/train-1') }]);
    const notices = all('RepairBlocked', 'RepairHeld');
    expect(notices).toMatchObject([{ message: expect.stringContaining('job/ml/train-1') }]);
    expect(Math.abs(notices[0].at - T0 - days(7))).toBeLessThan(hours(1));
  });

  it.each([
    [3, ['1m', '2h', '5h']],
    [4, ['1m', '3d']],
  ])('restart a gang of %i once, with faults after %j', async (size, delays) => {
    const { all, outcomes } = await week({ size, delays, repair: { maxUnavailable: size } });
    expect(outcomes).toEqual(delays.map(() => 'repaired'));
    expect(new Set(all('RepairPodEvicted').map(({ at }) => at)).size).toBe(1);
  });

  it.each([
    [3, 1],
    [5, 2],
  ])('drain all of %i nodes before their one deadline, through %i slots', async (size, maxUnavailable) => {
    const { all, outcomes } = await week({ size, delays: Array(size).fill('1m'), repair: { maxUnavailable } });
    expect(outcomes).toEqual(Array(size).fill('repaired'));
    expect(all('RemedyStarted').filter(({ at }) => at > T0 + days(7) + minutes(1))).toEqual([]);
  });
});

describe('a slot', () => {
  it.each([79, 48])('passes from a fault that can wait for its person to XID %i', async (xid) => {
    const drover = await workingFleet({
      nodes: 4,
      objects: replicas('llm', [1, 2], { gang: true }),
      policy: { repair: {} },
    });
    await drover.fail(4, 63);
    await drover.minutes(10);
    expect(drover.cordoned()).toEqual(['node-04']);
    await drover.fail(1, xid);
    await drover.minutes(3);
    expect([drover.cordoned(), drover.seen.mostCordoned]).toEqual([['node-01'], 1]);
  });

  it.each([
    [true, ['reboot', 'terminate'], []],
    [false, ['reboot'], ['node-01']],
  ])('of a machine that never comes back, with replace %s, ends in %j', async (replace, calls, cordoned) => {
    const policy = { repair: { provider: 'aws', replace } };
    const drover = await workingFleet({ nodes: 3, policy, behaviour: { reboot: days(100) } });
    await drover.fail(1, 48);
    await drover.minutes(45);
    expect(drover.machineCalls()).toEqual(calls.map((call) => `${call} ${instanceId('node-01')}`));
    expect(drover.cordoned()).toEqual(cordoned);
  });

  it.each([
    ['first', 'a', 'b'],
    ['last', 'b', 'a'],
  ])('is not kept by a Job that never ends and whose nodes sort %s', async (_, _endless, ending) => {
    const objects = [job('a', [1, 2], { backoffLimit: 0 }), job('b', [3, 4], { backoffLimit: 0 })];
    const drover = await workingFleet({ nodes: 4, objects });
    await drover.rollOut();
    await drover.minutes(10);
    await drover.finish(ending);
    await drover.minutes(10);
    expect(await drover.progress()).toMatchObject({ done: 2, failed: 0 });
    expect([drover.seen.evictions, drover.seen.mostCordoned]).toEqual([[], 1]);
  });
});

describe('a disruption budget', () => {
  const NONE = budgetOver({ app: 'chat' }, { maxUnavailable: 0 });

  it.each([
    ['deleted', (drover) => drover.remove(NONE)],
    ['loosened', (drover) => drover.apply(budgetOver({ app: 'chat' }, { maxUnavailable: 1 }))],
    ['left with no running pod', (drover) => drover.finish('chat')],
  ])('that has held a repair lets it go on once it is %s', async (_, clear) => {
    const drover = await workingFleet({ nodes: 3, objects: [replicas('chat', [1, 2]), NONE], policy: AWS });
    await drover.fail(1, 48);
    await drover.minutes(15);
    expect(await drover.repair()).toMatchObject({ state: 'held', blockedEviction: { pod: 'ml/chat-0' } });
    await clear(drover);
    await drover.minutes(20);
    expect([drover.cordoned(), drover.machineCalls().length, await drover.codes()]).toEqual([[], 1, []]);
  });

  it.each([
    ['a gang', true],
    ['replicas', false],
  ])('that lets none of %s go fails no node, and the rollout ends after they do', async (_, gang) => {
    const objects = [replicas('chat', [1, 2], { gang }), budgetOver({ app: 'chat' }, { minAvailable: 2 })];
    const drover = await workingFleet({ nodes: 3, objects, settings: upTo(3) });
    await drover.rollOut();
    await drover.minutes(20);
    expect([drover.cordoned(), await drover.progress()]).toMatchObject([[], { done: 1, blocker: 'disruption-budget' }]);
    await drover.finish('chat');
    await drover.minutes(10);
    await expectFinished(drover);
  });

  it.each([2, 3])('that %i gangs share lets each go whole, in turn', async (count) => {
    const names = range(1, count).map((number) => `group-${number}`);
    const gangs = names.map((name, i) =>
      replicas(name, [i + 1, i + 1 + count], { gang: true, labels: { model: 'llm' } }),
    );
    const drover = await workingFleet({
      nodes: 2 * count,
      objects: [gangs, budgetOver({ model: 'llm' }, { maxUnavailable: 2 })],
      settings: upTo(2 * count),
      behaviour: { podStart: minutes(10) },
    });
    await drover.rollOut();
    await drover.minutes(15 * count);
    expect([names.map(drover.rounds), drover.seen.mostCordoned]).toEqual([names.map(() => [2]), 2]);
    await expectFinished(drover);
  });

  const bound = (nodes, gpus) => [
    replicas('bound', nodes, { gang: true, gpus }),
    budgetOver({ app: 'bound' }, { maxUnavailable: 1 }),
  ];
  const other = (name, nodes, gpus) => replicas(name, nodes, { gang: true, gpus });

  it.each([
    ['alone on its nodes', 4, [bound([1, 2, 3, 4], 8)], upTo(3)],
    [
      'beside a batch that may pass the budget',
      7,
      [
        bound([2, 4, 6], 8),
        other('wide', [1, 3, 5], 4),
        job('fit', [1, 3], { podFailurePolicy: IGNORE_DISRUPTIONS }, { gang: true, gpus: 4 }),
      ],
      upTo(2, { gangs: { maxNodes: 5 } }),
    ],
    ['on nodes that one other gang joins', 4, [bound([1, 2], 4), other('over', [1, 2, 3], 4)], upTo(4)],
    [
      'on nodes that a chain of gangs joins',
      6,
      [
        bound([1, 4], 4),
        other('left', [1, 2], 4),
        other('middle', [2, 3], 4),
        other('right', [3, 4], 4),
        other('far', [5, 6], 8),
      ],
      upTo(4),
    ],
  ])('that binds a gang %s has it go node by node', async (_, nodes, objects, settings) => {
    const drover = await workingFleet({ nodes, objects, settings });
    const hosts = () =>
      drover.cluster.all('Pod').flatMap(({ metadata, spec }) => (metadata.labels.app === 'bound' ? spec.nodeName : []));
    const together = new Set();
    drover.cluster.onChange(() => together.add(drover.cordoned().filter((name) => hosts().includes(name)).length));
    await drover.rollOut();
    await drover.minutes(40);
    await expectFinished(drover);
    expect(Math.max(...together)).toBe(1);
  });

  it.each([
    [6, 3, 2],
    [20, 4, 4],
    [75, 2, 2],
  ])('over inference that loads in %i minutes on %i nodes fails none of %i at a time', async (load, nodes, most) => {
    const drover = await workingFleet({
      nodes,
      objects: [
        replicas('llm', range(1, nodes), { kind: 'ReplicaSet' }),
        budgetOver({ app: 'llm' }, { maxUnavailable: 1 }),
      ],
      settings: upTo(most),
      behaviour: { podStart: minutes(load) },
    });
    await drover.rollOut();
    await drover.minutes((load + 3) * nodes);
    await expectFinished(drover);
    expect([drover.seen.mostCordoned, drover.rounds('llm').length]).toEqual([1, nodes]);
  });

  it('over slow inference with two replicas to a node fails no node', async () => {
    const drover = await workingFleet({
      nodes: 3,
      objects: [
        replicas('llm', [1, 1, 2, 2], { kind: 'ReplicaSet', gpus: 4 }),
        budgetOver({ app: 'llm' }, { maxUnavailable: 1 }),
      ],
      settings: upTo(2),
      behaviour: { podStart: minutes(6) },
    });
    await drover.rollOut();
    await drover.minutes(45);
    await expectFinished(drover);
  });
});

it('takes the slot of a node that waits for its gang’s Job, for the binding deadline of another node of that gang', async () => {
  const objects = job('train', [1, 2], { backoffLimit: 0 }, { labels: { 'drover/gang': 'train' } });
  const drover = await workingFleet({ nodes: 2, objects, policy: { repair: { provider: 'aws', maxUnavailable: 1 } } });
  await drover.fail(1, 63);
  await drover.minutes(5);
  expect(drover.cordoned()).toEqual(['node-01']);
  const before = drover.clock.now() + hours(2);
  await requestRepair(drover.runtime.ports, 'node-02', { remedy: 'reboot', before }, { by: 'ada' });
  await drover.minutes(120);
  expect(drover.machineCalls()).toContain(`reboot ${instanceId('node-02')}`);
});
