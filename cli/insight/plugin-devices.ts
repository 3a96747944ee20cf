// A device plugin's GPUs have no names in the cluster, only counts.
import type { NodeState } from '../../shared/engine/fleet-view.ts';
import { acceleratorsIn } from '../../shared/engine/kube/accelerators.ts';
import { isFinished } from '../../shared/engine/kube/pods.ts';
import type { Inventory } from '../../shared/model/fault.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { Scene } from './scene.ts';

type PluginDeviceState = 'free' | 'busy' | 'missing' | 'untracked';

/** Time slicing can advertise thousands. */
const MOST_DRAWN = 64;

/** One for each that the node should have: those that are not allocatable, those that pods hold, and the rest. */
export function pluginDevices({ node, pods }: NodeState, inventory: Inventory | undefined, scene: Scene) {
  const { accelerators } = scene.controls.policy;
  const offered = acceleratorsIn(node.allocatable, accelerators);
  const expected = { ...acceleratorsIn(node.capacity, accelerators), ...inventory?.resources };
  return Object.entries(expected).flatMap(([resource, count]) => {
    const some = (length: number, state: PluginDeviceState, words: string) =>
      Array.from({ length: Math.min(MOST_DRAWN, length) }, () => ({
        state,
        description: `one of ${count} ${resource}; ${words}`,
      }));
    const holders = pods.filter((pod) => !isFinished(pod) && pod.extendedResources.includes(resource));
    const held = holders.flatMap((pod) => some(pod.extendedCounts?.[resource] ?? 1, 'busy', `held by ${keyOf(pod)}`));
    // A pod that an earlier release stored has no counts, and a dump may have no pods.
    const known = (scene.stored || scene.snapshot.Pod.length > 0) && holders.every((pod) => pod.extendedCounts);
    const rest = known ? some(count, 'free', 'free') : some(count, 'untracked', 'its use is not known');
    const missing = some(count - (offered[resource] ?? count), 'missing', 'not allocatable');
    return [...[...held, ...rest].slice(0, Math.min(MOST_DRAWN, count) - missing.length), ...missing];
  });
}
