import { sortBy } from '../../shared/model/collections.ts';
import { someOf } from '../../shared/model/text.ts';
import { formatDuration, seconds } from '../../shared/model/time.ts';
import type { Forecast, Totals } from '../local/forecast/forecast.ts';
import type { RolloutOutcome } from '../local/simulation/rollouts.ts';
import { describeUnchecked } from './impact.ts';
import { type Cell, tableOfAtMost, wholeTable } from './table.ts';
import { counted, figure, lines, paragraphs, plain, plainLines } from './terminal.ts';

const shortTable = tableOfAtMost(20);

function aftermath({ failed, stranded }: RolloutOutcome['disrupted'][number]): Cell {
  if (failed) return { text: `fails for good: ${failed}`, style: 'red' };
  return stranded ? { text: `${counted(stranded, 'pod')} left without a running replacement`, style: 'yellow' } : '';
}

export function describeOutcome(outcome: RolloutOutcome): string {
  const { name, phase, done, total, limit, seconds: took, disrupted, protectedJobs = [], failures = [] } = outcome;
  const time = took === undefined ? '' : ` after ${formatDuration(seconds(took))}`;
  const worstFirst = sortBy(disrupted, ({ failed, gpuHours }) => [!failed, -gpuHours]);
  return lines([
    plainLines([
      `Rollout ${name} is ${phase}${time}: ${figure(done)} of ${counted(total, 'node')} done${limit ? `; ${limit}` : ''}.`,
      ...protectedJobs.map(({ workload, reason }) => `It waits for ${workload} to end: ${reason}`),
      ...failures.slice(0, 3).map(({ node, reason }) => `It fails on ${node}: ${reason}`),
    ]),
    shortTable(worstFirst, (each) => ({
      Workload: each.workload,
      Restarts: each.restarts,
      Evictions: each.pods.length,
      'GPU-hours lost': each.gpuHours,
      '': aftermath(each),
    })),
    describeUnchecked(disrupted.flatMap(({ workload, unchecked }) => (unchecked ? workload : []))),
  ]);
}

function describeSaving(totals: Totals, { restarts, gpuHours }: Totals): string {
  const fewer = totals.restarts - restarts;
  const less = totals.gpuHours - gpuHours;
  const parts = [fewer > 0 && counted(fewer, 'restart'), less >= 0.05 && `${figure(less)} GPU-hours`];
  return parts.filter(Boolean).join(' and ') || 'nothing';
}

function describeAlternatives(setting: string, totals: Totals, others: Totals[], labelOf: (each: Totals) => string) {
  if (others.length === 0) return undefined;
  return wholeTable([totals, ...others], (each) => ({
    [setting]: each === totals ? 'as it is' : labelOf(each),
    Restarts: each.restarts,
    'GPU-hours lost': each.gpuHours,
    Takes: each.phase === 'up-to-date' ? formatDuration(seconds(each.seconds ?? 0)) : 'unfinished',
    'Most nodes out': each.mostNodesOut,
    Saves: each === totals ? '-' : describeSaving(totals, each),
  }));
}

function describePatience({ totals, patience: { alternatives, unknownEnds } }: Forecast): string {
  const labelOf = ({ letJobsFinishSeconds: time }: Totals) => `${time} (${formatDuration(seconds(time))})`;
  return lines([
    describeAlternatives('letJobsFinishSeconds', totals, alternatives, labelOf),
    unknownEnds.length > 0 &&
      plain(
        `What letting jobs finish would save is not known for ${someOf(unknownEnds, 3)}: with no activeDeadlineSeconds to tell its end, a job is taken to run on.`,
      ),
  ]);
}

export function describeForecast(forecast: Forecast): string {
  const { assumptions, rollout, totals, alternatives } = forecast;
  const cost = `In all: ${counted(totals.restarts, 'restart')} and ${figure(totals.gpuHours)} GPU-hours lost, with at most ${counted(totals.mostNodesOut, 'node')} out at once. A larger gangs.maxNodes would spare no gang a restart.`;
  return paragraphs([
    plainLines(assumptions.map((text) => `Assuming ${text}.`)),
    describeOutcome(rollout),
    describeAlternatives('gangs.maxNodes', totals, alternatives, ({ maxNodes }) => String(maxNodes)) ??
      (totals.restarts > 0 ? cost : 'No workload is interrupted.'),
    describePatience(forecast),
  ]);
}
