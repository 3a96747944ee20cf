// What a pod's annotations, finalizers and status say about its eviction.
import type { Instant } from '../time.ts';

/** Drover writes when it will evict the pod, which may answer that it is ready to go sooner. */
export const EVICT_AT_ANNOTATION = 'drover/evict-at';
export const READY_ANNOTATION = 'drover/ready';
const HOLD_ANNOTATION = 'karpenter.sh/do-not-disrupt';

const UNITS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)(h|ms|m|s|us|µs|ns)/g;

/** As Karpenter reads it: `true`, or a Go duration from the pod's start. Anything else is no hold. */
function holdOf(value: string, startTime: Instant | undefined): Instant | true | undefined {
  if (value === 'true') return true;
  if (!value || value.replace(DURATION_PART, '')) return undefined;
  const parts = [...value.matchAll(DURATION_PART)];
  const ms = parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNITS[unit] ?? 0), 0);
  if (ms === 0) return undefined;
  return startTime === undefined || startTime + Math.ceil(ms);
}

export function termsOf(
  { annotations, finalizers }: { annotations: Record<string, unknown>; finalizers: string[] },
  { startTime, conditions }: { startTime?: Instant; conditions: { type: string; status?: string }[] },
) {
  const said = (key: string) => String(annotations[key] ?? '');
  const terms = {
    /** It bears a notice of Drover's. */
    notified: !!said(EVICT_AT_ANNOTATION) || undefined,
    /** It has answered that it is ready to go. */
    answered: said(READY_ANNOTATION) === 'true' || undefined,
    /** It asks not to be disturbed, until then or for good. */
    hold: holdOf(said(HOLD_ANNOTATION), startTime),
    /** Its Ready condition is false, so no disruption budget counts it as healthy. */
    unready: conditions.some(({ type, status = '' }) => type === 'Ready' && /^false$/i.test(status)) || undefined,
    /** How often its index has failed, in a Job with `backoffLimitPerIndex`. */
    indexFailures: Number(said('batch.kubernetes.io/job-index-failure-count')) || undefined,
    /** Its Job has yet to count its end. */
    tracked: finalizers.includes('batch.kubernetes.io/job-tracking') || undefined,
  };
  return Object.values(terms).some(Boolean) ? terms : undefined;
}
