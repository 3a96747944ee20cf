import type { RolloutPicture } from '../../../shared/engine/preview/plan.ts';
import { UPGRADE_DONE } from '../../../shared/model/states.ts';
import { stateCell } from '../faults.ts';
import { formatTable } from '../table.ts';
import { counted, lines, paint, plain } from '../terminal.ts';

export function describeRollout(rollout: RolloutPicture): string {
  const { name, phase, total, done, inProgress, failed, pending, admit, limit, nodes } = rollout;
  const counts = `${done} of ${counted(total, 'node')} done, ${inProgress} in progress (${failed} failed), ${pending} waiting`;
  const open = nodes.filter(({ state }) => state !== UPGRADE_DONE);
  const rows = open.map((node) => [node.name, stateCell(node), node.reason]);
  return lines([
    `${paint('bold', `Rollout ${name}`)} is ${phase}: ${counts}.`,
    rows.length > 0 && formatTable(['NODE', 'STATE', 'REASON'], rows),
    admit.length > 0 && plain(`Would start now: ${admit.join(', ')}.`),
    limit && plain(`${admit.length > 0 ? 'No other node' : 'No node'} would start: ${limit}.`),
  ]);
}
