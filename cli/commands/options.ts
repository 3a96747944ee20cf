// How the values of flags are parsed, and the flags that name a cluster and a policy.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Instant, parseTime } from '../../shared/model/time.ts';
import { loadCluster } from '../input/cluster.ts';
import { readPolicy } from '../input/policy.ts';
import { printWarning } from '../output/terminal.ts';

/** Makes a flag's parser from a function that gives undefined for a bad value. */
export function parser<T>(read: (text: string) => T | undefined, complaint: string) {
  return (text: string): T => {
    const value = read(text);
    if (value === undefined) throw new InvalidArgumentError(complaint);
    return value;
  };
}

export const matching = (pattern: RegExp, complaint: string) =>
  parser((text) => (pattern.test(text) ? text : undefined), complaint);

export const wholeNumber = (most: number, complaint: string) =>
  parser((text) => (/^\d+$/.test(text) && Number(text) <= most ? Number(text) : undefined), complaint);

/** For a flag that may be given any number of times. */
export function repeated<T>(parse: (text: string) => T | T[]) {
  return (text: string, earlier: T[] = []) => earlier.concat(parse(text));
}

/** An unset shell variable must not fall back to the default cluster, folder or policy. */
export const notEmpty = matching(/./, 'It is empty.');

const instant = parser(parseTime, 'Expected a time with a zone, such as 2026-01-01T03:05:00Z.');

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

/** The policy, and the cluster with its warnings printed. */
export async function readInputs(options: InputOptions) {
  const policy = await readPolicy(options.policy);
  const cluster = await loadCluster(options);
  for (const warning of cluster.warnings) printWarning(warning);
  return { policy, cluster, now: presentTime(options) };
}

const flag = (flags: string, help: string) => new Option(flags, help).argParser(notEmpty);

export const INPUT_FLAGS = {
  filename: () =>
    new Option('-f, --filename <file...>', 'a dump, a manifest, a folder of them, or - for standard input'),
  kubeconfig: () => flag('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG, or ~/.kube/config)'),
  context: () => flag('--context <name>', "the kubeconfig's context to use"),
  policy: () => flag('--policy <file>', 'the policy file'),
  now: () => flag('--now <time>', 'the time to take as the present, such as 2026-01-01T03:00:00Z').argParser(instant),
};

/** Adds all the flags of `InputOptions`. None can be given along with one of `conflicts`. */
export function inputOptions<C extends Command>(command: C, conflicts: string[] = []): C {
  for (const option of Object.values(INPUT_FLAGS)) command.addOption(option().conflicts(conflicts));
  return command;
}
