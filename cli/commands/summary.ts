import type { Instant } from '../../shared/model/time.ts';
import { loadSummary, spanUntil } from '../insight/summary/load.ts';
import { describeSummary, summaryData } from '../output/insight/summary.ts';
import { type Format, print } from '../output/print.ts';
import { withStack } from '../stack/connect.ts';
import { type SeveralStackOptions, severalStackOptions, targetsOf } from '../stack/options.ts';
import { readEach } from '../stack/several.ts';
import type { DroverCommand } from './command.ts';
import { outputOption, sinceOption } from './options.ts';

interface Options extends SeveralStackOptions {
  since?: Instant;
  output: Format;
}

async function summary(options: Options): Promise<void> {
  const span = spanUntil(Date.now(), options.since);
  const { data, describe, partial } = await readEach(targetsOf(options), async (target) => {
    const sums = await withStack(target, ({ table }) => loadSummary(table, span));
    // The table has no timelines, and spelling out their times takes more memory than summing.
    const data = options.output === 'table' ? {} : summaryData(sums);
    return { data, describe: () => describeSummary(sums) };
  });
  print(options.output, data, describe);
  if (partial) process.exitCode = 1;
}

export function register(program: DroverCommand): void {
  severalStackOptions(program.command('summary'))
    .description('sum up the history: faults, repairs, GPU-hours lost and interrupted workloads')
    .addOption(sinceOption('30d'))
    .addOption(outputOption())
    .examples({
      'The last 30 days': 'drover summary --stage prod',
      'Two clusters': 'drover summary --stage east --stage west',
      'This week, with the figures of each day': 'drover summary --since 7d -o json',
    })
    .action(summary);
}
