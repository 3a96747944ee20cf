import { countGpus } from '../../../../shared/engine/kube/gpu-pods.ts';
import { belongsToNode, isFinished } from '../../../../shared/engine/kube/pods.ts';
import { gangKey, jobKey, workloadKeyOf } from '../../../../shared/engine/workloads/names.ts';
import { digestOf } from '../../../../shared/model/hash.ts';
import { fieldsAt, type Json, valueAt } from '../../../../shared/model/json.ts';
import type { RawObject, Ref } from '../../../../shared/model/kinds.ts';
import { EVICT_AT_ANNOTATION, READY_ANNOTATION } from '../../../../shared/model/objects/eviction-terms.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import type { Policy } from '../../../../shared/model/policy.ts';
import type { Clock, Instant } from '../../../../shared/model/time.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import { BackOff } from './back-off.ts';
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

interface Member {
  replica: Replica;
  pod: Pod;
  /** What its replacement is made from. Set once it is lost. */
  model?: { raw: RawObject; claims: RawObject[] };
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
export class WorkloadController {
  readonly replicas: Replica[] = [];
  /** By UID. */
  readonly #members = new Map<string, Member>();
  readonly #byJob = new Map<string, Set<Member>>();
  readonly #waiting = new Map<Replica, (() => void)[]>();
  /** The places of the replacements that are being made. */
  readonly #heirs = new Map<string, Replica>();
  /** By Job, or with `backoffLimitPerIndex` by place. */
  readonly #backOffs = new Map<string | Replica, BackOff>();
  #created = 0;

  constructor(
    private readonly cluster: MemoryCluster,
    private readonly clock: Clock,
    private readonly devices: Devices,
    private readonly options: WorkloadOptions,
  ) {
    cluster.follow('Pod', (raw, exists) => isQueued(raw) || this.#track(raw, exists));
  }

  /** Resolves once another pod runs in this one's place. Undefined if it has no place. */
  whenReplaced(pod: Ref): Promise<void> | undefined {
    const { replica } = this.#members.get(this.cluster.peek('Pod', pod)?.metadata.uid ?? '') ?? {};
    return (
      replica && new Promise((resolve) => this.#waiting.set(replica, [...(this.#waiting.get(replica) ?? []), resolve]))
    );
  }

  #track(raw: RawObject, exists: boolean): void {
    const pod = trim('Pod', raw);
    const member = this.#members.get(pod.uid) ?? (exists ? this.#join(pod) : undefined);
    if (!member) return;
    member.pod = pod;
    const { replica } = member;
    const gap = replica.gaps.findLast(({ to }) => to === undefined);
    const wentWithNode = !exists && !!pod.nodeName && !this.cluster.peek('Node', { name: pod.nodeName });
    const isLost = !!member.model || ((pod.terminating || wentWithNode) && !isFinished(pod));

    if (isLost && !member.model) {
      member.model = { raw, claims: this.devices.generatedFor(pod) };
      replica.gpus ||= this.#gpusOf(pod);
      if (gap) gap.uids.push(pod.uid);
      else replica.gaps.push({ from: this.clock.now(), uids: [pod.uid] });
    }
    // The rest of a gang may be evicted in this same instant.
    if (isLost) void this.clock.sleep(0).then(() => this.#answer(member, !exists));
    else if (gap && (pod.phase !== 'Pending' || !exists)) {
      gap.to = this.clock.now();
      for (const resolve of this.#waiting.get(replica)?.splice(0) ?? []) resolve();
    }
    if (!exists) this.#members.delete(pod.uid);
    if (!isLost && (!exists || isFinished(pod))) this.#byJob.get(jobKey(pod) ?? '')?.delete(member);
  }

  #gpusOf = (pod: Pod) => countGpus(pod, this.devices.claims, this.options.accelerators);

  #join(pod: Pod): Member | undefined {
    const inherited = this.#heirs.get(pod.uid);
    if (belongsToNode(pod) || pod.terminating || isFinished(pod)) return undefined;
    const workload = workloadKeyOf(pod);
    const replica = inherited ?? { workload, gang: gangKey(pod), gpus: this.#gpusOf(pod), gaps: [] };
    if (!this.#heirs.delete(pod.uid)) this.replicas.push(replica);
    const [member, job] = [{ replica, pod }, jobKey(pod)];
    this.#members.set(pod.uid, member);
    if (job) this.#byJob.set(job, (this.#byJob.get(job) ?? new Set()).add(member));
    return member;
  }

  /** ReplicaSets and most Jobs give a pod up as soon as it is terminating. Other owners need its name. */
  async #answer(member: Member, isGone: boolean): Promise<void> {
    const { pod, replica, model } = member;
    const kind = pod.controller?.kind;
    const isHasty = kind === 'ReplicaSet' || (!!jobKey(pod) && !jobOf(this.cluster, pod)?.job.awaitsExit);
    if (member.answered || !model || !kind || !(isHasty || isGone)) return;
    member.answered = true;
    const answer = member.settled ? undefined : countFailure(this.cluster, pod);
    const stopping = pod.terms?.tracked && this.cluster.peek('Pod', pod);
    if (stopping && stopping.metadata.uid === pod.uid)
      this.cluster.apply({ ...stopping, metadata: { ...stopping.metadata, finalizers: undefined } });

    for (const name of answer && answer.kind !== 'replace' ? answer.jobs : []) {
      const job = `job/${pod.namespace}/${name}`;
      const failed = answer?.kind === 'fail' ? answer.reason : undefined;
      this.options.tell?.(job, failed ? `has failed for good: ${failed}` : 'is restarted by its JobSet');
      this.#backOffs.delete(job);
      for (const other of [...(this.#byJob.get(job) ?? [])]) {
        other.settled = true;
        other.replica.failed = failed;
        if (!other.model) void this.cluster.deletePod(other.pod);
      }
    }
    if (answer?.kind === 'replace') await this.#backOffOf(member)?.afterFailure(this.clock);
    this.#byJob.get(jobKey(pod) ?? '')?.delete(member);
    if (replica.failed || answer?.kind === 'fail') return;
    const isCounted = answer?.kind === 'replace' && answer.counted;
    const indexFailures = member.settled ? 0 : (pod.terms?.indexFailures ?? 0) + Number(!!isCounted);
    this.#recreate(member, model, kind === 'ReplicaSet' || !!jobKey(pod), indexFailures);
  }

  #backOffOf({ pod, replica, model }: Member): BackOff | undefined {
    const job = jobKey(pod);
    if (!job || !model) return undefined;
    const isPerIndex = countsPerIndex(model.raw) || jobOf(this.cluster, pod)?.job.backoffLimitPerIndex !== undefined;
    const key = isPerIndex ? replica : job;
    if (!this.#backOffs.has(key)) this.#backOffs.set(key, new BackOff());
    return this.#backOffs.get(key);
  }

  #recreate(
    { pod, replica }: Member,
    { raw, claims }: NonNullable<Member['model']>,
    renamed: boolean,
    failures: number,
  ) {
    const uid = `replacement-${++this.#created}`;
    const name = renamed ? `${pod.controller?.name}-${digestOf(uid, 8)}` : pod.name;
    // Whoever made a pod of this name in the meantime has replaced it.
    if (this.cluster.peek('Pod', { namespace: pod.namespace, name })) return;
    const { namespace, labels, ownerReferences, finalizers } = raw.metadata;
    const annotations = {
      ...(raw.metadata.annotations as Json),
      [EVICT_AT_ANNOTATION]: undefined,
      [READY_ANNOTATION]: undefined,
      [INDEX_FAILURES]: failures > 0 || countsPerIndex(raw) ? String(failures) : undefined,
    };
    const made = new Map(
      claims.map((claim, i) => [claim.metadata.name, this.devices.generate(claim, { name, uid }, i)]),
    );
    const statusesAt = (field: string) =>
      fieldsAt(raw, `status.${field}`).map((each) => ({
        ...each,
        resourceClaimName: made.get(String(each.resourceClaimName)) ?? each.resourceClaimName,
      }));
    this.#heirs.set(uid, replica);
    this.cluster.apply({
      ...raw,
      metadata: { namespace, name, uid, labels, annotations, ownerReferences, finalizers },
      spec: { ...(raw.spec as Json), nodeName: undefined },
      status: {
        resourceClaimStatuses: statusesAt('resourceClaimStatuses'),
        extendedResourceClaimStatus: statusesAt('extendedResourceClaimStatus')[0],
      },
    });
  }
}
