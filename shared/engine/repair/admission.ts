// The budget of repairs: who holds a slot, who gets one, and who must give one up.
import { compareText } from '../../model/collections.ts';
import { isDriverRestarting, type NodeRow, withOperation } from '../../model/node-row.ts';
import { resolveCount } from '../../model/policy-fields.ts';
import { type NodeRepair, REPAIR, type RepairRecord } from '../../model/repair.ts';
import type { Instant } from '../../model/time.ts';
import { isInProgress } from '../../model/upgrade.ts';
import { describeGate, type Gate, gateOf, mayWrite } from '../disruption/gate.ts';
import type { FleetView } from '../fleet-view.ts';
import { seriousFaults } from '../health/faults.ts';
import { type Member as BudgetMember, isGranted, slotsOf } from '../maintenance/admission.ts';
import { nextTicket } from '../maintenance/step.ts';
import { enter } from '../rollout/machine.ts';
import { enterRepair } from './node.ts';

type Member = BudgetMember<NodeRepair>;

export interface RepairCount {
  /** With the slots of `admit` taken. */
  record: RepairRecord;
  admit: Member[];
  /** Nodes that were given a slot but never started. Their tickets are renewed, and only then is the slot free. */
  revoke: Member[];
  /** Nodes that are only waiting, and whose slots urgent faults need. */
  displace: Member[];
}

/** Why the node's upgrade comes first, if it does: from its driver's restart on, only a person can take it over. */
export function upgradeInTheWay(row: NodeRow): string | undefined {
  const [name, upgrade] = Object.entries(row.rollouts).find(([, each]) => isInProgress(each)) ?? [];
  if (!upgrade || (upgrade.state === 'upgrade-failed' && row.repair?.requested)) return undefined;
  if (!upgrade.restarted && !isDriverRestarting(row)) return undefined;
  return upgrade.state === 'upgrade-failed'
    ? `its upgrade in ${name} has failed; "drover repair" takes it over`
    : `the rollout ${name} has restarted its driver, and finishes first`;
}

const byTurn = ({ operation: a, row: first }: Member, { operation: b, row: second }: Member) =>
  Number(!!b.urgent) - Number(!!a.urgent) ||
  (a.before ?? a.faultSince) - (b.before ?? b.faultSince) ||
  compareText(first.name, second.name);

const GATES: Partial<Record<Gate, string>> = {
  paused: describeGate('paused'),
  standby: describeGate('standby'),
  tripped: 'the breaker has tripped; see "drover breaker reset"',
};

/** Only repairs count against this budget: a sick node is of no use whether or not a rollout has others. */
export function countRepairs({ rows, controls, repairRecord }: FleetView, now: Instant): RepairCount {
  const members = rows.flatMap((row): Member[] => {
    const { repair } = row;
    const holdsSlot = !!repair && (repair.state !== 'pending' || isGranted(repairRecord?.slots, row, repair));
    return repair ? [{ row, operation: repair, holdsSlot }] : [];
  });
  const total = rows.filter(({ health }) => health).length;
  const holders = members.filter(({ holdsSlot }) => holdsSlot);
  const most = resolveCount(controls.policy.repair?.maxUnavailable ?? 0, total);
  const free = Math.max(0, most - holders.length);
  const queue = members
    .filter(
      ({ row, operation, holdsSlot }) => controls.policy.repair && !holdsSlot && operation.due && !upgradeInTheWay(row),
    )
    .sort(byTurn);
  const gate = gateOf(controls, now);
  const passing = queue.filter(({ operation }) => gate !== 'tripped' || operation.requested);
  const [chosen, behind] = [passing.slice(0, free), passing.slice(free)];
  const admit = mayWrite(gate) ? chosen : [];
  const refused = gate === 'observe' || gate === 'standby' ? [] : queue.filter((member) => !admit.includes(member));

  const inState = (state: string) => holders.filter(({ operation }) => operation.state === state);
  const yielding = inState('waiting').filter(({ operation }) => !operation.rebooted);
  const wanted = behind.filter(({ operation }) => operation.urgent).length - inState('releasing').length;
  const displace = yielding
    .sort((a, b) => Number(!!b.operation.displaced) - Number(!!a.operation.displaced) || byTurn(b, a))
    .slice(0, gate === 'open' ? Math.max(0, wanted) : 0)
    .filter(({ operation }) => !operation.displaced);

  const [held, inProgress] = [inState('held').length, holders.length + admit.length];
  const full = `repair.maxUnavailable allows ${most} of ${total} nodes${held > 0 ? `, and ${held} ${held > 1 ? 'are' : 'is'} held` : ''}`;
  const names = (some: Member[]) => (some.length > 0 ? some.map(({ row }) => row.name) : undefined);
  const shut = GATES[gate];
  const status = {
    total,
    faulty: rows.filter((row) => seriousFaults(row).length > 0).length,
    inProgress,
    held,
    pending: members.length - inProgress,
    available: free - admit.length,
    limit: (queue.length > admit.length ? shut : undefined) ?? (behind.length > 0 ? full : undefined),
    refused: names(refused),
    wouldAdmit: gate === 'observe' ? names(chosen) : undefined,
  };
  return { record: { slots: slotsOf([...holders, ...admit]), status }, admit, revoke: inState('pending'), displace };
}

export const REPAIR_START = { from: 'pending', to: 'cordoning', reason: 'it has a slot' } as const;

const isAsCounted = (
  row: NodeRow | undefined,
  { row: counted, operation }: Member,
): row is NodeRow & { repair: NodeRepair } =>
  row?.uid === counted.uid && row.repair?.ticket === operation.ticket && row.repair.state === operation.state;

/** The row of a node whose slot is stored; the same row if it can no longer start. An upgrade goes back into its queue. */
export function startRepair(row: NodeRow | undefined, counted: Member, now: Instant) {
  if (!isAsCounted(row, counted) || !row.repair.due || upgradeInTheWay(row)) return row;
  const rollouts = Object.entries(row.rollouts).map(([name, upgrade]) => [
    name,
    isInProgress(upgrade)
      ? {
          ...enter(upgrade, 'upgrade-required', 'a repair has taken the node', now),
          frozenAt: undefined,
          restarting: undefined,
        }
      : upgrade,
  ]);
  const repair = enterRepair(row.repair, REPAIR_START.to, REPAIR_START.reason, now);
  return { ...row, rollouts: Object.fromEntries(rollouts), repair };
}

export const revokeRepairSlot = (row: NodeRow | undefined, counted: Member, now: Instant) =>
  isAsCounted(row, counted) ? withOperation(row, REPAIR, { ticket: nextTicket(row.repair, now) }) : row;

export const displaceRepair = (row: NodeRow | undefined, counted: Member) =>
  isAsCounted(row, counted) ? { ...row, repair: { ...row.repair, displaced: true } } : row;

/** The rows once the repairs that would be admitted have started, which is how rollouts must see them. */
export function afterRepairs(view: FleetView, now: Instant): readonly NodeRow[] {
  const admitted = new Map(countRepairs(view, now).admit.map((member) => [member.row.uid, member]));
  return view.rows.map((row) => {
    const member = admitted.get(row.uid);
    return (member && startRepair(row, member, now)) ?? row;
  });
}

/** There is no record while there is nothing to count. */
export const isWorthKeeping = ({ status }: RepairRecord, { rows }: FleetView): boolean =>
  status.faulty > 0 || rows.some(({ repair }) => repair);
