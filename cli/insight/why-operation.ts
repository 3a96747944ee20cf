// Where a node stands with its repair and its rollouts, and what those mean for its pods.
import { freezeOf, gateOf } from '../../shared/engine/disruption/gate.ts';
import { repairPolicyFor, seriousFaults } from '../../shared/engine/health/faults.ts';
import type { PlannedEviction } from '../../shared/engine/preview/evictions.ts';
import { listNodeStatuses, type NodeStatus } from '../../shared/engine/preview/node-status.ts';
import { describeBlocker } from '../../shared/model/blocker.ts';
import { describeSignature, pauseOf } from '../../shared/model/controls.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { type NodeRow, requestOf } from '../../shared/model/node-row.ts';
import { isSameSource, isSubjectToBreaker, REPAIR, type RequestSource } from '../../shared/model/request.ts';
import { isHeldState, isQueuedState } from '../../shared/model/states.ts';
import { formatDuration, formatTime, relative, seconds } from '../../shared/model/time.ts';
import { closedGate } from './gate.ts';
import { indexOf, type Scene } from './scene.ts';

/** A rollout that has left the policy is not in the picture of a dump. */
export function standingIn(source: RequestSource, row: NodeRow, scene: Scene): NodeStatus | undefined {
  const known = indexOf(scene).statuses.get(row.name);
  return known?.find((each) => isSameSource(each.source, source))?.status ?? listNodeStatuses(source, [row])[0];
}

/** Why a fault that calls for a remedy has no repair. */
export function whyUnrepaired(row: NodeRow, scene: Scene): string | undefined {
  const faults = seriousFaults(row);
  const { policy } = scene.controls;
  const node = indexOf(scene).nodes.get(row.name);
  if (faults.length === 0 && !row.operation && row.health?.faults.some(({ source }) => source === 'kubelet'))
    return 'the node is not Ready, and repair.codes gives NotReady no remedy';
  if (faults.length === 0 || requestOf(row, REPAIR) || !node) return undefined;
  if (!policy.repair) return 'the policy has no repair block';
  if (!repairPolicyFor(policy, node))
    return `the node does not match repair.nodeSelector, ${policy.repair.nodeSelector}`;
  if (faults.some(({ countedFrom, unread }) => countedFrom !== undefined && unread))
    return 'the fault is not confirmed while the alerts cannot be read';
  const waiting = faults.find(({ countedFrom }) => countedFrom !== undefined);
  if (waiting) {
    const wait = seconds(waiting.afterSeconds ?? policy.repair.afterSeconds);
    return `the fault is confirmed only once it has stood for ${formatDuration(wait)}`;
  }
  if (faults.every(({ carried, withdrawn }) => carried || withdrawn))
    return `the fault is from before the last reboot, or before repair was enforced; use "drover repair ${row.name}" or "drover release ${row.name}"`;
  return 'no fault is confirmed while a rollout restarts it';
}

/** The switches and limits that keep a node from going on. */
export function holdsOn(source: RequestSource, row: NodeRow, { state }: NodeStatus, scene: Scene): string[] {
  const { controls, rollouts, now } = scene;
  const request = requestOf(row, source);
  const isQueued = isQueuedState(state);
  const isTripped = isQueued && request && isSubjectToBreaker(request) && gateOf(controls, now) === 'tripped';
  const rollout = source.kind === 'rollout' ? source.name : undefined;
  const { limit, blocker } = rollouts.find(({ name }) => name === rollout) ?? {};
  // That limit names the jobs of one node, and holds no other.
  const isWaitingForJobs = blocker === 'jobs-finishing';
  const pause = rollout && pauseOf(controls.pauses, rollout);
  return [
    (isTripped || freezeOf(controls, now)) && closedGate(scene),
    pause && `paused ${describeSignature(pause)}`,
    isQueued && !isWaitingForJobs && limit,
    row.trouble && `its last step failed: ${row.trouble.message}`,
  ].filter((each): each is string => !!each);
}

/** Whether the pod's node has a slot, or would get one now. */
export function hasSlot({ node, request }: PlannedEviction, { repairs }: Scene): boolean {
  return node.holdsSlot || (request.source.kind === 'repair' && !!repairs?.admit.includes(node.row.name));
}

const nameSource = ({ kind, name }: RequestSource): string =>
  kind === 'repair' ? 'the repair of its node' : `the rollout ${name}`;

export function explainEviction(eviction: PlannedEviction, scene: Scene) {
  const { pod, node, request, begun, drainsAt, obstacle } = eviction;
  const { source } = request;
  const { now } = scene;
  if (obstacle?.code === 'job-would-fail')
    return {
      outcome: 'stays' as const,
      summary: `stays where it is: ${nameSource(source)} is ${describeBlocker(obstacle)}`,
    };

  const later = drainsAt !== undefined && drainsAt > now ? drainsAt : undefined;
  let when = '';
  // A rollout's node may still have to wait for a slot then.
  const atOrAfter = source.kind === 'repair' ? 'at' : 'after';
  if (later !== undefined)
    when = ` ${atOrAfter} ${formatTime(later)} (${relative(later, now)}), unless it finishes first`;
  else if (source.kind === 'rollout')
    when = node.holdsSlot ? ', unless it finishes first' : ", when its node's turn comes";
  const cause = `${source.kind === 'repair' ? 'for' : 'by'} ${nameSource(source)}`;

  const standing = standingIn(source, node.row, scene);
  const { state = '', reason, blocker, blockedEviction: refusal } = standing ?? {};
  const isWaiting = source.kind === 'repair' && (isHeldState(state) || (!request.blocker && !hasSlot(eviction, scene)));
  const own = obstacle ? describeBlocker(obstacle) : refusal?.pod === keyOf(pod) ? refusal.by : undefined;
  const isSaid = isWaiting && (obstacle ? obstacle.code === blocker : blocker === 'timed-out');
  return {
    outcome: 'evicted' as const,
    at: later === undefined ? undefined : formatTime(later),
    summary: begun ? `is being evicted ${cause}` : `is due for eviction ${cause}${when}`,
    blockedBy: [
      ...(standing ? holdsOn(source, node.row, standing, scene) : []),
      ...(isWaiting ? [`the repair is ${state}: ${reason}`] : []),
      ...(own && !isSaid ? [own] : []),
    ],
    actors: ['Drover asks the Eviction API, so PodDisruptionBudgets hold'],
  };
}
