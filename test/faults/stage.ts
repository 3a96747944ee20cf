// The cluster's other actors: drivers, schedulers, autoscalers and administrators.
import { seconds } from '../../shared/model/time.ts';
import { claim, controlledBy, DRIVER, pod, rule, slice, xid } from '../support/builders.ts';
import { disruptionBudget, driver, gpuNode } from '../support/rollout-builders.ts';
import { NODE_NAMES, NODES } from './history.ts';
import { Operator } from './operator.ts';

/** The in-memory cluster does not note who set a field, so this is written as the real server would. */
const KUBECTL_CORDON = { manager: 'kubectl', fieldsV1: { 'f:spec': { 'f:unschedulable': {} } } };
const DISRUPTED = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };
const OWNER = controlledBy({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'train', uid: 'train-uid' } });

const isStartingAgent = ({ metadata, spec, status }) =>
  metadata.ownerReferences?.[0]?.kind === 'DaemonSet' &&
  spec.containers[0].image !== 'driver:broken' &&
  !status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');

/** One method for each change that `history.ts` can ask for. */
export class Stage extends Operator {
  #uids = 0;
  #jobs = new Map();

  cluster = this.run.cluster;

  async setUp() {
    for (let node = 0; node < this.history.nodes; node++) this.addNode(node);
    if (this.history.rollout) this.driver({ version: '1' });
    if (this.history.rollout?.validated || this.history.repair?.validated)
      this.cluster.apply(driver({ name: 'validator' }));
    this.nic({ version: '1' });
    for (const job of this.history.jobs) this.start(job);
    await this.applyPolicy({});
    // A Job replaces a pod that has gone.
    this.cluster.onChange((kind, { type, object }) => {
      const job = kind === 'Pod' && type === 'DELETED' && this.#jobs.get(object.metadata.name);
      const restart = () =>
        this.cluster.find('Pod', object.metadata) ?? this.start({ ...job, node: (job.node + 1) % NODES });
      if (job) this.run.later(seconds(this.run.dice.pick(0, 10, 30)), restart);
    });
  }

  /** Lifts every pause and hold, and replaces a broken driver. */
  async mend() {
    const { rollout } = this.history;
    if (rollout) this.driver({ version: '2' });
    for (const { metadata } of this.#starting) {
      const pod = this.cluster.find('Pod', metadata);
      if (pod && isStartingAgent(pod)) this.cluster.remove('Pod', metadata);
    }
    for (const [node, name] of this.names.entries()) {
      if (this.run.oracle.foreignCordons.has(name)) this.uncordon({ node });
      this.setReady(node, true);
      this.#setValid(node, true);
    }
    await this.enforceAll();
  }

  /** A restored etcd has these as they were while they started, and no kubelet here reports on a pod twice. */
  #starting = [];

  expire = () => this.run.calls.expire();
  stall = ({ kind }) => this.run.calls.stall(kind);
  outage = (change) => this.run.calls.outage(change.port, seconds(change.for));

  /** Highest generation first. */
  #slices = (node) =>
    structuredClone(this.cluster.onNode('ResourceSlice', NODE_NAMES[node])).sort(
      (a, b) => b.spec.pool.generation - a.spec.pool.generation,
    );

  #retaint(node, edit) {
    const [current] = this.#slices(node);
    for (const [i, device] of current?.spec.devices.entries() ?? []) device.taints = edit(device.taints ?? [], i);
    if (current) this.cluster.apply(current);
  }

  taint({ node, device, effect, value }) {
    const taint = xid({ added: null, effect, value });
    this.#retaint(node, (old, i) => (i === device ? [...old.filter((each) => each.effect !== effect), taint] : old));
  }

  taintAll(change) {
    for (const node of this.names.keys()) this.taint({ ...change, node, device: 0 });
  }

  lift = ({ node }) => this.#retaint(node, () => []);
  republish = ({ node }) => this.#retaint(node, (old) => old.map(({ timeAdded, ...taint }) => taint));

  /** The fault clears and comes straight back. */
  blink({ node }) {
    const [before] = this.#slices(node);
    this.lift({ node });
    this.#retaint(node, (_, i) => (before.spec.devices[i].taints ?? []).map(({ timeAdded, ...taint }) => taint));
  }

  generation({ node, keepTaints, keepOld }) {
    const [old] = this.#slices(node);
    const generation = (old?.spec.pool.generation ?? 0) + 1;
    const taints = (i) => (keepTaints ? old?.spec.devices[i].taints : []);
    const devices = { 'gpu-0': taints(0), 'gpu-1': taints(1) };
    this.cluster.apply(
      slice({ node: NODE_NAMES[node], name: `${NODE_NAMES[node]}-${generation}`, generation, devices }),
    );
    if (old && !keepOld) this.cluster.remove('ResourceSlice', old.metadata);
  }

  dropSlice({ node }) {
    for (const { metadata } of this.#slices(node).slice(0, 1)) this.cluster.remove('ResourceSlice', metadata);
  }

  rule({ rule: id, node, device, effect, value, reach }) {
    const pool = NODE_NAMES[node];
    const selector = { all: { driver: DRIVER }, pool: { pool }, device: { device: `gpu-${device}` }, none: null }[
      reach
    ];
    this.cluster.apply(rule({ name: `rule-${id}`, selector, taint: xid({ added: null, effect, value }) }));
  }

  dropRule = ({ rule: id }) => this.cluster.remove('DeviceTaintRule', { name: `rule-${id}` });

  /** Starts a pod, in place of any of that name, if its node takes pods. */
  start({ job, node, device, tolerations, shape }) {
    const [name, host] = [`job-${job}`, this.cluster.find('Node', { name: NODE_NAMES[node] })];
    if (!host || host.spec.unschedulable) return;
    this.#jobs.set(name, { job, node, device, tolerations, shape });
    const names = shape === 'two-claims' ? [`${name}-gpu`, `${name}-more`] : [`${name}-gpu`];
    const gang = this.history.gangs && job < 6 && { 'drover/gang': `gang-${job % this.history.gangs.count}` };
    const holder = pod({
      name,
      uid: `${name}.${++this.#uids}`,
      node: host.metadata.name,
      metadata: { labels: { app: 'train', ...gang }, ownerReferences: shape === 'bare' ? undefined : OWNER },
      spec: { resourceClaims: names.map((each) => ({ name: each, resourceClaimName: each })) },
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    });
    const claims = names.map((each, i) =>
      claim({
        pods: [holder],
        name: each,
        device: `gpu-${(device + i) % 2}`,
        tolerations: tolerations.slice(i),
        result: { adminAccess: shape === 'admin' || undefined },
      }),
    );
    this.cluster.apply(holder);
    const allocate = () => {
      if (this.cluster.find('Pod', holder.metadata)?.metadata.uid !== holder.metadata.uid) return;
      for (const each of claims) this.cluster.apply(each);
    };
    if (shape === 'late-claim') this.run.later(seconds(2), allocate);
    else allocate();
  }

  async end({ job, how }) {
    const found = this.cluster.find('Pod', { namespace: 'ml', name: `job-${job}` });
    if (!found) return;
    if (how === 'finish') this.cluster.apply({ ...found, status: { phase: 'Succeeded' } });
    else if (how === 'delete') await this.cluster.deletePod(found.metadata);
    else this.cluster.remove('Pod', found.metadata);
  }

  release = ({ job }) => this.cluster.remove('ResourceClaim', { namespace: 'ml', name: `job-${job}-gpu` });
  budget = ({ minAvailable }) => this.cluster.apply(disruptionBudget('train', minAvailable));
  driver = ({ version }) => this.cluster.apply(driver({ version }));
  nic = ({ version }) => this.history.rollout?.second && this.cluster.apply(driver({ name: 'nic', version }));

  #setValid(node, ready) {
    const isValidator = ({ metadata, spec }) =>
      metadata.labels.app === 'validator' && spec.nodeName === NODE_NAMES[node];
    for (const each of this.cluster.select('Pod', isValidator))
      this.cluster.apply({ ...each, status: { phase: 'Running', containerStatuses: [{ name: 'validator', ready }] } });
  }

  invalidate = (change) =>
    this.during(
      change.for,
      () => this.#setValid(change.node, false),
      () => this.#setValid(change.node, true),
    );

  editNode(node, edit) {
    const found = this.cluster.find('Node', { name: NODE_NAMES[node] });
    if (found) this.cluster.apply({ ...found, ...edit(found) });
  }

  cordon = ({ node }) =>
    this.editNode(node, ({ metadata, spec }) => {
      if (spec?.unschedulable) return {};
      this.run.oracle.foreignCordons.add(metadata.name);
      return { metadata: { ...metadata, managedFields: [KUBECTL_CORDON] }, spec: { ...spec, unschedulable: true } };
    });

  uncordon = ({ node }) =>
    this.editNode(node, ({ metadata, spec: { unschedulable, ...spec } }) => ({
      metadata: { ...metadata, managedFields: [] },
      spec,
    }));

  recordon({ node }) {
    this.uncordon({ node });
    this.cordon({ node });
  }

  setCondition = (node, condition) =>
    this.editNode(node, ({ status }) => ({
      status: {
        ...status,
        conditions: status.conditions.map((old) => (old.type === condition.type ? condition : old)),
      },
    }));

  setReady = (node, ready) => this.setCondition(node, { type: 'Ready', status: ready ? 'True' : 'False' });
  notReady = (change) =>
    this.during(
      change.for,
      () => this.setReady(change.node, false),
      () => this.setReady(change.node, true),
    );

  nodeFor(node, uid) {
    const made = gpuNode(NODE_NAMES[node], { labels: { 'eks.amazonaws.com/nodegroup': 'gpu' } });
    return { ...made, metadata: { ...made.metadata, uid } };
  }

  addNode(node) {
    if (this.cluster.find('Node', { name: NODE_NAMES[node] })) return;
    this.cluster.apply(this.nodeFor(node, `${NODE_NAMES[node]}.${++this.#uids}`));
    this.generation({ node });
  }

  removeNode(node) {
    const name = NODE_NAMES[node];
    this.cluster.remove('Node', { name });
    const left = [...this.cluster.all('Pod'), ...this.#slices(node)].filter(({ spec }) => spec.nodeName === name);
    for (const { kind, metadata } of left) this.cluster.remove(kind, metadata);
  }

  replaceNode({ node, after }) {
    this.removeNode(node);
    this.run.later(seconds(after), () => this.addNode(node));
  }

  findNode = (node) => this.cluster.find('Node', { name: NODE_NAMES[node] });

  /** A machine finishes what it has begun, also after the storm, unless it is gone. */
  afterOn(node, count, act) {
    const uid = this.findNode(node)?.metadata.uid;
    this.run.after(seconds(count), () => uid && this.findNode(node)?.metadata.uid === uid && act());
  }

  replaceMachine(node) {
    this.removeNode(node);
    this.run.after(seconds(10), () => this.addNode(node));
  }

  /** Karpenter consolidates a node, unless it is asked not to. */
  disrupt({ node }) {
    if (this.findNode(node)?.metadata.annotations?.['karpenter.sh/do-not-disrupt']) return;
    const others = (taints = []) => taints.filter(({ key }) => key !== DISRUPTED.key);
    this.editNode(node, ({ spec }) => ({ spec: { ...spec, taints: [...others(spec?.taints), DISRUPTED] } }));
    this.afterOn(node, 40, () => this.replaceMachine(node));
  }

  restore({ after, bump }) {
    const [restore, foreign] = [this.cluster.backUp(), [...this.run.oracle.foreignCordons]];
    this.run.later(seconds(after), () => {
      this.run.trace(() => 'RESTORE');
      this.run.count('restored');
      this.run.calls.disconnect();
      restore();
      this.run.oracle.restored(foreign);
      this.#starting.push(...this.cluster.all('Pod').filter(isStartingAgent));
      if (bump) for (let i = 0; i < 2000; i++) this.cluster.compact();
      // Karpenter finishes with a Node that has come back with its taint.
      for (const node of this.names.keys())
        if (this.findNode(node)?.spec?.taints?.some(({ key }) => key === DISRUPTED.key))
          this.afterOn(node, 40, () => this.replaceMachine(node));
    });
  }

  endJobsOn(name) {
    this.run.jobs?.finishOn(name);
    for (const { kind, metadata } of this.cluster.onNode('Pod', name))
      if (metadata.namespace === 'ml') this.cluster.remove(kind, metadata);
  }
}
