import { existsSync } from 'node:fs';
import { Command, Option } from 'commander';
import { type Instant, parseTime } from '../../shared/model/time.ts';
import { parseDuration } from '../input/duration.ts';
import { STDIN } from '../input/source.ts';
import { FORMATS, type Format } from '../output/print.ts';
import { INPUT_FLAGS, type InputOptions, notEmpty, parser } from './options.ts';

/** What the flags of `DroverCommand` give. A command has those that it adds. */
export interface ViewOptions {
  output: Format;
  namespace?: string;
  since?: Instant;
}

function pastTime(text: string): Instant | undefined {
  const ago = parseDuration(text);
  const at = ago === undefined ? parseTime(text) : Date.now() - ago;
  return at === undefined ? undefined : Math.max(0, at);
}

/** Commander's command, with the flags that many commands take, and examples at the end of its help. */
export class DroverCommand extends Command {
  /** For a command that takes only some of `InputOptions`. */
  inputs(...names: (keyof InputOptions)[]): this {
    for (const name of names) this.addOption(INPUT_FLAGS[name]());
    return this;
  }

  outputOption(usual: Format = 'table', more: string[] = []): this {
    const option = new Option('-o, --output <format>', 'how to print');
    return this.addOption(option.choices([...FORMATS, ...more]).default(usual));
  }

  namespaceOption(description = 'only this namespace'): this {
    return this.option('-n, --namespace <name>', description, notEmpty);
  }

  sinceOption(usual: string): this {
    const since = parser(pastTime, 'Expected a duration such as 90m or 7d, or a time such as 2026-01-01T03:00:00Z.');
    return this.option('--since <when>', `a duration such as 12h, or a time (default: ${usual})`, since);
  }

  /** Command lines, keyed by what they are for. */
  examples(commands: Record<string, string>): this {
    const entries = Object.entries(commands).map(([purpose, command]) => `  # ${purpose}\n  ${command}`);
    return this.addHelpText('after', `\nExamples:\n${entries.join('\n\n')}`);
  }
}

/**
 * `-f` takes several files, so in `why -f dump.yaml pod/ml/a` it takes the argument too. Gives the command's
 * arguments, or else moves the last words that name no file out of `-f` and gives those.
 */
export function argumentsOf(command: Command): [string, ...string[]] {
  const { filename: files = [] } = command.opts<{ filename?: string[] }>();
  const lastFile = files.findLastIndex((file, i) => i === 0 || file === STDIN || existsSync(file));
  const [first, ...rest] = command.args.length > 0 ? command.args : files.splice(lastFile + 1);
  if (first === undefined)
    command.error(`error: missing required argument '${command.registeredArguments[0]?.name()}'`);
  return [first, ...rest];
}
