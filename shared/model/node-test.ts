// What is stored and read of the tests that a node must pass.
import type { Instant } from './time.ts';

/** On a test's pod, with the name of its template. */
export const TEST_LABEL = 'drover/test';

/** The code of the fault that a failed test is in a repair. */
export const TEST_FAILED = 'TestFailed';

export interface TestResult {
  podTemplate: string;
  /** `not-run` says nothing about the node. */
  verdict: 'passed' | 'failed' | 'not-run';
  exitCode?: number;
  /** Why, and the end of the pod's termination message. */
  detail: string;
  at: Instant;
}

/** A node's way through the policy's tests, on one boot. */
export interface TestProgress {
  /** How many have passed. */
  passed: number;
  /** How often the next one could not run. */
  tries: number;
  /** The try that is under way. `error` is why its pod could not be created. */
  run?: { since: Instant; seen?: boolean; error?: string };
  last?: TestResult;
}

/** A pod that Drover has made on a node. */
export interface PodOutcome {
  phase: string;
  /** When its first container began to run. */
  runningSince?: Instant;
  /** Set if a container has run, and has ended with an error of its own. */
  exitCode?: number;
  /** What keeps it from starting, where that is an error. */
  trouble?: string;
  /** What its containers or the kubelet said last. */
  message: string;
}
