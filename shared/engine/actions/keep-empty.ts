// The actions in which Drover only keeps the node empty, while a person, the cloud or a test does the work.

import type { Blocker } from '../../model/blocker.ts';
import type { Fault, MachineRemedy } from '../../model/fault.ts';
import type { Action } from '../operation/request.ts';
import { hold, wait } from '../operation/step.ts';
import { type MachineContext, newBoot } from './machine.ts';

/** Holds the node until a person has rebooted it. `blocker` says what is asked of them. */
export function awaitPerson(blocker: Blocker, context: MachineContext): Action {
  return { name: 'wait-for-person', done: newBoot(context), step: hold(blocker) };
}

/** In a rollout, waiting for a person's reboot or replacement is the plan, and no failure. */
export function awaitManualWork(remedy: MachineRemedy, context: MachineContext): Action {
  const step = wait({ code: 'awaits-person', remedy, detail: 'the provider is manual' });
  return { name: 'wait-for-person', done: newBoot(context), step };
}

/** A rollout's `hold`. The work may take any number of reboots, so only `drover release` ends it. */
export function awaitRelease({ operation }: MachineContext): Action {
  const { phase, command } = operation ?? {};
  const done = phase?.kind === 'acting' && command?.kind === 'proceed' ? { reason: command.reason ?? '' } : undefined;
  return { name: 'wait-for-release', done, step: wait({ code: 'awaits-release' }) };
}

/** A repair's `hold`. A reboot does not end it, and is not counted. */
export function keepOnHold(codes: string[], stuck: string | undefined, { node, operation }: MachineContext): Action {
  return {
    name: 'hold',
    step: hold({ code: 'on-hold', codes, stuck }, { machine: { ...operation?.machine, bootID: node.bootID } }),
  };
}

/** Nothing is done to the machine: once it is empty, its checks and tests begin. */
export function goToTests(context: MachineContext): Action {
  const { phase } = context.operation ?? {};
  const isEmpty = phase?.kind === 'acting' && phase.action === 'test';
  return { name: 'test', done: isEmpty ? { reason: 'it is to be tested' } : newBoot(context), step: wait('testing') };
}

/** Waits for the maintenance that the cloud has scheduled. */
export function awaitCloud(events: Fault[], context: MachineContext): Action {
  const from = Math.max(0, ...events.flatMap(({ cloudActsBy }) => cloudActsBy ?? []));
  const step = wait(`waiting for AWS to carry out ${events.map(({ code }) => code).join(' and ')}`, {
    timeout: { seconds: context.policy.rebootTimeoutSeconds, from },
  });
  return { name: 'wait-for-cloud', done: newBoot(context), step };
}
