// What is remembered of machines, and of the fresh nodes of a pool.
import { sameData, uniqueData } from '../../model/collections.ts';
import { type NodeRow, requestOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Policy } from '../../model/policy.ts';
import type { Attempt, MachineMemory, MachineRecord } from '../../model/repair.ts';
import { REPAIR } from '../../model/request.ts';
import { hours, type Instant } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';
import { isPlannedWork } from './faults.ts';
import { hasAccelerators } from './inventory.ts';

const MAX_ENTRIES = 50;
const NOTHING: MachineRecord = { faults: [], reboots: [], replacements: [] };

export const nodePoolOf = ({ pools }: Policy, { labels }: Node): string =>
  pools.labels.map((key) => labels[key]).find(Boolean) ?? '';

/** A machine that joins again under another name, or as another Node, is still the same one. */
export const memoryKeysOf = (node: Node, policy: Policy): Record<keyof MachineMemory, string> => ({
  machine: node.providerID ?? (node.systemUUID ? `uuid/${node.systemUUID}` : `node/${node.name}`),
  nodePool: `pool/${nodePoolOf(policy, node)}`,
});

/** Whether a decision on the row reads the memory, or adds to it. */
export const needsMemory = (row: NodeRow | undefined): boolean =>
  !!requestOf(row, REPAIR) || !!row?.health?.faults.some(({ confirmedAt }) => confirmedAt !== undefined);

/** Whether an accelerator node is seen for the first time, so that its machine's record may have faults for it. */
export const isNewNode = (row: NodeRow | undefined, state: NodeState, { accelerators }: Policy): boolean =>
  (!row?.health || row.uid !== state.node.uid) && hasAccelerators(state, accelerators);

/** What a Node that is created again on this boot starts with. */
function lastingHealth({ health }: NodeRow): MachineRecord['health'] {
  const faults = health?.faults.filter(({ confirmedAt }) => confirmedAt !== undefined) ?? [];
  return health && faults.length > 0 ? { ...health, faults } : undefined;
}

/** Whether the node failed on its first day. */
export const isFresh = ({ createdAt }: Node, faultSince: Instant): boolean =>
  createdAt !== undefined && faultSince - createdAt < hours(24);

export const wasTried = (attempt: Attempt | undefined): attempt is Attempt =>
  attempt?.call === 'claimed' || attempt?.call === 'made';

/** An attempt that is known not to have been made is taken out again. */
function revised<T extends { at: number }>(known: T[], attempt: Attempt | undefined, entry: T | false): T[] {
  const others = known.filter((each) => !attempt || !sameData(each, entry));
  return [...others, ...(entry && wasTried(attempt) ? [entry] : [])].sort((a, b) => a.at - b.at).slice(-MAX_ENTRIES);
}

/** One of the records, with what the row shows. Doing it twice adds nothing, so it follows every step. */
export function remember(part: keyof MachineMemory, known: MachineRecord | undefined, row: NodeRow, node: Node) {
  const record = known ?? NOTHING;
  const { faults: repaired } = requestOf(row, REPAIR) ?? {};
  // Planned work is no fault, and does not count against the machine or its pool.
  const attempt = row.operation?.machine.attempt?.planned ? undefined : row.operation?.machine.attempt;
  const counts = part === 'machine' || (!!repaired && isFresh(node, repaired.since));
  const replacement = counts && attempt?.remedy === 'replace' && { at: attempt.at, node: node.name };
  const next = { ...record, replacements: revised(record.replacements, attempt, replacement) };
  if (part === 'machine') {
    const confirmed = row.health?.faults.flatMap((fault) =>
      fault.confirmedAt && !isPlannedWork(fault) ? { at: fault.since, code: fault.code } : [],
    );
    // The table does not keep the order of fields.
    const faults = [...record.faults, ...(confirmed ?? [])].map(({ at, code }) => ({ at, code }));
    next.faults = uniqueData(faults).slice(-MAX_ENTRIES);
    next.health = lastingHealth(row);
    next.reboots = revised(
      record.reboots,
      attempt,
      attempt?.remedy === 'reboot' && { at: attempt.at, codes: attempt.codes },
    );
  }
  return sameData(next, record) ? known : next;
}

/** One of the records, without an attempt that is known not to have been made. */
export function withoutAttempt(known: MachineRecord | undefined, attempt: Attempt, { name }: Node) {
  const next = known && {
    ...known,
    reboots: known.reboots.filter(({ at }) => at !== attempt.at),
    replacements: known.replacements.filter(({ at, node }) => at !== attempt.at || node !== name),
  };
  return sameData(next, known) ? known : next;
}
