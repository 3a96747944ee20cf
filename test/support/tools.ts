// Finds the programs that integration tests run, or installs them from conda-forge or Debian.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  accessSync,
  constants,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';

const CACHE = resolve(import.meta.dirname, '../../.cache/tools');

interface Toolset {
  /** Which tests need it. */
  purpose: string;
  programs: string[];
  /** The packages that hold the programs. */
  packages: string[];
  /** Whose packages they are. Default: conda-forge. */
  from?: keyof typeof INSTALLERS;
  /** Fits what was unpacked to its place. */
  relocate?(prefix: string): void;
  /** Names a folder that is searched before PATH. */
  variable?: string;
}

/** Each program's path, or else what went wrong and how to put it right. */
type Tools = { paths: Record<string, string>; problem?: undefined } | { paths?: undefined; problem: string };

type Run = (program: string, args: string[], env?: object) => Promise<unknown>;

/** Each `unpack` puts the packages' programs in `prefix/bin`, and may leave anything in `downloads`. Neither needs root. */
const INSTALLERS = {
  'conda-forge': {
    program: 'micromamba',
    unpack: (run: Run, packages: string[], prefix: string, downloads: string) =>
      run(
        'micromamba',
        ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', ...packages],
        { MAMBA_ROOT_PREFIX: downloads, CONDA_PKGS_DIRS: join(downloads, 'pkgs') },
      ),
  },
  // For a program that needs no other package. A fresh machine has no package lists, so they are fetched too.
  Debian: {
    program: 'apt-get',
    async unpack(run: Run, packages: string[], prefix: string, downloads: string) {
      mkdirSync(join(downloads, 'lists/partial'), { recursive: true });
      const options = ['-qq', '-o', `Dir::State::Lists=${downloads}/lists`, '-o', `Dir::Cache=${downloads}`];
      await run('apt-get', [...options, 'update']);
      await run('apt-get', [...options, 'download', ...packages]);
      for (const file of readdirSync(downloads).filter((name) => name.endsWith('.deb')))
        await run('dpkg-deb', ['--extract', file, prefix]);
      symlinkSync('usr/bin', join(prefix, 'bin'));
    },
  },
};

export const TOOLSETS = {
  controlPlane: {
    purpose: 'the tests against a real Kubernetes API server',
    programs: ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
    packages: ['kubernetes-server=1.34.3', 'etcd'],
    variable: 'KUBEBUILDER_ASSETS',
  },
  moto: {
    purpose: 'the tests of the AWS adapters and the Lambda bundles',
    programs: ['moto_server'],
    packages: ['moto=5.1.22', 'jsonpath-ng', 'flask', 'flask-cors'],
  },
  cfnLint: {
    purpose: "the check of the template against CloudFormation's schemas",
    programs: ['cfn-lint'],
    packages: ['cfn-lint=1.47.1'],
  },
  helm: {
    purpose: 'the tests of the chart and of "kubectl drover"',
    programs: ['helm', 'kubectl'],
    packages: ['kubernetes-helm=4.2.0', 'kubernetes-client=1.34.3'],
  },
  // conda-forge has neither promtool nor Alertmanager.
  prometheus: {
    purpose: 'the tests of alerts and their rules',
    programs: ['prometheus', 'promtool', 'prometheus-alertmanager'],
    packages: ['prometheus-alertmanager', 'prometheus'],
    from: 'Debian',
    // Debian compiles the path of Alertmanager's templates in. A relative one of the same length serves, from `prefix`.
    relocate(prefix) {
      const program = join(prefix, 'bin', 'prometheus-alertmanager');
      const bytes = readFileSync(program, 'latin1');
      writeFileSync(program, bytes.replaceAll('/usr/share/prometheus/', 'usr//share/prometheus/'), 'latin1');
    },
  },
} satisfies Record<string, Toolset>;

export async function findTools(
  name: string,
  toolset: Toolset,
  { env = process.env, cache = CACHE } = {},
): Promise<Tools> {
  const { programs, packages, variable, from = 'conda-forge' } = toolset;
  const path = (env.PATH ?? '').split(delimiter).filter(Boolean);
  const given = [(variable && env[variable]) || [], path].flat();
  const home = join(cache, `${name}-${createHash('sha256').update(packages.join()).digest('hex').slice(0, 8)}`);
  // envtest's folder has only etcd and kube-apiserver, so the cache makes up for what is not given.
  const search = () => {
    const found = programs.map((program) => [program, locate(program, [...given, join(home, 'bin')])]);
    return found.every(([, file]) => file) ? { paths: Object.fromEntries(found) } : undefined;
  };
  const present = search();
  if (present) return present;

  const { program } = INSTALLERS[from];
  if (!locate(program, path)) return missing(toolset, `${program}, which would install them, is not on PATH`);
  process.stderr.write(`Installing ${packages.join(' and ')} from ${from} into ${cache}\n`);
  try {
    await install(toolset, home, env);
  } catch (error) {
    return (
      search() ?? missing(toolset, `${program} could not install them:\n${(error.stderr || error.message).trim()}`)
    );
  }
  return search() ?? missing(toolset, `they are not in ${home}; delete it to install them again`);
}

function locate(program: string, folders: string[]): string | undefined {
  return folders
    .map((folder) => resolve(folder, program))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });
}

/**
 * Each run installs into a folder of its own and then links `home` to it. Only one link can be made, so runs that
 * start together need no lock, and one that is killed leaves nothing half made in use. A rename would break the
 * absolute paths that conda writes into scripts.
 */
async function install({ packages, from = 'conda-forge', relocate }: Toolset, home: string, env: NodeJS.ProcessEnv) {
  mkdirSync(dirname(home), { recursive: true });
  const attempt = mkdtempSync(`${home}.`);
  const downloads = join(attempt, 'downloads');
  mkdirSync(downloads);
  const run: Run = (program, args, more) =>
    promisify(execFile)(program, args, { cwd: downloads, env: { ...env, ...more }, timeout: 600_000 });
  try {
    await INSTALLERS[from].unpack(run, packages, join(attempt, 'env'), downloads);
    relocate?.(join(attempt, 'env'));
    rmSync(downloads, { recursive: true, force: true });
    symlinkSync(join(basename(attempt), 'env'), home);
  } catch (error) {
    rmSync(attempt, { recursive: true, force: true });
    throw error;
  }
}

function missing({ programs, packages, variable, from = 'conda-forge' }: Toolset, why: string): Tools {
  const problem = [
    `They need ${programs.join(', ')}, and ${why}`,
    `Put them on PATH${variable ? ` or in the folder that ${variable} names` : ''}. Where ${INSTALLERS[from].program} is on PATH,`,
    `the tests fetch them from ${from}: ${packages.join(' ')}`,
  ];
  return { problem: problem.join('\n') };
}

/** The notice for tests that cannot run. With CI=true it is thrown instead. */
export function skipNotice({ purpose }: Pick<Toolset, 'purpose'>, problem: string, env = process.env): string {
  if (['true', '1'].includes(env.CI?.toLowerCase() ?? '')) throw new Error(`Cannot run ${purpose}.\n${problem}`);
  const rule = '!'.repeat(100);
  return `\n${rule}\nSKIPPED: ${purpose}.\n${problem}\n${rule}\n`;
}
