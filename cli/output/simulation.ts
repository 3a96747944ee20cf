import { unique } from '../../shared/model/collections.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { someOf } from '../../shared/model/text.ts';
import { formatDuration, formatTime } from '../../shared/model/time.ts';
import type { RepairResult } from '../local/simulation/repairs.ts';
import type { Simulation, TimelineEntry } from '../local/simulation/simulate.ts';
import type { JobCounts } from '../local/simulation/workloads/job-queue.ts';
import { describeSummary, summaryData } from './insight/summary.ts';
import { NOTICE_STYLES } from './notice-styles.ts';
import { describeOutcome } from './rollout-outcome.ts';
import { wholeTable } from './table.ts';
import { counted, figure, lines, paragraphs, plain } from './terminal.ts';

/** `+5:00`, `+1:05:00` */
function offset(ms: number): string {
  const total = Math.floor(ms / 1000);
  const hours = Math.floor(total / 3600);
  const minutes = Math.floor(total / 60) % 60;
  const seconds = total % 60;
  const pad = (count: number) => String(count).padStart(2, '0');
  return hours > 0 ? `+${hours}:${pad(minutes)}:${pad(seconds)}` : `+${minutes}:${pad(seconds)}`;
}

function podOutcomes({ timeline, open }: Simulation) {
  const podsWith = (type: string) =>
    unique(timeline.filter((entry) => entry.type === type).map(({ object = '' }) => object.replace(/^pod\//, '')));
  const evicted = podsWith('PodEvicted');
  const waiting = open.filter(({ state }) => state !== 'observed').map(keyOf);
  const observed = podsWith('EvictionObserved').filter((pod) => !evicted.includes(pod));
  const accounted = new Set([...evicted, ...waiting, ...observed]);
  return { evicted, spared: podsWith('EvictionCancelled').filter((pod) => !accounted.has(pod)), waiting, observed };
}

export function simulationData(simulation: Simulation) {
  const { description, start, end, timeline } = simulation;
  return {
    description,
    start: formatTime(start),
    end: formatTime(end),
    timeline: timeline.map(({ at, ...entry }) => ({ at: formatTime(at), seconds: (at - start) / 1000, ...entry })),
    ...podOutcomes(simulation),
    rollouts: simulation.rollouts,
    repairs: simulation.repairs,
    jobs: simulation.jobs,
    summary: summaryData(simulation.summary),
  };
}

const listed = (noun: string, label: string, names: string[]) =>
  names.length > 0 && plain(`${counted(names.length, noun)} ${label}: ${someOf(names, 8)}`);

const ENDINGS: Partial<Record<RepairResult['outcome'], string>> = {
  repaired: 'is back in service',
  replaced: 'was given up for another machine',
};

function describeRepair({ node, codes, outcome, seconds: took, reason }: RepairResult): string {
  const ending = ENDINGS[outcome] ?? (reason ? `is still ${outcome}` : `had its repair ${outcome}`);
  const cause = codes.join(' and ') || 'its fault';
  return plain(`Node ${node} ${ending} ${formatDuration(took * 1000)} after ${cause}${reason ? `: ${reason}` : ''}.`);
}

function describeJobs({ total, finished, waiting, tooLarge }: JobCounts): string {
  const queued = waiting > 0 ? `; ${figure(waiting)} still queued` : '';
  const leftOut = tooLarge > 0 ? `; ${figure(tooLarge)} left out, as the fleet has too few GPUs` : '';
  return `${figure(finished)} of ${counted(total, 'job')} finished${queued}${leftOut}.`;
}

/** A state that a node passes at once says nothing that its next line does not. */
function withoutPassingStates(timeline: TimelineEntry[]): TimelineEntry[] {
  const isState = ({ type }: TimelineEntry) => type === 'NodeUpgradeChanged' || type === 'RepairChanged';
  const moment = ({ at, object, message }: TimelineEntry) => `${at} ${object} ${message.split(':')[0]}`;
  const last = new Map(timeline.filter(isState).map((entry) => [moment(entry), entry]));
  return timeline.filter((entry) => !isState(entry) || last.get(moment(entry)) === entry);
}

/** A log of faults or jobs makes too long a timeline to print unasked, and ends with the sums. */
export function describeSimulation(simulation: Simulation, show: { timeline: boolean; sums: boolean }): string {
  const { description, start, timeline, jobs, rollouts, repairs } = simulation;
  const { evicted, spared, waiting, observed } = podOutcomes(simulation);
  const stillOpen = repairs.flatMap(({ node, outcome, reason }) => (reason ? `${node} (${outcome})` : []));
  const outcomes = lines([
    listed('pod', 'evicted', evicted),
    listed('pod', 'spared', spared),
    listed('pod', 'still waiting', waiting),
    listed('pod', 'would have been evicted with "mode: enforce"', observed),
    jobs && describeJobs(jobs),
    ...rollouts.map(describeOutcome),
    ...(show.sums ? [listed('repair', 'still open', stillOpen)] : repairs.map(describeRepair)),
  ]);
  return paragraphs([
    description && plain(description.trim().replace(/\s+/g, ' ')),
    wholeTable(show.timeline ? withoutPassingStates(timeline) : [], ({ at, type, object = '', message }) => ({
      Time: offset(at - start),
      Object: object,
      'What happened': { text: message, style: NOTICE_STYLES[type] },
    })),
    outcomes || (!show.sums && 'No pod was evicted.'),
    show.sums && describeSummary(simulation.summary),
  ]);
}
