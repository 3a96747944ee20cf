import { Option } from 'commander';
import { InputError } from '../../shared/model/errors.ts';
import type { CleanupOptions } from '../cleanup/cleanup.ts';
import type { RunOptions } from '../local/run.ts';
import { FORMATS } from '../output/print.ts';
import { DEFAULT_STATE, storeOptions } from '../stack/options.ts';
import { DroverCommand } from './command.ts';
import { notEmpty, wholeNumber } from './options.ts';

const port = wholeNumber(65_535, 'Expected 0 to 65535.');
const STATE_HELP = `where deadlines, history and the policy are kept (default: ${DEFAULT_STATE})`;

type Options = Omit<RunOptions, 'state'> & CleanupOptions & { cleanup?: boolean; relay?: boolean };

async function runOrCleanUp({ cleanup, relay, ...options }: Options): Promise<void> {
  if (cleanup) return (await import('../cleanup/cleanup.ts')).cleanUp(options);
  const { state = DEFAULT_STATE, dryRun, stage, region, output } = options;
  if ((dryRun ?? stage ?? region ?? output) !== undefined)
    throw new InputError('--dry-run, --stage, --region and -o go with --cleanup');
  if (relay) return (await import('../local/state/relay.ts')).serveRelay(state);
  return (await import('../local/run.ts')).runLocally({ ...options, state });
}

export const run = storeOptions(new DroverCommand('run'), STATE_HELP, notEmpty)
  .inputs('kubeconfig', 'context', 'policy')
  .description('run the controller, with no AWS account; or with --cleanup, take Drover out of a cluster')
  .option('--cluster-name <name>', "what chat calls the cluster (default: the context's name)", notEmpty)
  .option('--metrics-port <port>', 'serve /metrics, /healthz and /readyz; 0 takes any free port', port)
  // Node would take an empty host for every interface.
  .option('--metrics-host <address>', 'the address to serve them on', notEmpty, '127.0.0.1')
  .addOption(
    new Option(
      '--cleanup',
      "give back the nodes that are safe, remove Drover's marks, pods and Lease, and exit",
    ).conflicts(['clusterName', 'metricsPort']),
  )
  .option('--dry-run', 'with --cleanup: change nothing, and show what would be done')
  .addOption(new Option('-o, --output <format>', 'with --cleanup: how to print').choices(FORMATS))
  // What `kubectl drover` starts in the pod.
  .addOption(new Option('--relay').hideHelp())
  .addHelpText(
    'after',
    '\nSIGHUP, or a change to the --policy file, reloads it. DROVER_WEBHOOK_URL names a webhook for chat.',
  )
  .examples({
    'See what Drover would do; a new state folder starts in observe mode': 'drover run',
    'Act on it, if the policy says "mode: enforce"': 'drover run --policy policy.yaml --state /var/lib/drover',
    'Before you uninstall it, once it observes': 'kubectl drover run --cleanup --dry-run',
  })
  .action(runOrCleanUp);
