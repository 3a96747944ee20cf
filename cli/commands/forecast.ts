import { parseDuration } from '../input/duration.ts';
import { checkSimulatedSize } from '../input/limits.ts';
import { print } from '../output/print.ts';
import { describeForecast } from '../output/rollout-outcome.ts';
import { DroverCommand, type ViewOptions } from './command.ts';
import { type InputOptions, inputOptions, matching, notEmpty, parser, readInputs, repeated } from './options.ts';

interface Options extends InputOptions, ViewOptions {
  rollout?: string;
  maxNodes?: number[];
  driverStart?: number;
  machineStart?: number;
  podStop?: number;
  podStart?: number;
  lostWork?: number;
}

const duration = parser(parseDuration, 'Expected a duration such as 90s, 5m or 1h30m.');
const counts = matching(/^[1-9]\d*(,[1-9]\d*)*$/, 'Expected numbers of nodes, such as 8,16.');
const sizes = repeated((text) => counts(text).split(',').map(Number));

/** A large fleet takes minutes. */
function showProgress(setting: object): void {
  const change = Object.keys(setting).length > 0 ? ` with ${JSON.stringify(setting)}` : '';
  if (process.stderr.isTTY) process.stderr.write(`playing the rollout${change}\n`);
}

async function run(options: Options): Promise<void> {
  const { policy, cluster, now } = await readInputs(options);
  const { forecast: play } = await import('../local/forecast/forecast.ts');
  const { DEFAULT_BEHAVIOUR: usual } = await import('../input/scenario-schema.ts');
  checkSimulatedSize(
    options.filename?.[0] ?? 'the cluster',
    cluster.objects.map(({ raw }) => raw),
  );
  const behaviour = {
    ...usual,
    agentStart: options.driverStart ?? usual.agentStart,
    podStop: options.podStop ?? usual.podStop,
    podStart: options.podStart ?? usual.podStart,
    lostWork: options.lostWork ?? usual.lostWork,
    reboot: options.machineStart ?? usual.reboot,
    replace: options.machineStart ?? usual.replace,
  };
  const { rollout, maxNodes } = options;
  const result = await play({ cluster, policy, rollout, start: now, behaviour }, maxNodes, showProgress);
  print(options.output, result, () => describeForecast(result));
}

export const forecast = inputOptions(new DroverCommand('forecast'))
  .description('play a rollout on a copy of the cluster, and show whom it interrupts and how often')
  .option('--rollout <name>', 'which one, if there are several', notEmpty)
  .option('--max-nodes <counts>', 'the values of gangs.maxNodes to compare (default: those that could help)', sizes)
  .option('--driver-start <duration>', 'how long the new driver takes to turn ready (default: 3m)', duration)
  .option('--machine-start <duration>', 'how long a reboot or a replacement takes (default: 5m and 10m)', duration)
  .option('--pod-stop <duration>', 'how long an evicted pod takes to stop (default: 10s)', duration)
  .option('--pod-start <duration>', "how long an evicted pod's replacement takes to start (default: 1m)", duration)
  .option('--lost-work <duration>', 'the work that each restart throws away (default: none)', duration)
  .outputOption()
  .examples({
    'The next driver upgrade of the current cluster': 'drover forecast --policy policy.yaml',
    'From a dump, for jobs that checkpoint every hour':
      'drover forecast -f dump.yaml --policy policy.yaml --lost-work 30m',
  })
  .action(run);
