import { DAYS, minuteOfDay, type Window } from '../../model/rollout-policy.ts';
import { days, type Instant, minutes } from '../../model/time.ts';

const DAY_MINUTES = 24 * 60;

/** Reads the wall clock of a window's time zone: the day from Monday as 0, and the minute of that day. */
function wallClock(timeZone: string) {
  const format = new Intl.DateTimeFormat('en-US', {
    timeZone,
    weekday: 'short',
    hour: 'numeric',
    minute: 'numeric',
    hourCycle: 'h23',
  });
  return (at: Instant) => {
    const part = Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, value]));
    return {
      day: (DAYS as readonly unknown[]).indexOf(part.weekday),
      minute: Number(part.hour) * 60 + Number(part.minute),
    };
  };
}

/** The minutes until the window next could open by the wall clock; 0 while it is open. */
function minutesToOpen(window: Window, { day, minute }: { day: number; minute: number }): number {
  const from = minuteOfDay(window.from);
  const to = minuteOfDay(window.to);
  const opensOn = (index: number) => window.days.some((name) => name === DAYS[(index + 7) % 7]);
  const open =
    from < to
      ? opensOn(day) && minute >= from && minute < to
      : (opensOn(day) && minute >= from) || (opensOn(day - 1) && minute < to);
  return open ? 0 : (from - minute + DAY_MINUTES) % DAY_MINUTES || DAY_MINUTES;
}

/** `now` if a node may start, and otherwise the next time at which one may. With no windows, any time will do. */
export function nextOpening(windows: readonly Window[], now: Instant): Instant {
  const openings = windows.map((window) => {
    const read = wallClock(window.timeZone);
    // Clocks change on the half hour, so stopping at each finds a window whose start falls in a skipped hour.
    for (let at = now; at < now + days(15); ) {
      const left = minutesToOpen(window, read(at));
      if (left === 0) return at;
      const minute = Math.floor(at / minutes(1));
      at = minutes(minute + Math.min(left, 30 - (minute % 30)));
    }
    return now + days(15);
  });
  return windows.length > 0 ? Math.min(...openings) : now;
}
