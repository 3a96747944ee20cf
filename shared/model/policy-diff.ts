import { entryOf, sameData, unique } from './collections.ts';
import { isRecord } from './json.ts';
import type { Policy } from './policy.ts';

/** `from` is absent for what is new, and `to` for what is gone. */
export interface PolicyChange {
  /** Such as `eviction.breaker.maxNodes` or `rollouts[gpu-driver].canary`. */
  path: string;
  from?: unknown;
  to?: unknown;
}

const isNamedList = (value: unknown): value is { name: string }[] =>
  Array.isArray(value) && value.every((item) => isRecord(item) && typeof item.name === 'string');

function changesAt(path: string, from: unknown, to: unknown): PolicyChange[] {
  if (sameData(from, to)) return [];
  if (isNamedList(from) && isNamedList(to)) {
    const before = from.map(({ name }) => name);
    const after = to.map(({ name }) => name);
    const items = unique([...before, ...after]).flatMap((name) =>
      changesAt(`${path}[${name}]`, from[before.indexOf(name)], to[after.indexOf(name)]),
    );
    const reordered = !sameData(
      before.filter((name) => after.includes(name)),
      after.filter((name) => before.includes(name)),
    );
    return reordered ? [...items, { path: `${path}[*].name`, from: before, to: after }] : items;
  }
  if (!isRecord(from) || !isRecord(to)) return [{ path, from, to }];
  return unique([...Object.keys(from), ...Object.keys(to)]).flatMap((key) =>
    changesAt(path ? `${path}.${key}` : key, entryOf(from, key), entryOf(to, key)),
  );
}

/** Both have their defaults, so neither spelling a default out nor the layout of a file is a change. */
export const diffPolicies = (from: Policy, to: Policy): PolicyChange[] => changesAt('', from, to);
