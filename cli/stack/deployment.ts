// Reaches the table of a Drover that runs in the cluster. The command itself runs here, and so has this machine's files.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { promisify } from 'node:util';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { fieldsAt } from '../../shared/model/json.ts';
import { keyOf, type Ref } from '../../shared/model/kinds.ts';
import { seconds } from '../../shared/model/time.ts';
import { relayCall } from '../local/state/relay.ts';
import { type Call, servedBy } from '../local/state/socket.ts';
import { printWarning } from '../output/terminal.ts';
import type { Connection } from './connection.ts';
import type { StackOptions } from './options.ts';

type Target = Pick<StackOptions, 'context' | 'kubeconfig'>;

const lastLine = (text = '') => text.trim().split('\n').at(-1);

async function listDeployments(flags: string[]): Promise<Ref[]> {
  const args = ['get', 'deployments', ...flags, '--selector=app.kubernetes.io/name=drover', '--output=json'];
  const { stdout } = await promisify(execFile)('kubectl', args, { timeout: seconds(120) }).catch((error) => {
    if (error.code === 'ENOENT') throw new InputError('kubectl is not on PATH, and reaches a Drover in the cluster');
    throw new Error(`cannot look for Drover's Deployment: ${lastLine(error.stderr) || messageOf(error)}`);
  });
  return fieldsAt(JSON.parse(stdout), 'items.metadata').map(({ name, namespace }) => ({
    name: String(name),
    namespace: String(namespace),
  }));
}

/** The only one in the cluster. If there are more, or not all namespaces may be read, the one in the context's namespace. */
async function findDeployment(flags: string[]): Promise<Ref | undefined> {
  const all = await listDeployments([...flags, '--all-namespaces']).catch((error: Error) => error);
  if (Array.isArray(all) && all.length < 2) return all[0];
  const near = await listDeployments(flags).catch(() => []);
  if (near.length === 1) return near[0];
  if (!Array.isArray(all)) throw all;
  throw new InputError(
    `there are several Deployments of Drover, ${all.map(keyOf).join(' and ')}; use a context whose namespace has the one that you mean`,
  );
}

function openRelay(flags: string[], deployment: Ref, onEnd: () => void): Call {
  const where = [`--namespace=${deployment.namespace}`, `deployment/${deployment.name}`, '--container=drover'];
  const exec = ['exec', ...flags, ...where, '--stdin', '--pod-running-timeout=20s'];
  const child = spawn('kubectl', [...exec, '--', 'drover', 'run', '--relay']);
  let said = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    said = (said + text).slice(-2000);
  });
  // Why kubectl ended is told by what it said.
  child.stdin.on('error', () => {});
  // Only a call that awaits its answer keeps this process alive.
  for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();
  child.unref();
  const stop = () => void child.kill();
  process.once('exit', stop);
  const ended = once(child, 'close').then(() => {
    process.off('exit', stop);
    onEnd();
    throw new Error(said.trim().replaceAll('\n', '; ') || 'kubectl exec has ended');
  });
  return relayCall(child.stdin, child.stdout, ended);
}

/** `status --watch` connects for each frame, and one `kubectl exec` serves them all. */
const relays = new Map<string, { name: string; call: Call }>();

/** Undefined if the cluster has no Deployment of Drover. */
export async function connectDeployment({ context, kubeconfig }: Target): Promise<Connection | undefined> {
  const flags = Object.entries({ context, kubeconfig }).flatMap(([flag, value]) => (value ? `--${flag}=${value}` : []));
  const key = JSON.stringify(flags);
  let relay = relays.get(key);
  if (!relay) {
    const deployment = await findDeployment(flags);
    if (!deployment) return undefined;
    const name = `the Deployment ${keyOf(deployment)}${context ? ` in ${context}` : ''}`;
    relay = { name, call: openRelay(flags, deployment, () => relays.delete(key)) };
    relays.set(key, relay);
  }
  const { name, call } = relay;
  const { table, bus, unwritable } = await servedBy(call).catch((error) => {
    const advice = 'its pod may still be starting: see "kubectl get pods -A -l app.kubernetes.io/name=drover"';
    throw new Error(`cannot reach ${name}: ${messageOf(error)}; ${advice}`, { cause: error });
  });
  if (unwritable) printWarning(`${name} does nothing until it can write again: ${unwritable}`);
  return { name, running: true, table, bus, close() {} };
}
