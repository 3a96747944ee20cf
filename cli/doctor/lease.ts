import type { Cluster } from '../../shared/cluster/cluster.ts';
import { ignoring } from '../../shared/cluster/errors.ts';
import { readLease } from '../../shared/cluster/lease.ts';
import { valueAt } from '../../shared/model/json.ts';
import { API } from '../../shared/model/kinds.ts';
import { GRANT_THE_LEASE, LEASE } from '../../shared/model/leadership.ts';
import { relative, seconds } from '../../shared/model/time.ts';
import { type Finding, findingsOf } from './finding.ts';
import type { Probe } from './probe.ts';

const { ok, info, warn } = findingsOf('lease');

async function mayI(probe: Probe, verb: string): Promise<boolean> {
  const { group, plural: resource } = API.Lease;
  const resourceAttributes = { verb, group, resource, ...LEASE, name: verb === 'create' ? undefined : LEASE.name };
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  const { json } = await probe({ method: 'POST', path, body: { spec: { resourceAttributes } } });
  return valueAt(json, ['status', 'allowed']) === true;
}

async function holderOf(cluster: Cluster, now: number): Promise<Finding> {
  const { holder, released, renewedAt = now, durationSeconds = 0 } = (await readLease(cluster)) ?? {};
  if (!holder || released) return ok('no Drover is enforcing on this cluster');
  const renewed = `renewed ${relative(Math.min(renewedAt, now - 1000), now)}`;
  return now < renewedAt + seconds(durationSeconds)
    ? info(`${holder.name} holds the Lease, ${renewed}; any other Drover stands by`)
    : ok(`the Lease of ${holder.name} has expired: it was ${renewed}`);
}

/** Who acts on the cluster, and whether this user could take turns with them. */
export async function checkLease(cluster: Cluster, probe: Probe): Promise<Finding[]> {
  const [holder, ...rights] = await Promise.all([
    holderOf(cluster, Date.now()).catch(ignoring(403)),
    mayI(probe, 'create'),
    mayI(probe, 'patch'),
  ]);
  if (holder && rights.every(Boolean)) return [holder];
  const message = 'this user has no right to the Lease kube-system/drover, so it can observe but not enforce';
  return [...(holder ? [holder] : []), warn(message, GRANT_THE_LEASE)];
}
