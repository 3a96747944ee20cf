import * as z from 'zod';
import { digestOf } from '../hash.ts';
import { QUARANTINE_ANNOTATION, QUARANTINE_TAINTS_ANNOTATION, REPAIR_HOLD, SCALE_DOWN_HOLDS } from '../labels.ts';
import { block, filledText, flag, listOf, metadata, type Output, optional, text, time } from './fields.ts';
import { checksOf } from './node-checks.ts';
import { resourceList } from './pod-spec.ts';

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

export const condition = z.object({ type: z.string(), status: text, lastTransitionTime: optional(time) });

/** Whatever a monitor wrote. Unquoted in YAML, GKE's JSON is read as a map. */
const words = optional(z.unknown()).transform((value) => (typeof value === 'string' ? value : JSON.stringify(value)));

const status = block({
  capacity: resourceList,
  allocatable: resourceList,
  conditions: listOf(condition.extend({ reason: words, message: words })),
  nodeInfo: block({
    bootID: filledText,
    systemUUID: filledText,
    kernelVersion: filledText,
    osImage: filledText,
    kubeletVersion: filledText,
  }),
});

const READINESS = ['Ready', 'DiskPressure', 'NetworkUnavailable'];

/** A bare `True` in YAML is a boolean, and comes here as `true`. */
const isTrue = ({ status }: { status: string }): boolean => status === 'True' || status === 'true';

/** Nothing here moves with a heartbeat. */
export const node = z
  .object({
    metadata,
    spec: block({ providerID: filledText, unschedulable: flag, taints: listOf(nodeTaint) }),
    status,
  })
  .transform(({ metadata, spec, status: { capacity, allocatable, conditions, nodeInfo } }) => {
    const transitions = conditions.flatMap(({ type, lastTransitionTime: at }) =>
      READINESS.includes(type) ? (at ?? []) : [],
    );
    const taints: NodeTaint[] = spec.taints;
    return {
      name: metadata.name,
      uid: metadata.uid,
      labels: metadata.labels,
      /** Only those that an operation reads or writes. */
      annotations: Object.fromEntries(Object.entries(metadata.annotations).flatMap(keptAnnotation)),
      terminating: metadata.deletionTimestamp !== undefined,
      createdAt: metadata.creationTimestamp,
      providerID: spec.providerID,
      /** The firmware's name for the machine. */
      systemUUID: nodeInfo.systemUUID,
      bootID: nodeInfo.bootID,
      kernelVersion: nodeInfo.kernelVersion,
      osImage: nodeInfo.osImage,
      kubeletVersion: nodeInfo.kubeletVersion,
      unschedulable: spec.unschedulable,
      taints,
      capacity,
      allocatable,
      /** The types of the conditions that are `True`. */
      conditions: conditions
        .filter(isTrue)
        .map(({ type }) => type)
        .sort(),
      checks: checksOf(conditions),
      notReady: conditions.some((condition) => condition.type === 'Ready' && !isTrue(condition)),
      /** The last transition of a condition that bears on readiness. The table leaves it out. */
      settledAt: transitions.length > 0 ? Math.max(...transitions) : undefined,
    };
  });

export interface NodeTaint extends Output<typeof nodeTaint> {}
export interface Node extends Output<typeof node> {}
