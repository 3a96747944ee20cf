// What `init` writes, and `doctor` and `plan` say, for rollouts of nodes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { checkDrift, checkRollouts } from '../../../cli/doctor/rollouts.ts';
import { sceneOfDump } from '../../../cli/insight/scene.ts';
import { policySchema } from '../../../shared/model/policy.ts';
import { snapshot, T0 } from '../../support/builders.ts';
import { drover, folderWith, ROOT } from '../../support/cli.ts';
import { kernelRollout, OLD_KERNEL, RACK } from '../../support/kernel-fleet.ts';
import { pluginNode } from '../../support/repair-builders.ts';
import { driver } from '../../support/rollout-builders.ts';
import { replicas } from '../../support/working-fleet.ts';

const node = (name, labels, spec) =>
  pluginNode(name, { labels, spec, status: { nodeInfo: { bootID: 'boot-0', kernelVersion: OLD_KERNEL } } });
const racks = [1, 2, 3, 4].map((i) => node(`node-0${i}`, { [RACK]: i < 4 ? 'a' : 'b', odd: String(i % 2) }));
const loose = [node('a'), node('b', {}, { providerID: 'metal://b' })];
const policyWith = (settings) => policySchema.parse({ version: 1, rollouts: [kernelRollout(settings)] });
const said = (findings) =>
  findings.flatMap(({ check, level, message, remedy }) => (check === 'jobs' ? [] : `${level}: ${message}: ${remedy}`));
const matching = (patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

describe('drover doctor', () => {
  it.each([
    ['no groupBy', racks, {}, [/^warn: it would split .*clique=a.*set groupBy: nvidia.com\/gpu.clique/]],
    ['a groupBy across racks', racks, { groupBy: 'odd' }, [/^warn: it would split/]],
    [
      'a selector that cuts a rack',
      racks,
      { groupBy: RACK, nodes: { selector: 'odd=1' } },
      [/^warn: it takes only some/],
    ],
    ['a budget below a rack', racks, { groupBy: RACK }, [/^warn: .*group of 3 nodes.*gangs.maxNodes: 3/]],
    ['room for a rack', racks, { groupBy: RACK, gangs: { maxNodes: 3 } }, [/^ok: ready/]],
    ['an empty selector', loose, { nodes: { selector: 'pool=none' } }, [/^fail: no node matches pool=none/]],
    ['an unreadable target', loose, { nodes: { until: { osImage: 'Ubuntu' } } }, [/^fail: .*a, b: .*nodeInfo.osImage/]],
    ['drift without Karpenter', loose, { nodes: { until: { undrifted: true } } }, [/^fail: .*no Karpenter NodeClaim/]],
    ['a provider that cannot act on a node', loose, {}, [/^warn: cannot start on b: .*no EC2 instance/]],
    ['a rollout that is off', loose, { upgradePolicy: {}, nodes: { selector: 'a=b' } }, [/^warn: no node matches/]],
  ])('on %s', (_, nodes, settings, expected) =>
    expect(said(checkRollouts(snapshot(nodes), policyWith(settings), T0))).toEqual(matching(expected)),
  );

  it.each([
    [undefined, 1],
    [[{ nodes: '0', reasons: ['Empty'] }], 1],
    [[{ nodes: '0', schedule: '@daily', duration: '1h' }], 1],
    [[{ nodes: '10%' }, { nodes: '0', reasons: ['Drifted'] }], 0],
    [[{ nodes: '0%' }], 0],
  ])("on Karpenter's budgets %j", (budgets, count) => {
    const pools = ['gpu', 'other'].map((name) => ({ metadata: { name }, spec: { disruption: { budgets } } }));
    const seen = snapshot([node('a', { 'karpenter.sh/nodepool': 'gpu' })]);
    const found = said(checkDrift(seen, pools, policyWith({ nodes: { until: { undrifted: true } } })));
    expect(found).toEqual(matching(Array(count).fill(/NodePool gpu first.*reasons: \[Drifted\]/)));
  });
});

describe('drover init', () => {
  async function init(...items) {
    const { stdout } = await drover(['init', '-f', 'dump.json'], {
      cwd: folderWith({ 'dump.json': items.flat() }),
    });
    return policySchema.parse(parse(stdout));
  }

  it('offers a rollout of nodes, switched off, that takes each rack whole', async () => {
    const policy = await init(racks);
    expect(policy.rollouts).toMatchObject([
      { nodes: { until: { kernelVersion: OLD_KERNEL } }, upgradePolicy: { autoUpgrade: false }, groupBy: RACK },
    ]);
    expect(said(checkRollouts(snapshot(racks), policy, T0))).toEqual([]);
  });

  it("follows Karpenter's drift on the nodes that no DaemonSet gives a driver", async () => {
    const baked = node('baked', { 'nvidia.com/gpu.deploy.driver': 'pre-installed', 'karpenter.sh/nodepool': 'gpu' });
    expect((await init(racks, baked, driver({ labels: { app: 'nvidia-driver-daemonset' } }))).rollouts).toMatchObject([
      { name: 'gpu-driver', groupBy: RACK, gangs: { maxNodes: 3 } },
      { nodes: { selector: 'nvidia.com/gpu.deploy.driver in (pre-installed)', until: { undrifted: true } } },
    ]);
  });

  it('has a slow GPU tested where there are tests, and held where there are none', async () => {
    const diag = parse(readFileSync(join(ROOT, 'examples/pods/dcgm-diag.yaml'), 'utf8'));
    const cluster = [node('a'), driver({ name: 'dcgm-exporter', labels: { app: 'dcgm-exporter' } })];
    const remedies = ({ alerts }) =>
      alerts.rules.flatMap(({ alert, remedy }) => (/Slow|Throttled/.test(alert) ? remedy : []));
    expect(remedies(await init(cluster))).toEqual(['hold', 'hold']);
    const tested = await init(cluster, diag);
    expect([remedies(tested), tested.repair.tests]).toMatchObject([
      ['test', 'test'],
      [{ podTemplate: 'drover/dcgm-diag' }],
    ]);
  });
});

it("drover plan shows each node's rack, and whom it waits for", async () => {
  const settings = { groupBy: RACK, budget: 3, letJobsFinishSeconds: 3600 };
  const cwd = folderWith({
    'dump.json': [...racks, ...replicas('train', [1])],
    'policy.yaml': { version: 1, rollouts: [kernelRollout(settings)] },
  });
  const args = ['plan', '-f', 'dump.json', '--policy', 'policy.yaml', '--now', '2026-01-01T03:00:00Z'];
  const { stdout, stderr } = await drover(args, { cwd });
  expect(stdout).toMatch(/node-01 +a +upgrade-required .*ml\/train-0 to finish, until 2026-01-01T04:00:00Z/);
  expect(stdout).toMatch(/node-02 +a .*node-01: waiting for ml\/train-0/);
  expect(stdout + stderr).not.toMatch(/driver/i);
});

it('a dump shows what a drained node asks of a person', () => {
  const drained = node('a', { 'upgrade.drover/kernel': 'action-required' }, { unschedulable: true });
  const { rollouts } = sceneOfDump(
    snapshot([drained]),
    policyWith({ nodes: { action: 'hold', provider: 'manual' } }),
    T0,
  );
  expect(rollouts[0].nodes).toMatchObject([{ state: 'action-required', blocker: 'awaits-release' }]);
});
