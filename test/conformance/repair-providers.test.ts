// What each provider does for a drained node.
import { describe, expect, it } from 'vitest';
import { ApiError, UnreachableError } from '../../shared/cluster/errors.ts';
import { loadWholeView } from '../../shared/controllers/load-view.ts';
import { releaseNode, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { previewSources } from '../../shared/engine/preview/evictions.ts';
import { days } from '../../shared/model/time.ts';
import { nodeClaimOf, REMEDIATION_KINDS, remediationOf, TEMPLATE, template } from '../support/custom-kinds.ts';
import { eksXid, instanceId, pluginNode, sickBay } from '../support/repair-builders.ts';
import { workload } from '../support/rollout-builders.ts';

async function sicken(drover, xid = 48) {
  await drover.raise('node-01', eksXid(xid));
  await drover.wait(90);
}

describe('a template', () => {
  const REF = remediationOf('node-01');
  const existing = (more) => ({ ...REF, metadata: { name: REF.name, namespace: REF.namespace, ...more } });
  async function fenced(objects = [template()]) {
    const drover = await sickBay({
      objects: [REMEDIATION_KINDS, objects].flat(),
      repair: { provider: { template: TEMPLATE } },
    });
    return Object.assign(drover, { remediation: () => drover.cluster.getObject(REF) });
  }

  it('gives an object that is named for the node and owned by it, until the node has rebooted', async () => {
    const drover = await fenced();
    await sicken(drover);
    expect(await drover.remediation()).toMatchObject({
      metadata: {
        labels: { team: 'infra' },
        annotations: { 'repair.drover/remedy': 'reboot' },
        ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: 'node-01', uid: drover.node().metadata.uid }],
      },
      spec: { agent: 'ipmi' },
    });
    await drover.reboot();
    await drover.wait(730);
    expect([await drover.remediation(), drover.cordoned()]).toEqual([undefined, []]);
    expect(drover.callsTo('cluster.createObject')).toHaveLength(1);
  });

  it('keeps the node out while a finalizer keeps the object', async () => {
    const drover = await fenced();
    await sicken(drover);
    const made = await drover.remediation();
    await drover.apply({ ...made, metadata: { ...made.metadata, finalizers: ['example.com/busy'] } });
    await drover.reboot();
    await drover.wait(400);
    expect([drover.cordoned(), drover.callsTo('cluster.deleteObject').length]).toEqual([['node-01'], 1]);
    await drover.apply(made);
    await drover.wait(750);
    expect(drover.cordoned()).toEqual([]);
  });

  it('is not used twice when the answer is lost, and a release deletes the object', async () => {
    const drover = await fenced();
    drover.on('cluster.createObject', (proceed) => proceed().then(() => Promise.reject(new UnreachableError('lost'))));
    await sicken(drover);
    await drover.wait(120);
    expect([drover.callsTo('cluster.createObject').length, !!(await drover.remediation())]).toEqual([1, true]);
    await releaseNode(drover.runtime.ports, 'node-01', { by: 'test' });
    await drover.wait(130);
    expect([await drover.remediation(), drover.cordoned()]).toEqual([undefined, []]);
  });

  it("takes the place of an object of Drover's that an earlier node left", async () => {
    const drover = await fenced([template(), existing({ annotations: { 'repair.drover/remedy': 'replace' } })]);
    await sicken(drover);
    expect((await drover.remediation()).spec).toEqual({ agent: 'ipmi' });
  });

  it.each([
    [[], 'there is no PowerCycleTemplate ops/bmc in fence.example.com/v1'],
    [[template({})], 'PowerCycleTemplate ops/bmc has no spec.template'],
    [[template(), existing()], 'PowerCycle ops/node-01 exists, and Drover did not create it'],
  ])('holds the node, and touches nothing, when it cannot be used (%#)', async (objects, reason) => {
    const drover = await fenced(objects);
    await sicken(drover);
    expect(await drover.repair()).toMatchObject({ state: 'held', reason: `could not reboot the machine: ${reason}` });
    expect(drover.calls.filter(({ call }) => /(create|delete)Object/.test(call))).toEqual([]);
  });

  async function answered(status) {
    const drover = await fenced();
    await sicken(drover);
    const made = await drover.remediation();
    const answer = async (next) => {
      await drover.apply({ ...made, status: next });
      await drover.wait(15);
    };
    await answer(status);
    return Object.assign(drover, { answer });
  }
  const succeeded = (status, more) => ({ conditions: [{ type: 'Succeeded', status, ...more }] });

  it.each([
    [succeeded('False', { reason: 'AgentFailed', message: 'no BMC' }), 'Succeeded=False: AgentFailed: no BMC'],
    [{ ...succeeded('False'), lastError: 'no agent here' }, 'Succeeded=False: no agent here'],
  ])('holds the node as soon as the operator gives up (%#), and still sees a reboot', async (status, words) => {
    const drover = await answered(status);
    const reason = `could not reboot the machine: PowerCycle node-01 reports ${words}`;
    expect(await drover.repair()).toMatchObject({ state: 'held', reason });
    await drover.reboot();
    expect(drover.repairState()).toBe('validating');
  });

  it.each([
    [{ ...succeeded('Unknown'), lastError: 'no agent here' }, 'no agent here'],
    [{ conditions: [{ type: 'Disabled', status: 'True', reason: 'NoConfig' }] }, 'Disabled=True: NoConfig'],
  ])('shows an error that the operator retries at once, and holds the node if it lasts (%#)', async (status, words) => {
    const drover = await answered(status);
    expect(await drover.repair()).toMatchObject({ state: 'rebooting', reason: expect.stringContaining(words) });
    await drover.wait(60);
    expect(await drover.repair()).toMatchObject({ state: 'held', reason: expect.stringContaining(words) });
  });

  it('goes on waiting after an error that passes, and while the object cannot be read', async () => {
    const drover = await answered({ lastError: 'conflict' });
    await drover.answer({ ...succeeded('True'), lastError: '' });
    await drover.wait(120);
    drover.on('cluster.getObject', () => Promise.reject(new ApiError(403, 'forbidden')));
    await drover.wait(120);
    expect(await drover.repair()).toMatchObject({ state: 'rebooting', reason: 'waiting for a new boot ID' });
  });

  it('says what to apply when the right is missing', async () => {
    const drover = await fenced();
    drover.on('cluster.createObject', () => Promise.reject(new ApiError(403, 'forbidden')));
    await sicken(drover);
    expect((await drover.repair()).reason).toContain('forbidden; apply "drover manifests --policy FILE"');
  });
});

describe('aws', () => {
  const repair = { provider: 'aws', replace: true };
  const claim = (name = 'node-01') => nodeClaimOf(pluginNode(name));
  const isDeleted = (drover, name) =>
    !!drover.cluster.find('NodeClaim', claim(name).metadata).metadata.deletionTimestamp;

  it("replaces a node of Karpenter's by deleting its NodeClaim, and no other", async () => {
    const drover = await sickBay({ nodes: 2, objects: [claim('node-02'), claim()], repair });
    await sicken(drover, 79);
    expect([isDeleted(drover), isDeleted(drover, 'node-02'), drover.machineCalls()]).toEqual([true, false, []]);
  });

  it('spares a NodeClaim that has taken the name since', async () => {
    const drover = await sickBay({ objects: [claim()], repair });
    drover.on('cluster.deleteObject', (proceed) => {
      drover.cluster.apply({ ...claim(), metadata: { ...claim().metadata, uid: 'another' } });
      return proceed();
    });
    await sicken(drover, 79);
    expect([isDeleted(drover), drover.repairState()]).toEqual([false, 'held']);
  });

  const AUTO_MODE = pluginNode('node-01', { labels: { 'eks.amazonaws.com/compute-type': 'auto' } });
  const busy = (node, settings) =>
    sickBay({ nodes: [node], objects: [claim(), workload('train', 'node-01')], repair: settings });
  // Steps that overlap may each ask for the same pod's eviction.
  const evicted = (drover) => new Set(drover.callsTo('cluster.evictPod').map(({ args }) => args[0].uid)).size;
  const touched = (drover) => [evicted(drover), drover.machineCalls(), isDeleted(drover)];

  it.each([
    [AUTO_MODE, 48, /EKS Auto Mode .* set repair.replace$/],
    [AUTO_MODE, 79, /EKS Auto Mode .* set repair.replace$/],
    [pluginNode('node-01', { spec: { providerID: 'gce://p/z/n' } }), 48, /names no EC2 instance/],
  ])('cordons a node that it cannot reboot, and leaves its pods (%#)', async (node, xid, reason) => {
    const drover = await busy(node, { provider: 'aws' });
    await sicken(drover, xid);
    await drover.wait(600);
    expect(await drover.repair()).toMatchObject({ state: 'held', reason: expect.stringMatching(reason) });
    expect([drover.cordoned(), touched(drover)]).toEqual([['node-01'], [0, [], false]]);
  });

  it.each([
    [false, []],
    [true, ['ml/train']],
  ])('foretells which pods would leave an Auto Mode node (replace: %s)', async (replace, pods) => {
    const drover = await busy(AUTO_MODE, {});
    await drover.setPolicy({ mode: 'observe', repair: { ...repair, replace } });
    await sicken(drover);
    const { evictions } = previewSources(await loadWholeView(drover.table), drover.clock.now()).repair;
    expect(evictions.map(({ pod }) => `${pod.namespace}/${pod.name}`)).toEqual(pods);
  });

  it('drains and replaces an Auto Mode node once the policy allows that', async () => {
    const drover = await busy(AUTO_MODE, { provider: 'aws' });
    await sicken(drover);
    await drover.setPolicy({ repair });
    await drover.wait(180);
    expect(touched(drover)).toEqual([1, [], true]);
  });

  it('does not replace an Auto Mode node that a person asked to have rebooted', async () => {
    const drover = await busy(AUTO_MODE, repair);
    await requestRepair(drover.runtime.ports, 'node-01', { remedy: 'reboot' }, { by: 'test' });
    await drover.wait(90);
    expect([(await drover.repair()).reason, touched(drover)]).toEqual([
      expect.stringContaining('--remedy replace'),
      [0, [], false],
    ]);
  });

  it('prepares the call before the live check, however long that takes', async () => {
    const drover = await sickBay({ repair });
    drover.runtime.ports.machines.prepare = () => drover.clock.sleep(5000);
    await sicken(drover);
    const [call] = drover.callsTo('machines.reboot');
    const check = drover.callsTo('cluster.get').findLast(({ fn, at }) => fn === 'repair-machine' && at <= call.at);
    expect([call.at - drover.callsTo('machines.prepare')[0].at, call.at - check.at]).toEqual([5000, 0]);
  });
});

describe("EC2's scheduled events", () => {
  async function scheduled(provider = 'aws') {
    const calendar = new Map();
    const drover = await sickBay({ nodes: 2, objects: [workload('train', 'node-01')], repair: { provider } });
    drover.runtime.ports.machines.scheduledEvents = async () => new Map(calendar);
    const events = [{ code: 'instance-retirement', notBefore: drover.clock.now() + days(5) }];
    calendar.set(instanceId('node-01'), events).set('i-0fff', events);
    await drover.wait(900);
    return Object.assign(drover, { calendar });
  }

  it('are found by the poll, cost no write while they stay the same, and clear when cancelled', async () => {
    const drover = await scheduled();
    expect(await drover.faults()).toMatchObject([{ node: 'node-01', source: 'aws', code: 'instance-retirement' }]);
    drover.calls.length = 0;
    await drover.wait(900);
    const calls = drover.calls.filter(({ fn, args }) => fn === 'scheduled-maintenance' && args.at(-1)?.length !== 0);
    expect(new Set(calls.map(({ call }) => call))).toEqual(new Set(['table.query', 'machines.scheduledEvents']));
    drover.calendar.clear();
    await drover.runtime.ports.bus.publish([{ source: 'aws.health', type: 'AWS Health Event', detail: {} }]);
    await drover.wait(1);
    expect(await drover.faults()).toEqual([]);
  });

  it('stand while EC2 cannot be asked, and go with the provider', async () => {
    const drover = await scheduled();
    drover.on('machines.scheduledEvents', () => Promise.reject(new Error('no credentials')));
    await drover.wait(900);
    expect(await drover.faults()).toHaveLength(1);
    expect(drover.lines.map(({ message }) => message)).toContain(
      "cannot follow EC2's scheduled events: no credentials",
    );
    await drover.setPolicy({ repair: {} });
    await drover.wait(900);
    expect(await drover.faults()).toEqual([]);
  });

  it('are not asked for with another provider', async () => {
    expect((await scheduled('manual')).callsTo('machines.scheduledEvents')).toEqual([]);
  });
});
