// A node as one source's budget counts it, and the questions that admission asks of one.

import { type Blocker, isOpenEnded } from '../../model/blocker.ts';
import { type NodeRow, occupiedBy } from '../../model/node-row.ts';
import { isBeforeDrain, type Operation } from '../../model/operation.ts';
import { isStartable, type StoredRequest } from '../../model/request.ts';
import type { UpgradeStatus } from '../../model/upgrade.ts';
import type { GangOnNode } from '../../model/work.ts';
import { seriousFaults } from '../health/faults.ts';
import { canGiveWay } from '../operation/lifecycle.ts';

export interface BudgetNode {
  row: NodeRow;
  request?: StoredRequest;
  /** Set if the node's operation serves this source. */
  operation?: Operation;
  /** Set in a rollout. */
  upgrade?: UpgradeStatus;
  holdsSlot: boolean;
  /** The node's driver does not work, and the operation may fix that. */
  unready: boolean;
  /** The node waits for its group, in which another node needs a person or has a Job to wait for. */
  hasStuckGroup?: boolean;
}

/** Says for what the node waits with a group, if it does. The operation and the group may be another source's. */
export function waitsForGroup({ row }: BudgetNode) {
  const code = row.operation?.blocker?.code;
  return code === 'group-gathering' || code === 'group-return' ? code : undefined;
}

/** Whether the operation will go on without a person, and waits for no job. */
export const isMoving = ({ phase, blocker }: Operation): boolean =>
  phase.kind !== 'held' && !isOpenEnded(blocker) && blocker?.code !== 'jobs-finishing';

/** The node's operation is another source's, and will end without help. */
export const isBusyElsewhere = (node: BudgetNode): boolean =>
  !node.operation && !!node.row.operation && isMoving(node.row.operation) && !waitsForGroup(node);

/** The repair budget bounds what Drover does on its own judgment, so a person's hold and a wait for a rollout take no slot. */
export const takesSlot = (node: BudgetNode): boolean =>
  !node.request?.faults?.onHold && !(node.request?.faults && waitsForGroup(node));

/** In a rollout, a node with no driver pod counts only while it holds a slot, or should have a pod. */
export const isCounted = ({ upgrade, holdsSlot, unready }: BudgetNode): boolean =>
  holdsSlot || unready || (upgrade?.upToDate !== undefined && !upgrade.absent);

export const isQueued = ({ request, holdsSlot }: BudgetNode): boolean => !!request && !holdsSlot;

/** What about the node itself, or its other operation, its request waits for. */
export const ownBlocker = ({ row, request }: BudgetNode): Blocker | undefined =>
  request && (request.blocker ?? occupiedBy(row, request));

/** Whether nothing about the node itself keeps its request from starting. */
export const mayStart = ({ row, request }: Pick<BudgetNode, 'row' | 'request'>): boolean =>
  !!request && isStartable(request) && !occupiedBy(row, request);

export const isUrgent = ({ request }: BudgetNode): boolean => request?.urgency.kind === 'now';

export const isHeld = ({ operation }: BudgetNode): boolean => operation?.phase.kind === 'held';

/** The node has a slot, and no pod has been evicted yet. */
export const isStarting = ({ holdsSlot, operation }: BudgetNode): boolean =>
  holdsSlot && (!operation || isBeforeDrain(operation));

/** The node has a slot but is only waiting, so a node of higher priority may preempt it. */
export const isPreemptible = ({ operation, request }: BudgetNode): boolean =>
  !!operation && !!request && canGiveWay(operation, request);

/** The node has a slot, and will finish without help. */
export const isProgressing = (budgetNode: BudgetNode): boolean =>
  budgetNode.holdsSlot &&
  !isHeld(budgetNode) &&
  !budgetNode.hasStuckGroup &&
  !(budgetNode.request?.faults && waitsForGroup(budgetNode)) &&
  !isOpenEnded(budgetNode.operation?.blocker) &&
  !isPreemptible(budgetNode);

export const isOutOfService = ({ row, holdsSlot }: BudgetNode): boolean =>
  holdsSlot ||
  row.summary.cordoned ||
  row.summary.notReady ||
  !!row.operation ||
  row.requests.some(({ admitted }) => admitted);

/** A node counts once, however many reasons it has. */
export const isUnavailable = (budgetNode: BudgetNode): boolean => isOutOfService(budgetNode) || budgetNode.unready;

export const hasFault = ({ row }: BudgetNode): boolean => seriousFaults(row).length > 0;

/** The gangs that have a pod on the node. Empty for an urgent fault, which waits for no other node. */
export const gangsOn = (budgetNode: BudgetNode): GangOnNode[] =>
  isUrgent(budgetNode) ? [] : (budgetNode.request?.work?.gangs ?? []);

/** The gangs that emptying the node interrupts. */
export const interruptedGangs = (budgetNode: BudgetNode): GangOnNode[] =>
  gangsOn(budgetNode).filter(({ pods }) => pods > 0);

export const countNodes = (budgetNodes: readonly BudgetNode[], test: (budgetNode: BudgetNode) => boolean): number =>
  budgetNodes.filter(test).length;
