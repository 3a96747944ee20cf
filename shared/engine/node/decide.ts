// All that Drover decides of one node, except whether to admit its requests.

import { entryOf, sameData, unique } from '../../model/collections.ts';
import { causeOfRepair } from '../../model/lost-time.ts';
import { instanceNamesOf, type NodeRow, operationOf, requestOf, summaryOf, withRequest } from '../../model/node-row.ts';
import type { KubeEvent, Notice } from '../../model/notices.ts';
import type { Node } from '../../model/objects/node.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { CORDON_ANNOTATION } from '../../model/operation.ts';
import { isSameSource, isStartable, REPAIR, type RequestSource, rolloutSource } from '../../model/request.ts';
import { idleState, labelValueOf, stateName } from '../../model/states.ts';
import { earliest, type Instant, minutes } from '../../model/time.ts';
import { NVIDIA_KEYS, ONCE_ANNOTATION } from '../../model/upgrade.ts';
import type { DisruptionCause } from '../disruption/disruption.ts';
import { disruptionOf, warningEventOf } from '../disruption/disruption.ts';
import { freezeOf } from '../disruption/gate.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import { decideHealth } from '../health/faults.ts';
import { isOwnPod } from '../kube/pods.ts';
import { rivalOf } from '../leadership.ts';
import { successorOperation } from '../operation/lifecycle.ts';
import { type NodePatch, nodePatch, type SourceMarks } from '../operation/node-patch.ts';
import { nodeEvent, transitionNotice, withMachine } from '../operation/notices.ts';
import { quarantineMarks } from '../operation/owners.ts';
import { type NodeInputs, planOf } from '../operation/request.ts';
import type { Effect } from '../operation/step.ts';
import { withdrawWarning } from '../operation/warnings.ts';
import { isRestarting } from '../rollouts/status.ts';
import { adoptMarks, labelledRollouts } from './adoption.ts';
import { awaitRegistration, noticesForDeletedNode } from './gone.ts';
import { gpusInUse, usageNotices } from './gpus-in-use.ts';
import { isFrozen, type Served, serveRequests } from './serve.ts';
import { decideVacancy, replacingRollout } from './vacancy.ts';

/** No event tells of a pod that a disruption budget has come to cover, or has ceased to. */
const PDB_COVERAGE_POLL = minutes(5);

export type OperationEffect = Effect & { cause: DisruptionCause & { kind: 'operation' } };

export interface NodeDecision {
  /** Absent when the node has no accelerators and no rollout concerns it. */
  row?: NodeRow;
  notices: Notice[];
  /** Kubernetes Events for the node and its pods. Empty while Drover may not write to the cluster. */
  events?: KubeEvent[];
  /** The patch comes before any effect. */
  patch?: NodePatch;
  effect?: OperationEffect;
  recheckAt?: Instant;
}

/** The row with what the node alone says. A node of the same name but another UID starts afresh. */
export function rowFor(stored: NodeRow | undefined, node: Node, foreignCordon = false): NodeRow {
  const known = stored?.uid === node.uid ? stored : undefined;
  const lifted = node.unschedulable && !foreignCordon ? undefined : node.annotations[CORDON_ANNOTATION];
  return {
    ...(known ?? { name: node.name, uid: node.uid, upgrades: {}, requests: [] }),
    summary: summaryOf(node),
    instance: instanceNamesOf(node),
    liftedCordon: lifted || known?.liftedCordon,
    leftoverMarks: node.unschedulable ? known?.leftoverMarks : quarantineMarks(node),
  };
}

function marksOf(source: RequestSource, { row, requests }: Served, view: RolloutsView, now: Instant): SourceMarks {
  const operation = operationOf(row, source);
  const status = source.kind === 'rollout' ? entryOf(row.upgrades, source.name) : undefined;
  const label = operation ? labelValueOf(operation) : idleState(status);
  const isStarting = !operation || operation.phase.kind === 'cordoning';
  const once =
    status?.upToDate && view.controls.policy.rollouts.find(({ name }) => name === source.name)?.nodes?.until.once;
  return {
    source,
    frozen: isFrozen(source, { view, now }),
    label: status?.off ? undefined : label,
    steers: !operation && requests.some((request) => isSameSource(request.source, source) && request.steers),
    annotations: {
      ...(status?.requested && isStarting && { [NVIDIA_KEYS.requested]: null }),
      ...(once && { [ONCE_ANNOTATION + source.name]: once }),
    },
  };
}

function patchFor(served: Served, node: Node, view: RolloutsView, now: Instant): NodePatch | undefined {
  if (freezeOf(view.controls, now)) return undefined;
  const { row } = served;
  const rollouts = unique([...Object.keys(row.upgrades), ...labelledRollouts(node)]).map(rolloutSource);
  const marks = [REPAIR, ...rollouts].map((source) => marksOf(source, served, view, now));
  return nodePatch(row, node, marks, now);
}

/** Once the node is no longer being drained, withdraws the warnings of the pods that are still there. */
function withWarningsWithdrawn(served: Served, before: NodeRow, inputs: NodeInputs): Served {
  const { row } = served;
  if (!row.warnedPods && !before.operation?.drain.warned) return served;
  const { phase, source } = row.operation ?? {};
  const keepsWarning = phase?.kind === 'waiting' || phase?.kind === 'draining' || isFrozen(source ?? REPAIR, inputs);
  const effect = keepsWarning ? undefined : withdrawWarning(inputs.state.pods);
  const operation =
    row.operation && !keepsWarning
      ? { ...row.operation, drain: { ...row.operation.drain, warned: undefined } }
      : row.operation;
  const warnedPods = keepsWarning || !!effect || undefined;
  return { ...served, row: { ...row, operation, warnedPods }, effect: served.effect ?? effect };
}

/** Gives each pod that a rollout lets finish one Event, with the time that it has. */
function tellAwaitedPods({ row, requests }: Served, inputs: NodeInputs): { row: NodeRow; events: KubeEvent[] } {
  const events: KubeEvent[] = [];
  let next = row;
  for (const request of requests) {
    const { source, purpose, patientUntil } = request;
    const stored = requestOf(row, source);
    if (!patientUntil || !stored || !isStartable(stored) || isFrozen(source, inputs)) continue;
    const pods = planOf(request)?.awaited ?? [];
    const cause = { kind: 'operation', operation: source, purpose } as const;
    for (const pod of pods.filter(({ uid }) => !stored.told?.includes(uid)))
      events.push(warningEventOf(disruptionOf(pod, 'evict', cause), patientUntil, 'after'));
    next = withRequest(next, source, { told: pods.map(({ uid }) => uid).sort() });
  }
  return { row: next, events };
}

/** Deletes a pod of Drover's that no operation knows of, as when a repair has taken the node from a rollout. */
function deleteStrayPod({ operation }: NodeRow, inputs: NodeInputs): Effect | undefined {
  const known = [operation?.testPod?.name, operation?.machine.remediation?.name];
  const stray = inputs.state.pods.find((pod) => isOwnPod(pod) && !pod.terminating && !known.includes(pod.name));
  if (!stray || isFrozen(REPAIR, inputs)) return undefined;
  return {
    kind: 'delete-object',
    object: { apiVersion: 'v1', kind: 'Pod', namespace: stray.namespace, name: stray.name },
  };
}

/** A Node that takes the name of one that a rollout is replacing is its successor, and has its slot. */
function rowOfSuccessor(
  stored: NodeRow | undefined,
  node: Node,
  view: RolloutsView,
  now: Instant,
): NodeRow | undefined {
  const rollout = stored && stored.uid !== node.uid ? replacingRollout(stored, view) : undefined;
  if (!stored || !rollout) return undefined;
  const operation = successorOperation(rolloutSource(rollout.name), rollout.target, now);
  // It counts as first seen when its predecessor was, so that it fills no second vacancy.
  const status = { since: now, reason: '', machine: entryOf(stored.upgrades, rollout.name)?.machine };
  return { ...rowFor(undefined, node), upgrades: { [rollout.name]: status }, operation };
}

/** An adopted repair is held, and a person must be told. */
function adoptionNotices(known: NodeRow, adopted: NodeRow): Served['notices'] {
  const operation = known.operation ? undefined : operationOf(adopted, REPAIR);
  if (!operation) return [];
  const { reason, blocker } = operation;
  return [{ source: REPAIR, notice: transitionNotice(adopted, REPAIR, { to: stateName(operation), reason, blocker }) }];
}

function causeOf({ row, requests }: Served): OperationEffect['cause'] {
  const source = row.operation?.source ?? REPAIR;
  const { purpose = '', faults } = requests.find((each) => isSameSource(each.source, source)) ?? {};
  return {
    kind: 'operation',
    operation: source,
    purpose,
    requested: causeOfRepair(faults?.codes) === 'request' || undefined,
  };
}

/** `state` is absent if the node is gone. */
export function decideNode(
  stored: NodeRow | undefined,
  state: (NodeState & { foreignCordon?: boolean }) | undefined,
  view: RolloutsView,
  now: Instant,
): NodeDecision {
  const registering = stored && !state && awaitRegistration(stored, now);
  if (registering) return { ...registering, notices: [] };
  const vacancy = stored && !state && decideVacancy(stored, view, now);
  if (vacancy) return vacancy;
  const ended = stored && stored.uid !== state?.node.uid ? noticesForDeletedNode(stored, state?.node, now) : [];
  if (!state) return { notices: ended };

  const { node } = state;
  const inputs = { state, view, now };
  const { policy, leadership } = view.controls;
  const known = rowOfSuccessor(stored, node, view, now) ?? rowFor(stored, node, state.foreignCordon);
  const adopted = adoptMarks(known, state, view, now);
  // On standby, do not mark faults for repair: the other Drover may repair or release them meanwhile.
  const ownPolicy = rivalOf(leadership, now) ? { ...policy, mode: 'observe' as const } : policy;
  const { health, notices: faultNotices, confirmsAt } = decideHealth(adopted, state, ownPolicy, now);
  const served = withWarningsWithdrawn(serveRequests({ ...adopted, health }, inputs), known, inputs);

  const { operation, requests } = served.row;
  const dueAt = requests.map(({ blocker, patientUntil }) =>
    blocker?.code === 'not-due' ? blocker.until : patientUntil,
  );
  const told = tellAwaitedPods(served, inputs);
  const effect = deleteStrayPod(served.row, inputs) ?? served.effect;
  const row: NodeRow = {
    ...told.row,
    driverRestarting: isRestarting(served.row, state, view) || undefined,
    inUse: gpusInUse(served.row, state, policy.accelerators, now),
    reviewAt: earliest([confirmsAt, ...dueAt]),
  };
  const nodeNotices = [...adoptionNotices(known, adopted), ...served.notices];
  const notices = nodeNotices.map(({ notice }) => withMachine(notice, row));
  const nodeEvents = nodeNotices.flatMap(({ source, notice }) =>
    isFrozen(source, inputs) ? [] : nodeEvent(row, source, notice, now),
  );
  const polls = !operation && requests.some(({ work, blocker }) => work?.budgets && !blocker);
  return {
    row: health || operation || Object.keys(row.upgrades).length > 0 ? row : undefined,
    notices: [
      ...ended,
      ...faultNotices.map((notice) => withMachine(notice, row)),
      ...usageNotices(known, row.inUse, now),
      ...notices,
    ],
    events: [...nodeEvents, ...told.events],
    patch: patchFor({ ...served, row }, node, view, now),
    effect: effect && { ...effect, cause: causeOf(served) },
    recheckAt: earliest([row.reviewAt, ...served.recheckAt, polls ? now + PDB_COVERAGE_POLL : undefined]),
  };
}

/** Whether a decision from fresh reads still calls for an effect, and on this pod. */
export function confirms({ effect: again, notices }: NodeDecision, effect: OperationEffect, pod?: StoredPod): boolean {
  // The effect's own evictions change which GPUs are in use.
  const hasMoved = notices.some(({ type }) => type !== 'GpusUsed');
  if (hasMoved || again?.kind !== effect.kind || !sameData(again.cause, effect.cause)) return false;
  return !pod || ('pods' in again && again.pods.some(({ uid }) => uid === pod.uid));
}
