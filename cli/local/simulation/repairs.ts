import { listNodeStatuses } from '../../../shared/engine/preview/node-status.ts';
import { requestOf } from '../../../shared/model/node-row.ts';
import { REPAIR } from '../../../shared/model/request.ts';
import { type Instant, parseTime } from '../../../shared/model/time.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';
import { nodeRows } from '../../../shared/projection/operations.ts';
import type { Table } from '../../../shared/projection/table.ts';

export interface RepairResult {
  node: string;
  codes: string[];
  /** How it ended, or the state that it is still in. */
  outcome: string;
  /** From the fault to the end of the repair, or of the simulation. */
  seconds: number;
  /** Why one that has not ended stands where it does. */
  reason?: string;
}

export async function repairResults(table: Table, history: HistoryEntry[], end: Instant): Promise<RepairResult[]> {
  const over = history
    .filter(({ type }) => type === 'RepairFinished')
    .map(({ at, detail }) => {
      const { node, codes, outcome, faultSince } = detail as unknown as RepairResult & { faultSince: string };
      return { node, codes, outcome, seconds: (at - (parseTime(faultSince) ?? at)) / 1000 };
    });
  const open = (await nodeRows.load(table)).flatMap((row) => {
    const { codes = [], since = end } = requestOf(row, REPAIR)?.faults ?? {};
    const seconds = (end - since) / 1000;
    return listNodeStatuses(REPAIR, [row]).map(({ state, reason }) => ({
      node: row.name,
      codes,
      outcome: state,
      seconds,
      reason,
    }));
  });
  return [...over, ...open];
}
