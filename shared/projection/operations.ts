import type { NodeRow } from '../model/node-row.ts';
import type { MachineRecord, RepairRecord } from '../model/repair.ts';
import type { BudgetRecord, RequestSource } from '../model/request.ts';
import type { Instant } from '../model/time.ts';
import type { RolloutRecord } from '../model/upgrade.ts';
import type { GangRecord } from '../model/work.ts';
import { inPartition, inShards } from './collection.ts';
import { migrateMachine, migrateRow } from './node-row-format-1.ts';
import type { ItemKey, Table } from './table.ts';

const FAMILY = 'upgrade';

/** By the node's name. */
export const nodeRows = inShards<NodeRow>(FAMILY, migrateRow);

export const isNodeRowKey = ({ pk }: ItemKey): boolean => pk.startsWith(`${FAMILY}#`);

export const rolloutRecords = inPartition<RolloutRecord>('rollout');

export const repairRecords = inPartition<RepairRecord, 'budget'>('repair');

export async function loadBudgetRecord(table: Table, { kind, name }: RequestSource): Promise<BudgetRecord | undefined> {
  return (await (kind === 'repair' ? repairRecords.read(table, 'budget') : rolloutRecords.read(table, name))).data;
}

/** By the keys that `memoryKeysOf` gives. */
export const machineRecords = inShards<MachineRecord>('machine', migrateMachine);

/** By `gangRecordId`. */
export const gangRecords = inShards<GangRecord>('gang');

/** Drops one shard's records of rounds that no step has looked at since `before`, and whose nodes have no slot. */
export async function trimGangRecords(table: Table, shard: number, before: Instant, holders: string[]): Promise<void> {
  const all = await gangRecords.listShard(table, shard);
  const over = all.filter(({ data }) => data && data.busyUntil < before && !holders.some((node) => node in data.nodes));
  await Promise.all(over.map((was) => gangRecords.replace(table, was, undefined)));
}
