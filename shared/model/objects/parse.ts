import * as z from 'zod';
import type { Kind, WorkloadKind } from '../kinds.ts';
import { resourceClaim } from './claim.ts';
import { controllerRevision, daemonSet } from './daemonset.ts';
import { deviceTaintRule, resourceSlice } from './devices.ts';
import type { Output } from './fields.ts';
import { job, jobSet, podDisruptionBudget } from './job.ts';
import { nodeClaim, nodePool } from './karpenter.ts';
import { node } from './node.ts';
import { clusterPolicy, nvidiaDriver } from './nvidia.ts';
import { pod, type StoredPod } from './pod.ts';

const SCHEMAS = {
  Pod: pod,
  ResourceClaim: resourceClaim,
  ResourceSlice: resourceSlice,
  DeviceTaintRule: deviceTaintRule,
  Node: node,
  DaemonSet: daemonSet,
  ControllerRevision: controllerRevision,
  NodePool: nodePool,
  NodeClaim: nodeClaim,
  ClusterPolicy: clusterPolicy,
  NVIDIADriver: nvidiaDriver,
  Job: job,
  JobSet: jobSet,
  PodDisruptionBudget: podDisruptionBudget,
} satisfies Record<Kind | WorkloadKind, z.ZodType>;

type Parsed = keyof typeof SCHEMAS;

/** An object of a kind, trimmed to the fields that the engine reads. */
type Trimmed<K extends Parsed> = TrimmedKinds[K];
type TrimmedKinds = { [K in Parsed]: Output<(typeof SCHEMAS)[K]> };

/** Only a dump or a listing has these. */
type Workloads = { [K in WorkloadKind]?: Trimmed<K>[] };

/** A whole cluster at one moment. */
export type Snapshot = { [K in Kind]: Trimmed<K>[] } & Workloads;

/** An object as the table has it. */
export type Stored<K extends Kind> = StoredKinds[K];
type StoredKinds = { [K in Kind]: K extends 'Pod' ? StoredPod : Trimmed<K> };

export type SnapshotOf<Kinds extends Kind> = { [K in Kinds]: Stored<K>[] } & Workloads;
export type StoredSnapshot = SnapshotOf<Kind>;

/** An object does not have the shape of its kind. */
export class InvalidObjectError extends Error {
  override name = 'InvalidObjectError';

  constructor(
    readonly path: PropertyKey[],
    problem: string,
  ) {
    super(`${formatPath(path)}: ${problem}`);
  }
}

/** `spec.devices[0].name` */
export function formatPath(path: readonly PropertyKey[]): string {
  return path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`))
    .join('')
    .replace(/^\./, '');
}

/** Several times faster, and made on first use, as most invocations trim nothing. */
const compiled: Partial<Record<Parsed, z.ZodType>> = {};

/** A frozen object, as a simulated cluster stores them, is trimmed only once. */
const trimmed = new WeakMap<object, unknown>();

/**
 * Checks and trims an object of any served version. Unknown fields are dropped.
 * @throws InvalidObjectError
 */
export function trim<K extends Parsed>(kind: K, raw: unknown): Trimmed<K> {
  if (trimmed.has(raw as object)) return trimmed.get(raw as object) as Trimmed<K>;
  compiled[kind] ??= z.compile(SCHEMAS[kind]);
  const result = compiled[kind].safeParse(raw);
  if (result.success && Object.isFrozen(raw)) trimmed.set(raw as object, result.data);
  if (result.success) return result.data as Trimmed<K>;
  const [issue] = result.error.issues;
  throw new InvalidObjectError(issue?.path ?? [], issue?.message.replace(/^Invalid input: /, '') ?? 'invalid');
}
