import { someOf } from '../../../shared/model/text.ts';
import { formatDuration, formatTime, seconds } from '../../../shared/model/time.ts';
import type { Interruptions } from '../../insight/summary/interruptions.ts';
import type { Machine } from '../../insight/summary/machines.ts';
import type { Spread } from '../../insight/summary/spread.ts';
import type { Loss, Summary } from '../../insight/summary/summary.ts';
import { figure } from '../amounts.ts';
import { formatTable } from '../table.ts';
import { counted, lines, paragraphs } from '../terminal.ts';

const MOST_ROWS = 10;

/** With its times spelt out. */
export function summaryData(summary: Summary) {
  const { since, until, firstEntry, sickNodes, overTime } = summary;
  return {
    ...summary,
    since: formatTime(since),
    until: formatTime(until),
    firstEntry: firstEntry === undefined ? undefined : formatTime(firstEntry),
    sickNodes: sickNodes.map((node) => ({
      ...node,
      faults: node.faults.map((fault) => ({ ...fault, at: formatTime(fault.at) })),
      timeline: node.timeline.map((spell) => ({ ...spell, from: formatTime(spell.from), to: formatTime(spell.to) })),
    })),
    overTime: overTime.map((period) => ({ ...period, at: formatTime(period.at) })),
  };
}

function topOf(header: string[], rows: (string | number)[][]): string | undefined {
  if (rows.length === 0) return undefined;
  const shown = rows
    .slice(0, MOST_ROWS)
    .map((row) => row.map((cell) => (typeof cell === 'number' ? figure(cell) : cell)));
  return lines([formatTable(header, shown), rows.length > MOST_ROWS && `and ${rows.length - MOST_ROWS} more`]);
}

function describeSpread(spread: Spread | undefined, noun: string): string {
  if (!spread) return '-';
  const [median, p90, longest] = [spread.median, spread.p90, spread.longest].map((each) =>
    formatDuration(seconds(each)),
  );
  return `median ${median}, 90% within ${p90}, longest ${longest} (${counted(spread.count, noun)})`;
}

const describeLoss = ({ gpuHours, uncountedNodeHours: more }: Loss) =>
  `${figure(gpuHours)} GPU-hours${more > 0 ? `, and ${figure(more)} hours of nodes whose GPUs were not recorded` : ''}`;

const COUNTS = ['INTERRUPTIONS', 'PODS', 'BY FAULTS', 'BY ROLLOUTS'];
export const countsOf = (row: Interruptions) => [row.interruptions, row.pods, row.byFaults, row.byRollouts];

export const machineRow = ({ node, providerID, instanceType, failures, reboots, codes, gpuUUIDs }: Machine) => [
  node,
  providerID ?? '-',
  instanceType ?? '-',
  failures,
  reboots,
  someOf(codes, 4),
  someOf(gpuUUIDs, 8) || '-',
];

export function describeSpan({ since, until, firstEntry = since }: Summary): string {
  const later = firstEntry > since ? `; the history begins at ${formatTime(firstEntry)}` : '';
  return `From ${formatTime(since)} to ${formatTime(until)}${later}`;
}

/** By their labels. */
export function figuresOf(summary: Summary): Record<string, string> {
  const { faults, sickNodes, lost, repairs, held, reboots, replacements, waitedForSlot: waited } = summary;
  const faultCount = faults.reduce((total, { count }) => total + count, 0);
  return {
    faults:
      faultCount > 0
        ? `${figure(faultCount)} on ${counted(sickNodes.filter(({ codes }) => codes.length > 0).length, 'node')}`
        : '0',
    repairs: `${figure(repairs)}, with ${counted(reboots, 'reboot')} and ${counted(replacements, 'replacement')}; ${figure(held)} had to be held`,
    'fault to eviction': describeSpread(summary.faultToEviction, 'pod'),
    'fault to return': describeSpread(summary.faultToReturn, 'repair'),
    'lost to faults': describeLoss(lost.faults),
    'waited for a slot':
      waited.repairs > 0
        ? `${counted(waited.repairs, 'repair')}, for ${figure(waited.nodeHours)} node-hours in all`
        : '-',
    'lost to rollouts': describeLoss(lost.rollouts),
    ...(lost.requests.nodeHours > 0 && { 'spent on requests': describeLoss(lost.requests) }),
    'most out at once': counted(summary.mostNodesOut, 'node'),
    'breaker trips': figure(summary.breakerTrips),
  };
}

export function describeSummary(summary: Summary): string {
  const { faults, sickNodes } = summary;
  return paragraphs([
    `${describeSpan(summary)}:`,
    lines(Object.entries(figuresOf(summary)).map(([label, text]) => `  ${label.padEnd(19)}${text}`)),
    topOf(
      ['FAULT', 'TIMES', 'NODES'],
      faults.map(({ code, count, nodes }) => [code, count, nodes]),
    ),
    topOf(
      ['KEEPS FAILING', 'FAILURES', 'REBOOTS', 'HOURS OUT', 'FAULTS'],
      sickNodes
        .filter(({ failures }) => failures > 1)
        .map((each) => [each.node, each.failures, each.reboots, each.hoursOut, someOf(each.codes, 2)]),
    ),
    topOf(
      ['TO SEND BACK', 'INSTANCE', 'TYPE', 'FAILURES', 'REBOOTS', 'FAULTS', 'GPUS'],
      summary.machinesToSendBack.map(machineRow),
    ),
    topOf(
      ['WORKLOAD', ...COUNTS],
      summary.workloads.map((row) => [row.workload, ...countsOf(row)]),
    ),
    topOf(
      ['NAMESPACE', ...COUNTS],
      summary.namespaces.map((row) => [row.namespace, ...countsOf(row)]),
    ),
  ]);
}
