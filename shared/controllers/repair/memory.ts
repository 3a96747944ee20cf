import { memoryKeysOf, needsMemory, remember, withoutAttempt } from '../../engine/health/machine-record.ts';
import { unique } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Policy } from '../../model/policy.ts';
import type { Attempt, MachineMemory } from '../../model/repair.ts';
import { idOf } from '../../projection/collection.ts';
import { machineRecords, nodeRows } from '../../projection/operations.ts';
import type { Table } from '../../projection/table.ts';

export async function loadMemory(table: Table, node: Node, policy: Policy): Promise<MachineMemory> {
  const keys = memoryKeysOf(node, policy);
  const [machine, nodePool] = await machineRecords.readAll(table, [keys.machine, keys.nodePool]);
  return { machine: machine?.data, nodePool: nodePool?.data };
}

/** The records of these nodes' machines, by node name. */
export async function loadMachines(table: Table, nodes: Node[], policy: Policy): Promise<Map<string, MachineMemory>> {
  const keyOf = (node: Node) => memoryKeysOf(node, policy).machine;
  const records = nodes.length > 0 ? await machineRecords.readAll(table, unique(nodes.map(keyOf))) : [];
  const byKey = new Map(records.map((record) => [idOf(record), record.data]));
  return new Map(nodes.map((node) => [node.name, { machine: byKey.get(keyOf(node)) }]));
}

/** Adds what the row shows to the records that outlive the node. `memory` is how they stood when `before` was read. */
export async function updateMemory(
  table: Table,
  row: NodeRow | undefined,
  { node, memory }: { node: Node; memory?: MachineMemory },
  policy: Policy,
  before?: NodeRow,
): Promise<void> {
  if (!row || !(needsMemory(row) || needsMemory(before))) return;
  const keys = memoryKeysOf(node, policy);
  const parts = (['machine', 'nodePool'] as const).filter(
    // A machine's record that was not read may hold a fault that is now over.
    (part) => (part === 'machine' && !memory) || remember(part, memory?.[part], row, node) !== memory?.[part],
  );
  const addTo = (part: keyof MachineMemory) =>
    machineRecords.update(table, keys[part], async (known) => {
      // A step that was held up must not bring back a call that was called off, or a fault that was released.
      const { data: latest } = await nodeRows.read(table, row.name);
      return remember(part, known, latest?.uid === row.uid ? latest : row, node);
    });
  await Promise.all(parts.map(addTo));
}

export async function forgetAttempt(table: Table, attempt: Attempt, node: Node, policy: Policy): Promise<void> {
  const keys = Object.values(memoryKeysOf(node, policy));
  await Promise.all(
    keys.map((key) => machineRecords.update(table, key, (known) => withoutAttempt(known, attempt, node))),
  );
}
