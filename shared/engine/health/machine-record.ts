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

/** Whether the node failed on its first day. */
export const isFresh = ({ createdAt }: Node, faultSince: Instant): boolean =>
  createdAt !== undefined && faultSince - createdAt < hours(24);

export const wasTried = (attempt: Attempt | undefined): attempt is Attempt =>
  attempt?.call === 'claimed' || attempt?.call === 'made';

/** One of the records, without an attempt that is known not to have been made. */
export function withoutAttempt(known: MachineRecord | undefined, attempt: Attempt, { name }: Node) {
  if (!known) return undefined;
  const next =
    attempt.remedy === 'reboot'
      ? { ...known, reboots: known.reboots.filter(({ at }) => at !== attempt.at) }
      : { ...known, replacements: known.replacements.filter(({ at, node }) => at !== attempt.at || node !== name) };
  return sameData(next, known) ? known : next;
}

const latest = <T extends { at: Instant }>(entries: T[]) => entries.sort((a, b) => a.at - b.at).slice(-MAX_ENTRIES);

/** One of the records, with what the row shows. Doing it twice adds nothing, so it follows every step. */
export function remember(part: keyof MachineMemory, known: MachineRecord | undefined, row: NodeRow, node: Node) {
  const { faults: repaired } = requestOf(row, REPAIR) ?? {};
  const { attempt } = row.operation?.machine ?? {};
  const failedFresh = attempt?.remedy === 'replace' && !!repaired && isFresh(node, repaired.since);
  // Planned work is no fault, and does not count against the machine or its pool.
  const counts = attempt && !attempt.planned && (part === 'machine' || failedFresh);
  const next = { ...NOTHING, ...(counts ? withoutAttempt(known, attempt, node) : known) };
  if (counts && wasTried(attempt)) {
    const { at, codes, remedy } = attempt;
    if (remedy === 'reboot') next.reboots = latest([...next.reboots, { at, codes }]);
    else next.replacements = latest([...next.replacements, { at, node: node.name }]);
  }
  if (part === 'machine') {
    const confirmed = row.health?.faults.filter(({ confirmedAt }) => confirmedAt !== undefined) ?? [];
    const news = confirmed.filter((fault) => !isPlannedWork(fault)).map(({ since, code }) => ({ at: since, code }));
    // The table does not keep the order of fields.
    next.faults = uniqueData([...next.faults, ...news].map(({ at, code }) => ({ at, code }))).slice(-MAX_ENTRIES);
    next.health = row.health && confirmed.length > 0 ? { ...row.health, faults: confirmed } : undefined;
  }
  return sameData(next, known ?? NOTHING) ? known : next;
}
