import type { Command } from 'commander';
import { fitOn } from '../../shared/engine/pools/fit.ts';
import { freshCopy } from '../../shared/engine/pools/manifests.ts';
import { type Originals, templateManifests } from '../../shared/engine/pools/template.ts';
import { isOfPresentTemplate, templateNodeOf } from '../../shared/engine/pools/template-node.ts';
import { describeShortages } from '../../shared/engine/pools/usable-resources.ts';
import { InputError } from '../../shared/model/errors.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { type LoadedCluster, loadCluster } from '../input/cluster.ts';
import { readPolicy } from '../input/policy.ts';
import { STDIN } from '../input/source.ts';
import { isProposed, objectFinder, readFitSubject } from '../input/template.ts';
import { type TemplateSource, templateSource } from '../input/template-source.ts';
import { templateGapsIn } from '../input/warnings.ts';
import { print } from '../output/print.ts';
import { describeTemplate, templateData } from '../output/template.ts';
import { printWarning } from '../output/terminal.ts';
import { argumentsOf, DroverCommand, type ViewOptions } from './command.ts';
import { type InputOptions, inputOptions, wholeNumber } from './options.ts';

const MOST_COPIES = 1000;

interface TemplateOptions extends InputOptions, ViewOptions {
  forceDaemonsets?: boolean;
  copies?: number;
  fit?: string;
}

function build(source: TemplateSource, { snapshot, objects }: LoadedCluster, force: boolean) {
  const { pool, node, pods, taints, described } = source;
  const find = objectFinder(objects);
  const proposed = new Set(snapshot.DaemonSet.filter((each) => isProposed(each, find, node.name)).map(keyOf));
  const outline = templateNodeOf({
    pool,
    example: node,
    pods,
    daemonSets: snapshot.DaemonSet,
    taints,
    isForced: (each) => force || described !== undefined || proposed.has(keyOf(each)),
    isSuperseded: (pod, each) => proposed.has(keyOf(each)) || isOfPresentTemplate(pod, each) === false,
  });
  const originals: Originals = (kind, key) => {
    if (described && kind === 'Node') return described.node;
    return structuredClone(described && kind === 'Pod' ? described.pods[0] : find(kind, key)?.raw);
  };
  const manifests = templateManifests(outline, node, described ? [] : snapshot.ResourceSlice, originals);
  return { outline, manifests, proposed };
}

async function showTemplate([pool, other]: [string, ...string[]], options: TemplateOptions): Promise<void> {
  if (other !== undefined) throw new InputError(`"${pool}" and "${other}" are not files, and only one can be the pool`);
  if (options.fit === STDIN && options.filename?.includes(STDIN)) {
    throw new InputError('standard input can be read only once; give a file to -f or to --fit');
  }
  const policy = await readPolicy(options.policy);
  const cluster = await loadCluster(options, templateGapsIn);
  const subject =
    options.fit === undefined ? undefined : await readFitSubject(options.fit, cluster, policy.accelerators);
  for (const warning of cluster.warnings) printWarning(warning);

  const source = templateSource(pool, cluster, policy, options.now ?? Date.now());
  const { outline, manifests, proposed } = build(source, cluster, options.forceDaemonsets ?? false);
  for (const warning of source.warnings) printWarning(warning);
  if (outline.room.shortages.length > 0) printWarning(describeShortages(outline.room.shortages));

  const data = templateData({
    source,
    outline,
    manifests,
    proposed,
    fit: subject && { pod: subject.name, ...fitOn(outline, manifests, subject.workload, subject.catalog) },
    copies:
      options.copies === undefined
        ? undefined
        : Array.from({ length: options.copies }, (_, i) => freshCopy(manifests, String(i + 1))),
  });
  print(options.output, data, () => describeTemplate(data));
}

const copyCount = wholeNumber(MOST_COPIES, `Expected a whole number up to ${MOST_COPIES}.`);

export const template = inputOptions(new DroverCommand('template'))
  .description("show what a pool's next node would have left for work")
  .usage('[options] <pool>')
  .argument('[pool]', 'a NodePool or a node group')
  .option('--force-daemonsets', 'also count the DaemonSets that should run on the example node but do not')
  .option('--fit <file>', 'say how many of this pod, or of the pods of this workload, fit')
  .option('--copies <count>', 'add this many fresh copies of the template', copyCount)
  .outputOption()
  .examples({
    'A pool of the current cluster': 'drover template gpu',
    'How many of a pod fit on a fresh node': 'drover template gpu --fit pod.yaml',
    'What an edited DaemonSet would leave, before it is applied': 'drover template gpu -f dump.yaml -f agent.yaml',
    'A node group with no nodes':
      'aws eks describe-nodegroup --cluster-name prod --nodegroup-name gpu | drover template gpu --context prod -f -',
  })
  .action((_, options: TemplateOptions, command: Command) => showTemplate(argumentsOf(command), options));
