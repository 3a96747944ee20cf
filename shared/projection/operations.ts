import type { NodeRow } from '../model/node-row.ts';
import type { MachineRecord, RepairRecord } from '../model/repair.ts';
import type { BudgetRecord, RequestSource } from '../model/request.ts';
import type { Instant } from '../model/time.ts';
import type { RolloutRecord } from '../model/upgrade.ts';
import type { GangRecord } from '../model/work.ts';
import { collection } from './collection.ts';
import { migrateMachine, migrateRow } from './node-row-format-1.ts';
import { partition, readFamily, shardedKey } from './shards.ts';
import type { ItemKey, Table } from './table.ts';

const FAMILY = 'upgrade';
const ROLLOUTS = 'rollout';

/** By the node's name. */
export const nodeRows = collection<NodeRow>((name) => shardedKey(FAMILY, name), migrateRow);

export const isNodeRowKey = ({ pk }: ItemKey): boolean => pk.startsWith(`${FAMILY}#`);

/** Every row, or those of one shard. */
export async function loadNodeRows(table: Table, shard?: number): Promise<NodeRow[]> {
  const items = await (shard === undefined
    ? readFamily<NodeRow>(table, FAMILY)
    : table.query<NodeRow>(partition(FAMILY, shard)));
  return items.map(({ data }) => migrateRow(data));
}

export const rolloutRecords = collection<RolloutRecord>((sk) => ({ pk: ROLLOUTS, sk }));

/** The records that exist, and an empty place for each of `names` that has none. */
export const readRolloutRecords = (table: Table, names?: readonly string[]) =>
  rolloutRecords.readPartition(table, ROLLOUTS, names);

export const repairRecords = collection<RepairRecord, 'budget'>((sk) => ({ pk: 'repair', sk }));

export async function loadBudgetRecord(table: Table, { kind, name }: RequestSource): Promise<BudgetRecord | undefined> {
  return (await (kind === 'repair' ? repairRecords.read(table, 'budget') : rolloutRecords.read(table, name))).data;
}

/** By the keys that `memoryKeysOf` gives. */
export const machineRecords = collection<MachineRecord>((key) => shardedKey('machine', key), migrateMachine);

const GANGS = 'gang';

/** By `gangRecordId`. */
export const gangRecords = collection<GangRecord>((id) => shardedKey(GANGS, id));

/** Drops one shard's records of rounds that no step has looked at since `before`, and whose nodes have no slot. */
export async function trimGangRecords(table: Table, shard: number, before: Instant, holders: string[]): Promise<void> {
  const all = await gangRecords.readPartition(table, partition(GANGS, shard));
  const over = all.filter(({ data }) => data && data.busyUntil < before && !holders.some((node) => node in data.nodes));
  await Promise.all(over.map((was) => gangRecords.replace(table, was, undefined)));
}
