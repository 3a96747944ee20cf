// What a rollout of nodes does to a node that is out of date.

import type { Blocker } from '../../model/blocker.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import { isCallPending, isPastDrain, type Operation } from '../../model/operation.ts';
import { DRIFTED } from '../../model/repair.ts';
import { rolloutSource } from '../../model/request.ts';
import type { UpgradeStatus } from '../../model/upgrade.ts';
import { whyProviderCannot } from '../actions/calls.ts';
import { awaitManualWork, awaitRelease } from '../actions/keep-empty.ts';
import { machineChecks } from '../checks/health.ts';
import { meetsTarget } from '../checks/target.ts';
import type { NodeState } from '../fleet-view.ts';
import { seriousFaults } from '../health/faults.ts';
import { holdsGpu } from '../kube/gpu-pods.ts';
import { activePods, belongsToNode, isSelected } from '../kube/pods.ts';
import { otherOwner } from '../operation/owners.ts';
import type { Action, NodeInputs, Upgrade } from '../operation/request.ts';
import { VALIDATOR_POLL } from '../operation/request.ts';
import { whyUnvalidated } from '../rollouts/driver-readiness.ts';
import { selectsNode, validatorsOn, whyOffTarget, whyUnreadable } from '../rollouts/node-target.ts';
import type { NodeRollout } from '../rollouts/setup.ts';
import { PROVIDER_ACTIONS } from './remedy.ts';

function chooseAction({ nodes }: NodeRollout, operation: Operation | undefined, { state, now }: NodeInputs): Action {
  const { action, provider, until } = nodes;
  const cause = { codes: until.undrifted ? [DRIFTED] : [], planned: true };
  const context = { node: state.node, remediationError: state.remediationError, operation, policy: nodes, cause, now };
  const { attempt } = operation?.machine ?? {};
  // Keep the action that the provider was asked for, even if the policy has changed since.
  if (attempt && isCallPending(operation)) return PROVIDER_ACTIONS[attempt.remedy](context);
  if (action === 'hold') return awaitRelease(context);
  return provider === 'manual' ? awaitManualWork(action, context) : PROVIDER_ACTIONS[action](context);
}

/** What would make the drain useless. */
export function whyNotPossible(
  { nodes }: Pick<NodeRollout, 'nodes'>,
  { node }: Pick<NodeState, 'node'>,
): Blocker | undefined {
  const detail =
    whyUnreadable(nodes, node) ?? (nodes.action === 'hold' ? undefined : whyProviderCannot(nodes.action, node, nodes));
  return detail ? { code: 'misconfigured', detail } : undefined;
}

export function nodeUpgrade(rollout: NodeRollout, row: NodeRow, status: UpgradeStatus, inputs: NodeInputs): Upgrade {
  const { state, view, now } = inputs;
  const { node, claims } = state;
  const { nodes, selectors, target, policy } = rollout;
  const { accelerators } = view.controls.policy;
  const operation = operationOf(row, rolloutSource(rollout.name));
  const hasActed = !!operation && isPastDrain(operation);
  const drainable = activePods(state).filter((pod) => !belongsToNode(pod));
  const gpuPods = drainable.filter((pod) => holdsGpu(pod, claims, accelerators) || isSelected(selectors.gpuPods, pod));
  // Whoever deletes a node that is to be replaced is doing the rollout's work.
  const owner = hasActed && nodes.action === 'replace' ? undefined : otherOwner(node, row);
  const isUpToDate = !nodes.until.once && !whyOffTarget(nodes, state);
  // A fault that the node had before is its repair's business, and says nothing of the change.
  const newFaults = seriousFaults(row).filter(({ since }) => since >= (operation?.startedAt ?? now));
  const validators = whyUnvalidated(validatorsOn(rollout, state), policy.validatorSelector);
  const machine = { state, inventory: row.health?.inventory, accelerators, faults: newFaults, validators, now };
  const impossible = whyNotPossible(rollout, state);
  return {
    blocker: status.releasedFor === target ? { code: 'released' } : impossible,
    withdrawn: hasActed || selectsNode(rollout, node, row) ? undefined : 'the rollout no longer selects it',
    plan: {
      drains: [{ key: 'nodes.drain', policy: nodes.drain, pods: drainable }],
      gpuPods,
      satisfied: operation && isUpToDate ? 'it is up to date' : undefined,
      stop: owner ? { code: 'other-owner', detail: owner } : impossible,
      target,
      action: (current) => chooseAction(rollout, current, inputs),
      checks: [meetsTarget(rollout, state), ...machineChecks(machine)],
      // A successor may have taken work before Drover saw it, and a test cannot share the GPUs with that.
      tests: gpuPods.length > 0 && operation?.isSuccessor && !operation.test ? [] : policy.tests,
      checkTimeoutSeconds: nodes.validationTimeoutSeconds,
      checkPollMs: policy.validatorSelector ? VALIDATOR_POLL : undefined,
      soakSeconds: nodes.soakSeconds,
    },
  };
}

/** Why a node cannot be given back when its rollout is switched off, if it cannot. */
export function whyNodeStaysOut(operation: Operation, { node }: NodeState): string | undefined {
  if (!isPastDrain(operation)) return undefined;
  const { attempt, bootID } = operation.machine;
  if (isCallPending(operation) && bootID === node.bootID) return `the provider has been asked to ${attempt?.remedy} it`;
  return node.notReady ? 'the node is not Ready' : undefined;
}
