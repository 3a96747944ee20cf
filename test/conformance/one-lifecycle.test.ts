// What holds for a node whichever source asks for it to be emptied, and what a person is told of it.
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { openStateFolder } from '../../cli/local/state/folder.ts';
import { describeStatus } from '../../cli/output/insight/status.ts';
import { ApiError } from '../../shared/cluster/errors.ts';
import { releaseNode, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { drover as command, folderWith } from '../support/cli.ts';
import { batchJob, nodeName, range } from '../support/gang-builders.ts';
import { instanceId } from '../support/repair-builders.ts';
import { budgetOver, replicas, workingFleet } from '../support/working-fleet.ts';

const AWS = { repair: { provider: 'aws' } };
const rebootOf = (number) => `reboot ${instanceId(nodeName(number))}`;
const cordon = (drover, unschedulable) =>
  drover.cluster.patch('Node', { name: 'node-01' }, { spec: { unschedulable } }, { type: 'merge' });
const askForReboot = (drover, number, before) =>
  requestRepair(drover.runtime.ports, nodeName(number), { remedy: 'reboot', before }, { by: 'ada' });

/** Gives a function that runs the command line on a state folder with the table as it is now. */
async function stateOf({ table }) {
  const cwd = folderWith();
  const folder = await openStateFolder(join(cwd, 'state'));
  await folder.table.putAll(table.dump());
  await folder.close();
  return async (...args) => (await command([...args, '--state', 'state'], { cwd })).stdout;
}

describe('a held node that someone has uncordoned', () => {
  it.each([
    ['a person to reboot it', {}],
    ['another machine', { provider: 'aws', reboots: { max: 0 } }],
  ])('while it waited for %s is not called drained, and is drained again once cordoned', async (_, repair) => {
    const drover = await workingFleet({ nodes: 2, policy: { repair } });
    await drover.fail(1, 48);
    await drover.minutes(3);
    await cordon(drover, null);
    await drover.apply(replicas('late', [1]));
    await drover.minutes(10);
    const held = await drover.repair();
    expect([held, drover.cordoned(), drover.seen.evictions]).toMatchObject([{ blocker: 'uncordoned' }, [], []]);
    expect(describeStatus(await drover.status(), 'test')).not.toContain('it is drained');
    expect(drover.published('RepairHeld').at(-1).detail.message).toContain('uncordoned');

    await cordon(drover, true);
    await drover.minutes(3);
    expect([drover.rounds('late'), (await drover.repair()).blocker]).toEqual([
      [1],
      expect.stringMatching(/awaits-person|no-remedy/),
    ]);
  });

  it('is not rebooted under a new job when the policy gets a provider', async () => {
    const drover = await workingFleet({ nodes: 2, policy: { repair: {} } });
    await drover.fail(1, 48);
    await drover.minutes(3);
    await cordon(drover, null);
    await drover.apply(replicas('late', [1]));
    await drover.setPolicy({ rollouts: drover.rollouts, ...AWS });
    await drover.minutes(10);
    expect([drover.machineCalls(), drover.isRunning('ml/late-0')]).toEqual([[], true]);
  });
});

describe('planned reboots', () => {
  it.each([
    ['at once', undefined],
    ['before a time', 3_600_000],
  ])('asked for %s leave reboots.max to the first real fault', async (_, within) => {
    const drover = await workingFleet({ nodes: 2, policy: { repair: { provider: 'aws', replace: true } } });
    for (const _ of range(1, 2)) {
      await askForReboot(drover, 1, within && drover.clock.now() + within);
      await drover.minutes(15);
    }
    await drover.fail(1, 48);
    await drover.minutes(20);
    expect([drover.machineCalls(), drover.cordoned()]).toEqual([[1, 1, 1].map(rebootOf), []]);
  });

  const BREAKER = { eviction: { breaker: { maxNodes: 2, windowSeconds: 7200 } } };

  it('do not trip the breaker, and let an XID 79 go first', async () => {
    const drover = await workingFleet({
      nodes: 6,
      objects: replicas('web', range(1, 6), { gpus: 1 }),
      policy: { ...AWS, ...BREAKER },
    });
    for (const number of range(1, 5)) await askForReboot(drover, number);
    await drover.minutes(1);
    await drover.fail(6, 79);
    await drover.minutes(70);
    expect(drover.machineCalls()).toEqual([1, 6, 2, 3, 4, 5].map(rebootOf));
    expect((await drover.status()).breaker).toMatchObject({ state: 'closed', nodes: 1 });
  });

  it('go on under a tripped breaker, which counts the repairs that it does hold', async () => {
    const policy = { repair: { provider: 'aws', maxUnavailable: 6 }, ...BREAKER };
    const drover = await workingFleet({ nodes: 6, policy });
    for (const number of range(1, 4)) await drover.fail(number, 48);
    await drover.minutes(2);
    await askForReboot(drover, 6);
    await drover.minutes(1);
    const held = (await drover.status()).repairs.nodes.filter(({ blocker }) => blocker === 'breaker');
    expect([held.length + drover.machineCalls().length, drover.machineCalls().at(-1)]).toEqual([5, rebootOf(6)]);
    expect(held.length).toBeGreaterThanOrEqual(2);
    const ask = await stateOf(drover);
    expect(JSON.parse(await ask('breaker', '-o', 'json'))).toMatchObject({
      state: 'tripped',
      held: { repairs: held.length },
    });
  });
});

describe('repair taken out of the policy and put back', () => {
  it.each([
    ['in the drain', 65, {}],
    ['in the reboot', 100, {}],
    ['in the soak', 300, {}],
    ['by its nodeSelector', 65, { repair: { provider: 'aws', nodeSelector: 'pool=other' } }],
  ])('%s finishes with one reboot', async (_, after, without) => {
    const drover = await workingFleet({ nodes: 2, objects: replicas('web', [1]), policy: AWS });
    await drover.fail(1, 48);
    await drover.wait(after);
    await drover.setPolicy({ rollouts: drover.rollouts, ...without });
    await drover.minutes(40);
    expect(await drover.repair()).toMatchObject({ state: 'held', blocker: 'switched-off' });
    await drover.setPolicy({ rollouts: drover.rollouts, ...AWS });
    await drover.wait(10);
    expect((await drover.repair())?.blocker).not.toBe('switched-off');
    await drover.minutes(20);
    expect([drover.machineCalls(), drover.cordoned()]).toEqual([[rebootOf(1)], []]);
  });
});

describe('plan and why', () => {
  it.each([
    ['fail a gang', 48, true, /job\/ml\/tune.* fail/],
    ['wait for a gang', 63, true, /job\/ml\/tune.* wait/],
    ['wait for independent pods', 48, false, /job\/ml\/tune.* wait/],
  ])('warn that a repair would %s', async (_, xid, gang, warning) => {
    const objects = [
      batchJob('tune', { pods: 2, backoffLimit: 0 }),
      replicas('tune', [1, 2], { kind: 'Job', gang, gpus: 4 }),
    ];
    const drover = await workingFleet({ nodes: 3, objects, policy: { mode: 'observe' } });
    await drover.fail(1, xid);
    const items = ['Node', 'Pod', 'Job'].flatMap((kind) => drover.cluster.all(kind));
    const cwd = folderWith({
      'dump.json': { kind: 'List', items },
      'policy.yaml': { version: 1, mode: 'enforce', ...AWS },
    });
    const input = ['-f', 'dump.json', '--policy', 'policy.yaml', '--now', '2026-01-01T03:10:00Z'];
    const [plan, why] = await Promise.all(
      [['plan'], ['why', 'job/ml/tune']].map((args) => command([...args, ...input], { cwd })),
    );
    for (const { stdout } of [plan, why])
      expect(stdout.replace(/\s+/g, ' ')).toMatch(new RegExp(`${warning.source}.*backoffLimit is 0`));
  });
});

describe('a rollout that cannot move', () => {
  const STUCK = [
    ['disruption-budget', [replicas('llm', [1]), budgetOver({ app: 'llm' }, { maxUnavailable: 0 })]],
    ['job-would-fail', [batchJob('llm', { backoffLimit: 0 }), replicas('llm', [1], { kind: 'Job' })]],
  ];

  it.each(STUCK)('for %s is in chat once, across a restart, with that code', async (blocker, objects) => {
    const events = [];
    const webhook = async (body) => {
      events.push(...body.events);
      return { kind: 'delivered' };
    };
    const drover = await workingFleet({ nodes: 2, objects, webhook });
    const stalls = () => events.filter((event) => event['detail-type'] === 'RolloutStalled');
    await drover.rollOut();
    await drover.minutes(55);
    expect(stalls()).toEqual([]);
    await drover.minutes(15);
    await drover.stop();
    await drover.restart();
    await drover.minutes(65);
    expect(stalls()).toMatchObject([{ detail: { blocker, message: expect.stringContaining('llm') } }]);
  });

  it.each(STUCK)('gives %s as the blocker in JSON', async (blocker, objects) => {
    const drover = await workingFleet({ nodes: 2, objects });
    await drover.rollOut();
    await drover.minutes(5);
    const ask = await stateOf(drover);
    for (const args of [['status'], ['why', 'node/node-01']])
      expect(await ask(...args, '-o', 'json')).toContain(`"blocker": "${blocker}"`);
  });
});

describe('a node that needs a repair and an upgrade', () => {
  const ORDERS = {
    'the fault comes first': async (drover) => {
      await drover.fail(1, 48);
      await drover.wait(90);
      await drover.rollOut();
    },
    'the fault comes in the drain': async (drover) => {
      await drover.fail(1, 48);
      await drover.wait(50);
      await drover.rollOut();
    },
    'the fault can wait': async (drover) => {
      await drover.fail(1, 63);
      await drover.wait(90);
      await drover.rollOut();
    },
    'a person asks while the driver restarts': async (drover) => {
      await drover.rollOut();
      await drover.wait(40);
      await askForReboot(drover, 1);
    },
  };

  it.each(Object.keys(ORDERS))('is drained once and never schedulable in between, when %s', async (order) => {
    const drover = await workingFleet({ nodes: 1, objects: replicas('web', [1]), policy: AWS });
    await ORDERS[order](drover);
    await drover.minutes(25);
    expect([drover.seen.cordons, drover.rounds('web'), drover.machineCalls()]).toEqual([
      ['node-01'],
      [1],
      [rebootOf(1)],
    ]);
    expect([drover.cordoned(), (await drover.progress()).phase]).toEqual([[], 'up-to-date']);
  });

  it('keeps the repair’s marks from a step that read the row before the rollout handed the node on', async () => {
    const drover = await workingFleet({ nodes: 1, objects: replicas('web', [1]), policy: AWS });
    const reboot = drover.machines.reboot.bind(drover.machines);
    drover.machines.reboot = (instance) => drover.clock.sleep(9000).then(() => reboot(instance));
    const states = [];
    let reads = 0;
    drover.cluster.onChange(() => states.push(drover.node('node-01').metadata.labels['repair.drover/state']));
    const off = drover.on('table.get', async (proceed, { fn }) => {
      const items = await proceed();
      const row = items.find((item) => item?.data.operation?.phase.offeredUntil);
      if (fn !== 'upgrade-node' || !row || ++reads < 2) return items;
      off();
      await drover.clock.sleep(2000);
      return items;
    });
    await ORDERS['a person asks while the driver restarts'](drover);
    await drover.minutes(25);
    expect(states.slice(states.indexOf('rebooting'), states.lastIndexOf('rebooting'))).not.toContain(undefined);
    expect([drover.machineCalls(), drover.cordoned()]).toEqual([[rebootOf(1)], []]);
  });
});

describe('without the right to list PodDisruptionBudgets', () => {
  const objects = [replicas('llm', [1, 2]), budgetOver({ app: 'llm' }, { maxUnavailable: 1 })];
  const refusal = new ApiError(403, 'User "drover" cannot list resource "poddisruptionbudgets" in API group "policy"');
  const forbid = (drover, where) =>
    drover.on('cluster.list', (proceed, { fn, args }) =>
      args[0] === 'PodDisruptionBudget' && where.test(fn) ? Promise.reject(refusal) : proceed(),
    );

  describe.each([
    ['for recount', /recount/, /ml\/llm cannot be read.*apply "drover manifests"/],
    ['for any function', /./, /may not list poddisruptionbudgets;.*drover manifests/],
  ])('%s', (_, where, advice) => {
    it('a rollout waits, status says what to apply, and that is all it takes', async () => {
      const drover = await workingFleet({ nodes: 3, objects });
      const mend = forbid(drover, where);
      await drover.rollOut();
      await drover.minutes(10);
      expect(drover.seen.evictions).toEqual([]);
      expect(describeStatus(await drover.status(), 'test').replace(/\s+/g, ' ')).toMatch(advice);
      mend();
      await drover.minutes(20);
      expect([drover.failures(), (await drover.progress()).phase]).toEqual([[], 'up-to-date']);
    });

    it('an urgent repair goes on', async () => {
      const drover = await workingFleet({ nodes: 3, objects, policy: AWS });
      forbid(drover, where);
      await drover.fail(1, 48);
      await drover.minutes(3);
      expect(drover.machineCalls()).toEqual([rebootOf(1)]);
    });
  });
});

it('does not count a reboot that a release called off between its claim and the call', async () => {
  const drover = await workingFleet({ nodes: 2, policy: { repair: { provider: 'aws', reboots: { max: 1 } } } });
  const off = drover.on('table.putAll', async (proceed, { fn }) => {
    if (fn !== 'repair-machine') return proceed();
    off();
    await releaseNode(drover.runtime.ports, 'node-01', { by: 'ada' });
    await drover.clock.sleep(5000);
    return proceed();
  });
  await drover.fail(1, 48);
  await drover.minutes(5);
  expect([drover.machineCalls(), drover.cordoned()]).toEqual([[], []]);
  await drover.fail(1, 95);
  await drover.minutes(20);
  expect([drover.machineCalls(), drover.cordoned()]).toEqual([[rebootOf(1)], []]);
});
