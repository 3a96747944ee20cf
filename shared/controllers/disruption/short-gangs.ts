// Follows each gang that has lost a pod until it is whole again. Only the summary depends on this.

import { countGpus } from '../../engine/kube/gpu-pods.ts';
import { gangKey } from '../../engine/workloads/names.ts';
import {
  type EvictedMember,
  openShortGang,
  reviewShortGang,
  shortGangNotice,
  withEvictions,
} from '../../engine/workloads/short-gangs.ts';
import { groupBy, sameData } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { messageOf } from '../../model/errors.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { claimKeysOf } from '../../model/pod-links.ts';
import type { Policy } from '../../model/policy.ts';
import { loadControls } from '../../projection/controls.ts';
import { loadObjects } from '../../projection/objects.ts';
import { shortGangs } from '../../projection/short-gangs.ts';
import { listMembers, readMembers } from '../gang-members.ts';
import { notify } from '../notify.ts';
import type { ClusterPorts } from '../ports.ts';

const GANGS_AT_ONCE = 8;

async function noteEvictions({ cluster, table }: ClusterPorts, policy: Policy, gang: string, evicted: EvictedMember[]) {
  const [first, ...rest] = evicted;
  if (!first) return;
  const listed = await readMembers(cluster, first.pod);
  const pods = [...listed, ...evicted.map(({ pod }) => pod)];
  const claims = await loadObjects(table, 'ResourceClaim', pods.flatMap(claimKeysOf));
  const gpusOf = (pod: StoredPod) => countGpus(pod, claims, policy.accelerators);
  await shortGangs.update(table, gang, (stored) =>
    withEvictions(stored ?? openShortGang([first, ...rest], listed, gpusOf), evicted, gpusOf),
  );
}

/** A failure costs a figure, and so must not make the evictions' message come again. */
export async function noteShortGangs(ports: ClusterPorts, policy: Policy, evicted: EvictedMember[]): Promise<void> {
  await mapLimited([...groupBy(evicted, ({ pod }) => gangKey(pod) ?? '')], GANGS_AT_ONCE, ([gang, own]) =>
    noteEvictions(ports, policy, gang, own).catch((error) =>
      ports.log.warn(`cannot count its lost GPU-hours: ${messageOf(error)}`, { object: gang }),
    ),
  );
}

/** A record that changes meanwhile has had another eviction, whose pod asks for the next recount. */
export async function recountShortGangs(ports: ClusterPorts): Promise<void> {
  const { table, cluster, clock } = ports;
  const [records, { policy }] = await Promise.all([shortGangs.list(table), loadControls(table)]);
  await mapLimited(records, GANGS_AT_ONCE, async (was) => {
    const short = was.data;
    if (!short) return;
    const next = reviewShortGang(short, await listMembers(cluster, short.gang, short.selector), clock.now());
    if (sameData(next, short) || !(await shortGangs.replace(table, was, next))) return;
    if (!next) await notify(ports, policy, [shortGangNotice(short, clock.now())]);
  });
}
