import type { Action } from '../operation/request.ts';
import { type MachineContext, providerAction } from './machine.ts';

/** Asks the provider to replace the machine. The operation ends when the Node is deleted. */
export function replace(context: MachineContext): Action {
  const timeoutSeconds = context.policy.replaceTimeoutSeconds;
  const action = providerAction({ remedy: 'replace', awaited: 'waiting for the node to go', timeoutSeconds }, context);
  const { machine, phase } = context.operation ?? {};
  // A new boot ID does not stop a termination. A remediation operator, though, may reboot instead of replacing.
  const isTerminating =
    action.begun && !machine?.remediation && (machine?.attempt?.call === 'made' || phase?.kind === 'acting');
  return isTerminating ? { ...action, done: undefined } : action;
}
