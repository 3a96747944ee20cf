import * as z from 'zod';
import { sameData } from '../collections.ts';
import { GENERATION_LABEL, REVISION_LABEL } from '../labels.ts';
import { daemonSetOwnerOf } from './daemonset.ts';
import { termsOf } from './eviction-terms.ts';
import {
  block,
  controllerOf,
  integer,
  listOf,
  type Metadata,
  metadata,
  type Output,
  optional,
  text,
  time,
} from './fields.ts';
import { gangOf } from './gang.ts';
import {
  configDigestOf,
  envOf,
  extendedOf,
  type PodResources,
  podSpec,
  type ResourceList,
  requirements,
  resourceList,
  resourcesOf,
} from './pod-spec.ts';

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

const status = block({
  phase: optional(z.string()),
  startTime: optional(time),
  conditions: listOf(z.object({ type: z.string(), status: optional(text), reason: optional(text) })),
  initContainerStatuses: containerStatuses,
  containerStatuses,
  resourceClaimStatuses: listOf(claimName),
  extendedResourceClaimStatus: optional(claimName),
});

type Spec = z.output<typeof spec>;
type Status = z.output<typeof status>;

/** A generated claim, from a template or for an extended resource, counts only if the pod owns it. */
function claimsOf(spec: Spec, status: Status): { name: string; generated: boolean }[] {
  const generated = (name?: string) => (name ? [{ name, generated: true }] : []);
  return [
    ...spec.resourceClaims.flatMap((entry) => {
      if (entry.resourceClaimName) return [{ name: entry.resourceClaimName, generated: false }];
      return generated(status.resourceClaimStatuses.find(({ name }) => name === entry.name)?.resourceClaimName);
    }),
    ...generated(status.extendedResourceClaimStatus?.resourceClaimName),
  ];
}

function targetNodeOf({ affinity }: Spec): string | undefined {
  const fields = affinity?.flatMap(({ matchFields }) => matchFields);
  const values = fields?.find(({ key, operator }) => key === 'metadata.name' && operator === 'In')?.values;
  return values?.length === 1 ? values[0] : undefined;
}

const statusesOf = (status: Status) => [...status.initContainerStatuses, ...status.containerStatuses];

/** The devices that its kubelet reports as unhealthy, with the resource or `claim:…` that each came by. */
function unhealthyOf(status: Status) {
  const devices = statusesOf(status).flatMap(({ allocatedResourcesStatus }) =>
    allocatedResourcesStatus.flatMap(({ name, resources }) =>
      resources.flatMap(({ resourceID, health }) => (health === 'Unhealthy' ? { resource: name, id: resourceID } : [])),
    ),
  );
  return devices.length > 0 ? devices : undefined;
}

function liveResourcesOf(spec: Spec, status: Status): PodResources {
  const statuses = statusesOf(status);
  const resources = resourcesOf(spec);
  for (const container of resources.containers) {
    const found = statuses.find(({ name }) => name === container.name);
    const differing = (list?: ResourceList) =>
      list && Object.keys(list).length > 0 && !sameData(list, container.requests) ? list : undefined;
    container.allocated = differing(found?.allocatedResources);
    container.actuated = differing(found?.resources?.requests);
  }
  const resize = status.conditions.find(({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible');
  return { ...resources, resizeInfeasible: resize && true };
}

/** Without the revision label, a DaemonSet that owns a pod but does not control it has not made it. */
const ownerOf = (metadata: Metadata) =>
  controllerOf(metadata) ?? (REVISION_LABEL in metadata.labels ? daemonSetOwnerOf(metadata) : undefined);

/** What more is known of a pod that comes with its node: a DaemonSet's, one that a DaemonSet left behind, or a mirror. */
function agentOf(metadata: Metadata, spec: Spec, status: Status) {
  const { annotations, labels, ownerReferences } = metadata;
  const mirror = 'kubernetes.io/config.mirror' in annotations;
  const orphan = ownerReferences.length === 0;
  const fromDaemonSet =
    ownerOf(metadata)?.kind === 'DaemonSet' ||
    String(annotations['cluster-autoscaler.kubernetes.io/daemonset-pod']) === 'true' ||
    (orphan && (GENERATION_LABEL in labels || REVISION_LABEL in labels));
  if (!mirror && !fromDaemonSet) return undefined;
  const unready = statusesOf(status).filter(({ ready }) => !ready);
  const reasons = unready.map(({ state }) => state?.waiting?.reason ?? '');
  return {
    mirror,
    orphan,
    /** The node that it is bound to, or else the one that its DaemonSet made it for. */
    node: spec.nodeName ?? targetNodeOf(spec),
    failing: unready.some(({ restartCount = 0 }) => restartCount > 10),
    /** Why a container is not running, where that is an error, such as `ImagePullBackOff`. */
    trouble: reasons.find((reason) => /Err|BackOff|Invalid/.test(reason)),
    configDigest: configDigestOf(spec),
    resources: liveResourcesOf(spec, status),
  };
}

const isReady = ({ phase, containerStatuses }: Status) =>
  phase === 'Running' && containerStatuses.length > 0 && containerStatuses.every(({ ready }) => ready);

export const pod = z
  .object({ metadata: metadata.extend({ finalizers: listOf(text) }), spec, status })
  .transform(({ metadata, spec, status }) => {
    const { labels, annotations } = metadata;
    const controller = ownerOf(metadata);
    const podGroup = spec.schedulingGroup?.podGroupName;
    const env = (name: string) => envOf(spec, name);
    const gang = gangOf({ labels, annotations, controller, env, podGroup, workloadRef: spec.workloadRef });
    const extended = extendedOf(spec);
    return {
      name: metadata.name,
      uid: metadata.uid,
      namespace: metadata.namespace,
      createdAt: metadata.creationTimestamp,
      controller,
      nodeName: spec.nodeName,
      phase: status.phase ?? 'Pending',
      terminating: metadata.deletionTimestamp !== undefined,
      claims: claimsOf(spec, status),
      podGroup,
      extendedResources: extended.names,
      /** How many of each. Absent from a pod that an earlier release stored. */
      extendedCounts: extended.counts,
      /** `kind/name`, within its namespace. */
      gang: gang?.key,
      gangSelector: gang?.selector,
      terms: termsOf(metadata, status),
      unhealthy: unhealthyOf(status),
      /** When its grace period ends, if it is terminating. */
      graceEndsAt: metadata.deletionTimestamp,
      labels,
      emptyDir: spec.volumes.some(({ emptyDir }) => emptyDir != null),
      ready: isReady(status),
      agent: agentOf(metadata, spec, status),
    };
  });

/** A pod from the API server or a dump. The table keeps this much only of an agent. */
export interface Pod extends Output<typeof pod> {}

/** What is known of any pod, be it from the table. */
export interface StoredPod
  extends Pick<
    Pod,
    | 'name'
    | 'uid'
    | 'namespace'
    | 'createdAt'
    | 'controller'
    | 'nodeName'
    | 'phase'
    | 'terminating'
    | 'claims'
    | 'podGroup'
    | 'extendedResources'
    | 'extendedCounts'
    | 'gang'
    | 'unhealthy'
    | 'agent'
  > {}
