import { connectCluster } from '../../shared/cluster/api-client.ts';
import { type Cluster, listAll } from '../../shared/cluster/cluster.ts';
import { loadKubeconfig } from '../../shared/cluster/kubeconfig.ts';
import { providersOf } from '../../shared/cluster/rbac.ts';
import { messageOf } from '../../shared/model/errors.ts';
import { valueAt } from '../../shared/model/json.ts';
import { KINDS, type Kind, type RawObject } from '../../shared/model/kinds.ts';
import { type Snapshot, trim } from '../../shared/model/objects/parse.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { readWorkloads } from '../input/live.ts';
import { snapshotOf } from '../input/snapshot.ts';
import { checkAccess } from './access.ts';
import { checkAlerts } from './alerts.ts';
import { checkDevices, WITHOUT_DRA } from './devices.ts';
import { checkDrift } from './drift.ts';
import { checkDrivers, INSPECTED } from './drivers.ts';
import { checkEscalation } from './escalation.ts';
import { type Finding, findingsOf } from './finding.ts';
import { checkHealth, findHealthSources } from './health.ts';
import { checkLease } from './lease.ts';
import { connectProbe, type Probe } from './probe.ts';
import { checkRollouts } from './rollouts.ts';
import { checkSteering } from './steering.ts';
import { checkTemplates } from './templates.ts';
import { checkRepairValidators } from './validators.ts';

/** The server's minor version comes with the finding, if it answered. */
async function checkConnection(
  probe: Probe,
  server: string,
): Promise<{ finding: Finding; minor?: number; isEks?: boolean }> {
  const { ok, fail } = findingsOf('connection');
  const failed = (message: string, remedy: string) => ({ finding: fail(message, remedy) });
  try {
    // Anyone may read /version, so it is /api that shows whether the credentials are taken.
    const [version, api] = await Promise.all([
      probe({ method: 'GET', path: '/version' }),
      probe({ method: 'GET', path: '/api' }),
    ]);
    if (api.status === 401 || api.status === 403)
      return failed(
        `${server} does not accept the kubeconfig's credentials`,
        'sign in again, or name another --context',
      );
    const name = String(valueAt(version.json, ['gitVersion']));
    const minor = /^v1\.(\d+)/.exec(name)?.[1];
    if (!minor)
      return failed(
        `${server} answered ${version.status}, and not as an API server does`,
        "check the kubeconfig's server",
      );
    return { finding: ok(`${server} is Kubernetes ${name}`), minor: Number(minor), isEks: name.includes('-eks-') };
  } catch (error) {
    return failed(
      messageOf(error),
      "check the kubeconfig's server and certificate, and your way to it: a private endpoint needs a VPN or a tunnel",
    );
  }
}

/** Lists each kind once, however many checks ask for it. A kind that is not served has no objects. */
function lister(cluster: Cluster) {
  const lists = new Map<Kind, Promise<RawObject[]>>();
  const raw = (kind: Kind) => {
    const list = lists.get(kind) ?? cluster.discover(kind).then((served) => (served ? listAll(cluster, kind) : []));
    lists.set(kind, list);
    return list;
  };
  const trimmed = async <K extends Kind>(kinds: readonly K[]): Promise<Pick<Snapshot, K>> =>
    Object.fromEntries(
      await Promise.all(kinds.map(async (kind) => [kind, (await raw(kind)).map((each) => trim(kind, each))])),
    );
  return { raw, trimmed };
}

/** A check that cannot be made is a finding, and keeps no other from being made. */
async function guarded(check: string, make: () => Promise<Finding[]>): Promise<Finding[]> {
  const remedy = 'mend what is listed above, and run "drover doctor" again';
  return make().catch((error) => [findingsOf(check).warn(`not checked: ${messageOf(error)}`, remedy)]);
}

/** Looks a cluster over, and stores nothing in it. */
export async function examine(target: { file?: string; context?: string }, policy: Policy): Promise<Finding[]> {
  const kubeConfig = loadKubeconfig(target);
  const cluster = connectCluster(kubeConfig);
  const { probe, close } = connectProbe(kubeConfig);
  try {
    const { finding, minor, isEks = false } = await checkConnection(probe, cluster.server);
    if (minor === undefined) return [finding];
    const { raw, trimmed } = lister(cluster);
    const pluginsOnly = trimmed(INSPECTED).then(
      (seen) => {
        const { sources } = findHealthSources(seen, policy.accelerators);
        return seen.ResourceSlice.length === 0 && sources.some(({ source }) => source === 'device-plugin');
      },
      () => false,
    );
    const devices = pluginsOnly.then((only) => (only ? WITHOUT_DRA : checkDevices(cluster, probe, minor)));
    const sources = Promise.all([devices, trimmed(['ResourceSlice', 'DeviceTaintRule']), raw('DaemonSet')]);
    const others = await Promise.all([
      guarded('rbac', () => checkAccess(probe, isEks, policy)),
      guarded('lease', () => checkLease(cluster, probe)),
      guarded('DRA versions', async () => (await devices).findings),
      guarded('escalation', async () => {
        const [{ possible }, seen, daemonSets] = await sources;
        return checkEscalation({ ...seen, possible, daemonSets }, policy.eviction);
      }),
      guarded('health sources', async () => checkHealth(await trimmed(INSPECTED), policy)),
      guarded('repair', async () => {
        if (!policy.repair?.validatorSelector) return [];
        return checkRepairValidators(await trimmed(INSPECTED), (await trimmed(['Pod'])).Pod, policy);
      }),
      guarded('alerts', async () => checkAlerts(await trimmed(INSPECTED), policy)),
      guarded('provider aws', async () => {
        if (!providersOf(policy).includes('aws')) return [];
        // EC2's client is large, and its notice about Node 20 is no finding.
        process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
        const { checkAws } = await import('./aws.ts');
        return checkAws(await trimmed(INSPECTED), policy);
      }),
      guarded('templates', () => checkTemplates(cluster, probe, policy)),
      guarded('drivers', async () => checkDrivers(await trimmed(INSPECTED), policy)),
      guarded('jobs', async () => {
        if (policy.rollouts.length === 0) return [];
        const [watched, Pod, NodePool] = await Promise.all([trimmed(KINDS), raw('Pod'), raw('NodePool')]);
        const snapshot = { ...snapshotOf(await readWorkloads(cluster, Pod)), ...watched };
        return [
          ...checkRollouts(snapshot, policy, Date.now()),
          ...checkDrift(snapshot, NodePool, policy),
          ...checkSteering(snapshot, { Pod, NodePool }, policy),
        ];
      }),
    ]);
    return [finding, ...others.flat()];
  } finally {
    cluster.close();
    close();
  }
}
