import { describeCause } from '../../../shared/engine/disruption/explain.ts';
import type { PlannedEviction } from '../../../shared/engine/preview/evictions.ts';
import { groupBy } from '../../../shared/model/collections.ts';
import { type Eviction, publicCause } from '../../../shared/model/eviction.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { formatDuration, formatTime, type Instant } from '../../../shared/model/time.ts';
import { type Cell, wholeTable } from '../table.ts';
import { counted, figure } from '../terminal.ts';

function due(at: Instant, now: Instant): Cell {
  if (at > now) return { text: `in ${formatDuration(at - now)}`, style: 'yellow' };
  return { text: at === now ? 'now' : `overdue ${formatDuration(now - at)}`, style: 'red' };
}

function forOperation(subject: string, all: PlannedEviction[]): string {
  const going = all.filter(({ obstacle }) => !obstacle);
  const nodes = counted(new Set(going.map(({ node }) => node.row.name)).size, 'node');
  const stuck = all.length - going.length;
  const parts = [
    going.length > 0 && `would evict ${counted(going.length, 'pod')} from ${nodes} as it goes`,
    stuck > 0 && `needs ${counted(stuck, 'pod')} gone that its policy does not let it evict`,
  ];
  return `${subject} ${parts.filter(Boolean).join(', and ')}.`;
}

const subjectOf = ({ request: { source } }: PlannedEviction) =>
  source.kind === 'repair' ? 'Repair' : `The rollout ${source.name}`;

export function describeEvictions(evictions: Eviction[], planned: PlannedEviction[], read: number, now: Instant) {
  const operations = [...groupBy(planned, subjectOf)].map(([subject, all]) => forOperation(subject, all));
  const pods = counted(read, 'pod');
  if (evictions.length > 0) return [forTaints(evictions, pods, now), ...operations].join('\n');
  if (operations.length === 0) return `No pod would be evicted (${pods} read).`;
  return [...operations, `No device taint evicts a pod (${pods} read).`].join('\n');
}

function forTaints(evictions: Eviction[], pods: string, now: Instant): string {
  const table = wholeTable(evictions, ({ at, causes: [first, ...later], ...pod }) => ({
    Pod: keyOf(pod),
    Node: pod.node,
    At: formatTime(at),
    Due: due(at, now),
    Why: describeCause(first) + (later.length > 0 ? ` (+${later.length} more)` : ''),
  }));
  const nodes = counted(new Set(evictions.map(({ node }) => node)).size, 'node');
  const atOnce = figure(evictions.filter(({ at }) => at <= now).length);
  return `${table}\n\n${figure(evictions.length)} of ${pods} would be evicted from ${nodes}; ${atOnce} due as of ${formatTime(now)}.`;
}

export function publicEviction({ at, causes, ...pod }: Eviction) {
  return { ...pod, at: formatTime(at), causes: causes.map(publicCause) };
}
