// A real etcd and kube-apiserver on loopback. Tests get them through control-plane.ts.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { ACCESS, rbacManifests } from '../../shared/cluster/rbac.ts';
import { markEtcd } from './etcd.ts';
import { freePorts, startProcess } from './processes.ts';
import { rawApi } from './raw-api.ts';

/** Each user's groups. The roles that `drover manifests` prints are bound to them, and no others. */
const USERS = {
  admin: ['system:masters'],
  /** One process that does every function's work, as `drover run` does. */
  drover: Object.values(ACCESS).map(({ group }) => group),
  nobody: ['nobodies'],
};

export interface ApiServerOptions {
  /** Whether DeviceTaintRules are served. Default: true. */
  rules?: boolean;
  /** The DRADeviceTaints feature gate. Default: true. */
  deviceTaints?: boolean;
  /** The URL of a server that answers TokenReviews for tokens of no known user, as EKS's authenticator does. */
  tokenWebhook?: string;
}

export const flags = (values: object) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/** Nothing is inherited: etcd reads flags from its environment, and Go a proxy. GOGC trades memory for processor time. */
export const runProgram = (program: string, args: string[]) =>
  startProcess(inject('controlPlane')[program], args, {
    ETCD_UNSUPPORTED_ARCH: process.arch === 'arm64' ? 'arm64' : '',
    GOGC: '400',
  });

/** Call `stop()` when done. The servers also end with the test process, however it ends. */
export async function startApiServer(options: ApiServerOptions) {
  for (let tries = 1; ; tries++) {
    try {
      return await start(options);
    } catch (error) {
      // Another process can take a port between its being found free and its being bound.
      if (tries === 3 || !error.message.includes('address already in use')) throw error;
    }
  }
}

async function start({ rules = true, deviceTaints = true, tokenWebhook }: ApiServerOptions) {
  const [etcdPort, peerPort, port] = await freePorts(3);
  const [etcdUrl, peerUrl] = [etcdPort, peerPort].map((each) => `http://127.0.0.1:${each}`);
  const server = `https://127.0.0.1:${port}`;
  const folder = mkdtempSync(join(inject('runFolder'), 'control-plane-'));
  const certificate = join(folder, 'certs', 'apiserver.crt');
  const tokens = Object.fromEntries(Object.keys(USERS).map((user) => [user, randomUUID()]));
  const gates = { 'feature-gates': `DRADeviceTaints=${deviceTaints}` };
  const started = [];
  const connect = () => rawApi(server, readFileSync(certificate), tokens.admin);

  function write(name: string, content: string) {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  }

  function run(program: string, args: string[]) {
    started.push(runProgram(program, args));
    return started.at(-1);
  }

  /** The path of a kubeconfig for one of `USERS`. */
  function kubeconfigFor(user: keyof typeof USERS) {
    if (!tokens[user]) throw new Error(`no user "${user}"; there are ${Object.keys(USERS).join(', ')}`);
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      contexts: [{ name: 'test', context: { cluster: 'test', user } }],
      clusters: [
        { name: 'test', cluster: { server, 'certificate-authority-data': readFileSync(certificate, 'base64') } },
      ],
      users: [{ name: user, user: { token: tokens[user] } }],
    };
    return write(`${user}.kubeconfig`, JSON.stringify(config));
  }

  function webhookFlags() {
    const config = {
      'current-context': 'hook',
      contexts: [{ name: 'hook', context: { cluster: 'hook' } }],
      clusters: [{ name: 'hook', cluster: { server: tokenWebhook } }],
    };
    return {
      'authentication-token-webhook-config-file': write('webhook.kubeconfig', JSON.stringify(config)),
      'authentication-token-webhook-version': 'v1',
    };
  }

  async function launch() {
    const apiServer = run(
      'kube-apiserver',
      flags({
        'etcd-servers': etcdUrl,
        'bind-address': '127.0.0.1',
        'advertise-address': '127.0.0.1',
        'endpoint-reconciler-type': 'none',
        'secure-port': port,
        'cert-dir': join(folder, 'certs'),
        'token-auth-file': join(folder, 'tokens.csv'),
        'authorization-mode': 'RBAC',
        'service-account-key-file': join(folder, 'signing.key'),
        'service-account-signing-key-file': join(folder, 'signing.key'),
        'service-account-issuer': 'https://localhost',
        'service-cluster-ip-range': '10.0.0.0/24',
        'allow-privileged': true,
        'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
        'runtime-config': `resource.k8s.io/v1alpha3=${rules}`,
        ...gates,
        ...(tokenWebhook && webhookFlags()),
      }),
    );
    await apiServer.until(async () => {
      // The server writes its certificate before it listens, so a refused connection is a reason to read it again.
      const probe = connect();
      const answers = Promise.all(['/readyz', '/api/v1/namespaces/default'].map((path) => probe.request('GET', path)));
      return (await answers.finally(probe.disconnect)).every(({ status }) => status === 200);
    });
    return apiServer;
  }

  async function bindRoles(apiServer) {
    const api = connect();
    for (const manifest of rbacManifests()) await api.apply(manifest);
    // The authorizer learns of roles through a watch. This is the right that the last of them gives.
    const resourceAttributes = {
      verb: 'create',
      group: 'coordination.k8s.io',
      resource: 'leases',
      namespace: 'kube-system',
    };
    const review = { spec: { groups: USERS.drover, resourceAttributes } };
    const ask = () => api.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', review);
    await apiServer.until(async () => (await ask()).body.status.allowed);
    api.disconnect();
  }

  async function stop() {
    await Promise.all(started.map((each) => each.stop()));
    rmSync(folder, { recursive: true, force: true });
  }

  try {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    write('signing.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    write(
      'tokens.csv',
      Object.entries(USERS)
        .map(([user, groups]) => `${tokens[user]},${user},${user},"${groups}"\n`)
        .join(''),
    );
    const etcd = run(
      'etcd',
      flags({
        'data-dir': join(folder, 'etcd'),
        'listen-client-urls': etcdUrl,
        'advertise-client-urls': etcdUrl,
        'listen-peer-urls': peerUrl,
        'initial-advertise-peer-urls': peerUrl,
        'initial-cluster': `default=${peerUrl}`,
        'unsafe-no-fsync': true,
      }),
    );
    await etcd.until(() => etcd.saw('ready to serve client requests'));
    let apiServer = await launch();
    await bindRoles(apiServer);
    return {
      server,
      gates,
      kubeconfigFor,
      connect,
      /** Removes all that has been created since the start. False if the server would still not be as new. */
      empty: await markEtcd(etcdUrl),
      async restart(whileDown: () => unknown) {
        await apiServer.stop();
        await whileDown();
        apiServer = await launch();
      },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
