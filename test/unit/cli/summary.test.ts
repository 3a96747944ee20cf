import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readFaultLog } from '../../../cli/input/fault-log.ts';
import { summarize } from '../../../cli/insight/summary/summary.ts';
import { connectFolder } from '../../../cli/stack/folder.ts';
import { days, formatTime, hours, minutes } from '../../../shared/model/time.ts';
import { appendHistory } from '../../../shared/projection/history.ts';
import { drover, folderWith } from '../../support/cli.ts';

const T0 = Date.parse('2026-03-02T00:00:00Z');
const DAY = { since: T0, until: T0 + days(1) };

const upgrade = (at, node, from, to, more) => ({
  at: T0 + at,
  type: 'NodeUpgradeChanged',
  object: `node/${node}`,
  message: '',
  detail: { node, rollout: 'driver', from, to, ...more },
});

const tainted = (at, name, since) => ({
  at: T0 + at,
  type: 'PodEvicted',
  object: `pod/ml/${name}`,
  message: '',
  detail: {
    namespace: 'ml',
    name,
    node: 'a',
    owner: { kind: 'Job', name: 'train' },
    causes: [{ taint: { key: 'gpu.nvidia.com/xid', value: '79' }, since: formatTime(T0 + since) }],
  },
});

describe('the summary', () => {
  it('agrees with figures that were worked out separately', async () => {
    const cwd = folderWith({
      'faults.csv': `node,start,end,code
        gpu-000,2026-03-02 00:01,2026-03-02 00:03,48
        gpu-004,2026-03-02 02:00,,Fan failed
        gpu-000,2026-03-02 02:05,2026-03-02 02:07,48`,
      's.json': {
        version: 1,
        fleet: { nodes: 5, jobs: [{ nodes: 2 }] },
        faults: 'faults.csv',
        policy: {
          version: 1,
          mode: 'enforce',
          repair: { provider: 'aws', replace: true, maxUnavailable: 2, soakSeconds: 300 },
        },
      },
    });
    const { summary } = JSON.parse((await drover(['simulate', 's.json', '-o', 'json'], { cwd })).stdout);

    // A fault is confirmed in 60 s, a pod stops in 10, a reboot takes 300, a soak 300, a relapse 120 and a shutdown 60.
    const [busy, idle, hopeless] = [10 + 300 + 300, 300 + 300, 2 * (300 + 120 + 60) + 60];
    // The gang's other node stands still while the pod stops, its Job backs off and its replacement starts.
    const stalled = 10 + 10 + 60;
    expect(summary.lost.faults.gpuHours).toBeCloseTo((8 * (busy + idle + hopeless + stalled)) / 3600, 1.9);
    expect(summary).toMatchObject({
      faults: [
        { code: 'Fan failed', count: 3, nodes: 1 },
        { code: 'XID 48', count: 2, nodes: 1 },
      ],
      sickNodes: [
        { node: 'gpu-004', failures: 3, reboots: 2 },
        { node: 'gpu-000', failures: 2, reboots: 2 },
      ],
      faultToEviction: { count: 1, median: 60 },
      faultToReturn: { count: 2, median: 60 + idle, longest: 60 + busy },
      workloads: [{ interruptions: 1, pods: 1, byFaults: 1, byRollouts: 0 }],
      namespaces: [{ namespace: 'ml', pods: 1 }],
      repairs: 3,
      reboots: 4,
      replacements: 1,
      breakerTrips: 0,
      mostNodesOut: 2,
    });
    expect(summary.overTime.map(({ faults, mostNodesOut }) => [faults, mostNodesOut])).toEqual([
      [1, 1],
      [0, 0],
      [4, 2],
    ]);
    const states = summary.sickNodes[1].timeline.map(({ state }) => state);
    expect(states).toEqual(['draining', 'rebooting', 'validating', 'rebooting', 'validating']);
  });

  it("sums an earlier release's history as far as it goes", () => {
    const history = [
      tainted(minutes(5), 'train-0', 0),
      tainted(minutes(5), 'train-1', 0),
      upgrade(hours(1), 'a', 'upgrade-required', 'cordon-required'),
      upgrade(hours(1), 'b', 'upgrade-required', 'cordon-required'),
      upgrade(hours(2), 'a', 'validation-required', 'uncordon-required'),
      { at: T0 + hours(3), type: 'RolloutChanged', detail: { rollout: 'driver', inProgress: 0 } },
      upgrade(hours(9), 'a', 'upgrade-done', 'upgrade-required', { accelerators: 8 }),
    ];
    expect(summarize(history, DAY)).toMatchObject({
      faults: [{ code: 'XID 79', count: 1 }],
      faultToEviction: { count: 2, longest: 300 },
      lost: { rollouts: { nodeHours: 3, gpuHours: 8, uncountedNodeHours: 2 } },
      workloads: [{ workload: 'job/ml/train', interruptions: 1, pods: 2 }],
    });
  });

  it('counts only the part of an outage that is in the span, though no entry is', () => {
    const history = [upgrade(-days(3), 'a', 'pod-restart-required', 'upgrade-failed', { accelerators: 4 })];
    expect(summarize(history, DAY)).toMatchObject({ lost: { rollouts: { gpuHours: 96 } }, mostNodesOut: 1 });
  });

  it('does not mind the order of the entries of one instant', () => {
    const repair = (at, type, more) => ({ at: T0 + at, type, detail: { node: 'a', accelerators: 1, ...more } });
    const history = [
      repair(0, 'RepairHeld', { from: 'cordoning', to: 'held' }),
      repair(0, 'RepairStarted', { from: 'pending', to: 'cordoning' }),
      repair(hours(1), 'RepairFinished', { outcome: 'released' }),
      repair(hours(1), 'RepairChanged', { from: 'held', to: 'releasing' }),
    ];
    expect(summarize(history, DAY)).toMatchObject({ lost: { faults: { gpuHours: 1 } }, repairs: 1, held: 1 });
  });

  it('counts the wait for a slot apart, until the repair starts or the fault goes', () => {
    const entry = (at, type, node) => ({ at: T0 + hours(at), type, detail: { node } });
    const history = [
      ...['a', 'b', 'c'].map((node) => entry(1, 'RepairBlocked', node)),
      entry(2, 'RepairBlocked', 'a'),
      entry(3, 'RepairStarted', 'a'),
      entry(5, 'FaultCleared', 'b'),
    ];
    expect(summarize(history, DAY).waitedForSlot).toEqual({ repairs: 3, nodeHours: 2 + 4 + 23 });
  });

  it('is printed from a state folder, for 30 days unless told otherwise', async () => {
    const state = join(folderWith(), 'state');
    const { table, close } = await connectFolder(state, true);
    for (const ago of [days(40), days(2)]) {
      const at = Date.now() - ago - T0;
      await appendHistory(table, [tainted(at, 'train-0', at - minutes(5))], T0 + at, 90);
    }
    await close();
    expect((await drover(['summary', '--state', state])).stdout).toMatch(/median 5m.*\(1 pod\).*job\/ml\/train +1 /s);
    const { stdout } = await drover(['summary', '--state', state, '--since', '60d', '-o', 'json']);
    expect(JSON.parse(stdout).workloads).toMatchObject([{ interruptions: 2 }]);
    const report = await drover(['report', '--state', state, '--since', '60d', '-o', '-']);
    expect(report.stdout).toContain('<td>job/ml/train</td><td>2</td>');
  });
});

describe('a log of faults', () => {
  const read = (text) => readFaultLog(join(folderWith({ 'f.csv': text }), 'f.csv'));

  it.each([
    'node,start,end,code\na,2026-03-13T14:30:00Z,,48',
    '\ufeffFaults in March\r\n\r\n"Code"; Node ;Start;End;Note\r\n;;;;\r\n48,0;a;13.03.2026 14:30;;"x;y"\r\n',
    'sep=\t\nnode\tstart\tend\tcode\na\t3/13/26 2:30 PM\t\t48',
    'node,start,end,code\na,2026-03-13 15:30:00.000+01,,48',
    'node,start,end,code\na,13-Mar-26\u00a014:30,,48',
    'node,start,end,code\na,"March 13, 2026 2:30 pm",,48',
    '```csv\r\nnode,start,end,code\r\na,2026-03-13T14:30:00Z,,48\r\n```\r\n',
    'node,start,end,code\na,46094.6041666667,,48',
  ])('is read from %j', async (text) => {
    expect(await read(text)).toMatchObject([{ node: 'a', code: '48', start: T0 + days(11) + minutes(870) }]);
  });

  it.each([
    ['a,3/4/2026,,48', 'f.csv:2: start: "3/4/2026" may have the day or the month first'],
    ['\na,2026-02-30,,48', 'f.csv:3: start: expected a time'],
    ['a,2026-03-02,2026-03-01,48', 'f.csv:2: it ends at 2026-03-01, before it starts'],
    [',2026-03-02,,48', 'f.csv:2: "node" is empty'],
    ['a,2026-03-02,,Fan, rear', 'f.csv:2: it has more cells than the header'],
  ])('refuses %j', async (row, message) => {
    await expect(read(`node,start,end,code\n${row}`)).rejects.toThrow(message);
  });
});
