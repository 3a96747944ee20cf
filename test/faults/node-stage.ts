// The machines under a kernel rollout: their kubelets, their pods, their alerts, and the person who sees to held nodes.
import { MachineRefusal } from '../../shared/model/ports.ts';
import { seconds } from '../../shared/model/time.ts';
import { controlledBy } from '../support/builders.ts';
import { gpuContainer } from '../support/gang-builders.ts';
import { gpus, instanceId, READY } from '../support/repair-builders.ts';
import { workload } from '../support/rollout-builders.ts';
import { KERNELS, NODE_NAMES, RACK, SOAK_SECONDS, TESTS, TIMEOUTS } from './history.ts';
import { isHeld, repairOf, requestFor } from './rows.ts';
import { Stage } from './stage.ts';
import { bootOf, GPUS_PER_NODE, gpusOf, isOwnPod, isUp, kernelOf, testOf } from './terms.ts';

/** What comes of a call to a provider during the storm, and of a test. Afterwards all goes well. */
const FATES = 'well well well well well well slow slow never old throttled refused'.split(' ');
const RESULTS = 'pass pass pass pass pass pass fail fail hang no-image no-command inconclusive'.split(' ');
const ENDINGS = {
  pass: { exitCode: 0, reason: 'Completed' },
  fail: { exitCode: 1, reason: 'Error' },
  inconclusive: { exitCode: 222, reason: 'Error' },
  'no-command': { exitCode: 128, reason: 'StartError' },
  rebooted: { exitCode: 255, reason: 'Unknown' },
};

const podTemplate = (name, count) => ({
  apiVersion: 'v1',
  kind: 'PodTemplate',
  metadata: { name, namespace: 'drover' },
  template: { spec: { containers: [gpuContainer(count)] } },
});

/** One method for each change that `history.upkeep` can ask for. */
export class NodeStage extends Stage {
  #made = 0;
  #alerts = new Set();
  /** The numbers of the replaced nodes whose successors have not come. */
  #missing = [];
  #originals = new Set();
  #joining = KERNELS.old;
  #unusedName = this.history.nodes;

  names = NODE_NAMES;

  machines = {
    reboot: (instance) => this.#answer(instance, (node, fate) => this.#carryOutReboot(node, fate)),
    terminate: (instance) => this.#answer(instance, (node, fate) => this.#terminate(node, fate)),
  };

  async setUp() {
    const { startsAfter, pods } = this.history.upkeep;
    for (let node = 0; node < this.history.nodes; node++) this.addNode(node);
    for (const { metadata } of this.cluster.all('Node')) this.#originals.add(metadata.uid);
    // Only a pod that asks for a GPU is in the projection.
    for (const [name, count] of Object.entries({ reboot: 0, diag: GPUS_PER_NODE, nccl: 0 }))
      this.cluster.apply(podTemplate(name, count));
    for (const pod of pods) this.launch(pod);
    this.cluster.onChange(
      (_, { type, object }) => type === 'ADDED' && isOwnPod(object) && this.run.after(1000, () => this.#runPod(object)),
      ['Pod'],
    );
    await this.applyPolicy({ listed: startsAfter === 0 });
    if (startsAfter > 0) this.run.later(seconds(startsAfter), () => this.applyPolicy({ listed: true }));
  }

  policyBlocks({ listed }) {
    const { action, budget, patience, racks, canary, tests: count, alerts } = this.history.upkeep;
    const tests = TESTS.slice(0, count).map((name) => ({
      podTemplate: `drover/${name}`,
      timeoutSeconds: 30,
      inconclusiveExitCodes: [ENDINGS.inconclusive.exitCode],
    }));
    const machine = {
      provider: action === 'pod' ? { podTemplate: 'drover/reboot' } : 'aws',
      drain: { timeoutSeconds: TIMEOUTS.drain },
      rebootTimeoutSeconds: TIMEOUTS.reboot,
      replaceTimeoutSeconds: 60,
      validationTimeoutSeconds: TIMEOUTS.validation,
      soakSeconds: SOAK_SECONDS,
    };
    const rollout = {
      name: 'kernel',
      nodes: { ...machine, until: { kernelVersion: KERNELS.new }, action: action === 'replace' ? action : 'reboot' },
      upgradePolicy: { autoUpgrade: true, maxParallelUpgrades: 0, maxUnavailable: budget },
      letJobsFinishSeconds: patience,
      groupBy: racks ? RACK : undefined,
      canary: canary ? { soakSeconds: 20 } : undefined,
      tests,
    };
    const rules = [
      { alert: 'GpuXid', xidLabel: 'xid' },
      { alert: 'GpuSlow', remedy: count > 0 ? 'test' : 'reboot' },
    ];
    return {
      rollouts: listed ? [rollout] : [],
      ...(alerts && {
        repair: { ...machine, afterSeconds: 0, maxUnavailable: 1, tests },
        alerts: { alertmanager: 'http://127.0.0.1:9', pollSeconds: 30, rules },
      }),
    };
  }

  /** These nodes have a device plugin, and no slices. */
  generation() {}

  /** With racks, the first four nodes form two. */
  nodeFor(node, uid) {
    const { metadata, ...made } = super.nodeFor(node, uid);
    const rack = this.history.upkeep.racks && node < 4 && { [RACK]: `rack-${Math.floor(node / 2)}` };
    return {
      ...made,
      metadata: { ...metadata, labels: { ...metadata.labels, ...rack } },
      spec: { providerID: `aws:///us-east-1a/${instanceId(uid)}` },
      status: this.#statusAtBoot(this.#joining),
    };
  }

  #statusAtBoot = (kernelVersion) => ({
    ...gpus(GPUS_PER_NODE),
    nodeInfo: { bootID: `boot-${++this.#made}`, kernelVersion },
    conditions: [READY],
  });

  /** Starts a pod if its node takes it. A Job's pod may end by itself. */
  launch({ node, owner, gpus: count, runs }) {
    const host = this.findNode(node);
    const used = this.cluster.onNode('Pod', NODE_NAMES[node]).reduce((sum, pod) => sum + gpusOf(pod), 0);
    if (!host || host.spec.unschedulable || !isUp(host) || used + count > GPUS_PER_NODE) return;
    const name = `work-${++this.#made}`;
    const kind =
      owner === 'ReplicaSet' ? { apiVersion: 'apps/v1', kind: owner } : { apiVersion: 'batch/v1', kind: 'Job' };
    const pod = workload(name, NODE_NAMES[node], {
      labels: { 'drover/gang': owner === 'gang' ? 'train' : 'false' },
      metadata: { ownerReferences: controlledBy({ ...kind, metadata: { name, uid: name } }) },
      spec: { containers: [gpuContainer(count)] },
    });
    this.cluster.apply(pod);
    if (runs && owner !== 'ReplicaSet') this.run.after(seconds(runs), () => this.cluster.remove('Pod', pod.metadata));
  }

  #fateOf(node) {
    const fate = this.run.weather ? this.run.dice.pick(...FATES) : 'well';
    this.run.trace(() => `MACHINE ${NODE_NAMES[node]} ${fate}`);
    return fate;
  }

  async #answer({ id }, act) {
    const node = this.names.findIndex((_, each) => this.findNode(each)?.spec.providerID.endsWith(`/${id}`));
    if (node < 0) throw new MachineRefusal('there is no such instance');
    const fate = this.#fateOf(node);
    if (fate === 'throttled' || fate === 'refused') throw new MachineRefusal(fate, fate === 'throttled');
    if (fate !== 'never') act(node, fate);
  }

  /** Where the kernel comes with the image, no reboot changes it. */
  #carryOutReboot(node, fate) {
    const keepsKernel = fate === 'old' || this.history.upkeep.action === 'replace';
    const down = fate === 'slow' ? 80 : 10;
    this.afterOn(node, down - 8, () => this.setReady(node, false));
    this.afterOn(node, down, () => this.#comeUp(node, keepsKernel ? undefined : KERNELS.new));
  }

  #comeUp(node, kernel = kernelOf(this.findNode(node))) {
    for (const pod of this.cluster.onNode('Pod', NODE_NAMES[node]))
      if (isOwnPod(pod) && pod.status.phase === 'Running') this.#endPod(pod, 'rebooted');
    this.editNode(node, () => ({ status: this.#statusAtBoot(kernel) }));
    // An alert outlives its cause.
    for (const alert of this.#alerts)
      if (alert.labels.node === NODE_NAMES[node]) this.run.after(seconds(10), () => this.#alerts.delete(alert));
  }

  /** The machine starts again by itself, with the kernel that it had. */
  panic = ({ node }) => this.findNode(node) && this.#comeUp(node);

  #terminate(node, fate) {
    this.afterOn(node, 10, () => {
      this.removeNode(node);
      if (fate === 'slow' && this.run.weather) this.#missing.push(node);
      else this.run.after(seconds(10), () => this.#join(node, fate === 'old' ? KERNELS.old : KERNELS.new));
    });
  }

  #join(replaced, kernel) {
    this.#joining = kernel;
    this.addNode(this.history.upkeep.keepsNames ? replaced : this.#unusedName++);
  }

  #report(pod, phase, state) {
    const found = this.cluster.find('Pod', pod.metadata);
    if (found?.metadata.uid !== pod.metadata.uid || ['Succeeded', 'Failed'].includes(found.status?.phase)) return false;
    this.cluster.apply({ ...found, status: { phase, containerStatuses: [{ name: 'main', state }] } });
    return true;
  }

  #endPod = (pod, how) => this.#report(pod, how === 'pass' ? 'Succeeded' : 'Failed', { terminated: ENDINGS[how] });

  /** The kubelet's part. Like the shipped example, the provider's pod reboots only the boot that it was made for. */
  #runPod(pod) {
    const node = NODE_NAMES.indexOf(pod.spec.nodeName);
    const result = testOf(pod) && (this.run.weather ? this.run.dice.pick(...RESULTS) : 'pass');
    if (result) this.run.trace(() => `TEST ${pod.metadata.name} on ${pod.spec.nodeName} ${result}`);
    if (result === 'no-image') return this.#report(pod, 'Pending', { waiting: { reason: 'ImagePullBackOff' } });
    if (!this.#report(pod, 'Running', { running: {} }) || !this.findNode(node) || result === 'hang') return;
    if (result) return this.run.after(seconds(5), () => this.#endPod(pod, result));
    const { value } = pod.spec.containers[0].env.find(({ name }) => name === 'DROVER_BOOT_ID');
    if (value !== bootOf(this.findNode(node))) return this.#endPod(pod, 'pass');
    const fate = this.#fateOf(node);
    if (['never', 'throttled', 'refused'].includes(fate)) this.#endPod(pod, 'fail');
    else this.#carryOutReboot(node, fate);
  }

  deleteTestPod({ node }) {
    for (const pod of this.cluster.onNode('Pod', NODE_NAMES[node]).filter(testOf)) {
      this.run.oracle.upkeep.deletedByHand(pod);
      this.cluster.remove('Pod', pod.metadata);
    }
  }

  /** What Alertmanager answers. */
  firing = async () => [...this.#alerts];

  /** With no XID, the GPU is slow. */
  alert({ node, xid, for: count }) {
    if (!this.history.upkeep.alerts) return;
    const labels = { node: NODE_NAMES[node], ...(xid ? { alertname: 'GpuXid', xid } : { alertname: 'GpuSlow' }) };
    const alert = { labels, startsAt: this.run.clock.now() };
    this.run.oracle.upkeep.alerted(labels);
    return this.during(
      count,
      () => this.#alerts.add(alert),
      () => this.#alerts.delete(alert),
    );
  }

  retryNode({ node }) {
    this.run.oracle.upkeep.retried(NODE_NAMES[node]);
    return this.retry({ node });
  }

  async mend() {
    this.#alerts.clear();
    for (const node of this.#missing.splice(0)) this.#join(node, KERNELS.new);
    for (const node of this.names.keys()) this.setReady(node, true);
    await this.enforceAll();
  }

  /** Does what only a person can: nobody helps a node that should go on by itself. Returns whether there was anything. */
  async seeToNodes() {
    let found = false;
    for (const row of this.run.oracle.rows()) {
      const node = NODE_NAMES.indexOf(row.name);
      const help = this.findNode(node)?.metadata.uid === row.uid && this.#helpFor(row, node);
      if (help) await help();
      found ||= !!help;
    }
    return found;
  }

  #helpFor(row, node) {
    if (!this.#originals.has(row.uid) && kernelOf(this.findNode(node)) === KERNELS.old)
      return () => this.#terminate(node, 'well');
    if (!isHeld(row.operation)) {
      const hasJobs = this.cluster.onNode('Pod', row.name).some((pod) => !isOwnPod(pod));
      return hasJobs && requestFor(row, 'fault')?.urgency.kind === 'by' && (() => this.endJobsOn(row.name));
    }
    const { blocker, resume } = row.operation.phase;
    if (blocker.code === 'timed-out' && resume.kind !== 'acting') return undefined;
    return repairOf(row) ? () => this.#carryOutReboot(node, 'well') : () => this.retryNode({ node });
  }
}
