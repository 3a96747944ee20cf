// Keeps every Drover from acting while its marks are removed.
import { randomUUID } from 'node:crypto';
import type { Cluster } from '../../shared/cluster/cluster.ts';
import { claimLease, readLease } from '../../shared/cluster/lease.ts';
import { releaseOwnLease } from '../../shared/controllers/watch/leadership.ts';
import { LEASE_SECONDS, otherHolder } from '../../shared/engine/leadership.ts';
import { InputError } from '../../shared/model/errors.ts';
import { type Identity, LEASE, type Lease } from '../../shared/model/leadership.ts';
import { type Clock, seconds } from '../../shared/model/time.ts';
import { lineLog } from '../output/log.ts';
import { printWarning } from '../output/terminal.ts';

export const STOP_IT_FIRST = 'give it a policy with "mode: observe", or stop it, and try again';

export const cleanerIdentity = (operator: string): Identity => ({
  id: `cleanup ${randomUUID()}`,
  name: `the cleanup by ${operator}`,
});

/** Gives the Lease once it is free. A holder that is dead is waited out. @throws InputError if one renews it */
async function whenFree(cluster: Cluster, clock: Clock, me: Identity): Promise<Lease | undefined> {
  let lease = await readLease(cluster);
  const holder = otherHolder(me, lease, undefined, clock.now());
  if (!holder || holder.expiresAt <= clock.now()) return lease;
  printWarning(`${holder.name} holds the Lease; waiting up to ${LEASE_SECONDS} s to see whether it still acts`);
  while (lease && !lease.released && clock.now() < holder.expiresAt) {
    await clock.sleep(seconds(1));
    lease = await readLease(cluster);
    if (lease && !lease.released && lease.resourceVersion !== holder.resourceVersion)
      throw new InputError(
        `${lease.holder?.name} still acts on this cluster, so nothing was changed; ${STOP_IT_FIRST}`,
      );
  }
  return lease;
}

/** Runs `work` under the Lease, and then deletes that. `work` must call `renew` before each batch of writes. */
export async function withLease<T>(
  { cluster, clock }: { cluster: Cluster; clock: Clock },
  me: Identity,
  work: (renew: () => Promise<void>) => Promise<T>,
): Promise<T> {
  const claim = (was: Lease | undefined) =>
    claimLease(cluster, was, { ...me, durationSeconds: LEASE_SECONDS }, clock.now());
  async function renew(): Promise<void> {
    const lease = await readLease(cluster);
    if (lease?.holder?.id !== me.id)
      throw new Error(`${lease?.holder?.name ?? 'someone'} has taken the Lease, so the cleanup stopped half-way`);
    await claim(lease);
  }
  await claim(await whenFree(cluster, clock, me));
  const result = await work(renew).catch(async (error) => {
    await releaseOwnLease({ cluster, log: lineLog(clock) }, me);
    throw error;
  });
  await renew();
  const { uid = '' } = (await cluster.get('Lease', LEASE))?.metadata ?? {};
  await cluster.deleteObject({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', ...LEASE, uid });
  return result;
}
