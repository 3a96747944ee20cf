import type { Key } from './kinds.ts';
import type { DeviceId } from './objects/devices.ts';
import type { Owner } from './objects/fields.ts';
import { formatTime, type Instant } from './time.ts';

/** The object that carries a taint. */
export type TaintSource = `ResourceSlice/${string}` | `DeviceTaintRule/${string}`;

/** The name of the rule, if that is what the source is. */
export const ruleNameOf = (source: TaintSource): string | undefined => /^DeviceTaintRule\/(.*)/.exec(source)?.[1];

/** A taint on a device that a pod holds. */
export interface HeldTaint extends DeviceId {
  claim: string;
  taint: { key: string; value?: string; effect: string };
  source: TaintSource;
  /** When the clock started: `timeAdded` for NoExecute, and first seen for any other effect. */
  since: Instant;
  /** The driver has since given the taint's key another value or effect. This is the taint as it now stands. */
  overwrittenBy?: string;
}

/** A taint that gives a pod a deadline. */
export interface Cause extends HeldTaint {
  at: Instant;
  /** The shortest matching toleration, if there is one. */
  tolerationSeconds?: number;
  /** The policy's rule, when the taint is not NoExecute. */
  escalation?: { name: string; afterSeconds: number };
}

/** The decision to evict one pod, over all of its claims. */
export interface Eviction {
  namespace: string;
  name: string;
  uid: string;
  node: string;
  owner?: Owner;
  /** `kind/namespace/name` */
  gang?: string;
  at: Instant;
  /** Earliest first, so the first one sets `at`. */
  causes: [Cause, ...Cause[]];
}

/** An eviction from its decision until its pod is gone. */
export interface EvictionRecord extends Eviction {
  /**
   * - `pending`: waits for its deadline or its next attempt.
   * - `observed`: due, but the mode is observe.
   * - `held`: due, but Drover is paused or the breaker has tripped.
   * - `cancelled`: its cause has gone; the cluster has yet to be told.
   * - `done`: the pod is going, though the projection does not show it yet.
   */
  state: 'pending' | 'observed' | 'held' | 'cancelled' | 'done';
  openedAt: Instant;
  /** When `evict` is next needed. Absent when only another event can move the record on. */
  wakeAt?: Instant;
  /** An attempt is under way until then; no other starts. */
  busyUntil?: Instant;
  attempts: number;
  /** The pod may carry a `DisruptionTarget` condition that Drover set. */
  marked: boolean;
  /** Why the last attempt did not remove the pod. */
  blockedBy?: string;
  /** Why it was cancelled although its taint stands. */
  sparedBecause?: string;
  /** What the history already gives as the reason for removing the pod, so that retries do not repeat it. */
  recorded?: string;
}

/** When each health taint of a pool was first seen: by device, then by `key=value`. It is kept while its key stands. */
export type FirstSeen = Record<string, Record<string, Instant>>;

/** `driver/pool`. A driver's name has no slash, so this is unambiguous. */
export function devicePoolKey({ driver, pool }: { driver: string; pool: string }): Key {
  return `${driver}/${pool}`;
}

export const deviceKey = ({ driver, pool, device }: DeviceId): Key => `${driver}/${pool}/${device}`;

export function taintId({ key, value }: { key: string; value?: string }): string {
  return value ? `${key}=${value}` : key;
}

export function parseTaintId(id: string): { key: string; value?: string } {
  const [key = '', value] = id.split('=');
  return { key, value };
}

/** `key=value:Effect`, for the taint of a device or of a node. */
export const spellTaint = (taint: HeldTaint['taint']): string => `${taintId(taint)}:${taint.effect}`;

export function describeTaint(held: HeldTaint): string {
  return `${spellTaint(held.taint)} on ${held.pool}/${held.device}`;
}

/** A cause as the JSON output and the notices give it. */
export function publicCause({ at, since, ...cause }: Cause) {
  return { ...cause, since: formatTime(since), at: formatTime(at) };
}
