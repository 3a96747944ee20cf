// What runs on a node, as admission must weigh it: gangs, disruption budgets, and Jobs that evictions could fail.
import type { Blocker } from './blocker.ts';
import type { Instant } from './time.ts';

/** What a Job can bear. */
export interface Retries {
  /** How many more of its pods can be evicted. Absent if any number can. */
  left?: number;
  /** Any number can go at one stroke, as that costs its JobSet one restart, which it has. */
  together?: boolean;
  /** The setting that limits it, and what to change. */
  limit?: string;
  /** A pod that exits 0 on SIGTERM counts as succeeded, and is not run again. */
  trustsExitZero?: boolean;
}

export interface JobOnNode {
  /** `job/namespace/name` */
  key: string;
  /** The workload that the Job is part of, such as its JobSet. Absent if the Job stands for itself. */
  workload?: string;
  /** How many of its pods would stop. For a gang's Job that is all of them, wherever they run. */
  pods: number;
  gang?: string;
  /** `forbidden` without the right to read it, and `missing` if the cluster or the dump has no such Job. */
  retries?: Retries | 'forbidden' | 'missing';
  /** When `retries` was first seen to be so. Of the nodes of one Job, the latest counts. */
  readAt?: Instant;
}

export interface GangOnNode {
  /** `kind/namespace/name` */
  key: string;
  /** How many of its pods must leave. None does if it has only a launcher here. */
  pods: number;
  /** The fewest GPUs that one of those holds. */
  gpus?: number;
}

/** The pods on a node that one PodDisruptionBudget covers, and that are in one gang or in none. */
export interface BudgetOnNode {
  /** `namespace/name` */
  key: string;
  pods: number;
  gang?: string;
  /** The most pods that it ever lets go at once. */
  most?: number;
}

/** Kept up to date until the node's evictions begin. */
export interface NodeWork {
  idle?: boolean;
  /** The free GPUs of a node that is not idle. */
  room?: number;
  gangs?: GangOnNode[];
  jobs?: JobOnNode[];
  budgets?: BudgetOnNode[];
}

/** One round of evicting one gang for one source. */
export interface GangRecord {
  /** The nodes that it is for, each with its request's ticket. */
  nodes: Record<string, number>;
  blocker?: Blocker;
  /** The time that the members have been told. */
  evictAt?: Instant;
  /** The UIDs of the pods to evict, stored before the first goes. No other pod is touched in this round. */
  members?: string[];
  /** Each has been asked for once. Any that was refused is left to its node. */
  asked?: boolean;
  /** No other step looks at the gang until then. */
  busyUntil: Instant;
}

/** On nodes that wait for a rollout with `steer`. Under this prefix Cluster Autoscaler leaves it out of its templates. */
export const STEER_TAINT = {
  key: 'status-taint.cluster-autoscaler.kubernetes.io/drover-outdated',
  effect: 'PreferNoSchedule',
};
