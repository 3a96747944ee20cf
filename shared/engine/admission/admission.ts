// Counts every budget, and checks what the rows say before a rollout goes on.

import type { Checkpoints } from '../../model/checkpoint.ts';
import { entryOf, sameData, unique } from '../../model/collections.ts';
import { type NodeRow, operationOf, summaryOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { rolloutSource } from '../../model/request.ts';
import { type Instant, seconds } from '../../model/time.ts';
import type { RolloutRecord } from '../../model/upgrade.ts';
import { freezeOf } from '../disruption/gate.ts';
import type { BudgetsView, NodeState } from '../fleet-view.ts';
import { doubtAboutWatch } from '../freshness.ts';
import { type Rollout, rolloutsIn } from '../rollouts/setup.ts';
import { concernsNode, whyCanaryUnhealthy } from '../rollouts/status.ts';
import { admittedBy, afterAdmission } from './count.ts';
import { countRepairs } from './repair-budget.ts';
import { countRollout, type RolloutCount } from './rollout-budget.ts';

/** Fresher data to check the rows against, as rows lag behind while events are in flight. */
export interface FreshReads {
  checkpoints: Checkpoints;
  nodes: Node[];
  /** The nodes that have accelerators, although no row says so yet. */
  newNodes: ReadonlySet<Node>;
  /** By name, from the API server, or why it could not be read. */
  canaries: ReadonlyMap<string, NodeState | string>;
  /** By rollout, why its provider cannot be used. */
  unusableProviders: ReadonlyMap<string, string>;
}

export interface RolloutAdmission extends RolloutCount {
  rollout: Rollout;
  /** The rows that the rollout was counted from, with the admissions of earlier sources applied. */
  rows: readonly NodeRow[];
  /** Set if the count must be checked against fresher data first. Lists the canaries that would pass. */
  canariesToCheck?: string[];
  /** Nodes that have come or gone since their rows were written. */
  uncounted?: string[];
}

/** Passing is final and the watch may lag, so a canary is read from the API server first. */
function doubtAboutCanary(
  name: string,
  rollout: Rollout,
  view: BudgetsView,
  { canaries }: FreshReads,
): string | undefined {
  const live = canaries.get(name) ?? 'it has not been read';
  const flaw = typeof live === 'string' ? live : whyCanaryUnhealthy(rollout, live, view);
  return flaw && `the canary ${name} has not passed: ${flaw}`;
}

/** The nodes that have come or gone since the rows were written. */
function uncountedNodes(rollout: Rollout, rows: readonly NodeRow[], { nodes, newNodes }: FreshReads): string[] {
  const counted = rows.filter((row) => entryOf(row.upgrades, rollout.name));
  const countedUids = new Set(counted.map(({ uid }) => uid));
  const presentUids = new Set(nodes.map(({ uid }) => uid));
  const byUid = new Map(rows.map((row) => [row.uid, row]));
  const concerns = (node: Node) =>
    concernsNode(rollout, node, byUid.get(node.uid)) ||
    (rollout.nodes && !rollout.nodes.selector && newNodes.has(node));
  const come = nodes.filter((node) => !countedUids.has(node.uid) && concerns(node));
  // The row of a Node that was deleted in repair or replaced is kept for a while, and counts as unavailable.
  const gone = counted.filter(({ uid, deletedAt }) => !presentUids.has(uid) && deletedAt === undefined);
  return [...come, ...gone].map(({ name }) => name);
}

function admitRollout(
  rollout: Rollout,
  rows: readonly NodeRow[],
  view: BudgetsView,
  now: Instant,
  fresh?: FreshReads,
): RolloutAdmission {
  const stored = view.rolloutRecords.find(({ name }) => name === rollout.name);
  const freeze = freezeOf(view.controls, now, rollout.name);
  const others = view.rolloutRecords.filter((record) => record !== stored);
  const inputs = { now, freeze, budgets: view.snapshot.PodDisruptionBudget, demand: view.demand, others };
  const unchecked = { ...countRollout(rollout, rows, stored, inputs), rollout, rows };
  const { status, canary } = unchecked.record;
  const isPassing = canary?.passed && !sameData(canary, stored?.canary);
  const seemsEmpty = rollout.nodes && !rollout.off && status.total === 0;
  if (admittedBy(unchecked).length === 0 && !status.wouldAdmit && !isPassing && !seemsEmpty) return unchecked;
  const canaries = isPassing
    ? rows.filter(({ uid }) => stored?.canary?.nodes.includes(uid)).map(({ name }) => name)
    : [];
  if (!fresh) return { ...unchecked, canariesToCheck: canaries };

  const doubts = [
    doubtAboutWatch(fresh.checkpoints, now),
    ...canaries.map((name) => doubtAboutCanary(name, rollout, view, fresh)),
  ];
  const uncounted = doubts.some(Boolean) ? [] : uncountedNodes(rollout, rows, fresh);
  const doubt = uncounted.length > 0 ? 'nodes have come or gone, and are still being counted' : doubts.find(Boolean);
  const nodes = new Map(fresh.nodes.map((node) => [node.uid, node]));
  const checked = rows.map((row) => {
    const node = nodes.get(row.uid);
    return node ? { ...row, summary: summaryOf(node) } : row;
  });
  const blocker = rollout.blocker ?? fresh.unusableProviders.get(rollout.name);
  const count = countRollout({ ...rollout, blocker }, checked, stored, { ...inputs, doubt });
  return { ...count, rollout, rows, uncounted, recheckAt: doubt ? now + seconds(10) : count.recheckAt };
}

/** Repairs go first, then the rollouts in the policy's order. A node that one source has taken is not free for the next. */
export function admitNodes(view: BudgetsView, now: Instant, fresh?: FreshReads, repairs = countRepairs(view, now)) {
  let rows = afterAdmission(view.rows, repairs, now);
  let { rolloutRecords } = view;
  const rollouts = rolloutsIn(view).map((rollout) => {
    const admission = admitRollout(rollout, rows, { ...view, rolloutRecords }, now, fresh);
    rows = afterAdmission(rows, admission, now);
    rolloutRecords = [...rolloutRecords.filter(({ name }) => name !== rollout.name), admission.record];
    return admission;
  });
  return { repairs, rollouts };
}

/** The namespaces whose PodDisruptionBudgets admission needs. */
export function namespacesWithPdbs(rows: readonly NodeRow[]): string[] {
  const queued = rows.flatMap((row) => row.requests.filter(({ source }) => !operationOf(row, source)));
  const shares = queued.flatMap(({ work }) => work?.budgets ?? []);
  return unique(shares.map(({ key }) => key.slice(0, key.indexOf('/'))));
}

/** A rollout that has left the policy keeps its record for as long as a node is still cordoned for it. */
export function recordOfRemoved({ name, slots }: RolloutRecord, rows: readonly NodeRow[]): RolloutRecord | undefined {
  const held = Object.entries(slots).filter(([uid]) =>
    rows.some((row) => row.uid === uid && operationOf(row, rolloutSource(name))),
  );
  return held.length > 0 ? { name, slots: Object.fromEntries(held) } : undefined;
}
