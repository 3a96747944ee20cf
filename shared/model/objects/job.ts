// What says whether a workload survives an eviction. These kinds are read when needed, and never watched.

import * as z from 'zod';
import { sum } from '../collections.ts';
import { block, controllerOf, hasCondition, integer, listOf, metadata, type Output, optional, text } from './fields.ts';
import { labelSelector } from './pod-spec.ts';

const podFailureRule = z.object({
  action: z.string(),
  onExitCodes: optional(z.object({ operator: z.string(), values: listOf(integer) })),
  onPodConditions: listOf(z.object({ type: z.string(), status: optional(text) })),
});

const jobSpec = block({
  selector: labelSelector,
  backoffLimit: optional(integer),
  backoffLimitPerIndex: optional(integer),
  podFailurePolicy: optional(z.object({ rules: listOf(podFailureRule) })),
  podReplacementPolicy: optional(z.string()),
});

const jobStatus = block({
  active: optional(integer),
  terminating: optional(integer),
  failed: optional(integer),
  uncountedTerminatedPods: block({ failed: listOf(text) }),
  conditions: listOf(z.object({ type: z.string(), status: text })),
});

export const job = z
  .object({
    metadata,
    spec: jobSpec,
    status: jobStatus,
  })
  .transform(({ metadata, spec, status }) => ({
    name: metadata.name,
    uid: metadata.uid,
    namespace: metadata.namespace,
    controller: controllerOf(metadata),
    replicatedJob: metadata.labels['jobset.sigs.k8s.io/replicatedjob-name'],
    matchLabels: spec.selector?.matchLabels ?? {},
    backoffLimit: spec.backoffLimit ?? (spec.backoffLimitPerIndex === undefined ? 6 : 2 ** 31 - 1),
    backoffLimitPerIndex: spec.backoffLimitPerIndex,
    rules: spec.podFailurePolicy?.rules ?? [],
    /** A pod that is terminating counts only once it has stopped, and by how it stopped. */
    awaitsExit: !!spec.podFailurePolicy || spec.podReplacementPolicy === 'Failed',
    /** Absent if its status does not say. */
    pods: status.active === undefined ? undefined : status.active + (status.terminating ?? 0),
    failed: status.failed ?? 0,
    /** The UIDs of pods that have failed, and are about to be added to `failed`. */
    uncounted: status.uncountedTerminatedPods.failed,
    ended: ['Complete', 'Failed', 'FailureTarget'].some((type) => hasCondition(status.conditions, type)),
  }));

const jobSetRule = z.object({
  action: z.string(),
  onJobFailureReasons: listOf(text),
  onJobFailureMessagePatterns: listOf(text),
  targetReplicatedJobs: listOf(text),
});

const jobSetSpec = block({
  failurePolicy: block({ maxRestarts: optional(integer), rules: listOf(jobSetRule) }),
  replicatedJobs: listOf(z.object({ name: optional(text), replicas: optional(integer) })),
});

const jobSetStatus = block({
  restarts: optional(integer),
  restartsCountTowardsMax: optional(integer),
  replicatedJobsStatus: listOf(z.object({ jobRestartsCountTowardsMax: listOf(integer) })),
});

/** What counts against `maxRestarts`: the restarts of the whole JobSet, and those of single Jobs. */
function restartsUsed(status: z.output<typeof jobSetStatus>, hasRules: boolean): number {
  // The count is left out while it is 0, and so it is by releases that have no rules.
  const ofSet = status.restartsCountTowardsMax ?? (hasRules ? 0 : (status.restarts ?? 0));
  const ofJobs = status.replicatedJobsStatus.flatMap((each) => each.jobRestartsCountTowardsMax);
  return ofSet + sum(ofJobs);
}

export const jobSet = z
  .object({ metadata, spec: jobSetSpec, status: jobSetStatus })
  .transform(({ metadata, spec: { failurePolicy, replicatedJobs }, status }) => ({
    name: metadata.name,
    uid: metadata.uid,
    namespace: metadata.namespace,
    maxRestarts: failurePolicy.maxRestarts ?? 0,
    rules: failurePolicy.rules,
    replicatedJobs,
    restarts: restartsUsed(status, failurePolicy.rules.length > 0),
  }));

const amount = optional(z.union([integer, z.string()]));
const budgetSpec = block({
  selector: labelSelector,
  minAvailable: amount,
  maxUnavailable: amount,
});

const budgetStatus = block({
  observedGeneration: optional(integer),
  disruptionsAllowed: optional(integer),
  expectedPods: optional(integer),
  currentHealthy: optional(integer),
  desiredHealthy: optional(integer),
});

export const podDisruptionBudget = z
  .object({ metadata, spec: budgetSpec, status: budgetStatus })
  .transform(({ metadata, spec, status }) => {
    const { observedGeneration = 0, disruptionsAllowed = 0, expectedPods = 0, currentHealthy = 0 } = status;
    const { desiredHealthy } = status;
    const counted = desiredHealthy !== undefined && observedGeneration >= (metadata.generation ?? 0);
    return {
      name: metadata.name,
      namespace: metadata.namespace,
      selector: spec.selector,
      /** How many pods may go now. */
      allowed: counted ? disruptionsAllowed : 0,
      /** How many may go when all are healthy. Absent until Kubernetes has counted them. */
      most: counted ? Math.max(0, Math.max(expectedPods, currentHealthy) - desiredHealthy) : undefined,
    };
  });

export interface Job extends Output<typeof job> {}
export interface JobSet extends Output<typeof jobSet> {}
export interface DisruptionBudget extends Output<typeof podDisruptionBudget> {}
