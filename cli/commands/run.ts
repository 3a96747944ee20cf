import { InvalidArgumentError } from 'commander';
import type { RunOptions } from '../local/run.ts';
import { DEFAULT_STATE, stateOption } from '../stack/options.ts';
import type { DroverCommand } from './command.ts';
import { contextOption, kubeconfigOption, notEmpty, policyOption } from './options.ts';

function port(value: string): number {
  if (!/^\d{1,5}$/.test(value) || Number(value) > 65_535) throw new InvalidArgumentError('Expected 0 to 65535.');
  return Number(value);
}

export function register(program: DroverCommand): void {
  program
    .command('run')
    .description('run the controller on this machine, with no AWS account')
    .addOption(kubeconfigOption())
    .addOption(contextOption())
    .addOption(stateOption('where deadlines, history and the policy are kept').default(DEFAULT_STATE))
    .addOption(policyOption())
    .option('--cluster-name <name>', "what chat calls the cluster (default: the context's name)", notEmpty)
    .option('--metrics-port <port>', 'serve /metrics, /healthz and /readyz; 0 takes any free port', port)
    // Node would take an empty host for every interface.
    .option('--metrics-host <address>', 'the address to serve them on', notEmpty, '127.0.0.1')
    .addHelpText(
      'after',
      '\nSIGHUP, or a change to the --policy file, reloads it. DROVER_WEBHOOK_URL names a webhook for chat.',
    )
    .examples({
      'See what Drover would do; a new state folder starts in observe mode': 'drover run',
      'Act on it, if the policy says "mode: enforce"': 'drover run --policy policy.yaml --state /var/lib/drover',
    })
    .action(async (options: RunOptions) => (await import('../local/run.ts')).runLocally(options));
}
