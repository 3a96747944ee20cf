import type { RolloutPicture } from '../../../shared/engine/preview/plan.ts';
import { UPGRADE_DONE } from '../../../shared/model/states.ts';
import { stateCell } from '../faults.ts';
import { formatTable } from '../table.ts';
import { counted, lines, paint, plain } from '../terminal.ts';

export function describeRollout(rollout: RolloutPicture): string {
  const { name, phase, total, done, inProgress, failed, pending, admit, limit, patientUntil, nodes } = rollout;
  const counts = `${done} of ${counted(total, 'node')} done, ${inProgress} in progress (${failed} failed), ${pending} waiting`;
  const open = nodes.filter(({ state }) => state !== UPGRADE_DONE);
  const hasGroups = open.some(({ group }) => group);
  const inGroup = (cell: string) => (hasGroups ? [cell] : []);
  const rows = open.map((node) => [
    node.name,
    ...inGroup(node.group?.split('=')[1] ?? '-'),
    stateCell(node),
    node.reason,
  ]);
  return lines([
    `${paint('bold', `Rollout ${name}`)} is ${phase}: ${counts}.`,
    rows.length > 0 && formatTable(['NODE', ...inGroup('GROUP'), 'STATE', 'REASON'], rows),
    patientUntil && `Jobs may finish until ${patientUntil}; only those that still run then are interrupted.`,
    admit.length > 0 && plain(`Would start now: ${admit.join(', ')}.`),
    limit && plain(`${admit.length > 0 ? 'No other node' : 'No node'} would start: ${limit}.`),
  ]);
}
