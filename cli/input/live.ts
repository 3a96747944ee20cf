import { connectCluster } from '../../shared/cluster/api-client.ts';
import { type Cluster, listAll } from '../../shared/cluster/cluster.ts';
import { ignoring } from '../../shared/cluster/errors.ts';
import { loadKubeconfig } from '../../shared/cluster/kubeconfig.ts';
import { uniqueData } from '../../shared/model/collections.ts';
import { mapLimited } from '../../shared/model/concurrency.ts';
import { type ApiKind, KINDS, type RawObject, type Ref, type WorkloadKind } from '../../shared/model/kinds.ts';
import type { Owner } from '../../shared/model/objects/fields.ts';
import type { InputObject } from './dump/unpack.ts';

const NO_CLAIMS =
  'the cluster does not serve ResourceClaims (resource.k8s.io), so no pod holds a device that can be tainted';

const inputOf = (item: RawObject, apiVersion: string, kind: ApiKind): InputObject => ({
  raw: { ...item, apiVersion, kind },
  where: () => 'the cluster',
});

const rawOf = (objects: InputObject[] = []) => objects.map(({ raw }) => raw);

/** Undefined if the kind is not served. */
async function readKind(cluster: Cluster, kind: ApiKind): Promise<InputObject[] | undefined> {
  const apiVersion = await cluster.discover(kind);
  if (apiVersion === undefined) return undefined;
  const items = await listAll(cluster, kind);
  return items.map((item) => inputOf(item, apiVersion, kind));
}

/** Drover's own roles may get a Job but not list them, so then the owners of these objects are read one by one. */
async function readOwners(cluster: Cluster, kind: 'Job' | 'JobSet', owned: RawObject[]): Promise<RawObject[]> {
  const refs = owned.flatMap(({ metadata: { namespace, ownerReferences = [] } }) =>
    (ownerReferences as Owner[]).flatMap((owner) => (owner.kind === kind ? { namespace, name: owner.name } : [])),
  );
  const found = await mapLimited(uniqueData(refs), 8, (ref) => cluster.get(kind, ref)).catch(ignoring(403));
  return (found ?? []).flatMap((raw) => raw ?? []);
}

/** What says whether these pods can be evicted, as far as it may be read. */
export async function readWorkloads(cluster: Cluster, pods: RawObject[]): Promise<InputObject[]> {
  const read = async (kind: WorkloadKind, owned: RawObject[]) => {
    const listed = await readKind(cluster, kind).catch(ignoring(403));
    const apiVersion = await cluster.discover(kind);
    if (listed || !apiVersion || kind === 'PodDisruptionBudget') return listed ?? [];
    return (await readOwners(cluster, kind, owned)).map((item) => inputOf(item, apiVersion, kind));
  };
  const [jobs, budgets] = await Promise.all([read('Job', pods), read('PodDisruptionBudget', [])]);
  const jobSets = await read('JobSet', rawOf(jobs));
  return [...jobs, ...jobSets, ...budgets];
}

type Target = Parameters<typeof loadKubeconfig>[0];

/** The namespace that kubectl would use without `-n`, if the context has one. */
export function contextNamespace(target: Target): string | undefined {
  const config = loadKubeconfig(target);
  return config.getContextObject(config.getCurrentContext())?.namespace || undefined;
}

async function readPodTemplates(cluster: Cluster, refs: Ref[]): Promise<InputObject[]> {
  const found = await Promise.all(refs.map((ref) => cluster.get('PodTemplate', ref).catch(ignoring(403))));
  return found.flatMap((raw) => (raw ? inputOf(raw, 'v1', 'PodTemplate') : []));
}

/** Lists every kind that the engine reads and the cluster serves, and gets those of `podTemplates` that it may. */
export async function readLive(target: Target, podTemplates: Ref[] = []) {
  const cluster = connectCluster(loadKubeconfig(target));
  try {
    const lists = await Promise.all(KINDS.map((kind) => readKind(cluster, kind)));
    return {
      objects: [
        ...lists.flatMap((list) => list ?? []),
        ...(await readWorkloads(cluster, rawOf(lists[KINDS.indexOf('Pod')]))),
        ...(await readPodTemplates(cluster, podTemplates)),
      ],
      warnings: lists[KINDS.indexOf('ResourceClaim')] ? [] : [NO_CLAIMS],
    };
  } finally {
    cluster.close();
  }
}
