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
import { checkAccess, checkLease } from './access.ts';
import { checkAlerts } from './alerts.ts';
import { checkDevices, WITHOUT_DRA } from './devices.ts';
import { checkDrivers } from './drivers.ts';
import { checkEscalation } from './escalation.ts';
import { type Finding, findingsOf } from './finding.ts';
import { checkHealth, checkRepairValidators } from './health.ts';
import { findHealthSources, type HealthObjects } from './nodes.ts';
import { connectProbe, type Probe } from './probe.ts';
import { checkDrift, checkRollouts } from './rollouts.ts';
import { checkSteering } from './steering.ts';
import { checkTemplates } from './templates.ts';

const connection = findingsOf('connection');
const NO_ANSWER =
  "check the kubeconfig's server and certificate, and your way to it: a private endpoint needs a VPN or a tunnel";

/** The server's version, or why there is none. Anyone may read /version, so /api shows whether credentials are taken. */
async function versionOf(probe: Probe, server: string): Promise<string | Finding> {
  const { fail } = connection;
  const get = (path: string) => probe({ method: 'GET', path });
  const [version, api] = await Promise.all([get('/version'), get('/api')]);
  if (api.status === 401 || api.status === 403)
    return fail(`${server} does not accept the kubeconfig's credentials`, 'sign in again, or name another --context');
  const name = String(valueAt(version.json, ['gitVersion']));
  if (/^v1\.\d/.test(name)) return name;
  return fail(`${server} answered ${version.status}, and not as an API server does`, "check the kubeconfig's server");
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

function checkAll(cluster: Cluster, probe: Probe, version: string, policy: Policy): Promise<Finding[]>[] {
  const { raw, trimmed } = lister(cluster);
  const seen = trimmed(['Node', 'DaemonSet', 'ControllerRevision', 'ClusterPolicy', 'NVIDIADriver', 'ResourceSlice']);
  const hasOnlyPlugins = (objects: HealthObjects) =>
    objects.ResourceSlice.length === 0 &&
    findHealthSources(objects, policy.accelerators).sources.some(({ source }) => source === 'device-plugin');
  const minor = Number.parseInt(version.slice('v1.'.length), 10);
  const devices = seen
    .then(hasOnlyPlugins, () => false)
    .then((only) => (only ? WITHOUT_DRA : checkDevices(cluster, probe, minor)));
  return [
    guarded('rbac', () => checkAccess(probe, version.includes('-eks-'), policy)),
    guarded('lease', () => checkLease(cluster, probe)),
    guarded('DRA versions', async () => (await devices).findings),
    guarded('escalation', async () => {
      const { possible } = await devices;
      const sources = await trimmed(['ResourceSlice', 'DeviceTaintRule']);
      return checkEscalation({ ...sources, possible, daemonSets: await raw('DaemonSet') }, policy.eviction);
    }),
    guarded('health sources', async () => checkHealth(await seen, policy)),
    guarded('repair', async () =>
      policy.repair?.validatorSelector ? checkRepairValidators(await seen, (await trimmed(['Pod'])).Pod, policy) : [],
    ),
    guarded('alerts', async () => checkAlerts(await seen, policy)),
    guarded('provider aws', async () => {
      if (!providersOf(policy).includes('aws')) return [];
      // EC2's client is large, and its notice about Node 20 is no finding.
      process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
      const { checkAws } = await import('./aws.ts');
      return checkAws(await seen, policy);
    }),
    guarded('templates', () => checkTemplates(cluster, probe, policy)),
    guarded('drivers', async () => checkDrivers(await seen, policy)),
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
  ];
}

/** Looks a cluster over, and stores nothing in it. */
export async function examine(target: { file?: string; context?: string }, policy: Policy): Promise<Finding[]> {
  const kubeConfig = loadKubeconfig(target);
  const cluster = connectCluster(kubeConfig);
  const { probe, close } = connectProbe(kubeConfig);
  try {
    const version = await versionOf(probe, cluster.server).catch((error) =>
      connection.fail(messageOf(error), NO_ANSWER),
    );
    if (typeof version !== 'string') return [version];
    const findings = await Promise.all(checkAll(cluster, probe, version, policy));
    return [connection.ok(`${cluster.server} is Kubernetes ${version}`), ...findings.flat()];
  } finally {
    cluster.close();
    close();
  }
}
