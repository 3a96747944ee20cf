// The checks that a machine is healthy after a repair, or after a rollout of nodes.

import { type Fault, isProviderMaintenance, nameFault } from '../../model/fault.ts';
import { isLeftToTests } from '../../model/operation.ts';
import { LONGEST_CORDON } from '../../model/request.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { whyShort } from '../health/inventory.ts';
import type { MachineCheck, MachineFacts } from '../operation/request.ts';
import { type Check, pending } from '../operation/request.ts';

/** No fault has been confirmed since the reboot. */
export const noRelapse =
  (confirmed: Fault[], now: Instant): Check =>
  (operation) => {
    const { machine } = operation;
    const fault = confirmed.find((each) => !isProviderMaintenance(each) && !isLeftToTests(each, operation));
    if (!fault) return undefined;
    // Wait one step, so that a reboot by someone else is counted before the next attempt replaces this one.
    if (machine.attempt?.at === now) return { verdict: 'pending', reason: 'counting the reboot', pollMs: seconds(1) };
    return { verdict: 'relapse', reason: `it has ${nameFault(fault)}${machine.rebooted ? ' after the reboot' : ''}` };
  };

const nodeReady: MachineCheck = ({ state }) =>
  state.node.conditions.includes('Ready') ? undefined : 'the node is not Ready';

const allDevices: MachineCheck = ({ inventory, state, accelerators }) =>
  inventory && whyShort(inventory, state, accelerators);

/** Maintenance that is over a day away is ignored. */
const noSignal: MachineCheck = ({ faults, now }, operation) => {
  const isNear = (each: Fault) => !isProviderMaintenance(each) || now >= (each.deadline ?? 0) - LONGEST_CORDON;
  const fault = faults.find((each) => isNear(each) && !isLeftToTests(each, operation));
  return fault && `${nameFault(fault)} ${fault.carried ? 'has stood since before the reboot' : 'stands'}`;
};

const validatorsReady: MachineCheck = ({ validators }) => validators;

const CHECKS: MachineCheck[] = [nodeReady, allDevices, noSignal, validatorsReady];

export const machineChecks = (facts: MachineFacts): Check[] =>
  CHECKS.map((check) => (operation) => pending(check(facts, operation)));
