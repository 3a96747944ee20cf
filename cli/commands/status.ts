import { setTimeout } from 'node:timers/promises';
import { devicesByPool } from '../../shared/controllers/fleet/devices.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { surveyNodes } from '../insight/node-status.ts';
import { loadStatus } from '../insight/status.ts';
import { describeStatus } from '../output/insight/status.ts';
import { formatJson, formatYaml, print } from '../output/print.ts';
import { redraw } from '../output/screen.ts';
import { paint } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { type SeveralStackOptions, severalStackOptions, targetsOf } from '../stack/options.ts';
import { type Reading, readEach } from '../stack/several.ts';
import { DroverCommand, type ViewOptions } from './command.ts';

interface Options extends SeveralStackOptions, ViewOptions {
  watch?: boolean;
}

const REDRAW_MS = 2000;
/** Reading every slice, claim or node is too much for each frame. */
const RECOUNT_MS = 30_000;

function seldom<A extends unknown[], R>(load: (...args: A) => Promise<R>): typeof load {
  let last: { at: number; result: R } | undefined;
  return async (...args) => {
    const at = Date.now();
    if (!last || at - last.at >= RECOUNT_MS) last = { at, result: await load(...args) };
    return last.result;
  };
}

/** Connects for each reading, so that watching a folder never keeps a `drover run` from starting on it. */
function reader({ namespace, ...flags }: Options): () => Promise<Reading> {
  const targets = targetsOf(flags);
  const surveys = new Map(
    targets.map((each) => [each, { countDevices: seldom(devicesByPool), survey: seldom(surveyNodes) }]),
  );
  return () =>
    readEach(targets, (target) =>
      withStack(target, async ({ table, clock }, { name, running }) => {
        const data = { ...(await loadStatus(table, clock.now(), { namespace, ...surveys.get(target) })), running };
        return {
          data,
          describe: () => describeStatus(data, running ? name : `${name}, where no "drover run" is running`),
        };
      }),
    );
}

async function watch(options: Options): Promise<void> {
  const read = reader(options);
  const stop = new AbortController();
  process.once('SIGINT', () => stop.abort());
  for (let first = true; !stop.signal.aborted; first = false) {
    try {
      const { data, describe } = await read();
      if (options.output === 'table') redraw(describe());
      else process.stdout.write(options.output === 'json' ? `${formatJson(data)}\n` : `---\n${formatYaml(data)}\n`);
    } catch (error) {
      // A restart of Drover should not end the watching of it, but a wrong flag should.
      if (first && error instanceof InputError) throw error;
      const message = paint('red', `cannot read the status, trying again: ${messageOf(error)}`);
      if (options.output === 'table') redraw(message);
      else process.stderr.write(`${message}\n`);
    }
    await setTimeout(REDRAW_MS, undefined, { signal: stop.signal }).catch(() => {});
  }
}

export const status = severalStackOptions(new DroverCommand('status'))
  .description('show the mode, faults, repairs, evictions, breaker, rollouts, pools and coverage on one screen')
  .option('-w, --watch', 'redraw every 2 s until Ctrl-C')
  .namespaceOption()
  .outputOption()
  .examples({
    'A deployed stack': 'drover status --stage prod',
    'Two regions': 'drover status --stage prod --region us-east-1 --region eu-west-1',
    'Follow a rollout': 'drover status --watch',
  })
  .action(async (options: Options) => {
    if (options.watch) return watch(options);
    const { data, describe, partial } = await reader(options)();
    print(options.output, data, describe);
    if (partial) process.exitCode = 1;
  });
