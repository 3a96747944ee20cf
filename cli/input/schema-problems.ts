import { distance } from 'fastest-levenshtein';
import type * as z from 'zod';
import { valueAt } from '../../shared/model/json.ts';
import { formatPath } from '../../shared/model/objects/parse.ts';
import type { Path } from './locate.ts';

type Schema = z.core.$ZodType;
type Issue = z.core.$ZodIssue;

/** The keys that a schema knows at `path`, through every wrapper and every branch. */
export function knownKeys(schema: Schema | null | undefined, path: Path): string[] {
  if (!schema) return [];
  const { def } = (schema as z.core.$ZodTypes)._zod;
  const [step, ...rest] = path;
  switch (def.type) {
    case 'object':
      return step === undefined ? Object.keys(def.shape) : knownKeys(def.shape[String(step)] ?? def.catchall, rest);
    case 'array':
      return step === undefined ? [] : knownKeys(def.element, rest);
    case 'record':
      return step === undefined ? [] : knownKeys(def.valueType, rest);
    case 'union':
      return def.options.flatMap((option) => knownKeys(option, path));
    case 'pipe':
      return [def.in, def.out].flatMap((side) => knownKeys(side, path));
    default:
      return 'innerType' in def ? knownKeys(def.innerType, path) : [];
  }
}

function suggest(key: string, known: string[]): string {
  const gap = (other: string) => distance(key.toLowerCase(), other.toLowerCase());
  const keys = [...new Set(known)];
  const [nearest] = keys.toSorted((a, b) => gap(a) - gap(b));
  if (nearest === undefined) return '';
  if (keys.includes(key)) return '; it cannot be used with the keys beside it';
  if (gap(nearest) <= Math.max(key.length, nearest.length) / 2) return `; did you mean "${nearest}"?`;
  return `; the nearest is "${nearest}" (known keys: ${keys.join(', ')})`;
}

function unknownKeyCount(branch: Issue[]): number {
  return branch.flatMap((issue) => (issue.code === 'unrecognized_keys' && issue.path.length === 0 ? issue.keys : []))
    .length;
}

/** Replaces "no branch of the union fits" with the faults of the branch that was evidently meant, if there is one. */
function unionIssues(issue: Issue): Issue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const [meant] = issue.errors
    .map((branch) => branch.flatMap(unionIssues))
    .filter((branch) => branch.every(({ code, path }) => path.length > 0 || code === 'unrecognized_keys'))
    .sort((a, b) => unknownKeyCount(a) - unknownKeyCount(b) || a.length - b.length);
  return meant?.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

export function describeValue(value: unknown): string {
  if (value === null || value === undefined) return 'nothing';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  if (typeof value !== 'string') return String(value);
  return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
}

const TYPE_NAMES: Record<string, string> = {
  object: 'a mapping',
  record: 'a mapping',
  array: 'a list',
  int: 'a whole number',
  boolean: 'true or false',
};

function expectation(issue: Issue, value: unknown): string {
  const found = `found ${describeValue(value)}`;
  // Advice on how to spell a value is no help where there is none.
  if (value === null && issue.code === 'invalid_union') return 'it has no value';
  // The schema's own words are better than any made up here.
  if (!/^(Invalid|Too) /.test(issue.message)) return issue.message;
  if (issue.code === 'invalid_type') return `expected ${TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`}, ${found}`;
  if (issue.code === 'invalid_value') return `expected ${issue.values.map(describeValue).join(' or ')}, ${found}`;
  if (issue.code === 'too_small' && Array.isArray(value) && value.length === 0) return 'the list is empty';
  return `${issue.message.replace(/^(Invalid input|Too \w+): /, '').replace(/^I/, 'i')}, ${found}`;
}

const within = (path: Path) => (path.length > 0 ? ` in ${formatPath(path)}` : '');

/** `mode: expected …`, or the bare problem at the root. */
export function atPath(path: Path, problem: string): string {
  return path.length > 0 ? `${formatPath(path)}: ${problem}` : problem;
}

/** The fault to report. An unknown key comes first, as a misspelt key is also a missing one. */
export function firstProblem(schema: Schema, data: unknown, error: z.ZodError) {
  const issues = error.issues.flatMap(unionIssues);
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
  if (!issue) return { path: [], message: error.message };
  const { path } = issue;
  if (issue.code === 'unrecognized_keys') {
    const [key = ''] = issue.keys;
    return {
      path: [...path, key],
      message: `unknown key "${key}"${within(path)}${suggest(key, knownKeys(schema, path))}`,
    };
  }
  const value = valueAt(data, path);
  if (value === undefined && path.length > 0 && issue.code !== 'custom') {
    const key = String(path.at(-1));
    const only = issue.code === 'invalid_value' && issue.values.length === 1;
    const advice = only ? `; add "${key}: ${String(issue.values[0])}"` : '';
    return { path, message: `missing key "${key}"${within(path.slice(0, -1))}${advice}` };
  }
  return { path, message: atPath(path, expectation(issue, value)) };
}
