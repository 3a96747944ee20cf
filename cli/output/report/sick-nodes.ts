// A timeline of each node that had a fault or a repair.

import { someOf } from '../../../shared/model/text.ts';
import { formatDuration } from '../../../shared/model/time.ts';
import type { Span } from '../../insight/summary/entries.ts';
import type { SickNode, Summary } from '../../insight/summary/summary.ts';
import { figure } from '../amounts.ts';
import { counted } from '../terminal.ts';
import { spanOfChart } from './chart.ts';
import { folded, type Html, html } from './html.ts';
import { minuteOf, placed, timeAxis } from './time-axis.ts';

const LEGEND = { mark: 'a fault', fault: 'in repair', held: 'held', rollout: 'in a rollout' };

type Spell = SickNode['timeline'][number];

const classOf = ({ cause, state }: Spell) => (state === 'held' ? 'held' : cause === 'rollout' ? cause : 'fault');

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
  return html`<details class="sick"><summary class="lane"><div><b>${node}</b> <small>${facts}</small></div><div class="track">${events.map(
    ({ at, text, kind, style }) => html`<i class="${kind}" style="${style}" title="${minuteOf(at)}: ${text}"></i>`,
  )}</div></summary><p class="soft">${[someOf(codes, 8), counted(reboots, 'reboot')].filter(Boolean).join('; ')}</p><ul>${events.map(
    ({ at, text, kind }) =>
      html`<li><small>${minuteOf(at)}</small> ${kind === 'mark' ? html`<b>${text}</b>` : text}</li>`,
  )}</ul></details>`;
}

export function sickNodeSection(summary: Summary): Html | false {
  const [{ sickNodes }, span] = [summary, spanOfChart(summary)];
  const card = (some: SickNode[]) =>
    html`<div class="card"><div class="lane"><div></div>${timeAxis(span)}</div>${some.map((each) => timeline(each, span))}</div>`;
  return (
    sickNodes.length > 0 &&
    html`<section id="sick-nodes"><h2>Sick nodes, the worst first</h2>
<p class="legend">${Object.entries(LEGEND).map(([kind, text]) => html`<span><i class="${kind}"></i> ${text}</span>`)}<span>Open a row for its times.</span></p>
${folded(sickNodes, card)}</section>`
  );
}
