// A node asks to be emptied for each rollout in which its driver is out of date.
import type { Blocker } from '../../model/blocker.ts';
import { entryOf } from '../../model/collections.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { isWhole } from '../../model/pod-links.ts';
import { rolloutSource } from '../../model/request.ts';
import { type DriverStatus, NVIDIA_KEYS } from '../../model/upgrade.ts';
import { restartDriver } from '../actions/restart-driver.ts';
import { driverReady } from '../checks/driver.ts';
import { VALIDATOR_POLL, validatorsReady } from '../checks/validators.ts';
import { type DriverFacts, driverFactsOf } from '../drivers/facts.ts';
import { rolloutsIn } from '../drivers/setup.ts';
import { whyForced, whyUpgradeNeeded } from '../drivers/status.ts';
import type { DriversView, NodeState } from '../fleet-view.ts';
import { isFinished } from '../kube/pods.ts';
import { cordonOwner } from '../operation/cordon.ts';
import { otherOwner } from '../operation/owners.ts';
import type { Drain, Plan, Request } from '../operation/request.ts';

/** Why no upgrade may start on a node, if none may. */
function upgradeBlocker(node: Node, row: NodeRow): Blocker | undefined {
  if (node.labels[NVIDIA_KEYS.skip] === 'true')
    return { code: 'node-skipped', detail: `held back by the label ${NVIDIA_KEYS.skip}` };
  if (node.labels[NVIDIA_KEYS.state] || node.annotations[NVIDIA_KEYS.enabled] === 'true') {
    const detail = `NVIDIA's upgrade controller has it; turn its autoUpgrade off, which removes ${NVIDIA_KEYS.state} and ${NVIDIA_KEYS.enabled}`;
    return { code: 'other-owner', detail };
  }
  const owner = otherOwner(node, row);
  if (owner) return { code: 'other-owner', detail: owner };
  return node.notReady ? { code: 'node-not-ready' } : undefined;
}

function drainsOf(status: DriverStatus, facts: DriverFacts): Drain[] {
  const { pod, driver, rollout, gpuPods, drainable } = facts;
  const digest = pod?.agent?.orphan ? undefined : pod?.agent?.configDigest;
  // The new pod will find the same modules loaded and keep them, so nothing has to leave the GPUs.
  if (digest && digest === driver?.daemonSet.configDigest && !whyForced(status, facts)) return [];
  const { podDeletion, drain } = rollout.policy.upgradePolicy;
  const whole = drain.enable ? [{ key: 'drain', policy: drain, pods: drainable }] : [];
  return [{ key: 'podDeletion', policy: podDeletion, pods: gpuPods }, ...whole];
}

function planUpgrade(status: DriverStatus, facts: DriverFacts): Plan {
  const { rollout, driver, pod, gpuPods, jobs, validators } = facts;
  const { protectJobs, gangs, noticeSeconds, maxHoldSeconds, upgradePolicy, validatorSelector } = rollout.policy;
  // Without a DaemonSet there is no new driver to make room for, and its orphan stays unless someone asks for it to go.
  const hasDaemonSet = rollout.drivers.length > 0 && (driver || whyForced(status, facts) || !pod);
  return {
    protectJobs,
    gangs: gangs !== 'off',
    noticeSeconds,
    maxHoldSeconds,
    drains: drainsOf(status, facts),
    gpuPods,
    waitForCompletion: { pods: jobs, timeoutSeconds: upgradePolicy.waitForCompletion.timeoutSeconds },
    stop: hasDaemonSet ? undefined : { code: 'no-daemonset' },
    target: driver?.revision,
    action: (operation) => restartDriver(operation, status, facts),
    checks: validatorSelector ? [driverReady(facts), validatorsReady(validators, validatorSelector)] : [],
    checkTimeoutSeconds: rollout.policy.validationTimeoutSeconds,
    checkPollMs: VALIDATOR_POLL,
    soakSeconds: 0,
  };
}

const requestFor = (name: string) =>
  ({ source: rolloutSource(name), urgency: { kind: 'whenever' }, purpose: `for the rollout ${name}` }) as const;

export function upgradeRequest(row: NodeRow, status: DriverStatus, facts: DriverFacts): Request {
  const { rollout, node, driver, pod } = facts;
  const blocker = upgradeBlocker(node, row);
  return {
    ...requestFor(rollout.name),
    blocker,
    withdrawn: !driver && !pod && rollout.drivers.length > 0 ? 'the driver no longer runs here' : undefined,
    plan: planUpgrade(status, facts),
    steers: rollout.policy.steer && !rollout.blocker && !blocker,
  };
}

/** The rollout is off, or gone from the policy. All that is left to do is to lift its cordon, once the driver is ready. */
function switchedOff(name: string, row: NodeRow, { pods, node }: NodeState): Request {
  const { daemonSet } = entryOf(row.drivers, name) ?? {};
  // With no record of which DaemonSet is the driver, any of them may be.
  const drivers = pods
    .filter(isWhole)
    .filter((pod) => pod.nodeName && pod.controller?.kind === 'DaemonSet' && !isFinished(pod))
    .filter(({ namespace, controller }) => !daemonSet || daemonSet === `${namespace}/${controller?.name}`);
  const isReady = drivers.length > 0 && drivers.every((pod) => pod.ready && !pod.terminating);
  const detail = `the rollout is switched off, but the driver is not ready, so ${node.name} stays cordoned`;
  return {
    ...requestFor(name),
    withdrawn: isReady || !cordonOwner(node, row) ? 'the rollout is switched off' : undefined,
    plan: { code: 'switched-off', detail },
  };
}

export function upgradeRequests(row: NodeRow, state: NodeState, view: DriversView): Request[] {
  return Object.entries(row.drivers).flatMap(([name, status]) => {
    const operation = operationOf(row, rolloutSource(name));
    const rollout = rolloutsIn(view).find((each) => each.name === name);
    if (!rollout || rollout.off) return operation ? switchedOff(name, row, state) : [];
    if (status.upToDate !== false) return [];
    const facts = driverFactsOf(rollout, state, view.controls.policy.accelerators);
    // Emptying the node would not help a driver that is missing, or that is current and has yet to turn ready.
    const awaitsDriver = !facts.pod || (facts.current && !whyUpgradeNeeded(status, facts));
    return awaitsDriver && !operation ? [] : upgradeRequest(row, status, facts);
  });
}
