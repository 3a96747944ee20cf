// Which pods a source's requests will evict, going by where the pods are now, and what that would do to their Jobs.

import type { Blocker, BlockerCode } from '../../model/blocker.ts';
import { sortBy } from '../../model/collections.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { isPastDrain } from '../../model/operation.ts';
import {
  deadlineOf,
  isBinding,
  isSameSource,
  REPAIR,
  type RequestSource,
  rolloutSource,
  type StoredRequest,
} from '../../model/request.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { type BudgetNode, isCounted, isUrgent } from '../admission/budget-nodes.ts';
import { type JobAtRisk, judgeJobs } from '../admission/jobs-at-risk.ts';
import { buildQueue, type NodeQueue } from '../admission/queue.ts';
import { repairLimits } from '../admission/repair-budget.ts';
import { rolloutLimits } from '../admission/rollout-decision.ts';
import { budgetNodesOf } from '../admission/slots.ts';
import { derived, type NodesView, stateOf } from '../fleet-view.ts';
import { podsToDrain, staying, whyProtected } from '../operation/drain.ts';
import { type Plan, planOf } from '../operation/request.ts';
import { rolloutRequest } from '../requests/rollout.ts';
import { requestsOf } from '../requests/sources.ts';
import { workOf } from '../requests/work.ts';
import { type Rollout, rolloutsIn } from '../rollouts/setup.ts';
import { jobKey, workloadKeyOf } from '../workloads/names.ts';

/** `waits` for the Job to end; `waits-then-fails` it at a binding deadline; `fails` it at once. */
export type JobOutcome = 'waits' | 'waits-then-fails' | 'fails';

export interface Risk {
  outcome: JobOutcome;
  /** What takes the Job's protection away. */
  because?: 'protect-jobs-off' | 'urgent-fault' | 'deadline' | 'wait-for-completion';
  reason: string;
}

/** A pod that must leave its node. */
export interface PlannedEviction {
  pod: StoredPod;
  node: BudgetNode;
  request: StoredRequest;
  /** The node is being emptied now. */
  begun: boolean;
  /** When the drain begins at the latest, if the request lets jobs finish until a deadline. */
  drainsAt?: Instant;
  /** Why the pod is not evicted: the policy protects it, or its Job is waited for. */
  obstacle?: Blocker;
}

export interface SourcePreview {
  source: RequestSource;
  /** False if no node is to be emptied now. A rollout's evictions are then those that its next run would bring. */
  underWay: boolean;
  queue: NodeQueue;
  evictions: PlannedEviction[];
  /** The Jobs of those pods, whether or not the policy protects them. */
  jobs: JobAtRisk[];
  /** By workload, if the evictions would fail one of its Jobs for good. */
  risks: Map<string, Risk>;
}

/** A node that has yet to be emptied, with the plan for that. */
type ToEmpty = BudgetNode & { request: StoredRequest; plan: Plan };

/** A person has let the node off the rollout, or the action could not be done to it. */
export const isLeftAlone = (code: BlockerCode | undefined): boolean => code === 'released' || code === 'misconfigured';

const nodesIn = derived(({ snapshot }: NodesView) => new Map(snapshot.Node.map((node) => [node.name, node])));

function isYetToEmpty({ request, operation, upgrade }: BudgetNode): boolean {
  if (!request || upgrade?.off) return false;
  if (operation) return !isPastDrain(operation) && operation.blocker?.code !== 'no-record';
  return !isLeftAlone(request.blocker?.code);
}

/** With `nextRun`, the plan is that of the rollout's next run, whether or not the node is out of date now. */
function withPlan(
  budgetNode: BudgetNode,
  source: RequestSource,
  nextRun: Rollout | undefined,
  view: NodesView,
  now: Instant,
): BudgetNode | ToEmpty {
  const { row } = budgetNode;
  const node = nodesIn(view).get(row.name);
  if (!node || !(nextRun || isYetToEmpty(budgetNode))) return budgetNode;
  const state = stateOf(node, view);
  const live = nextRun
    ? rolloutRequest(
        nextRun,
        row,
        { ...budgetNode.upgrade, upToDate: false, requested: true, since: now, reason: '' },
        { state, view, now },
      )
    : requestsOf(row, { state, view, now }).find((each) => isSameSource(each.source, source));
  const plan = live && planOf(live);
  if (!plan || (source.kind === 'repair' && (plan.stop || plan.satisfied))) return budgetNode;
  const stored = nextRun ? undefined : budgetNode.request;
  const work = workOf({ ...plan, protectJobs: true }, state, view.controls.policy.accelerators, stored?.work, now);
  const request = { ticket: 0, since: now, source, urgency: live.urgency, ...stored, work };
  return nextRun
    ? { row, request, plan, upgrade: budgetNode.upgrade, holdsSlot: false, unready: false }
    : { ...budgetNode, request, plan };
}

function jobOutcomeOn({ plan, request }: ToEmpty, { key, gang }: JobAtRisk): Omit<Risk, 'reason'> {
  const holdsFaultyGpu = plan.gpuPods.some((pod) => jobKey(pod) === key && plan.holdsFaultyGpu?.(pod));
  if (!plan.protectJobs) return { outcome: 'fails', because: 'protect-jobs-off' };
  if (request.urgency.kind === 'now' && (gang || holdsFaultyGpu)) return { outcome: 'fails', because: 'urgent-fault' };
  if (isBinding(request.urgency)) return { outcome: 'waits-then-fails', because: 'deadline' };
  if (plan.waitForCompletion?.timeoutSeconds) return { outcome: 'waits-then-fails', because: 'wait-for-completion' };
  return { outcome: 'waits' };
}

function risksOf(jobs: JobAtRisk[]): Map<string, Risk> {
  const worstLast: JobOutcome[] = ['waits', 'waits-then-fails', 'fails'];
  const risks = jobs.flatMap((job) => {
    const { workload, fatal: reason } = job;
    return reason
      ? (job.nodes as ToEmpty[]).map((node) => [workload, { ...jobOutcomeOn(node, job), reason }] as const)
      : [];
  });
  return new Map(sortBy(risks, ([, { outcome }]) => [worstLast.indexOf(outcome)]));
}

function evictionsFrom(node: ToEmpty, queue: NodeQueue, risks: Map<string, Risk>): PlannedEviction[] {
  const { plan, request, operation } = node;
  const drain = podsToDrain(plan, operation?.drain);
  if (!drain) return [];
  const begun = operation?.phase.kind === 'draining';
  const deadline = begun ? undefined : (queue.emptyBy.get(node) ?? deadlineOf(request));
  const patientUntil = plan.awaited.length > 0 ? request.patientUntil : undefined;
  const drainsAt = deadline === undefined ? patientUntil : deadline - seconds(drain.policy.timeoutSeconds);
  return staying(drain.pods).map((pod) => {
    const workload = workloadKeyOf(pod);
    const risk = risks.get(workload);
    const spared = risk?.outcome === 'waits' && ({ code: 'job-would-fail', workload, detail: risk.reason } as const);
    return { pod, node, request, begun, drainsAt, obstacle: spared || whyProtected([pod], drain) };
  });
}

/** Of a rollout, or with none given of the repairs. */
function previewSource(view: NodesView, now: Instant, rollout?: Rollout): SourcePreview {
  const source = rollout ? rolloutSource(rollout.name) : REPAIR;
  const stored = rollout && view.rolloutRecords.find(({ name }) => name === rollout.name);
  const all = budgetNodesOf(source, view.rows, (rollout ? stored : view.repairRecord)?.slots).filter(
    (each) => !rollout || isCounted(each),
  );
  const underWay = !rollout?.off && all.some(isYetToEmpty);
  const budgetNodes = all.map((budgetNode) => withPlan(budgetNode, source, underWay ? undefined : rollout, view, now));
  const toEmpty = budgetNodes.filter((budgetNode) => 'plan' in budgetNode);
  const limits = rollout
    ? rolloutLimits(rollout.policy, budgetNodes)
    : repairLimits(view.controls.policy.repair, view.rows, budgetNodes);
  const queue = buildQueue(budgetNodes, limits, view.snapshot.PodDisruptionBudget);
  const jobs = judgeJobs(toEmpty, queue.gangParts);

  // A view of one node lacks the Job's other pods, so the last count and the node's last step know more.
  const risks = risksOf(jobs);
  const isWaitedFor = toEmpty.some((node) => !isUrgent(node) && !node.plan.waitForCompletion?.timeoutSeconds);
  for (const { workload, reason } of (isWaitedFor && stored?.status?.protectedJobs) || [])
    risks.set(workload, { outcome: 'waits', reason });
  for (const blocker of toEmpty.map(({ operation }) => operation?.blocker)) {
    if (blocker?.code === 'job-would-fail' && blocker.until === undefined && !risks.has(blocker.workload))
      risks.set(blocker.workload, { outcome: 'waits', reason: blocker.detail });
  }
  const evictions = toEmpty.flatMap((node) => evictionsFrom(node, queue, risks));
  return { source, underWay, queue, jobs, risks, evictions };
}

export const previewSources = (view: NodesView, now: Instant) => ({
  repair: previewSource(view, now),
  rollouts: rolloutsIn(view).map((rollout) => previewSource(view, now, rollout)),
});

/** The evictions that are to come, without those of a rollout's next run. */
export const evictionsIn = ({ repair, rollouts }: ReturnType<typeof previewSources>): PlannedEviction[] =>
  [repair, ...rollouts].flatMap(({ underWay, evictions }) => (underWay ? evictions : []));
