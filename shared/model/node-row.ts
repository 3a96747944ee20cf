import { entryOf } from './collections.ts';
import type { NodeHealth } from './fault.ts';
import type { GpusInUse } from './lost-time.ts';
import type { NodeOperation, OperationRef } from './operation.ts';
import { isUnderRepair, type NodeRepair, REPAIR } from './repair.ts';
import type { Instant } from './time.ts';
import { isInProgress, type NodeUpgrade } from './upgrade.ts';

/** What a budget needs to know of a node. */
export interface NodeSummary {
  cordoned: boolean;
  notReady: boolean;
  /** Why no upgrade may start on it, if none may. */
  barred?: string;
}

/** One node's part in every operation. They share an item, which is what keeps a node to one at a time. */
export interface NodeRow {
  name: string;
  uid: string;
  summary: NodeSummary;
  rollouts: Record<string, NodeUpgrade>;
  health?: NodeHealth;
  repair?: NodeRepair;
  inUse?: GpusInUse;
  /** When time alone will next confirm a fault or make a repair due. */
  reviewAt?: Instant;
  /** When its Node was found deleted in the middle of a repair. */
  deletedAt?: Instant;
  /** A cordon of Drover's that someone lifted. Should the node be cordoned again, that one is theirs. */
  liftedCordon?: string;
  /** NVSentinel's marks as they were when the node was last seen in service. */
  leftoverMarks?: string;
  /** The time of the one timer that counts. */
  wakeAt?: Instant;
  /** Set while steps fail, as when the API server refuses a call. */
  trouble?: { message: string; failures: number };
}

/** The operation that has the node, if one does. A failed one keeps it. */
export function activeOperation(row: NodeRow | undefined): { ref: OperationRef; operation: NodeOperation } | undefined {
  if (isUnderRepair(row?.repair)) return { ref: REPAIR, operation: row.repair };
  const [name, operation] = Object.entries(row?.rollouts ?? {}).find(([, each]) => isInProgress(each)) ?? [];
  return name && operation ? { ref: { kind: 'rollout', name }, operation } : undefined;
}

export const operationOf = (row: NodeRow | undefined, { kind, name }: OperationRef): NodeOperation | undefined =>
  kind === 'repair' ? row?.repair : entryOf(row?.rollouts, name);

/** The row with some of an operation's fields changed. */
export function withOperation(
  row: NodeRow,
  { kind, name }: OperationRef,
  changes: Partial<Omit<NodeOperation, 'state'>>,
): NodeRow {
  if (kind === 'repair') return row.repair ? { ...row, repair: { ...row.repair, ...changes } } : row;
  const upgrade = entryOf(row.rollouts, name);
  return upgrade ? { ...row, rollouts: { ...row.rollouts, [name]: { ...upgrade, ...changes } } } : row;
}

/** A row of an earlier release does not say, until its next step. */
export const isDriverRestarting = ({ rollouts }: NodeRow): boolean =>
  Object.values(rollouts).some(
    ({ restarting, state }) =>
      restarting ?? (state === 'pod-restart-required' || state === 'validation-required' || state === 'upgrade-failed'),
  );

const isOutOfDate = ({ state, off, awaitsDriver }: NodeUpgrade) =>
  !off && !awaitsDriver && !!state && state !== 'upgrade-done';

/** The names of the nodes that a rollout has yet to finish with. */
export const outOfDateNodes = (rows: readonly NodeRow[]): Set<string> =>
  new Set(rows.filter(({ rollouts }) => Object.values(rollouts).some(isOutOfDate)).map(({ name }) => name));
