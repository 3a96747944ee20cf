import type { Eviction } from '../../model/eviction.ts';
import { isBatchJob, type Owner, ownerKey } from '../../model/objects/fields.ts';
import type { StoredPod } from '../../model/objects/pod.ts';

export type OwnedPod = Pick<Eviction, 'namespace' | 'name' | 'owner' | 'gang'>;

/** The gangs that are named after an object above the pods' controller, as a JobSet is above its Jobs. */
const OWNING_GANGS = ['jobset', 'leaderworkerset', 'mpijob', 'podcliquescalinggroup', 'vcjob'];

const inNamespace = (key: string, namespace: string) => key.replace('/', `/${namespace}/`);

/** A ReplicaSet's name is its Deployment's and a hash, and the Deployment is what people know. */
function knownAs(owner: Owner): string {
  const deployment = owner.kind === 'ReplicaSet' && /^(.+)-[bcdfghjklmnpqrstvwxz2456789]{6,10}$/.exec(owner.name)?.[1];
  return deployment ? `deployment/${deployment}` : ownerKey(owner);
}

/** The one name of a pod's workload, as `kind/namespace/name`. A pod with no controller or gang stands for itself. */
export function workloadKey({ namespace, name, owner, gang }: OwnedPod): string {
  if (gang && (!owner || OWNING_GANGS.some((kind) => gang.startsWith(`${kind}/`)))) return gang;
  return inNamespace(owner ? knownAs(owner) : `pod/${name}`, namespace);
}

export const workloadKeyOf = (pod: StoredPod): string =>
  workloadKey({ ...pod, owner: pod.controller, gang: gangKey(pod) });

/** The same as `kind/name`, to stand beside the pod's own name. Undefined for a pod that stands for itself. */
export const shortName = (workload: string): string | undefined =>
  workload.startsWith('pod/') ? undefined : workload.replace(/\/[^/]*/, '');

/** The name of the pod's gang, in the same form. */
export const gangKey = ({ namespace, gang }: Pick<StoredPod, 'namespace' | 'gang'>): string | undefined =>
  gang && inNamespace(gang, namespace);

export const jobKey = ({ namespace, controller }: StoredPod): string | undefined =>
  isBatchJob(controller) ? `job/${namespace}/${controller.name}` : undefined;

/** Whether a `kind/namespace/name` is in the namespace. With none given, all are. */
export const isInNamespace = (key: string, namespace: string | undefined): boolean =>
  !namespace || key.split('/')[1] === namespace;

/** Every name under which a pod can be asked after as part of something: its workload's, its owner's and its gang's. */
export function workloadNames({ namespace, owner, gang }: OwnedPod): string[] {
  const owners = owner ? [knownAs(owner), `${owner.kind.toLowerCase()}/${owner.name}`] : [];
  return [...owners.map((key) => inNamespace(key, namespace)), ...(gang ? [gang] : [])];
}
