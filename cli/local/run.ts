import { once } from 'node:events';
import { systemClock as clock } from '../../shared/aws/system-clock.ts';
import { connectCluster } from '../../shared/cluster/api-client.ts';
import { loadKubeconfig } from '../../shared/cluster/kubeconfig.ts';
import { applyPolicy } from '../../shared/controllers/controls.ts';
import { stepDown } from '../../shared/controllers/watch/leadership.ts';
import { webhookAt } from '../../shared/lambda/webhook.ts';
import { messageOf } from '../../shared/model/errors.ts';
import type { Log } from '../../shared/model/ports.ts';
import { seconds } from '../../shared/model/time.ts';
import { storePolicyFile } from '../../shared/projection/controls.ts';
import { localAlerts } from '../input/alerts.ts';
import { lineLog, outliveStdout } from '../output/log.ts';
import { localMachines } from './machines.ts';
import { operatorName } from './operator.ts';
import { FollowedFile, tryPolicy } from './policy-reload.ts';
import type { Exporter } from './prometheus.ts';
import { bindServer, folderIdentity } from './state/binding.ts';
import { type HeldFolder, isStateFolder, openStateFolder } from './state/folder.ts';
import { type StateSocket, serveState } from './state/socket.ts';
import { supervise } from './supervisor.ts';

export interface RunOptions {
  kubeconfig?: string;
  context?: string;
  state: string;
  /** The policy's file. */
  policy?: string;
  clusterName?: string;
  metricsPort?: number;
  metricsHost: string;
}

/** How long calls to the cluster get to finish after Ctrl-C. */
const GRACE = seconds(3);
const CHECK_FOLDER_EVERY = 250;

/** Aborts at the first SIGINT or SIGTERM. A second one finds no listener and ends the process. */
function interruption(): AbortSignal {
  const done = new AbortController();
  const signals = ['SIGINT', 'SIGTERM'].map((name) => once(process, name, { signal: done.signal }));
  void Promise.race(signals).then(() => done.abort());
  return done.signal;
}

/** Lasts until the signal aborts. It throws sooner if Drover can no longer be paused, or keep what it is told. */
async function guard(folder: HeldFolder, socket: StateSocket, log: Log, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await folder.check();
    // A folder that is being removed may lose its socket first, and its loss is the better explanation.
    const restored = await socket.restore().catch((error) => folder.check().then(() => Promise.reject(error)));
    if (restored) log.warn('the socket in the state folder was removed; listening on a new one');
    await clock.sleep(CHECK_FOLDER_EVERY, signal);
  }
}

/** Runs the deployed handlers in this process until it is interrupted. */
export async function runLocally(options: RunOptions): Promise<void> {
  const { kubeconfig, context, state, metricsPort: port, metricsHost: host } = options;
  // A pipe is not followed, so its policy must be good.
  const followed = await FollowedFile.at(options.policy);
  const first = options.policy === undefined ? undefined : await tryPolicy(options.policy);
  const refusal = first instanceof Error ? first : undefined;
  const policy = first instanceof Error ? undefined : first;
  if (refusal && !(followed && (await isStateFolder(state)))) throw refusal;
  const ended = new AbortController();
  const address = process.env.DROVER_WEBHOOK_URL;
  const webhook = address ? webhookAt(address, 'DROVER_WEBHOOK_URL', ended.signal) : undefined;
  const kubeConfig = loadKubeconfig({ file: kubeconfig, context });
  const cluster = connectCluster(kubeConfig);
  let exporter: Exporter | undefined;
  const log = lineLog(clock);
  outliveStdout(log);
  process.on('SIGHUP', () => {
    if (followed) followed.asked = true;
    else log.warn('SIGHUP reloads the file that --policy names, and this run has none');
  });
  try {
    const folder = await openStateFolder(state);
    const { table } = folder;
    if (refusal && !(await followed?.canDoWithout(table))) throw refusal;
    // A wrong address or credential is told once and plainly, not retried for ever.
    await cluster.list('Pod', { limit: 1 }).catch((cause) => {
      throw new Error(`cannot list pods on ${cluster.server}: ${messageOf(cause)}`, { cause });
    });
    await bindServer(table, log, cluster.server, !!policy);

    if (port !== undefined) {
      const { serveMetrics } = await import('./prometheus.ts');
      exporter = await serveMetrics({ host, port }, { clock, table, log, failed: folder.failed });
      log.info(`serving metrics at ${exporter.url}`);
    }
    const stopping = interruption();
    const identity = await folderIdentity(table, state);
    const controls = { clock, table, log, bus: folder.parking };
    if (followed && first) await followed.adopt(controls, first);
    else {
      await storePolicyFile(table, undefined);
      if (policy) await applyPolicy(controls, policy, operatorName());
    }
    const supervisor = supervise(folder, followed, {
      clock,
      table,
      cluster,
      machines: localMachines,
      identity,
      webhook,
      alerts: localAlerts,
      log,
      metrics: exporter?.metrics ?? { record() {} },
      clusterName: options.clusterName ?? kubeConfig.getCurrentContext(),
    });
    const socket = await serveState(state, { table, bus: supervisor.bus, recover: folder.recover });
    const running = supervisor.run(ended.signal, ({ mode }) => {
      const effect = mode === 'observe' ? ', which changes nothing in the cluster' : '';
      log.info(`following ${cluster.server} in ${mode} mode${effect}; state is in ${state}`);
    });

    const guarding = guard(folder, socket, log, AbortSignal.any([stopping, ended.signal]));
    const failure = await Promise.race([guarding, running]).catch(messageOf);
    const impatience = setTimeout(() => cluster.close(), failure ? 0 : GRACE);
    ended.abort();
    await Promise.allSettled([guarding, running]);
    if (!failure && !folder.failed().aborted) await stepDown({ table, cluster, log }, identity);
    clearTimeout(impatience);
    exporter?.close();
    await socket.close();
    // If a damaged table cannot be closed, its lock goes with the process.
    await folder.close().catch((error) => failure ?? Promise.reject(error));
    if (failure) throw new Error(`stopped: ${failure}`);
    log.info('stopped; every deadline is kept for the next start');
  } finally {
    exporter?.close();
    cluster.close();
  }
}
