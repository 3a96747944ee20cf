// Each node's status in one rollout or in repair, as the command line shows it.

import { type Blocker, type BlockerCode, describeBlocker } from '../../model/blocker.ts';
import { compareText } from '../../model/collections.ts';
import type { MachineRemedy } from '../../model/fault.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { activePhase, type DrainRecord } from '../../model/operation.ts';
import type { RepairStatus } from '../../model/repair.ts';
import { isStartable, patienceBlocker, type RequestSource } from '../../model/request.ts';
import { idleState, queuedState, stateName } from '../../model/states.ts';
import { formatTime } from '../../model/time.ts';
import { type BudgetNode, ownBlocker } from '../admission/budget-nodes.ts';
import { budgetNodesOf } from '../admission/slots.ts';

export interface NodeStatus {
  name: string;
  state: string;
  reason: string;
  blocker?: BlockerCode;
  since: string;
  deadline?: string;
  /** The faults that a repair is for, and what it has asked of the provider. */
  codes?: string[];
  remedy?: MachineRemedy;
  /** `label=value`, in a rollout with `groupBy`. */
  group?: string;
  blockedEviction?: DrainRecord['refusal'];
}

/** What the source's last count says of its queue. */
export interface QueueState {
  /** The nodes that would get a slot now. */
  admit?: string[];
  /** Stands for "waiting for a slot". */
  waiting?: string;
  blocker?: BlockerCode;
}

const WAITING_FOR_SLOT = 'waiting for a slot';

/** People often read only the node's line, so that line says why there is no slot. */
export function repairQueueState({ limit, blocker, wouldAdmit }: Partial<RepairStatus> = {}): QueueState {
  return { admit: wouldAdmit, waiting: limit && `${WAITING_FOR_SLOT}: ${limit}`, blocker };
}

/** By group, the jobs on one of its nodes that all of them wait for. */
function awaitedByGroup(budgetNodes: BudgetNode[]): Map<string | undefined, Blocker> {
  return new Map(
    budgetNodes.flatMap(({ row, request, upgrade }) => {
      const blocker = upgrade?.group && request && isStartable(request) && patienceBlocker(request);
      return blocker ? [[upgrade.group, { ...blocker, forGroup: upgrade.group, onNode: row.name }] as const] : [];
    }),
  );
}

function whyQueued(node: BudgetNode, { admit, waiting, blocker }: QueueState, ofGroup?: Blocker) {
  const { row, request, upgrade } = node;
  if (!request) return { words: upgrade?.off && upgrade.upToDate === false ? waiting : undefined };
  const own = (isStartable(request) && patienceBlocker(request)) || ownBlocker(node) || ofGroup;
  if (request.admitted) return { words: 'it has a slot' };
  if (admit?.includes(row.name)) return { words: 'would start now' };
  return own ? { words: describeBlocker(own), code: own.code } : { words: waiting ?? WAITING_FOR_SLOT, code: blocker };
}

function nodeStatusOf(budgetNode: BudgetNode, queue: QueueState = {}, ofGroup?: Blocker): NodeStatus {
  const { row, request, operation, upgrade } = budgetNode;
  const shared = { name: row.name, codes: request?.faults?.codes, group: upgrade?.group };
  if (!operation) {
    const { words, code } = whyQueued(budgetNode, queue, ofGroup);
    const dueAt =
      request?.blocker?.code === 'not-due' ? request.blocker.until : request?.work?.awaited && request.patientUntil;
    return {
      ...shared,
      state: (request ? queuedState(request.source) : idleState(upgrade)) ?? 'unknown',
      reason: row.trouble?.message ?? [upgrade?.reason, words].filter(Boolean).join('; '),
      blocker: code,
      since: formatTime(upgrade?.since ?? request?.since ?? 0),
      deadline: dueAt ? formatTime(dueAt) : undefined,
    };
  }
  const { reason, blocker, since, deadline, drain, machine } = operation;
  // A refusal stays on record after its pod has left in some other way.
  const isRefused =
    activePhase(operation).kind === 'draining' && ['eviction-refused', 'timed-out'].includes(blocker?.code ?? '');
  return {
    ...shared,
    state: stateName(operation),
    reason: row.trouble?.message ?? reason,
    blocker: blocker?.code,
    since: formatTime(since),
    deadline: deadline === undefined ? undefined : formatTime(deadline),
    remedy: machine.attempt?.remedy,
    blockedEviction: isRefused ? drain.refusal : undefined,
  };
}

/** By the node's name. `shown` picks the nodes. */
export function listNodeStatuses(
  source: RequestSource,
  rows: readonly NodeRow[],
  queue?: QueueState,
  shown: (budgetNode: BudgetNode) => boolean = () => true,
): NodeStatus[] {
  const budgetNodes = budgetNodesOf(source, rows);
  const awaited = awaitedByGroup(budgetNodes);
  const statuses = budgetNodes
    .filter(shown)
    .map((budgetNode) => nodeStatusOf(budgetNode, queue, awaited.get(budgetNode.upgrade?.group)));
  return statuses.sort((a, b) => compareText(a.name, b.name));
}
