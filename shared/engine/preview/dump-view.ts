// A dump has no table, so the nodes' labels and cordons stand in for it: timers start now, and a finished node has soaked.

import type { Alert } from '../../model/alerts.ts';
import { compareText, entryOf } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Snapshot } from '../../model/objects/parse.ts';
import type { Policy } from '../../model/policy.ts';
import { rolloutSource } from '../../model/request.ts';
import { phaseOfState, queuedState, ROLLOUT_LABEL, UPGRADE_DONE } from '../../model/states.ts';
import type { Instant } from '../../model/time.ts';
import type { RolloutRecord, UpgradeStatus } from '../../model/upgrade.ts';
import { hasFault } from '../admission/budget-nodes.ts';
import { judgeCanary } from '../admission/canary.ts';
import { budgetNodesOf } from '../admission/slots.ts';
import { type FleetView, inMode, type NodeState, stateOf } from '../fleet-view.ts';
import { signalsByNode } from '../health/sources/alerts.ts';
import { labelledRollouts } from '../node/adoption.ts';
import { decideNode } from '../node/decide.ts';
import { rowFor } from '../node/row.ts';
import { driverFactsOf } from '../rollouts/driver-facts.ts';
import { type Rollout, rolloutsIn } from '../rollouts/setup.ts';
import { judgeRollout, whyCanaryUnhealthy } from '../rollouts/status.ts';

function statusFromLabel({ labels }: Node, rollout: string, since: Instant): UpgradeStatus {
  const state = labels[ROLLOUT_LABEL + rollout];
  const isKnown = state === UPGRADE_DONE || state === queuedState(rolloutSource(rollout)) || phaseOfState(state);
  return { upToDate: isKnown ? state === UPGRADE_DONE : undefined, since, reason: '' };
}

/** A node in mid-upgrade stays in its state. Its reason is what its next step would wait for, or do. */
function withNextStep(row: NodeRow, state: NodeState, enforcing: FleetView, now: Instant): NodeRow {
  const { operation } = row;
  if (operation?.source.kind !== 'rollout') return row;
  const { name } = operation.source;
  const { row: next, notices } = decideNode(row, state, enforcing, now);
  const rollout = rolloutsIn(enforcing).find((each) => each.name === name);
  if (!rollout || rollout.off) {
    const isLabelled = ROLLOUT_LABEL + name in state.node.labels;
    const reason = `the rollout is switched off: ${rollout?.off ?? 'it is not in the policy'}`;
    return { ...row, operation: (!isLabelled && next?.operation) || { ...operation, reason } };
  }
  // The label does not say which action is under way, and correcting that guess is no move.
  const move = notices
    .map(({ detail }) => detail)
    .find((detail) => detail?.rollout === name && detail.to !== detail.from);
  const shown = move
    ? { reason: `${move.reason}; next is ${move.to}` }
    : { reason: next?.operation?.reason ?? '', blocker: next?.operation?.blocker };
  return { ...row, operation: { ...operation, ...shown, frozenAt: undefined } };
}

/** The handlers store nothing for a rollout that is off, but the plan for a dump shows what it would do. */
function withIdleRollouts(row: NodeRow, state: NodeState, view: FleetView, now: Instant): NodeRow {
  const idle = rolloutsIn(view).flatMap((rollout) => {
    if (!rollout.off || entryOf(row.upgrades, rollout.name)) return [];
    const labelled = { ...row, upgrades: { [rollout.name]: statusFromLabel(state.node, rollout.name, now) } };
    const { status } = judgeRollout(rollout, { ...labelled, operation: undefined }, state, view, now) ?? {};
    return status && !status.absent ? [[rollout.name, { ...status, off: true }]] : [];
  });
  return { ...row, upgrades: { ...row.upgrades, ...Object.fromEntries(idle) } };
}

/** The canaries are the nodes that this rollout has labelled done on the present revision of a DaemonSet that is changing. */
function recordOf(rollout: Rollout, view: FleetView, now: Instant): RolloutRecord {
  const { name, policy } = rollout;
  if (!policy.canary) return { name, slots: {} };
  const budgetNodes = budgetNodesOf(rolloutSource(name), view.rows);
  const changing = new Set(budgetNodes.flatMap(({ upgrade }) => (upgrade?.upToDate ? [] : upgrade?.daemonSet)));
  const nodes = new Map(view.snapshot.Node.map((node) => [node.name, node]));
  const finished = budgetNodes.flatMap((budgetNode) => {
    const { upgrade, row } = budgetNode;
    const node = nodes.get(row.name);
    if (!node || !statusFromLabel(node, name, now).upToDate || !upgrade?.upToDate) return [];
    const state = stateOf(node, view);
    Object.assign(upgrade, { since: 0, readySince: whyCanaryUnhealthy(rollout, state, view) ? undefined : 0 });
    const isCurrent = rollout.nodes || driverFactsOf(rollout, state, view.controls.policy.accelerators).current;
    return isCurrent && !hasFault(budgetNode) && changing.has(upgrade.daemonSet) ? [budgetNode] : [];
  });
  const canary = { target: rollout.target ?? '', nodes: finished.map(({ row }) => row.uid) };
  const healthy = finished.filter(({ upgrade }) => upgrade?.readySince !== undefined);
  const verdict = judgeCanary(policy.canary, canary, { target: canary.target, budgetNodes: healthy }, now).canary;
  return { name, slots: {}, canary: verdict?.passed ? verdict : canary };
}

/** The view that the handlers would have of this cluster. Each node goes through their decision, in observe mode. */
export function viewOfDump(snapshot: Snapshot, policy: Policy, now: Instant, firing: readonly Alert[] = []): FleetView {
  const alerts = policy.alerts && signalsByNode(firing, policy.alerts);
  const controls = { policy, pauses: { rollouts: {} }, breaker: { nodes: {} } };
  const bare: FleetView = { controls, snapshot, firstSeen: new Map(), rows: [], rolloutRecords: [], evictions: [] };
  const observing = inMode(bare, 'observe');
  const enforcing = inMode(bare, 'enforce');
  const judged = snapshot.Node.toSorted((a, b) => compareText(a.name, b.name)).map((given) => {
    // A manifest that was never applied has no UID.
    const state = {
      ...stateOf({ ...given, uid: given.uid || given.name }, bare),
      alerts: alerts?.get(given.name),
      fromDump: true,
    };
    const upgrades = Object.fromEntries(
      labelledRollouts(given).map((name) => [name, statusFromLabel(given, name, now)]),
    );
    return { state, row: decideNode({ ...rowFor(undefined, state.node), upgrades }, state, observing, now).row };
  });
  // Whether a node's pods may go depends on the other nodes of their Jobs.
  const peers = new Map(judged.flatMap(({ row }) => (row ? [[row.name, row]] : [])));
  const rows = judged.flatMap(({ state: alone, row }) => {
    const state = { ...alone, workloads: alone.workloads && { ...alone.workloads, rows: peers } };
    const stepped = row ? withNextStep(row, state, enforcing, now) : rowFor(undefined, state.node);
    const shown = withIdleRollouts(stepped, state, observing, now);
    return shown.health || Object.keys(shown.upgrades).length > 0 ? shown : [];
  });
  const view = { ...bare, rows };
  return { ...view, rolloutRecords: rolloutsIn(observing).map((rollout) => recordOf(rollout, view, now)) };
}
