// The report's summary of the history: its figures, a chart of them over time, and a timeline of each sick node.

import { sum } from '../../../shared/model/collections.ts';
import { someOf } from '../../../shared/model/text.ts';
import { days, formatDuration, formatTime, hours, type Instant, minutes, seconds } from '../../../shared/model/time.ts';
import type { Span } from '../../insight/summary/entries.ts';
import type { Summary } from '../../insight/summary/summary.ts';
import { describeSpan, faultCountRow, figuresOf, interruptionRow, machineRow } from '../insight/summary.ts';
import { counted, figure } from '../terminal.ts';
import { folded, type Html, html, section, soft, table } from './html.ts';

const STEPS = [
  ...[1, 5, 15, 30].map(minutes),
  ...[1, 3, 6, 12].map(hours),
  ...[1, 2, 4, 7, 14, 28, 56, 112, 364].map(days),
];
const MOST_TICKS = 8;

const DAY = new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric', timeZone: 'UTC' });

/** `2026-03-02 14:30`, in UTC. */
const minuteOf = (at: Instant): string => formatTime(at).slice(0, 16).replace('T', ' ');

const percent = (share: number): string => `${+(100 * share).toFixed(3)}%`;

/** The style of something that lasts from one time to another, in a box that is as wide as the span. */
function placed({ since, until }: Span, from: Instant, to?: Instant): string {
  const share = (ms: number) => percent(ms / (until - since || 1));
  return `left:${share(from - since)}${to === undefined ? '' : `;width:${share(to - from)}`}`;
}

function timeAxis(span: Span): Html {
  const length = span.until - span.since;
  const step = STEPS.find((each) => length / each <= MOST_TICKS) ?? length / MOST_TICKS;
  const ticks: Html[] = [];
  // A label at the very end would have no room.
  for (let at = Math.ceil(span.since / step) * step; at < span.until - length / 16; at += step) {
    const label = step >= days(1) || at % days(1) === 0 ? DAY.format(at) : minuteOf(at).slice(-5);
    ticks.push(html`<span style="${placed(span, at)}">${label}</span>`);
  }
  return html`<div class="lane"><div></div><div class="axis">${ticks}</div></div>`;
}

const legend = (texts: Record<string, string>) =>
  Object.entries(texts).map(([kind, text]) => html`<span><i class="${kind}"></i> ${text}</span>`);

/** Each part is named by its class, and they are stacked in order. */
const PANELS: Record<string, (period: Summary['overTime'][number]) => Record<string, number>> = {
  'GPU-hours lost': ({ gpuHours }) => ({ fault: gpuHours.faults, rollout: gpuHours.rollouts }),
  'Most nodes out at once': ({ mostNodesOut }) => ({ count: mostNodesOut }),
  Faults: ({ faults }) => ({ count: faults }),
  'Pods evicted': ({ evictions }) => ({ count: evictions }),
};

const totalOf = (parts: Record<string, number>) => sum(Object.values(parts));

function chart(summary: Summary, span: Span) {
  const length = seconds(summary.periodSeconds);
  const isDaily = length === days(1);
  const panels = Object.entries(PANELS).flatMap(([title, partsOf]) => {
    const periods = summary.overTime.map((period) => ({ at: period.at, parts: partsOf(period) }));
    const drawn = periods.filter(({ parts }) => totalOf(parts) > 0);
    if (drawn.length === 0) return [];
    const most = drawn.reduce((high, { parts }) => Math.max(high, totalOf(parts)), 0);
    const columns = drawn.map(({ at, parts }) => {
      const stack = Object.entries(parts).filter(([, amount]) => amount > 0);
      const amounts = stack.map(([part, amount]) => `${figure(amount)}${part === 'count' ? '' : ` to ${part}s`}`);
      const period = minuteOf(at).slice(0, isDaily ? 10 : undefined);
      const bars = stack.map(
        ([part, amount]) => html`<i class="${part}" style="height:${percent(amount / most)}"></i>`,
      );
      return html`<div style="${placed(span, at, at + length)}" title="${period}: ${amounts.join(', ')}">${bars}</div>`;
    });
    return html`<div class="lane"><div>${title}<br><small>0 to ${figure(most)}</small></div>
<div class="columns" role="img" aria-label="${title}, at most ${figure(most)}">${columns}</div></div>`;
  });
  if (panels.length === 0) return undefined;
  const key = legend({ fault: 'lost to faults', rollout: 'lost to rollouts' });
  const content = html`<p class="legend">${key}</p><div class="card">${panels}${timeAxis(span)}</div>`;
  return section('chart', `${isDaily ? 'Day by day' : 'Hour by hour'}, in UTC`, content);
}

const TIMELINE_LEGEND = { mark: 'a fault', fault: 'in repair', held: 'held', rollout: 'in a rollout' };

type SickNode = Summary['sickNodes'][number];

function classOf({ cause, state }: SickNode['timeline'][number]): keyof typeof TIMELINE_LEGEND {
  if (state === 'held') return state;
  return cause === 'rollout' ? cause : 'fault';
}

/** A repair of minutes is a sliver of a month, so the row opens on the same in words. */
function timeline({ node, failures, reboots, hoursOut, codes, faults, timeline: spells }: SickNode, span: Span): Html {
  const events = [
    ...faults.map(({ at, code }) => ({ at, text: code, kind: 'mark', style: placed(span, at) })),
    ...spells.map((spell) => ({
      at: spell.from,
      text: `${spell.state} for ${formatDuration(spell.to - spell.from)}`,
      kind: classOf(spell),
      style: placed(span, spell.from, spell.to),
    })),
  ].sort((a, b) => a.at - b.at);
  const facts = `${counted(failures, 'failure')}, ${figure(hoursOut)} h out`;
  const marks = events.map(
    ({ at, text, kind, style }) => html`<i class="${kind}" style="${style}" title="${minuteOf(at)}: ${text}"></i>`,
  );
  const items = events.map(
    ({ at, text, kind }) =>
      html`<li><small>${minuteOf(at)}</small> ${kind === 'mark' ? html`<b>${text}</b>` : text}</li>`,
  );
  const causes = [someOf(codes, 8), counted(reboots, 'reboot')].filter(Boolean).join('; ');
  return html`<details class="sick">
<summary class="lane"><div><b>${node}</b> <small>${facts}</small></div><div class="track">${marks}</div></summary>
${soft(causes)}<ul>${items}</ul></details>`;
}

function timelines(sickNodes: SickNode[], span: Span) {
  if (sickNodes.length === 0) return undefined;
  const card = (some: SickNode[]) =>
    html`<div class="card">${timeAxis(span)}${some.map((each) => timeline(each, span))}</div>`;
  return html`<p class="legend">${legend(TIMELINE_LEGEND)}<span>Open a row for its times.</span></p>${folded(sickNodes, card)}`;
}

export function summarySections(summary: Summary): Html {
  const { overTime, periodSeconds, until } = summary;
  // From the start of the first period to the end of the last.
  const span = {
    since: overTime[0]?.at ?? until,
    until: (overTime.at(-1)?.at ?? until) + seconds(periodSeconds),
  };
  const figures = Object.entries(figuresOf(summary)).map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`);
  const ranking = (id: string, rows?: Html) => rows && html`<div id="${id}" class="ranking">${rows}</div>`;
  const cards = [
    html`<dl class="card">${figures}</dl>`,
    ranking('kinds', table(summary.faults, faultCountRow)),
    ranking('workloads', table(summary.workloads, interruptionRow)),
    ranking('namespaces', table(summary.namespaces, interruptionRow)),
  ];
  return html`${[
    section('summary', 'Summary', [soft(describeSpan(summary)), html`<div class="pair">${cards}</div>`]),
    chart(summary, span),
    section(
      'machines',
      'Machines to send back, the worst first',
      table(summary.machinesToSendBack, machineRow('Node')),
    ),
    section('sick-nodes', 'Sick nodes, the worst first', timelines(summary.sickNodes, span)),
  ]}`;
}
