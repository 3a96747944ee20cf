import { isRecord, type Json } from './json.ts';
import type { Policy } from './policy.ts';
import { DEFAULTS_WITHIN, POLICY, REPAIR } from './policy-defaults.ts';
import type { RepairPolicy } from './repair-policy.ts';

/** What `version: 1` alone means. */
export const DEFAULT_POLICY: Policy = POLICY;

/** What `repair: {}` means. Without that block, faults are still confirmed by these. */
export const DEFAULT_REPAIR: RepairPolicy = REPAIR;

function fill(value: unknown, defaults: unknown, path: string): unknown {
  if (Array.isArray(value)) return value.map((item) => fill(item, undefined, path));
  if (!isRecord(value)) return value;
  const filled: Json = { ...(isRecord(defaults) ? defaults : DEFAULTS_WITHIN[path]) };
  for (const key in value) filled[key] = fill(value[key], filled[key], `${path}.${key}`);
  return filled;
}

/** Releases that had no `repair.flaps` stored `soakSeconds: 300` for a policy that gave none. */
function withoutOldSoak(stored: unknown): unknown {
  if (!isRecord(stored) || !isRecord(stored.repair)) return stored;
  const { soakSeconds, ...repair } = stored.repair;
  return soakSeconds === 300 && !repair.flaps ? { ...stored, repair } : stored;
}

/** A policy that an earlier release stored, with the defaults of the keys that came later, at any depth. */
export const withDefaults = (stored: unknown = {}): Policy =>
  fill(withoutOldSoak(stored), DEFAULT_POLICY, '') as Policy;
