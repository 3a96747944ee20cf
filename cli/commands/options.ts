// How the values of flags are parsed, and the flags that name a cluster and a policy.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Instant, parseTime } from '../../shared/model/time.ts';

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

const FLAGS = {
  filename: ['-f, --filename <file...>', 'a dump, a manifest, a folder of them, or - for standard input'],
  kubeconfig: ['--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG, or ~/.kube/config)', notEmpty],
  context: ['--context <name>', "the kubeconfig's context to use", notEmpty],
  policy: ['--policy <file>', 'the policy file', notEmpty],
  now: ['--now <time>', 'the time to take as the present, such as 2026-01-01T03:00:00Z', instant],
} as const;

/** Adds the flags of `InputOptions`, or `only` some. None can be given along with one of `conflicts`. */
export function inputOptions<C extends Command>(
  command: C,
  conflicts: string[] = [],
  only?: (keyof InputOptions)[],
): C {
  for (const [flags, help, parse] of only?.map((name) => FLAGS[name]) ?? Object.values(FLAGS)) {
    const option = new Option(flags, help).conflicts(conflicts);
    command.addOption(parse ? option.argParser<unknown>(parse) : option);
  }
  return command;
}
