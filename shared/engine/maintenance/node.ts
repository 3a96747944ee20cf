// All that operations have to do with one node, except to admit it.

import { sameData } from '../../model/collections.ts';
import { causeOfRepair } from '../../model/lost-time.ts';
import { activeOperation, type NodeRow, type NodeSummary } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { CORDON_ANNOTATION } from '../../model/operation.ts';
import { isUnderRepair, type NodeRepair } from '../../model/repair.ts';
import { type Instant, minutes } from '../../model/time.ts';
import type { DisruptionCause } from '../disruption/disruption.ts';
import { freezeOf } from '../disruption/gate.ts';
import type { FleetView, NodeState } from '../fleet-view.ts';
import { decideHealth, seriousFaults } from '../health/faults.ts';
import { countOf } from '../health/inventory.ts';
import { faultNotices } from '../health/notices.ts';
import { SHORTFALL } from '../health/sources/device-plugin.ts';
import { rivalOf } from '../leadership.ts';
import { wasTried } from '../repair/memory.ts';
import { decideRepair } from '../repair/node.ts';
import { endNotice } from '../repair/notices.ts';
import { barOf } from '../rollout/facts.ts';
import { decideUpgrades } from '../rollout/node.ts';
import { gpusInUse, usageNotices } from '../workloads/gpus-in-use.ts';
import { type NodePatch, nodePatch } from './node-patch.ts';
import type { Announcement, OperationDecision, OperationKind } from './operation.ts';
import { quarantineMarks } from './owners.ts';
import { type Action, podsOf } from './step.ts';

const KINDS: OperationKind[] = [decideRepair, decideUpgrades];

export type OperationAction = Action & { cause: DisruptionCause & { kind: 'operation' } };

export interface NodeDecision {
  /** Absent when the node has no accelerators and no operation concerns it. */
  row?: NodeRow;
  announcements: Announcement[];
  /** It comes before any action. */
  patch?: NodePatch;
  action?: OperationAction;
  recheckAt?: Instant;
}

export const summaryOf = (node: Node, row: Partial<NodeRow>): NodeSummary => ({
  cordoned: node.unschedulable,
  notReady: node.notReady,
  barred: barOf(node, row),
});

/** The row with what the node alone says. A node of the same name but another UID starts afresh. */
export function rowFor(stored: NodeRow | undefined, node: Node, foreignCordon = false): NodeRow {
  const known: Omit<NodeRow, 'summary'> =
    stored?.uid === node.uid ? stored : { name: node.name, uid: node.uid, rollouts: {} };
  const lifted = node.unschedulable && !foreignCordon ? undefined : node.annotations[CORDON_ANNOTATION];
  const row = {
    ...known,
    liftedCordon: lifted || known.liftedCordon,
    leftoverMarks: node.unschedulable ? known.leftoverMarks : quarantineMarks(node),
  };
  return { ...row, summary: summaryOf(node, row) };
}

/** How long the repair of a running machine waits for its deleted Node to register again. */
const REGISTRATION_WAIT = minutes(5);

/** The row of a deleted Node, for as long as it is unknown whether its machine has been replaced. */
function awaitRegistration(row: NodeRow, now: Instant): NodeDecision | undefined {
  const { repair, summary, deletedAt = now } = row;
  const replaced = summary.notReady || (repair?.attempt?.remedy === 'replace' && wasTried(repair.attempt));
  const recheckAt = deletedAt + REGISTRATION_WAIT;
  if (!isUnderRepair(repair) || replaced || now >= recheckAt) return undefined;
  const reason = 'its Node is deleted; waiting to see whether the machine registers again';
  return { row: { ...row, deletedAt, repair: { ...repair, reason } }, announcements: [], recheckAt };
}

/** What ends with a node. `successor` is the Node that has its name now. */
function farewell(row: NodeRow, successor: Node | undefined, now: Instant): Announcement[] {
  const { health, repair } = row;
  const notices = health ? faultNotices(row, health.faults, { ...health, faults: [] }, 'gone') : [];
  if (isUnderRepair(repair)) {
    const sameBoot = !!successor?.bootID && successor.bootID === health?.bootID;
    const ended: NodeRepair = sameBoot
      ? { ...repair, outcome: 'cancelled', reason: 'its Node was created again on the same boot' }
      : { ...repair, outcome: 'replaced' };
    notices.push(endNotice({ ...row, summary: { ...row.summary, cordoned: false }, repair: ended }, now));
  }
  const { ref, operation } = activeOperation(row) ?? {};
  if (ref?.kind === 'rollout') {
    const [rollout, reason] = [ref.name, 'the node is gone'];
    const detail = { node: row.name, uid: row.uid, from: operation?.state, reason, rollout };
    const about = { object: `node/${row.name}`, related: [`rollout/${rollout}`] };
    notices.push({ type: 'NodeUpgradeChanged', ...about, message: `${rollout}: ${reason}`, detail });
  }
  return [...notices, ...usageNotices(row, undefined, now)].map((notice) => ({ notice }));
}

/** What an operation costs is summed from its notices, when the node may be long gone. */
function withAccelerators({ notice, event }: Announcement, { health, inUse }: NodeRow): Announcement {
  if (!notice?.detail || !health) return { notice, event };
  const gpus = { accelerators: countOf(health.inventory), acceleratorsInUse: inUse?.gpus ?? 0 };
  return { notice: { ...notice, detail: { ...gpus, ...notice.detail } }, event };
}

const earliest = (times: (Instant | undefined)[]) =>
  times.reduce((first, time) => (time === undefined ? first : Math.min(time, first ?? time)), undefined);

/** `state` is absent if the node is gone. */
export function decideNode(
  stored: NodeRow | undefined,
  state: (NodeState & { foreignCordon?: boolean }) | undefined,
  view: FleetView,
  now: Instant,
): NodeDecision {
  const ended = stored && stored.uid !== state?.node.uid ? farewell(stored, state?.node, now) : [];
  if (!state) return (stored && awaitRegistration(stored, now)) ?? { announcements: ended };
  let row = rowFor(stored, state.node, state.foreignCordon);
  // What another Drover repairs or releases meanwhile, this one must not come to owe.
  const { policy } = view.controls;
  const mode = rivalOf(view.controls.leadership, now) ? 'observe' : policy.mode;
  const { health, notices, confirmsAt } = decideHealth(
    row,
    state,
    mode === policy.mode ? policy : { ...policy, mode },
    now,
  );
  row = { ...row, health };
  const all: OperationDecision[] = [];
  for (const decide of KINDS) {
    const decided = decide(row, state, view, now);
    row = decided.row;
    all.push(...decided.decisions);
  }
  const inUse = gpusInUse(row, state, policy.accelerators, now);
  const used = usageNotices(row, inUse, now);
  row = { ...row, inUse };
  const acting = all.find(({ action }) => action);
  const requested = (acting?.ref.kind === 'repair' && causeOfRepair(row.repair?.codes) === 'request') || undefined;
  const reviewAt = earliest([confirmsAt, row.repair?.state === 'pending' ? row.repair.deadline : undefined]);
  return {
    row: health || Object.keys(row.rollouts).length > 0 ? { ...row, reviewAt } : undefined,
    announcements: [
      ...ended,
      ...[...notices, ...used].map((notice) => ({ notice })),
      ...all.flatMap(({ announcements }) => announcements.map((each) => withAccelerators(each, row))),
    ],
    patch: freezeOf(view.controls, now) ? undefined : nodePatch(row, state.node, all, now),
    action: acting?.action && {
      ...acting.action,
      cause: { kind: 'operation', operation: acting.ref, purpose: acting.purpose, requested },
    },
    recheckAt: earliest([reviewAt, ...all.map(({ recheckAt }) => recheckAt)]),
  };
}

/** Whether a decision from fresh reads still calls for an action, and on this pod. */
export function confirms(
  { action: again, announcements }: NodeDecision,
  action: OperationAction,
  pod?: StoredPod,
): boolean {
  // The action's own evictions change which GPUs are in use.
  const hasMoved = announcements.some(({ notice }) => notice?.type !== 'GpusUsed');
  if (hasMoved || again?.kind !== action.kind || !sameData(again.cause, action.cause)) return false;
  return !pod || podsOf(again).some(({ uid }) => uid === pod.uid);
}

/**
 * What the projection calls for: the row with its summary up to date and, once it is, whether the node needs a step.
 * States change only in that step, which reads the node live: the projection can lag behind Drover's own writes.
 */
export function reviewNode(stored: NodeRow | undefined, state: NodeState | undefined, view: FleetView, now: Instant) {
  if (!state || (stored && stored.uid !== state.node.uid)) return { data: stored, needsStep: !!stored };
  const row = stored && rowFor(stored, state.node);
  if (!sameData(row, stored)) return { data: row, needsStep: false };
  if (activeOperation(row)) return { data: row, needsStep: true };
  const decision = decideNode(row, state, view, now);
  // Most nodes are well when first seen, and saying so needs no live read.
  const welcomed = !row?.health && decision.row?.health?.faults.length === 0 && !decision.row.repair;
  const data = welcomed ? { ...rowFor(row, state.node), health: decision.row?.health } : row;
  return { data, needsStep: !!decision.patch || !sameData(decision.row, data) };
}

/** Pods that hold devices matter only to a node that is waiting, is being emptied, is short of GPUs or has no ready driver. */
export const mindsWorkloads = ({ rollouts, repair, health }: NodeRow): boolean =>
  !!repair ||
  !!health?.faults.some(({ code }) => code === SHORTFALL) ||
  Object.values(rollouts).some(({ state, readySince }) => state !== 'upgrade-done' || readySince === undefined);

export const hasRepairBecomeDue = (before: NodeRow | undefined, after: NodeRow | undefined): boolean =>
  !!after?.repair?.due && !before?.repair?.due;

/** What a recount would notice. */
export const countedPart = (row: NodeRow | undefined) =>
  row && [
    row.uid,
    row.summary,
    !!row.health,
    seriousFaults(row).length > 0,
    row.repair && [row.repair.state, row.repair.ticket, row.repair.due, row.repair.urgent, row.repair.requested],
    Object.entries(row.rollouts).map(
      ([
        name,
        { reason, deadline, refusal, evicted, recorded, emptying, restarting, frozenAt, warned, cleared, ...rest },
      ]) => [name, rest],
    ),
  ];
