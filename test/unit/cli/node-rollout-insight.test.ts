// What people see of rollouts of nodes, holds and failed machines, and the commands that they answer with.
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { describe, expect, it } from 'vitest';
import { summarize } from '../../../cli/insight/summary/summary.ts';
import { nodeExplainer } from '../../../cli/insight/why-node.ts';
import { explainPod } from '../../../cli/insight/why-pod.ts';
import { machinesCsv } from '../../../cli/output/insight/machines-csv.ts';
import { describeStatus } from '../../../cli/output/insight/status.ts';
import { describeNode } from '../../../cli/output/insight/why.ts';
import { reportPage } from '../../../cli/output/report/page.ts';
import { connectFolder } from '../../../cli/stack/folder.ts';
import { loadWholeView } from '../../../shared/controllers/load-view.ts';
import { releaseNode, requestRepair } from '../../../shared/controllers/repair/commands.ts';
import { chatMessage } from '../../../shared/engine/chat.ts';
import { newConsequences } from '../../../shared/engine/preview/policy-consequences.ts';
import { days, formatTime, hours } from '../../../shared/model/time.ts';
import { T0 } from '../../support/builders.ts';
import { drover as cli, folderWith } from '../../support/cli.ts';
import { kernelFleet, kernelRollout, OLD_KERNEL, podTemplate, RACK } from '../../support/kernel-fleet.ts';
import { eksFault, instanceId } from '../../support/repair-builders.ts';
import { sceneOf } from '../../support/scene.ts';
import { replicas } from '../../support/working-fleet.ts';
import { policy } from '../../support/world.ts';

const UUID = 'GPU-0a1b2c3d-0000-1111-2222-333344445555';
const TYPE = 'node.kubernetes.io/instance-type';
const ANN = { by: 'ann', reason: 'coolant leak' };
const REPAIR = { provider: 'aws', soakSeconds: 0 };

/** Runs the command line on a copy of the fleet's table. */
async function commandsFor({ table: source }) {
  const state = join(folderWith(), 'state');
  const { table, close } = await connectFolder(state, true);
  await table.putAll(source.dump().map((item) => ({ ...item, expiresAt: undefined })));
  await close();
  return (...args) => cli([...args, '--state', state]);
}
const whyNode = async (fleet, node) => describeNode(nodeExplainer(await sceneOf(fleet, { node })).explain(node));
const whyPod = async (fleet, pod) => {
  const scene = await sceneOf(fleet, { pod });
  return explainPod(scene.snapshot.Pod[0], scene);
};
const summaryOf = async (fleet) => summarize(await fleet.history(), { since: T0, until: fleet.clock.now() });

async function chatting(options) {
  const lines = [];
  const webhook = async ({ text }) => {
    lines.push(...text.split('\n'));
    return { kind: 'delivered' };
  };
  return Object.assign(await kernelFleet({ labels: () => ({ [TYPE]: 'p5.48xlarge' }), ...options, webhook }), {
    chat: lines,
  });
}

describe('a rollout of nodes', () => {
  it('says everywhere whom a node waits for and until when, and speaks of no driver', async () => {
    const objects = [replicas('full', [1]), replicas('half', [2], { gpus: 4 })];
    const fleet = await kernelFleet({ nodes: 2, objects });
    await fleet.start({ letJobsFinishSeconds: 86_400 });
    await fleet.minutes(1);
    const { deadline } = await fleet.upgrade(2);
    const waits = (pod) => new RegExp(`ml/${pod}-0 to finish, until ${deadline}`);
    const status = describeStatus(await fleet.status(), 'test');
    const [, report] = /id="rollouts"(.*?)<\/section>/s.exec(reportPage(await sceneOf(fleet)));
    for (const text of [status, report]) for (const pod of ['full', 'half']) expect(text).toMatch(waits(pod));
    expect(status).toMatch(/STILL IN SERVICE.*\nnode-02 /);
    const node = await whyNode(fleet, 'node-02');
    const pod = await whyPod(fleet, 'ml/half-0');
    expect(node).toMatch(waits('half'));
    expect(pod).toMatchObject({ summary: expect.stringContaining(`after ${deadline}`), blockedBy: [] });
    const workload = (await (await commandsFor(fleet))('why', 'statefulset/ml/full')).stdout;
    expect(workload).toMatch(waits('full'));
    expect([status, report, node, JSON.stringify(pod), workload].join()).not.toMatch(/driver|DaemonSet/i);
  });

  it("tells an idle node that it waits for a job on its rack's other node", async () => {
    const fleet = await kernelFleet({ nodes: 2, objects: replicas('train', [1]), labels: () => ({ [RACK]: 'a' }) });
    await fleet.start({ letJobsFinishSeconds: 86_400, groupBy: RACK });
    expect(await whyNode(fleet, 'node-02')).toMatch(
      /clique=a: node-01: waiting for ml\/train-0 to finish, until 2026-01-02/,
    );
  });

  it('names the ways out for a failed node, and promises no eviction once it is let off', async () => {
    const fleet = await chatting({ nodes: 1, objects: replicas('train', [1]), boots: () => OLD_KERNEL });
    await fleet.start();
    await fleet.minutes(10);
    expect(await whyNode(fleet, 'node-01')).toMatch(/"drover retry node-01" tries again, or "drover release node-01"/);
    expect(fleet.chat).toContainEqual(
      expect.stringMatching(`${instanceId('node-01')}, p5.48xlarge.*statefulset/ml/train.*next: drover retry node-01$`),
    );
    const { stdout } = await (await commandsFor(fleet))('release', 'node-01');
    expect(stdout).toMatch(/let off the rollout kernel.*does not count as done/);
    await releaseNode(fleet.runtime.ports, 'node-01', ANN);
    await fleet.minutes(10);
    const [{ metadata }] = fleet.cluster.onNode('Pod', 'node-01').filter((pod) => pod.metadata.namespace === 'ml');
    expect(await whyPod(fleet, `ml/${metadata.name}`)).toMatchObject({ outcome: 'stays' });
  });

  it('explains a replaced node that is gone, and what its release means', async () => {
    const fleet = await kernelFleet({ nodes: 2, behaviour: { replace: hours(1000) } });
    await fleet.start({ nodes: { action: 'replace' }, budget: 1 });
    await fleet.minutes(60);
    const run = await commandsFor(fleet);
    expect((await run('why', 'node/node-01')).stdout).toMatch(
      /is gone\..*a successor passes, or "drover release node-01"/s,
    );
    expect((await run('release', 'node-01')).stdout).toMatch(/goes on without a successor/);
  });

  it('shows racks in the report, and releases one by its label', async () => {
    const fleet = await kernelFleet({ nodes: 4, labels: (number) => ({ [RACK]: number % 2 ? 'a' : 'b' }) });
    await fleet.start({ nodes: { action: 'hold', provider: 'manual' }, groupBy: RACK });
    await fleet.minutes(3);
    const page = reportPage(await sceneOf(fleet));
    expect(page).toMatch(/clique=a · 2 nodes.*node-01.*node-03.*clique=b · 2 nodes.*node-02.*node-04/s);
    const { stdout, stderr, code } = await (await commandsFor(fleet))('release', '-l', RACK);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/^Each of node-01, node-03 goes on in the rollout kernel/),
    ]);
    expect(stderr).toMatch(/left out: node node-02/);
  });

  it("is previewed with its action, and with the end of the jobs' time", async () => {
    const fleet = await kernelFleet({ nodes: 1, objects: replicas('train', [1]) });
    const view = await loadWholeView(fleet.table);
    const now = fleet.clock.now();
    const effects = (settings) => newConsequences(view, policy({ rollouts: [kernelRollout(settings)] }), now);
    expect(effects({ nodes: { action: 'replace' }, letJobsFinishSeconds: 86_400 })).toMatchObject([
      { action: 'cordon', why: 'rollout kernel, to replace it' },
      { action: 'evict', at: now + days(1) },
    ]);
    expect(effects({ nodes: { until: { osImage: 'Ubuntu 24.04' } } })).toEqual([]);
  });
});

describe('drover repair', () => {
  it('takes the remedies hold and test, and a selector', async () => {
    const labels = (number) => ({ rack: number < 3 ? 'r1' : 'r2' });
    const run = await commandsFor(await kernelFleet({ nodes: 3, labels, policy: { repair: {} } }));
    const held = await run('repair', '-l', 'rack=r1', '--remedy', 'hold', '-o', 'json');
    expect(JSON.parse(held.stdout)).toMatchObject({ nodes: ['node-01', 'node-02'], remedy: 'hold' });
    expect(held.stderr).not.toMatch(/manual/);
    for (const [args, words] of [
      [['node-03', '--remedy', 'test'], 'no repair.tests'],
      [['-l', ' '], 'An empty selector'],
      [['-l', 'rack=r9'], 'no node matches rack=r9'],
      [['node-03', '-l', 'rack=r1'], 'either a node'],
    ])
      expect(await run('repair', ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
  });

  it("reaches chat with the machine, the jobs, the person's reason and the next command", async () => {
    const fleet = await chatting({ nodes: 1, objects: replicas('train', [1]), policy: { repair: REPAIR } });
    await requestRepair(fleet.runtime.ports, 'node-01', { remedy: 'hold' }, ANN);
    await fleet.minutes(5);
    const facts = `machine: ${instanceId('node-01')}, p5.48xlarge | jobs: statefulset/ml/train | asked for by ann: coolant leak`;
    expect(fleet.chat.flatMap((line) => line.split(`${facts} | next: `)[1] ?? [])).toEqual([
      'drover why node/node-01',
      'drover release node-01',
    ]);
  });

  it('keeps the next command in chat, however long the rest is', () => {
    const long = '<!channel>\n'.repeat(500);
    const detail = { cluster: 'c', object: 'node/a', message: long, requestedBy: 'ann', requestReason: long };
    const { text } = chatMessage([{ 'detail-type': 'RepairHeld', detail: { ...detail, next: 'drover release a' } }]);
    expect(text).toMatch(/^[^\n<]{1,1500}next: drover release a$/);
  });
});

describe('the summary', () => {
  it('lists the machine that failed, and counts no planned reboot or test against any', async () => {
    const repair = { ...REPAIR, tests: [{ podTemplate: 'drover/diag' }] };
    const fleet = await chatting({ nodes: 2, objects: [podTemplate('diag')], policy: { repair } });
    await fleet.start();
    await fleet.minutes(15);
    for (const remedy of ['reboot', 'test', 'fault']) {
      if (remedy === 'fault') await fleet.raise('node-01', eksFault('NvidiaXID48Error', `XID-48 on ${UUID}`));
      else await requestRepair(fleet.runtime.ports, 'node-01', { remedy }, ANN);
      await fleet.minutes(6);
      await fleet.endPod(0);
    }
    const summary = await summaryOf(fleet);
    const providerID = `aws:///us-east-1a/${instanceId('node-01')}`;
    const machine = {
      node: 'node-01',
      providerID,
      instanceType: 'p5.48xlarge',
      gpuUUIDs: [UUID],
      failures: 1,
      reboots: 1,
    };
    expect(summary).toMatchObject({ sickNodes: [machine], machinesToSendBack: [machine], repairs: 3, reboots: 2 });
    const run = await commandsFor(fleet);
    const since = ['--since', formatTime(T0)];
    expect((await run('summary', ...since)).stdout).toMatch(new RegExp(`node-01 +${providerID} .*${UUID}`));
    const csv = parse((await run('summary', ...since, '-o', 'csv')).stdout, { columns: true });
    expect(csv).toMatchObject([{ node: 'node-01', providerID, gpuUUIDs: UUID, codes: 'XID 48', reboots: '1' }]);
    expect((await run('report', ...since, '-o', '-')).stdout).toMatch(new RegExp(`id="machines".*${UUID}`));
  });

  it.each([
    ['=1+1', "'=1+1"],
    [' @SUM(A1)', "'@SUM(A1)"],
    ['a",b\n=1', 'a",b\\u000a=1'],
    ['1e5', "'1e5"],
    ['10-12', "'10-12"],
    ['10.0.1.5', '10.0.1.5'],
  ])('keeps %j text in a spreadsheet', (text, cell) => {
    const csv = machinesCsv([{ node: text, codes: [text], gpuUUIDs: [] }], false);
    expect(parse(csv, { columns: true })).toMatchObject([{ node: cell, codes: cell }]);
  });

  it('leaves false alarms out: a signal that went unconfirmed, and a fault that a person released', () => {
    const spell = (hour, node, code, end) => [
      { at: T0 + hours(hour), type: 'FaultDetected', detail: { node, code, remedy: 'reboot' } },
      {
        at: T0 + hours(hour + 1),
        type: 'FaultCleared',
        detail: { node, code, remedy: 'reboot', confirmed: true, ...end },
      },
    ];
    const history = [
      spell(0, 'blip', 'XID 48', { ending: 'cleared', confirmed: false }),
      spell(2, 'released', 'XID 48', { ending: 'released' }),
      spell(4, 'sick', 'XID 79', { ending: 'rebooted' }),
      spell(6, 'sick', 'XID 48', { ending: 'released' }),
      spell(8, 'held', 'GpuSlow', { ending: 'released', remedy: 'hold' }),
    ].flat();
    expect(summarize(history, { since: T0, until: T0 + days(1) }).machinesToSendBack).toMatchObject([
      { node: 'held', failures: 1 },
      { node: 'sick', failures: 1, codes: ['XID 79'] },
    ]);
  });

  it('keeps a real failure when a false alarm of the same code follows it within a minute', () => {
    const detail = { node: 'sick', code: 'XID 48', remedy: 'reboot', confirmed: true };
    const history = ['rebooted', 'released'].flatMap((ending, i) => [
      { at: T0 + i * 20_000, type: 'FaultDetected', detail },
      { at: T0 + i * 20_000 + 10_000, type: 'FaultCleared', detail: { ...detail, ending } },
    ]);
    expect(summarize(history, { since: T0, until: T0 + days(1) }).machinesToSendBack).toMatchObject([
      { node: 'sick', failures: 1, codes: ['XID 48'] },
    ]);
  });

  it('counts a node’s time alike in whichever order the entries of one instant were stored', () => {
    const change = (hour, from, to) => ({
      at: T0 + hours(hour),
      type: 'NodeUpgradeChanged',
      detail: { node: 'n', rollout: 'kernel', from, to, accelerators: 8 },
    });
    const found = change(0, undefined, 'upgrade-required');
    const begun = [change(0, 'upgrade-required', 'cordon-required'), change(0, 'cordon-required', 'action-required')];
    const done = change(1, 'action-required', 'upgrade-done');
    for (const start of [
      [found, ...begun],
      [...begun, found],
      [begun[1], found, begun[0]],
    ])
      expect(summarize([...start, done], { since: T0, until: T0 + days(1) }).lost.rollouts.gpuHours).toBe(8);
  });

  it('keeps two machines apart that had one name', () => {
    const fault = (at, providerID, detail) => ({
      at,
      type: 'FaultDetected',
      detail: { node: 'a', code: 'XID 79', remedy: 'replace', providerID, detail },
    });
    const history = [fault(T0, 'i-old', UUID), fault(T0 + hours(1), 'i-new', '')];
    expect(summarize(history, { since: T0, until: T0 + days(1) }).machinesToSendBack).toMatchObject([
      { providerID: 'i-old', failures: 1, gpuUUIDs: [UUID] },
      { providerID: 'i-new', failures: 1, gpuUUIDs: [] },
    ]);
  });
});
