// What the commands that change a Drover's state have in common: who asks and why, and for which nodes.
import { InvalidArgumentError } from 'commander';
import type { ControlPorts } from '../../shared/controllers/controls.ts';
import { matchesLabels } from '../../shared/engine/kube/selectors.ts';
import { mapLimited } from '../../shared/model/concurrency.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { parseSelector } from '../../shared/model/selector.ts';
import { loadKind } from '../../shared/projection/objects.ts';
import type { Table } from '../../shared/projection/table.ts';
import { parseNodeName } from '../insight/object-name.ts';
import { operatorName } from '../local/operator.ts';
import { print } from '../output/print.ts';
import { plain, printError, printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { type StackOptions, stackOptions } from '../stack/options.ts';
import { DroverCommand, type ViewOptions } from './command.ts';

export interface SwitchOptions extends StackOptions, ViewOptions {
  reason?: string;
  by?: string;
  selector?: string;
}

export const switchCommand = (name: string) =>
  stackOptions(new DroverCommand(name))
    .option('--reason <text>', 'why, for the history and for whoever finds it so')
    .option('--by <name>', 'who (default: your user and host)')
    .outputOption();

/** A switch for one node by its name, or for many by a label selector. */
export const nodeCommand = (name: string) =>
  switchCommand(name)
    .argument('[node]', 'NAME or node/NAME', parseNodeName)
    .option('-l, --selector <selector>', 'the nodes with these labels, as for kubectl', selector);

export const whoOf = ({ by, reason }: SwitchOptions) => ({ by: by || operatorName(), reason: reason || undefined });

/** `data` is for programs. Of `lines`, those that are present are printed for people. */
export interface Answer {
  data: object;
  lines: (string | false | undefined)[];
}

export const printAnswer = ({ output }: ViewOptions, { data, lines }: Answer) =>
  print(output, data, () => lines.flatMap((line) => (line ? plain(line) : [])).join('\n'));

/** Makes a change in the Drover that the options name, and prints what came of it. */
export const throwSwitch = (options: SwitchOptions, change: (ports: ControlPorts) => Promise<Answer>) =>
  withStack(options, async (ports, { name, running }) => {
    const answer = await change(ports);
    if (!running) printWarning(`no "drover run" holds ${name}; this takes effect when one starts`);
    printAnswer(options, answer);
  });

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
