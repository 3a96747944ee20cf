import * as z from 'zod';
import { NODE_POOL_LABEL } from '../labels.ts';
import { type Identity, listOf, metadata, optional, text, uidOf } from './fields.ts';
import { conditions, isTrue, nodeTaint } from './node.ts';
import { type ResourceList, resourceList } from './pod-spec.ts';

/** Its status is left out, so that publishing a count does not ask for another. */
export interface NodePool extends Identity {
  /** `group/kind` of its node class. */
  nodeClass?: string;
  /** The keys of the taints that its nodes start with and then lose. */
  startupTaints: string[];
  /** It keeps a number of nodes, whether or not pods wait for them. */
  static?: boolean;
}

export interface NodeClaim extends Identity {
  nodePool?: string;
  nodeClass?: string;
  /** Absent until the instance is launched. */
  providerID?: string;
  nodeName?: string;
  capacity: ResourceList;
  deleting: boolean;
  drifted: boolean;
}

const nodeClassRef = optional(z.object({ group: optional(text), kind: optional(text) })).transform(
  (ref) => ref && `${ref.group ?? ''}/${ref.kind ?? ''}`,
);

const template = optional(z.object({ spec: optional(z.object({ nodeClassRef, startupTaints: listOf(nodeTaint) })) }));

export const nodePool = z
  .object({ metadata, spec: optional(z.object({ template, replicas: optional(z.unknown()) })) })
  .transform(
    ({ metadata, spec }): NodePool => ({
      name: metadata.name,
      uid: uidOf(metadata),
      nodeClass: spec?.template?.spec?.nodeClassRef,
      startupTaints: spec?.template?.spec?.startupTaints.map(({ key }) => key) ?? [],
      static: spec?.replicas !== undefined || undefined,
    }),
  );

export const nodeClaim = z
  .object({
    metadata,
    spec: optional(z.object({ nodeClassRef })),
    status: optional(
      z.object({ providerID: optional(text), nodeName: optional(text), capacity: resourceList, conditions }),
    ),
  })
  .transform(({ metadata, spec, status }): NodeClaim => {
    const has = (type: string) => status?.conditions.some((each) => each.type === type && isTrue(each)) ?? false;
    return {
      name: metadata.name,
      uid: uidOf(metadata),
      nodePool: metadata.labels[NODE_POOL_LABEL] || undefined,
      nodeClass: spec?.nodeClassRef,
      providerID: status?.providerID || undefined,
      nodeName: status?.nodeName || undefined,
      capacity: status?.capacity ?? {},
      deleting: metadata.deletionTimestamp !== undefined || has('InstanceTerminating'),
      drifted: has('Drifted'),
    };
  });
