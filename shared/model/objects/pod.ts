import * as z from 'zod';
import { sameData } from '../collections.ts';
import { GENERATION_LABEL, REVISION_LABEL } from '../labels.ts';
import type { Instant } from '../time.ts';
import { daemonSetOwnerOf } from './daemonset.ts';
import { type EvictionTerms, termsOf } from './eviction-terms.ts';
import {
  controllerOf,
  type Identity,
  integer,
  type Labels,
  listOf,
  metadata,
  namespaceOf,
  type Owner,
  optional,
  text,
  time,
  uidOf,
} from './fields.ts';
import { gangOf } from './gang.ts';
import {
  configDigestOf,
  envOf,
  extendedCountsOf,
  extendedResourcesOf,
  type PodResources,
  podSpec,
  type ResourceList,
  requirements,
  resourceList,
  resourcesOf,
} from './pod-spec.ts';

/** What is known of any pod, be it from the table. */
export interface StoredPod extends Identity {
  namespace: string;
  createdAt?: Instant;
  controller?: Owner;
  /** Absent until the pod is bound. */
  nodeName?: string;
  phase: string;
  terminating: boolean;
  /** A generated claim, from a template or for an extended resource, counts only if the pod owns it. */
  claims: { name: string; generated: boolean }[];
  podGroup?: string;
  extendedResources: string[];
  /** How many of each. Absent from a pod that an earlier release stored. */
  extendedCounts?: Record<string, number>;
  /** `kind/name`, within its namespace. */
  gang?: string;
  /** The devices that its kubelet reports as unhealthy, with the resource or `claim:…` that each came by. */
  unhealthy?: { resource: string; id: string }[];
  agent?: Agent;
}

/** A pod from the API server or a dump. The table keeps this much only of an agent. */
export interface Pod extends StoredPod {
  labels: Labels;
  emptyDir: boolean;
  /** Running, with every container ready. */
  ready: boolean;
  /** When its grace period ends, if it is terminating. */
  graceEndsAt?: Instant;
  /** A label selector that finds every member of its gang, where there is one. */
  gangSelector?: string;
  /** What its annotations and finalizers say about its eviction. */
  terms?: EvictionTerms;
}

/** What more is known of a pod that comes with its node: a DaemonSet's, one that a DaemonSet left behind, or a mirror. */
export interface Agent {
  mirror: boolean;
  /** It has no owner at all. */
  orphan: boolean;
  /** The node that it is bound to, or else the one that its DaemonSet made it for. */
  node?: string;
  /** A container that is not ready has restarted more than ten times. */
  failing: boolean;
  /** Why a container is not running, where that is an error, such as `ImagePullBackOff`. */
  trouble?: string;
  configDigest?: string;
  resources: PodResources;
}

const claimName = z.object({ name: optional(text), resourceClaimName: optional(text) });

const spec = podSpec.extend({
  resourceClaims: listOf(claimName.extend({ resourceClaimTemplateName: optional(text) })),
  volumes: listOf(z.object({ emptyDir: z.unknown().optional() })),
  schedulingGroup: optional(z.object({ podGroupName: optional(text) })),
  workloadRef: optional(
    z.object({ name: optional(text), podGroup: optional(text), podGroupReplicaKey: optional(text) }),
  ),
});

const containerStatuses = listOf(
  z.object({
    name: optional(text),
    ready: optional(z.boolean()),
    restartCount: optional(integer),
    state: optional(z.object({ waiting: optional(z.object({ reason: optional(z.string()) })) })),
    allocatedResources: optional(resourceList),
    allocatedResourcesStatus: listOf(
      z.object({ name: text, resources: listOf(z.object({ resourceID: text, health: optional(text) })) }),
    ),
    resources: requirements,
  }),
);

const status = optional(
  z.object({
    phase: optional(z.string()),
    startTime: optional(time),
    conditions: listOf(z.object({ type: z.string(), status: optional(text), reason: optional(text) })),
    initContainerStatuses: containerStatuses,
    containerStatuses,
    resourceClaimStatuses: listOf(claimName),
    extendedResourceClaimStatus: optional(claimName),
  }),
);

function claimsOf({ resourceClaims }: z.output<typeof spec>, state: z.output<typeof status>): Pod['claims'] {
  const generated = (name?: string) => (name ? [{ name, generated: true }] : []);
  return [
    ...resourceClaims.flatMap((entry) => {
      if (entry.resourceClaimName) return [{ name: entry.resourceClaimName, generated: false }];
      return generated(state?.resourceClaimStatuses.find(({ name }) => name === entry.name)?.resourceClaimName);
    }),
    ...generated(state?.extendedResourceClaimStatus?.resourceClaimName),
  ];
}

function targetNodeOf({ nodeName, affinity }: z.output<typeof spec>): string | undefined {
  if (nodeName) return nodeName;
  const fields = affinity?.flatMap(({ matchFields }) => matchFields);
  const values = fields?.find(({ key, operator }) => key === 'metadata.name' && operator === 'In')?.values;
  return values?.length === 1 ? values[0] : undefined;
}

const statusesOf = (state: z.output<typeof status>) => [
  ...(state?.initContainerStatuses ?? []),
  ...(state?.containerStatuses ?? []),
];

function unhealthyOf(state: z.output<typeof status>): Pod['unhealthy'] {
  const devices = statusesOf(state).flatMap(({ allocatedResourcesStatus }) =>
    allocatedResourcesStatus.flatMap(({ name, resources }) =>
      resources.flatMap(({ resourceID, health }) => (health === 'Unhealthy' ? { resource: name, id: resourceID } : [])),
    ),
  );
  return devices.length > 0 ? devices : undefined;
}

function liveResourcesOf(given: z.output<typeof spec>, state: z.output<typeof status>): PodResources {
  const statuses = statusesOf(state);
  const resources = resourcesOf(given);
  for (const container of resources.containers) {
    const found = statuses.find(({ name }) => name === container.name);
    const differing = (list?: ResourceList) =>
      list && Object.keys(list).length > 0 && !sameData(list, container.requests) ? list : undefined;
    container.allocated = differing(found?.allocatedResources);
    container.actuated = differing(found?.resources?.requests);
  }
  const infeasible = state?.conditions.some(
    ({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible',
  );
  return { ...resources, resizeInfeasible: infeasible || undefined };
}

/** Without the revision label, a DaemonSet that owns a pod but does not control it has not made it. */
const ownerOf = (meta: z.output<typeof metadata>) =>
  controllerOf(meta) ?? (REVISION_LABEL in meta.labels ? daemonSetOwnerOf(meta) : undefined);

function agentOf(meta: z.output<typeof metadata>, given: z.output<typeof spec>, state: z.output<typeof status>) {
  const { annotations, labels, ownerReferences } = meta;
  const mirror = 'kubernetes.io/config.mirror' in annotations;
  const orphan = ownerReferences.length === 0;
  const fromDaemonSet =
    ownerOf(meta)?.kind === 'DaemonSet' ||
    String(annotations['cluster-autoscaler.kubernetes.io/daemonset-pod']) === 'true' ||
    (orphan && (GENERATION_LABEL in labels || REVISION_LABEL in labels));
  if (!mirror && !fromDaemonSet) return undefined;
  const unready = statusesOf(state).filter(({ ready }) => !ready);
  return {
    mirror,
    orphan,
    node: targetNodeOf(given),
    failing: unready.some(({ restartCount = 0 }) => restartCount > 10),
    trouble: unready
      .map((each) => each.state?.waiting?.reason)
      .find((reason) => /Err|BackOff|Invalid/.test(reason ?? '')),
    configDigest: configDigestOf(given),
    resources: liveResourcesOf(given, state),
  } satisfies Agent;
}

const isReady = (state: z.output<typeof status>) =>
  state?.phase === 'Running' &&
  state.containerStatuses.length > 0 &&
  state.containerStatuses.every(({ ready }) => ready);

export const pod = z
  .object({ metadata: metadata.extend({ finalizers: listOf(text) }), spec, status })
  .transform(({ metadata, spec, status }): Pod => {
    const { labels, annotations } = metadata;
    const [controller, podGroup] = [ownerOf(metadata), spec.schedulingGroup?.podGroupName];
    const env = (name: string) => envOf(spec, name);
    const gang = gangOf({ labels, annotations, controller, env, podGroup, workloadRef: spec.workloadRef });
    return {
      name: metadata.name,
      uid: uidOf(metadata),
      namespace: namespaceOf(metadata),
      createdAt: metadata.creationTimestamp,
      controller,
      nodeName: spec.nodeName || undefined,
      phase: status?.phase ?? 'Pending',
      terminating: metadata.deletionTimestamp !== undefined,
      claims: claimsOf(spec, status),
      podGroup,
      extendedResources: extendedResourcesOf(spec),
      extendedCounts: extendedCountsOf(spec),
      gang: gang?.key,
      gangSelector: gang?.selector,
      terms: termsOf(metadata, status),
      unhealthy: unhealthyOf(status),
      graceEndsAt: metadata.deletionTimestamp,
      labels,
      emptyDir: spec.volumes.some(({ emptyDir }) => emptyDir != null),
      ready: isReady(status),
      agent: agentOf(metadata, spec, status),
    };
  });
