// A fleet in which evicted pods come back, Jobs count their failures, and machines reboot when they are asked to.
import { DEFAULT_BEHAVIOUR } from '../../cli/input/scenario-schema.ts';
import { loadStatus } from '../../cli/insight/status.ts';
import { startActors } from '../../cli/local/simulation/actors.ts';
import { SimulatedMachines } from '../../cli/local/simulation/machines.ts';
import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import { minutes, seconds } from '../../shared/model/time.ts';
import { controlledBy } from './builders.ts';
import { gpuContainer, nodeName } from './gang-builders.ts';
import { gpus, pluginNode, withRepairs } from './repair-builders.ts';
import { driver, nodeNames, rollout, workload } from './rollout-builders.ts';
import { world } from './world.ts';

const ROOM = { cpu: '64', memory: '512Gi', pods: '110', ...gpus(8).capacity };
const OLD = { creationTimestamp: '2020-01-01T00:00:00Z' };

/** One running pod of a StatefulSet, or of another `kind` of owner, for each of these node numbers. */
export const replicas = (name, nodes, { gpus: count = 8, gang, kind = 'StatefulSet', labels } = {}) =>
  nodes.map((number, index) =>
    workload(`${name}-${index}`, nodeName(number), {
      labels: { app: name, ...(gang && { 'drover/gang': name }), ...labels },
      metadata: {
        ownerReferences: controlledBy({
          apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1',
          kind,
          metadata: { name, uid: `${kind.toLowerCase()}-${name}` },
        }),
      },
      spec: { containers: [gpuContainer(count)] },
    }),
  );

export const budgetOver = (matchLabels, spec, name = Object.values(matchLabels)[0]) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name, namespace: 'ml' },
  spec: { ...spec, selector: { matchLabels } },
});

/** `settings` are the rollout's, whose `upgradePolicy` starts from the defaults. */
export async function workingFleet({ nodes, objects = [], settings, policy, behaviour: own, webhook }) {
  const behaviour = { ...DEFAULT_BEHAVIOUR, agentStart: seconds(60), reboot: minutes(2), ...own };
  const { accelerators } = DEFAULT_POLICY;
  const upgradePolicy = { maxUnavailable: '25%', ...settings?.upgradePolicy };
  const rollouts = [rollout({ ...settings, upgradePolicy })];
  const status = { capacity: ROOM, allocatable: ROOM };
  const seen = { failedJobs: [], evictions: [], cordons: [], mostCordoned: 0 };
  let machines;
  const self = await world({
    objects: [nodeNames(nodes).map((name) => pluginNode(name, { status, metadata: OLD })), driver(), objects.flat(2)],
    policy: { rollouts, ...policy },
    webhook,
    setUp({ cluster, clock, on }) {
      const tell = (job) => seen.failedJobs.push(job);
      startActors(cluster, clock, { ...behaviour, workloads: { accelerators, tell } });
      machines = new SimulatedMachines(cluster, clock, { behaviour, accelerators, tell() {} });
      for (const call of ['reboot', 'terminate']) on(`machines.${call}`, (_, { args }) => machines[call](args[0]));
    },
  });
  withRepairs(self);
  let cordoned = [];
  self.cluster.onChange((kind, { object: { metadata, spec } }) => {
    const at = self.clock.now();
    if (kind === 'Node') {
      if (spec.unschedulable && !cordoned.includes(metadata.name)) seen.cordons.push(metadata.name);
      cordoned = self.cordoned();
      seen.mostCordoned = Math.max(seen.mostCordoned, cordoned.length);
    }
    if (kind !== 'Pod' || metadata.namespace !== 'ml' || !metadata.deletionTimestamp) return;
    if (!seen.evictions.some(({ uid }) => uid === metadata.uid))
      seen.evictions.push({ uid: metadata.uid, app: metadata.labels.app, at });
  });
  await self.wait(20);
  const load = () => loadStatus(self.table, self.clock.now());
  return Object.assign(self, {
    seen,
    machines,
    rollouts,
    status: load,
    progress: async () => (await load()).rollouts[0],
    minutes: (count) => self.wait(count * 60),
    rollOut: () => self.apply(driver({ version: '2' })),
    async fail(number, xid) {
      await machines.fail(nodeName(number), { code: `XID ${xid}`, outlastsReboots: false });
      await self.wait();
    },
    async finish(app) {
      for (const pod of self.cluster.all('Pod'))
        if (pod.metadata.labels.app === app) self.cluster.apply({ ...pod, status: { phase: 'Succeeded' } });
      await self.wait();
    },
    /** How many of a workload's pods went at each time. */
    rounds(app) {
      const times = seen.evictions.filter((each) => each.app === app).map(({ at }) => at);
      return [...new Set(times)].map((time) => times.filter((at) => at === time).length);
    },
    /** The reasons for which any node has ever failed its upgrade. */
    failures: () => self.published('NodeUpgradeFailed').map(({ detail }) => detail.message),
  });
}
