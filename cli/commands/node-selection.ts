// The nodes that `repair` and `release` are for: one by its name, or many by a label selector.
import { InvalidArgumentError, Option } from 'commander';
import { matchesLabels } from '../../shared/engine/kube/selectors.ts';
import { mapLimited } from '../../shared/model/concurrency.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { parseSelector } from '../../shared/model/selector.ts';
import { loadKind } from '../../shared/projection/objects.ts';
import type { Table } from '../../shared/projection/table.ts';
import { printError, printWarning } from '../output/terminal.ts';

const MOST_WARNINGS = 5;

/** An unset shell variable must not select the whole fleet. */
function selector(text: string): string {
  try {
    if (parseSelector(text).length > 0) return text;
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
  throw new InvalidArgumentError('An empty selector would match every node.');
}

export const selectorOption = () =>
  new Option('-l, --selector <selector>', 'the nodes with these labels, as for kubectl').argParser(selector);

export async function selectNodes(table: Table, text: string): Promise<string[]> {
  const requirements = parseSelector(text);
  const nodes = (await loadKind(table, 'Node')).filter(({ labels }) => matchesLabels(requirements, labels));
  if (nodes.length === 0) throw new InputError(`no node matches ${text}`);
  return nodes.map(({ name }) => name).sort();
}

/**
 * Leaves out, with a warning, each node for which the command makes no sense. One that fails does not hide what was
 * done to the others.
 * @throws if that leaves none.
 */
export async function forEachNode<T>(names: string[], act: (name: string) => Promise<T>): Promise<T[]> {
  const outcomes = await mapLimited(names, 8, (name) =>
    act(name).then(
      (result) => ({ name, results: [result], error: undefined }),
      (error: unknown) => ({ name, results: [], error }),
    ),
  );
  const results = outcomes.flatMap((outcome) => outcome.results);
  const failed = outcomes.filter(({ error }) => error && !(error instanceof InputError));
  const refused = outcomes.filter(({ error }) => error instanceof InputError);
  if (results.length === 0) throw (failed[0] ?? refused[0])?.error;
  for (const { error } of refused.slice(0, MOST_WARNINGS)) printWarning(`left out: ${messageOf(error)}`);
  if (refused.length > MOST_WARNINGS) printWarning(`and ${refused.length - MOST_WARNINGS} more are left out`);
  for (const { name, error } of failed) printError(`node ${name}: ${messageOf(error)}`);
  if (failed.length > 0) process.exitCode = 1;
  return results;
}
