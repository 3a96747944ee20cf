// What PodDisruptionBudgets allow, counted across nodes, gangs and sources.
import type { Blocker } from '../../model/blocker.ts';
import { groupBy } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { DisruptionBudget } from '../../model/objects/job.ts';
import { isPastDrain } from '../../model/operation.ts';
import type { BudgetOnNode } from '../../model/work.ts';
import type { Member } from './members.ts';

export const budgetsOn = (nodes: readonly Member[]): BudgetOnNode[] =>
  nodes.flatMap(({ request }) => request?.work?.budgets ?? []);

const podsIn = (shares: BudgetOnNode[]) => shares.reduce((sum, { pods }) => sum + pods, 0);

/** The gangs that a disruption budget could never let go at once, with that budget. */
export function boundGangs(nodes: readonly Member[], budgets?: readonly DisruptionBudget[]) {
  const current = budgets && new Map(budgets.map((budget) => [keyOf(budget), budget.most]));
  const bound = new Map<string, { budget: string; most: number }>();
  for (const shares of groupBy(budgetsOn(nodes), ({ key, gang }) => `${key} ${gang}`).values()) {
    const [{ key = '', gang, most: known } = {}] = shares;
    const most = current ? current.get(key) : known;
    if (gang && most !== undefined && podsIn(shares) > most) bound.set(gang, { budget: key, most });
  }
  return bound;
}

/** How many more pods each budget lets go, by its key. Undefined if the budgets could not be read. */
export type Allowances = Map<string, number> | undefined;

/** Takes these pods out of what their budgets allow. */
export function spend(allowances: Allowances, shares: BudgetOnNode[]): void {
  for (const { key, pods } of shares) {
    const left = allowances?.get(key);
    if (left !== undefined) allowances?.set(key, left - pods);
  }
}

/** What is left beside the pods of the nodes that have a slot and are about to evict. */
export function allowancesIn(rows: readonly NodeRow[], budgets?: readonly DisruptionBudget[]): Allowances {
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
export function shortBudget(
  nodes: readonly Member[],
  allowances: Allowances,
  bound: ReadonlyMap<string, unknown>,
): Blocker | undefined {
  for (const shares of groupBy(budgetsOn(nodes), ({ key, gang }) => `${key} ${gang}`).values()) {
    const [{ key = '', gang } = {}] = shares;
    if (!allowances) return { code: 'budget-unread', budget: key };
    const allowed = allowances.get(key) ?? Infinity;
    const needed = gang && !bound.has(gang) ? podsIn(shares) : 1;
    if (allowed >= needed) continue;
    const where = gang
      ? { forGang: gang }
      : { onNode: nodes.find((node) => budgetsOn([node]).some((each) => each.key === key))?.row.name };
    return { code: 'disruption-budget', budget: key, allowed: Math.max(0, allowed), pods: podsIn(shares), ...where };
  }
  return undefined;
}
