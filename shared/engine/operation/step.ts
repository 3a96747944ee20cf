// What a phase's rule, an action or a check can answer.

import { type Blocker, describeBlocker } from '../../model/blocker.ts';
import type { ObjectRef } from '../../model/kinds.ts';
import type { MachinePolicy } from '../../model/machine-policy.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { ActivePhase, Operation, Outcome } from '../../model/operation.ts';
import type { Attempt } from '../../model/repair.ts';
import type { Instant } from '../../model/time.ts';

export interface DrainPolicy {
  force: boolean;
  deleteEmptyDir: boolean;
  timeoutSeconds: number;
}

/** A part of the policy that pods are evicted under. */
export interface DrainSettings {
  policy: DrainPolicy;
  /** The key of `policy` in the policy file, for messages. */
  key: string;
}

/** What the evictions of a request must respect. */
export interface Protections {
  protectJobs: boolean;
  /** Whether a gang's pods go together. */
  gangs: boolean;
  noticeSeconds: number;
  maxHoldSeconds: number;
}

/** A call that a controller makes once the decision is stored. */
export type Effect =
  /** Through the Eviction API. */
  | { kind: 'evict'; pods: StoredPod[] }
  /** All the members of each gang, wherever they run, if the whole gang is ready for that. `pods` has one of each. */
  | { kind: 'evict-gangs'; pods: StoredPod[]; protections: Protections; drains: DrainSettings[] }
  /** An Event for each pod, and with `notice` an annotation. */
  | { kind: 'warn'; pods: StoredPod[]; at: Instant; notice?: true }
  | { kind: 'withdraw-warning'; pods: StoredPod[] }
  | { kind: 'delete-pod'; pods: [StoredPod] }
  /** As in a merge patch, null removes. */
  | { kind: 'annotate-node'; annotations: Record<string, string | null> }
  | { kind: 'call-provider'; attempt: Attempt; provider: MachinePolicy['provider'] }
  | { kind: 'create-test-pod'; pod: ObjectRef; podTemplate: string }
  /** One that Drover has made: a remediation object or a pod. */
  | { kind: 'delete-object'; object: ObjectRef };

/** Changes to what the operation remembers. */
export type Changes = Partial<Pick<Operation, 'drain' | 'machine' | 'phase' | 'since' | 'test' | 'testPod'>>;

export interface Wait {
  kind: 'wait';
  reason: string;
  blocker?: Blocker;
  /** When to look again at the latest. */
  until?: Instant;
  /** The node is held if the phase has lasted this long, counted from `from` if that is later. 0 is no limit. */
  timeout?: { seconds: number; from?: Instant };
  /** How soon to look again, where no event would tell of a change. */
  pollMs?: number;
  effect?: Effect;
  set?: Changes;
}

export type Step =
  | Wait
  | { kind: 'advance'; to: ActivePhase; reason: string; set?: Changes }
  /** `resume` is the present phase unless it is given. */
  | { kind: 'hold'; blocker: Blocker; resume?: ActivePhase; set?: Changes }
  | { kind: 'release'; outcome: Outcome; reason: string; set?: Changes };

export function wait(cause: string | Blocker, more?: Omit<Wait, 'kind' | 'reason' | 'blocker'>): Wait {
  return typeof cause === 'string'
    ? { kind: 'wait', reason: cause, ...more }
    : { kind: 'wait', reason: describeBlocker(cause), blocker: cause, ...more };
}

export function advance(to: 'cordoning' | 'waiting' | 'draining' | 'checking', reason: string, set?: Changes): Step {
  return { kind: 'advance', to: { kind: to }, reason, set };
}

export const hold = (blocker: Blocker, set?: Changes): Step => ({ kind: 'hold', blocker, set });

export const release = (outcome: Outcome, reason: string, set?: Changes): Step => ({
  kind: 'release',
  outcome,
  reason,
  set,
});
