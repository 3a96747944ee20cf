// The one lifecycle of a node that Drover takes out of service.

import type { Blocker } from './blocker.ts';
import type { Signature } from './controls.ts';
import type { Fault } from './fault.ts';
import { nameFault } from './fault.ts';
import type { Key, ObjectRef } from './kinds.ts';
import type { TestProgress } from './node-test.ts';
import type { Attempt } from './repair.ts';
import type { RequestSource } from './request.ts';
import type { Instant } from './time.ts';

/** Written with a cordon of Drover's: the source of the operation, and the time. */
export const CORDON_ANNOTATION = 'upgrade.drover/cordon';
/** Lists the annotations for autoscalers that Drover added, and may therefore remove. */
export const HOLDS_ANNOTATION = 'upgrade.drover/holds';

export type Outcome = 'done' | 'released' | 'cancelled' | 'postponed';

export type ActivePhase =
  | { kind: 'cordoning' | 'waiting' | 'draining' }
  | { kind: 'acting'; action: string }
  | { kind: 'checking'; passingSince?: Instant };

export type Phase =
  | ActivePhase
  /** The node goes on by itself once the phase `resume` can. */
  | { kind: 'held'; blocker: Blocker; resume: ActivePhase }
  | {
      kind: 'releasing';
      outcome: Outcome;
      /** A patch that writes the operation's label may still be in flight until then. */
      patchMayLandUntil?: Instant;
      /** The node stays cordoned until then, so that another request can use the same drain. */
      offeredUntil?: Instant;
    };

/** The stored progress of the drain. Pods are listed by UID. */
export interface DrainRecord {
  /** When the node began to wait for its pods. */
  waitingSince?: Instant;
  /** A binding deadline has come, so no Job is waited for any more. */
  overdue?: boolean;
  /** All the nodes of its group have been ready to drain. */
  gathered?: boolean;
  /** The gangs whose pods on this node are ready to be evicted. */
  readyGangs?: string[];
  /** The pods that have been warned of their eviction at `at`. With `notice`, they also have an annotation. */
  warned?: { at: Instant; pods: string[]; notice?: boolean };
  /** Evicting the GPU pods did not work, so the whole node is drained. */
  fallback?: boolean;
  /** The pods that were there when the drain began. */
  initialPods?: string[];
  /** The GPU pods that have been seen since then. */
  gpuPods?: string[];
  /** How often more GPU pods have been found. */
  arrivals?: number;
  /** The pods whose planned eviction is already in the history. */
  recorded?: string[];
  /** The pods whose finished eviction is in the history. Keeps two overlapping steps from both recording it. */
  evicted?: string[];
  /** How many pods were left to evict when a disruption budget last held them back. */
  heldBack?: number;
  /** The last refusal to evict a pod. */
  refusal?: { pod: Key; by: string };
}

/** The stored progress of a reboot or replacement. */
export interface MachineProgress {
  /** The boot that is being repaired, or checked. */
  bootID?: string;
  /** The node has rebooted since the operation began. */
  rebooted?: boolean;
  attempt?: Attempt;
  /** The object or pod that the provider made, until it is deleted. */
  remediation?: ObjectRef;
  /** The faults that were treated without a reboot, by `nameFault`. */
  treated?: string[];
}

/**
 * An instruction that the node's next step carries out. `give-way` is admission's, and `retry` and `release` are a
 * person's. `proceed` ends a wait for the node's group, for a successor, or for a person's work.
 */
export type Command =
  { kind: 'retry' | 'give-way' } | { kind: 'proceed'; reason?: string } | ({ kind: 'release' } & Signature);

export interface Operation {
  /** Whose request it serves, and whose slot it holds. */
  source: RequestSource;
  phase: Phase;
  startedAt: Instant;
  /** When the phase's timer began. Time spent frozen is added to it. */
  since: Instant;
  /** When the phase's timer runs out, if there is one. */
  deadline?: Instant;
  /** For people: why the node is in this phase, or what it waits for. */
  reason: string;
  blocker?: Blocker;
  /** When a pause or observe mode stopped the operation. */
  frozenAt?: Instant;
  /** The state that the action should reach, such as a driver's revision. */
  target?: string;
  /** What the target was when the action began. */
  actedFor?: string;
  /** The node has joined in place of a replaced one, and only goes through the checks. */
  isSuccessor?: boolean;
  /** For notices: the first of the workloads that have yet to leave the node, or that its drain has met. */
  workloads?: string[];
  drain: DrainRecord;
  machine: MachineProgress;
  test?: TestProgress;
  /** From before it is created until it is deleted. */
  testPod?: ObjectRef;
  command?: Command;
}

/** The phase that the operation is in, or was in when it was held. */
export const activePhase = ({ phase }: Operation) => (phase.kind === 'held' ? phase.resume : phase);

/** Whether no pod has been asked to leave yet. */
export const isBeforeDrain = ({ phase }: Operation): boolean => phase.kind === 'cordoning' || phase.kind === 'waiting';

/** Whether the node has been emptied, and its action has begun. */
export const isPastDrain = (operation: Operation): boolean =>
  ['acting', 'checking', 'releasing'].includes(activePhase(operation).kind);

/** Whether the provider has been asked to reboot or replace the machine, and that has yet to happen. */
export function isCallPending(operation: Operation | undefined): boolean {
  const { call, done } = operation?.machine.attempt ?? {};
  return !done && (call === 'made' || call === 'claimed');
}

/** Whether a repair's tests decide that the fault is over. Without a reboot, its monitor may go on showing it. */
export const isLeftToTests = (fault: Fault, { source, machine }: Operation): boolean =>
  source.kind === 'repair' && (fault.remedy === 'test' || !!machine.treated?.includes(nameFault(fault)));
