#!/usr/bin/env node
import { type Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { InputError, messageOf } from '../shared/model/errors.ts';
import { register as apply } from './commands/apply.ts';
import { register as breaker } from './commands/breaker.ts';
import { DroverCommand } from './commands/command.ts';
import { register as doctor } from './commands/doctor.ts';
import { register as forecast } from './commands/forecast.ts';
import { register as history } from './commands/history.ts';
import { register as init } from './commands/init.ts';
import { register as manifests } from './commands/manifests.ts';
import { register as pause } from './commands/pause.ts';
import { register as plan } from './commands/plan.ts';
import { register as policy } from './commands/policy.ts';
import { register as release } from './commands/release.ts';
import { register as repair } from './commands/repair.ts';
import { register as report } from './commands/report.ts';
import { register as retry } from './commands/retry.ts';
import { register as run } from './commands/run.ts';
import { register as schema } from './commands/schema.ts';
import { register as simulate } from './commands/simulate.ts';
import { register as status } from './commands/status.ts';
import { register as summary } from './commands/summary.ts';
import { register as template } from './commands/template.ts';
import { register as why } from './commands/why.ts';
import { printError } from './output/terminal.ts';

const COMMANDS = [
  plan,
  template,
  simulate,
  forecast,
  run,
  status,
  why,
  history,
  summary,
  policy,
  apply,
  pause,
  breaker,
  retry,
  repair,
  release,
  report,
  doctor,
  init,
  schema,
  manifests,
];

/** The headings of --help, each with its commands in order. */
const GROUPS = {
  'On call:': ['status', 'why', 'repair', 'release', 'pause'],
  'After an incident:': ['resume', 'retry', 'breaker', 'history'],
  'Look ahead, changing nothing:': ['plan', 'forecast', 'simulate', 'template'],
  'Review:': ['summary', 'report'],
  'Set up and remove:': ['doctor', 'init', 'manifests', 'run', 'apply', 'policy', 'schema'],
};

const WHICH_PREVIEW = `
Which one looks ahead?
  plan      now: what a policy would do to this cluster as it stands
  forecast  one rollout, to its end: how long it takes on this cluster, and whom it interrupts
  simulate  what if: faults, jobs and changes that you write down in a scenario`;

const DONE = 0;
const FAILED = 1;
const BAD_INPUT = 2;

function createProgram(): Command {
  const program = new DroverCommand('drover')
    .description(
      'Moves workloads off sick or out-of-date GPU nodes: on time, within a budget, and with a reason on record.',
    )
    .version(manifest.version)
    .showHelpAfterError('Add --help to see the options and some examples.')
    .configureHelp({ subcommandTerm: (command) => `${command.name()} ${command.usage()}` })
    .exitOverride()
    .addHelpText('after', WHICH_PREVIEW)
    .examples({
      'See what the Drover in the current cluster is doing, and why':
        'kubectl drover status\n  kubectl drover why pod/ml/pretrain-0',
      'Who would be evicted from the current cluster, when and why': 'drover plan',
      'The same from a dump, with no cluster contacted': 'drover plan -f dump.yaml',
      'Play a scenario on a virtual clock': 'drover simulate examples/gpu-failure.yaml',
      'Run the controller on this machine': 'drover run --policy policy.yaml',
    });
  for (const register of COMMANDS) register(program);
  return program.groupCommands(GROUPS);
}

/** Says what went wrong, and gives the exit code. */
function reportError(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? DONE : BAD_INPUT;
  printError(messageOf(error));
  if (process.env.DROVER_DEBUG) console.error(error);
  return error instanceof InputError ? BAD_INPUT : FAILED;
}

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // A reader such as `head` has seen all that it wants.
  if (error.code === 'EPIPE') process.exit();
  process.exit(reportError(new Error(`cannot write the output: ${error.message}`)));
});
// There is nowhere left to report a broken stderr, and the data on stdout is still wanted.
process.stderr.on('error', () => {});
process.on('uncaughtException', (error) => process.exit(reportError(error)));

try {
  await createProgram().parseAsync();
} catch (error) {
  // process.exit() would drop whatever a slow pipe has not yet taken.
  process.exitCode = reportError(error);
}
