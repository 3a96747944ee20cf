import { countOf } from '../../../shared/engine/health/inventory.ts';
import { usageNotices } from '../../../shared/engine/workloads/gpus-in-use.ts';
import { shortGangNotice } from '../../../shared/engine/workloads/short-gangs.ts';
import { causeOfRepair } from '../../../shared/model/lost-time.ts';
import { activeOperation, type NodeRow } from '../../../shared/model/node-row.ts';
import { days, formatTime, type Instant } from '../../../shared/model/time.ts';
import { dataOf } from '../../../shared/projection/collection.ts';
import { firstEntryAt, readHistory } from '../../../shared/projection/history.ts';
import { loadNodeRows, repairRecords } from '../../../shared/projection/operations.ts';
import { readShortGangs } from '../../../shared/projection/short-gangs.ts';
import type { Table } from '../../../shared/projection/table.ts';
import type { Span } from './entries.ts';
import type { Move } from './moves.ts';
import { type Summary, Summing, type UnderWay } from './summary.ts';

function standstillOf(row: NodeRow): Move | undefined {
  const { ref, operation } = activeOperation(row) ?? {};
  if (!ref || !operation?.state || operation.state === 'uncordon-required') return undefined;
  const repair = ref.kind === 'repair' ? row.repair : undefined;
  const detail = {
    rollout: repair ? undefined : ref.name,
    startedAt: formatTime(repair?.startedAt ?? operation.since),
    accelerators: row.health && countOf(row.health.inventory),
    acceleratorsInUse: row.inUse?.gpus,
    newBoot: false,
  };
  const cause = repair ? causeOfRepair(repair.codes) : 'rollout';
  return { node: row.name, cause, from: operation.state, to: operation.state, detail };
}

export async function loadUnderWay(table: Table, now: Instant): Promise<UnderWay> {
  const [rows, gangs, { data: budget }] = await Promise.all([
    loadNodeRows(table),
    readShortGangs(table),
    repairRecords.read(table, 'budget'),
  ]);
  const refused = new Set(budget?.status?.refused);
  const notices = [
    ...rows.flatMap((row) => usageNotices(row, undefined, now)),
    ...dataOf(gangs).map((gang) => shortGangNotice(gang, now)),
  ];
  return {
    nodes: rows.flatMap((row) => standstillOf(row) ?? []),
    waits: rows.flatMap(({ name, repair }) =>
      repair && refused.has(name) ? { node: name, since: repair.dueSince ?? repair.since } : [],
    ),
    entries: notices.map((notice) => ({ ...notice, at: now })),
  };
}

/** Reads no entry from before the span, which must end now. */
export async function loadSummary(table: Table, span: Span): Promise<Summary> {
  const { since, until } = span;
  const [firstEntry, underWay] = await Promise.all([firstEntryAt(table, until), loadUnderWay(table, until)]);
  const summing = new Summing(span, (firstEntry ?? since) < since ? since : undefined);
  for await (const entries of readHistory(table, since, until))
    for (const entry of entries) if (entry.at <= until) summing.add(entry);
  return summing.finish(firstEntry, underWay);
}

export const spanUntil = (until: Instant, since = until - days(30)): Span => ({ since, until });
