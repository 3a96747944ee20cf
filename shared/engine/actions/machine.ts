// What the actions on a machine share: the one call to a provider that each attempt makes, and the sign of a reboot.

import type { Fault, MachineRemedy } from '../../model/fault.ts';
import type { MachinePolicy } from '../../model/machine-policy.ts';
import type { PodOutcome } from '../../model/node-test.ts';
import type { Node } from '../../model/objects/node.ts';
import { isCallPending, type Operation } from '../../model/operation.ts';
import type { Attempt, MachineMemory, RemediationError } from '../../model/repair.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { type Instant, minutes, seconds } from '../../model/time.ts';
import { wasTried } from '../health/machine-record.ts';
import type { Action } from '../operation/request.ts';
import { hold, type Step, wait } from '../operation/step.ts';

export interface MachineContext {
  node: Node;
  operation: Operation | undefined;
  policy: MachinePolicy;
  /** What a new attempt is for. */
  cause: Pick<Attempt, 'codes' | 'planned' | 'afterFailedReboot'>;
  remediationError?: RemediationError;
  now: Instant;
}

export interface RepairContext extends MachineContext {
  policy: RepairPolicy;
  /** The confirmed faults. */
  faults: Fault[];
  memory?: MachineMemory;
  /** Names the pods that cannot stop. */
  stuck?: string;
  testPod?: PodOutcome;
}

/** The action for a node's faults, or undefined if they are not what this action is for. */
export type RepairAction = (context: RepairContext) => Action | undefined;

/** How soon a provider that has yet to take the call is asked again. */
const PROVIDER_POLL = seconds(15);
/** How long a remediation operator may take to recover from an error, such as a conflict on its first write. */
const OPERATOR_GRACE = minutes(1);

/** Set once the node has a new boot ID. Whoever rebooted it, that counts as one of its reboots. */
export function newBoot({ node, operation, cause, now }: MachineContext): Action['done'] {
  const { bootID, attempt: last } = operation?.machine ?? {};
  if (!bootID || !node.bootID || bootID === node.bootID) return undefined;
  const own = last && !last.done && (last.remedy === 'reboot' || wasTried(last)) ? last : undefined;
  const attempt: Attempt = { ...(own ?? { remedy: 'reboot', at: now, ...cause }), call: 'made', done: true };
  const machine = { ...operation?.machine, bootID: node.bootID, rebooted: true, attempt };
  return { reason: 'it has a new boot ID', machine };
}

interface ProviderCall {
  remedy: MachineRemedy;
  /** What is waited for once the provider has taken the call. */
  awaited: string;
  timeoutSeconds: number;
}

function stepOfCall(
  attempt: Attempt,
  { remedy, awaited, timeoutSeconds }: ProviderCall,
  context: MachineContext,
): Step {
  const { operation, policy, remediationError: error, now } = context;
  const { call, calledAt = attempt.at } = attempt;
  if (!call) {
    return wait(`asking the provider to ${remedy} the machine${attempt.error ? `: ${attempt.error}` : ''}`, {
      timeout: { seconds: timeoutSeconds },
      pollMs: PROVIDER_POLL,
      effect: { kind: 'call-provider', attempt, provider: policy.provider },
      set: { machine: { ...operation?.machine, attempt } },
    });
  }
  if (call === 'refused') return hold({ code: 'provider-failed', remedy, detail: attempt.error ?? 'it was refused' });
  if (error && !error.harmless && (error.final || now >= calledAt + OPERATOR_GRACE))
    return hold({ code: 'provider-failed', remedy, detail: error.message });
  const isInDoubt = call === 'claimed' && now >= calledAt + seconds(timeoutSeconds);
  const doubt =
    isInDoubt &&
    `the call may not have been made, and "drover ${operation?.source.kind === 'rollout' ? 'retry' : 'repair'}" makes it again`;
  return wait([awaited, error?.message, doubt].filter(Boolean).join('; '), {
    timeout: { seconds: timeoutSeconds, from: calledAt },
    pollMs: operation?.machine.remediation && PROVIDER_POLL,
  });
}

/** An action that the policy's provider carries out, and that a new boot ID ends. */
export function providerAction(call: ProviderCall, context: MachineContext): Action {
  const { operation, cause, now } = context;
  const { attempt: last } = operation?.machine ?? {};
  const own = last?.remedy === call.remedy && !last.done ? last : undefined;
  const step = stepOfCall(own ?? { remedy: call.remedy, at: now, ...cause }, call, context);
  return { name: call.remedy, done: newBoot(context), begun: !!own && isCallPending(operation), step };
}
