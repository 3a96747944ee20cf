import { sum } from '../../../shared/model/collections.ts';
import { someOf } from '../../../shared/model/text.ts';
import { formatDuration, formatTime, seconds } from '../../../shared/model/time.ts';
import type { Machine } from '../../insight/summary/machines.ts';
import type { Summary } from '../../insight/summary/summary.ts';
import { tableOfAtMost } from '../table.ts';
import { counted, figure, lines, paragraphs } from '../terminal.ts';

const shortTable = tableOfAtMost(10);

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

function describeSpread(spread: Summary['faultToReturn'], noun: string): string {
  if (!spread) return '-';
  const time = (rank: keyof typeof spread) => formatDuration(seconds(spread[rank]));
  return `median ${time('median')}, 90% within ${time('p90')}, longest ${time('longest')} (${counted(spread.count, noun)})`;
}

const describeLoss = ({ gpuHours, uncountedNodeHours: more }: Summary['lost']['faults']) =>
  `${figure(gpuHours)} GPU-hours${more > 0 ? `, and ${figure(more)} hours of nodes whose GPUs were not recorded` : ''}`;

export const faultCountRow = ({ code, count, nodes }: Summary['faults'][number]) => ({
  Fault: code,
  Times: count,
  Nodes: nodes,
});

export const interruptionRow = (row: Summary['workloads' | 'namespaces'][number]) => ({
  ...('workload' in row ? { Workload: row.workload } : { Namespace: row.namespace }),
  Interruptions: row.interruptions,
  Pods: row.pods,
  'By faults': row.byFaults,
  'By rollouts': row.byRollouts,
});

export const machineRow = (heading: string) => (machine: Machine) => ({
  [heading]: machine.node,
  Instance: machine.providerID,
  Type: machine.instanceType,
  Failures: machine.failures,
  Reboots: machine.reboots,
  Faults: someOf(machine.codes, 4),
  GPUs: someOf(machine.gpuUUIDs, 8) || '-',
});

export function describeSpan({ since, until, firstEntry = since }: Summary): string {
  const later = firstEntry > since ? `; the history begins at ${formatTime(firstEntry)}` : '';
  return `From ${formatTime(since)} to ${formatTime(until)}${later}`;
}

/** By their labels. */
export function figuresOf(summary: Summary): Record<string, string> {
  const { faults, sickNodes, lost, repairs, held, reboots, replacements, waitedForSlot: waited } = summary;
  const faultCount = sum(faults.map(({ count }) => count));
  const faulty = sickNodes.filter(({ codes }) => codes.length > 0);
  const waits = `${counted(waited.repairs, 'repair')}, for ${figure(waited.nodeHours)} node-hours in all`;
  return {
    faults: faultCount > 0 ? `${figure(faultCount)} on ${counted(faulty.length, 'node')}` : '0',
    repairs: `${figure(repairs)}, with ${counted(reboots, 'reboot')} and ${counted(replacements, 'replacement')}; ${figure(held)} had to be held`,
    'fault to eviction': describeSpread(summary.faultToEviction, 'pod'),
    'fault to return': describeSpread(summary.faultToReturn, 'repair'),
    'lost to faults': describeLoss(lost.faults),
    'waited for a slot': waited.repairs > 0 ? waits : '-',
    'lost to rollouts': describeLoss(lost.rollouts),
    ...(lost.requests.nodeHours > 0 && { 'spent on requests': describeLoss(lost.requests) }),
    'most out at once': counted(summary.mostNodesOut, 'node'),
    'breaker trips': figure(summary.breakerTrips),
  };
}

export function describeSummary(summary: Summary): string {
  const keepFailing = summary.sickNodes.filter(({ failures }) => failures > 1);
  return paragraphs([
    `${describeSpan(summary)}:`,
    lines(Object.entries(figuresOf(summary)).map(([label, text]) => `  ${label.padEnd(19)}${text}`)),
    shortTable(summary.faults, faultCountRow),
    shortTable(keepFailing, (each) => ({
      'Keeps failing': each.node,
      Failures: each.failures,
      Reboots: each.reboots,
      'Hours out': each.hoursOut,
      Faults: someOf(each.codes, 2),
    })),
    shortTable(summary.machinesToSendBack, machineRow('To send back')),
    shortTable(summary.workloads, interruptionRow),
    shortTable(summary.namespaces, interruptionRow),
  ]);
}
