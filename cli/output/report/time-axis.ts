import { days, formatTime, hours, type Instant, minutes } from '../../../shared/model/time.ts';
import type { Span } from '../../insight/summary/entries.ts';
import { type Html, html } from './html.ts';

const STEPS = [
  ...[1, 5, 15, 30].map(minutes),
  ...[1, 3, 6, 12].map(hours),
  ...[1, 2, 4, 7, 14, 28, 56, 112, 364].map(days),
];
const MOST_TICKS = 8;

const DAY = new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric', timeZone: 'UTC' });

/** `2026-03-02 14:30`, in UTC. */
export const minuteOf = (at: Instant): string => formatTime(at).slice(0, 16).replace('T', ' ');

export const percent = (share: number): string => `${+(100 * share).toFixed(3)}%`;

/** The style of something that lasts from one time to another, in a box that is as wide as the span. */
export function placed({ since, until }: Span, from: Instant, to?: Instant): string {
  const share = (ms: number) => percent(ms / (until - since || 1));
  return `left:${share(from - since)}${to === undefined ? '' : `;width:${share(to - from)}`}`;
}

export function timeAxis(span: Span): Html {
  const length = span.until - span.since;
  const step = STEPS.find((each) => length / each <= MOST_TICKS) ?? length / MOST_TICKS;
  const ticks: Html[] = [];
  // A label at the very end would have no room.
  for (let at = Math.ceil(span.since / step) * step; at < span.until - length / 16; at += step) {
    const label = step >= days(1) || at % days(1) === 0 ? DAY.format(at) : minuteOf(at).slice(-5);
    ticks.push(html`<span style="${placed(span, at)}">${label}</span>`);
  }
  return html`<div class="axis">${ticks}</div>`;
}
