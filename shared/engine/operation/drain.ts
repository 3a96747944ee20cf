// Which pods a drain must see gone, and which of them the policy protects.
import type { Blocker } from '../../model/blocker.ts';
import { keyOf } from '../../model/kinds.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { DrainRecord } from '../../model/operation.ts';
import { isWhole } from '../../model/pod-links.ts';
import { belongsToNode, isLeaving } from '../kube/pods.ts';
import type { Drain, Plan } from './request.ts';
import type { DrainSettings } from './step.ts';

/** Why kubectl drain would refuse to evict the first of these pods that it would refuse. */
export function whyProtected(pods: StoredPod[], { policy, key }: DrainSettings): Blocker | undefined {
  const because = (pod: StoredPod, words: string): Blocker => ({
    code: 'pod-protected',
    detail: `pod ${keyOf(pod)} ${words}`,
  });
  for (const pod of pods.filter((each) => !isLeaving(each))) {
    if (belongsToNode(pod))
      return because(pod, 'holds a GPU but belongs to a DaemonSet or is a static pod, so it cannot be evicted');
    if (isWhole(pod) && pod.emptyDir && !policy.deleteEmptyDir)
      return because(pod, `has an emptyDir volume; set ${key}.deleteEmptyDir to evict it`);
    if (!pod.controller && !policy.force) return because(pod, `has no controller; set ${key}.force to evict it`);
  }
  return undefined;
}

const idOf = (pod: StoredPod) => pod.uid || keyOf(pod);

export interface PodsToDrain extends Drain {
  /** The record once this drain has begun. */
  record: DrainRecord;
  /** The GPU pods that must go, but that the drain's selector spares. */
  unselected: StoredPod[];
}

/**
 * The drain that applies now. As with kubectl, it removes the pods that were there when it began, and of later ones
 * only those with a GPU. Undefined if the node need not be emptied.
 */
export function podsToDrain(
  { drains, gpuPods }: Pick<Plan, 'drains' | 'gpuPods'>,
  known: DrainRecord = {},
): PodsToDrain | undefined {
  const [first, second] = drains;
  if (!first) return undefined;
  const fallback = (second && (known.fallback || !!whyProtected(first.pods, first))) || undefined;
  const drain = (fallback && second) || first;
  const initialPods = (fallback === known.fallback && known.initialPods) || drain.pods.map(idOf);
  const selected = drain.pods.filter((pod) => initialPods.includes(idOf(pod)) || gpuPods.includes(pod));
  const unselected = gpuPods.filter((pod) => !belongsToNode(pod) && !selected.includes(pod));
  return { ...drain, pods: [...selected, ...unselected], unselected, record: { ...known, fallback, initialPods } };
}

/** The pods that are not on their way out, and that an eviction would keep off the node. */
export const staying = (pods: StoredPod[]): StoredPod[] =>
  pods.filter((pod) => !pod.terminating && !belongsToNode(pod));

/** The pods of the first drain whose eviction interrupts GPU work: those with a GPU, and those in a gang. */
export const workPods = ({ drains, gpuPods }: Pick<Plan, 'drains' | 'gpuPods'>): StoredPod[] =>
  drains[0]?.pods.filter((pod) => pod.gang || gpuPods.includes(pod)) ?? [];

/** One late arrival may have raced with the cordon. A second shows that the cordon does not keep them off. */
const MAX_ARRIVALS = 1;

/** Records the GPU pods on the node, and returns a blocker if new ones keep arriving. */
export function trackArrivals(known: DrainRecord, all: StoredPod[]): { record: DrainRecord; blocker?: Blocker } {
  const gpuPods = all.filter((pod) => !belongsToNode(pod));
  const newcomers = gpuPods.filter((pod) => !known.gpuPods?.includes(idOf(pod)));
  const arrivals = known.gpuPods ? (known.arrivals ?? 0) + Math.sign(newcomers.length) : 0;
  const record = { ...known, gpuPods: [...(known.gpuPods ?? []), ...newcomers.map(idOf)], arrivals };
  if (arrivals <= MAX_ARRIVALS || gpuPods.length === 0) return { record };
  const pods = (newcomers.length > 0 ? newcomers : gpuPods).map(keyOf);
  // The record stays as it was, so that a pod which keeps returning cannot make it grow.
  return { record: known, blocker: { code: 'pods-returning', pods } };
}
