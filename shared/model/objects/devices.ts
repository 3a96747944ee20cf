import * as z from 'zod';
import { filledText, integer, listOf, metadata, type Output, optional, text, time } from './fields.ts';

export interface DeviceId {
  driver: string;
  pool: string;
  device: string;
}

/** Selects the devices that match every field given; `{}` selects them all. */
export type DeviceSelector = Partial<DeviceId>;

/** The API server always sets `timeAdded`; only a manifest lacks it. */
const taint = z.object({ key: text, value: optional(text), effect: z.string(), timeAdded: optional(time) });

const device = z
  .object({ name: text, taints: listOf(taint), basic: optional(z.object({ taints: listOf(taint) })) })
  .transform(({ name, taints, basic }): { name: string; taints?: DeviceTaint[] } => {
    // v1beta1 keeps a device's fields under `basic`.
    const all = basic?.taints ?? taints;
    return all.length > 0 ? { name, taints: all } : { name };
  });

export const resourceSlice = z
  .object({
    metadata,
    spec: z.object({
      driver: text,
      pool: z.object({ name: text, generation: optional(integer) }),
      nodeName: filledText,
      devices: listOf(device),
    }),
  })
  .transform(({ metadata: { name, uid }, spec }) => ({
    name,
    uid,
    driver: spec.driver,
    pool: spec.pool.name,
    generation: spec.pool.generation ?? 0,
    /** Absent for devices that are not local to one node. */
    nodeName: spec.nodeName,
    devices: spec.devices,
  }));

interface Selection {
  /** Absent when the rule taints nothing. */
  selector?: DeviceSelector;
  /** Selector fields that Drover cannot evaluate. Ignoring them would widen the rule, so it is skipped. */
  unsupported?: string[];
}

const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value != null);

const selection = z
  .looseObject({
    driver: optional(text),
    pool: optional(text),
    device: optional(text),
    all: optional(z.boolean()),
  })
  .transform(({ driver, pool, device, all, ...others }): Selection => {
    const unsupported = Object.keys(others).filter((field) => isSet(others[field]));
    if (unsupported.length > 0) return { unsupported };
    if (all === false && (driver ?? pool ?? device) === undefined) return {};
    return { selector: { driver, pool, device } };
  });

export const deviceTaintRule = z
  .object({ metadata, spec: z.object({ deviceSelector: optional(selection), taint }) })
  .transform(({ metadata: { name, uid }, spec }) => ({
    name,
    uid,
    taint: spec.taint,
    ...spec.deviceSelector,
  }));

export interface DeviceTaint extends Output<typeof taint> {}
export interface ResourceSlice extends Output<typeof resourceSlice> {}
export interface DeviceTaintRule extends Output<typeof deviceTaintRule> {}
