// All that Drover decides of one node, except whether to admit its requests: its row, its notices, its patch and its effect.

import { sameData } from '../../model/collections.ts';
import { causeOfRepair } from '../../model/lost-time.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { KubeEvent, Notice } from '../../model/notices.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { isSameSource, REPAIR } from '../../model/request.ts';
import { earliest, type Instant, minutes } from '../../model/time.ts';
import type { DisruptionCause } from '../disruption/disruption.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import { decideHealth } from '../health/faults.ts';
import { isOwnPod } from '../kube/pods.ts';
import { rivalOf } from '../leadership.ts';
import type { NodePatch } from '../operation/node-patch.ts';
import { nodeEvent, withMachine } from '../operation/notices.ts';
import type { NodeInputs } from '../operation/request.ts';
import type { Effect } from '../operation/step.ts';
import { isRestarting } from '../rollouts/status.ts';
import { adoptionNotices, adoptMarks } from './adoption.ts';
import { awaitRegistration, noticesForDeletedNode } from './gone.ts';
import { gpusInUse, usageNotices } from './gpus-in-use.ts';
import { patchFor } from './marks.ts';
import { warnAwaitedPods, withWarningsWithdrawn } from './pod-warnings.ts';
import { rowFor } from './row.ts';
import { isFrozen, type Served, serveRequests } from './serve.ts';
import { decideVacancy, rowOfSuccessor } from './vacancy.ts';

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
  const warned = warnAwaitedPods(served, inputs);
  const effect = deleteStrayPod(served.row, inputs) ?? served.effect;
  const row: NodeRow = {
    ...warned.row,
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
    events: [...nodeEvents, ...warned.events],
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
  // By now the test may be on its next try, whose pod has another name.
  if (effect.kind === 'create-test-pod') return sameData(again, effect);
  return !pod || ('pods' in again && again.pods.some(({ uid }) => uid === pod.uid));
}
