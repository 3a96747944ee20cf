// A job that runs on a cordoned node loses nothing, so its GPUs are counted apart from the idle ones.
import type { GpusInUse } from '../../model/lost-time.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { formatDuration, formatTime, type Instant, seconds } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';
import { countGpus } from '../kube/gpu-pods.ts';
import { belongsToNode, isLeaving } from '../kube/pods.ts';

/** A node that is drained at once is not worth an entry. */
const SHORTEST_PERIOD = seconds(2);

/** Undefined unless an operation has the node, and pods use some of its GPUs. */
export function gpusInUse(
  row: NodeRow,
  state: NodeState,
  names: AcceleratorNames,
  now: Instant,
): GpusInUse | undefined {
  if (!row.operation || state.node.notReady) return undefined;
  const gpus = state.pods
    .filter((pod) => !isLeaving(pod) && !belongsToNode(pod))
    .reduce((sum, pod) => sum + countGpus(pod, state.claims, names), 0);
  if (gpus === 0) return undefined;
  return gpus === row.inUse?.gpus ? row.inUse : { gpus, since: now };
}

/** The notice for the stored period of use, if that period has ended. */
export function usageNotices(stored: NodeRow | undefined, next: GpusInUse | undefined, now: Instant): Notice[] {
  if (!stored?.inUse || stored.inUse === next || now - stored.inUse.since < SHORTEST_PERIOD) return [];
  const { gpus, since } = stored.inUse;
  const message = `pods used ${gpus} of its GPUs for ${formatDuration(now - since)} while Drover had it`;
  const detail = { node: stored.name, gpus, since: formatTime(since) };
  return [{ type: 'GpusUsed', object: `node/${stored.name}`, message, detail }];
}
