// `drover run --cleanup`, on nodes that bear the marks of a Drover that has gone.
import { expect, it, onTestFinished } from 'vitest';
import { openStateFolder } from '../../cli/local/state/folder.ts';
import { claimLease } from '../../shared/cluster/lease.ts';
import { podFrom } from '../../shared/engine/actions/node-pod.ts';
import { rowFor } from '../../shared/engine/node/row.ts';
import { LEASE } from '../../shared/model/leadership.ts';
import { trim } from '../../shared/model/objects/parse.ts';
import { STEER_TAINT } from '../../shared/model/work.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { pod } from '../support/builders.ts';
import { drover, folderWith } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { kernelRollout, podTemplate, RACK } from '../support/kernel-fleet.ts';
import { eksXid, pluginNode } from '../support/repair-builders.ts';

const STATE = 'upgrade.drover/kernel';
const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
const SCALE_DOWN = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const DRAINING = 'pod-deletion-required';

function marked(name, labels, { source = 'kernel', cordoned = true, annotations, spec, ...more } = {}) {
  const node = pluginNode(name, { labels, spec: { unschedulable: cordoned || undefined, ...spec }, ...more });
  const cordon = {
    'upgrade.drover/cordon': `${source} 2026-01-01T00:00:00.000Z`,
    'upgrade.drover/holds': `${SCALE_DOWN},${DO_NOT_DISRUPT}`,
    [SCALE_DOWN]: 'true',
    [DO_NOT_DISRUPT]: 'true',
  };
  return { ...node, metadata: { ...node.metadata, annotations: annotations ?? (cordoned ? cordon : {}) } };
}
const inRollout = (name, state, rack, more) => marked(name, { [STATE]: state, ...(rack && { [RACK]: rack }) }, more);

async function clusterOf(nodes, policy = { rollouts: [kernelRollout({ groupBy: RACK })] }) {
  const plane = await startControlPlane();
  onTestFinished(() => plane.stop());
  const stored = {};
  for (const node of nodes) stored[node.metadata.name] = trim('Node', await plane.apply(node));
  const cwd = folderWith({ 'policy.yaml': { version: 1, ...policy } });
  const all = async (kind = 'Node') => (await plane.cluster.list(kind)).items;
  return {
    plane,
    stored,
    cwd,
    all,
    cordoned: async () => (await all()).flatMap(({ metadata, spec }) => (spec.unschedulable ? metadata.name : [])),
    async cleanUp(...more) {
      const args = ['run', '--cleanup', '--kubeconfig', plane.kubeconfig, '-o', 'json', ...more];
      const { code, stdout, stderr } = await drover(args, { cwd, env: { HOME: cwd } });
      expect(code, stderr).toBe(0);
      const result = JSON.parse(stdout);
      return { ...result, why: Object.fromEntries(result.leftCordoned.map(({ name, code }) => [name, code])) };
    },
  };
}

describeWithControlPlane('drover run --cleanup', () => {
  it('gives back only what is safe, removes every mark, and lists the rest each time', async () => {
    const foreignTaint = { key: 'team', effect: 'NoSchedule' };
    const { plane, stored, all, cordoned, cleanUp } = await clusterOf([
      inRollout('draining', DRAINING, 'a'),
      inRollout('waiting', 'wait-for-jobs-required', 'a'),
      inRollout('passed', 'uncordon-required', 'b'),
      inRollout('sick', DRAINING, 'c', { conditions: [eksXid(79)] }),
      inRollout('beside-sick', DRAINING, 'c'),
      inRollout('rebooting', 'action-required', 'd'),
      inRollout('beside-rebooting', DRAINING, 'd'),
      inRollout('done', 'upgrade-done', 'e', {
        cordoned: false,
        annotations: { 'once.drover/kernel': 'a', [DO_NOT_DISRUPT]: 'true' },
      }),
      inRollout('beside-done', DRAINING, 'e'),
      inRollout('testing', 'validation-required', 'f'),
      inRollout('failed', 'upgrade-failed', 'g'),
      inRollout('theirs', DRAINING, 'h', { annotations: {} }),
      inRollout('patching', DRAINING, 'i'),
      inRollout('down', DRAINING, 'j', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }),
      inRollout('queued', 'upgrade-required', 'k', { cordoned: false, spec: { taints: [foreignTaint, STEER_TAINT] } }),
      inRollout('cordoned-again', DRAINING, 'l'),
      marked('in-repair', { 'repair.drover/state': 'draining' }, { source: 'repair/fault' }),
      marked('not-ours', {}, { annotations: {} }),
    ]);
    for (const unschedulable of [null, true])
      await plane.request('PATCH', '/api/v1/nodes/cordoned-again?fieldManager=kubectl', { spec: { unschedulable } });
    const ownPod = (name, node, labels) =>
      plane.apply(
        podFrom(podTemplate('x'), { name, namespace: 'drover' }, stored[node], { remedy: 'x', at: 0, labels }),
      );
    await ownPod('drover-test-000000000001', 'testing', { 'drover/test': 'diag' });
    await ownPod('drover-reboot-000000000001', 'patching');
    await plane.apply(
      pod({ node: 'waiting', metadata: { annotations: { 'drover/evict-at': '2026-01-01T00:00:00Z' } } }),
    );
    const dead = { id: 'dead', name: 'a Drover that died', durationSeconds: 3 };
    await claimLease(plane.cluster, undefined, dead, Date.now());

    const everything = () => Promise.all([all(), all('Pod'), plane.cluster.get('Lease', LEASE)]);
    const before = await everything();
    const preview = await cleanUp('--policy', 'policy.yaml', '--dry-run');
    expect(await everything()).toEqual(before);
    const result = await cleanUp('--policy', 'policy.yaml');
    expect(result).toEqual({ ...preview, dryRun: false });
    expect(result).toMatchObject({
      deletedPods: ['drover/drover-test-000000000001'],
      leftPods: ['drover/drover-reboot-000000000001'],
    });
    expect(result.uncordoned).toEqual(['draining', 'passed', 'waiting']);
    expect(result.why).toEqual({
      'beside-done': 'group',
      'beside-rebooting': 'group',
      'beside-sick': 'group',
      'cordoned-again': 'other-owner',
      down: 'unfinished',
      failed: 'unfinished',
      'in-repair': 'unfinished',
      patching: 'unfinished',
      rebooting: 'unfinished',
      sick: 'fault',
      testing: 'unfinished',
      theirs: 'other-owner',
    });
    const left = [...Object.keys(result.why), 'not-ours'].sort();
    expect(await cordoned()).toEqual(left);

    const marks = [...(await all()), ...(await all('Pod'))].flatMap(({ metadata, spec }) =>
      [...Object.keys({ ...metadata.labels, ...metadata.annotations }), ...(spec.taints ?? []).map(({ key }) => key)]
        .filter((key) => /drover|karpenter|autoscaler|team/.test(key) && !metadata.name.startsWith('drover-'))
        .flatMap((key) => (key === 'upgrade.drover/left-cordoned' ? [] : `${metadata.name} ${key}`)),
    );
    expect(marks).toEqual([`done ${DO_NOT_DISRUPT}`, 'queued team']);
    const deleted = (await all('Pod')).filter(({ metadata }) => metadata.deletionTimestamp);
    expect(deleted.map(({ metadata }) => metadata.name)).toEqual(['drover-test-000000000001']);
    expect(await plane.cluster.get('Lease', LEASE)).toBeUndefined();

    await plane.request('PATCH', '/api/v1/nodes/failed', { spec: { unschedulable: null } });
    const again = await cleanUp();
    expect(again).toMatchObject({ uncordoned: [], cleanedNodes: ['failed'], why: { 'beside-sick': 'left-earlier' } });
    expect(await cordoned()).toEqual(left.filter((name) => name !== 'failed'));
  });

  it('takes any node that stays out for one of the rack, if it cannot know better', async () => {
    const { cleanUp } = await clusterOf([inRollout('a', DRAINING, 'a'), inRollout('b', 'action-required')]);
    for (const flags of [[], ['--policy', 'policy.yaml']])
      expect((await cleanUp('--dry-run', ...flags)).why).toEqual({ a: 'group', b: 'unfinished' });
  });

  it('gives nothing back while the alerts cannot be read', async () => {
    const alerts = {
      alertmanager: 'http://127.0.0.1:9',
      rules: [{ alert: 'GpuXid', nodeLabel: 'node', remedy: 'reboot' }],
    };
    const { cleanUp } = await clusterOf([inRollout('a', DRAINING)], { alerts, rollouts: [kernelRollout()] });
    expect((await cleanUp('--policy', 'policy.yaml')).why).toEqual({ a: 'fault' });
  });

  it('believes a fault that only the state remembers', async () => {
    const { cwd, stored, cleanUp, cordoned } = await clusterOf([inRollout('a', DRAINING), inRollout('b', DRAINING)], {
      rollouts: [kernelRollout()],
    });
    const folder = await openStateFolder(`${cwd}/.drover`);
    const faults = [{ source: 'eks', code: 'XID 79', remedy: 'reboot', since: 0, withdrawn: true, owed: true }];
    await nodeRows.update(folder.table, 'a', () => ({ ...rowFor(undefined, stored.a), health: { faults } }));
    await folder.close();
    expect((await cleanUp('--policy', 'policy.yaml')).why).toEqual({ a: 'fault' });
    expect(await cordoned()).toEqual(['a']);
  });
});
