import { type Controls, pauseOf } from '../../model/controls.ts';
import type { Instant } from '../../model/time.ts';
import { isStandingBy } from '../leadership.ts';

/** Whether evictions may go ahead, and if not, why. */
export type Gate = 'open' | 'observe' | 'standby' | 'paused' | 'tripped';

export function gateOf(controls: Controls, now: Instant): Gate {
  const { policy, breaker } = controls;
  return freezeOf(controls, now) ?? (policy.eviction.breaker !== 'off' && breaker.tripped ? 'tripped' : 'open');
}

/** The breaker stops evictions, but not the undoing of one. */
export const mayWrite = (gate: Gate): boolean => gate === 'open' || gate === 'tripped';

/** Why work is held at a gate that is not open. */
export function describeGate(gate: Gate): string {
  if (gate === 'standby') return 'Drover is standing by';
  return gate === 'paused' ? 'Drover is paused' : 'the breaker has tripped';
}

export type Freeze = 'observe' | 'standby' | 'paused';

/** Why a rollout, or with no name any operation, may not touch the cluster. */
export function freezeOf(controls: Controls, now: Instant, rollout?: string): Freeze | undefined {
  const { policy, pauses } = controls;
  if (policy.mode === 'observe') return 'observe';
  if (isStandingBy(controls, now)) return 'standby';
  return pauses.all || pauseOf(pauses, rollout) ? 'paused' : undefined;
}
