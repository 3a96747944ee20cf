import * as z from 'zod';
import { applyPolicy } from '../../shared/controllers/controls.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { type Policy, policySchema } from '../../shared/model/policy.ts';
import { formatTime } from '../../shared/model/time.ts';
import { hasStoredPolicy, loadControls } from '../../shared/projection/controls.ts';
import { readPolicy } from '../input/policy.ts';
import { previewPolicy } from '../insight/policy-preview.ts';
import { operatorName } from '../local/operator.ts';
import { describeEffects, diffLines } from '../output/policy-changes.ts';
import { type Format, formatJson, formatYaml, print } from '../output/print.ts';
import { lines, paint, paragraphs, printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { isKubectlPlugin, type StackOptions, stackOptions } from '../stack/options.ts';
import { DroverCommand, type ViewOptions } from './command.ts';

interface Options extends StackOptions, ViewOptions {
  filename: string;
  dryRun?: boolean;
}

/** A check in CI has no Drover to compare with, or no credentials for it, and passes all the same. */
async function preview(policy: Policy, target: StackOptions, output: Format): Promise<void> {
  const { mode } = policy;
  const now = Date.now();
  const found = await withStack(target, ({ table }) => previewPolicy(table, policy, now)).catch((error) => {
    if (Object.keys(target).length > 0 || isKubectlPlugin()) printWarning(`nothing was compared: ${messageOf(error)}`);
  });
  const { changes, effects, warnings = [] } = found ?? {};
  for (const warning of warnings) printWarning(warning);
  const newly = effects?.map(({ at, ...effect }) => ({ ...effect, at: at === undefined ? undefined : formatTime(at) }));
  print(output, { mode, stored: false, changed: changes && changes.length > 0, changes, effects: newly }, () =>
    paragraphs([
      changes?.length === 0 && 'It is the same as the stored policy.',
      changes && lines(diffLines(changes).map(({ text, style }) => paint(style, text))),
      !!changes?.length && effects && describeEffects(effects, now),
      `policy is valid, in ${mode} mode; nothing was stored`,
    ]),
  );
}

async function storePolicy({ filename, dryRun, output, ...target }: Options): Promise<void> {
  const policy = await readPolicy(filename);
  const { mode } = policy;
  if (dryRun) return preview(policy, target, output);

  await withStack({ ...target, create: true }, async (ports, { name, running }) => {
    const followed = (await loadControls(ports.table)).policyFile?.path;
    if (followed && running) {
      throw new InputError(
        `the drover run in ${name} follows ${followed}, and would go back to it at its next start; nothing was stored. Change that file (with Helm, the chart's values), or start the run without --policy`,
      );
    }
    if (followed) printWarning(`the last run there followed ${followed}; a run with --policy replaces this policy`);
    const changed = await applyPolicy(ports, policy, operatorName());
    const later = running ? '' : '; it takes effect when "drover run" starts there';
    print(
      output,
      { mode, stored: true, changed },
      () => `policy ${changed ? 'applied to' : 'unchanged in'} ${name}, in ${mode} mode${later}`,
    );
  });
}

export const apply = stackOptions(
  new DroverCommand('apply').requiredOption('-f, --filename <file>', 'the policy file, or - for standard input'),
)
  .description('check a policy and store it')
  .option('--dry-run', 'store nothing; show the diff, and what would newly be evicted, cordoned or repaired')
  .outputOption()
  .examples({
    'Give a deployed stack its policy': 'drover apply -f policy.yaml --stage prod',
    'Change the policy of a "drover run" that has no --policy': 'drover apply -f policy.yaml --state /var/lib/drover',
    'Review a change': 'drover apply -f policy.yaml --stage prod --dry-run',
    'Check a policy in CI': 'drover apply -f policy.yaml --dry-run',
  })
  .action(storePolicy);

const show = (options: StackOptions & ViewOptions) =>
  withStack(options, async ({ table }, { name }) => {
    if (!(await hasStoredPolicy(table))) printWarning(`${name} has been given no policy; this is the default`);
    const { policy } = await loadControls(table);
    print(options.output, policy, () => formatYaml(policy));
  });

export const policy = stackOptions(new DroverCommand('policy'))
  .description('print the stored policy, with its defaults, as "drover apply" takes it')
  .outputOption('yaml')
  .examples({
    "Put a stack's policy into git": 'drover policy --stage prod > policy.yaml',
    'Who changed it, and how': 'drover history policy --stage prod',
  })
  .action(show);

export const schema = new DroverCommand('schema')
  .description('print the JSON Schema of the policy, for editors')
  .examples({
    'Then begin the policy with "# yaml-language-server: $schema=policy.schema.json"':
      'drover schema > policy.schema.json',
  })
  .action(() => {
    const schema = z.toJSONSchema(policySchema, { io: 'input', target: 'draft-7' });
    process.stdout.write(`${formatJson({ title: 'Drover policy', ...schema })}\n`);
  });
