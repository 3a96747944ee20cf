import { entryOf, unique } from './collections.ts';
import { InputError } from './errors.ts';
import type { Requirement } from './objects/pod-spec.ts';

const TOKEN = /!=|==|[!=<>(),]|[^!=<>(), \t\r\n]+/g;
const SYMBOL = /^[!=<>(),]/;
const NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const NAME_RULE = 'at most 63 letters, digits, "-", "_" or ".", with a letter or digit at each end';

const OPERATORS = {
  '=': 'In',
  '==': 'In',
  in: 'In',
  '!=': 'NotIn',
  notin: 'NotIn',
  '>': 'Gt',
  '<': 'Lt',
};

/**
 * Reads a label selector as `kubectl -l` takes it: `app=driver,tier in (a,b),!canary,gpus>4`.
 * An empty selector has no requirements, and so matches everything.
 * @throws InputError that gives the cause; the caller adds the place
 */
export function parseSelector(text: string): Requirement[] {
  const tokens: string[] = text.match(TOKEN) ?? [];
  if (tokens.length === 0) return [];
  const requirements = [readRequirement(tokens)];
  while (take(tokens, ',')) requirements.push(readRequirement(tokens));
  if (tokens.length > 0) throw expected('"," or the end', tokens);
  return requirements;
}

/** Reads a label's value as `>` and `<` do: a decimal that fits in 64 bits. */
export function parseInteger(text: string): bigint | undefined {
  if (!/^[+-]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

function readRequirement(tokens: string[]): Requirement {
  if (take(tokens, '!')) return { key: readKey(tokens), operator: 'DoesNotExist', values: [] };
  const key = readKey(tokens);
  const [symbol] = tokens;
  if (symbol === undefined || symbol === ',') return { key, operator: 'Exists', values: [] };
  const operator = entryOf(OPERATORS, symbol);
  if (!operator) throw expected(`=, ==, !=, in, notin, > or < after "${key}"`, tokens);
  tokens.shift();
  if (symbol === 'in' || symbol === 'notin') return { key, operator, values: readSet(tokens) };
  const value = readValue(tokens);
  if ((operator === 'Gt' || operator === 'Lt') && parseInteger(value) === undefined) {
    throw new InputError(`expected a whole number after "${key}${symbol}", found "${value}"`);
  }
  return { key, operator, values: [value] };
}

function readKey(tokens: string[]): string {
  const key = takeWord(tokens);
  if (key === undefined) throw expected('a label key', tokens);
  const slash = key.indexOf('/');
  if (slash >= 0 && !isDomain(key.slice(0, slash))) {
    throw new InputError(`"${key}" is not a label key: the part before "/" must be a lower-case DNS name`);
  }
  if (!NAME.test(key.slice(slash + 1))) throw new InputError(`"${key}" is not a label key: use ${NAME_RULE}`);
  return key;
}

/** A missing value is the empty string, which a label may hold. */
function readValue(tokens: string[]): string {
  const value = takeWord(tokens) ?? '';
  if (value && !NAME.test(value)) throw new InputError(`"${value}" is not a label value: use ${NAME_RULE}`);
  return value;
}

function readSet(tokens: string[]): string[] {
  if (!take(tokens, '(')) throw expected('"(" and a list of values', tokens);
  const values = [readValue(tokens)];
  while (take(tokens, ',')) values.push(readValue(tokens));
  if (!take(tokens, ')')) throw expected('"," or ")"', tokens);
  // The API server reads empty values in pairs of commas, and refuses a list that ends on such a pair.
  const trailingCommas = values.length - 1 - Math.max(0, values.findLastIndex(Boolean));
  if (trailingCommas > 0 && trailingCommas % 2 === 0) throw new InputError('expected a value after ",,", found ")"');
  return unique(values);
}

const isDomain = (text: string): boolean => text.length <= 253 && text.split('.').every((part) => DNS_LABEL.test(part));

function take(tokens: string[], symbol: string): boolean {
  if (tokens[0] !== symbol) return false;
  tokens.shift();
  return true;
}

function takeWord(tokens: string[]): string | undefined {
  return SYMBOL.test(tokens[0] ?? '') ? undefined : tokens.shift();
}

function expected(what: string, [found]: string[]): InputError {
  return new InputError(`expected ${what}, found ${found === undefined ? 'the end' : `"${found}"`}`);
}

/** `matchLabels` as the text that a listing takes. */
export const formatSelector = (matchLabels: Record<string, string>): string =>
  Object.entries(matchLabels)
    .map(([key, value]) => `${key}=${value}`)
    .join();
