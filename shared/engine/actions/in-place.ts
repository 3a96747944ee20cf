// The repairs that need no reboot. The node's checks and tests then decide whether its faults are over.

import type { Fault } from '../../model/fault.ts';
import { nameFault } from '../../model/fault.ts';
import type { TestPolicy } from '../../model/machine-policy.ts';
import type { Operation } from '../../model/operation.ts';
import { seconds } from '../../model/time.ts';
import { wait } from '../operation/step.ts';
import { runTests } from '../operation/tests.ts';
import type { RepairAction, RepairContext } from './machine.ts';
import { newBoot } from './machine.ts';

/** A fault that comes this often in the window, although the node passes its tests, gets a reboot. */
const MAX_RETURNS = 3;

interface InPlaceRepair {
  name: string;
  isFor(fault: Fault): boolean;
  /** Run on the empty node in order, as tests are. If one fails, the machine is rebooted. */
  pods: TestPolicy[];
  /** For the history, once the pods have succeeded. */
  reason: string;
}

function keepsComing({ code }: Fault, { memory, policy, now }: RepairContext): boolean {
  const recent = memory?.machine?.faults.filter(({ at }) => now - at < seconds(policy.reboots.windowSeconds)) ?? [];
  return recent.filter((each) => each.code === code).length >= MAX_RETURNS;
}

function isUnderWay(name: string, operation: Operation): boolean {
  const { phase } = operation;
  const active = phase.kind === 'held' && phase.blocker.code === 'test-not-run' ? phase.resume : phase;
  return active.kind === 'acting' && active.action === name;
}

export const repairInPlace =
  ({ name, isFor, pods, reason }: InPlaceRepair): RepairAction =>
  (context) => {
    const { faults, operation } = context;
    if (faults.length === 0 || !faults.every((fault) => isFor(fault) && !keepsComing(fault, context))) return undefined;
    const step = operation && isUnderWay(name, operation) ? runTests(pods, operation, context) : wait(name);
    if (step) return { name, done: newBoot(context), step };
    const machine = pods.length > 0 ? { ...operation?.machine, treated: faults.map(nameFault) } : undefined;
    return { name, done: { reason, machine }, step: wait(name) };
  };

/** The remedy `test`: nothing is done to the machine. */
export const goToTests = repairInPlace({
  name: 'test',
  isFor: ({ remedy }) => remedy === 'test',
  pods: [],
  reason: 'it is to be tested',
});
