import { InvalidArgumentError } from 'commander';
import { loadCluster } from '../input/cluster.ts';
import { parseDuration } from '../input/duration.ts';
import { checkSimulatedSize } from '../input/limits.ts';
import { readPolicy } from '../input/policy.ts';
import { type Format, print } from '../output/print.ts';
import { describeForecast } from '../output/rollout-outcome.ts';
import { printWarning } from '../output/terminal.ts';
import type { DroverCommand } from './command.ts';
import { type InputOptions, inputOptions, notEmpty, outputOption, presentTime } from './options.ts';

interface Options extends InputOptions {
  rollout?: string;
  maxNodes?: number[];
  driverStart?: number;
  machineStart?: number;
  podStop?: number;
  podStart?: number;
  lostWork?: number;
  output: Format;
}

function duration(value: string): number {
  const ms = parseDuration(value);
  if (ms === undefined) throw new InvalidArgumentError('Expected a duration such as 90s, 5m or 1h30m.');
  return ms;
}

function sizes(value: string, earlier: number[] = []): number[] {
  if (!/^[1-9]\d*(,[1-9]\d*)*$/.test(value)) throw new InvalidArgumentError('Expected numbers of nodes, such as 8,16.');
  return [...earlier, ...value.split(',').map(Number)];
}

/** A large fleet takes minutes. */
function showProgress(setting: object): void {
  const change = Object.keys(setting).length > 0 ? ` with ${JSON.stringify(setting)}` : '';
  if (process.stderr.isTTY) process.stderr.write(`playing the rollout${change}\n`);
}

async function run(options: Options): Promise<void> {
  const policy = await readPolicy(options.policy);
  const cluster = await loadCluster(options);
  for (const warning of cluster.warnings) printWarning(warning);
  const [{ forecast }, { DEFAULT_BEHAVIOUR: usual }] = await Promise.all([
    import('../local/forecast/forecast.ts'),
    import('../input/scenario-schema.ts'),
  ]);
  checkSimulatedSize(
    options.filename?.[0] ?? 'the cluster',
    cluster.objects.map(({ raw }) => raw),
  );
  const {
    rollout,
    machineStart,
    driverStart: agentStart = usual.agentStart,
    podStop = usual.podStop,
    podStart = usual.podStart,
    lostWork = usual.lostWork,
  } = options;
  const start = presentTime(options);
  const behaviour = {
    ...usual,
    agentStart,
    podStop,
    podStart,
    lostWork,
    reboot: machineStart ?? usual.reboot,
    replace: machineStart ?? usual.replace,
  };
  const result = await forecast({ cluster, policy, rollout, start, behaviour }, options.maxNodes, showProgress);
  print(options.output, result, () => describeForecast(result));
}

export function register(program: DroverCommand): void {
  inputOptions(program.command('forecast'))
    .description('play a rollout on a copy of the cluster, and show whom it interrupts and how often')
    .option('--rollout <name>', 'which one, if there are several', notEmpty)
    .option('--max-nodes <counts>', 'the values of gangs.maxNodes to compare (default: those that could help)', sizes)
    .option('--driver-start <duration>', 'how long the new driver takes to turn ready (default: 3m)', duration)
    .option('--machine-start <duration>', 'how long a reboot or a replacement takes (default: 5m and 10m)', duration)
    .option('--pod-stop <duration>', 'how long an evicted pod takes to stop (default: 10s)', duration)
    .option('--pod-start <duration>', "how long an evicted pod's replacement takes to start (default: 1m)", duration)
    .option('--lost-work <duration>', 'the work that each restart throws away (default: none)', duration)
    .addOption(outputOption())
    .examples({
      'The next driver upgrade of the current cluster': 'drover forecast --policy policy.yaml',
      'From a dump, for jobs that checkpoint every hour':
        'drover forecast -f dump.yaml --policy policy.yaml --lost-work 30m',
    })
    .action(run);
}
