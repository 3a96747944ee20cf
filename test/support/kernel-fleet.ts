// A `workingFleet` for rollouts of nodes: a machine that boots again has the kernel that the test gives it.

import { listNodeStatuses } from '../../shared/engine/preview/node-status.ts';
import { groupBy } from '../../shared/model/collections.ts';
import { rolloutSource } from '../../shared/model/request.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { nodeName } from './gang-builders.ts';
import { workingFleet } from './working-fleet.ts';

export const OLD_KERNEL = '6.8.0-1030-aws';
export const NEW_KERNEL = '6.8.0-1031-aws';
export const RACK = 'nvidia.com/gpu.clique';

export const kernelRollout = ({ nodes, budget = 2, ...more } = {}) => ({
  name: 'kernel',
  nodes: { until: { kernelVersion: NEW_KERNEL }, provider: 'aws', soakSeconds: 60, ...nodes },
  upgradePolicy: { autoUpgrade: true, maxParallelUpgrades: 0, maxUnavailable: budget },
  ...more,
});

export const podTemplate = (name, spec) => ({
  apiVersion: 'v1',
  kind: 'PodTemplate',
  metadata: { name, namespace: 'drover' },
  template: { spec: { containers: [{ name: 'main', image: `${name}:1` }], ...spec } },
});

/** `labels` gives a node's labels by its number, and `boots` the kernel that a node comes back with. */
export async function kernelFleet({ labels = () => ({}), boots = () => NEW_KERNEL, policy, ...more }) {
  const self = await workingFleet({ ...more, policy: { rollouts: [], ...policy } });
  const { cluster } = self;
  const apply = cluster.apply.bind(cluster);
  const kernels = new Map();
  cluster.apply = (object) => {
    if (object.kind !== 'Node') return apply(object);
    const { nodeInfo } = object.status;
    const boot = `${object.metadata.name} ${nodeInfo.bootID}`;
    if (!kernels.has(boot)) kernels.set(boot, nodeInfo.bootID === 'boot-0' ? OLD_KERNEL : boots(object.metadata.name));
    return apply({
      ...object,
      status: { ...object.status, nodeInfo: { ...nodeInfo, kernelVersion: kernels.get(boot) } },
    });
  };
  for (const [i, node] of cluster.all('Node').entries())
    cluster.apply({ ...node, metadata: { ...node.metadata, labels: { ...node.metadata.labels, ...labels(i + 1) } } });

  const seen = Object.assign(self.seen, { mixedRacks: [], rebootsUnderPods: [] });
  cluster.onChange((kind) => {
    if (kind !== 'Node') return;
    const open = cluster.all('Node').filter(({ spec, metadata }) => !spec.unschedulable && metadata.labels[RACK]);
    for (const [rack, nodes] of groupBy(open, ({ metadata }) => metadata.labels[RACK]))
      if (new Set(nodes.map(({ status }) => status.nodeInfo.kernelVersion)).size > 1) seen.mixedRacks.push(rack);
  });
  const carryOut = self.machines.carryOut.bind(self.machines);
  self.machines.carryOut = (remedy, name, ...rest) => {
    const isWork = ({ metadata, status }) => metadata.namespace === 'ml' && status.phase === 'Running';
    if (cluster.onNode('Pod', name).some(isWork)) seen.rebootsUnderPods.push(name);
    return carryOut(remedy, name, ...rest);
  };
  await self.wait(10);

  const ownPods = () => cluster.all('Pod').filter(({ metadata }) => metadata.namespace === 'drover');
  return Object.assign(self, {
    async start(settings) {
      await self.setPolicy({ ...policy, rollouts: [kernelRollout(settings)] });
      await self.wait(15);
    },
    upgrade: async (number = 1) =>
      listNodeStatuses(rolloutSource('kernel'), await nodeRows.load(self.table)).find(
        ({ name }) => name === nodeName(number),
      ),
    kernels: () =>
      cluster.all('Node').map(({ status }) => (status.nodeInfo.kernelVersion === NEW_KERNEL ? 'new' : 'old')),
    label: (number = 1) => self.node(nodeName(number)).metadata.labels['upgrade.drover/kernel'],
    ownPods,
    /** Ends Drover's one pod as its kubelet would. */
    async endPod(exitCode, message, reason = exitCode ? 'Error' : 'Completed') {
      const [pod] = ownPods();
      const containerStatuses = [{ name: 'main', state: { terminated: { exitCode, message, reason } } }];
      cluster.apply({ ...pod, status: { phase: exitCode === 0 ? 'Succeeded' : 'Failed', containerStatuses } });
      await self.wait(30);
    },
  });
}
