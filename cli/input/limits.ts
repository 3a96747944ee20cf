import { InputError } from '../../shared/model/errors.ts';

const MIB = 2 ** 20;

/** Explained in docs/commands.md. Running out of heap cannot be caught, so these keep the input well within one of 4 GiB. */
export const LIMITS = {
  /** Just under 2 GiB, the most that Node reads in one call. */
  dumpBytes: 2000 * MIB,
  /** What is parsed in one go: an item of a list, or a document that cannot be taken item by item. */
  pieceBytes: 128 * MIB,
  /** A policy, a scenario or a fault log. */
  documentBytes: 4 * MIB,
  depth: 100,
  /** How many values YAML aliases may add to one file. */
  aliasedValues: 5_000_000,
  /** In one object, policy or scenario. The schema keeps an error for each value that is wrong. */
  checkedValues: 500_000,
  /** All the dumps of one command together. */
  dumps: { objects: 1_000_000, values: 40_000_000 },
  /** A cluster that is simulated, and so is held several times. */
  simulated: { objects: 200_000, values: 10_000_000 },
} as const;

export const TOO_DEEP = `nested more than ${LIMITS.depth} levels deep`;

export function formatSize(bytes: number): string {
  return `${Math.round(bytes / MIB).toLocaleString('en-US')} MiB`;
}

export const overLimit = (limit: number, what: string): string =>
  `more than the limit of ${limit.toLocaleString('en-US')} ${what}`;

/** Counts scalars, lists and mappings, each use of an alias included. */
export function valuesIn(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 1;
  let count = 1;
  for (const inner of Array.isArray(value) ? value : Object.values(value)) count += valuesIn(inner);
  return count;
}

export function checkCount(name: string, count: number, limit: number, what: string): void {
  if (count > limit) throw new InputError(`${name}: ${overLimit(limit, what)}`);
}

export function checkObjectCount(name: string, count: number): void {
  checkCount(name, count, LIMITS.dumps.objects, 'objects in all dumps');
}

export function checkSimulatedSize(name: string, objects: readonly object[]): void {
  checkCount(name, objects.length, LIMITS.simulated.objects, 'objects in a simulated cluster');
  checkCount(name, valuesIn(objects), LIMITS.simulated.values, 'values in a simulated cluster');
}
