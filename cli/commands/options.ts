import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Instant, parseTime } from '../../shared/model/time.ts';
import { parseDuration } from '../input/duration.ts';
import { FORMATS } from '../output/print.ts';

/** An unset shell variable must not fall back to the default cluster or policy. */
export function notEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

function instant(value: string): Instant {
  const at = parseTime(value);
  if (at === undefined) throw new InvalidArgumentError('Expected a time with a zone, such as 2026-01-01T03:05:00Z.');
  return at;
}

function since(value: string): Instant {
  const ago = parseDuration(value);
  const at = ago === undefined ? parseTime(value) : Date.now() - ago;
  if (at === undefined)
    throw new InvalidArgumentError('Expected a duration such as 90m or 7d, or a time such as 2026-01-01T03:00:00Z.');
  return Math.max(0, at);
}

export const sinceOption = (otherwise: string) =>
  new Option('--since <when>', `a duration such as 12h, or a time (default: ${otherwise})`).argParser(since);

export const outputOption = (...more: string[]) =>
  new Option('-o, --output <format>', 'how to print').choices([...FORMATS, ...more]).default('table');

/** What the flags below give. A command has those that it adds. */
export interface InputOptions {
  filename?: string[];
  kubeconfig?: string;
  context?: string;
  policy?: string;
  now?: Instant;
}

/** In whole seconds, as the cluster's own times are. */
export const presentTime = ({ now }: InputOptions): Instant => now ?? Math.floor(Date.now() / 1000) * 1000;

export const filesOption = () =>
  new Option('-f, --filename <file...>', 'a dump, a manifest, a folder of them, or - for standard input');

export const kubeconfigOption = () =>
  new Option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG, or ~/.kube/config)').argParser(
    notEmpty,
  );

export const contextOption = () =>
  new Option('--context <name>', "the kubeconfig's context to use").argParser(notEmpty);

export const namespaceOption = (description = 'only this namespace') =>
  new Option('-n, --namespace <name>', description).argParser(notEmpty);

export const policyOption = () => new Option('--policy <file>', 'the policy file').argParser(notEmpty);

const nowOption = () =>
  new Option('--now <time>', 'the time to take as the present, such as 2026-01-01T03:00:00Z').argParser(instant);

/** Adds all the flags of `InputOptions`. None can be given along with one of `conflicts`. */
export function inputOptions<C extends Command>(command: C, conflicts: string[] = []): C {
  for (const option of [filesOption, kubeconfigOption, contextOption, policyOption, nowOption])
    command.addOption(option().conflicts(conflicts));
  return command;
}
