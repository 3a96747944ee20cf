import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { drover } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { gangPods } from '../support/gang-builders.ts';
import { ENFORCE, eventually, workplace } from '../support/live.ts';
import { pluginNode, READY } from '../support/repair-builders.ts';
import { nodeNames } from '../support/rollout-builders.ts';

describeWithControlPlane("with Kubernetes' own node lifecycle controller", () => {
  it('a node whose kubelet stops is shown, repaired only if the policy says so, and never called drained', {
    timeout: 120_000,
  }, async () => {
    const plane = await startControlPlane({
      controllers: ['node-lifecycle-controller', 'taint-eviction-controller'],
      controllerFlags: ['--node-monitor-period=500ms', '--node-monitor-grace-period=5s', '--node-eviction-rate=10'],
    });
    onTestFinished(() => plane.stop());
    const alive = new Set(nodeNames(3));
    const report = (name, status) =>
      plane.cluster.patch('Node', { name }, { status }, { type: 'merge', subresource: 'status' });
    const heartbeat = (name) =>
      report(name, { conditions: [{ ...READY, lastHeartbeatTime: new Date().toISOString() }] });
    for (const name of alive) await plane.apply(pluginNode(name));
    const kubelets = setInterval(() => Promise.allSettled([...alive].map(heartbeat)), 500);
    onTestFinished(() => clearInterval(kubelets));
    const labels = { 'jobset.sigs.k8s.io/jobset-name': 'pretrain', 'drover/gang': undefined };
    const tolerations = [
      { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 1 },
    ];
    for (const pod of gangPods('pretrain', [1, 2, 3], { labels, spec: { tolerations } })) await plane.apply(pod);

    const policyWith = (NotReady) => ({ ...ENFORCE, repair: { codes: { NotReady } } });
    const place = workplace(plane.droverKubeconfig, policyWith({ afterSeconds: 1 }));
    const run = await place.start();
    const ask = async (...args) => (await drover([...args, '--state', 'state'], place)).stdout;
    const status = async () => JSON.parse(await ask('status', '-o', 'json'));
    const stuckPod = () => plane.cluster.get('Pod', { namespace: 'ml', name: 'pretrain-1' });
    const isCordoned = async () => !!(await plane.cluster.get('Node', { name: 'node-01' })).spec.unschedulable;

    alive.delete('node-01');
    await run.waitFor('NotReady (kubelet), remedy none');
    await eventually(async () => (await stuckPod()).metadata.deletionTimestamp).toBeDefined();
    const stuck = 'pod ml/pretrain-1 is stuck terminating, and jobset/ml/pretrain waits for it';
    await eventually(() => ask('why', 'jobset/ml/pretrain')).toContain(
      `has 1 pod on a node that is not Ready (node-01): ${stuck}.`,
    );
    const [{ faults, repairs }, node] = await Promise.all([status(), ask('why', 'node/node-01')]);
    expect(faults).toMatchObject([{ node: 'node-01', code: 'NotReady', remedy: 'none' }]);
    expect(node).toMatch(/gives NotReady no remedy.*pod\/ml\/pretrain-1 is stuck terminating on node-01/s);
    expect([repairs.nodes, await isCordoned()]).toEqual([[], false]);

    writeFileSync(join(place.cwd, 'policy.yaml'), JSON.stringify(policyWith({ remedy: 'reboot', afterSeconds: 1 })));
    await run.waitFor(`${stuck}: reboot the machine`);
    expect([await isCordoned(), !!(await stuckPod())]).toEqual([true, true]);
    expect(run.output.stdout + (await ask('status'))).not.toContain('drained');
  });
});
