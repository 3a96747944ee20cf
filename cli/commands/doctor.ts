import type { Finding } from '../doctor/finding.ts';
import { readPolicy } from '../input/policy.ts';
import { print } from '../output/print.ts';
import { paint, plain } from '../output/terminal.ts';
import { DroverCommand, type ViewOptions } from './command.ts';
import type { InputOptions } from './options.ts';

const STYLES = { ok: 'green', info: 'cyan', warn: 'yellow', fail: 'red' } as const;

function describe({ check, level, message, remedy }: Finding): string {
  const line = `${paint(STYLES[level], level.padEnd(4))}  ${paint('bold', check)}: ${plain(message)}`;
  return remedy ? `${line}\n      ${paint('dim', 'to do:')} ${plain(remedy)}` : line;
}

export const doctor = new DroverCommand('doctor')
  .inputs('kubeconfig', 'context', 'policy')
  .description('check that a cluster is ready for Drover, and say what to do where it is not')
  .outputOption()
  .examples({
    'The current cluster': 'drover doctor',
    "With a policy's escalation rules and rollouts": 'drover doctor --context prod --policy policy.yaml',
  })
  .action(async ({ kubeconfig: file, context, output, ...options }: InputOptions & ViewOptions) => {
    const policy = await readPolicy(options.policy);
    const { examine } = await import('../doctor/examine.ts');
    const findings = await examine({ file, context }, policy);
    print(output, { findings }, () => findings.map(describe).join('\n'));
    if (findings.some(({ level }) => level === 'fail')) process.exitCode = 1;
  });
