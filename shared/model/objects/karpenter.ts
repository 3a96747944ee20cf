import * as z from 'zod';
import { NODE_POOL_LABEL } from '../labels.ts';
import { block, filledText, hasCondition, listOf, metadata, type Output, optional, text } from './fields.ts';
import { condition, nodeTaint } from './node.ts';
import { resourceList } from './pod-spec.ts';

/** As `group/kind`. */
const nodeClassRef = optional(z.object({ group: optional(text), kind: optional(text) })).transform(
  (ref) => ref && `${ref.group ?? ''}/${ref.kind ?? ''}`,
);

const template = block({ spec: block({ nodeClassRef, startupTaints: listOf(nodeTaint) }) });

/** Its status is left out, so that publishing a count does not ask for another. */
export const nodePool = z
  .object({ metadata, spec: block({ template, replicas: optional(z.unknown()) }) })
  .transform(({ metadata: { name, uid }, spec }) => ({
    name,
    uid,
    nodeClass: spec.template.spec.nodeClassRef,
    /** The keys of the taints that its nodes start with and then lose. */
    startupTaints: spec.template.spec.startupTaints.map(({ key }) => key),
    /** It keeps a number of nodes, whether or not pods wait for them. */
    static: spec.replicas !== undefined || undefined,
  }));

const status = block({
  providerID: filledText,
  nodeName: filledText,
  capacity: resourceList,
  conditions: listOf(condition),
});

export const nodeClaim = z
  .object({ metadata, spec: block({ nodeClassRef }), status })
  .transform(({ metadata: { name, uid, labels, deletionTimestamp }, spec, status }) => ({
    name,
    uid,
    nodePool: labels[NODE_POOL_LABEL] || undefined,
    nodeClass: spec.nodeClassRef,
    /** Absent until the instance is launched. */
    providerID: status.providerID,
    nodeName: status.nodeName,
    capacity: status.capacity,
    deleting: deletionTimestamp !== undefined || hasCondition(status.conditions, 'InstanceTerminating'),
    drifted: hasCondition(status.conditions, 'Drifted'),
  }));

export interface NodePool extends Output<typeof nodePool> {}
export interface NodeClaim extends Output<typeof nodeClaim> {}
