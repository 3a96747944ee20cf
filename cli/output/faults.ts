// Faults and repairs, as `plan`, `status`, `why` and the report word them.

import type { NodeStatus } from '../../shared/engine/preview/node-status.ts';
import type { RepairPicture } from '../../shared/engine/preview/plan.ts';
import { sortBy } from '../../shared/model/collections.ts';
import { isSerious, type PublicFault } from '../../shared/model/fault.ts';
import { isHeldState, isQueuedState } from '../../shared/model/states.ts';
import { someOf } from '../../shared/model/text.ts';
import { type Instant, relative } from '../../shared/model/time.ts';
import { type Cell, formatTable } from './table.ts';
import { counted, lines, paint } from './terminal.ts';

export function standingOf({ remedy, silenced, carried, withdrawn, confirmed, deadline }: PublicFault): string {
  if (silenced) return 'released, until it changes';
  if (remedy === 'none') return 'only noted';
  if (carried) return 'unchanged since before the reboot';
  if (!confirmed) return 'not yet confirmed';
  const urgency = deadline ? `can wait until ${deadline}` : 'confirmed';
  return withdrawn ? `${urgency}; its signal has gone, which proves no repair` : urgency;
}

const FAULT_HEADER = ['NODE', 'FAULT', 'SOURCE', 'REMEDY', 'SINCE', 'STANDING'];

export const seriousFirst = (faults: PublicFault[]) =>
  faults.toSorted((a, b) => Number(isSerious(b)) - Number(isSerious(a)));

const faultRow = (fault: PublicFault, now: Instant): Cell[] => [
  fault.node,
  { text: fault.code, style: isSerious(fault) ? 'red' : undefined },
  fault.source,
  fault.remedy,
  relative(Date.parse(fault.since), now),
  standingOf(fault),
];

const nodesWith = (faults: PublicFault[]) => new Set(faults.map(({ node }) => node)).size;

type Tabulate = (header: string[], rows: Cell[][]) => string | undefined;

export function describeFaults(faults: PublicFault[], repairing: boolean, now: Instant, table: Tabulate = formatTable) {
  if (faults.length === 0) return undefined;
  const sick = nodesWith(faults.filter(isSerious));
  const need =
    sick === 0 ? 'none needs a remedy' : `${counted(sick, 'node')} ${sick === 1 ? 'needs' : 'need'} a remedy`;
  return lines([
    `${paint('bold', 'Faults')}: ${faults.length.toLocaleString('en-US')} on ${counted(nodesWith(faults), 'node')}; ${need}`,
    table(
      FAULT_HEADER,
      seriousFirst(faults).map((fault) => faultRow(fault, now)),
    ),
    sick > 0 && !repairing && 'No node is repaired, as the policy has no repair block.',
  ]);
}

export const countRepairs = ({ inProgress, held, pending }: RepairPicture): string =>
  inProgress + pending === 0 ? 'none' : `${inProgress - held} in progress, ${held} held, ${pending} waiting`;

/** The nodes that need a person first, and those that wait for a slot last. */
export const heldFirst = (nodes: NodeStatus[]) =>
  sortBy(nodes, ({ state }) => [!isHeldState(state), isQueuedState(state)]);

export const stateCell = ({ state }: NodeStatus): Cell => ({
  text: state,
  style: isHeldState(state) ? 'red' : undefined,
});

export function describeRepairs(repairs: RepairPicture, table: Tabulate = formatTable): string {
  const rows = heldFirst(repairs.nodes).map((node) => [
    node.name,
    stateCell(node),
    someOf(node.codes ?? [], 2) || '-',
    node.reason,
  ]);
  return lines([
    `${paint('bold', 'Repairs')}: ${countRepairs(repairs)}`,
    rows.length > 0 && table(['NODE', 'STATE', 'FAULTS', 'REASON'], rows),
  ]);
}
