// Kubernetes' Job controller, scheduler and disruption controller, and training code that dies with its peers.
import { seconds } from '../../shared/model/time.ts';
import { controlledBy } from '../support/builders.ts';
import { batchJob, gpuContainer } from '../support/gang-builders.ts';
import { workload } from '../support/rollout-builders.ts';
import { GPUS_PER_NODE, gpusOf, isRunning, isUp } from './terms.ts';

const TRACKING = 'batch.kubernetes.io/job-tracking';
const SYNC = seconds(1);
/** How long a gang's members outlive the first that stops. */
const PEER_TIMEOUT = seconds(5);
const BACK_OFF = seconds(10);

const onDisruption = (action) => ({ rules: [{ action, onPodConditions: [{ type: 'DisruptionTarget' }] }] });

const isMarked = ({ status }) =>
  status.conditions?.some((each) => each.type === 'DisruptionTarget' && each.status === 'True');

/** Runs the Jobs of `history.work`. Its public methods are changes that a history can ask for. */
export class JobController {
  /** Each has `pods`, those that it has yet to count, by UID, and `failures`, those that it counted as failed. */
  #jobs;
  #made = 0;
  #isSyncDue = false;

  constructor(
    private readonly run,
    private readonly work,
  ) {
    this.cluster = run.cluster;
    this.#jobs = work.jobs.map((job, i) => ({ ...job, name: `train-${i}`, pods: new Map(), failures: [], startAt: 0 }));
  }

  setUp() {
    for (const job of this.#jobs) this.#publish(job);
    this.#sync();
    this.cluster.onChange((_, { type, object }) => this.#follow(object, type === 'DELETED'), ['Pod']);
    this.cluster.onChange(() => this.#jobs.some((job) => this.#lacks(job) > 0) && this.#syncSoon(), ['Node']);
    if (this.work.budget) this.#countBudget({ metadata: { name: 'shared', namespace: 'ml' } });
  }

  crash({ job }) {
    const [pod] = this.#running(this.#pick(job));
    if (pod) this.#crash(pod);
  }

  finish = ({ job }) => this.#end(this.#pick(job), 'Complete');

  raiseLimit({ job }) {
    this.#pick(job).backoffLimit += 20;
    this.#publish(this.#pick(job));
  }

  finishOn(node) {
    for (const job of this.#jobs)
      if (this.#running(job).some(({ spec }) => spec.nodeName === node)) this.#end(job, 'Complete');
  }

  #pick = (index) => this.#jobs[index % this.#jobs.length];
  #find = ({ name }) => this.cluster.peek('Pod', { namespace: 'ml', name });
  #running = (job) => [...job.pods.values()].flatMap((pod) => (pod.stoppedAt ? [] : this.#find(pod)));
  #lacks = (job) => (job.ended ? 0 : job.size - job.pods.size);
  #crash = (pod) => this.cluster.apply({ ...pod, status: { ...pod.status, phase: 'Failed' } });

  #publish(job) {
    const { name, size, gpus, backoffLimit, onEviction, failures, ended } = job;
    const active = this.#running(job).length;
    job.object = batchJob(name, {
      pods: size,
      gpus,
      backoffLimit,
      podFailurePolicy: onEviction && onDisruption(onEviction),
      selector: { matchLabels: { app: name } },
      status: {
        active,
        terminating: job.pods.size - active,
        failed: failures.length,
        conditions: ended && [{ type: ended, status: 'True' }],
      },
    });
    this.cluster.apply(job.object);
  }

  #follow(object, isGone) {
    const job = this.#jobs.find(({ pods }) => pods.has(object.metadata.uid));
    if (!job || (!isGone && isRunning(object))) return;
    const pod = job.pods.get(object.metadata.uid);
    if (!pod.stoppedAt) {
      // A pod that goes with its node is marked as disrupted too.
      const crashed = object.status.phase === 'Failed';
      Object.assign(pod, { stoppedAt: this.run.clock.now(), crashed, disrupted: !crashed || isMarked(object) });
      if (job.gang && !pod.after) this.#stopPeers(job, pod);
      // With a podFailurePolicy, a terminating pod counts only once it has stopped.
      if (pod.crashed || !job.onEviction) this.run.after(SYNC, () => this.#count(job, pod));
      this.#countBudget();
    }
    if (isGone) this.#count(job, pod);
  }

  #stopPeers(job, first) {
    const peers = [...job.pods.values()].filter(({ stoppedAt }) => !stoppedAt);
    for (const peer of peers) peer.after = first;
    this.run.after(PEER_TIMEOUT, () => {
      for (const peer of peers) if (!peer.stoppedAt && !job.ended) this.#crash(this.#find(peer));
    });
  }

  #count(job, pod) {
    if (!job.pods.delete(pod.uid)) return;
    const action = (pod.disrupted && job.onEviction) || 'Count';
    if (action !== 'Ignore') job.failures.push(pod);
    job.startAt = this.run.clock.now() + BACK_OFF;
    this.#publish(job);
    const left = this.#find(pod);
    if (left && pod.crashed) this.cluster.remove('Pod', left.metadata);
    else if (left) this.cluster.apply({ ...left, metadata: { ...left.metadata, finalizers: undefined } });
    if (action === 'FailJob' || job.failures.length > job.backoffLimit) {
      this.run.oracle.work.judgeFailure(job, action === 'FailJob' ? pod : undefined);
      this.#end(job, 'Failed');
    }
    this.#syncSoon();
    this.run.after(BACK_OFF, () => this.#sync());
  }

  #end(job, how) {
    if (job.ended) return;
    const pods = [...job.pods.values()];
    job.ended = how;
    job.pods.clear();
    this.#publish(job);
    for (const { name } of pods) this.cluster.remove('Pod', { namespace: 'ml', name });
    this.#syncSoon();
  }

  #syncSoon() {
    if (!this.#isSyncDue) this.run.after(SYNC, () => this.#sync());
    this.#isSyncDue = true;
  }

  /** A gang starts whole or not at all. */
  #sync() {
    this.#isSyncDue = false;
    for (const job of this.#jobs) {
      if (this.#lacks(job) === 0 || this.run.clock.now() < job.startAt || (job.gang && job.pods.size > 0)) continue;
      const places = this.#places(job).slice(0, this.#lacks(job));
      if (places.length < (job.gang ? job.size : 1)) continue;
      for (const node of places) this.#start(job, node);
      this.#publish(job);
    }
    this.#countBudget();
  }

  /** The nodes with room for one more of its pods, in a random order. Those that steer pods away come last. */
  #places({ gpus }) {
    const pods = this.cluster.select('Pod', ({ metadata }) => metadata.namespace === 'ml');
    const used = (name) => pods.reduce((sum, pod) => sum + (pod.spec.nodeName === name ? gpusOf(pod) : 0), 0);
    return this.cluster
      .select('Node', (node) => !node.spec?.unschedulable && isUp(node))
      .filter(({ metadata }) => used(metadata.name) + gpus <= GPUS_PER_NODE)
      .map(({ metadata, spec }) => ({
        ...metadata,
        rank: (spec?.taints?.length ? 9 : 0) + this.run.dice.pick(0, 1, 2),
      }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ name }) => name);
  }

  #start(job, node) {
    const name = `${job.name}-${++this.#made}`;
    job.pods.set(name, { name, uid: name });
    this.cluster.apply(
      workload(name, node, {
        labels: { app: job.name, team: job.budgeted ? 'shared' : 'none', 'drover/gang': job.gang ? job.name : 'false' },
        metadata: { uid: name, ownerReferences: controlledBy(job.object), finalizers: [TRACKING] },
        spec: { containers: [gpuContainer(job.gpus)] },
      }),
    );
  }

  /** One budget covers several Jobs, and lets `work.budget` of their pods be down. */
  #countBudget(budget = this.cluster.peek('PodDisruptionBudget', { namespace: 'ml', name: 'shared' })) {
    if (!budget) return;
    const jobs = this.#jobs.filter(({ budgeted, ended }) => budgeted && !ended);
    const expectedPods = jobs.reduce((sum, { size }) => sum + size, 0);
    const currentHealthy = jobs.flatMap(this.#running).length;
    const desiredHealthy = Math.max(0, expectedPods - this.work.budget);
    const disruptionsAllowed = Math.max(0, currentHealthy - desiredHealthy);
    this.cluster.apply({
      kind: 'PodDisruptionBudget',
      metadata: budget.metadata,
      spec: { maxUnavailable: this.work.budget, selector: { matchLabels: { team: 'shared' } } },
      status: { observedGeneration: 1, expectedPods, currentHealthy, desiredHealthy, disruptionsAllowed },
    });
  }
}
