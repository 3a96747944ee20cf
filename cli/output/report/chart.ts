// The summary's figures over time, as columns on one axis.

import { days, seconds } from '../../../shared/model/time.ts';
import type { Span } from '../../insight/summary/entries.ts';
import type { Period } from '../../insight/summary/hours.ts';
import type { Summary } from '../../insight/summary/summary.ts';
import { figure } from '../amounts.ts';
import { type Html, html } from './html.ts';
import { minuteOf, percent, placed, timeAxis } from './time-axis.ts';

/** Each part is named by its class, and they are stacked in order. */
const PANELS: Record<string, (period: Period) => Record<string, number>> = {
  'GPU-hours lost': ({ gpuHours }) => ({ fault: gpuHours.faults, rollout: gpuHours.rollouts }),
  'Most nodes out at once': ({ mostNodesOut }) => ({ count: mostNodesOut }),
  Faults: ({ faults }) => ({ count: faults }),
  'Pods evicted': ({ evictions }) => ({ count: evictions }),
};

const totalOf = (parts: Record<string, number>) => Object.values(parts).reduce((sum, each) => sum + each, 0);

/** From the start of the first period to the end of the last. */
export function spanOfChart({ overTime, periodSeconds, until }: Summary): Span {
  return { since: overTime[0]?.at ?? until, until: (overTime.at(-1)?.at ?? until) + seconds(periodSeconds) };
}

export function chart(summary: Summary): Html | false {
  const [span, length] = [spanOfChart(summary), seconds(summary.periodSeconds)];
  const isDaily = length === days(1);
  const panels = Object.entries(PANELS).flatMap(([title, partsOf]) => {
    const periods = summary.overTime.map((period) => ({ at: period.at, parts: partsOf(period) }));
    const drawn = periods.filter(({ parts }) => totalOf(parts) > 0);
    if (drawn.length === 0) return [];
    const most = drawn.reduce((high, { parts }) => Math.max(high, totalOf(parts)), 0);
    const columns = drawn.map(({ at, parts }) => {
      const stack = Object.entries(parts).filter(([, amount]) => amount > 0);
      const amounts = stack.map(([part, amount]) => `${figure(amount)}${part === 'count' ? '' : ` to ${part}s`}`);
      return html`<div style="${placed(span, at, at + length)}" title="${minuteOf(at).slice(0, isDaily ? 10 : undefined)}: ${amounts.join(', ')}">${stack.map(
        ([part, amount]) => html`<i class="${part}" style="height:${percent(amount / most)}"></i>`,
      )}</div>`;
    });
    return html`<div class="lane"><div>${title}<br><small>0 to ${figure(most)}</small></div><div class="columns" role="img" aria-label="${title}, at most ${figure(most)}">${columns}</div></div>`;
  });
  return (
    panels.length > 0 &&
    html`<section id="chart"><h2>${isDaily ? 'Day by day' : 'Hour by hour'}, in UTC</h2>
<p class="legend"><span><i class="fault"></i> lost to faults</span><span><i class="rollout"></i> lost to rollouts</span></p>
<div class="card">${panels}<div class="lane"><div></div>${timeAxis(span)}</div></div></section>`
  );
}
