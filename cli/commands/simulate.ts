import { checkSimulatedSize } from '../input/limits.ts';
import { print } from '../output/print.ts';
import { reportPage } from '../output/report/page.ts';
import { checkNotAnInput, writeReport } from '../output/report/write.ts';
import { describeSimulation, simulationData } from '../output/simulation.ts';
import { printWarning } from '../output/terminal.ts';
import { DroverCommand, type ViewOptions } from './command.ts';
import { notEmpty } from './options.ts';

interface Options extends ViewOptions {
  timeline?: boolean;
  report?: string;
}

export const simulate = new DroverCommand('simulate')
  .description('play a scenario through the real handlers on a virtual clock')
  .argument('<scenario>', 'a file that names a cluster, a policy and timed changes')
  .option('--timeline', 'print the timeline of a scenario with "faults" or "jobs" too, before its summary')
  .option('--report <file>', 'also write the HTML report of the fleet at the end, with its summary', notEmpty)
  .outputOption()
  .examples({
    'GPUs fail under three jobs': 'drover simulate examples/gpu-failure.yaml',
    'What a policy makes of a month of faults': 'drover simulate examples/month-of-faults.yaml',
    'A kernel rollout that lets jobs finish': 'drover simulate examples/kernel-rollout.yaml --timeline',
    'The timeline as JSON': 'drover simulate examples/gpu-failure.yaml -o json',
  })
  .action(async (file: string, { output, timeline, report }: Options) => {
    const { readScenario } = await import('../input/scenario.ts');
    const scenario = await readScenario(file);
    if (report) checkNotAnInput(report, scenario.files ?? []);
    for (const warning of scenario.warnings) printWarning(warning);
    const { simulate: play } = await import('../local/simulation/simulate.ts');
    checkSimulatedSize(file, scenario.objects);
    const result = await play(scenario);
    const sums = scenario.faults !== undefined || scenario.jobs !== undefined;
    print(output, simulationData(result), () => describeSimulation(result, { sums, timeline: timeline ?? !sums }));
    if (report) await writeReport(report, reportPage(await result.scene()));
  });
