import { basename } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { uniqueData } from '../../shared/model/collections.ts';
import { InputError } from '../../shared/model/errors.ts';
import { matching, notEmpty, repeated } from '../commands/options.ts';

/** Which Drover a command is about: the one in a state folder, the one deployed to a stage, or a cluster's Deployment. */
export interface StackOptions {
  state?: string;
  stage?: string;
  region?: string;
  context?: string;
  kubeconfig?: string;
}

/** Whether this was started as `kubectl drover`. */
export const isKubectlPlugin = (): boolean => basename(process.argv[1] ?? '').startsWith('kubectl-drover');

export const DEFAULT_STATE = '.drover';
export const REGION_WITHOUT_STAGE = '--region is for a stack on AWS; name its stage with --stage';

const parseStage = matching(/^[a-zA-Z0-9-]+$/, 'Expected letters, digits and hyphens, such as prod.');
const parseRegion = matching(/^[a-z]+(-[a-z]+)+-\d+$/, 'Expected a region such as us-east-1.');
const STATE_HELP = `the state folder of a "drover run" (default: ${DEFAULT_STATE})`;
const STAGE_HELP = 'the stage of a stack on AWS';
const REGION_HELP = "the stack's region (default: $AWS_REGION, or the profile's)";
const CONTEXT_HELP = 'the context whose Deployment of Drover is meant (default for "kubectl drover": the current one)';
const KUBECONFIG_HELP = 'the kubeconfig that has that context';

/** Letting the last one win would pause one cluster of the two that were named. */
const once = (parse: (value: string) => string) => (value: string, earlier?: string) => {
  if ((earlier ?? value) !== value)
    throw new InvalidArgumentError('This command takes exactly one; only status and summary take several.');
  return parse(value);
};

/** Adds the flags that name a folder or a stack. */
export function storeOptions<C extends Command>(command: C, stateHelp = STATE_HELP, parseState = once(notEmpty)): C {
  return command
    .addOption(new Option('--state <folder>', stateHelp).argParser(parseState).conflicts(['stage', 'region']))
    .option('--stage <name>', STAGE_HELP, once(parseStage))
    .option('--region <name>', REGION_HELP, once(parseRegion));
}

/** Adds all the flags that `withStack` reads. */
export function stackOptions<C extends Command>(command: C): C {
  const inCluster = (flags: string, help: string) =>
    new Option(flags, help).argParser(once(notEmpty)).conflicts(['state', 'stage', 'region']);
  return storeOptions(command)
    .addOption(inCluster('--context <name>', CONTEXT_HELP))
    .addOption(inCluster('--kubeconfig <file>', KUBECONFIG_HELP));
}

export interface SeveralStackOptions {
  state?: string[];
  stage?: string[];
  region?: string[];
  context?: string[];
  kubeconfig?: string;
}

/** The same flags, each any number of times. `targetsOf` reads them. */
export function severalStackOptions<C extends Command>(command: C): C {
  return command
    .option('--state <folder>', `${STATE_HELP}; repeat it for more`, repeated(notEmpty))
    .option('--stage <name>', `${STAGE_HELP}; repeat it for more`, repeated(parseStage))
    .option('--region <name>', `${REGION_HELP}; give one for all stages, or one for each`, repeated(parseRegion))
    .option('--context <name>', `${CONTEXT_HELP}; repeat it for more`, repeated(notEmpty))
    .option('--kubeconfig <file>', KUBECONFIG_HELP, once(notEmpty));
}

/** Stages and regions pair up in order, and a single one of either goes with all of the other. */
export function targetsOf(options: SeveralStackOptions): StackOptions[] {
  const { state = [], stage = [], region = [], context = [], kubeconfig } = options;
  if (region.length > 0 && stage.length === 0) throw new InputError(REGION_WITHOUT_STAGE);
  if (stage.length > 1 && region.length > 1 && stage.length !== region.length)
    throw new InputError(
      `${stage.length} stages and ${region.length} regions; give one --region, or one for each --stage`,
    );
  const stacks = Array.from({ length: Math.max(stage.length, region.length) }, (_, i) => ({
    stage: stage[i] ?? stage[0],
    region: region[i] ?? region[0],
  }));
  const contexts = context.length === 0 && kubeconfig !== undefined ? [undefined] : context;
  const targets = uniqueData<StackOptions>([
    ...stacks,
    ...state.map((folder) => ({ state: folder })),
    ...contexts.map((name) => ({ context: name, kubeconfig })),
  ]);
  return targets.length > 0 ? targets : [{}];
}
