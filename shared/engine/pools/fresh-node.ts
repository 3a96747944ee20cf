import { type PoolRef, poolId, type Shortage } from '../../model/fleet.ts';
import { keyOf, type Ref } from '../../model/kinds.ts';
import type { Notice } from '../../model/notices.ts';
import type { Node } from '../../model/objects/node.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { ViewOf } from '../fleet-view.ts';
import { taintSettingsOf } from './taints.ts';
import { isOfPresentTemplate, templateNodeOf } from './template-node.ts';
import { describeShortages } from './usable-resources.ts';

/** What a fresh node of a pool has left once every DaemonSet that should run there does. `pods` are the example's. */
export function freshNodeOf(
  pool: PoolRef,
  example: Node,
  pods: readonly StoredPod[],
  view: ViewOf<'DaemonSet' | 'NodePool'>,
) {
  return templateNodeOf({
    pool: pool.name,
    example,
    pods,
    daemonSets: view.snapshot.DaemonSet,
    taints: taintSettingsOf(pool, view.snapshot.NodePool, view.controls.policy.pools),
    // A DaemonSet that has outgrown the node is just the one that the example lacks.
    isForced: () => true,
    isSuperseded: (pod, daemonSet) => !isOfPresentTemplate(pod, daemonSet),
  }).room;
}

export function fitNotice(pool: PoolRef, shortages: Shortage[] = [], changed?: Ref): Notice {
  const fits = shortages.length === 0;
  const daemonSet = changed && keyOf(changed);
  const state = fits ? 'DaemonSets fit on a fresh node again' : describeShortages(shortages);
  return {
    type: 'TemplateFitChanged',
    object: poolId(pool),
    related: daemonSet ? [`daemonset/${daemonSet}`] : [],
    message: daemonSet ? `${state}, after a change to ${daemonSet}` : state,
    detail: { pool: pool.name, kind: pool.kind, fits, shortages, daemonSet },
  };
}
