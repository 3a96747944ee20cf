// What is kept, while it lasts, to tell how long GPUs did no work. The history gets each spell when it ends.
import type { Instant } from './time.ts';

/** Why GPUs were taken from their work. A `request` is a person's `drover repair`. */
export type LossCause = 'fault' | 'rollout' | 'request';

/** The code under which a person's request is repaired. */
export const REQUESTED = 'Requested';

export const causeOfRepair = (codes: readonly string[] = []): LossCause =>
  codes.length > 0 && codes.every((code) => code === REQUESTED) ? 'request' : 'fault';

/** The GPUs that pods still use on a node that an operation has. */
export interface GpusInUse {
  gpus: number;
  since: Instant;
}

/** A gang that Drover took a pod from, until it is whole again. */
export interface ShortGang {
  /** `kind/namespace/name` */
  gang: string;
  selector?: string;
  since: Instant;
  cause: LossCause;
  /** Of the whole gang. */
  gpus: number;
  /** The UIDs of the members that it had. */
  members: string[];
  /** The UIDs of those of them that were evicted. */
  evicted: string[];
  /** The GPUs that its evicted pods have left, by node. */
  vacated: Record<string, GpusInUse>;
  /** Set while it has no pod at all. Its owner may be backing off, or may be gone. */
  emptySince?: Instant;
}
