import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { beforeAll, describe, expect, inject, it } from 'vitest';
import { PRIVATE, packagedTemplate } from '../support/aws/packaged.ts';

const programs = inject('cfnLint');
/** A reference to a resource that a condition may leave out. It is only a warning to cfn-lint. */
const UNGUARDED_REFERENCE = 'W1001';

/** Each template's errors, by name. One run checks them all, as cfn-lint is slow to start. */
function errorsIn(templates) {
  const folder = mkdtempSync(join(inject('runFolder'), 'cfn-lint-'));
  const names = Object.keys(templates);
  for (const name of names) writeFileSync(join(folder, `${name}.json`), JSON.stringify(templates[name], null, 2));
  // conda-forge's launcher names a module that does not exist, so the Python beside it calls the entry point.
  const python = join(dirname(programs['cfn-lint']), 'python');
  const [program, ...entry] = existsSync(python)
    ? [python, '-c', 'from cfnlint.runner import main; main()']
    : [programs['cfn-lint']];
  const files = names.map((name) => `${name}.json`);
  const { stdout, stderr } = spawnSync(program, [...entry, '--format', 'json', '--template', ...files], {
    cwd: folder,
    env: { HOME: folder, AWS_EC2_METADATA_DISABLED: 'true' },
    encoding: 'utf8',
  });
  expect(stdout, stderr).toMatch(/^\[/);
  const errors = Object.fromEntries(names.map((name) => [name, []]));
  for (const { Level, Filename, Location, Message, Rule } of JSON.parse(stdout))
    if (Level === 'Error' || Rule.Id === UNGUARDED_REFERENCE)
      errors[basename(Filename, '.json')].push(`${Location.Path.join('.')}: ${Message}`);
  return errors;
}

describe.skipIf(!programs)('cfn-lint', () => {
  let errors;
  beforeAll(() => {
    const broken = packagedTemplate(PRIVATE);
    broken.Resources.Table.Properties.Billing = 'PAY_PER_REQUEST';
    errors = errorsIn({ private: packagedTemplate(PRIVATE), eks: packagedTemplate(), broken });
  }, 180_000);

  it('finds no error in the template for a private cluster outside EKS', () => {
    expect(errors.private).toEqual([]);
  });

  it('finds none for an EKS cluster, but for the empty ARNs of secrets where a condition then leaves them out', () => {
    const unused = /(\.Fn::If\.2|^Resources\.(Chat|Alerts)Role\.\S+)\.Resource: '' /;
    expect(errors.eks.filter((error) => !unused.test(error))).toEqual([]);
  });

  it('would find a property that CloudFormation does not know', () => {
    expect(errors.broken).toEqual([expect.stringContaining('Resources.Table.Properties.Billing')]);
  });
});
