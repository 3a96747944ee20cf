import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { drover, folderWith, ROOT } from '../support/cli.ts';
import { driver, gpuNode, rollout, workload } from '../support/rollout-builders.ts';

const CLUSTER = join(ROOT, 'examples', 'clusters', 'training.yaml');
const TAINT = 'taint: { pool: gpu-a, device: gpu-0, key: xid, effect: NoExecute }';

const play = (text, ...args) =>
  drover(['simulate', 's.yaml', ...args], {
    cwd: folderWith({ 's.yaml': `version: 1\ncluster: ${CLUSTER}\n${text}\n` }),
  });

describe('drover simulate', () => {
  it('plays the example: one pod goes at once, one after its toleration, and one is spared', async () => {
    const { stdout, stderr } = await drover(['simulate', 'examples/gpu-failure.yaml', '-o', 'json']);
    const { timeline, ...summary } = JSON.parse(stdout);
    const outcomes = timeline.filter(({ type }) => type === 'PodEvicted' || type === 'EvictionCancelled');
    expect(outcomes.map(({ seconds, type, object }) => [seconds, type, object])).toEqual([
      [10, 'PodEvicted', 'pod/serving/embed-7d9f4'],
      [240, 'EvictionCancelled', 'pod/ml/finetune-0'],
      [340, 'PodEvicted', 'pod/ml/pretrain-0'],
    ]);
    expect([summary.spared, stderr]).toEqual([['ml/finetune-0'], '']);
  });

  it('plays the rollout example to its end, and says how long it took and whom it disrupted', async () => {
    const { stdout, stderr } = await drover(['simulate', 'examples/driver-upgrade.yaml', '-o', 'json']);
    expect(stderr).toBe('');
    expect(JSON.parse(stdout).rollouts).toMatchObject([
      {
        phase: 'up-to-date',
        done: 4,
        seconds: 1060,
        disrupted: [
          { workload: 'job/ml/evaluate', pods: ['ml/evaluate-x7k2p'] },
          { workload: 'statefulset/serving/chat', pods: ['serving/chat-0', 'serving/chat-1'] },
        ],
      },
    ]);
  });

  describe('of a repair', () => {
    async function repaired(repair, fault, behaviour) {
      const scenario = {
        version: 1,
        cluster: join(ROOT, 'examples', 'clusters', 'inference.yaml'),
        policy: { version: 1, mode: 'enforce', repair },
        behaviour,
        changes: [{ at: 0, fault: { node: 'gpu-b', code: 48, ...fault } }],
      };
      const cwd = folderWith({ 's.json': JSON.stringify(scenario) });
      const { stdout, stderr } = await drover(['simulate', 's.json', '-o', 'json'], { cwd });
      expect(stderr).toBe('');
      const { timeline, repairs } = JSON.parse(stdout);
      return { repairs, machine: timeline.filter(({ type }) => type === 'Machine').map(({ message }) => message) };
    }
    const UP = 'the machine is up again';

    it('plays the example until the node is back in service', async () => {
      const { stdout } = await drover(['simulate', 'examples/node-repair.yaml']);
      expect(stdout).toMatch(/Node gpu-b is back in service 18m\d+s after XID 48\./);
    });

    it.each([
      ['waits for the person', {}, {}, { person: '3h' }, 'repaired', 198, ['a person reboots the machine', UP]],
      ['stays held if nobody comes', {}, {}, { person: 'never' }, 'held', undefined, []],
      [
        'has the person replace a machine',
        { replace: true },
        { code: 'xid-79' },
        {},
        'replaced',
        17,
        ['a person replaces the machine', 'a new machine has joined in place of gpu-b'],
      ],
      [
        'replaces a machine that two reboots do not cure',
        { provider: 'aws', replace: true },
        { curedBy: 'replace' },
        {},
        'replaced',
        18,
        [UP, UP, 'a new machine has joined in place of gpu-b'],
      ],
      [
        'holds such a machine until it is mended',
        { provider: 'aws' },
        { code: 'Fan failed', curedBy: 'replace', for: '2d' },
        {},
        'repaired',
        2912,
        [UP, UP, 'Fan failed is mended', 'a person reboots the machine', UP],
      ],
      [
        'drains for XID 63 just before its seventh day',
        { provider: 'aws' },
        { code: 63 },
        {},
        'repaired',
        10_087,
        [UP],
      ],
    ])('%s', async (_, repair, fault, behaviour, outcome, minutes, machine) => {
      const result = await repaired(repair, fault, behaviour);
      expect(result).toMatchObject({ repairs: [{ node: 'gpu-b', outcome }], machine });
      if (minutes) expect(Math.floor(result.repairs[0].seconds / 60)).toBe(minutes);
    });
  });

  describe('of a rollout', () => {
    async function rolledOut(settings, { objects = [], changes = [], mode = 'enforce', ...more } = {}) {
      const scenario = {
        version: 1,
        start: '2026-03-02T10:00:00Z',
        cluster: [gpuNode('a'), gpuNode('b'), driver(), ...objects],
        policy: { version: 1, mode, rollouts: [rollout(settings)] },
        changes: [{ at: '10m', apply: driver({ version: '2' }) }, ...changes],
        ...more,
      };
      const cwd = folderWith({ 's.json': JSON.stringify(scenario) });
      const { stdout, stderr } = await drover(['simulate', 's.json', '-o', 'json'], { cwd });
      expect(stderr).toBe('');
      return JSON.parse(stdout);
    }

    it('waits days for a window, and starts in its first second', async () => {
      const { timeline, rollouts } = await rolledOut({ windows: [{ days: ['Sun'], from: '09:01', to: '17:00' }] });
      expect([timeline.find(({ message }) => message.includes('has a slot')).at, rollouts[0].phase]).toEqual([
        '2026-03-08T09:01:00Z',
        'up-to-date',
      ]);
    });

    describe('whose window opens during the hourly listing', () => {
      const windows = [{ from: '11:00', to: '23:00' }];

      it('plays it to its end', async () => {
        expect((await rolledOut({ windows })).rollouts).toMatchObject([{ phase: 'up-to-date', done: 2 }]);
      });

      it('fails a node at its timeout, however far off "until" is', async () => {
        const { timeline } = await rolledOut({ windows }, { until: '5h', behaviour: { brokenImages: ['driver:2'] } });
        const secondOf = (state) => timeline.find(({ message }) => message.includes(`: ${state}:`)).seconds;
        expect(secondOf('upgrade-failed') - secondOf('pod-restart-required')).toBe(1800);
      });
    });

    it('says in observe mode who would start when the window opens', async () => {
      const windows = [{ days: ['Tue'], from: '09:01', to: '17:00' }];
      const { timeline } = await rolledOut({ windows }, { mode: 'observe' });
      expect(timeline.at(-1)).toMatchObject({ at: '2026-03-03T09:01:00Z', type: 'UpgradeObserved' });
    });

    it('fails a node at its timeout, and waits for a pod that is still starting after the last change', async () => {
      const changes = [{ at: '3h', apply: driver({ name: 'validator' }) }];
      const settings = { validatorSelector: 'app=validator', validationTimeoutSeconds: 4001 };
      const { timeline, rollouts } = await rolledOut(settings, { changes });
      const secondOf = (state) => timeline.find(({ message }) => message.includes(`: ${state}:`)).seconds;
      expect([secondOf('upgrade-failed') - secondOf('validation-required'), rollouts[0].done]).toEqual([4001, 2]);
    });

    it('ends soon when it waits for a job that nothing will finish', async () => {
      const settings = { upgradePolicy: { waitForCompletion: { podSelector: 'app' } } };
      const { end, rollouts } = await rolledOut(settings, { objects: [workload('train', 'a')] });
      expect([end.slice(0, 13), rollouts[0].phase]).toEqual(['2026-03-02T10', 'in-progress']);
    });
  });

  it('observes unless its policy says otherwise', async () => {
    const { stdout } = await play(`changes:\n- at: 5\n  ${TAINT}`);
    expect(stdout).toContain('1 pod would have been evicted with "mode: enforce": serving/embed-7d9f4');
  });

  it('applies inline objects and policies, and stops at "until"', async () => {
    const rule =
      '{ kind: DeviceTaintRule, metadata: { name: r }, spec: { deviceSelector: { pool: gpu-b }, taint: { key: gpu.nvidia.com/xid, effect: NoExecute } } }';
    const text = `until: 2m\nchanges:\n- { at: 1m, policy: { version: 1, mode: enforce } }\n- { at: 0s, apply: ${rule} }`;
    expect(JSON.parse((await play(text, '-o', 'json')).stdout)).toMatchObject({
      evicted: ['research/notebook-0'],
      waiting: ['ml/pretrain-0'],
    });
  });

  it.each([
    [`changes:\n- at: soon\n  ${TAINT}`, 's.yaml:4: changes[0].at: expected a duration such as 90s'],
    ['changes:\n- at: 1s', 's.yaml:4: changes[0]: expected exactly one of taint, untaint'],
    [
      `changes:\n- at: 1s\n  ${TAINT.replace('gpu-0', 'gpu-9')}`,
      's.yaml:4: changes[0]: no ResourceSlice lists the device gpu-9',
    ],
    ['changes:\n- { at: 1s, delete: { kind: Pod, name: x } }', 's.yaml:4: changes[0]: there is no Pod x at that time'],
    ['changes:\n- { at: 1s, fault: { node: x, code: 48 } }', 's.yaml:4: changes[0]: there is no Node x at that time'],
    ['policy: { version: 1, mdoe: enforce }', 'unknown key "mdoe" in policy; did you mean "mode"?'],
  ])('refuses %j', async (text, message) => {
    expect(await play(text)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});
