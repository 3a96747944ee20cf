// What is remembered of machines, and of the fresh nodes of a pool.
import { sameData, uniqueData } from '../../model/collections.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Policy } from '../../model/policy.ts';
import type { Attempt, MachineMemory, MachineRecord, NodeRepair } from '../../model/repair.ts';
import { hours } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';
import { hasAccelerators } from '../health/inventory.ts';
import { nodePoolOf } from './facts.ts';

const MOST_ENTRIES = 50;
const NOTHING: MachineRecord = { faults: [], reboots: [], replacements: [] };

/** A machine that joins again under another name, or as another Node, is still the same one. */
export const memoryKeysOf = (node: Node, policy: Policy): Record<keyof MachineMemory, string> => ({
  machine: node.providerID ?? (node.systemUUID ? `uuid/${node.systemUUID}` : `node/${node.name}`),
  nodePool: `pool/${nodePoolOf(policy, node)}`,
});

/** Whether a decision on the row reads the memory, or adds to it. */
export const needsMemory = (row: NodeRow | undefined): boolean =>
  !!row?.repair || !!row?.health?.faults.some(({ confirmedAt }) => confirmedAt !== undefined);

/** Whether an accelerator node is seen for the first time, so that its machine's record may have faults for it. */
export const isNewNode = (row: NodeRow | undefined, state: NodeState, { accelerators }: Policy): boolean =>
  (!row?.health || row.uid !== state.node.uid) && hasAccelerators(state, accelerators);

/** What a Node that is created again on this boot starts with. */
function lastingHealth({ health }: NodeRow): MachineRecord['health'] {
  const faults = health?.faults.filter(({ confirmedAt }) => confirmedAt !== undefined) ?? [];
  return health && faults.length > 0 ? { ...health, faults } : undefined;
}

/** It failed on its first day. */
export const isFresh = ({ createdAt }: Node, { faultSince }: NodeRepair): boolean =>
  createdAt !== undefined && faultSince - createdAt < hours(24);

export const wasTried = (attempt: Attempt | undefined): attempt is Attempt =>
  attempt?.call === 'claimed' || attempt?.call === 'made';

/** An attempt that is known not to have been made is taken out again. */
function revised<T extends { at: number }>(known: T[], attempt: Attempt | undefined, entry: T | false): T[] {
  const others = known.filter((each) => !attempt || !sameData(each, entry));
  return [...others, ...(entry && wasTried(attempt) ? [entry] : [])].sort((a, b) => a.at - b.at).slice(-MOST_ENTRIES);
}

/** One of the records, with what the row shows. Doing it twice adds nothing, so it follows every step. */
export function remember(part: keyof MachineMemory, known: MachineRecord | undefined, row: NodeRow, node: Node) {
  const [record, { repair }] = [known ?? NOTHING, row];
  const attempt = repair?.attempt;
  const counts = part === 'machine' || (!!repair && isFresh(node, repair));
  const replacement = counts && attempt?.remedy === 'replace' && { at: attempt.at, node: node.name };
  const next = { ...record, replacements: revised(record.replacements, attempt, replacement) };
  if (part === 'machine') {
    const confirmed = row.health?.faults.flatMap(({ confirmedAt, since, code }) =>
      confirmedAt ? { at: since, code } : [],
    );
    // The table does not keep the order of fields.
    const faults = [...record.faults, ...(confirmed ?? [])].map(({ at, code }) => ({ at, code }));
    next.faults = uniqueData(faults).slice(-MOST_ENTRIES);
    next.health = lastingHealth(row);
    next.reboots = revised(
      record.reboots,
      attempt,
      attempt?.remedy === 'reboot' && { at: attempt.at, codes: attempt.codes },
    );
  }
  return sameData(next, record) ? known : next;
}
