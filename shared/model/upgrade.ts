import type { Key } from './kinds.ts';
import type { NodeOperation, Slots } from './operation.ts';
import type { Instant } from './time.ts';
import type { NodeWork } from './work.ts';

/** The values of a node's state label, which are NVIDIA's. */
export const UPGRADE_STATES = [
  'upgrade-required',
  'cordon-required',
  'wait-for-jobs-required',
  'pod-deletion-required',
  'drain-required',
  'pod-restart-required',
  'validation-required',
  'uncordon-required',
  'upgrade-done',
  'upgrade-failed',
] as const;

export type UpgradeState = (typeof UPGRADE_STATES)[number];

/** Followed by a rollout's name, this is its state label. */
export const STATE_LABEL = 'upgrade.drover/';

export const NVIDIA_KEYS = {
  state: 'nvidia.com/gpu-driver-upgrade-state',
  enabled: 'nvidia.com/gpu-driver-upgrade-enabled',
  skip: 'nvidia.com/gpu-driver-upgrade.skip',
  drainSkip: 'nvidia.com/gpu-driver-upgrade-drain.skip',
  requested: 'nvidia.com/gpu-driver-upgrade-requested',
  safeLoad: 'nvidia.com/gpu-driver-upgrade.driver-wait-for-safe-load',
} as const;

/** Where one node stands in one rollout. It has no state until it has had a driver pod to judge. */
export interface NodeUpgrade extends NodeOperation<UpgradeState> {
  daemonSet?: Key;
  /** The revision that the node was last judged against. */
  revision?: string;
  /** No driver pod is bound to it, so unless it holds a slot it is not counted. */
  absent?: boolean;
  /** Since when the node, its driver pod and its validators have all been ready. */
  readySince?: Instant;
  /** Set while it holds no slot and its driver or a validator is not ready. `broken` if that will not pass by itself. */
  unready?: { since: Instant; reason: string; broken?: boolean };
  /** It waits for a driver that is not out of date to turn ready, which emptying it would not help. */
  awaitsDriver?: boolean;
  /** Whether its driver is being replaced or is still coming up. Kept only while it holds a slot. */
  restarting?: boolean;
  /** This upgrade has got as far as the driver's restart, so no repair takes it over unasked. */
  restarted?: boolean;
  /** It has GPU pods. Kept only while it waits. */
  busy?: boolean;
  work?: NodeWork;
  /** When it began to wait for its pods in this upgrade. */
  waitingSince?: Instant;
  /** It waits for something that has no deadline, such as a Job's end. */
  stalled?: boolean;
  /** `waitForCompletion.timeoutSeconds` has passed, so no Job is waited for any more. */
  waitedOut?: boolean;
  /** The gangs whose eviction nothing on this node stands in the way of. */
  cleared?: string[];
  /** Its drain has had to wait, and goes on afterwards. */
  draining?: boolean;
  /** Remembers the requested annotation, which is removed. */
  requested?: boolean;
  /** The UID of a driver pod that is current but broken, and is to be replaced. */
  replacePod?: string;
  /** The revision for which a crash loop has had its one turn. */
  crashLoopRevision?: string;
  /** This upgrade has drained the node, so DaemonSet pods that hold GPUs no longer stop it. */
  drained?: boolean;
  /** Set by `drover retry`. */
  retry?: boolean;
  /** What its rollout was called earlier in this upgrade. The cordon's annotation may still say so. */
  formerNames?: string[];
  /** Its rollout is switched off, and only its cordon is left to see to. */
  off?: boolean;
}

/** Whether the node holds a slot. A failed node does. */
export function isInProgress(upgrade: NodeUpgrade | undefined): boolean {
  return !!upgrade?.state && upgrade.state !== 'upgrade-required' && upgrade.state !== 'upgrade-done';
}

/** Whether nothing has yet been asked to leave a node that is out of date. */
export const isYetToEvict = ({ state }: NodeUpgrade): boolean =>
  state === 'upgrade-required' || state === 'cordon-required' || state === 'wait-for-jobs-required';

export const isEvicting = ({ state }: NodeUpgrade): boolean =>
  state === 'pod-deletion-required' || state === 'drain-required';

export interface RolloutStatus {
  /**
   * - `blocked`: something in the set-up must change before any node can start.
   * - `halted`: nothing moves until a failed node is seen to.
   * - `observing`: nodes are out of date, and the mode is observe.
   */
  phase: 'off' | 'up-to-date' | 'in-progress' | 'paused' | 'blocked' | 'halted' | 'observing';
  /** The revision that each of its DaemonSets should run. */
  revisions: Record<Key, string>;
  total: number;
  done: number;
  /** Failed nodes included. */
  inProgress: number;
  failed: number;
  pending: number;
  /** Those of the pending nodes whose driver or validator is not ready. */
  unready?: number;
  available: number;
  /** What keeps the next node from starting. */
  limit?: string;
  /** When that may change by itself: the end of a soak, or the opening of a window. */
  recheckAt?: Instant;
  /** In observe mode, the nodes that would start now. */
  wouldAdmit?: string[];
  /** The first of the Jobs that evictions would fail for good, and that are waited for. */
  protectedJobs?: { workload: string; reason: string }[];
  /** The first of the Jobs that Drover has no right to read, and so waits for. */
  uncheckedJobs?: string[];
}

export interface Canary {
  /** The revisions that it vouches for. */
  target: string;
  /** By UID. */
  nodes: string[];
  passed?: boolean;
}

/** One rollout's item: its budget, and what the last recount found. */
export interface RolloutRecord {
  name: string;
  slots: Slots;
  canary?: Canary;
  status?: RolloutStatus;
  /** The rollout has left `up-to-date` only because drivers are starting, as on new nodes, and that was no news. */
  quiet?: boolean;
  /** The gangs on nodes with a slot that do not go whole. */
  inParts?: string[];
  /** An idle node that must start before any gang is evicted, which could land on it. */
  gangsAwait?: string;
  /** How many nodes were done when the first started on the present revisions, and when the last was. */
  pace?: { target: string; since: Instant; doneBefore: number; lastDoneAt?: Instant };
}
