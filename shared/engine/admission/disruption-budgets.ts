// What PodDisruptionBudgets allow, counted across nodes, gangs and sources.
import type { Blocker } from '../../model/blocker.ts';
import { groupBy } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { DisruptionBudget } from '../../model/objects/job.ts';
import { isPastDrain } from '../../model/operation.ts';
import type { PdbOnNode } from '../../model/work.ts';
import type { BudgetNode } from './budget-nodes.ts';

export const pdbsOn = (nodes: readonly BudgetNode[]): PdbOnNode[] =>
  nodes.flatMap(({ request }) => request?.work?.budgets ?? []);

const byPdbAndGang = (nodes: readonly BudgetNode[]) =>
  groupBy(pdbsOn(nodes), ({ key, gang }) => `${key} ${gang}`).values();

const podsIn = (shares: PdbOnNode[]) => shares.reduce((sum, { pods }) => sum + pods, 0);

/** The PDB-limited gangs: those with more pods than their PDB ever lets go at once. Each maps to that PDB. */
export function pdbLimitedGangs(nodes: readonly BudgetNode[], budgets?: readonly DisruptionBudget[]) {
  const current = budgets && new Map(budgets.map((budget) => [keyOf(budget), budget.most]));
  const pdbLimited = new Map<string, { budget: string; most: number }>();
  for (const shares of byPdbAndGang(nodes)) {
    const [{ key = '', gang, most: known } = {}] = shares;
    const most = current ? current.get(key) : known;
    if (gang && most !== undefined && podsIn(shares) > most) pdbLimited.set(gang, { budget: key, most });
  }
  return pdbLimited;
}

/** How many more evictions each PDB allows, by its key. Undefined if the PDBs could not be read. */
export type PdbAllowances = Map<string, number> | undefined;

/** Subtracts these pods from what their PDBs allow. */
export function spend(allowances: PdbAllowances, shares: PdbOnNode[]): void {
  for (const { key, pods } of shares) {
    const left = allowances?.get(key);
    if (left !== undefined) allowances?.set(key, left - pods);
  }
}

/** What each PDB allows, minus the pods that nodes with a slot are about to evict. */
export function allowancesIn(rows: readonly NodeRow[], budgets?: readonly DisruptionBudget[]): PdbAllowances {
  const allowances = budgets && new Map(budgets.map((budget) => [keyOf(budget), budget.allowed]));
  for (const row of rows) {
    for (const { source, admitted, work } of row.requests) {
      const operation = operationOf(row, source);
      const code = operation?.blocker?.code;
      const waitsForJob = code === 'job-would-fail' || code === 'jobs-finishing';
      const evictsSoon = operation
        ? !isPastDrain(operation) && !waitsForJob && operation.phase.kind !== 'held'
        : admitted;
      if (evictsSoon) spend(allowances, work?.budgets ?? []);
    }
  }
  return allowances;
}

/** A gang that goes whole needs room for all its pods. Other pods can go one after another, so they need room for one. */
export function pdbBlocker(
  nodes: readonly BudgetNode[],
  allowances: PdbAllowances,
  pdbLimited: ReadonlyMap<string, unknown>,
): Blocker | undefined {
  for (const shares of byPdbAndGang(nodes)) {
    const [{ key = '', gang } = {}] = shares;
    if (!allowances) return { code: 'budget-unread', budget: key };
    const allowed = allowances.get(key) ?? Infinity;
    const needed = gang && !pdbLimited.has(gang) ? podsIn(shares) : 1;
    if (allowed >= needed) continue;
    const where = gang
      ? { forGang: gang }
      : { onNode: nodes.find((node) => pdbsOn([node]).some((each) => each.key === key))?.row.name };
    return { code: 'disruption-budget', budget: key, allowed: Math.max(0, allowed), pods: podsIn(shares), ...where };
  }
  return undefined;
}
