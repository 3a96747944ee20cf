// A node's status in each rollout that concerns it.

import { entryOf } from '../../model/collections.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { activePhase, type Outcome } from '../../model/operation.ts';
import { rolloutSource } from '../../model/request.ts';
import { type Instant, minutes } from '../../model/time.ts';
import type { UpgradeStatus } from '../../model/upgrade.ts';
import { freezeOf } from '../disruption/gate.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import { cordonOwner } from '../operation/cordon.ts';
import { driverFactsOf, driverFor } from './driver-facts.ts';
import { describeUnready, whyUnvalidated } from './driver-readiness.ts';
import { judgeDriver } from './driver-status.ts';
import { judgeNode, selectsNode, validatorsOn } from './node-target.ts';
import { type Rollout, rolloutsIn } from './setup.ts';

/** A validator that is not a DaemonSet's pod raises no events, so it is looked for. */
const IDLE_VALIDATOR_POLL = minutes(2);

export const concernsNode = (rollout: Rollout, node: Node, row: NodeRow | undefined): boolean =>
  rollout.nodes ? selectsNode(rollout, node, row) : !!driverFor(rollout, node);

/** Why the node does not show its new driver or state to be good, if it does not. */
export function whyCanaryUnhealthy(rollout: Rollout, state: NodeState, { controls }: RolloutsView) {
  if (rollout.nodes ? !state.node.conditions.includes('Ready') : state.node.notReady) return 'the node is not Ready';
  const facts = !rollout.nodes && driverFactsOf(rollout, state, controls.policy.accelerators);
  if (facts && !facts.ready) return describeUnready(facts);
  return whyUnvalidated(validatorsOn(rollout, state), rollout.policy.validatorSelector);
}

/** The stored group stands while the label is missing, as it is whenever the fabric restarts. */
export function groupOf(
  { policy: { groupBy } }: { policy: Pick<Rollout['policy'], 'groupBy'> },
  { labels }: Node,
  known?: UpgradeStatus,
): string | undefined {
  if (!groupBy) return undefined;
  const value = entryOf(labels, groupBy);
  // OKE writes this value where it knows none.
  if (value && value !== 'no-imds-data') return `${groupBy}=${value}`;
  return known?.group?.startsWith(`${groupBy}=`) ? known.group : undefined;
}

/** Undefined if the rollout does not concern the node. */
export function judgeRollout(rollout: Rollout, row: NodeRow, state: NodeState, view: RolloutsView, now: Instant) {
  const known = entryOf(row.upgrades, rollout.name);
  const operation = operationOf(row, rolloutSource(rollout.name));
  const group = (operation && known?.group) || groupOf(rollout, state.node, known);
  if (rollout.nodes) {
    if (!operation && !selectsNode(rollout, state.node, row)) return undefined;
    return { status: { ...judgeNode(rollout, row, state, { view, isUnderWay: !!operation, now }), group } };
  }
  const facts = driverFactsOf(rollout, state, view.controls.policy.accelerators);
  if (!facts.driver && !facts.pod && !operation) return undefined;
  const frozen = !!freezeOf(view.controls, now, rollout.name);
  const status: UpgradeStatus = { ...judgeDriver(known, facts, { operation, frozen }, now), group, machine: undefined };
  return { status, polls: status.unready && facts.ready && !facts.validators.some(({ agent }) => agent) };
}

/** A rollout that is off, or gone from the policy, keeps the node's status only for its operation. */
export function judgeRollouts(row: NodeRow, state: NodeState, view: RolloutsView, now: Instant) {
  const upgrades: NodeRow['upgrades'] = {};
  let recheckAt: Instant | undefined;
  for (const rollout of rolloutsIn(view).filter(({ off }) => !off)) {
    const { status, polls } = judgeRollout(rollout, row, state, view, now) ?? {};
    if (status) upgrades[rollout.name] = status;
    if (polls) recheckAt = now + IDLE_VALIDATOR_POLL;
  }
  const source = row.operation?.source;
  if (source?.kind === 'rollout' && !entryOf(upgrades, source.name)) {
    upgrades[source.name] = {
      since: now,
      reason: '',
      ...entryOf(row.upgrades, source.name),
      upToDate: false,
      off: true,
    };
  }
  return { upgrades, recheckAt };
}

export function afterUpgrade(status: UpgradeStatus, outcome: Outcome, now: Instant): UpgradeStatus {
  const ended = { ...status, upToDate: true, since: now, requested: undefined, replacePod: undefined };
  if (!status.machine || outcome === 'cancelled') return ended;
  return outcome === 'done' ? { ...ended, doneFor: status.revision } : { ...status, releasedFor: status.revision };
}

/**
 * Whether to ignore the node's health signals: from the restart of its machine or driver until validation ends, and while
 * it is under the rollout's cordon with a new driver that is not ready. An old one may be unready because a GPU died.
 */
export function isRestarting(row: NodeRow, state: NodeState, view: RolloutsView): boolean {
  const { operation } = row;
  if (operation?.source.kind !== 'rollout') return false;
  const { source, phase, frozenAt } = operation;
  if (entryOf(row.upgrades, source.name)?.machine)
    return state.node.unschedulable && ['acting', 'checking'].includes(activePhase(operation).kind);

  const rollout = rolloutsIn(view).find(({ name }) => name === source.name);
  const facts = rollout && driverFactsOf(rollout, state, view.controls.policy.accelerators);
  const ownCordon = !!cordonOwner(state.node, row);
  if (!facts || rollout.off) return ownCordon && !facts?.old && phase.kind !== 'releasing';
  const oldRuns = facts.old && !facts.pod?.terminating;
  if (phase.kind === 'acting') return !oldRuns || frozenAt === undefined;
  return phase.kind === 'checking' || (ownCordon && !oldRuns && !facts.ready);
}
