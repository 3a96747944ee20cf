#!/usr/bin/env node
import { type Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { InputError, messageOf } from '../shared/model/errors.ts';
import { DroverCommand } from './commands/command.ts';
import { breaker, pause, resume, retry } from './commands/controls.ts';
import { doctor } from './commands/doctor.ts';
import { forecast } from './commands/forecast.ts';
import { history } from './commands/history.ts';
import { init } from './commands/init.ts';
import { manifests } from './commands/manifests.ts';
import { plan } from './commands/plan.ts';
import { apply, policy, schema } from './commands/policy.ts';
import { release } from './commands/release.ts';
import { repair } from './commands/repair.ts';
import { report } from './commands/report.ts';
import { run } from './commands/run.ts';
import { simulate } from './commands/simulate.ts';
import { status } from './commands/status.ts';
import { summary } from './commands/summary.ts';
import { template } from './commands/template.ts';
import { why } from './commands/why.ts';
import { printError } from './output/terminal.ts';

/** The headings of --help, each with its commands in order. */
const GROUPS = {
  'On call:': [status, why, repair, release, pause],
  'After an incident:': [resume, retry, breaker, history],
  'Look ahead, changing nothing:': [plan, forecast, simulate, template],
  'Review:': [summary, report],
  'Set up and remove:': [doctor, init, manifests, run, apply, policy, schema],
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
  for (const [heading, commands] of Object.entries(GROUPS))
    for (const command of commands) program.addCommand(command.copyInheritedSettings(program).helpGroup(heading));
  return program.commandsGroup('Help:').helpCommand(true);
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
