// A node asks to be emptied for each rollout in which it is out of date.

import type { Blocker } from '../../model/blocker.ts';
import { type NodeRow, operationOf, requestOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Operation } from '../../model/operation.ts';
import { rolloutSource } from '../../model/request.ts';
import { phaseOfState } from '../../model/states.ts';
import { seconds } from '../../model/time.ts';
import { NVIDIA_KEYS, type UpgradeStatus } from '../../model/upgrade.ts';
import { freezeOf } from '../disruption/gate.ts';
import { activePods, selectPods } from '../kube/pods.ts';
import { cordonOwner } from '../operation/cordon.ts';
import { otherOwner } from '../operation/owners.ts';
import type { NodeInputs, Plan, Request } from '../operation/request.ts';
import { type Rollout, rolloutsIn } from '../rollouts/setup.ts';
import { awaitsDriver, driverUpgrade, whyDriverStaysOut } from './driver-upgrade.ts';
import { nodeUpgrade, whyNodeStaysOut } from './node-upgrade.ts';
import { awaitedPods, freeGpus } from './work.ts';

/** Why no rollout may start on a node, if none may. */
function whyNotStartable(rollout: Rollout, node: Node, row: NodeRow): Blocker | undefined {
  if (node.labels[NVIDIA_KEYS.skip] === 'true')
    return { code: 'node-skipped', detail: `held back by the label ${NVIDIA_KEYS.skip}` };
  const nvidiaState = node.labels[NVIDIA_KEYS.state];
  if (!rollout.nodes && (nvidiaState || node.annotations[NVIDIA_KEYS.enabled] === 'true')) {
    const detail = `NVIDIA's upgrade controller has it; turn its autoUpgrade off, which removes ${NVIDIA_KEYS.state} and ${NVIDIA_KEYS.enabled}`;
    return { code: 'other-owner', detail };
  }
  const owner = phaseOfState(nvidiaState) ? "NVIDIA's upgrade controller has begun on it" : otherOwner(node, row);
  if (owner) return { code: 'other-owner', detail: owner };
  return node.notReady ? { code: 'node-not-ready' } : undefined;
}

/** `letJobsFinishSeconds` counts from when the rollout could first act on its present target. */
function patienceOf(rollout: Rollout, row: NodeRow, status: UpgradeStatus, { view, now }: NodeInputs) {
  const { name, policy, notBefore, blocker } = rollout;
  if (policy.letJobsFinishSeconds === 0) return {};
  const target = status.revision ?? '';
  const known = requestOf(row, rolloutSource(name))?.begun;
  const mayAct = !blocker && !freezeOf(view.controls, now, name);
  const begun = known?.target === target ? known : mayAct ? { target, at: now } : undefined;
  const until = Math.max(begun?.at ?? status.since, notBefore) + seconds(policy.letJobsFinishSeconds);
  return { begun, patientUntil: now < until ? until : undefined };
}

const requestFor = (name: string) =>
  ({ source: rolloutSource(name), urgency: { kind: 'whenever' }, purpose: `for the rollout ${name}` }) as const;

export function rolloutRequest(rollout: Rollout, row: NodeRow, status: UpgradeStatus, inputs: NodeInputs): Request {
  const { state, view } = inputs;
  const { protectJobs, gangs, noticeSeconds, maxHoldSeconds, upgradePolicy, steer } = rollout.policy;
  const upgrade = rollout.nodes ? nodeUpgrade(rollout, row, status, inputs) : driverUpgrade(rollout, status, inputs);
  const { begun, patientUntil } = patienceOf(rollout, row, status, inputs);
  const selected = selectPods(rollout.selectors.jobs, activePods(state));
  const plan: Plan = {
    ...upgrade.plan,
    protectJobs,
    noticeSeconds,
    maxHoldSeconds,
    gangs: gangs !== 'off',
    group: status.group,
    awaited: patientUntil ? awaitedPods(upgrade.plan) : [],
    waitForCompletion: { pods: selected, timeoutSeconds: upgradePolicy.waitForCompletion.timeoutSeconds },
  };
  const blocker = whyNotStartable(rollout, state.node, row) ?? upgrade.blocker;
  // A cordon must idle nothing. A group's other nodes would stand idle beside even a full node.
  const staysOpen =
    plan.awaited.length > 0 && (!!plan.group || freeGpus(plan, state, view.controls.policy.accelerators) > 0);
  return {
    ...requestFor(rollout.name),
    blocker: blocker ?? (patientUntil && staysOpen ? { code: 'not-due', until: patientUntil } : undefined),
    withdrawn: upgrade.withdrawn,
    steers: steer && !rollout.blocker && !blocker,
    plan,
    begun,
    patientUntil,
  };
}

/** The rollout is off, or gone from the policy. All that is left to do is to lift its cordon, once that is safe. */
function switchedOff(operation: Operation, status: UpgradeStatus, row: NodeRow, { state }: NodeInputs): Request {
  const unsafe = status.machine ? whyNodeStaysOut(operation, state) : whyDriverStaysOut(status, state);
  const cause = unsafe ?? (operation.test?.last?.verdict === 'failed' && 'it has failed a test');
  const detail = `the rollout is switched off, but ${cause}, so ${row.name} stays cordoned`;
  return {
    ...requestFor(operation.source.name),
    withdrawn: cause && cordonOwner(state.node, row) ? undefined : 'the rollout is switched off',
    plan: { code: 'switched-off', detail },
  };
}

export function rolloutRequests(row: NodeRow, inputs: NodeInputs): Request[] {
  return Object.entries(row.upgrades).flatMap(([name, status]) => {
    const operation = operationOf(row, rolloutSource(name));
    const rollout = rolloutsIn(inputs.view).find((each) => each.name === name);
    if (!rollout || rollout.off) return operation ? switchedOff(operation, status, row, inputs) : [];
    if (status.upToDate !== false || (!operation && !rollout.nodes && awaitsDriver(rollout, status, inputs))) return [];
    return rolloutRequest(rollout, row, status, inputs);
  });
}
