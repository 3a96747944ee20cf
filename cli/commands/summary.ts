import { messageOf } from '../../shared/model/errors.ts';
import type { Instant } from '../../shared/model/time.ts';
import type { Span } from '../insight/summary/entries.ts';
import { loadSummary, spanUntil } from '../insight/summary/load.ts';
import { machinesCsv } from '../output/insight/machines-csv.ts';
import { describeSummary, summaryData } from '../output/insight/summary.ts';
import { type Format, print } from '../output/print.ts';
import { printError } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { type SeveralStackOptions, type StackOptions, severalStackOptions, targetsOf } from '../stack/options.ts';
import { nameOf, readEach } from '../stack/several.ts';
import { DroverCommand } from './command.ts';

interface Options extends SeveralStackOptions {
  since?: Instant;
  output: Format | 'csv';
}

async function printMachines(targets: StackOptions[], span: Span): Promise<void> {
  const lists = await Promise.all(
    targets.map(async (target) => {
      const cluster = nameOf(target);
      try {
        const { machinesToSendBack } = await withStack(target, ({ table }) => loadSummary(table, span));
        return machinesToSendBack.map((machine) => ({ ...machine, cluster }));
      } catch (error) {
        if (targets.length === 1) throw error;
        printError(`${cluster} cannot be reached: ${messageOf(error)}`);
        process.exitCode = 1;
        return [];
      }
    }),
  );
  process.stdout.write(machinesCsv(lists.flat(), targets.length > 1));
}

async function showSummary(options: Options): Promise<void> {
  const span = spanUntil(Date.now(), options.since);
  if (options.output === 'csv') return printMachines(targetsOf(options), span);
  const { data, describe, partial } = await readEach(targetsOf(options), async (target) => {
    const sums = await withStack(target, ({ table }) => loadSummary(table, span));
    // The table has no timelines, and spelling out their times takes more memory than summing.
    const data = options.output === 'table' ? {} : summaryData(sums);
    return { data, describe: () => describeSummary(sums) };
  });
  print(options.output, data, describe);
  if (partial) process.exitCode = 1;
}

export const summary = severalStackOptions(new DroverCommand('summary'))
  .description('sum up the history: faults, repairs, GPU-hours lost and interrupted workloads')
  .sinceOption('30d')
  .outputOption('table', ['csv'])
  .examples({
    'The last 30 days': 'drover summary --stage prod',
    'Two clusters': 'drover summary --stage east --stage west',
    'This week, with the figures of each day': 'drover summary --since 7d -o json',
    'The machines to send back': 'drover summary --since 90d -o csv > machines.csv',
  })
  .action(showSummary);
