// Counts every rollout, and checks what the rows say before anything is let go on.

import type { Checkpoints } from '../../model/checkpoint.ts';
import { entryOf, sameData } from '../../model/collections.ts';
import { type NodeRow, withOperation } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { type Instant, seconds } from '../../model/time.ts';
import type { RolloutRecord } from '../../model/upgrade.ts';
import { freezeOf } from '../disruption/gate.ts';
import type { FleetView, NodeState } from '../fleet-view.ts';
import { doubtAboutWatch } from '../freshness.ts';
import { summaryOf } from '../maintenance/node.ts';
import { nextTicket } from '../maintenance/step.ts';
import { afterRepairs } from '../repair/admission.ts';
import { countRollout, type RolloutCount } from './budget.ts';
import type { Member } from './canary.ts';
import { driverFor, factsOf } from './facts.ts';
import { enter } from './machine.ts';
import { flawOfCanary } from './readiness.ts';
import { type Rollout, rolloutsIn } from './setup.ts';
import { mayStart } from './turns.ts';

/** Rows lag behind the projection while events are on their way. This is what they are checked against. */
export interface Evidence {
  checkpoints: Checkpoints;
  nodes: Node[];
  /** By name, from the API server, or why it could not be read. */
  canaries: ReadonlyMap<string, NodeState | string>;
}

export interface Admission extends RolloutCount {
  rollout: Rollout;
  /** The rows that it was counted from, in which the nodes that earlier rollouts admit have started. */
  rows: readonly NodeRow[];
  /** Set if it lets something go on, and so must be checked: the canaries that would pass. */
  canariesToCheck?: string[];
  /** Nodes that have come or gone since their rows were written. */
  uncounted?: string[];
  recheckAt?: Instant;
}

/** A canary passes for good, and the watch may still be working through the changes of its soak, so it is read live. */
function doubtAboutCanary(name: string, rollout: Rollout, view: FleetView, { canaries }: Evidence): string | undefined {
  const live = canaries.get(name) ?? 'it has not been read';
  const flaw =
    typeof live === 'string' ? live : flawOfCanary(factsOf(rollout, live, view.controls.policy.accelerators));
  return flaw && `the canary ${name} has not passed: ${flaw}`;
}

function admit(
  rollout: Rollout,
  rows: readonly NodeRow[],
  view: FleetView,
  now: Instant,
  evidence?: Evidence,
): Admission {
  const stored = view.rolloutRecords.find(({ name }) => name === rollout.name);
  const freeze = freezeOf(view.controls, now, rollout.name);
  const first = countRollout(rollout, rows, stored, { now, freeze });
  const unchecked = { ...first, rollout, rows, recheckAt: first.record.status.recheckAt };
  const passing = first.record.canary?.passed && !sameData(first.record.canary, stored?.canary);
  if (first.admit.length === 0 && !first.record.status.wouldAdmit && !passing) return unchecked;
  const canaries = passing ? rows.filter(({ uid }) => stored?.canary?.nodes.includes(uid)).map(({ name }) => name) : [];
  if (!evidence) return { ...unchecked, canariesToCheck: canaries };

  const doubts = [
    doubtAboutWatch(evidence.checkpoints, now),
    ...canaries.map((name) => doubtAboutCanary(name, rollout, view, evidence)),
  ];
  const nodes = new Map(evidence.nodes.map((node) => [node.uid, node]));
  const counted = new Set(rows.filter((row) => entryOf(row.rollouts, rollout.name)).map(({ uid }) => uid));
  const come = evidence.nodes.filter((node) => !counted.has(node.uid) && driverFor(rollout, node));
  const uncounted = doubts.some(Boolean)
    ? []
    : [...come, ...rows.filter(({ uid }) => counted.has(uid) && !nodes.has(uid))].map(({ name }) => name);
  const doubt = uncounted.length > 0 ? 'nodes have come or gone, and are still being counted' : doubts.find(Boolean);
  const checked = rows.map((row) => {
    const node = nodes.get(row.uid);
    return node ? { ...row, summary: summaryOf(node, row) } : row;
  });
  const count = countRollout(rollout, checked, stored, { now, freeze, doubt });
  return { ...count, rollout, rows, uncounted, recheckAt: doubt ? now + seconds(10) : count.record.status.recheckAt };
}

/** Each rollout's count, in the policy's order. Repairs go first, and a node that one admits is not there for the next. */
export function admitNodes(view: FleetView, now: Instant, evidence?: Evidence): Admission[] {
  let rows = afterRepairs(view, now);
  return rolloutsIn(view).map((rollout) => {
    const admission = admit(rollout, rows, view, now, evidence);
    const admitted = new Map(admission.admit.map((member) => [member.row.uid, member]));
    rows = rows.map((row) => {
      const member = admitted.get(row.uid);
      return (member && startUpgrade(row, rollout.name, member, now)) ?? row;
    });
    return admission;
  });
}

export const START = { from: 'upgrade-required', to: 'cordon-required', reason: 'it has a slot' } as const;

/** The upgrade, if the node is still waiting on the ticket that was counted. */
function stillWaiting(row: NodeRow | undefined, rollout: string, counted: Member) {
  const upgrade = row?.uid === counted.row.uid ? entryOf(row.rollouts, rollout) : undefined;
  return upgrade?.state === START.from && upgrade.ticket === counted.operation.ticket ? upgrade : undefined;
}

/** The row of a node whose slot is stored; the same row if it can no longer start. */
export function startUpgrade(row: NodeRow | undefined, rollout: string, counted: Member, now: Instant) {
  const upgrade = stillWaiting(row, rollout, counted);
  if (!row || !upgrade || !mayStart(row)) return row;
  return { ...row, rollouts: { ...row.rollouts, [rollout]: enter(upgrade, START.to, START.reason, now) } };
}

/** Makes a slot that was granted and never used worthless, after which it is free. */
export function revokeSlot(row: NodeRow | undefined, rollout: string, counted: Member, now: Instant) {
  const upgrade = stillWaiting(row, rollout, counted);
  return row && upgrade
    ? withOperation(row, { kind: 'rollout', name: rollout }, { ticket: nextTicket(upgrade, now) })
    : row;
}

/** A rollout that has left the policy keeps its record for as long as a node is still cordoned for it. */
export function recordOfRemoved({ name, slots }: RolloutRecord, rows: readonly NodeRow[]): RolloutRecord | undefined {
  const held = Object.entries(slots).filter(([uid]) =>
    rows.some((row) => row.uid === uid && entryOf(row.rollouts, name)),
  );
  return held.length > 0 ? { name, slots: Object.fromEntries(held) } : undefined;
}
