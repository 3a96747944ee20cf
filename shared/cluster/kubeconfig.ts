import { accessSync, closeSync, constants, existsSync, openSync, readFileSync, readSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig, type User } from '@kubernetes/client-node';
import { unique } from '../model/collections.ts';
import { toUtf8 } from '../model/encoding.ts';
import { InputError } from '../model/errors.ts';
import { ExecPlugin } from './exec-plugin.ts';
import {
  type ClusterEntry,
  type ExecConfig,
  type KubeconfigFile,
  LIMITS,
  parseKubeconfig,
  type UserEntry,
} from './kubeconfig-file.ts';
import { isProxyUrl, PROXY_SCHEMES } from './proxy.ts';

const SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** A user, with what Drover does in place of client-node. */
export interface Identity extends User {
  exec?: ExecPlugin;
  /** Headers. */
  impersonation?: Record<string, string[]>;
}

/**
 * Finds the cluster as kubectl does: `file`, else the files in KUBECONFIG, else ~/.kube/config, else the pod's own
 * service account. Unlike kubectl, it never settles for localhost:8080.
 * @throws InputError, which never quotes a credential.
 */
export function loadKubeconfig({ file, context }: { file?: string; context?: string } = {}): KubeConfig {
  if (file) return choose([readKubeconfig(file)], context);
  const listed = unique((process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean));
  const paths = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const found = paths.filter((path) => existsSync(path));
  if (found.length > 0) return choose(found.map(readKubeconfig), context);

  // A mistyped KUBECONFIG must not turn Drover on the cluster that it happens to run in.
  if (listed.length === 0 && !context && process.env.KUBERNETES_SERVICE_HOST && existsSync(SERVICE_ACCOUNT_TOKEN)) {
    const config = new KubeConfig();
    config.loadFromCluster();
    return config;
  }
  const origin = listed.length > 0 ? ' (from KUBECONFIG)' : '';
  throw new InputError(`no kubeconfig at ${paths.join(' or ')}${origin}; name one with --kubeconfig`);
}

/** `origin` names the text in errors. */
export function kubeconfigFromText(text: string, origin = 'kubeconfig'): KubeConfig {
  return choose([parseKubeconfig(text, origin)], undefined);
}

/** It may be a pipe, whose size is known only by reading it. */
function readKubeconfig(path: string): KubeconfigFile {
  const bytes = Buffer.allocUnsafe(LIMITS.bytes + 1);
  let size = 0;
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    for (let read = 1; read > 0; size += read) read = readSync(file, bytes.subarray(size));
  } catch (error) {
    throw new InputError(`${path}: cannot read the kubeconfig: ${fileProblem(error)}`);
  } finally {
    if (file !== undefined) closeSync(file);
  }
  if (size > LIMITS.bytes) throw new InputError(`${path}: larger than the limit of ${LIMITS.bytes / 2 ** 20} MiB`);
  return parseKubeconfig(toUtf8(path, bytes.subarray(0, size)).toString(), path);
}

function fileProblem(error: unknown): string {
  const { code = 'unknown error' } = error as NodeJS.ErrnoException;
  return { ENOENT: 'no such file', EACCES: 'permission denied', EISDIR: 'it is a folder' }[code] ?? code;
}

/** Keeps one context. Among several files, the first to set a name or the current context wins. */
function choose(files: KubeconfigFile[], wanted: string | undefined): KubeConfig {
  const fail = (cause: string) => new InputError(`${files.map(({ path }) => path).join(', ')}: ${cause}`);
  const contexts = files.flatMap((file) => file.contexts);
  if (contexts.length === 0) throw fail('the kubeconfig has no contexts; name another with --kubeconfig');

  const name = wanted || files.find((file) => file.currentContext)?.currentContext;
  const context = contexts.find((each) => each.name === name)?.context;
  if (!context) {
    const known = unique(contexts.map((each) => each.name)).join(', ');
    throw fail(`${name ? `no context "${name}"` : 'no current-context'}; choose one with --context: ${known}`);
  }
  const cluster = files.flatMap((file) => file.clusters).find((each) => each.name === context.cluster);
  if (!cluster) throw fail(`context "${name}" names the cluster "${context.cluster ?? ''}", which is not defined`);
  const user = files.flatMap((file) => file.users).find((each) => each.name === context.user);
  if (context.user && !user) throw fail(`context "${name}" names the user "${context.user}", which is not defined`);

  const server = serverOf(cluster);
  const plain = server.startsWith('http:');
  const insecure = cluster.cluster['insecure-skip-tls-verify'] ?? false;
  // Credentials go over plain HTTP only by explicit consent. client-node applies no TLS settings without a user.
  const identity = user && (insecure || !plain) ? userOf(user, cluster) : { name: 'anonymous' };
  const config = new KubeConfig();
  config.loadFromOptions({
    currentContext: name,
    contexts: [{ name, cluster: cluster.name, user: identity.name, namespace: context.namespace }],
    users: [{ ...identity, impersonation: user && impersonationOf(user) }],
    clusters: [
      {
        name: cluster.name,
        server,
        skipTLSVerify: insecure || plain,
        caData: cluster.cluster['certificate-authority-data'],
        caFile: fileOf(cluster.path, 'certificate-authority', cluster.cluster['certificate-authority']),
        tlsServerName: cluster.cluster['tls-server-name'],
        proxyUrl: cluster.cluster['proxy-url'],
      },
    ],
  });
  return config;
}

function serverOf({ path, name, cluster: { server = '', 'proxy-url': proxy } }: ClusterEntry): string {
  const fail = (cause: string) => new InputError(`${path}: cluster "${name}": ${cause}`);
  const url = server.includes('://') ? server : `https://${server}`;
  if (!/^https?:/.test(url) || !URL.canParse(url)) throw fail('expected a server such as https://example.com:6443');
  if (proxy && !isProxyUrl(proxy)) throw fail(`expected a proxy-url that starts with ${PROXY_SCHEMES}`);
  return url;
}

function userOf({ path, name, user }: UserEntry, cluster: ClusterEntry): Identity {
  const tokenFile = fileOf(path, 'tokenFile', user.tokenFile);
  // As in kubectl, a credential in the file wins over the plugin.
  const given =
    tokenFile || user.token || user.username || user['client-certificate'] || user['client-certificate-data'];
  return {
    name,
    certData: user['client-certificate-data'],
    certFile: fileOf(path, 'client-certificate', user['client-certificate']),
    keyData: user['client-key-data'],
    keyFile: fileOf(path, 'client-key', user['client-key']),
    token: tokenFile ? undefined : user.token,
    // As a provider, the file is read again when its token is rotated.
    authProvider: tokenFile ? { name: 'tokenFile', config: { tokenFile } } : user['auth-provider'],
    exec: user.exec && !given ? pluginOf(path, user.exec, cluster) : undefined,
    username: user.username,
    password: user.password,
  };
}

function impersonationOf({ path, name, user }: UserEntry): Identity['impersonation'] {
  const { as, 'as-uid': uid, 'as-groups': groups, 'as-user-extra': extra } = user;
  const wanted: [string, string[]][] = [
    ['User', as ? [as] : []],
    ['Uid', uid ? [uid] : []],
    ['Group', groups],
    ...Object.entries(extra).map(([key, values]): [string, string[]] => [`Extra-${escapeKey(key)}`, values]),
  ];
  const headers = wanted.filter(([, values]) => values.length > 0);
  if (!as && headers.length > 0) {
    throw new InputError(`${path}: user "${name}": as-groups, as-uid and as-user-extra need a user in "as"`);
  }
  // Node writes one byte for each character of a header, and the server reads UTF-8.
  const bytesOf = (value: string) => Buffer.from(value).toString('latin1');
  return Object.fromEntries(headers.map(([header, values]) => [`Impersonate-${header}`, values.map(bytesOf)]));
}

const escapeKey = (key: string) => encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');

function pluginOf(path: string, exec: ExecConfig, cluster: ClusterEntry): ExecPlugin {
  const command = /[/\\]/.test(exec.command) ? resolve(dirname(path), exec.command) : exec.command;
  return new ExecPlugin({ ...exec, command }, exec.provideClusterInfo ? clusterInfoOf(cluster) : undefined);
}

function clusterInfoOf({ path, cluster }: ClusterEntry) {
  const { extensions, 'certificate-authority': authority, ...settings } = cluster;
  const file = fileOf(path, 'certificate-authority', authority);
  return {
    ...settings,
    ...(file && { 'certificate-authority-data': readFileSync(file, 'base64') }),
    config: extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

/** The value is left out of the error: a key pasted into the wrong field would be quoted. */
function fileOf(kubeconfig: string, field: string, value: string | undefined): string | undefined {
  if (!value) return undefined;
  const path = resolve(dirname(kubeconfig), value);
  try {
    accessSync(path, constants.R_OK);
  } catch (error) {
    throw new InputError(`${kubeconfig}: cannot read the file that "${field}" names: ${fileProblem(error)}`);
  }
  return path;
}
