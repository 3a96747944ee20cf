// A replaced node keeps its slot until a new node of its pool has passed the checks, or nothing waits for one.

import type { Blocker } from '../../model/blocker.ts';
import { entryOf, sortBy } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { earliest, type Instant, seconds } from '../../model/time.ts';
import type { RolloutRecord } from '../../model/upgrade.ts';
import type { Demand } from '../fleet-view.ts';
import { inventorySize } from '../health/inventory.ts';
import type { NodeRollout } from '../rollouts/setup.ts';
import { type BudgetNode, hasFault, isHeld } from './budget-nodes.ts';
import type { Order } from './count.ts';

/** How long the owners of evicted pods get to create new ones, before Drover believes that nothing waits. */
const DEMAND_GRACE = seconds(60);

export interface Succession extends Pick<RolloutRecord, 'successors'> {
  orders: Order[];
  /** Why no further node may be given up. */
  blocker?: Blocker;
  recheckAt?: Instant;
}

/** The row of a deleted Node, which still holds its slot in a rollout. */
export const isVacancy = ({ deletedAt, operation }: NodeRow): boolean =>
  deletedAt !== undefined && operation?.source.kind === 'rollout';

const gpusOf = ({ row }: BudgetNode) => (row.health ? inventorySize(row.health.inventory) : 0);

const isOutOfDate = ({ upgrade }: BudgetNode) => upgrade?.upToDate === false;

const hasJoinedSince = ({ upgrade }: BudgetNode, { operation }: Pick<NodeRow, 'operation'>) =>
  (upgrade?.machine?.firstSeenAt ?? 0) > (operation?.startedAt ?? Infinity);

/** When the node will have been well for the whole soak. With tests, the node's own operation does the soak. */
function passesAt(node: BudgetNode, vacancy: BudgetNode, { nodes, policy }: NodeRollout): Instant {
  const { row, upgrade } = node;
  const lacksGpus = gpusOf(vacancy) > 0 && gpusOf(node) === 0;
  if (!upgrade?.upToDate || lacksGpus || hasFault(node) || row.operation || row.summary.cordoned) return Infinity;
  return (upgrade.readySince ?? Infinity) + (policy.tests.length > 0 ? 0 : seconds(nodes.soakSeconds));
}

/** A successor that has tests to pass takes the slot first. The vacancy ends once that is stored, or at once with no tests. */
function handOver(successor: BudgetNode, vacancy: BudgetNode, { policy, target }: NodeRollout): Order {
  const { row, operation, upgrade } = successor;
  const isToBeTested = policy.tests.length > 0 && ![upgrade?.doneFor, upgrade?.releasedFor].includes(target);
  if (isToBeTested && !operation) return { kind: 'inherit', budgetNode: successor };
  const reason = `its successor ${row.name} ${isToBeTested ? 'has taken its slot' : 'has passed the checks'}`;
  return { kind: 'proceed', budgetNode: vacancy, reason };
}

/** Karpenter launches a node only for a pending pod, so with none since the drain began no successor will come. */
function needsNoSuccessor({ upgrade, operation }: BudgetNode, demand: Demand | undefined): boolean {
  // A pod's time of creation is rounded down to the second.
  const isAwaited = (demand?.newestPendingAt ?? 0) + seconds(1) > (operation?.startedAt ?? 0);
  return !!demand?.onDemandPools.includes(upgrade?.machine?.pool ?? '') && !isAwaited;
}

export interface SuccessionInputs {
  now: Instant;
  /** Read only while a replaced node has no successor. */
  demand?: Demand;
  /** The other rollouts' records. Several rollouts may replace nodes of one pool, and a new node fills only one vacancy. */
  others?: readonly RolloutRecord[];
}

export function matchSuccessors(
  rollout: NodeRollout,
  nodes: readonly BudgetNode[],
  rows: readonly NodeRow[],
  stored: RolloutRecord | undefined,
  { demand, others = [], now }: SuccessionInputs,
): Succession {
  // A successor is remembered for as long as it could be counted again, by any rollout.
  const holders = rows.filter(({ operation }) => operation?.source.kind === 'rollout');
  const joined = nodes.filter((node) => !isVacancy(node.row) && holders.some((each) => hasJoinedSince(node, each)));
  const successors = Object.fromEntries(
    Object.entries(stored?.successors ?? {}).filter(([uid]) => joined.some(({ row }) => row.uid === uid)),
  );
  const isFree = (uid: string) => ![{ successors }, ...others].some((each) => entryOf(each.successors, uid));
  const vacancies = nodes.filter(({ row, operation }) => operation && isVacancy(row));
  const orders: Order[] = [];
  const times: Instant[] = [];
  let blocker: Blocker | undefined;
  const candidatesFor = (vacancy: BudgetNode) =>
    joined.filter(
      (node) =>
        node.upgrade?.machine?.pool === vacancy.upgrade?.machine?.pool &&
        hasJoinedSince(node, vacancy) &&
        (isFree(node.row.uid) || entryOf(successors, node.row.uid) === vacancy.row.uid),
    );
  // A vacancy whose successor is out of date must not take a later one's, or that successor would be forgotten.
  const order = (vacancy: BudgetNode) => [candidatesFor(vacancy).some(isOutOfDate), vacancy.operation?.startedAt ?? 0];
  for (const vacancy of sortBy(vacancies, order)) {
    const { uid, name, deletedAt = now } = vacancy.row;
    const newNodes = candidatesFor(vacancy);
    const successor =
      newNodes.find(({ row }) => entryOf(successors, row.uid)) ??
      newNodes.find((node) => now >= passesAt(node, vacancy, rollout));
    if (successor) {
      successors[successor.row.uid] = uid;
      orders.push(handOver(successor, vacancy, rollout));
    } else if (newNodes.length === 0 && needsNoSuccessor(vacancy, demand) && now >= deletedAt + DEMAND_GRACE) {
      orders.push({ kind: 'proceed', budgetNode: vacancy, reason: 'no pod waits for a successor' });
    } else {
      times.push(deletedAt + DEMAND_GRACE, ...newNodes.map((node) => passesAt(node, vacancy, rollout)));
      // If new nodes are out of date too, the rollout would replace machines for ever.
      const { row, upgrade } = newNodes.find(isOutOfDate) ?? {};
      const cause = row && `${row.name} has joined in place of ${name}, but ${upgrade?.reason}`;
      if (isHeld(vacancy)) blocker = { code: 'no-successor', detail: cause ?? `${name}: ${vacancy.operation?.reason}` };
      else if (cause) blocker ??= { code: 'awaits-successor', detail: cause };
    }
  }
  return {
    orders,
    blocker,
    successors: Object.keys(successors).length > 0 ? successors : undefined,
    recheckAt: earliest(times.filter((at) => at > now && at < Infinity)),
  };
}

/** Once a replaced canary has left its slot, its successor is the canary. */
export function canaryAfterReplacement({ canary, successors = {} }: RolloutRecord, nodes: readonly BudgetNode[]) {
  const present = new Set(nodes.map(({ row }) => row.uid));
  const inherited = Object.entries(successors).flatMap(([successor, replaced]) =>
    canary?.nodes.includes(replaced) && !present.has(replaced) ? successor : [],
  );
  return canary && { ...canary, nodes: [...canary.nodes, ...inherited] };
}
