import { describeStandby, isStandingBy, rivalOf } from '../../shared/engine/leadership.ts';
import type { Controls } from '../../shared/model/controls.ts';
import { formatTime, type Instant } from '../../shared/model/time.ts';

export interface LeaseStatus {
  /** `unneeded`: it observes. */
  state: 'held' | 'standby' | 'unneeded';
  /** The other Drover that holds it. */
  holder?: string;
  tookOver?: { from: string; at: string };
  message: string;
}

/** Undefined until `watch` has asked for the Lease. */
export function leaseStatus(controls: Controls, now: Instant): LeaseStatus | undefined {
  const { leadership, policy } = controls;
  if (!leadership) return undefined;
  const holder = rivalOf(leadership, now);
  if (policy.mode === 'observe')
    return { state: 'unneeded', holder, message: holder ? `held by ${holder}` : 'not needed in observe mode' };
  if (isStandingBy(controls, now)) {
    const message = `standing by, and writing nothing to the cluster: ${describeStandby(leadership, now)}`;
    return { state: 'standby', holder, message };
  }
  const tookOver = leadership.tookOver && { ...leadership.tookOver, at: formatTime(leadership.tookOver.at) };
  const since = tookOver ? `, which took over from ${tookOver.from} at ${tookOver.at}; pauses did not carry over` : '';
  return { state: 'held', tookOver, message: `held by this Drover${since}` };
}
