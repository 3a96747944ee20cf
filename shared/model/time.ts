/** Milliseconds since the Unix epoch. */
export type Instant = number;

export const seconds = (count: number): number => count * 1000;
export const minutes = (count: number): number => count * 60_000;
export const hours = (count: number): number => count * 3_600_000;
export const days = (count: number): number => count * 86_400_000;

/** The only source of time outside the engine, so that a virtual clock can drive the real handlers. */
export interface Clock {
  now(): Instant;
  /** Resolves after `ms`, or as soon as `signal` aborts. It never rejects. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

/** RFC 3339 in UTC, cut to whole seconds. */
export function formatTime(at: Instant): string {
  return `${new Date(at).toISOString().slice(0, -5)}Z`;
}

const RFC_3339 = /^(\d{4})-(\d\d)-(\d\d)[Tt ](\d\d:\d\d:\d\d)(?:\.\d+)?([Zz]|[+-]\d\d:\d\d)$/;

/** Reads RFC 3339 and drops the fraction, as the API server does. A time without a zone is refused. */
export function parseTime(text: string): Instant | undefined {
  const [, year, month, day, time, zone] = RFC_3339.exec(text) ?? [];
  if (zone === undefined) return undefined;
  // Date.parse would roll 30 February over into March.
  if (Number(day) > 28 && Number(day) > new Date(Date.UTC(Number(year), Number(month), 0)).getUTCDate()) {
    return undefined;
  }
  const at = Date.parse(`${year}-${month}-${day}T${time}${zone.toUpperCase()}`);
  return Number.isNaN(at) ? undefined : at;
}

/** The two largest units of a duration: `45s`, `5m`, `1h30m`, `2d4h`. */
export function formatDuration(ms: number): string {
  const total = Math.round(Math.abs(ms) / 1000);
  const parts = [
    [Math.floor(total / 86_400), 'd'],
    [Math.floor(total / 3600) % 24, 'h'],
    [Math.floor(total / 60) % 60, 'm'],
    [total % 60, 's'],
  ] as const;
  const first = parts.findIndex(([count]) => count > 0);
  if (first < 0) return '0s';
  return parts
    .slice(first, first + 2)
    .filter(([count]) => count > 0)
    .map(([count, unit]) => `${count}${unit}`)
    .join('');
}

/** The wait before try number `failures + 1`: it doubles from `first` up to `most`. */
export function backOff(failures: number, first: number, most: number): number {
  return Math.min(most, first * 2 ** Math.max(0, failures - 1));
}

/** `in 5m`, `now`, `2h ago` */
export function relative(at: Instant, now: Instant): string {
  if (Math.abs(at - now) < 1000) return 'now';
  return at > now ? `in ${formatDuration(at - now)}` : `${formatDuration(now - at)} ago`;
}

/** The first of the times that are given, if any is. */
export const earliest = (times: (Instant | undefined)[]): Instant | undefined =>
  times.reduce((first, time) => (time === undefined ? first : Math.min(time, first ?? time)), undefined);
