import type { Summary } from '../../insight/summary/summary.ts';
import { figure } from '../amounts.ts';
import { countsOf, describeSpan, figuresOf, machineRow } from '../insight/summary.ts';
import { chart } from './chart.ts';
import { type Html, html, table } from './html.ts';
import { sickNodeSection } from './sick-nodes.ts';

const COUNTS = ['Interruptions', 'Pods', 'By faults', 'By rollouts'];

function ranking(id: string, header: string[], rows: [string, ...number[]][]): Html | false {
  const shown = rows.map(([name, ...counts]) => [name, ...counts.map(figure)]);
  return rows.length > 0 && html`<div id="${id}" class="ranking">${table(header, shown)}</div>`;
}

function machineSection({ machinesToSendBack: machines }: Summary): Html | false {
  const header = ['Node', 'Instance', 'Type', 'Failures', 'Reboots', 'Faults', 'GPUs'];
  return (
    machines.length > 0 &&
    html`<section id="machines"><h2>Machines to send back, the worst first</h2>${table(header, machines.map(machineRow))}</section>`
  );
}

export function summarySections(summary: Summary): Html {
  const { faults, workloads, namespaces } = summary;
  return html`<section id="summary"><h2>Summary</h2><p class="soft">${describeSpan(summary)}</p>
<div class="pair"><dl class="card">${Object.entries(figuresOf(summary)).map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl>
${ranking(
  'kinds',
  ['Fault', 'Times', 'Nodes'],
  faults.map(({ code, count, nodes }) => [code, count, nodes]),
)}
${ranking(
  'workloads',
  ['Workload', ...COUNTS],
  workloads.map((row) => [row.workload, ...countsOf(row)]),
)}
${ranking(
  'namespaces',
  ['Namespace', ...COUNTS],
  namespaces.map((row) => [row.namespace, ...countsOf(row)]),
)}</div></section>
${chart(summary)}
${machineSection(summary)}
${sickNodeSection(summary)}`;
}
