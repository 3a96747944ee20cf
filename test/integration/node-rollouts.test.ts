// Rollouts of nodes and their tests, under `drover run` with the roles that `drover manifests --policy` prints.
import { expect, it } from 'vitest';
import { busyFleet, trainingJob } from '../support/busy-fleet.ts';
import { drover } from '../support/cli.ts';
import { describeWithControlPlane } from '../support/control-plane.ts';
import { batchJob, IGNORE_DISRUPTIONS, nodeName } from '../support/gang-builders.ts';
import { kernelRollout, RACK } from '../support/kernel-fleet.ts';
import { eventually, workplace } from '../support/live.ts';
import { BY_POD, DIAG, installTemplates, runMachines } from '../support/machines.ts';
import { eksXid } from '../support/repair-builders.ts';
import { nodeNames } from '../support/rollout-builders.ts';

const LONG = { timeout: 300_000 };
const HARMLESS = { rebootsUnderPods: [], mixedRacks: [], drained: [], errors: [] };

async function install(plane, policy) {
  const place = workplace(plane.droverKubeconfig, { version: 1, mode: 'enforce', ...policy });
  await installTemplates(plane, place);
  const read = async (command) => JSON.parse((await drover([command, '--state', 'state', '-o', 'json'], place)).stdout);
  return { ...place, read };
}

async function kill({ child, exited }) {
  child.kill('SIGKILL');
  await exited;
}

function gate() {
  const made = {};
  made.opened = new Promise((resolve) => {
    made.open = resolve;
  });
  return made;
}

describeWithControlPlane("a kernel rollout, with Kubernetes' own scheduler and Job controller", () => {
  it('takes two racks and loose nodes across a kill -9, and an XID 79 on the way first', LONG, async () => {
    const PLACES = { a: [1, 2, 3].map(nodeName), b: [4, 5, 6].map(nodeName), loose: [7, 8, 9].map(nodeName) };
    const placeOf = (name) => Object.keys(PLACES).find((place) => PLACES[place].includes(name));
    const { plane, seen, submit, running, areWhole } = await busyFleet(9);
    const restart = gate();
    const machines = await runMachines(plane, {
      labels: (name) => ({ place: placeOf(name), ...(placeOf(name) !== 'loose' && { [RACK]: placeOf(name) }) }),
      whileDown: (name) => placeOf(name) !== 'loose' && restart.opened,
    });
    const gangs = Object.keys(PLACES).map((place) => {
      const job = trainingJob(place, 2);
      job.spec.template.spec.nodeSelector = { place };
      return job;
    });
    await submit(...gangs);
    const place = await install(plane, {
      rollouts: [kernelRollout({ nodes: BY_POD, budget: 3, groupBy: RACK })],
      repair: { ...BY_POD, afterSeconds: 0, maxUnavailable: 1 },
    });

    // The kill comes while the first rack is down, which takes the whole budget.
    const first = await place.start();
    const rackDown = () =>
      ['a', 'b'].find((rack) => PLACES[rack].every((name) => machines.seen.reboots.includes(name)));
    await eventually(rackDown, 120_000).toBeDefined();
    await kill(first);
    const waiting = rackDown() === 'a' ? 'b' : 'a';
    const sick = PLACES[waiting].find((name) => running(waiting).every(({ spec }) => spec.nodeName !== name));
    const before = machines.seen.cordons.length;
    await machines.raise(sick, eksXid(79));
    const second = await place.start();
    restart.open();
    await eventually(
      () => [machines.outOfDate(), machines.cordoned(), machines.ownPods(), areWhole(Object.keys(PLACES))],
      150_000,
    ).toEqual([[], [], [], true]);

    expect([seen.restarts, seen.evicted]).toEqual([
      { a: 1, b: 1, loose: 1 },
      { a: 2, b: 2, loose: 2 },
    ]);
    expect(machines.seen).toMatchObject(HARMLESS);
    expect([machines.seen.cordons[before], machines.seen.reboots.toSorted()]).toEqual([sick, nodeNames(9)]);
    expect(await place.read('summary')).toMatchObject({
      sickNodes: [{ node: sick, codes: ['XID 79'], reboots: 1 }],
      breakerTrips: 0,
    });
    expect(first.output.stderr + second.output.stderr).toBe('');
  });

  it('evicts no job that ends within its patience, and interrupts one that does not once', LONG, async () => {
    const { plane, seen, submit, running, succeed, jobState, areWhole } = await busyFleet(3);
    const machines = await runMachines(plane);
    const job = (name, gpus) => batchJob(name, { gpus, podFailurePolicy: IGNORE_DISRUPTIONS });
    await submit(job('full', 8), job('half', 4), job('long', 8));
    const place = await install(plane, {
      rollouts: [kernelRollout({ nodes: BY_POD, budget: 3, letJobsFinishSeconds: 15 })],
    });
    const run = await place.start();
    const warnings = async () =>
      (await plane.cluster.list('Event', { namespace: 'ml' })).items.filter(
        ({ reason }) => reason === 'EvictionScheduled',
      );
    await eventually(warnings).toHaveLength(3);
    const [promised] = /\d{4}-\S+Z/.exec(
      (await warnings()).find((each) => each.involvedObject.name.startsWith('long')).message,
    );
    await Promise.all([...running('full'), ...running('half')].map(succeed));

    await eventually(() => seen.evicted.long, 60_000).toBe(1);
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(promised));
    await eventually(() => [machines.outOfDate(), machines.cordoned(), areWhole(['long'])], 60_000).toEqual([
      [],
      [],
      true,
    ]);
    await Promise.all(running('long').map(succeed));
    await eventually(() => Promise.all(['full', 'half', 'long'].map(jobState))).toEqual(Array(3).fill('Complete'));
    expect([seen.evicted, seen.restarts, run.output.stderr]).toEqual([{ long: 1 }, { long: 1 }, '']);
    expect(machines.seen).toMatchObject(HARMLESS);
  });

  it("goes by each test's verdict across a kill -9, in repairs and in a canary", LONG, async () => {
    const [failing, passing, unstartable, canary] = nodeNames(4);
    const { plane } = await busyFleet(5);
    const restart = gate();
    const results = {
      [passing]: { exitCode: 0, reason: 'Completed' },
      [unstartable]: { exitCode: 128, reason: 'StartError', message: 'dcgmi: not found' },
    };
    const machines = await runMachines(plane, {
      labels: (name) => ({ pool: name < canary ? 'repaired' : 'patched' }),
      testResult: (name) => restart.opened.then(() => results[name] ?? { exitCode: 226, message: 'GPU 3 has failed' }),
    });
    const place = await install(plane, {
      eviction: { breaker: 'off' },
      rollouts: [kernelRollout({ nodes: { ...BY_POD, selector: 'pool=patched' }, canary: {}, tests: [DIAG] })],
      repair: { ...BY_POD, afterSeconds: 0, maxUnavailable: '100%', reboots: { max: 1 }, tests: [DIAG] },
    });
    for (const name of [failing, passing, unstartable]) await machines.raise(name, eksXid(48));

    const first = await place.start();
    await eventually(() => machines.seen.tests.toSorted(), 60_000).toEqual(nodeNames(4));
    await kill(first);
    const second = await place.start();
    restart.open();
    await second.waitFor(/held.*could not run.*dcgmi: not found/);
    await eventually(() => [machines.cordoned(), machines.ownPods()]).toEqual([[failing, unstartable, canary], []]);

    const [status, { sickNodes }] = await Promise.all(['status', 'summary'].map(place.read));
    expect(status.repairs.nodes).toMatchObject([
      { name: failing, state: 'held', blocker: 'no-remedy', codes: ['TestFailed'] },
      { name: unstartable, state: 'held', blocker: 'test-not-run' },
    ]);
    expect(status.rollouts).toMatchObject([
      { phase: 'halted', blocker: 'canary-failed', nodes: [{ name: canary, blocker: 'test-failed' }] },
    ]);
    expect(Object.fromEntries(sickNodes.map(({ node, codes }) => [node, codes.toSorted()]))).toEqual({
      [failing]: ['TestFailed', 'XID 48'],
      [passing]: ['XID 48'],
      [unstartable]: ['XID 48'],
    });
    // A test that could not run is tried three times.
    expect([machines.seen.reboots.toSorted(), machines.seen.tests.toSorted()]).toEqual([
      nodeNames(4),
      [failing, passing, unstartable, unstartable, unstartable, canary],
    ]);
    expect(machines.seen).toMatchObject(HARMLESS);
    expect(first.output.stderr + second.output.stderr).toBe('');
  });
});
