import { sameData } from '../model/collections.ts';
import type { ClusterEvent } from '../model/events.ts';
import type { Kind } from '../model/kinds.ts';
import type { Stored } from '../model/objects/parse.ts';
import type { Pod, StoredPod } from '../model/objects/pod.ts';
import { claimKeysOf, isProjected, nodeOf } from '../model/pod-links.ts';
import { REPAIR_LABEL, ROLLOUT_LABEL } from '../model/states.ts';
import { ANY_POOL, type Lookup } from './lookups.ts';

/** How one kind is kept in the table. */
export interface Projected<T> {
  /** What of the object is stored; undefined for nothing. Default: all that trimming left. */
  stored?(object: T): T | undefined;
  lookups(object: T): Lookup[];
  /** The events for one side of a change. It is asked of the old object and the new, with the other beside it. */
  events(object: T, other: T | undefined): ClusterEvent[];
}

const othersLabels = ({ labels }: Stored<'Node'>) =>
  Object.fromEntries(Object.entries(labels).filter(([key]) => key !== REPAIR_LABEL && !key.startsWith(ROLLOUT_LABEL)));

export const PROJECTED: { [K in Kind]: Projected<Stored<K>> } = {
  Pod: {
    stored(pod) {
      const { gangSelector, terms, ...whole }: StoredPod & Partial<Pod> = pod;
      if (pod.agent) return whole;
      const { labels, emptyDir, ready, graceEndsAt, ...kept } = whole;
      return isProjected(pod) ? kept : undefined;
    },
    lookups(pod) {
      const node = nodeOf(pod);
      const byClaim = claimKeysOf(pod).map((key) => ['claim-pods', key] as const);
      return node ? [...byClaim, [pod.agent || pod.unhealthy ? 'node-agents' : 'node-workloads', node]] : byClaim;
    },
    events(pod, other) {
      const { namespace, name } = pod;
      const node = nodeOf(pod) ?? (other && nodeOf(other));
      const gang = pod.gang?.replace('/', `/${namespace}/`);
      const either = (field: 'agent' | 'unhealthy') => !!(pod[field] ?? other?.[field]) || undefined;
      const detail = { namespace, name, node, agent: either('agent'), unhealthy: either('unhealthy'), gang };
      return [{ type: 'PodChanged', detail }];
    },
  },
  ResourceClaim: {
    lookups: (claim) => claim.devices.map(({ pool }) => ['pool-claims', pool]),
    events: ({ namespace, name }) => [{ type: 'ClaimChanged', detail: { namespace, name } }],
  },
  ResourceSlice: {
    lookups: ({ pool, nodeName = pool, devices }) => [
      ['pool-taints', pool],
      ['pool-taints', nodeName],
      ...(devices.some(({ taints }) => taints) ? [['tainted', pool] as const] : []),
    ],
    events(slice, other) {
      const { driver, pool, nodeName } = slice;
      const isTainted = [slice, other].some((each) => each?.devices.some(({ taints }) => taints));
      return [{ type: 'SliceTainted', detail: { driver, pool, taintedNode: isTainted ? nodeName : undefined } }];
    },
  },
  DeviceTaintRule: {
    lookups: ({ selector }) => (selector ? [['pool-taints', selector.pool ?? ANY_POOL]] : []),
    events: ({ selector }) => (selector ? [{ type: 'SliceTainted', detail: selector }] : []),
  },
  Node: {
    // A condition that moves between False and Unknown has a new transition time, and is no change worth an event.
    stored: ({ settledAt, checks, ...node }) => ({
      ...node,
      checks: checks && Object.fromEntries(Object.entries(checks).map(([type, { since, ...check }]) => [type, check])),
    }),
    lookups: () => [],
    events(node, other) {
      const detail = { name: node.name };
      if (other?.uid !== node.uid) return [{ type: 'NodeLabelChanged', detail }];
      const { labels, annotations } = other;
      const events: ClusterEvent[] = [];
      const withState = !sameData({ ...node, labels, annotations }, other) || undefined;
      const marksOnly = sameData(othersLabels(node), othersLabels(other)) || undefined;
      if (!sameData([node.labels, node.annotations], [labels, annotations]))
        events.push({ type: 'NodeLabelChanged', detail: { ...detail, withState, marksOnly } });
      if (withState) events.push({ type: 'NodeStateChanged', detail });
      return events;
    },
  },
  DaemonSet: {
    lookups: () => [['catalog', 'DaemonSet']],
    events: ({ namespace, name }) => [{ type: 'DaemonSetGenerationChanged', detail: { namespace, name } }],
  },
  ControllerRevision: {
    stored: (revision) => (revision.controller?.kind === 'DaemonSet' ? revision : undefined),
    lookups: ({ namespace, controller }) => (controller ? [['revisions', `${namespace}/${controller.name}`]] : []),
    events: ({ namespace, controller }) =>
      controller ? [{ type: 'DaemonSetGenerationChanged', detail: { namespace, name: controller.name } }] : [],
  },
  NodePool: {
    lookups: () => [['catalog', 'NodePool']],
    events: ({ name }) => [{ type: 'PoolChanged', detail: { kind: 'NodePool', name } }],
  },
  NodeClaim: {
    lookups: ({ nodeName }) => (nodeName ? [['node-claims', nodeName]] : []),
    events({ name, nodeName, drifted }, other) {
      const events: ClusterEvent[] = [{ type: 'PoolChanged', detail: { kind: 'NodeClaim', name } }];
      if (nodeName && (other?.nodeName !== nodeName || other.drifted !== drifted))
        events.push({ type: 'NodeStateChanged', detail: { name: nodeName } });
      return events;
    },
  },
  ClusterPolicy: {
    lookups: () => [['catalog', 'ClusterPolicy']],
    events: () => [{ type: 'PolicyChanged', detail: {} }],
  },
  NVIDIADriver: { lookups: () => [['catalog', 'NVIDIADriver']], events: () => [{ type: 'PolicyChanged', detail: {} }] },
};

/** What is stored of an object. It also brings one that an earlier release stored into today's form. */
export function storedFormOf<K extends Kind>(kind: K, object: Stored<K> | undefined): Stored<K> | undefined {
  const { stored }: Projected<Stored<K>> = PROJECTED[kind];
  return object && stored ? stored(object) : object;
}
