import { type ControlPorts, resetBreaker } from '../../../shared/controllers/controls.ts';
import { releaseNode } from '../../../shared/controllers/repair/commands.ts';
import type { MachineRemedy } from '../../../shared/model/fault.ts';
import { operationOf } from '../../../shared/model/node-row.ts';
import { isPastDrain } from '../../../shared/model/operation.ts';
import { REPAIR } from '../../../shared/model/request.ts';
import type { Clock } from '../../../shared/model/time.ts';
import { loadControls } from '../../../shared/projection/controls.ts';
import { nodeRows } from '../../../shared/projection/operations.ts';
import type { SimulatedMachines } from './machines.ts';

/**
 * Plays whoever is on call. `delay` after each notice they do what the manual provider or a rollout's `hold` asks for,
 * or reset the breaker. They also reboot a node that Drover has given up on, once its hardware has been mended.
 * Returns the way to tell them of a notice.
 */
export function onCall(
  ports: ControlPorts,
  machines: SimulatedMachines,
  { clock, delay, tell }: { clock: Clock; delay: number; tell(node: string, message: string): void },
): (type: string, node: string) => void {
  const mended = new Set<string>();

  /** Why the node is held, if it is drained and held. */
  async function holdOn(node: string) {
    const operation = operationOf((await nodeRows.read(ports.table, node)).data, REPAIR);
    return operation?.phase.kind === 'held' && isPastDrain(operation) ? operation.phase.blocker : undefined;
  }

  function carryOut(remedy: MachineRemedy, node: string): Promise<void> {
    tell(node, `a person ${remedy}s the machine`);
    return machines.carryOut(remedy, node);
  }

  async function attend(node: string): Promise<void> {
    await clock.sleep(delay);
    const blocker = await holdOn(node);
    if (blocker?.code === 'awaits-person') await carryOut(blocker.remedy, node);
    else if (blocker && !machines.isFaulty(node) && mended.delete(node)) await carryOut('reboot', node);
  }

  /** The work that a `hold` is for is played as a reboot. */
  async function attendRollout(node: string): Promise<void> {
    const blockerNow = async () => (await nodeRows.read(ports.table, node)).data?.operation?.blocker;
    await clock.sleep(delay);
    const blocker = await blockerNow();
    if (blocker?.code !== 'awaits-person' && blocker?.code !== 'awaits-release') return;
    await carryOut(blocker.code === 'awaits-person' ? blocker.remedy : 'reboot', node);
    if ((await blockerNow())?.code === 'awaits-release') await releaseNode(ports, node, { by: 'a person' });
  }

  async function reset(): Promise<void> {
    if (!(await loadControls(ports.table)).policy.repair) return;
    await clock.sleep(delay);
    await resetBreaker(ports, { by: 'a person' });
  }

  machines.onMended = async (node) => {
    mended.add(node);
    const blocker = await holdOn(node);
    if (blocker && blocker.code !== 'awaits-person') await attend(node);
  };
  return (type, node) => {
    if (type === 'RepairHeld') void attend(node);
    if (type === 'ActionRequired') void attendRollout(node);
    if (type === 'RepairFinished') mended.delete(node);
    if (type === 'BreakerTripped') void reset();
  };
}
