import * as z from 'zod';
import { digestOf } from '../hash.ts';
import { QUARANTINE_ANNOTATION, QUARANTINE_TAINTS_ANNOTATION, REPAIR_HOLD, SCALE_DOWN_HOLDS } from '../labels.ts';
import type { Instant } from '../time.ts';
import { type Identity, type Labels, listOf, metadata, optional, text, time, uidOf } from './fields.ts';
import { checksOf, type NodeCheck } from './node-checks.ts';
import { type ResourceList, resourceList } from './pod-spec.ts';

export interface NodeTaint {
  key: string;
  value?: string;
  effect: string;
}

/** Nothing here moves with a heartbeat. */
export interface Node extends Identity {
  labels: Labels;
  /** Only those that an operation reads or writes. */
  annotations: Record<string, string>;
  terminating: boolean;
  createdAt?: Instant;
  providerID?: string;
  /** The firmware's name for the machine. */
  systemUUID?: string;
  bootID?: string;
  kernelVersion?: string;
  osImage?: string;
  kubeletVersion?: string;
  unschedulable: boolean;
  taints: NodeTaint[];
  capacity: ResourceList;
  allocatable: ResourceList;
  /** The types of the conditions that are `True`, sorted. */
  conditions: string[];
  checks?: Record<string, NodeCheck>;
  /** There is a Ready condition, and it is not `True`. */
  notReady: boolean;
  /** The last transition of a condition that bears on readiness. The table leaves it out. */
  settledAt?: Instant;
}

const isKept = (key: string) =>
  key.startsWith('upgrade.drover/') ||
  key.startsWith('once.drover/') ||
  key.startsWith('nvidia.com/gpu-driver-upgrade') ||
  key === REPAIR_HOLD ||
  key === QUARANTINE_TAINTS_ANNOTATION ||
  SCALE_DOWN_HOLDS.includes(key);

function keptAnnotation([key, given]: [string, unknown]): [string, string][] {
  if (key !== QUARANTINE_ANNOTATION) return isKept(key) ? [[key, String(given ?? '')]] : [];
  // NVSentinel's holds whole events. It only matters whether there are any, and when they change.
  const events = typeof given === 'string' ? given.trim() : JSON.stringify(given);
  return ['', '[]', '{}', 'null'].includes(events) ? [] : [[key, digestOf(events)]];
}

export const nodeTaint = z.object({ key: text, value: optional(text), effect: z.string() });

const condition = z.object({ type: z.string(), status: text, lastTransitionTime: optional(time) });
export const conditions = listOf(condition);

/** Whatever a monitor wrote. Unquoted in YAML, GKE's JSON is read as a map. */
const words = optional(z.unknown()).transform((value) => (typeof value === 'string' ? value : JSON.stringify(value)));

const nodeStatus = z.object({
  capacity: resourceList,
  allocatable: resourceList,
  conditions: listOf(condition.extend({ reason: words, message: words })),
  nodeInfo: optional(
    z.object({
      bootID: optional(text),
      systemUUID: optional(text),
      kernelVersion: optional(text),
      osImage: optional(text),
      kubeletVersion: optional(text),
    }),
  ),
});

const READINESS = ['Ready', 'DiskPressure', 'NetworkUnavailable'];

/** A bare `True` in YAML is a boolean, and comes here as `true`. */
export const isTrue = ({ status }: { status: string }): boolean => status === 'True' || status === 'true';

export const node = z
  .object({
    metadata,
    spec: optional(
      z.object({ providerID: optional(text), unschedulable: optional(z.boolean()), taints: listOf(nodeTaint) }),
    ),
    status: optional(nodeStatus),
  })
  .transform(({ metadata, spec, status }): Node => {
    const all = status?.conditions ?? [];
    const transitions = all.flatMap((each) => (READINESS.includes(each.type) ? (each.lastTransitionTime ?? []) : []));
    return {
      name: metadata.name,
      uid: uidOf(metadata),
      labels: metadata.labels,
      annotations: Object.fromEntries(Object.entries(metadata.annotations).flatMap(keptAnnotation)),
      terminating: metadata.deletionTimestamp !== undefined,
      createdAt: metadata.creationTimestamp,
      providerID: spec?.providerID || undefined,
      systemUUID: status?.nodeInfo?.systemUUID || undefined,
      bootID: status?.nodeInfo?.bootID || undefined,
      kernelVersion: status?.nodeInfo?.kernelVersion || undefined,
      osImage: status?.nodeInfo?.osImage || undefined,
      kubeletVersion: status?.nodeInfo?.kubeletVersion || undefined,
      unschedulable: spec?.unschedulable ?? false,
      taints: spec?.taints ?? [],
      capacity: status?.capacity ?? {},
      allocatable: status?.allocatable ?? {},
      conditions: all
        .filter(isTrue)
        .map(({ type }) => type)
        .sort(),
      checks: checksOf(all),
      notReady: all.some((condition) => condition.type === 'Ready' && !isTrue(condition)),
      settledAt: transitions.length > 0 ? Math.max(...transitions) : undefined,
    };
  });
