// One rollout's count: how it stands, and which nodes start.

import { compareText, entryOf } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Slots } from '../../model/operation.ts';
import { formatTime, type Instant } from '../../model/time.ts';
import { isInProgress, type RolloutRecord, type RolloutStatus } from '../../model/upgrade.ts';
import { describeGate, type Freeze } from '../disruption/gate.ts';
import { isGranted, slotsOf } from '../maintenance/admission.ts';
import { deadlineOf, isPast } from '../maintenance/step.ts';
import { nextOpening } from '../maintenance/windows.ts';
import { judgeCanary, type Member, targetOf } from './canary.ts';
import { protectedAmong } from './jobs-at-risk.ts';
import { paceOf } from './pace.ts';
import type { Rollout } from './setup.ts';
import { chooseNodes, isWaiting, survey } from './turns.ts';

export interface RolloutCount {
  /** With the slots of `admit` taken. */
  record: RolloutRecord & { status: RolloutStatus };
  admit: Member[];
  /** Nodes that were given a slot but never started. Their tickets are renewed, and only then is the slot free. */
  revoke: Member[];
  /** Nodes that have yet to be judged against the present revision. */
  stale: Member[];
}

export interface Circumstances {
  now: Instant;
  freeze?: Freeze;
  /** Why the rows cannot be trusted just now. */
  doubt?: string;
}

export function membersOf(name: string, rows: readonly NodeRow[], slots?: Slots): Member[] {
  return rows.flatMap((row) => {
    const operation = entryOf(row.rollouts, name);
    if (!operation) return [];
    const holdsSlot =
      isInProgress(operation) || (operation.state === 'upgrade-required' && isGranted(slots, row, operation));
    return [{ row, operation, holdsSlot, unready: !holdsSlot && !!operation.unready }];
  });
}

function describeUnready([first, ...others]: Member[]): string | undefined {
  const more =
    others.length > 0 ? `, and ${others.length} more ${others.length > 1 ? 'nodes are' : 'node is'} not ready` : '';
  return first && `on ${first.row.name}, ${first.operation.unready?.reason}${more}`;
}

function withFailures(limit: string | undefined, [first, ...others]: Member[]): string | undefined {
  if (!first) return limit;
  const who = others.length > 0 ? `${first?.row.name} and ${others.length} more have` : `${first?.row.name} has`;
  return limit && `${limit}; ${who} failed`;
}

function phaseOf(
  rollout: Rollout,
  freeze: Freeze | undefined,
  counts: { open: number; stuck: boolean },
): RolloutStatus['phase'] {
  if (rollout.off) return 'off';
  if (rollout.blocker) return 'blocked';
  if (counts.open === 0) return 'up-to-date';
  if (freeze) return freeze === 'paused' ? 'paused' : 'observing';
  return counts.stuck ? 'halted' : 'in-progress';
}

/** A rollout's item has to stay small, whatever the fleet runs. */
const firstOf = <T>(list: T[]) => (list.length > 0 ? list.slice(0, 50) : undefined);

/** Frees the slots of nodes that are done or gone, and gives free slots to waiting nodes. */
export function countRollout(
  rollout: Rollout,
  rows: readonly NodeRow[],
  stored: RolloutRecord | undefined,
  { now, freeze, doubt }: Circumstances,
): RolloutCount {
  const { name, policy, drivers } = rollout;
  const all = membersOf(name, rows, stored?.slots);
  const members = all.filter(
    ({ operation, holdsSlot }) => holdsSlot || operation.unready || (operation.state && !operation.absent),
  );
  const holders = members.filter(({ holdsSlot }) => holdsSlot);
  const wanted = new Map(drivers.map(({ daemonSet, revision }) => [keyOf(daemonSet), revision]));
  const stale = all.filter(
    ({ operation, holdsSlot }) =>
      !holdsSlot && (wanted.get(operation.daemonSet ?? '') ?? operation.revision) !== operation.revision,
  );
  const revisions = Object.fromEntries([...wanted].flatMap(([key, revision]) => (revision ? [[key, revision]] : [])));
  const settled = drivers.length > 0 && drivers.every(({ revision }) => revision);

  // While a revision is unknown the canary's result is neither thrown away nor applied.
  const target = settled ? targetOf(rollout) : (stored?.canary?.target ?? '');
  // A node that finished on the revision before vouches for nothing.
  const behind = new Set(stale);
  const judged = members.filter((member) => !behind.has(member));
  const canary = judgeCanary(policy.canary, stored?.canary, { target, members: judged, doubt }, now);
  const found = survey(policy, members);
  const { chosen, available, limit: budgetLimit, inParts, gangsAwait } = chooseNodes(members, found, canary);
  const opensAt = members.some(isWaiting) ? nextOpening(policy.windows, now) : now;
  const stop =
    rollout.off ??
    rollout.blocker ??
    (freeze === 'paused' ? 'it is paused' : undefined) ??
    (freeze === 'standby' ? describeGate(freeze) : undefined) ??
    doubt ??
    (settled && stale.length === 0 ? undefined : 'nodes are still being compared with the new revision') ??
    (opensAt > now ? `the next window opens at ${formatTime(opensAt)}` : undefined);
  const starting = stop ? [] : chosen;
  const admit = freeze ? [] : starting;

  const count = (state: string) => members.filter(({ operation }) => operation.state === state).length;
  const done = judged.filter(({ operation }) => operation.state === 'upgrade-done' && !operation.unready).length;
  const [failed, inProgress] = [count('upgrade-failed'), holders.length + admit.length];
  const isBroken = ({ operation: { unready } }: Member) =>
    !!unready && (!!unready.broken || isPast(deadlineOf(unready, policy.restartTimeoutSeconds), now));
  const unready = members
    .filter((member) => member.unready && !admit.includes(member))
    .sort((a, b) => Number(isBroken(b)) - Number(isBroken(a)) || compareText(a.row.name, b.row.name));
  const stuck =
    !!canary.failed ||
    ((failed > 0 || unready.some(isBroken)) && failed === inProgress && chosen.length === 0 && stale.length === 0);
  // What a failed node holds up, the opening of a window will not release.
  const haltedBy = canary.failed ? canary.limit : stuck ? withFailures(budgetLimit, holders) : undefined;
  const open = judged.length - done + stale.length;
  const limits =
    open > inProgress
      ? [
          haltedBy ?? stop ?? budgetLimit,
          describeUnready(unready.filter(({ row }) => !canary.canary?.nodes.includes(row.uid))),
        ]
      : [];
  const onlyStarting = !stuck && open > 0 && open === unready.length && !members.some(isWaiting);
  const status: RolloutStatus = {
    phase: phaseOf(rollout, freeze, { open, stuck }),
    revisions,
    total: members.length,
    done,
    inProgress,
    failed,
    pending: members.length - done - inProgress,
    unready: unready.length || undefined,
    available: Math.max(0, available - admit.length),
    limit: rollout.off ?? rollout.blocker ?? (limits.filter(Boolean).join('; ') || undefined),
    recheckAt:
      freeze === 'paused' || rollout.off || open === inProgress
        ? undefined
        : (canary.soakedAt ?? (opensAt > now ? opensAt : undefined)),
    wouldAdmit: freeze && starting.length > 0 ? starting.map(({ row }) => row.name) : undefined,
    protectedJobs: firstOf(protectedAmong(found.jobs)),
    uncheckedJobs: firstOf([
      ...new Set(found.jobs.flatMap(({ workload, retries }) => (retries === 'forbidden' ? workload : []))),
    ]),
  };
  const joined = canary.canary && !canary.canary.passed ? admit.map(({ row }) => row.uid) : [];
  return {
    record: {
      name,
      slots: slotsOf([...holders, ...admit]),
      status,
      inParts,
      gangsAwait: stop ? undefined : gangsAwait,
      pace: paceOf(stored, target, status, now),
      quiet: (onlyStarting && (stored?.quiet || (stored?.status?.phase ?? 'up-to-date') === 'up-to-date')) || undefined,
      canary: canary.canary && { ...canary.canary, nodes: [...new Set([...canary.canary.nodes, ...joined])].sort() },
    },
    admit,
    revoke: holders.filter(({ operation }) => operation.state === 'upgrade-required'),
    stale,
  };
}
