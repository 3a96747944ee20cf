import type { RolloutPicture } from '../../../shared/engine/preview/plan.ts';
import { UPGRADE_DONE } from '../../../shared/model/states.ts';
import { countUpgrades, statusRow } from '../faults.ts';
import { wholeTable } from '../table.ts';
import { lines, paint, plain } from '../terminal.ts';

export function describeRollout(rollout: RolloutPicture): string {
  const { name, phase, admit, limit, patientUntil, nodes } = rollout;
  const open = nodes.filter(({ state }) => state !== UPGRADE_DONE);
  const hasGroups = open.some(({ group }) => group);
  const groupCell = (group?: string) => (hasGroups ? { Group: group?.split('=')[1] } : {});
  return lines([
    `${paint('bold', `Rollout ${name}`)} is ${phase}: ${countUpgrades(rollout)}.`,
    wholeTable(open, (node) => {
      const { Node, ...rest } = statusRow(node, {});
      return { Node, ...groupCell(node.group), ...rest };
    }),
    patientUntil && `Jobs may finish until ${patientUntil}; only those that still run then are interrupted.`,
    admit.length > 0 && plain(`Would start now: ${admit.join(', ')}.`),
    limit && plain(`${admit.length > 0 ? 'No other node' : 'No node'} would start: ${limit}.`),
  ]);
}
