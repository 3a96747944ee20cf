import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { rbacManifests } from '../../shared/cluster/rbac.ts';
import oldRoles from '../fixtures/rbac-0.1.0.json' with { type: 'json' };
import { slice, XID, xid } from '../support/builders.ts';
import { drover } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { follow, runKubelets } from '../support/kubelet.ts';
import { applyJob, ENFORCE, eventually, isRunning, workplace } from '../support/live.ts';
import { eksFault, eksHealthy, eksXid, gpus, pluginNode, READY, REPAIR_STATE } from '../support/repair-builders.ts';
import { driver, GPU, rollout, STATE } from '../support/rollout-builders.ts';

const ROOM = { cpu: '8', memory: '32Gi', pods: '110' };
const machine = (name) =>
  pluginNode(name, {
    status: { capacity: { ...ROOM, ...gpus(8).capacity }, allocatable: { ...ROOM, ...gpus(8).allocatable } },
  });

const TRAINER = {
  apiVersion: 'apps/v1',
  kind: 'ReplicaSet',
  metadata: { name: 'train', namespace: 'ml' },
  spec: {
    selector: { matchLabels: { app: 'train' } },
    template: {
      metadata: { labels: { app: 'train' } },
      spec: { containers: [{ name: 'main', image: 'trainer:1', resources: GPU }] },
    },
  },
};

/** A control plane with stand-in kubelets, and a witness of every change to a cordon. */
async function clusterWith(options) {
  const plane = await startControlPlane(options);
  onTestFinished(() => plane.stop());
  await runKubelets(plane);
  const [nodes, cordons] = [new Map(), []];
  await follow(plane, 'Node', ({ object }) => {
    const [{ name }, is] = [object.metadata, !!object.spec.unschedulable];
    if (is !== !!nodes.get(name)?.spec.unschedulable) cordons.push(`${is ? 'cordon' : 'uncordon'} ${name}`);
    nodes.set(name, object);
  });
  const report = (name, status) =>
    plane.cluster.patch('Node', { name }, { status }, { type: 'merge', subresource: 'status' });
  return {
    plane,
    cordons,
    report,
    raise: (name, condition) => report(name, { conditions: [READY, condition] }),
    label: (name, key = REPAIR_STATE) => nodes.get(name).metadata.labels[key],
    version: (name) => nodes.get(name).metadata.resourceVersion,
  };
}

const commandsIn = (place) => {
  const run = (...args) => drover([...args, '--state', 'state'], place);
  return { run, status: async () => JSON.parse((await run('status', '-o', 'json')).stdout) };
};

async function kill({ child, exited }) {
  child.kill('SIGKILL');
  await exited;
}

describeWithControlPlane('repair, on the real API server', () => {
  it('moves a pod off a sick node through the real scheduler, and returns the node only with proof, across a kill -9', {
    timeout: 240_000,
  }, async () => {
    const { plane, cordons, report, raise, label, version } = await clusterWith({
      controllers: ['replicaset-controller'],
      scheduler: true,
    });
    const trainerIsOn = async () =>
      (await plane.cluster.list('Pod', { namespace: 'ml' })).items.map(({ spec }) => spec.nodeName);
    await plane.apply(machine('sick'));
    await plane.apply(TRAINER);
    await eventually(trainerIsOn).toEqual(['sick']);
    const others = ['a', 'b', 'c', 'd'];
    for (const name of ['dcgm', ...others]) await plane.apply(machine(name));
    const written = [await raise('sick', eksXid(48)), await raise('dcgm', eksFault('DCGMError'))].map(
      ({ metadata }) => metadata.resourceVersion,
    );

    // Four faults among six nodes would trip the breaker.
    const policy = ENFORCE;
    const place = workplace(plane.droverKubeconfig, policy);
    const { run, status } = commandsIn(place);
    let running = await place.start();
    await Promise.all([running.waitFor('XID 48 (eks)'), running.waitFor('DCGMError (eks)')]);
    expect((await status()).faults).toMatchObject([
      { node: 'dcgm', source: 'eks', code: 'DCGMError', remedy: 'none' },
      { node: 'sick', source: 'eks', code: 'XID 48', remedy: 'reboot', since: expect.any(String) },
    ]);
    expect(await run('repair', 'sick')).toMatchObject({ code: 2, stderr: expect.stringContaining('no repair block') });
    const applyRepair = async (repair) => {
      const applied = () => running.output.stdout.split('applied in enforce mode').length;
      const before = applied();
      writeFileSync(join(place.cwd, 'policy.yaml'), JSON.stringify({ ...policy, repair }));
      await eventually(applied).toBe(before + 1);
    };
    // A block that covers no node has the fault confirmed in a second, which with none takes a minute.
    await applyRepair({ afterSeconds: 1, nodeSelector: 'pool=other' });
    await running.waitFor('XID 48 (eks) is confirmed');
    await applyRepair(undefined);
    await setTimeout(1500);
    expect((await run('why', 'node/sick')).stdout).toMatch(/confirmed.*the policy has no repair block/s);
    expect([version('sick'), version('dcgm')]).toEqual(written);

    await applyRepair({ afterSeconds: 1, soakSeconds: 1, maxUnavailable: 2 });
    await eventually(() => cordons, 40_000).toEqual(['cordon sick']);
    await kill(running);
    await raise('sick', eksHealthy);
    running = await place.start();
    await eventually(trainerIsOn, 40_000).toEqual([expect.stringMatching(/^(a|b|c|d|dcgm)$/)]);
    await eventually(() => label('sick'), 40_000).toBe('held');
    expect((await run('why', 'node/sick')).stdout).toMatch(/its signal has gone.*reboot the machine/s);

    await report('sick', { ...gpus(7), nodeInfo: { bootID: 'boot-1' } });
    await running.waitFor(/it has DevicesMissing \(device-plugin\) after the reboot[\s\S]*held/);
    await setTimeout(1500);
    expect(cordons).toEqual(['cordon sick']);

    await kill(running);
    await report('sick', { ...gpus(8), nodeInfo: { bootID: 'boot-2' } });
    running = await place.start();
    await running.waitFor('repaired and back in service');
    await eventually(() => [cordons, label('sick')]).toEqual([['cordon sick', 'uncordon sick'], undefined]);
    expect((await run('history', 'repair')).stdout).toMatch(/is confirmed.*new boot ID.*new boot ID.*back in service/s);

    await Promise.all(others.map((name) => raise(name, eksXid(48))));
    const states = async () => (await status()).repairs.nodes.map(({ state }) => state).sort();
    await eventually(states, 60_000).toEqual(['held', 'held', 'pending', 'pending']);
    await running.waitFor('repair.maxUnavailable allows 2 of 6 nodes');
    expect([cordons.length, version('dcgm'), running.output.stderr]).toEqual([4, written[1], '']);

    // A release on a stopped folder is carried out at the next start, and its slot goes to the next node.
    await kill(running);
    const held = others.find((name) => label(name) === 'held');
    expect(await run('release', `node/${held}`, '--reason', 'a false alarm')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Set aside until the signal changes: XID 48 (eks)'),
      stderr: expect.stringContaining('takes effect when one starts'),
    });
    await place.start();
    await eventually(() => cordons.slice(4), 40_000).toEqual([`uncordon ${held}`, expect.stringMatching(/^cordon/)]);
  });

  it('evicts, escalates, upgrades and plans with the roles that 0.1.0 printed and those of the Lease, and says which right it lacks', {
    timeout: 180_000,
  }, async () => {
    const { plane, cordons, label } = await clusterWith({ controllers: ['daemonset-controller'] });
    // Under other names, as the present roles are there too.
    const renamed = (each) => ({
      ...each,
      metadata: { name: `old-${each.metadata.name}`, namespace: each.metadata.namespace },
      ...(each.roleRef && {
        roleRef: { ...each.roleRef, name: `old-${each.roleRef.name}` },
        subjects: [{ ...each.subjects[0], name: 'nobodies' }],
      }),
    });
    const roles = oldRoles.map(renamed);
    const lease = rbacManifests().filter(({ metadata }) => metadata.namespace);
    for (const object of [...roles, ...lease.map(renamed), machine('gpu'), slice({ node: 'gpu' }), driver()])
      await plane.apply(object);
    const pods = await Promise.all(['deleted', 'escalated'].map((name) => applyJob(plane, { name, node: name })));
    const kubeconfig = plane.kubeconfigFor('nobody');
    const eviction = { escalate: [{ name: 'xid', key: XID, afterSeconds: 0 }] };
    const policy = { version: 1, mode: 'enforce', eviction, rollouts: [rollout()] };
    const place = workplace(kubeconfig, policy);
    const { run, status } = commandsIn(place);
    const ask = (command) => drover([command, '--kubeconfig', kubeconfig, '--policy', 'policy.yaml'], place);
    expect(await ask('doctor')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^warn +rbac: .* may not get jobs, get jobsets, .*a device plugin's counts/ms),
    });
    writeFileSync(join(place.cwd, 'aws.yaml'), JSON.stringify({ version: 1, repair: { provider: 'aws' } }));
    expect((await drover(['doctor', '--kubeconfig', kubeconfig, '--policy', 'aws.yaml'], place)).stdout).toMatch(
      /^ok +rbac: .*^warn +rbac: the kubeconfig's user may not delete nodeclaims, as the provider aws needs to/ms,
    );
    const running = await place.start();
    await eventually(() => label('gpu', STATE)).toBe('upgrade-done');

    await plane.apply(slice({ node: 'deleted', taints: [xid()] }));
    await plane.apply(slice({ node: 'escalated', taints: [xid({ effect: 'NoSchedule' })] }));
    await plane.apply(driver({ version: '2' }));
    await eventually(() => Promise.all(pods.map((pod) => isRunning(plane, pod)))).toEqual([false, false]);
    await eventually(() => [cordons, label('gpu', STATE)], 40_000).toEqual([
      ['cordon gpu', 'uncordon gpu'],
      'upgrade-done',
    ]);
    expect(await ask('plan')).toMatchObject({ code: 0, stdout: expect.stringContaining('1 of 1 node done') });
    expect(await status()).toMatchObject({ failingWatches: [], missingRights: [] });
    expect(running.output.stderr).not.toMatch(/failed|error/);

    await plane.remove(
      roles.find(({ metadata, roleRef }) => roleRef && metadata.name === 'old-drover-upgrade-node-act'),
    );
    writeFileSync(join(place.cwd, 'policy.yaml'), JSON.stringify({ ...policy, repair: {} }));
    await running.waitFor(/applied in enforce mode.*applied in enforce mode/s);
    expect(await run('repair', 'gpu')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('drained and rebooted'),
    });
    await running.waitFor('cannot patch resource "nodes"');
    await eventually(async () => (await run('status')).stdout).toMatch(
      /^RBAC +Drover may not patch nodes;.*drover manifests/m,
    );
  });
});
