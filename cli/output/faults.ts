// Faults, repairs and rollouts, as `plan`, `status`, `why` and the report word them.

import type { NodeStatus } from '../../shared/engine/preview/node-status.ts';
import type { RepairPicture, RolloutPicture } from '../../shared/engine/preview/plan.ts';
import { sortBy } from '../../shared/model/collections.ts';
import { isSerious, type PublicFault } from '../../shared/model/fault.ts';
import { isHeldState, isQueuedState } from '../../shared/model/states.ts';
import { someOf } from '../../shared/model/text.ts';
import { type Instant, relative } from '../../shared/model/time.ts';
import { redIf, wholeTable } from './table.ts';
import { counted, figure, lines, paint } from './terminal.ts';

export function standingOf({ remedy, silenced, carried, withdrawn, confirmed, deadline }: PublicFault): string {
  if (silenced) return 'released, until it changes';
  if (remedy === 'none') return 'only noted';
  if (carried) return 'unchanged since before the reboot';
  if (!confirmed) return 'not yet confirmed';
  const urgency = deadline ? `can wait until ${deadline}` : 'confirmed';
  return withdrawn ? `${urgency}; its signal has gone, which proves no repair` : urgency;
}

export const seriousFirst = (faults: PublicFault[]) =>
  faults.toSorted((a, b) => Number(isSerious(b)) - Number(isSerious(a)));

const faultRow = (fault: PublicFault, now: Instant) => ({
  Node: fault.node,
  Fault: redIf(isSerious(fault), fault.code),
  Source: fault.source,
  Remedy: fault.remedy,
  Since: relative(Date.parse(fault.since), now),
  Standing: standingOf(fault),
});

const nodesWith = (faults: PublicFault[]) => new Set(faults.map(({ node }) => node)).size;

export const NO_REPAIR_BLOCK = 'No node is repaired, as the policy has no repair block.';

export function describeFaults(faults: PublicFault[], repairing: boolean, now: Instant, table = wholeTable) {
  if (faults.length === 0) return undefined;
  const sick = nodesWith(faults.filter(isSerious));
  const need =
    sick === 0 ? 'none needs a remedy' : `${counted(sick, 'node')} ${sick === 1 ? 'needs' : 'need'} a remedy`;
  return lines([
    `${paint('bold', 'Faults')}: ${figure(faults.length)} on ${counted(nodesWith(faults), 'node')}; ${need}`,
    table(seriousFirst(faults), (fault) => faultRow(fault, now)),
    sick > 0 && !repairing && NO_REPAIR_BLOCK,
  ]);
}

export const countRepairs = ({ inProgress, held, pending }: RepairPicture): string =>
  inProgress + pending === 0 ? 'none' : `${inProgress - held} in progress, ${held} held, ${pending} waiting`;

export const countUpgrades = ({ total, done, inProgress, failed, pending }: Omit<RolloutPicture, 'admit'>): string =>
  `${done} of ${counted(total, 'node')} done, ${inProgress - failed} upgrading, ${failed} failed, ${pending} waiting`;

/** The nodes that need a person first, and those that wait for a slot last. */
export const heldFirst = (nodes: NodeStatus[]) =>
  sortBy(nodes, ({ state }) => [!isHeldState(state), isQueuedState(state)]);

/** A node in a repair or a rollout. `more` are the cells between its state and its reason. */
export const statusRow = <More>({ name, state, reason }: NodeStatus, more: More) => ({
  Node: name,
  State: redIf(isHeldState(state), state),
  ...more,
  Reason: reason,
});

export function describeRepairs(repairs: RepairPicture, table = wholeTable): string {
  return lines([
    `${paint('bold', 'Repairs')}: ${countRepairs(repairs)}`,
    table(heldFirst(repairs.nodes), (node) =>
      statusRow(node, {
        Faults: someOf(node.codes ?? [], 2) || '-',
      }),
    ),
  ]);
}
