// What admission must know of a node's pods: gangs, PodDisruptionBudgets (PDBs), and Jobs that evictions could fail.
import type { Blocker } from './blocker.ts';
import type { Instant } from './time.ts';

/** How many evictions a Job survives. */
export interface Retries {
  /** How many more of the Job's pods can be evicted. Absent if there is no limit. */
  left?: number;
  /** All pods can be evicted at once: that costs the JobSet one restart, and it has one left. */
  together?: boolean;
  /** The setting behind `left`, and how to change it. */
  limit?: string;
  /** A pod that exits 0 on SIGTERM counts as succeeded, and is not run again. */
  trustsExitZero?: boolean;
}

export interface JobOnNode {
  /** `job/namespace/name` */
  key: string;
  /** The workload that the Job is part of, such as its JobSet. Absent if the Job stands for itself. */
  workload?: string;
  /** How many of the Job's pods would stop. In a gang that is all of them, on any node. */
  pods: number;
  gang?: string;
  /** `forbidden` without the right to read it, and `missing` if the cluster or the dump has no such Job. */
  retries?: Retries | 'forbidden' | 'missing';
  /** When `retries` last changed. If a Job's nodes disagree, the latest value wins. */
  readAt?: Instant;
}

export interface GangOnNode {
  /** `kind/namespace/name` */
  key: string;
  /** How many of the gang's pods must leave. 0 if only its launcher runs here. */
  pods: number;
  /** The GPU count of the smallest pod that must leave. */
  gpus?: number;
}

/** The pods on a node that one PodDisruptionBudget covers, and that are in one gang or in none. */
export interface PdbOnNode {
  /** `namespace/name` */
  key: string;
  pods: number;
  gang?: string;
  /** How many pods the PDB lets go at once when all are healthy. */
  most?: number;
}

/** Kept up to date until the node's evictions begin. */
export interface NodeWork {
  idle?: boolean;
  /** Names the pods that may finish before the node is drained. */
  awaited?: string;
  /** The free GPUs of a node that is not idle. */
  room?: number;
  gangs?: GangOnNode[];
  jobs?: JobOnNode[];
  budgets?: PdbOnNode[];
}

/** One round: evicting a gang's pods together, for one source. */
export interface GangRecord {
  /** The round's nodes, each with its request's ticket. */
  nodes: Record<string, number>;
  blocker?: Blocker;
  /** The eviction time in the members' warnings. */
  evictAt?: Instant;
  /** The UIDs of the pods to evict, stored before the first goes. No other pod is touched in this round. */
  members?: string[];
  /** Each member's eviction has been tried once. A refused eviction is retried by the pod's own node. */
  asked?: boolean;
  /** No other step looks at the gang until then. */
  busyUntil: Instant;
}

/** On nodes that wait for a rollout with `steer`. Under this prefix Cluster Autoscaler leaves it out of its templates. */
export const STEER_TAINT = {
  key: 'status-taint.cluster-autoscaler.kubernetes.io/drover-outdated',
  effect: 'PreferNoSchedule',
};
