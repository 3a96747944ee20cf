import { entryOf, sameData } from '../model/collections.ts';
import type { Breaker, Controls, Pauses, PolicyFile } from '../model/controls.ts';
import { withDefaults } from '../model/default-policy.ts';
import type { Leadership } from '../model/leadership.ts';
import type { Policy } from '../model/policy.ts';
import type { Instant } from '../model/time.ts';
import { collection } from './collection.ts';
import { type ItemKey, read, type Table, update } from './table.ts';

// One partition, so that one call reads all that an action is checked against.
const PARTITION = 'control';
const keyOf = (name: keyof Controls): ItemKey => ({ pk: PARTITION, sk: name });

const NO_PAUSES: Pauses = { rollouts: {} };
const FRESH_BREAKER: Breaker = { nodes: {} };

export async function loadControls(table: Table): Promise<Controls> {
  const items = await table.query(PARTITION);
  const stored: Partial<Controls> = Object.fromEntries(items.map(({ sk, data }) => [sk, data]));
  return { pauses: NO_PAUSES, breaker: FRESH_BREAKER, ...stored, policy: withDefaults(stored.policy) };
}

export const catalogVersionItem = collection<string, 'catalogVersion'>(keyOf);
export const leadershipItem = collection<Leadership, 'leadership'>(keyOf);

/** Stores when each word of `once` was first set. A rollout that has left the policy keeps its own, as it may be put back. */
async function storeOnceWords(table: Table, { rollouts }: Policy, now: Instant): Promise<void> {
  const words = rollouts.flatMap(({ name, nodes }) => (nodes?.until.once ? [[name, nodes.until.once] as const] : []));
  if (words.length === 0) return;
  await update<NonNullable<Controls['onceWords']>>(table, keyOf('onceWords'), (old) => {
    const changed = words.filter(([name, word]) => entryOf(old, name)?.word !== word);
    const entries = changed.map(([name, word]) => [name, { word, at: now }]);
    return changed.length > 0 ? { ...old, ...Object.fromEntries(entries) } : old;
  });
}

/** Returns the policy that it replaces, or undefined if this one was stored already. */
export async function storePolicy(table: Table, policy: Policy, now: Instant): Promise<Policy | undefined> {
  await storeOnceWords(table, policy, now);
  const { before, after } = await update<Policy>(table, keyOf('policy'), (old) =>
    old && sameData(withDefaults(old), policy) ? old : policy,
  );
  return before === after ? undefined : withDefaults(before);
}

export async function storePolicyFile(table: Table, file: PolicyFile | undefined): Promise<void> {
  await update<PolicyFile>(table, keyOf('policyFile'), (old) => (sameData(old, file) ? old : file));
}

export const hasStoredPolicy = async (table: Table): Promise<boolean> => !!(await read(table, keyOf('policy'))).data;

async function change<T>(table: Table, name: keyof Controls, initial: T, revise: (data: T) => T) {
  const { before, after } = await update<T>(table, keyOf(name), (stored) => {
    const revised = revise(stored ?? initial);
    return revised === initial ? stored : revised;
  });
  return { before: before ?? initial, after: after ?? initial };
}

export const updatePauses = (table: Table, revise: (pauses: Pauses) => Pauses) =>
  change(table, 'pauses', NO_PAUSES, revise);

export const updateBreaker = (table: Table, revise: (breaker: Breaker) => Breaker) =>
  change(table, 'breaker', FRESH_BREAKER, revise);
