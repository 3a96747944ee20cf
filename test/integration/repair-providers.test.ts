// The built bundles repair machines on moto, and `drover run` through a template, each with a real API server.
import { readFileSync } from 'node:fs';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { EC2 } from '@aws-sdk/client-ec2';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Runtime } from '../../cli/local/runtime/runtime.ts';
import { memoryTable } from '../../cli/local/table/memory.ts';
import { systemClock as clock } from '../../shared/aws/system-clock.ts';
import { connectCluster } from '../../shared/cluster/api-client.ts';
import { loadKubeconfig } from '../../shared/cluster/kubeconfig.ts';
import { applyPolicy } from '../../shared/controllers/controls.ts';
import { days } from '../../shared/model/time.ts';
import { dynamoTable } from '../../shared/projection/dynamo-table.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { startAuthenticator } from '../support/aws/authenticator.ts';
import { instanceStatuses } from '../support/aws/ec2.ts';
import { startLambda } from '../support/aws/lambda.ts';
import { describeWithMoto, startMoto } from '../support/aws/moto.ts';
import { packagedTemplate, REPAIRING } from '../support/aws/packaged.ts';
import { readStack, STACK } from '../support/aws/template.ts';
import { drover, folderWith } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import {
  definition,
  install,
  nodeClaimOf,
  REMEDIATION_KINDS,
  remediationOf,
  TEMPLATE,
  template,
} from '../support/custom-kinds.ts';
import { kernelRollout, NEW_KERNEL } from '../support/kernel-fleet.ts';
import { DIAG, installTemplates, runMachines } from '../support/machines.ts';
import { eksXid, pluginNode, REPAIR_STATE } from '../support/repair-builders.ts';
import { policy } from '../support/world.ts';

const eventually = (read) => expect.poll(read, { timeout: 120_000, interval: 500 });
const AT_ONCE = { afterSeconds: 0, soakSeconds: 0, maxUnavailable: '100%', replace: true };
const MACHINE = { ImageId: 'ami-12c6146b', InstanceType: 'p4d.24xlarge' };
const Tags = [{ Key: 'kubernetes.io/cluster/unnamed', Value: 'owned' }];
const TagSpecifications = [{ ResourceType: 'instance', Tags }];

describeWithControlPlane('providers', () => {
  const stack = readStack(packagedTemplate(REPAIRING));
  let plane;
  let authenticator;
  beforeAll(async () => {
    authenticator = await startAuthenticator(stack);
    plane = await startControlPlane({ tokenWebhook: authenticator.url });
    await install(plane, definition('karpenter.sh', 'NodeClaim'), ...REMEDIATION_KINDS);
  });
  afterAll(() => Promise.all([plane?.stop(), authenticator?.close()]));

  async function addNode(name, more) {
    const node = await plane.apply(pluginNode(name, more));
    onTestFinished(() => plane.remove(node));
    return node;
  }

  it('use a template with the role that manifests prints for it, and return the node after its reboot', async () => {
    const repair = { ...AT_ONCE, provider: { template: TEMPLATE } };
    const cwd = folderWith({ 'policy.json': JSON.stringify({ version: 1, repair }) });
    const { stdout } = await drover(['manifests', '--policy', 'policy.json', '-o', 'json'], { cwd });
    const own = JSON.parse(stdout).items.filter(({ metadata }) => metadata.name === 'drover-remediation');
    for (const manifest of [...own, template()]) await plane.apply(manifest);
    const cluster = connectCluster(loadKubeconfig({ file: plane.droverKubeconfig }));
    await eventually(() => cluster.getObject(TEMPLATE).catch(() => undefined)).toBeDefined();
    await expect(cluster.getObject({ ...TEMPLATE, name: 'other' })).rejects.toMatchObject({ status: 403 });

    const node = await addNode('metal', { conditions: [eksXid(48)] });
    const log = { info() {}, warn() {}, error() {} };
    const ports = { clock, table: memoryTable(), cluster, machines: {}, log, metrics: { record() {} } };
    const runtime = new Runtime({ ...ports, clusterName: 'test' });
    onTestFinished(() => runtime.stop().finally(cluster.close));
    await applyPolicy(runtime.ports, policy({ repair }), 'test');
    runtime.start();

    const remediation = () => plane.cluster.getObject(remediationOf('metal'));
    await eventually(remediation).toMatchObject({
      metadata: { ownerReferences: [{ kind: 'Node', uid: node.metadata.uid }] },
      spec: { agent: 'ipmi' },
    });
    const { status } = pluginNode('metal', { status: { nodeInfo: { bootID: 'boot-1' } } });
    await plane.request('PATCH', '/api/v1/nodes/metal/status', { status });
    await eventually(async () => (await plane.cluster.get('Node', node.metadata)).spec.unschedulable).toBeUndefined();
    expect(await remediation()).toBeUndefined();
  }, 180_000);

  describeWithMoto('in the built bundles', () => {
    let moto;
    let table;
    beforeAll(async () => {
      moto = await startMoto();
      table = dynamoTable(moto.dynamo, STACK, clock);
    });
    afterAll(() => moto?.stop());

    async function start(deployed, blocks = { repair: { ...AT_ONCE, provider: 'aws' } }) {
      const lambda = await startLambda(moto, deployed);
      const [{ cluster }] = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).clusters;
      const certificateAuthority = { data: cluster['certificate-authority-data'] };
      const calendar = [];
      lambda.gate.intercept = ({ service, input }) =>
        (service === 'eks' && { body: { cluster: { endpoint: plane.server, certificateAuthority } } }) ||
        (input['Filter.1.Name'] === 'event.code' && instanceStatuses(calendar));
      const fields = { version: 1, mode: 'enforce', eviction: { breaker: 'off' } };
      const cwd = folderWith({ 'p.json': JSON.stringify({ ...fields, ...blocks }) });
      const applied = await drover(['apply', '-f', 'p.json', '--stage', 'dev'], {
        cwd,
        env: { AWS_ENDPOINT_URL: moto.url },
      });
      expect(applied).toMatchObject({ code: 0 });
      lambda.invoke('watch');
      return Object.assign(lambda, { calendar });
    }

    const repairOf = async (name) => (await nodeRows.read(table, name)).data?.operation;

    it('reboot, terminate in a group, delete a NodeClaim and follow maintenance, each within its role', async () => {
      await moto.deploy(stack);
      const [ec2, autoScaling] = [new EC2(moto.config), new AutoScaling(moto.config)];
      const { Instances } = await ec2.runInstances({ ...MACHINE, MinCount: 4, MaxCount: 4, TagSpecifications });
      const [rebooted, claimed, alone, due] = Instances.map(({ InstanceId }) => InstanceId);
      const LaunchConfigurationName = 'gpu';
      await autoScaling.createLaunchConfiguration({ LaunchConfigurationName, ...MACHINE });
      const group = { AutoScalingGroupName: 'gpu', MinSize: 1, MaxSize: 1, AvailabilityZones: ['us-east-1a'] };
      await autoScaling.createAutoScalingGroup({ ...group, LaunchConfigurationName, Tags });
      const members = async () =>
        (await autoScaling.describeAutoScalingInstances({})).AutoScalingInstances.map(({ InstanceId }) => InstanceId);
      const [grouped] = await members();

      // Each has a pool of its own, as Drover replaces only two fresh nodes of one pool.
      const on = (name, id, xid) =>
        addNode(name, {
          labels: { 'eks.amazonaws.com/nodegroup': name },
          spec: { providerID: `aws:///us-east-1a/${id}` },
          conditions: xid ? [eksXid(xid)] : [],
        });
      await Promise.all([
        on('rebooted', rebooted, 48),
        on('grouped', grouped, 79),
        on('alone', alone, 79),
        on('due', due),
      ]);
      const claim = await plane.apply(nodeClaimOf(await on('claimed', claimed, 79)));
      const lambda = await start(stack);

      for (const name of ['rebooted', 'grouped', 'claimed'])
        await eventually(async () => (await repairOf(name))?.machine.attempt).toMatchObject({ call: 'made' });
      await eventually(() => repairOf('alone')).toMatchObject({
        phase: { kind: 'held' },
        reason: expect.stringContaining(`${alone} has no Karpenter NodeClaim and is in no Auto Scaling group`),
      });
      expect((await plane.cluster.get('NodeClaim', claim.metadata)).metadata.deletionTimestamp).toBeDefined();
      expect(await members()).toEqual([expect.not.stringMatching(grouped)]);

      lambda.calendar.push({ id: due, events: [{ code: 'instance-reboot', notBefore: Date.now() + days(3) }] });
      await lambda.invoke('scheduled-maintenance', { source: 'aws.health', 'detail-type': 'AWS Health Event' }).done;
      await eventually(async () => (await repairOf('due'))?.machine.attempt).toMatchObject({ call: 'made' });

      const harm = lambda.gate.calls.filter(({ operation }) => /^(Reboot|Terminate)/.test(operation));
      expect(harm.map(({ input }) => `${input.Action} ${input.InstanceId ?? input['InstanceId.1']}`).sort()).toEqual(
        [
          `RebootInstances ${rebooted}`,
          `RebootInstances ${due}`,
          `TerminateInstanceInAutoScalingGroup ${grouped}`,
        ].sort(),
      );
      expect(authenticator.admitted).toContain('repair-machine');
      expect(lambda.logs().filter(({ level }) => level === 'ERROR')).toEqual([]);
    }, 400_000);

    it('roll a kernel out, with a reboot through EC2 and a test on each node, each call within its role', async () => {
      await moto.deploy(stack);
      const { Instances } = await new EC2(moto.config).runInstances({
        ...MACHINE,
        MinCount: 2,
        MaxCount: 2,
        TagSpecifications,
      });
      const ids = Instances.map(({ InstanceId }) => InstanceId);
      for (const id of ids) await addNode(id, { spec: { providerID: `aws:///us-east-1a/${id}` } });
      const machines = await runMachines(plane, { testResult: () => ({ exitCode: 0 }) });
      const rollouts = [kernelRollout({ nodes: { soakSeconds: 0 }, tests: [DIAG] })];
      await installTemplates(plane, { cwd: folderWith({ 'policy.yaml': { version: 1, rollouts } }) });
      const lambda = await start(stack, { rollouts });

      const rebooted = () =>
        lambda.gate.calls
          .flatMap(({ input }) => (input.Action === 'RebootInstances' ? input['InstanceId.1'] : []))
          .sort();
      await eventually(rebooted).toEqual(ids.sort());
      expect([machines.cordoned(), machines.seen.tests]).toEqual([ids, []]);
      const status = { nodeInfo: { bootID: 'boot-1', kernelVersion: NEW_KERNEL } };
      for (const id of ids) await plane.request('PATCH', `/api/v1/nodes/${id}/status`, { status });
      await eventually(() => [machines.cordoned(), machines.ownPods()]).toEqual([[], []]);
      expect([rebooted(), machines.seen.tests.sort(), machines.seen.errors]).toEqual([ids, ids, []]);
      expect(lambda.logs().filter(({ level }) => level === 'ERROR' || level === 'WARN')).toEqual([]);
    }, 400_000);

    it('hold the node, and name the parameter, on a stack without the provider', async () => {
      const plain = readStack(packagedTemplate());
      await moto.deploy(plain);
      const node = await addNode('stranded', { conditions: [eksXid(48)] });
      await start(plain);
      await eventually(async () => (await plane.cluster.get('Node', node.metadata)).metadata.labels[REPAIR_STATE]).toBe(
        'held',
      );
      expect((await repairOf('stranded')).reason).toContain('deploy it with the parameter awsRepair=true');
    }, 240_000);
  });
});
