import { InputError } from '../../shared/model/errors.ts';
import type { Instant } from '../../shared/model/time.ts';
import { loadWholeScene, type SceneOptions, sceneOptions } from '../insight/load-scene.ts';
import { FORMATS } from '../output/print.ts';
import { reportPage } from '../output/report/page.ts';
import { checkNotAnInput, writeReport } from '../output/report/write.ts';
import { DroverCommand } from './command.ts';

interface Options extends SceneOptions {
  output: string;
  since?: Instant;
}

async function writePage({ output, since, ...options }: Options): Promise<void> {
  if ((FORMATS as readonly string[]).includes(output)) {
    throw new InputError(
      `-o names the report's file, such as fleet.html; for data, use "drover plan" or "drover status" with -o ${output}`,
    );
  }
  const inputs = [options.filename, options.policy, options.kubeconfig].flatMap((given) => given ?? []);
  if (output !== '-') checkNotAnInput(output, inputs);
  const page = reportPage(await loadWholeScene(options, { since }));
  if (output === '-') process.stdout.write(page);
  else await writeReport(output, page);
}

export const report = sceneOptions(new DroverCommand('report'))
  .description('write one self-contained HTML page of the fleet as it is, and the summary of its history')
  .sinceOption('30d')
  .option('-o, --output <file>', 'where to write it, or - for standard output', 'fleet.html')
  .examples({
    'From a deployed stack': 'drover report --stage prod -o fleet.html',
    'From a dump': 'drover report -f dump.yaml --policy policy.yaml -o fleet.html',
    'From a live cluster': 'drover report --context prod',
  })
  .action(writePage);
