// What a driver's rollout does to a node whose driver is out of date.

import { isWhole } from '../../model/pod-links.ts';
import type { UpgradeStatus } from '../../model/upgrade.ts';
import { restartDriver } from '../actions/restart-driver.ts';
import { driverReady } from '../checks/driver.ts';
import type { NodeState } from '../fleet-view.ts';
import { isFinished } from '../kube/pods.ts';
import type { Drain, NodeInputs, Upgrade } from '../operation/request.ts';
import { VALIDATOR_POLL } from '../operation/request.ts';
import { type DriverFacts, driverFactsOf } from '../rollouts/driver-facts.ts';
import { whyForced, whyUpgradeNeeded } from '../rollouts/driver-status.ts';
import type { Rollout } from '../rollouts/setup.ts';

function drainsOf(status: UpgradeStatus, facts: DriverFacts): Drain[] {
  const { pod, driver, rollout, gpuPods, drainable } = facts;
  const digest = pod?.agent?.orphan ? undefined : pod?.agent?.configDigest;
  // The new pod will find the same modules loaded and keep them, so nothing has to leave the GPUs.
  if (digest && digest === driver?.daemonSet.configDigest && !whyForced(status, facts)) return [];
  const { podDeletion, drain } = rollout.policy.upgradePolicy;
  const whole = drain.enable ? [{ key: 'drain', policy: drain, pods: drainable }] : [];
  return [{ key: 'podDeletion', policy: podDeletion, pods: gpuPods }, ...whole];
}

/** Emptying the node would not help a driver that is missing, or that is current and has yet to turn ready. */
export function awaitsDriver(rollout: Rollout, status: UpgradeStatus, { state, view }: NodeInputs): boolean {
  const facts = driverFactsOf(rollout, state, view.controls.policy.accelerators);
  return !facts.pod || (facts.current && !whyUpgradeNeeded(status, facts));
}

export function driverUpgrade(rollout: Rollout, status: UpgradeStatus, { state, view }: NodeInputs): Upgrade {
  const facts = driverFactsOf(rollout, state, view.controls.policy.accelerators);
  const { driver, pod, gpuPods } = facts;
  const { validatorSelector, validationTimeoutSeconds, tests } = rollout.policy;
  // Without a DaemonSet there is no new driver to make room for, and its orphan stays unless someone asks for it to go.
  const hasDaemonSet = rollout.drivers.length > 0 && (driver || whyForced(status, facts) || !pod);
  const isValidated = validatorSelector || tests.length > 0 || status.group;
  const drains = drainsOf(status, facts);
  return {
    withdrawn: !driver && !pod && rollout.drivers.length > 0 ? 'the driver no longer runs here' : undefined,
    plan: {
      drains,
      gpuPods,
      stop: hasDaemonSet ? undefined : { code: 'no-daemonset' },
      target: driver?.revision,
      action: (operation) => restartDriver(operation, status, facts),
      checks: isValidated ? [driverReady(facts)] : [],
      // Where the same modules stay loaded the jobs run on, and a test cannot share the GPUs with them.
      tests: drains.length === 0 && gpuPods.length > 0 ? [] : tests,
      checkTimeoutSeconds: validationTimeoutSeconds,
      checkPollMs: VALIDATOR_POLL,
      soakSeconds: 0,
    },
  };
}

/** Why a node cannot be given back when its rollout is switched off, if it cannot. */
export function whyDriverStaysOut({ daemonSet }: UpgradeStatus, { pods }: NodeState): string | undefined {
  // With no record of which DaemonSet is the driver, any of them may be.
  const drivers = pods
    .filter(isWhole)
    .filter((pod) => pod.nodeName && pod.controller?.kind === 'DaemonSet' && !isFinished(pod))
    .filter(({ namespace, controller }) => !daemonSet || daemonSet === `${namespace}/${controller?.name}`);
  const isReady = drivers.length > 0 && drivers.every((pod) => pod.ready && !pod.terminating);
  return isReady ? undefined : 'the driver is not ready';
}
