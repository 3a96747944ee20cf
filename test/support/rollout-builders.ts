// Nodes, drivers and workloads for rollouts. Both the real API server and the in-memory cluster accept them.
import { startActors } from '../../cli/local/simulation/actors.ts';
import { listNodeStatuses } from '../../shared/engine/preview/node-status.ts';
import { rolloutSource } from '../../shared/model/request.ts';
import { seconds } from '../../shared/model/time.ts';
import { nodeRows, rolloutRecords } from '../../shared/projection/operations.ts';
import { controlledBy, pod } from './builders.ts';
import { world } from './world.ts';

export const STATE = 'upgrade.drover/gpu-driver';
const NAMESPACE = 'gpu-operator';

export const gpuNode = (name, { ready = true, cordoned, labels, annotations, state } = {}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: {
    name,
    uid: `${name}-uid`,
    labels: { gpu: 'true', ...(state && { [STATE]: state }), ...labels },
    annotations,
  },
  spec: { unschedulable: cordoned },
  status: { conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] },
});

/** `node-01`, `node-02`, … */
export const nodeNames = (count) => Array.from({ length: count }, (_, i) => `node-${String(i + 1).padStart(2, '0')}`);

export const driver = ({
  version = '1',
  name = 'driver',
  digest,
  labels,
  strategy = 'OnDelete',
  metadata,
  spec,
} = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  metadata: { name, namespace: NAMESPACE, uid: `${name}-uid`, ...metadata },
  spec: {
    updateStrategy: { type: strategy },
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name, ...labels } },
      spec: {
        nodeSelector: { gpu: 'true' },
        terminationGracePeriodSeconds: 30,
        containers: [
          { name, image: `${name}:${version}`, env: digest && [{ name: 'DRIVER_CONFIG_DIGEST', value: digest }] },
        ],
        ...spec,
      },
    },
  },
});

export const revision = (hash, number, owner = driver()) => ({
  apiVersion: 'apps/v1',
  kind: 'ControllerRevision',
  metadata: {
    name: `${owner.metadata.name}-${hash}`,
    namespace: NAMESPACE,
    labels: { app: owner.metadata.name, 'controller-revision-hash': hash },
    ownerReferences: controlledBy(owner),
  },
  revision: number,
});

export const driverPod = (node, hash, { owner = driver(), ready = true, restartCount = 0 } = {}) =>
  pod({
    name: `driver-${node}`,
    namespace: NAMESPACE,
    node,
    metadata: {
      labels: { app: 'driver', 'controller-revision-hash': hash },
      ownerReferences: owner && controlledBy(owner),
    },
    spec: { resourceClaims: undefined },
    status: { containerStatuses: [{ name: 'driver', ready, restartCount }] },
  });

export const GPU = { limits: { 'nvidia.com/gpu': '1' } };

/** A ready pod of a Job, with a GPU unless told otherwise. */
export const workload = (name, node, { gpu = true, bare, labels, spec, metadata } = {}) =>
  pod({
    name,
    node,
    metadata: {
      labels: { app: name, ...labels },
      ownerReferences: bare
        ? undefined
        : controlledBy({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name, uid: `job-${name}` } }),
      ...metadata,
    },
    spec: {
      resourceClaims: undefined,
      containers: [{ name: 'main', image: 'trainer:1', resources: gpu ? GPU : {} }],
      ...spec,
    },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  });

export const disruptionBudget = (app, minAvailable = 1, name = app) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name, namespace: 'ml' },
  spec: { minAvailable, selector: { matchLabels: { app } } },
});

/** A rollout that is on, one node at a time with no other limit, unless the fields say otherwise. */
export const rollout = ({ upgradePolicy, ...fields } = {}) => ({
  name: 'gpu-driver',
  namespace: NAMESPACE,
  selector: 'app=driver',
  upgradePolicy: { autoUpgrade: true, maxUnavailable: '100%', ...upgradePolicy },
  ...fields,
});

/**
 * A `world` whose nodes run driver 1, with Kubernetes' own parts played: pods stop in 10 s, DaemonSet pods start in
 * 60 s, and an image with the tag `broken` never does.
 */
export async function fleet({ nodes = 1, objects = [], from = driver(), settings, policy, setUp, ...more } = {}) {
  const manifests = typeof nodes === 'number' ? nodeNames(nodes).map((name) => gpuNode(name)) : nodes;
  const behaviour = {
    podStop: seconds(10),
    podStart: seconds(60),
    agentStart: seconds(60),
    brokenImages: ['driver:broken', 'validator:broken'],
  };
  const self = await world({
    objects: [manifests, from, objects],
    policy: { rollouts: [rollout(settings)], ...policy },
    setUp(made) {
      startActors(made.cluster, made.clock, behaviour);
      setUp?.(made);
    },
    ...more,
  });
  const node = (name = 'node-01') => self.cluster.find('Node', { name });
  const helpers = {
    node,
    state: (name) => node(name).metadata.labels?.[STATE],
    states: () => self.cluster.all('Node').map(({ metadata }) => metadata.labels?.[STATE]?.replace(/^upgrade-/, '')),
    cordoned: () =>
      self.cluster.all('Node').flatMap(({ metadata, spec }) => (spec?.unschedulable ? [metadata.name] : [])),
    driverOn: (name = 'node-01', app = 'driver') =>
      self.cluster.all('Pod').find(({ metadata, spec }) => spec.nodeName === name && metadata.labels?.app === app),
    versions: (app) =>
      self.cluster
        .all('Node')
        .map(({ metadata }) => helpers.driverOn(metadata.name, app)?.spec.containers[0].image.split(':')[1]),
    upgrade: async (name = 'node-01') =>
      listNodeStatuses(rolloutSource('gpu-driver'), await nodeRows.load(self.table)).find((node) => node.name === name),
    record: async () => (await rolloutRecords.list(self.table)).find(({ key }) => key.sk === 'gpu-driver')?.data,
    status: async () => (await helpers.record()).status,
    nodeEvents: (name = 'node-01') =>
      self.cluster.all('Event').filter(({ involvedObject }) => involvedObject.name === name),
    async patchNode(name, patch) {
      await self.cluster.patch('Node', { name }, patch, { type: 'merge' });
      await self.wait();
    },
    configure: (changed, fields) => self.setPolicy({ rollouts: [rollout(changed)], ...fields }),
    /** Changes the DaemonSet, and waits for the recount that admits the first nodes. */
    async rollOut(fields = { version: '2' }) {
      await self.apply(driver(fields));
      await self.wait(5);
    },
    /** The same, with a disruption budget that appears too late for admission to see it: at the first eviction. */
    rollOutInto(budget, fields) {
      const unhook = self.on('cluster.evictPod', (proceed) => {
        unhook();
        self.cluster.apply(budget);
        return proceed();
      });
      return helpers.rollOut(fields);
    },
  };
  await self.wait(20);
  return Object.assign(self, helpers);
}
