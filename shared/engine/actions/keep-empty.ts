// The actions in which Drover only keeps the node empty, while a person or the cloud does the work.

import type { Blocker } from '../../model/blocker.ts';
import type { MachineRemedy } from '../../model/fault.ts';
import { isProviderMaintenance } from '../../model/fault.ts';
import type { Action } from '../operation/request.ts';
import { hold, wait } from '../operation/step.ts';
import type { RepairAction } from './machine.ts';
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
export const keepOnHold: RepairAction = ({ faults, stuck, node, operation }) => {
  const codes = faults.flatMap(({ remedy, code }) => (remedy === 'hold' ? code : []));
  if (codes.length === 0) return undefined;
  const machine = { ...operation?.machine, bootID: node.bootID };
  return { name: 'hold', step: hold({ code: 'on-hold', codes, stuck }, { machine }) };
};

/** Waits for the maintenance that the cloud has scheduled. */
export const awaitCloud: RepairAction = (context) => {
  const { faults, policy } = context;
  if (!faults.every(isProviderMaintenance)) return undefined;
  const from = Math.max(0, ...faults.flatMap(({ cloudActsBy }) => cloudActsBy ?? []));
  const step = wait(`waiting for AWS to carry out ${faults.map(({ code }) => code).join(' and ')}`, {
    timeout: { seconds: policy.rebootTimeoutSeconds, from },
  });
  return { name: 'wait-for-cloud', done: newBoot(context), step };
};
