import { countGpus } from '../../../../shared/engine/kube/gpu-pods.ts';
import { belongsToNode, isFinished } from '../../../../shared/engine/kube/pods.ts';
import { gangKey, jobKey, workloadKeyOf } from '../../../../shared/engine/workloads/names.ts';
import { digestOf } from '../../../../shared/model/hash.ts';
import { fieldsAt, type Json, valueAt } from '../../../../shared/model/json.ts';
import { keyOf, type RawObject, type Ref } from '../../../../shared/model/kinds.ts';
import { EVICT_AT_ANNOTATION, READY_ANNOTATION } from '../../../../shared/model/objects/eviction-terms.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import type { Policy } from '../../../../shared/model/policy.ts';
import { backOff, type Clock, type Instant, minutes, seconds } from '../../../../shared/model/time.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import type { Devices } from './devices.ts';
import { isQueued } from './fit.ts';
import { countFailure, jobOf } from './jobs.ts';

/** One place in a workload, which a pod and then its replacements fill. */
export interface Replica {
  /** `kind/namespace/name`, as is the next. */
  workload: string;
  gang?: string;
  gpus: number;
  /** The times at which no pod was running in it, with the UIDs of the pods that it lost in each. */
  gaps: { from: Instant; to?: Instant; uids: string[] }[];
  /** Why its Job has failed, if it has. */
  failed?: string;
}

/** What a pod's replacement is made from. */
type Model = { raw: RawObject; claims: RawObject[] };

interface Member {
  replica: Replica;
  pod: Pod;
  /** Set once it is lost. */
  model?: Model;
  /** Its Job has counted it, or need not. */
  settled?: boolean;
  /** Its owner has done all that it will. */
  answered?: boolean;
}

export interface WorkloadOptions {
  accelerators: Policy['accelerators'];
  tell?(object: string, message: string): void;
}

const INDEX_FAILURES = 'batch.kubernetes.io/job-index-failure-count';

/** The pods of a Job with `backoffLimitPerIndex` bear the count from the first. */
const countsPerIndex = (pod: RawObject) => valueAt(pod, ['metadata', 'annotations', INDEX_FAILURES]) !== undefined;

/**
 * Plays every controller that keeps pods running. A pod that is evicted, or lost with its node, is made again from the
 * pod alone. One that finishes, or is removed outright, has done its work.
 */
export function keepWorkloads(cluster: MemoryCluster, clock: Clock, devices: Devices, options: WorkloadOptions) {
  const replicas: Replica[] = [];
  /** By UID. */
  const members = new Map<string, Member>();
  const byJob = new Map<string, Set<Member>>();
  const waiting = new Map<Replica, (() => void)[]>();
  /** The places of the replacements that are being made. */
  const heirs = new Map<string, Replica>();
  /** By Job, or with `backoffLimitPerIndex` by place. */
  const backOffs = new Map<string | Replica, { failures: number; until: Instant }>();
  let created = 0;

  /** Resolves once another pod runs in this one's place. Undefined if it has no place. */
  function whenReplaced(pod: Ref): Promise<void> | undefined {
    const { replica } = members.get(cluster.peek('Pod', pod)?.metadata.uid ?? '') ?? {};
    return replica && new Promise((resolve) => waiting.set(replica, [...(waiting.get(replica) ?? []), resolve]));
  }

  function track(raw: RawObject, exists: boolean): void {
    const pod = trim('Pod', raw);
    const member = members.get(pod.uid) ?? (exists ? join(pod) : undefined);
    if (!member) return;
    member.pod = pod;
    const { replica } = member;
    const gap = replica.gaps.findLast(({ to }) => to === undefined);
    const wentWithNode = !exists && !!pod.nodeName && !cluster.peek('Node', { name: pod.nodeName });
    const isLost = !!member.model || ((pod.terminating || wentWithNode) && !isFinished(pod));

    if (isLost && !member.model) {
      member.model = { raw, claims: devices.generatedFor(pod) };
      replica.gpus ||= gpusOf(pod);
      if (gap) gap.uids.push(pod.uid);
      else replica.gaps.push({ from: clock.now(), uids: [pod.uid] });
    }
    // The rest of a gang may be evicted in this same instant.
    if (isLost) void clock.sleep(0).then(() => answerLoss(member, !exists));
    else if (gap && (pod.phase !== 'Pending' || !exists)) {
      gap.to = clock.now();
      for (const resolve of waiting.get(replica)?.splice(0) ?? []) resolve();
    }
    if (!exists) members.delete(pod.uid);
    if (!isLost && (!exists || isFinished(pod))) byJob.get(jobKey(pod) ?? '')?.delete(member);
  }

  const gpusOf = (pod: Pod) => countGpus(pod, devices.claims, options.accelerators);

  function join(pod: Pod): Member | undefined {
    const inherited = heirs.get(pod.uid);
    if (belongsToNode(pod) || pod.terminating || isFinished(pod)) return undefined;
    const workload = workloadKeyOf(pod);
    const replica = inherited ?? { workload, gang: gangKey(pod), gpus: gpusOf(pod), gaps: [] };
    if (!heirs.delete(pod.uid)) replicas.push(replica);
    const member = { replica, pod };
    const job = jobKey(pod);
    members.set(pod.uid, member);
    if (job) byJob.set(job, (byJob.get(job) ?? new Set()).add(member));
    return member;
  }

  /** ReplicaSets and most Jobs give a pod up as soon as it is terminating. Other owners need its name. */
  async function answerLoss(member: Member, isGone: boolean): Promise<void> {
    const { pod, replica, model } = member;
    const kind = pod.controller?.kind;
    const isHasty = kind === 'ReplicaSet' || (!!jobKey(pod) && !jobOf(cluster, pod)?.job.awaitsExit);
    if (member.answered || !model || !kind || !(isHasty || isGone)) return;
    member.answered = true;
    const answer = member.settled ? undefined : countFailure(cluster, pod);
    const stopping = pod.terms?.tracked && cluster.current('Pod', pod);
    if (stopping) cluster.apply({ ...stopping, metadata: { ...stopping.metadata, finalizers: undefined } });

    for (const { metadata } of answer && answer.kind !== 'replace' ? answer.jobs : []) {
      const job = `job/${keyOf(metadata)}`;
      const failed = answer?.kind === 'fail' ? answer.reason : undefined;
      options.tell?.(job, failed ? `has failed for good: ${failed}` : 'is restarted by its JobSet');
      backOffs.delete(job);
      for (const other of [...(byJob.get(job) ?? [])]) {
        other.settled = true;
        other.replica.failed = failed;
        if (!other.model) void cluster.deletePod(other.pod);
      }
    }
    if (answer?.kind === 'replace') await waitOutBackOff(member, model.raw);
    byJob.get(jobKey(pod) ?? '')?.delete(member);
    if (replica.failed || answer?.kind === 'fail') return;
    const isCounted = answer?.kind === 'replace' && answer.counted;
    const indexFailures = member.settled ? 0 : (pod.terms?.indexFailures ?? 0) + Number(!!isCounted);
    recreate(member, model, indexFailures);
  }

  /** The Job controller's delay, which even an ignored failure lengthens. A further one puts it off for all that wait. */
  async function waitOutBackOff({ pod, replica }: Member, raw: RawObject): Promise<void> {
    const job = jobKey(pod);
    if (!job) return;
    const isPerIndex = countsPerIndex(raw) || jobOf(cluster, pod)?.job.backoffLimitPerIndex !== undefined;
    const key = isPerIndex ? replica : job;
    const delay = backOffs.get(key) ?? { failures: 0, until: 0 };
    backOffs.set(key, delay);
    delay.until = clock.now() + backOff(++delay.failures, seconds(10), minutes(10));
    while (clock.now() < delay.until) await clock.sleep(delay.until - clock.now());
  }

  function recreate({ pod, replica }: Member, { raw, claims }: Model, failures: number): void {
    const renamed = pod.controller?.kind === 'ReplicaSet' || !!jobKey(pod);
    const uid = `replacement-${++created}`;
    const name = renamed ? `${pod.controller?.name}-${digestOf(uid, 8)}` : pod.name;
    // Whoever made a pod of this name in the meantime has replaced it.
    if (cluster.peek('Pod', { namespace: pod.namespace, name })) return;
    const { namespace, labels, ownerReferences, finalizers } = raw.metadata;
    const annotations = {
      ...(raw.metadata.annotations as Json),
      [EVICT_AT_ANNOTATION]: undefined,
      [READY_ANNOTATION]: undefined,
      [INDEX_FAILURES]: failures > 0 || countsPerIndex(raw) ? String(failures) : undefined,
    };
    const made = new Map(claims.map((claim, i) => [claim.metadata.name, devices.generate(claim, { name, uid }, i)]));
    const statusesAt = (field: string) =>
      fieldsAt(raw, `status.${field}`).map((each) => ({
        ...each,
        resourceClaimName: made.get(String(each.resourceClaimName)) ?? each.resourceClaimName,
      }));
    heirs.set(uid, replica);
    cluster.apply({
      ...raw,
      metadata: { namespace, name, uid, labels, annotations, ownerReferences, finalizers },
      spec: { ...(raw.spec as Json), nodeName: undefined },
      status: {
        resourceClaimStatuses: statusesAt('resourceClaimStatuses'),
        extendedResourceClaimStatus: statusesAt('extendedResourceClaimStatus')[0],
      },
    });
  }

  cluster.follow('Pod', (raw, exists) => isQueued(raw) || track(raw, exists));
  return { replicas, whenReplaced };
}
