// The one picture of repairs and rollouts that the commands show: as a table has it, or as it would be for a dump.
import { keyOf } from '../../model/kinds.ts';
import type { RepairStatus } from '../../model/repair.ts';
import { REPAIR, rolloutSource } from '../../model/request.ts';
import { isHeldState, isQueuedState } from '../../model/states.ts';
import type { Instant } from '../../model/time.ts';
import type { RolloutRecord, RolloutStatus } from '../../model/upgrade.ts';
import { admitNodes, type RolloutAdmission } from '../admission/admission.ts';
import { type BudgetNode, isCounted } from '../admission/budget-nodes.ts';
import { admittedBy } from '../admission/count.ts';
import { countRepairs } from '../admission/repair-budget.ts';
import { countRollout } from '../admission/rollout-budget.ts';
import { type BudgetsView, inMode } from '../fleet-view.ts';
import { listNodeStatuses, type NodeStatus, repairQueueState } from './node-status.ts';

interface Listed {
  /** The nodes that would start now. The counts are those from before they do. */
  admit: string[];
  nodes: NodeStatus[];
}

export type RolloutPicture = Omit<RolloutStatus, 'recheckAt' | 'wouldAdmit'> & Listed & { name: string };
export type RepairPicture = Pick<RepairStatus, 'inProgress' | 'held' | 'pending' | 'limit' | 'blocker'> & Listed;

export interface Picture {
  /** Absent if the policy has no repair block, and no node is in repair. */
  repairs?: RepairPicture;
  rollouts: RolloutPicture[];
}

/** Each node's status in repair and in each rollout, as one list. */
export const statusesIn = (picture: { repairs?: Listed; rollouts: Pick<RolloutPicture, 'name' | 'nodes'>[] }) => [
  ...(picture.repairs?.nodes ?? []).map((status) => ({ source: REPAIR, status })),
  ...picture.rollouts.flatMap(({ name, nodes }) => nodes.map((status) => ({ source: rolloutSource(name), status }))),
];

type Stored = Pick<BudgetsView, 'controls' | 'rows' | 'repairRecord' | 'rolloutRecords'>;

/** The counts are from the rows, as the record can be 5 s older. */
function pictureRepairs({ controls, rows }: Stored, status?: RepairStatus): RepairPicture | undefined {
  const { limit, blocker, wouldAdmit: admit = [] } = status ?? {};
  const nodes = listNodeStatuses(REPAIR, rows, repairQueueState(status));
  const pending = nodes.filter(({ state }) => isQueuedState(state)).length;
  const held = nodes.filter(({ state }) => isHeldState(state)).length;
  const picture = { inProgress: nodes.length - pending, held, pending, limit, blocker, admit, nodes };
  return controls.policy.repair || nodes.length > 0 ? picture : undefined;
}

/** A rollout that has left the policy has no counts, only the nodes that are still cordoned for it. */
const REMOVED: RolloutStatus = {
  phase: 'off',
  revisions: {},
  total: 0,
  done: 0,
  inProgress: 0,
  failed: 0,
  pending: 0,
  available: 0,
  limit: 'it is no longer in the policy',
};

function pictureRollout({ name, status = REMOVED }: RolloutRecord, { rows }: Stored): RolloutPicture {
  const { recheckAt, wouldAdmit: admit = [], ...counts } = status;
  return { name, ...counts, admit, nodes: listNodeStatuses(rolloutSource(name), rows, { blocker: counts.blocker }) };
}

/** Only the nodes of `rows` are listed. */
export const storedPicture = (stored: Stored): Picture => ({
  repairs: pictureRepairs(stored, stored.repairRecord?.status),
  rollouts: stored.rolloutRecords.map((record) => pictureRollout(record, stored)),
});

const hasDriverPod = (budgetNode: BudgetNode) => isCounted(budgetNode) || !budgetNode.upgrade?.absent;

function planRollout(count: RolloutAdmission, view: BudgetsView, now: Instant): RolloutPicture {
  const { source, rollout, rows, record } = count;
  const stored = view.rolloutRecords.find(({ name }) => name === rollout.name);
  const inputs = { now, freeze: 'observe', budgets: view.snapshot.PodDisruptionBudget } as const;
  const { wouldAdmit, recheckAt, ...before } = countRollout(rollout, rows, stored, inputs).record.status;
  const admit = admittedBy(count).map(({ row }) => row.name);
  const stopped = rollout.off ? 'the rollout is switched off' : rollout.blocker && 'the rollout is blocked';
  const nodes = listNodeStatuses(source, rows, { admit, waiting: stopped, blocker: before.blocker }, hasDriverPod);
  const picture = { name: rollout.name, ...before, phase: record.status.phase, admit, nodes };
  const unobserved = rollout.drivers.find(({ revision }) => !revision)?.daemonSet;
  if (picture.phase !== 'up-to-date' || !unobserved) return picture;
  const limit = `Kubernetes has yet to make the revision of DaemonSet ${keyOf(unobserved)}`;
  return { ...picture, phase: 'in-progress', limit, blocker: 'stale-view' };
}

/** What would start now, if the mode were enforce. */
export function plannedPicture(view: BudgetsView, now: Instant): Picture {
  const { status } = countRepairs(inMode(view, 'observe'), now).record;
  const { total, faulty, available } = status;
  const repairs = pictureRepairs(view, status);
  return {
    repairs: repairs && { ...{ total, faulty, available }, ...repairs },
    rollouts: admitNodes(inMode(view, 'enforce'), now).rollouts.map((count) => planRollout(count, view, now)),
  };
}
