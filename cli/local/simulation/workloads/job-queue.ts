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

interface Options {
  jobs: LoggedJob[];
  scheduler: PodScheduler;
  podStart: number;
  tell(job: string, message: string): void;
}

/**
 * Plays a batch scheduler and the jobs in it. A job starts only whole, on the fullest nodes that fit, and later ones may
 * pass one that waits. If it loses a pod, the others are stopped, and it queues again with the time that it has left.
 * Those that start now are placed before this returns, and so before Drover has seen their nodes idle.
 */
export function playJobs(cluster: MemoryCluster, clock: Clock, { jobs, scheduler, podStart, tell }: Options) {
  /** One for each job. */
  const replicas: Replica[] = [];
  const counts = { total: 0, finished: 0, tooLarge: 0 };
  const waiting = new Set<Job>();
  /** By the UIDs of their pods. */
  const placed = new Map<string, Job>();
  const demands = new Map<number, Demand>();
  let isDue = false;

  async function play(): Promise<void> {
    for (const job of jobs) {
      if (job.start > clock.now()) {
        schedule();
        await clock.sleep(job.start - clock.now());
      }
      submit(job);
    }
    schedule();
  }

  function submit(logged: LoggedJob): void {
    const { name, gpus } = logged;
    const order = counts.total++;
    const sizes = scheduler.hosts.map((host) => host.capacityOf(GPU)).sort((a, b) => b - a);
    // Its pods are as large as they can be, if there are to be enough nodes for them.
    const size = sizes.find((each, i) => each * (i + 1) >= gpus);
    if (!size) {
      counts.tooLarge++;
      return;
    }
    const shares = Array.from({ length: Math.ceil(gpus / size) }, (_, i) => Math.min(size, gpus - i * size));
    const replica = { workload: `job/${NAMESPACE}/${name}`, gpus, gaps: [] };
    const job = { ...logged, namespace: NAMESPACE, order, replica, shares, pods: new Map() };
    replicas.push(replica);
    cluster.apply(gangJob(job, shares.length));
    waiting.add(job);
  }

  function track({ metadata: { uid = '', deletionTimestamp } }: RawObject, exists: boolean): void {
    const job = placed.get(uid);
    if (!job || (exists && !deletionTimestamp)) return;
    if (job.run) interrupt(job, job.run);
    if (exists) return;
    placed.delete(uid);
    job.pods.delete(uid);
    if (job.pods.size > 0) return;
    for (const pod of podsOf(job)) cluster.apply(pod);
    waiting.add(job);
    wake();
  }

  function interrupt(job: Job, { stop, since }: NonNullable<Job['run']>): void {
    const [now, uids] = [clock.now(), [...job.pods.keys()]];
    stop.abort();
    job.run = undefined;
    job.takes -= now - (since ?? now);
    if (since === undefined) job.replica.gaps.at(-1)?.uids.push(...uids);
    else job.replica.gaps.push({ from: now, uids });
    // The rest of the gang may be evicted in this same instant.
    const pods = [...job.pods.values()].map((pod) => trim('Pod', pod));
    void clock.sleep(0).then(() => Promise.allSettled(pods.map((pod) => cluster.deletePod(pod))));
  }

  function podsOf(job: Job, hosts: Host[] = []): RawObject[] {
    return job.shares.map((gpus, i) => gangPod(job, i, gpus, { ...POD_SPEC, nodeName: hosts[i]?.name }));
  }

  function wake(): void {
    if (isDue || waiting.size === 0) return;
    isDue = true;
    void clock.sleep(0).then(() => {
      isDue = false;
      schedule();
    });
  }

  function schedule(): void {
    const refused = new Set<number>();
    for (const job of [...waiting].sort((a, b) => a.order - b.order)) {
      const hosts = refused.has(job.gpus) ? undefined : choose(job);
      if (hosts) void runOn(job, hosts);
      else refused.add(job.gpus);
    }
  }

  /** Of nodes that are as full, it takes one without a `PreferNoSchedule` taint. */
  function choose(job: Job): Host[] | undefined {
    const chosen: Host[] = [];
    for (const gpus of job.shares) {
      const demand = demandFor(job, gpus);
      const fitting = scheduler.hosts.filter((host) => !chosen.includes(host) && host.admits(demand));
      const [best] = sortBy(fitting, (host) => [host.freeOf(GPU), host.scores(demand).taints]);
      if (!best) return undefined;
      chosen.push(best);
    }
    return chosen;
  }

  function demandFor(job: Job, gpus: number): Demand {
    const raw = gangPod(job, 0, gpus, POD_SPEC);
    const demand = demands.get(gpus) ?? demandOf(raw, trim('Pod', raw));
    demands.set(gpus, demand);
    return demand;
  }

  /** A job's time includes its first start, so only a restart takes `podStart`. */
  async function runOn(job: Job, hosts: Host[]): Promise<void> {
    const gap = job.replica.gaps.at(-1);
    const run: Job['run'] = { stop: new AbortController() };
    const { signal } = run.stop;
    const put = (status?: object) => {
      for (const pod of podsOf(job, hosts).map((each) => cluster.apply({ ...each, status }))) {
        job.pods.set(pod.metadata.uid ?? '', pod);
        placed.set(pod.metadata.uid ?? '', job);
      }
    };
    waiting.delete(job);
    job.run = run;
    if (gap) {
      put();
      await clock.sleep(podStart, signal);
      if (signal.aborted) return;
      gap.to = clock.now();
    }
    run.since = clock.now();
    put({ ...RUNNING, startTime: formatTime(run.since) });
    await clock.sleep(job.takes, signal);
    if (signal.aborted) return;
    counts.finished++;
    const cordoned = hosts.filter((host) => valueAt(cluster.peek('Node', host), ['spec', 'unschedulable']));
    if (cordoned.length > 0) tell(job.replica.workload, 'has finished, and leaves a cordoned node');
    for (const uid of job.pods.keys()) placed.delete(uid);
    for (const { metadata } of job.pods.values()) cluster.remove('Pod', metadata);
    // The outcome looks up the Job of each evicted pod.
    if (!gap) cluster.remove('Job', job);
  }

  scheduler.onRoom(wake);
  cluster.follow('Pod', track);
  void play();
  return { replicas, counts: (): JobCounts => ({ ...counts, waiting: waiting.size }) };
}
