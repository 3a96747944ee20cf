// Runs the Serverless Framework on a copy of the project, as runs in one folder would overwrite each other's output.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '../../..');
const CACHE = join(ROOT, '.cache', 'stack');
export const TEMPLATE = '.serverless/cloudformation-template-update-stack.json';

/** Gives `{ status, output, folder }`. The caller removes the folder. */
export function osls(...args: string[]) {
  mkdirSync(CACHE, { recursive: true });
  const folder = mkdtempSync(join(CACHE, 'project-'));
  for (const name of ['serverless.yml', 'package.json', '.tools', 'functions', 'shared']) {
    cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  }
  // No account, profile or endpoint of the user's can be found from here.
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  };
  const program = join(ROOT, 'node_modules', '.bin', 'osls');
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: folder, env, encoding: 'utf8' });
  return { status, output: stdout + stderr, folder };
}

export const argsFor = (parameters) => Object.entries(parameters).map(([name, value]) => `--param=${name}=${value}`);

/** Where the template for these parameters is `kept`, and what `osls` gave if it had to be `packaged` first. */
export function keepTemplate(parameters = {}) {
  const args = argsFor(parameters);
  const parts = readdirSync(join(ROOT, 'shared/aws/stack')).map((name) => `shared/aws/stack/${name}`);
  const hash = createHash('sha256').update(args.join());
  for (const file of ['serverless.yml', 'node_modules/osls/package.json', '.tools/stack-plugin.cjs', ...parts]) {
    hash.update(readFileSync(join(ROOT, file)));
  }
  const kept = join(CACHE, `${hash.digest('hex').slice(0, 16)}.json`);
  if (existsSync(kept)) return { kept };
  const packaged = osls('package', ...args);
  if (packaged.status !== 0) {
    rmSync(packaged.folder, { recursive: true });
    throw new Error(`osls package failed:\n${packaged.output}`);
  }
  const draft = join(packaged.folder, 'template.json');
  cpSync(join(packaged.folder, TEMPLATE), draft);
  renameSync(draft, kept);
  return { kept, packaged };
}

/** The CloudFormation template for these parameters. It is kept for as long as its sources stay the same. */
export function packagedTemplate(parameters = {}) {
  const { kept, packaged } = keepTemplate(parameters);
  if (packaged) rmSync(packaged.folder, { recursive: true });
  return JSON.parse(readFileSync(kept, 'utf8'));
}

/** Parameters for a stack that has every function. */
export const REPAIRING = {
  awsRepair: true,
  alerts: true,
  webhookSecret: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:drover-dev-chat-AbCdEf',
};

/** Parameters for a cluster outside EKS, behind a private endpoint. */
export const PRIVATE = {
  ...REPAIRING,
  cluster: 'lab',
  kubeconfigSecret: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:kubeconfig-AbCdEf',
  alertsSecret: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:alerts-AbCdEf',
  alertsWorkspace: 'arn:aws:aps:us-east-1:123456789012:workspace/ws-0a',
  subnets: 'subnet-0a,subnet-0b',
  securityGroups: 'sg-0c',
  alarmEmail: 'oncall@example.com',
  logDays: 7,
  watchMemory: 512,
};
