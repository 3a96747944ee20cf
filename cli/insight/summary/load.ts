import { inventorySize } from '../../../shared/engine/health/inventory.ts';
import { usageNotices } from '../../../shared/engine/node/gpus-in-use.ts';
import { shortGangNotice } from '../../../shared/engine/workloads/short-gangs.ts';
import { causeOfRepair } from '../../../shared/model/lost-time.ts';
import { type NodeRow, requestOf } from '../../../shared/model/node-row.ts';
import { REPAIR } from '../../../shared/model/request.ts';
import { stateName } from '../../../shared/model/states.ts';
import { days, formatTime, type Instant } from '../../../shared/model/time.ts';
import { dataOf } from '../../../shared/projection/collection.ts';
import { firstEntryAt, readHistory } from '../../../shared/projection/history.ts';
import { nodeRows, repairRecords } from '../../../shared/projection/operations.ts';
import { shortGangs } from '../../../shared/projection/short-gangs.ts';
import type { Table } from '../../../shared/projection/table.ts';
import { readEntry, type Span } from './entries.ts';
import type { Move } from './moves.ts';
import { type Summary, startSumming, type UnderWay } from './summary.ts';

function standstillOf(row: NodeRow): Move | undefined {
  const { operation } = row;
  if (!operation || operation.phase.kind === 'releasing') return undefined;
  const { source, startedAt } = operation;
  return {
    ...row.instance,
    node: row.name,
    cause: source.kind === 'repair' ? causeOfRepair(requestOf(row, source)?.faults?.codes) : 'rollout',
    from: stateName(operation),
    to: stateName(operation),
    rollout: source.kind === 'rollout' ? source.name : undefined,
    startedAt: formatTime(startedAt),
    accelerators: row.health && inventorySize(row.health.inventory),
    acceleratorsInUse: row.inUse?.gpus,
    newBoot: false,
  };
}

export async function loadUnderWay(table: Table, now: Instant): Promise<UnderWay> {
  const [rows, gangs, { data: budget }] = await Promise.all([
    nodeRows.load(table),
    shortGangs.list(table),
    repairRecords.read(table, 'budget'),
  ]);
  const refused = new Set(budget?.status?.refused);
  const notices = [
    ...rows.flatMap((row) => usageNotices(row, undefined, now)),
    ...dataOf(gangs).map((gang) => shortGangNotice(gang, now)),
  ];
  return {
    nodes: rows.flatMap((row) => standstillOf(row) ?? []),
    waits: rows.flatMap((row) => {
      const request = refused.has(row.name) && requestOf(row, REPAIR);
      return request ? { node: row.name, since: request.dueSince ?? request.since } : [];
    }),
    entries: notices.map((notice) => readEntry({ ...notice, at: now })),
  };
}

/** Reads no entry from before the span, which must end now. */
export async function loadSummary(table: Table, span: Span): Promise<Summary> {
  const { since, until } = span;
  const [firstEntry, underWay] = await Promise.all([firstEntryAt(table, until), loadUnderWay(table, until)]);
  const summing = startSumming(span, (firstEntry ?? since) < since ? since : undefined);
  for await (const entries of readHistory(table, since, until))
    for (const entry of entries) if (entry.at <= until) summing.add(entry);
  return summing.finish(firstEntry, underWay);
}

export const spanUntil = (until: Instant, since = until - days(30)): Span => ({ since, until });
