// Real Helm and kubectl, which know no cluster but the one that a test names.
import { execFile } from 'node:child_process';
import { chmodSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { loadAll } from 'js-yaml';
import { inject } from 'vitest';
import { droverBin, folderWith, ROOT, spawnDrover } from './cli.ts';

export const CHART = join(ROOT, 'chart');

/** Gives `{ code, stdout, stderr }`. */
export const execute = (program, args, options) =>
  new Promise((resolve) => {
    execFile(program, args, options, (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }));
  });

/** `values` are given as a file. */
export function helm(args, { values, kubeconfig = '/dev/null' } = {}) {
  const home = folderWith({ 'values.yaml': values ?? {} });
  const env = { HOME: home, KUBECONFIG: kubeconfig, GOGC: '400' };
  return execute(inject('helm').helm, [...args, ...(values ? ['-f', 'values.yaml'] : [])], { cwd: home, env });
}

export async function rendered(values = {}) {
  const given = { image: { repository: 'drover' }, ...values };
  const { code, stdout, stderr } = await helm(['template', 'drover', CHART, '-n', 'ops'], { values: given });
  if (code !== 0) throw new Error(stderr);
  return loadAll(stdout).filter(Boolean);
}

/**
 * Runs `kubectl drover …` in `cwd`. With no kubelet there is no exec stream, so `kubectl exec` alone is a stand-in,
 * which notes its arguments in the file `execs` and runs the pod's command in the folder `volume`.
 */
export function laptop(kubeconfig, volume) {
  const { kubectl } = inject('helm');
  const cwd = folderWith();
  const bin = folderWith({
    kubectl: `#!/bin/sh
[ "$1" = exec ] || exec '${kubectl}' "$@"
echo "$*" >> '${cwd}/execs'
while [ "$1" != -- ]; do shift; done
shift
cd '${volume}' && exec "$@"
`,
  });
  chmodSync(join(bin, 'kubectl'), 0o755);
  for (const name of ['drover', 'kubectl-drover']) symlinkSync(droverBin(), join(bin, name));
  symlinkSync(inject('helm').helm, join(bin, 'helm'));
  const env = { ...process.env, HOME: bin, KUBECONFIG: kubeconfig, PATH: bin + delimiter + process.env.PATH };
  return { cwd, env, drover: (...args) => execute(kubectl, ['drover', ...args], { cwd, env }) };
}

/**
 * Plays the kubelet of the chart's Deployment: runs its command in the folder `volume`, under its service account.
 * `mountPolicy()` brings the mounted ConfigMap up to date, through `edit`.
 */
export async function runChartPod(plane, { namespace, volume, edit = (policy) => policy }) {
  const get = async (path) => (await plane.request('GET', path)).body;
  const core = `/api/v1/namespaces/${namespace}`;
  const mounted = folderWith();
  async function mountPolicy() {
    const { data } = await get(`${core}/configmaps/drover`);
    writeFileSync(join(mounted, 'next'), edit(data['policy.yaml']));
    renameSync(join(mounted, 'next'), join(mounted, 'policy.yaml'));
  }
  await mountPolicy();
  const deployment = await get(`/apis/apps/v1/namespaces/${namespace}/deployments/drover`);
  const { serviceAccountName, containers } = deployment.spec.template.spec;
  const token = await plane.request('POST', `${core}/serviceaccounts/${serviceAccountName}/token`, { spec: {} });
  const [{ cluster }] = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).clusters;
  const authority = Buffer.from(cluster['certificate-authority-data'], 'base64');
  const running = spawnDrover(
    containers[0].args.map((arg) =>
      arg.replace('/etc/drover', mounted).replace('$(POD_IP)', '127.0.0.1').replace('9090', '0'),
    ),
    {
      cwd: volume,
      env: {
        HOME: volume,
        KUBECONFIG: undefined,
        KUBERNETES_SERVICE_HOST: '127.0.0.1',
        KUBERNETES_SERVICE_PORT: new URL(plane.server).port,
        SERVICE_ACCOUNT: folderWith({ token: token.body.status.token, 'ca.crt': authority }),
        NODE_OPTIONS: `--import ${join(ROOT, 'test/support/service-account.mjs')}`,
      },
    },
  );
  await running.waitFor('in observe mode');
  return { running, mountPolicy };
}
