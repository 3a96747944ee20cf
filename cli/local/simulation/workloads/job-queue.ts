import { sortBy } from '../../../../shared/model/collections.ts';
import { valueAt } from '../../../../shared/model/json.ts';
import type { RawObject } from '../../../../shared/model/kinds.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import { type Clock, formatTime, type Instant } from '../../../../shared/model/time.ts';
import type { LoggedJob } from '../../../input/job-log.ts';
import { GPU, gangJob, gangPod, RUNNING } from '../../../input/scenario-fleet.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import type { Replica } from './controllers.ts';
import { type Demand, demandOf, type Host, JOB_QUEUE } from './fit.ts';
import type { PodScheduler } from './scheduler.ts';

const NAMESPACE = 'jobs';
const POD_SPEC = { schedulerName: JOB_QUEUE, tolerations: [{ key: GPU, operator: 'Exists' }] };

interface Job extends LoggedJob {
  namespace: string;
  /** Its place in the queue, which it keeps when it is interrupted. */
  order: number;
  replica: Replica;
  /** The GPUs of each of its pods, the largest first. */
  shares: number[];
  /** Those that are on a node. */
  pods: Map<string, RawObject>;
  /** Set from when it is placed until it ends or loses a pod. */
  run?: { stop: AbortController; since?: Instant };
}

export interface JobCounts {
  total: number;
  finished: number;
  /** Those that asked for more GPUs than the fleet has. */
  tooLarge: number;
  /** Those that were still queued at the end. */
  waiting: number;
}

/**
 * Plays a batch scheduler and the jobs in it. A job starts only whole, on the fullest nodes that fit, and later ones may
 * pass one that waits. If it loses a pod, the others are stopped, and it queues again with the time that it has left.
 */
export class JobQueue {
  /** One for each job. */
  readonly replicas: Replica[] = [];
  readonly #counts = { total: 0, finished: 0, tooLarge: 0 };
  readonly #waiting = new Set<Job>();
  /** By the UIDs of their pods. */
  readonly #placed = new Map<string, Job>();
  readonly #demands = new Map<number, Demand>();
  #isDue = false;

  constructor(
    private readonly cluster: MemoryCluster,
    private readonly clock: Clock,
    private readonly scheduler: PodScheduler,
    private readonly options: { podStart: number; tell(job: string, message: string): void },
  ) {
    scheduler.onRoom = () => this.#wake();
    cluster.follow('Pod', (pod, exists) => this.#track(pod, exists));
  }

  get counts(): JobCounts {
    return { ...this.#counts, waiting: this.#waiting.size };
  }

  /** Those that start now are placed before this returns, and so before Drover has seen their nodes idle. */
  async play(jobs: LoggedJob[]): Promise<void> {
    for (const job of jobs) {
      if (job.start > this.clock.now()) {
        this.#schedule();
        await this.clock.sleep(job.start - this.clock.now());
      }
      this.#submit(job);
    }
    this.#schedule();
  }

  #submit(logged: LoggedJob): void {
    const { name, gpus } = logged;
    const order = this.#counts.total++;
    const sizes = this.scheduler.hosts.map((host) => host.capacityOf(GPU)).sort((a, b) => b - a);
    // Its pods are as large as they can be, if there are to be enough nodes for them.
    const size = sizes.find((each, i) => each * (i + 1) >= gpus);
    if (!size) {
      this.#counts.tooLarge++;
      return;
    }
    const shares = Array.from({ length: Math.ceil(gpus / size) }, (_, i) => Math.min(size, gpus - i * size));
    const replica = { workload: `job/${NAMESPACE}/${name}`, gpus, gaps: [] };
    const job = { ...logged, namespace: NAMESPACE, order, replica, shares, pods: new Map() };
    this.replicas.push(replica);
    this.cluster.apply(gangJob(job, shares.length));
    this.#waiting.add(job);
  }

  #track({ metadata: { uid = '', deletionTimestamp } }: RawObject, exists: boolean): void {
    const job = this.#placed.get(uid);
    if (!job || (exists && !deletionTimestamp)) return;
    if (job.run) this.#interrupt(job, job.run);
    if (exists) return;
    this.#placed.delete(uid);
    job.pods.delete(uid);
    if (job.pods.size > 0) return;
    for (const pod of this.#podsOf(job)) this.cluster.apply(pod);
    this.#waiting.add(job);
    this.#wake();
  }

  #interrupt(job: Job, { stop, since }: NonNullable<Job['run']>): void {
    const [now, uids] = [this.clock.now(), [...job.pods.keys()]];
    stop.abort();
    job.run = undefined;
    job.takes -= now - (since ?? now);
    if (since === undefined) job.replica.gaps.at(-1)?.uids.push(...uids);
    else job.replica.gaps.push({ from: now, uids });
    // The rest of the gang may be evicted in this same instant.
    const pods = [...job.pods.values()].map((pod) => trim('Pod', pod));
    void this.clock.sleep(0).then(() => Promise.allSettled(pods.map((pod) => this.cluster.deletePod(pod))));
  }

  #podsOf(job: Job, hosts: Host[] = []): RawObject[] {
    return job.shares.map((gpus, i) => gangPod(job, i, gpus, { ...POD_SPEC, nodeName: hosts[i]?.name }));
  }

  #wake(): void {
    if (this.#isDue || this.#waiting.size === 0) return;
    this.#isDue = true;
    void this.clock.sleep(0).then(() => {
      this.#isDue = false;
      this.#schedule();
    });
  }

  #schedule(): void {
    const refused = new Set<number>();
    for (const job of [...this.#waiting].sort((a, b) => a.order - b.order)) {
      const hosts = refused.has(job.gpus) ? undefined : this.#choose(job);
      if (hosts) void this.#run(job, hosts);
      else refused.add(job.gpus);
    }
  }

  /** Of nodes that are as full, it takes one without a `PreferNoSchedule` taint. */
  #choose(job: Job): Host[] | undefined {
    const chosen: Host[] = [];
    for (const gpus of job.shares) {
      const demand = this.#demandFor(job, gpus);
      const fitting = this.scheduler.hosts.filter((host) => !chosen.includes(host) && host.admits(demand));
      const [best] = sortBy(fitting, (host) => [host.freeOf(GPU), host.scores(demand).taints]);
      if (!best) return undefined;
      chosen.push(best);
    }
    return chosen;
  }

  #demandFor(job: Job, gpus: number): Demand {
    const raw = gangPod(job, 0, gpus, POD_SPEC);
    const demand = this.#demands.get(gpus) ?? demandOf(raw, trim('Pod', raw));
    this.#demands.set(gpus, demand);
    return demand;
  }

  /** A job's time includes its first start, so only a restart takes `podStart`. */
  async #run(job: Job, hosts: Host[]): Promise<void> {
    const { cluster, clock } = this;
    const gap = job.replica.gaps.at(-1);
    const run: Job['run'] = { stop: new AbortController() };
    const { signal } = run.stop;
    const put = (status?: object) => {
      for (const pod of this.#podsOf(job, hosts).map((each) => cluster.apply({ ...each, status }))) {
        job.pods.set(pod.metadata.uid ?? '', pod);
        this.#placed.set(pod.metadata.uid ?? '', job);
      }
    };
    this.#waiting.delete(job);
    job.run = run;
    if (gap) {
      put();
      await clock.sleep(this.options.podStart, signal);
      if (signal.aborted) return;
      gap.to = clock.now();
    }
    run.since = clock.now();
    put({ ...RUNNING, startTime: formatTime(run.since) });
    await clock.sleep(job.takes, signal);
    if (signal.aborted) return;
    this.#counts.finished++;
    const cordoned = hosts.filter((host) => valueAt(cluster.peek('Node', host), ['spec', 'unschedulable']));
    if (cordoned.length > 0) this.options.tell(job.replica.workload, 'has finished, and leaves a cordoned node');
    for (const uid of job.pods.keys()) this.#placed.delete(uid);
    for (const { metadata } of job.pods.values()) cluster.remove('Pod', metadata);
    // The outcome looks up the Job of each evicted pod.
    if (!gap) cluster.remove('Job', job);
  }
}
