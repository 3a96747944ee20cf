// The actions in which Drover only keeps the node empty, while a person or the cloud does the work.
import type { Blocker } from '../../model/blocker.ts';
import type { Fault } from '../../model/fault.ts';
import type { Action } from '../operation/request.ts';
import { hold, wait } from '../operation/step.ts';
import { type MachineContext, newBoot } from './machine.ts';

/** Holds the node until a person has rebooted it. `blocker` says what is asked of them. */
export function awaitPerson(blocker: Blocker, context: MachineContext): Action {
  return { name: 'wait-for-person', done: newBoot(context), step: hold(blocker) };
}

/** Waits for the maintenance that the cloud has scheduled. */
export function awaitCloud(events: Fault[], context: MachineContext): Action {
  const from = Math.max(0, ...events.flatMap(({ cloudActsBy }) => cloudActsBy ?? []));
  const step = wait(`waiting for AWS to carry out ${events.map(({ code }) => code).join(' and ')}`, {
    timeout: { seconds: context.policy.rebootTimeoutSeconds, from },
  });
  return { name: 'wait-for-cloud', done: newBoot(context), step };
}
