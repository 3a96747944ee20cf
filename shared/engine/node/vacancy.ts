// The row of a node that a rollout has replaced. It keeps the slot until admission has found a successor.

import { describeBlocker } from '../../model/blocker.ts';
import { entryOf } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Operation } from '../../model/operation.ts';
import { rolloutSource } from '../../model/request.ts';
import { stateName, UPGRADE_DONE } from '../../model/states.ts';
import { formatDuration, type Instant, seconds } from '../../model/time.ts';
import type { RolloutsView } from '../fleet-view.ts';
import { successorOperation } from '../operation/lifecycle.ts';
import { transitionNotice } from '../operation/notices.ts';
import { type NodeRollout, rolloutsIn } from '../rollouts/setup.ts';
import { noticesForDeletedNode } from './gone.ts';
import { rowFor } from './row.ts';

/** The rollout whose operation is replacing the node, if one is. */
export function replacingRollout({ operation }: NodeRow, view: RolloutsView): NodeRollout | undefined {
  if (operation?.source.kind !== 'rollout' || operation.phase.kind === 'releasing') return undefined;
  const rollout = rolloutsIn(view).find(({ name }) => name === operation.source.name);
  return rollout?.nodes && rollout.nodes.action === 'replace' && !rollout.off ? rollout : undefined;
}

function awaitSuccessor(
  operation: Operation,
  pool: string | undefined,
  deletedAt: Instant,
  { nodes }: NodeRollout,
  now: Instant,
) {
  const timeout = seconds(nodes.replaceTimeoutSeconds + nodes.soakSeconds);
  const successor = `a successor${pool ? ` in the pool ${pool}` : ''}`;
  const checking = { kind: 'checking' } as const;
  const isLate = now >= deletedAt + timeout;
  const blocker = isLate
    ? ({
        code: 'no-successor',
        detail: `it is gone, and after ${formatDuration(timeout)} ${successor} has yet to pass the checks, so no more nodes are given up; "drover release" lets the rollout go on without one`,
      } as const)
    : ({ code: 'awaits-successor', detail: `it is gone; waiting for ${successor} to pass the checks` } as const);
  return {
    ...operation,
    phase: isLate ? { kind: 'held', blocker, resume: checking } : checking,
    blocker,
    reason: describeBlocker(blocker),
    since: deletedAt,
    deadline: isLate ? undefined : deletedAt + timeout,
    machine: {},
    command: undefined,
  } satisfies Operation;
}

/** Undefined unless a rollout is replacing the node, whose Node is gone. */
export function decideVacancy(stored: NodeRow, view: RolloutsView, now: Instant) {
  const rollout = replacingRollout(stored, view);
  const { operation: before, deletedAt = now } = stored;
  if (!rollout || !before) return undefined;
  const { source, command } = before;
  const from = stateName(before);
  const isNew = stored.deletedAt === undefined;
  if (!isNew && (command?.kind === 'release' || command?.kind === 'proceed')) {
    const reason = command.kind === 'release' ? `released by ${command.by}, with no successor` : (command.reason ?? '');
    return { notices: [transitionNotice(stored, source, { from, to: UPGRADE_DONE, reason })] };
  }

  const status = stored.upgrades[rollout.name];
  const operation = awaitSuccessor(before, status?.machine?.pool, deletedAt, rollout, now);
  const row: NodeRow = {
    ...stored,
    deletedAt,
    operation,
    health: stored.health && { inventory: stored.health.inventory, faults: [] },
    upgrades: status ? { [rollout.name]: status } : {},
    requests: stored.requests.filter(
      (request) => request.source.kind === 'rollout' && request.source.name === rollout.name,
    ),
    inUse: undefined,
    reviewAt: operation.deadline,
  };
  const notices: Notice[] = isNew ? noticesForDeletedNode({ ...stored, operation: undefined }, undefined, now) : [];
  const { phase, reason, blocker } = operation;
  if (isNew || phase.kind !== before.phase.kind) {
    const transition = { from, to: stateName(operation), reason, blocker: phase.kind === 'held' ? blocker : undefined };
    notices.push(transitionNotice(row, source, transition));
  }
  return { row, notices, recheckAt: operation.deadline };
}

/** A Node that takes the name of one that a rollout is replacing is its successor, and has its slot. */
export function rowOfSuccessor(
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
