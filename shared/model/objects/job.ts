// What says whether a workload survives an eviction. These kinds are read when needed, and never watched.

import { z } from 'zod';
import { sum } from '../collections.ts';
import { controllerOf, integer, listOf, metadata, namespaceOf, optional, text, uidOf } from './fields.ts';
import { labelSelector } from './pod-spec.ts';

const podFailureRule = z.object({
  action: z.string(),
  onExitCodes: optional(z.object({ operator: z.string(), values: listOf(integer) })),
  onPodConditions: listOf(z.object({ type: z.string(), status: optional(text) })),
});

export const job = z
  .object({
    metadata,
    spec: optional(
      z.object({
        selector: labelSelector,
        backoffLimit: optional(integer),
        backoffLimitPerIndex: optional(integer),
        podFailurePolicy: optional(z.object({ rules: listOf(podFailureRule) })),
        podReplacementPolicy: optional(z.string()),
      }),
    ),
    status: optional(
      z.object({
        active: optional(integer),
        terminating: optional(integer),
        failed: optional(integer),
        uncountedTerminatedPods: optional(z.object({ failed: listOf(text) })),
        conditions: listOf(z.object({ type: z.string(), status: text })),
      }),
    ),
  })
  .transform(({ metadata, spec, status }) => ({
    name: metadata.name,
    uid: uidOf(metadata),
    namespace: namespaceOf(metadata),
    controller: controllerOf(metadata),
    replicatedJob: metadata.labels['jobset.sigs.k8s.io/replicatedjob-name'],
    matchLabels: spec?.selector?.matchLabels ?? {},
    backoffLimit: spec?.backoffLimit ?? (spec?.backoffLimitPerIndex === undefined ? 6 : 2 ** 31 - 1),
    backoffLimitPerIndex: spec?.backoffLimitPerIndex,
    rules: spec?.podFailurePolicy?.rules ?? [],
    /** A pod that is terminating counts only once it has stopped, and by how it stopped. */
    awaitsExit: !!spec?.podFailurePolicy || spec?.podReplacementPolicy === 'Failed',
    /** Absent if its status does not say. */
    pods: status?.active === undefined ? undefined : status.active + (status.terminating ?? 0),
    failed: status?.failed ?? 0,
    /** The UIDs of pods that have failed, and are about to be added to `failed`. */
    uncounted: status?.uncountedTerminatedPods?.failed ?? [],
    ended: !!status?.conditions.some(
      ({ type, status }) => ['Complete', 'Failed', 'FailureTarget'].includes(type) && /^true$/i.test(status),
    ),
  }));

const jobSetRule = z.object({
  action: z.string(),
  onJobFailureReasons: listOf(text),
  onJobFailureMessagePatterns: listOf(text),
  targetReplicatedJobs: listOf(text),
});

const jobSetStatus = z.object({
  restarts: optional(integer),
  restartsCountTowardsMax: optional(integer),
  replicatedJobsStatus: listOf(z.object({ jobRestartsCountTowardsMax: listOf(integer) })),
});

/** What counts against `maxRestarts`: the restarts of the whole JobSet, and those of single Jobs. */
function restartsUsed(status: z.output<typeof jobSetStatus> | undefined, hasRules: boolean): number {
  if (!status) return 0;
  // The count is left out while it is 0, and so it is by releases that have no rules.
  const ofSet = status.restartsCountTowardsMax ?? (hasRules ? 0 : (status.restarts ?? 0));
  const ofJobs = status.replicatedJobsStatus.flatMap((each) => each.jobRestartsCountTowardsMax);
  return ofSet + sum(ofJobs);
}

export const jobSet = z
  .object({
    metadata,
    spec: optional(
      z.object({
        failurePolicy: optional(z.object({ maxRestarts: optional(integer), rules: listOf(jobSetRule) })),
        replicatedJobs: listOf(z.object({ name: optional(text), replicas: optional(integer) })),
      }),
    ),
    status: optional(jobSetStatus),
  })
  .transform(({ metadata, spec, status }) => ({
    name: metadata.name,
    uid: uidOf(metadata),
    namespace: namespaceOf(metadata),
    maxRestarts: spec?.failurePolicy?.maxRestarts ?? 0,
    rules: spec?.failurePolicy?.rules ?? [],
    replicatedJobs: spec?.replicatedJobs ?? [],
    restarts: restartsUsed(status, !!spec?.failurePolicy?.rules.length),
  }));

const amount = optional(z.union([integer, z.string()]));

export const podDisruptionBudget = z
  .object({
    metadata,
    spec: optional(z.object({ selector: labelSelector, minAvailable: amount, maxUnavailable: amount })),
    status: optional(
      z.object({
        observedGeneration: optional(integer),
        disruptionsAllowed: optional(integer),
        expectedPods: optional(integer),
        currentHealthy: optional(integer),
        desiredHealthy: optional(integer),
      }),
    ),
  })
  .transform(({ metadata, spec, status }) => {
    const { observedGeneration = 0, disruptionsAllowed = 0, expectedPods = 0, currentHealthy = 0 } = status ?? {};
    const counted = status?.desiredHealthy !== undefined && observedGeneration >= (metadata.generation ?? 0);
    return {
      name: metadata.name,
      namespace: namespaceOf(metadata),
      selector: spec?.selector,
      /** How many pods may go now. */
      allowed: counted ? disruptionsAllowed : 0,
      /** How many may go when all are healthy. Absent until Kubernetes has counted them. */
      most: counted ? Math.max(0, Math.max(expectedPods, currentHealthy) - (status?.desiredHealthy ?? 0)) : undefined,
    };
  });

export type Job = z.output<typeof job>;
export type JobSet = z.output<typeof jobSet>;
export type DisruptionBudget = z.output<typeof podDisruptionBudget>;
