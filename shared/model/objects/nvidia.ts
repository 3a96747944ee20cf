// What the GPU Operator's own settings mean for a rollout.
import * as z from 'zod';
import { block, flag, metadata, optional } from './fields.ts';

const upgradePolicy = optional(z.object({ autoUpgrade: optional(z.boolean()) }));

function isBefore26_7(version = ''): boolean | undefined {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
  return major ? Number(major) * 100 + Number(minor) < 2607 : undefined;
}

export const clusterPolicy = z
  .object({
    metadata,
    spec: block({
      driver: block({ enabled: flag, upgradePolicy, useNvidiaDriverCRD: flag }),
      sandboxWorkloads: block({ enabled: flag }),
    }),
  })
  .transform(({ metadata: { name, uid, labels }, spec }) => ({
    name,
    uid,
    autoUpgrade: spec.driver.upgradePolicy?.autoUpgrade ?? false,
    usesDriverResources: spec.driver.useNvidiaDriverCRD,
    sandboxWorkloads: spec.sandboxWorkloads.enabled,
    /** The operator is older than v26.7, so this policy covers every NVIDIADriver. Absent if no label gives the version. */
    coversDrivers: isBefore26_7(labels['app.kubernetes.io/version']),
  }));

export const nvidiaDriver = z
  .object({ metadata, spec: block({ upgradePolicy, default: optional(z.boolean()) }) })
  .transform(({ metadata: { name, uid }, spec }) => ({
    name,
    uid,
    /** Absent means on, for an operator that reads it. */
    autoUpgrade: spec.upgradePolicy?.autoUpgrade,
    /** It has a field that came with v26.7. The API server fills in one of them, `default`. */
    recent: spec.upgradePolicy || spec.default !== undefined ? true : undefined,
  }));
