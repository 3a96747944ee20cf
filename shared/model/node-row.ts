import type { Blocker } from './blocker.ts';
import type { NodeHealth } from './fault.ts';
import { INSTANCE_TYPE_LABEL } from './labels.ts';
import type { GpusInUse } from './lost-time.ts';
import type { Node } from './objects/node.ts';
import { isPastDrain, type Operation } from './operation.ts';
import { isBinding, isSameSource, REPAIR, type RequestSource, rolloutSource, type StoredRequest } from './request.ts';
import type { Instant } from './time.ts';
import type { UpgradeStatus } from './upgrade.ts';

/** What a budget needs to know of a node. */
export interface NodeSummary {
  cordoned: boolean;
  notReady: boolean;
}

export const summaryOf = (node: Node): NodeSummary => ({ cordoned: node.unschedulable, notReady: node.notReady });

/** What the cloud calls a node's machine. */
export interface Instance {
  providerID?: string;
  instanceType?: string;
}

export function instanceNamesOf({ providerID, labels }: Node): Instance | undefined {
  const instanceType = labels[INSTANCE_TYPE_LABEL];
  return providerID || instanceType ? { providerID, instanceType } : undefined;
}

/** All that Drover remembers of one node. */
export interface NodeRow {
  name: string;
  uid: string;
  summary: NodeSummary;
  /** For notices, which may come when the Node is gone. */
  instance?: Instance;
  health?: NodeHealth;
  /** By rollout. */
  upgrades: Record<string, UpgradeStatus>;
  /** At most one for each source. */
  requests: StoredRequest[];
  operation?: Operation;
  inUse?: GpusInUse;
  /** The node's driver or machine is restarting for a rollout, so health signals are ignored. */
  driverRestarting?: boolean;
  /** When a signal next becomes a confirmed fault, or a request becomes due. */
  reviewAt?: Instant;
  /** When the Node object was found deleted, during a repair or a replacement. */
  deletedAt?: Instant;
  /** Pods on the node may have an eviction warning, which must be removed if they stay. */
  warnedPods?: boolean;
  /** The annotation of a Drover cordon that someone else removed. A later cordon is then not Drover's. */
  liftedCordon?: string;
  /** NVSentinel's marks as they were when the node was last seen in service. */
  leftoverMarks?: string;
  /** When the node's timer fires. Timer messages for any other time are dropped. */
  wakeAt?: Instant;
  /** Set while steps fail, as when the API server refuses a call. */
  trouble?: { message: string; failures: number };
}

export const requestOf = (row: NodeRow | undefined, source: RequestSource): StoredRequest | undefined =>
  row?.requests.find((request) => isSameSource(request.source, source));

/** The node's operation, if it serves this source. */
export const operationOf = (row: NodeRow | undefined, source: RequestSource): Operation | undefined =>
  isSameSource(row?.operation?.source, source) ? row?.operation : undefined;

export function withRequest(row: NodeRow, source: RequestSource, changes: Partial<StoredRequest>): NodeRow {
  const requests = row.requests.map((each) => (isSameSource(each.source, source) ? { ...each, ...changes } : each));
  return { ...row, requests };
}

/** The same row if its operation does not serve this source. */
export function withOperation(
  row: NodeRow | undefined,
  source: RequestSource,
  change: (operation: Operation) => Partial<Operation>,
): NodeRow | undefined {
  const operation = operationOf(row, source);
  return row && operation ? { ...row, operation: { ...operation, ...change(operation) } } : row;
}

/**
 * Why another source keeps this request off the node, if one does. A repair takes a node from a rollout only before
 * the driver's restart, or from a failed upgrade if a person asks.
 */
export function occupiedBy(row: NodeRow, { source, urgency, faults }: StoredRequest): Blocker | undefined {
  const { operation } = row;
  const occupant = operation?.source ?? row.requests.find(({ admitted }) => admitted)?.source;
  if (!occupant || isSameSource(occupant, source)) return undefined;
  if (operation?.phase.kind === 'releasing' && operation.phase.offeredUntil !== undefined) return undefined;

  const occupied = (detail: string): Blocker => ({ code: 'other-operation', detail });
  if (occupant.kind === 'repair') return occupied('it is in repair');
  if (source.kind === 'rollout') return occupied('another rollout is upgrading it');
  const held = operation?.phase.kind === 'held';
  if (!operation || (held && faults?.requested)) return undefined;
  if (isPastDrain(operation) || row.driverRestarting) {
    return occupied(
      held
        ? `its upgrade in ${occupant.name} has failed; "drover repair" takes it over`
        : `the rollout ${occupant.name} has ${row.upgrades[occupant.name]?.machine ? 'drained it' : 'restarted its driver'}, and finishes first`,
    );
  }
  const mayTakeOver = held || urgency.kind === 'now' || isBinding(urgency);
  return mayTakeOver ? undefined : occupied(`the rollout ${occupant.name} is emptying it, and that drain serves both`);
}

/** Whether the node has no working driver, and no upgrade is requested that would fix that. */
export const lacksReadyDriver = (row: NodeRow, rollout: string): boolean =>
  !!row.upgrades[rollout]?.unready && !requestOf(row, rolloutSource(rollout));

/** The names of the nodes that a rollout has yet to finish with. */
export function outOfDateNodes(rows: readonly NodeRow[]): Set<string> {
  const isOutOfDate = ({ upgrades, requests }: NodeRow) =>
    requests.some(({ source }) => source.kind === 'rollout' && !upgrades[source.name]?.off);
  return new Set(rows.filter(isOutOfDate).map(({ name }) => name));
}

/** The node's status in a rollout with groups, if its repair has brought it to the target. It then returns with its group. */
export function upgradeByRepair(row: NodeRow): UpgradeStatus | undefined {
  const { startedAt = Infinity } = operationOf(row, REPAIR) ?? {};
  return Object.values(row.upgrades).find(({ group, upToDate, since }) => group && upToDate && since > startedAt);
}

/** How many nodes have, or had, accelerators. */
export const countAcceleratorNodes = (rows: readonly NodeRow[]): number => rows.filter(({ health }) => health).length;
