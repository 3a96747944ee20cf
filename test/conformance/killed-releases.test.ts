// An earlier release is killed at each step of a rollout or a repair, and this one takes over its table.
import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { loadStatus } from '../../cli/insight/status.ts';
import { startActors } from '../../cli/local/simulation/actors.ts';
import { describeStatus } from '../../cli/output/insight/status.ts';
import { resume } from '../../shared/controllers/controls.ts';
import { requestRepair } from '../../shared/controllers/repair/commands.ts';
import { seconds } from '../../shared/model/time.ts';
import { gangPods } from '../support/gang-builders.ts';
import { eksXid, gpus, instanceId, READY, withRepairs } from '../support/repair-builders.ts';
import { disruptionBudget, driver, rollout, workload } from '../support/rollout-builders.ts';
import { world } from '../support/world.ts';

const ADA = { by: 'ada' };
const BEHAVIOUR = { podStop: seconds(10), podStart: seconds(60), agentStart: seconds(60) };

const reboot = (drover) => drover.reboot('node-01', { nodeInfo: { bootID: `at-${drover.clock.now()}` } });
const askAgain = (drover) => requestRepair(drover.runtime.ports, 'node-01', { remedy: 'reboot' }, ADA);
const unpause = (drover) => resume(drover.runtime.ports, undefined, ADA);
const dropBudget = (drover) => drover.remove(disruptionBudget('serve-1'));
const restorePolicy = (drover) => drover.setPolicy({ rollouts: [rollout()], repair: { provider: 'aws' } });

/**
 * `budget` is how many nodes may be cordoned at once, and `calls` how many calls the provider gets from both releases
 * together. `mend` is what a person does ten minutes later, about the cause of a hold, or what else happens then. The releases in `failsAgain`
 * did not store which step had timed out, so that step gets its time once more.
 */
const STORIES = {
  'a rollout': {},
  'a drain that a budget blocks': { failsAgain: ['97ec563'], mend: dropBudget },
  'a pod with no controller': { mend: (drover) => drover.remove(workload('bare', 'node-01')) },
  'a broken driver': {
    version: '3',
    async mend(drover) {
      await drover.apply(driver({ version: '3' }));
      await restorePolicy(drover);
    },
  },
  'a validator that fails': {
    failsAgain: ['97ec563', '0eb1882'],
    mend: (drover) => drover.apply(driver({ name: 'validator', strategy: 'RollingUpdate' })),
  },
  'a pause': { mend: unpause },
  'a gang with notice': { budget: 2 },
  'a pod with notice': {},
  'a gang in parts': { budget: 2 },
  'a Job with no retries': {
    budget: 2,
    evictsNothing: true,
    mend: (drover) => drover.remove(gangPods('train', [1, 2])),
  },
  'two reboots': { calls: 2 },
  'a replacement': { calls: 1 },
  'a reboot by hand': { mend: reboot },
  'no reboots left': { calls: 1, mend: reboot },
  'a repair that a budget blocks': { calls: 1, mend: dropBudget },
  'repair taken out of the policy': { calls: 1, mend: restorePolicy },
  'another owner': {
    calls: 1,
    mend: ({ cluster }) => cluster.patch('Node', { name: 'node-01' }, { spec: { taints: null } }, { type: 'merge' }),
  },
  'a provider that refuses': { calls: 1, mend: (drover) => drover.repairState() === 'held' && askAgain(drover) },
  'a slow reboot': { calls: 1 },
  'a GPU short after the reboot': { calls: 2 },
  'marks with no record': { calls: 1, mend: askAgain },
  'a planned reboot': { calls: 1 },
  'the second planned reboot': { calls: 3, mend: (drover) => drover.raise('node-01', eksXid(48)) },
  'a fault that can wait': { calls: 1 },
  'a paused repair': { calls: 1, mend: unpause },
  'a repair in a rollout': { budget: 2, calls: 1 },
};

const isStarting = ({ spec, status }) => status.phase === 'Pending' && spec.containers[0].image === 'driver:2';

function recordings(release) {
  const file = `${import.meta.dirname}/recordings/format-1/killed-${release}.json.br`;
  return Object.entries(JSON.parse(brotliDecompressSync(readFileSync(file)).toString()));
}

/** The cluster and the table as the last of these frames left them, with machines that do as they are asked. */
async function takeOver(frames) {
  const { at, machineCalls } = frames.at(-1);
  const seen = { mostCordoned: 0, evictedEarly: [], removedAgain: [] };
  const setUp = (made) => {
    const { cluster, clock, table, on } = withRepairs(made);
    for (const { changes, written, deleted } of frames) {
      for (const { type, object } of changes) {
        if (type === 'DELETED') cluster.remove(object.kind, object.metadata);
        else cluster.apply(object);
      }
      void table.putAll(written);
      for (const key of deleted) void table.delete(key, { atMost: '~' });
    }
    startActors(cluster, clock, { ...BEHAVIOUR, brokenImages: ['driver:broken'] });
    // The simulated kubelet starts only the pods that it has seen created.
    for (const pod of cluster.all('Pod').filter(isStarting)) {
      const status = { phase: 'Running', conditions: [READY], containerStatuses: [{ name: 'driver', ready: true }] };
      void clock.sleep(seconds(30)).then(() => cluster.apply({ ...pod, status }));
    }

    const carryOut = async (call, name) => {
      await clock.sleep(seconds(60));
      if (call === 'terminate') return cluster.remove('Node', { name });
      const { status, ...node } = made.node(name);
      const nodeInfo = { bootID: `at-${clock.now()}` };
      cluster.apply({ ...node, status: { ...status, ...gpus(8), conditions: [READY], nodeInfo } });
    };
    for (const { call, node, bootID } of machineCalls)
      if (made.node(node)?.status.nodeInfo.bootID === bootID) void carryOut(call, node);
    for (const call of ['reboot', 'terminate']) {
      const nodeOn = ({ id }) => ['node-01', 'node-02'].find((name) => instanceId(name) === id);
      on(`machines.${call}`, async (_, { args }) => void carryOut(call, nodeOn(args[0])));
    }
    const promised = new Map(cluster.all('Pod').map(({ metadata }) => [metadata.uid, metadata.annotations]));
    const removed = new Set(
      cluster.all('Pod').flatMap(({ metadata }) => (metadata.deletionTimestamp ? metadata.uid : [])),
    );
    const remove = (proceed, { args: [{ uid, name }] }) => {
      if (clock.now() < Date.parse(promised.get(uid)?.['drover/evict-at'])) seen.evictedEarly.push(name);
      if (removed.has(uid)) seen.removedAgain.push(name);
      return proceed();
    };
    on('cluster.evictPod', remove);
    on('cluster.deletePod', remove);
    cluster.onChange(() => {
      seen.mostCordoned = Math.max(seen.mostCordoned, made.cordoned().length);
    });
  };
  return Object.assign(await world({ start: at, setUp }), { seen });
}

describe.each(['97ec563', '0eb1882'])('a table of release %s', (release) => {
  describe.each(recordings(release))('killed in %s', (name, all) => {
    const { budget = 1, calls = 0, version = '2', evictsNothing, failsAgain = [], mend } = STORIES[name];

    it.each(all.map(({ shows }, index) => [shows, all.slice(0, index + 1)]))(
      'is finished from: %s',
      async (shows, frames) => {
        const drover = await takeOver(frames);
        const status = () => loadStatus(drover.table, drover.clock.now());
        expect(describeStatus(await status(), 'test')).not.toMatch(/undefined|NaN|1970/);
        await drover.wait(600);
        if (mend && /held for|upgrade-failed/.test(shows) && !/retry|released/.test(shows)) {
          const repeated = [...drover.published('RepairHeld'), ...drover.published('NodeUpgradeFailed')];
          expect([drover.cordoned(), repeated.length]).toEqual([['node-01'], Number(failsAgain.includes(release))]);
        }
        await mend?.(drover);
        await drover.wait(1800);
        // Nothing can tell whether a call that was claimed was also sent, so a person has to look.
        const isInDoubt = shows.includes('call claimed') && !shows.includes('and sent');
        if (isInDoubt) {
          expect(await drover.repair()).toMatchObject({ state: 'held', blocker: 'timed-out' });
          await askAgain(drover);
          await drover.wait(1800);
        }

        const { repairs, rollouts, cordoned } = await status();
        expect({
          cordoned: [...cordoned, ...drover.cordoned()],
          repairs: repairs?.nodes ?? [],
          rollouts,
        }).toMatchObject({
          cordoned: [],
          repairs: [],
          rollouts: [{ phase: 'up-to-date', nodes: [] }],
        });
        const pods = drover.cluster.all('Pod').filter(({ metadata }) => metadata.labels.app === 'driver');
        expect(new Set(pods.map(({ spec }) => spec.containers[0].image))).toEqual(new Set([`driver:${version}`]));
        expect(drover.seen.mostCordoned).toBeLessThanOrEqual(budget);
        expect(drover.seen).toMatchObject({ evictedEarly: [], removedAgain: [] });
        expect(frames.at(-1).machineCalls.length + drover.machineCalls().length).toBe(calls);
        if (evictsNothing) expect(drover.callsTo('cluster.evictPod')).toEqual([]);
        expect(drover.lines.filter(({ level }) => level === 'error')).toEqual([]);
      },
    );
  });
});
