import { type Cluster, listAll } from '../cluster/cluster.ts';
import { gangKey } from '../engine/workloads/names.ts';
import { trim } from '../model/objects/parse.ts';
import type { Pod, StoredPod } from '../model/objects/pod.ts';
import { isWhole } from '../model/pod-links.ts';

/** Every member of a gang, from the API server. `labelSelector` narrows the listing, where the gang has one. */
export async function listMembers(cluster: Cluster, gang: string, labelSelector?: string): Promise<Pod[]> {
  const listed = await listAll(cluster, 'Pod', { namespace: gang.split('/')[1], labelSelector });
  return listed.map((raw) => trim('Pod', raw)).filter((pod) => gangKey(pod) === gang);
}

/** The same for the gang that this pod is in. */
export const readMembers = (cluster: Cluster, member: StoredPod): Promise<Pod[]> =>
  listMembers(cluster, gangKey(member) ?? '', isWhole(member) ? member.gangSelector : undefined);
