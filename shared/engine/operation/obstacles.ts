// Which of a node's pods may be evicted now, and what the others wait for: Jobs, do-not-disrupt, warnings and gangs.
import type { Blocker } from '../../model/blocker.ts';
import { entryOf, groupBy } from '../../model/collections.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { DrainRecord } from '../../model/operation.ts';
import { isWhole } from '../../model/pod-links.ts';
import { deadlineOf, gangRecordId, isBinding } from '../../model/request.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { namePods } from '../kube/pods.ts';
import { gangKey, jobKey } from '../workloads/names.ts';
import { podsByJob } from '../workloads/workloads.ts';
import { type PodsToDrain, staying, whyProtected } from './drain.ts';
import { jobBlocker, singleJobBlocker } from './job-protection.ts';
import type { PhaseContext } from './request.ts';
import { type Wait, wait } from './step.ts';
import { EVICTION_POLL, JOB_POLL, warn, warnAndWait } from './warnings.ts';

interface EvictionVerdict {
  evict: StoredPod[];
  /** What the pods that are not in `evict` wait for. */
  obstacle?: Wait;
  /** Why the policy does not let one of them be evicted at all. */
  protectedBy?: Blocker;
}

const drainTimeoutOf = ({ plan }: PhaseContext) => seconds(plan.drains[0]?.policy.timeoutSeconds ?? 0);

/** When the node stops waiting for its pods to finish. A `binding` end also overrides the protection of Jobs. */
export function endOfWait(drain: DrainRecord, context: PhaseContext): { at: Instant; binding: boolean } | undefined {
  const { request, plan, now } = context;
  const deadline = deadlineOf(request);
  if (deadline !== undefined) return { at: deadline - drainTimeoutOf(context), binding: isBinding(request.urgency) };
  const timeout = seconds(plan.waitForCompletion?.timeoutSeconds ?? 0);
  return timeout > 0 ? { at: (drain.waitingSince ?? now) + timeout, binding: true } : undefined;
}

/** Whether the node's pods go at once and one by one: for an urgent fault, or in the last minutes before a binding deadline. */
export function mustEvictNow(context: PhaseContext): boolean {
  const { request, now } = context;
  if (!isBinding(request.urgency)) return request.urgency.kind === 'now';
  return now >= (deadlineOf(request) ?? now) - drainTimeoutOf(context) / 2;
}

const readingJobs = () => wait("reading its pods' Jobs", { pollMs: seconds(1) });

/** A gang on a faulty node is stuck already. Any other Job is protected, unless its pod holds the faulty GPU. */
function judgeUrgentDrain(drain: PodsToDrain, context: PhaseContext): EvictionVerdict {
  const { plan, request, workloads } = context;
  const allowed = staying(drain.pods).filter((pod) => !whyProtected([pod], drain));
  const sparable = isBinding(request.urgency) ? [] : allowed.filter((pod) => !pod.gang && !plan.holdsFaultyGpu?.(pod));
  const spared = podsByJob(sparable).flatMap(([key, pods]) => {
    const blocker = singleJobBlocker(key, pods, context);
    if (blocker) return { pods, obstacle: wait(blocker, { pollMs: JOB_POLL }) };
    return workloads ? [] : { pods, obstacle: readingJobs() };
  });
  const evict = allowed.filter((pod) => !spared.some(({ pods }) => pods.includes(pod)));
  return { evict, obstacle: spared[0]?.obstacle, protectedBy: whyProtected(drain.pods, drain) };
}

function waitForJob(blocker: Blocker, drain: PodsToDrain, context: PhaseContext): Wait {
  const end = endOfWait(drain.record, context);
  if (!end?.binding || blocker.code !== 'job-would-fail') return wait(blocker, { pollMs: JOB_POLL });
  const effect = warn(drain.record, staying(drain.pods), end.at + seconds(context.plan.noticeSeconds));
  return wait({ ...blocker, until: end.at }, { until: end.at, pollMs: JOB_POLL, effect });
}

function waitForDoNotDisrupt(
  pods: StoredPod[],
  { waitingSince }: DrainRecord,
  { plan, now }: PhaseContext,
): Wait | undefined {
  const latest = (waitingSince ?? now) + seconds(plan.maxHoldSeconds);
  const endOf = (pod: StoredPod) => {
    const hold = (isWhole(pod) && pod.terms?.hold) || 0;
    return hold === true ? latest : Math.min(hold, latest);
  };
  const holding = pods.filter((pod) => now < endOf(pod));
  if (holding.length === 0) return undefined;
  const until = Math.max(...holding.map(endOf));
  return wait({ code: 'do-not-disrupt', pods: namePods(holding), until }, { until, pollMs: JOB_POLL });
}

/** The gangs of these pods whose round is still to come. Pods left after a round are evicted like any other pod. */
function gangsToEvict(pods: StoredPod[], { plan, request, node, workloads }: PhaseContext) {
  return [...groupBy(plan.gangs ? pods : [], gangKey)].flatMap(([key, members]) => {
    if (!key) return [];
    const round = workloads?.rounds?.get(gangRecordId(request.source, key));
    const isOver = round?.asked && entryOf(round.nodes, node.name) === request.ticket;
    return isOver ? [] : { key, members, round: round?.asked ? undefined : round };
  });
}

/** Warns the pods that are in no gang, and marks each gang as ready on this node. */
function waitForWarningAndGangs(pods: StoredPod[], record: DrainRecord, context: PhaseContext): Wait | undefined {
  const { plan, now } = context;
  const outsideGangs = pods.filter((pod) => !(plan.gangs && pod.gang));
  const warning = warnAndWait(record, outsideGangs, plan.noticeSeconds, now);
  const gangs = gangsToEvict(pods, context);
  const shown = gangs.find(({ round }) => round?.blocker) ?? gangs[0];
  if (!shown) return warning;

  const { protectJobs, noticeSeconds, maxHoldSeconds } = plan;
  const { blocker = { code: 'gang-gathering', detail: 'it goes once all its nodes are ready' }, evictAt = 0 } =
    shown.round ?? {};
  // The gang's round warns the members. `warned` lets this node withdraw that warning if they stay.
  const warned = record.warned ?? (noticeSeconds > 0 ? { at: 0, pods: [] } : undefined);
  return wait(
    { ...blocker, forGang: shown.key },
    {
      pollMs: EVICTION_POLL,
      until: now < evictAt ? evictAt : undefined,
      effect: warning?.effect ?? {
        kind: 'evict-gangs',
        pods: gangs.flatMap(({ members }) => members.slice(0, 1)),
        protections: { protectJobs, noticeSeconds, maxHoldSeconds, gangs: true },
        drains: plan.drains.map(({ policy, key }) => ({ policy, key })),
      },
      set: { drain: { ...record, warned, readyGangs: gangs.map(({ key }) => key).sort() } },
    },
  );
}

/** A request that can wait evicts all of the node's pods, or none. */
function judgeNormalDrain(drain: PodsToDrain, record: DrainRecord, context: PhaseContext): EvictionVerdict {
  const { plan, workloads } = context;
  const pods = staying(drain.pods);
  const inGangs = gangsToEvict(pods, context).flatMap(({ members }) => members);
  const outsideGangs = pods.filter((pod) => !inGangs.includes(pod));
  const job = plan.protectJobs && !record.overdue ? jobBlocker(outsideGangs, inGangs, context) : undefined;
  if (job) return { evict: [], obstacle: waitForJob(job, drain, context) };

  const [unselected] = staying(drain.unselected);
  const protectedBy: Blocker | undefined = unselected
    ? {
        code: 'pod-protected',
        detail: `pod ${namePods([unselected])} holds a GPU, but drain.podSelector or its drain-skip label spares it`,
      }
    : whyProtected(drain.pods, drain);
  if (protectedBy) return { evict: [], protectedBy };

  const isUnread = !workloads && (inGangs.length > 0 || (plan.protectJobs && pods.some(jobKey)));
  const obstacle = isUnread
    ? readingJobs()
    : (waitForDoNotDisrupt(pods, record, context) ?? waitForWarningAndGangs(pods, record, context));
  return { evict: obstacle ? [] : pods, obstacle };
}

/** Which pods are protected depends on the request's urgency, not on its source. */
export const judgeEvictions = (drain: PodsToDrain, record: DrainRecord, context: PhaseContext): EvictionVerdict =>
  mustEvictNow(context) ? judgeUrgentDrain(drain, context) : judgeNormalDrain(drain, record, context);
