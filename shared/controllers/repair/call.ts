// The one way in which Drover has a machine rebooted or replaced.

import { callNotice, withCall } from '../../engine/actions/calls.ts';
import { wasTried } from '../../engine/health/machine-record.ts';
import { confirms, decideNode, type OperationEffect } from '../../engine/node/decide.ts';
import { nodeNotice } from '../../engine/operation/notices.ts';
import { messageOf } from '../../model/errors.ts';
import type { ObjectRef } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { MachineRefusal } from '../../model/ports.ts';
import type { Attempt } from '../../model/repair.ts';
import { loadControls } from '../../projection/controls.ts';
import { nodeRows } from '../../projection/operations.ts';
import type { StepInvocation } from '../operation/invocation.ts';
import { type LiveNode, readNode } from '../operation/live-node.ts';
import { queueSteps } from '../operation/sync.ts';
import { forgetAttempt, updateMemory } from './memory.ts';

export type ProviderEffect = OperationEffect & { kind: 'call-provider' };

/** A call that is ready to be made. All that takes time, such as finding the instance, has been done. */
export interface Call {
  /** Names it for the history. */
  how: string;
  /** The object that it creates, which must be deleted afterwards. */
  remediation?: ObjectRef;
  /** @throws MachineRefusal if it is known to have had no effect. */
  make(): Promise<void>;
}

/** @throws MachineRefusal if the provider cannot act on the node. */
export type Provider = (live: LiveNode, effect: ProviderEffect) => Promise<Call>;

type Outcome = Pick<Attempt, 'call' | 'error'>;

const refused = ({ transient, message }: MachineRefusal): Outcome => ({
  call: transient ? undefined : 'refused',
  error: message,
});

/** Whether reads that are under 2 s old still call for it, on the same Node and the same boot. */
function confirmCall({ ports, view, recent }: StepInvocation, { name, uid }: NodeRow, effect: ProviderEffect) {
  return recent(async (read) => {
    const [controls, { was, live }] = await Promise.all([
      read(Symbol('controls'), () => loadControls(ports.table)),
      read(Symbol(name), () => readNode(ports, name, view.controls.policy)),
    ]);
    const unclaimed = withCall(was.data, { uid, ...effect }, 'claimed', {});
    return (
      unclaimed !== was.data && confirms(decideNode(unclaimed, live, { ...view, controls }, ports.clock.now()), effect)
    );
  });
}

/** Claims the attempt, puts the reason on record, checks live, and only then calls. A crash at any point repeats no call. */
export async function callProvider(
  invocation: StepInvocation,
  row: NodeRow,
  live: LiveNode,
  effect: ProviderEffect,
  provider: Provider,
) {
  const { ports, journal } = invocation;
  const { policy } = invocation.view.controls;
  const move = (from: Attempt['call'], outcome: Parameters<typeof withCall>[3]) =>
    nodeRows.update(ports.table, row.name, (stored) => withCall(stored, { uid: row.uid, ...effect }, from, outcome));
  const settle = async (from: Attempt['call'], outcome: Outcome) => {
    await move(from, outcome);
    // A call that was not made is forgotten here, as a step may drop its attempt, or may have done so already.
    if (from && !wasTried({ ...effect.attempt, call: outcome.call }))
      await forgetAttempt(ports.table, effect.attempt, live.node, policy);
    // A call that is to be tried again waits for the node's own timer.
    if (outcome.call) await queueSteps(ports, [row.name]);
  };
  const call = await provider(live, effect).catch((error) =>
    error instanceof MachineRefusal ? error : Promise.reject(error),
  );
  if (call instanceof MachineRefusal) return settle(undefined, refused(call));

  const { before, after: claimed } = await move(undefined, {
    call: 'claimed',
    calledAt: ports.clock.now(),
    remediation: call.remediation,
  });
  if (before === claimed || !claimed) return;
  let outcome: Outcome = {};
  try {
    await journal.recordFirst(policy, [callNotice(claimed, effect.attempt, call.how)]);
    // Once the machine goes its Node may too, and with it the row.
    await updateMemory(ports.table, claimed, { node: live.node }, policy);
    if (!(await confirmCall(invocation, row, effect))) return;
    outcome = await call.make().then(
      (): Outcome => ({ call: 'made' }),
      (error) => (error instanceof MachineRefusal ? refused(error) : { call: 'claimed', error: messageOf(error) }),
    );
    const message = outcome.error ? `${call.how} failed: ${outcome.error}` : `${call.how} was accepted`;
    const detail = { remedy: effect.attempt.remedy, accepted: outcome.call === 'made' };
    journal.note(nodeNotice('RemedyAnswered', claimed, effect.cause.operation, message, detail));
  } finally {
    await settle('claimed', outcome);
  }
}
