// The checks that a rebooted machine is healthy.
import { type Fault, type Inventory, isProviderMaintenance, nameFault } from '../../model/fault.ts';
import type { Node } from '../../model/objects/node.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { LONGEST_CORDON } from '../../model/request.ts';
import { type Instant, seconds } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';
import { whyShort } from '../health/inventory.ts';
import { type Check, pending } from '../operation/request.ts';

/** No fault has been confirmed since the reboot. */
export const noRelapse =
  (confirmed: Fault[], now: Instant): Check =>
  ({ machine }) => {
    const fault = confirmed.find((each) => !isProviderMaintenance(each));
    if (!fault) return undefined;
    // Wait one step, so that a reboot by someone else is counted before the next attempt replaces this one.
    if (machine.attempt?.at === now) return { verdict: 'pending', reason: 'counting the reboot', pollMs: seconds(1) };
    return { verdict: 'relapse', reason: `it has ${nameFault(fault)}${machine.rebooted ? ' after the reboot' : ''}` };
  };

export const nodeReady =
  ({ conditions }: Node): Check =>
  () =>
    pending(conditions.includes('Ready') ? undefined : 'the node is not Ready');

export const allDevices =
  (inventory: Inventory | undefined, state: NodeState, names: AcceleratorNames): Check =>
  () =>
    pending(inventory && whyShort(inventory, state, names));

/** The node has no fault signal, confirmed or not. Maintenance that is over a day away is ignored. */
export const noSignal =
  (faults: Fault[], now: Instant): Check =>
  () => {
    const fault = faults.find((each) => !isProviderMaintenance(each) || now >= (each.deadline ?? 0) - LONGEST_CORDON);
    return pending(fault && `${nameFault(fault)} ${fault.carried ? 'has stood since before the reboot' : 'stands'}`);
  };
