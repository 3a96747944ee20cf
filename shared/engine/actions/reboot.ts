import type { Action } from '../operation/request.ts';
import { type MachineContext, providerAction } from './machine.ts';

/** Asks the provider to reboot the machine. */
export function reboot(context: MachineContext): Action {
  const timeoutSeconds = context.policy.rebootTimeoutSeconds;
  return providerAction({ remedy: 'reboot', awaited: 'waiting for a new boot ID', timeoutSeconds }, context);
}
