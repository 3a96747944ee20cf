import { describe, expect, it } from 'vitest';
import { workloadKey } from '../../../shared/engine/workloads/names.ts';
import { controlledBy } from '../../support/builders.ts';
import { drover, folderWith } from '../../support/cli.ts';
import { batchJob, jobPods } from '../../support/gang-builders.ts';
import { pluginNode } from '../../support/repair-builders.ts';
import { driver, driverPod, nodeNames, revision, rollout } from '../../support/rollout-builders.ts';

const policy = {
  version: 1,
  mode: 'enforce',
  rollouts: [rollout({ upgradePolicy: { maxParallelUpgrades: 2, maxUnavailable: 2 } })],
};

/** The JSON of a command on two nodes whose driver is out of date. */
function commandsOn(objects) {
  const nodes = nodeNames(2).flatMap((name) => [pluginNode(name), driverPod(name, 'old')]);
  const items = [driver({ version: '2' }), revision('old', 1), revision('new', 2), ...nodes, ...objects.flat()];
  const cwd = folderWith({
    'cluster.json': { apiVersion: 'v1', kind: 'List', items },
    'policy.json': policy,
    'scenario.json': { version: 1, cluster: 'cluster.json', policy, until: '1h' },
  });
  const json = async (...args) => JSON.parse((await drover([...args, '-o', 'json'], { cwd })).stdout);
  return {
    ask: (...args) => json(...args, '-f', 'cluster.json', '--policy', 'policy.json'),
    simulate: () => json('simulate', 'scenario.json'),
  };
}

function jobSet(maxRestarts) {
  const metadata = { name: 'pretrain', namespace: 'ml', uid: 'set' };
  const spec = { failurePolicy: { maxRestarts } };
  const set = { apiVersion: 'jobset.x-k8s.io/v1alpha2', kind: 'JobSet', metadata, spec };
  const jobs = [1, 2].flatMap((node) => [
    batchJob(`pretrain-w-${node}`, { backoffLimit: 0, metadata: { ownerReferences: controlledBy(set) } }),
    ...jobPods(`pretrain-w-${node}`, [node], { labels: { 'jobset.sigs.k8s.io/jobset-name': 'pretrain' } }),
  ]);
  return [set, jobs];
}

describe("a workload's name", () => {
  it('is its JobSet in every command', async () => {
    const { ask, simulate } = commandsOn(jobSet(3));
    const workload = 'jobset/ml/pretrain';
    const { summary, rollouts } = await simulate();
    expect(summary.workloads).toMatchObject([{ workload, interruptions: 1, pods: 2 }]);
    expect(rollouts[0].disrupted).toMatchObject([{ workload, restarts: 1 }]);
    expect((await ask('plan')).rollouts[0].workloads).toMatchObject([{ workload, pods: 2 }]);
    expect(await ask('why', 'pod/ml/pretrain-w-1-1')).toMatchObject({ workload: 'jobset/pretrain' });
    expect((await ask('why', 'job/ml/pretrain-w-1')).rollouts[0].workloads).toMatchObject([{ workload }]);
  });

  it('is its JobSet while a rollout waits for it', async () => {
    const { rollouts, timeline } = await commandsOn(jobSet(0)).simulate();
    expect(rollouts[0].protectedJobs).toMatchObject([{ workload: 'jobset/ml/pretrain' }]);
    expect(JSON.stringify([rollouts, timeline])).not.toContain('job/ml/pretrain-w');
  });

  it("is vcjob for Volcano's Job, which is not missed as a Job of Kubernetes", async () => {
    const metadata = { name: 'mesh', namespace: 'ml', uid: 'mesh' };
    const job = { apiVersion: 'batch.volcano.sh/v1alpha1', kind: 'Job', metadata };
    const { ask, simulate } = commandsOn([
      job,
      jobPods('mesh', [1, 2], { metadata: { ownerReferences: controlledBy(job) } }),
    ]);
    const [{ disrupted }] = (await simulate()).rollouts;
    expect(disrupted.map(({ workload, unchecked }) => [workload, unchecked])).toEqual([['vcjob/ml/mesh', undefined]]);
    expect((await ask('plan')).rollouts[0].uncheckedJobs).toBeUndefined();
  });

  it.each([
    ['mpijob/ml/a', 'Job', 'mpijob/ml/a'],
    ['leaderworkerset/ml/a-0', 'StatefulSet', 'leaderworkerset/ml/a-0'],
    ['podgroup/ml/a', undefined, 'podgroup/ml/a'],
    ['job/ml/owner', 'Job', 'gang/ml/a'],
  ])('is %s for a pod of a %s in %s', (workload, kind, gang) =>
    expect(workloadKey({ namespace: 'ml', name: 'p', owner: kind && { kind, name: 'owner' }, gang })).toBe(workload),
  );
});
