// What is stored of rollouts.
import type { BlockerCode } from './blocker.ts';
import type { Key } from './kinds.ts';
import type { BudgetRecord } from './request.ts';
import type { Instant } from './time.ts';

export const NVIDIA_KEYS = {
  state: 'nvidia.com/gpu-driver-upgrade-state',
  enabled: 'nvidia.com/gpu-driver-upgrade-enabled',
  skip: 'nvidia.com/gpu-driver-upgrade.skip',
  drainSkip: 'nvidia.com/gpu-driver-upgrade-drain.skip',
  requested: 'nvidia.com/gpu-driver-upgrade-requested',
  safeLoad: 'nvidia.com/gpu-driver-upgrade.driver-wait-for-safe-load',
} as const;

/** Followed by a rollout's name, this holds the last word of `once` for which the node is up to date. */
export const ONCE_ANNOTATION = 'once.drover/';

/** How one node compares with one rollout's DaemonSet, or with its target. */
export interface UpgradeStatus {
  /** Absent until the node has had a driver pod to judge. */
  upToDate?: boolean;
  /** When `upToDate` last changed. */
  since: Instant;
  reason: string;
  daemonSet?: Key;
  /** The revision or target that the node was last judged against. */
  revision?: string;
  /** The node has no driver pod or no NodeClaim to judge, so unless it holds a slot it is not counted. */
  absent?: boolean;
  /** Since when the node, its driver pod and its validators have all been ready. */
  readySince?: Instant;
  /** Set while it holds no slot and its driver or a validator is not ready. `broken` if that will not pass by itself. */
  unready?: { since: Instant; reason: string; broken?: boolean };
  /** Remembers the requested annotation, which is removed. */
  requested?: boolean;
  /** The UID of a driver pod that is current but broken, and is to be replaced. */
  replacePod?: string;
  /** The revision for which a crash loop has had its one turn. */
  crashLoopRevision?: string;
  /** `label=value`, if the rollout has `groupBy`. */
  group?: string;
  /** Set in a rollout of nodes. A successor is a node of the same pool that is first seen later. */
  machine?: { pool: string; firstSeenAt: Instant };
  /** In a rollout of nodes, the last target that its operation has reached, and the last that a person let it off. */
  doneFor?: string;
  releasedFor?: string;
  /** The rollout is switched off, and only its cordon is left to lift. */
  off?: boolean;
}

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
  blocker?: BlockerCode;
  /** When that may change by itself: the end of a soak, or the opening of a window. */
  recheckAt?: Instant;
  /** Set while jobs may finish, until the last of those waits ends. */
  patientUntil?: string;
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
export interface RolloutRecord extends BudgetRecord {
  name: string;
  canary?: Canary;
  /** For each new node that has filled a place, the replaced node. Both by UID. */
  successors?: Record<string, string>;
  status?: RolloutStatus;
  /** The rollout has left `up-to-date` only because drivers are starting, as on new nodes, and that was no news. */
  quiet?: boolean;
  /** Since when nothing has moved, although the rollout is not waiting as planned. */
  stall?: { since: Instant; reported?: boolean };
  /** How many nodes were done when the first started on the present revisions, and when the last was. */
  pace?: { target: string; since: Instant; doneBefore: number; lastDoneAt?: Instant };
}
