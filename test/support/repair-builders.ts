// Nodes with a device plugin, and what their monitors say of them.
import { startActors } from '../../cli/local/simulation/actors.ts';
import { loadWholeView } from '../../shared/controllers/load-view.ts';
import { listFaults } from '../../shared/engine/health/list.ts';
import { listNodeStatuses } from '../../shared/engine/preview/node-status.ts';
import { REPAIR } from '../../shared/model/request.ts';
import { seconds } from '../../shared/model/time.ts';
import { loadHistory } from '../../shared/projection/history.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { gpuNode, nodeNames } from './rollout-builders.ts';
import { world } from './world.ts';

export const REPAIR_STATE = 'repair.drover/state';
export const READY = { type: 'Ready', status: 'True' };

/** The condition of EKS's node monitoring agent. */
export const eksFault = (reason, message = '') => ({
  type: 'AcceleratedHardwareReady',
  status: 'False',
  reason,
  message,
});
export const eksXid = (xid) => eksFault(`NvidiaXID${xid}Error`, `detected XID-${xid} on the instance`);
export const eksHealthy = { type: 'AcceleratedHardwareReady', status: 'True', reason: 'NvidiaGPUIsReady' };

export const gpus = (allocatable, capacity = 8) => ({
  capacity: { 'nvidia.com/gpu': String(capacity) },
  allocatable: { 'nvidia.com/gpu': String(allocatable) },
});

export const instanceId = (name) => `i-${Buffer.from(name).toString('hex')}`;

/** An EC2 instance with 8 GPUs. */
export function pluginNode(name, { conditions = [], status, spec, metadata, ...more } = {}) {
  const node = gpuNode(name, more);
  return {
    ...node,
    metadata: { ...node.metadata, ...metadata },
    spec: { ...node.spec, providerID: `aws:///us-east-1a/${instanceId(name)}`, ...spec },
    status: { ...gpus(8), nodeInfo: { bootID: 'boot-0' }, conditions: [READY, ...conditions], ...status },
  };
}

/** What a repair's test needs of a `world` or a `fleet`. */
export function withRepairs(self) {
  let boots = 0;
  const node = (name = 'node-01') => self.cluster.find('Node', { name });
  const helpers = {
    node,
    repairState: (name) => node(name).metadata.labels?.[REPAIR_STATE],
    cordoned: () =>
      self.cluster.all('Node').flatMap(({ metadata, spec }) => (spec?.unschedulable ? metadata.name : [])),
    async report(name, status) {
      await self.cluster.patch('Node', { name }, { status }, { type: 'merge', subresource: 'status' });
      await self.wait();
    },
    raise: (name, ...conditions) => helpers.report(name, { conditions: [READY, ...conditions] }),
    reboot: (name = 'node-01', status = {}) =>
      helpers.report(name, { ...gpus(8), conditions: [READY], nodeInfo: { bootID: `boot-${++boots}` }, ...status }),
    repair: async (name = 'node-01') =>
      listNodeStatuses(REPAIR, await nodeRows.load(self.table)).find((node) => node.name === name),
    faults: async () => listFaults(await loadWholeView(self.table)),
    codes: async () => (await helpers.faults()).map(({ code, remedy }) => `${code}: ${remedy}`),
    history: () => loadHistory(self.table, 0, self.clock.now()),
    machineCalls: () =>
      self.calls.flatMap(({ call, args }) =>
        /^machines\.(reboot|terminate)/.test(call) ? `${call.slice(9)} ${args[0].id}` : [],
      ),
  };
  return Object.assign(self, helpers);
}

/** A `world` of such nodes, in which pods stop in 10 s. With `repair: null` the policy has no such block. */
export async function sickBay({ nodes = 1, objects = [], repair = {}, policy, setUp, alerts, podsStop = true } = {}) {
  const manifests = typeof nodes === 'number' ? nodeNames(nodes).map((name) => pluginNode(name)) : nodes;
  const self = await world({
    objects: [manifests, objects],
    policy: { repair: repair ?? undefined, ...policy },
    alerts,
    setUp(made) {
      if (podsStop)
        startActors(made.cluster, made.clock, {
          podStop: seconds(10),
          podStart: seconds(60),
          agentStart: seconds(60),
          brokenImages: [],
        });
      setUp?.(made);
    },
  });
  await self.wait(20);
  return withRepairs(self);
}
