import { someOf } from '../../shared/model/text.ts';
import { formatDuration, seconds } from '../../shared/model/time.ts';
import type { Forecast, Totals } from '../local/forecast/forecast.ts';
import type { RolloutOutcome } from '../local/simulation/rollouts.ts';
import { figure } from './amounts.ts';
import { describeUnchecked } from './impact.ts';
import { formatTable } from './table.ts';
import { counted, lines, paragraphs, plain } from './terminal.ts';

const MOST_ROWS = 20;

function describeDisrupted(disrupted: RolloutOutcome['disrupted']): string {
  const worstFirst = disrupted.toSorted((a, b) => Number(!!b.failed) - Number(!!a.failed) || b.gpuHours - a.gpuHours);
  const rows = worstFirst.slice(0, MOST_ROWS).map(({ workload, restarts, pods, gpuHours, failed, stranded }) => [
    workload,
    figure(restarts),
    figure(pods.length),
    figure(gpuHours),
    failed
      ? { text: `fails for good: ${failed}`, style: 'red' as const }
      : {
          text: stranded ? `${counted(stranded, 'pod')} left without a running replacement` : '',
          style: 'yellow' as const,
        },
  ]);
  const more = disrupted.length - rows.length;
  return lines([
    formatTable(['WORKLOAD', 'RESTARTS', 'EVICTIONS', 'GPU-HOURS LOST', ''], rows),
    more > 0 && `and ${figure(more)} more; -o json has them all`,
  ]);
}

export function describeOutcome(outcome: RolloutOutcome): string {
  const { name, phase, done, total, limit, seconds: took, disrupted, protectedJobs = [], failures = [] } = outcome;
  const time = took === undefined ? '' : ` after ${formatDuration(seconds(took))}`;
  const unchecked = disrupted.flatMap(({ workload, unchecked }) => (unchecked ? workload : []));
  return lines([
    plain(
      `Rollout ${name} is ${phase}${time}: ${figure(done)} of ${counted(total, 'node')} done${limit ? `; ${limit}` : ''}.`,
    ),
    ...protectedJobs.map(({ workload, reason }) => plain(`It waits for ${workload} to end: ${reason}`)),
    ...failures.slice(0, 3).map(({ node, reason }) => plain(`It fails on ${node}: ${reason}`)),
    disrupted.length > 0 && describeDisrupted(disrupted),
    describeUnchecked(unchecked),
  ]);
}

function describeAlternatives(
  heading: string,
  totals: Totals,
  alternatives: Totals[],
  labelOf: (each: Totals) => string,
): string {
  const rowOf = (
    label: string,
    { restarts, gpuHours, seconds: took = 0, phase, mostNodesOut }: Totals,
    saves: string,
  ) => [
    label,
    figure(restarts),
    figure(gpuHours),
    phase === 'up-to-date' ? formatDuration(seconds(took)) : 'unfinished',
    figure(mostNodesOut),
    saves,
  ];
  const savingOf = ({ restarts, gpuHours }: Totals) => {
    const [fewer, less] = [totals.restarts - restarts, totals.gpuHours - gpuHours];
    const parts = [fewer > 0 && counted(fewer, 'restart'), less >= 0.05 && `${figure(less)} GPU-hours`];
    return parts.filter(Boolean).join(' and ') || 'nothing';
  };
  return formatTable(
    [heading, 'RESTARTS', 'GPU-HOURS LOST', 'TAKES', 'MOST NODES OUT', 'SAVES'],
    [rowOf('as it is', totals, '-'), ...alternatives.map((each) => rowOf(labelOf(each), each, savingOf(each)))],
  );
}

function describePatience({ totals, patience: { alternatives, unknownEnds } }: Forecast): string {
  const labelOf = ({ letJobsFinishSeconds: time }: Totals) => `${time} (${formatDuration(seconds(time))})`;
  return lines([
    alternatives.length > 0 && describeAlternatives('LETJOBSFINISHSECONDS', totals, alternatives, labelOf),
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
    lines(assumptions.map((text) => plain(`Assuming ${text}.`))),
    describeOutcome(rollout),
    alternatives.length > 0
      ? describeAlternatives('GANGS.MAXNODES', totals, alternatives, ({ maxNodes }) => String(maxNodes))
      : totals.restarts > 0
        ? cost
        : 'No workload is interrupted.',
    describePatience(forecast),
  ]);
}
