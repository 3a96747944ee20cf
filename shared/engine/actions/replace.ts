import type { Action } from '../operation/request.ts';
import { type MachineContext, providerAction } from './machine.ts';

/** Has the provider give the machine up for another. The operation ends when the Node goes. */
export function replace(context: MachineContext): Action {
  const timeoutSeconds = context.policy.replaceTimeoutSeconds;
  const action = providerAction({ remedy: 'replace', awaited: 'waiting for the node to go', timeoutSeconds }, context);
  const { machine, phase } = context.operation ?? {};
  // An instance that is being terminated still goes, whatever its next boot looks like. A template's operator may only reboot it.
  const isTerminating =
    action.begun && !machine?.remediation && (machine?.attempt?.call === 'made' || phase?.kind === 'acting');
  return isTerminating ? { ...action, done: undefined } : action;
}
