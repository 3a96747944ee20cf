// What a source of requests plugs into the lifecycle.

import type { Blocker } from '../../model/blocker.ts';
import type { Fault, Inventory } from '../../model/fault.ts';
import type { TestPolicy } from '../../model/machine-policy.ts';
import type { PodOutcome } from '../../model/node-test.ts';
import type { Node } from '../../model/objects/node.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { MachineProgress, Operation } from '../../model/operation.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import type { StoredRequest } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { seconds } from '../../model/time.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import type { Workloads } from '../workloads/workloads.ts';
import type { DrainSettings, Protections, Step } from './step.ts';

/** What is done to an empty node, and what shows it done. */
export interface Action {
  name: string;
  /** Why this action and not another, for the history. */
  why?: string;
  /** Set once the node shows that it is done, whoever did it. This is asked in every phase. */
  done?: { reason: string; machine?: MachineProgress };
  /** The action cannot be cancelled any more, even if its cause has gone or new pods have arrived. */
  begun?: boolean;
  /** What the action does or waits for next. */
  step: Step;
}

/** Says what keeps the node out of service, if anything. `relapse` restarts the operation, and `failed` holds the node. */
export type Check = (
  operation: Operation,
) =>
  | { verdict: 'pending' | 'relapse'; reason: string; pollMs?: number }
  | { verdict: 'failed'; reason: string; blocker: Blocker }
  | undefined;

/** A validator that is not a DaemonSet's pod raises no events. */
export const VALIDATOR_POLL = seconds(30);

/** A check's answer: pending for this reason, or passed if there is no reason. */
export const pending = (reason: string | undefined): ReturnType<Check> =>
  reason ? { verdict: 'pending', reason } : undefined;

/** What the checks of a rebooted or repaired machine see. */
export interface MachineFacts {
  state: NodeState;
  inventory?: Inventory;
  accelerators: AcceleratorNames;
  /** The signals that count against the machine, confirmed or not. */
  faults: Fault[];
  /** Why the policy's validators are not ready, if they are not. */
  validators?: string;
  now: Instant;
}

/** Says what the machine has yet to show, if anything. */
export type MachineCheck = (facts: MachineFacts, operation: Operation) => string | undefined;

export interface Drain extends DrainSettings {
  pods: StoredPod[];
}

/** How a request is served. */
export interface Plan extends Protections {
  /** The first drain is tried first, and the second if that fails. With none, the node need not be emptied. */
  drains: Drain[];
  /** The pods that must be gone before the action, even if they arrived during the drain. */
  gpuPods: StoredPod[];
  /** Names the pods that cannot stop. They are not waited for, and while they remain the node is not called drained. */
  stuck?: string;
  /** Whether the pod is known to hold the GPU that is at fault. */
  holdsFaultyGpu?(pod: StoredPod): boolean;
  /** The pods that may finish first, until the request's `patientUntil` or its deadline. */
  awaited: StoredPod[];
  /** The group of nodes with which this one is drained and returns. */
  group?: string;
  /** The policy's `waitForCompletion`. A timeout of 0 is no limit. */
  waitForCompletion?: { pods: StoredPod[]; timeoutSeconds: number };
  /** Set when nothing calls for the action any more. */
  satisfied?: string;
  /** While this is set, nothing more is evicted or done to the node. */
  stop?: Blocker;
  /** The state that the action should reach. A held node starts again when this changes. */
  target?: string;
  action(operation: Operation | undefined): Action;
  checks: Check[];
  /** They run once the checks pass, and before the soak. */
  tests: TestPolicy[];
  checkTimeoutSeconds: number;
  /** How often to run the checks where no event would tell of a change. */
  checkPollMs?: number;
  soakSeconds: number;
}

/** Why a node must be emptied, as its source sees it now. */
export interface Request
  extends Pick<StoredRequest, 'source' | 'urgency' | 'faults' | 'blocker' | 'begun' | 'patientUntil'> {
  /** Follows the node's name in a sentence, as in `for the rollout gpu-driver`. */
  purpose: string;
  /** Set when the request's operation must end, whatever phase it is in. */
  withdrawn?: string;
  /** A blocker in place of a plan means that the policy no longer covers the request. */
  plan: Plan | Blocker;
  /** New pods should prefer other nodes while this one waits for a slot. */
  steers?: boolean;
}

/** The part of a rollout's request that depends on whether it changes a driver or the node. */
export interface Upgrade extends Pick<Request, 'blocker' | 'withdrawn'> {
  plan: Omit<Plan, keyof Protections | 'awaited'>;
}

/** What a node's requests are made from, beside its row. */
export interface NodeInputs {
  state: NodeState;
  view: RolloutsView;
  now: Instant;
}

export const planOf = ({ plan }: Request): Plan | undefined => ('code' in plan ? undefined : plan);

/** All that a phase's rule sees. */
export interface PhaseContext {
  request: StoredRequest;
  plan: Plan;
  node: Node;
  /** The node is cordoned by Drover. */
  ownCordon: boolean;
  workloads?: Workloads;
  testPod?: PodOutcome;
  now: Instant;
}
