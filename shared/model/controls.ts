import { entryOf } from './collections.ts';
import type { Leadership } from './leadership.ts';
import type { Policy } from './policy.ts';
import { formatTime, type Instant } from './time.ts';

/** Who threw a switch, and why. */
export interface Signature {
  by: string;
  reason?: string;
  at: Instant;
}

export interface Pauses {
  /** Stops every action. */
  all?: Signature;
  rollouts: Record<string, Signature>;
}

/** `node` was one more than `limit`. */
export interface Trip {
  at: Instant;
  node: string;
  limit: number;
}

export interface Breaker {
  /** When each node, by UID, was counted. */
  nodes: Record<string, Instant>;
  tripped?: Trip;
  lastReset?: Signature;
}

/** The file that a `drover run` takes its policy from. */
export interface PolicyFile {
  path: string;
  /** Why the stored policy is not what the file says now. */
  refused?: { error: string; at: Instant };
}

/** The `change` in the detail of a `ControlChanged`, for those that decide whether Drover acts. They go to chat. */
export const SWITCHES = ['paused', 'resumed', 'mode', 'policy-refused'] as const;

/** What the operator has set. Every action is checked against it. */
export interface Controls {
  policy: Policy;
  pauses: Pauses;
  breaker: Breaker;
  /** By rollout: the word of its `once`, and when that was set. */
  onceWords?: Record<string, { word: string; at: Instant }>;
  /** Kept by `watch`. */
  leadership?: Leadership;
  /** New each time that `watch` has stored a DaemonSet, or an object of another kind in the catalog. */
  catalogVersion?: string;
  /** Kept by `drover run`. */
  policyFile?: PolicyFile;
}

/** The pause of one rollout, or with no name the pause of everything. */
export function pauseOf(pauses: Pauses, rollout?: string): Signature | undefined {
  return rollout === undefined ? pauses.all : entryOf(pauses.rollouts, rollout);
}

export function describeSignature({ by, reason, at }: Signature): string {
  return `by ${by} at ${formatTime(at)}${reason ? `: ${reason}` : ''}`;
}

export const publicSignature = (signature?: Signature) => signature && { ...signature, at: formatTime(signature.at) };
