import { isStale } from '../../../shared/engine/freshness.ts';
import { groupBy } from '../../../shared/model/collections.ts';
import { poolId } from '../../../shared/model/fleet.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { someOf } from '../../../shared/model/text.ts';
import { formatDuration, relative, seconds } from '../../../shared/model/time.ts';
import type { BreakerStatus, Status } from '../../insight/status.ts';
import { describeFaults, describeRepairs, stateCell } from '../faults.ts';
import { POOL_HEADER, poolRow } from '../pool-rows.ts';
import { type Cell, formatTable } from '../table.ts';
import { counted, lines, paint, paragraphs, plain, type Style } from '../terminal.ts';
import { formatFields } from './why.ts';

/** Rows of one list that fit on a screen with the others. `-o json` has them all. */
const MOST_ROWS = 8;
const BAR_WIDTH = 30;

const signed = ({ by, at, reason }: NonNullable<Status['paused']>) => `by ${by} at ${at}${reason ? `: ${reason}` : ''}`;

function shortTable(header: string[], rows: Cell[][]): string | undefined {
  if (rows.length === 0) return undefined;
  const more =
    rows.length > MOST_ROWS ? `\n${paint('dim', `and ${rows.length - MOST_ROWS} more; -o json lists them all`)}` : '';
  return formatTable(header, rows.slice(0, MOST_ROWS)) + more;
}

export function describeBreaker(breaker: BreakerStatus): string {
  if (breaker.state === 'off') return 'off';
  const { maxNodes, windowSeconds, nodes, tripped } = breaker;
  const window = formatDuration(seconds(windowSeconds));
  return tripped
    ? `TRIPPED at ${tripped.at} by node ${tripped.node}, one more than ${tripped.limit} in ${window}; "drover breaker reset" closes it`
    : `closed: ${counted(nodes, 'node')} in the last ${window}, and the limit is ${maxNodes}`;
}

type Shown = Status & { running?: boolean };

/** A quiet cluster is heard from about once a minute, so the age is worth telling only if something is wrong. */
function freshness({ dataAgeSeconds: age, listing, failingWatches, running = true }: Shown): [string, Style?] {
  if (age === undefined) return [`incomplete: still listing ${listing.join(', ')}`, 'yellow'];
  const again = listing.length > 0 ? `; listing ${listing.join(', ')} again` : '';
  const old = `${formatDuration(seconds(age))} old${again}`;
  if (isStale(seconds(age))) return [`${old}; the watch is not hearing from the cluster`, 'red'];
  return running && failingWatches.length === 0 ? [`current${again}`] : [old, 'yellow'];
}

/** One line for each error, as an outage fails every kind alike. */
function failures({ failingWatches }: Status): [string, string, Style][] {
  return [...groupBy(failingWatches, ({ error }) => error)].map(([error, watches]) => [
    'Watch',
    `${watches.map(({ kind }) => kind).join(', ')} failing since ${watches.map(({ since }) => since).sort()[0]}: ${error}`,
    'red',
  ]);
}

function evictions({ evictions: all, repairs, rollouts, at }: Status): string {
  const operations = [
    { name: 'repair', nodes: repairs?.nodes ?? [] },
    ...rollouts.map(({ name, nodes }) => ({ name: `rollout ${name}`, nodes })),
  ];
  const refused = operations.flatMap(({ name, nodes }) =>
    nodes.flatMap(({ name: node, blockedEviction: refusal }): Cell[][] =>
      refusal ? [[refusal.pod, node, 'now', { text: `blocked: ${refusal.by} (${name})`, style: 'yellow' }]] : [],
    ),
  );
  const count = (state: string) => all.filter((each) => each.state === state).length;
  const observed = count('observed') > 0 ? `, ${count('observed')} due but only observed` : '';
  const heading = `${paint('bold', 'Evictions')}: ${count('pending')} pending, ${count('blocked') + refused.length} blocked${observed}`;
  const rows = all.map((each): Cell[] => [
    keyOf(each),
    each.node,
    relative(Date.parse(each.at), Date.parse(at)),
    each.blockedBy ? { text: `blocked: ${each.blockedBy}`, style: 'yellow' } : each.why,
  ]);
  return lines([heading, shortTable(['POD', 'NODE', 'DUE', 'WHY'], [...refused, ...rows])]);
}

type Rollout = Status['rollouts'][number];

/** Done, failed, under way and waiting. Each has its own character, so it reads without colour too. */
function bar({ total, done, failed, inProgress }: Rollout): string {
  const cells = (count: number) => (count === 0 ? 0 : Math.max(1, Math.floor((count * BAR_WIDTH) / total)));
  const [bad, working] = [cells(failed), cells(inProgress - failed)];
  const good = Math.min(cells(done), BAR_WIDTH - bad - working);
  const rest = '.'.repeat(BAR_WIDTH - good - bad - working);
  return `[${paint('green', '#'.repeat(good))}${paint('red', 'x'.repeat(bad))}${paint('cyan', '>'.repeat(working))}${paint('dim', rest)}]`;
}

function rollout(each: Rollout, now: number): string {
  const { name, phase, total, done, inProgress, failed, pending, limit, paused, nodes } = each;
  const { estimatedEnd: end, protectedJobs = [], uncheckedJobs = [], lettingJobsFinish = [] } = each;
  const counts = `${done}/${total} done, ${inProgress - failed} upgrading, ${failed} failed, ${pending} waiting`;
  const rows = nodes.map((node) => [
    node.name,
    stateCell(node),
    formatDuration(Math.max(0, now - Date.parse(node.since))),
    node.reason,
  ]);
  return lines([
    `${paint('bold', plain(`Rollout ${name}`))}: ${phase}${total > 0 ? `  ${bar(each)} ${counts}` : ''}`,
    formatFields([
      ['paused', paused && signed(paused), 'yellow'],
      ['limit', limit],
      ['ends', end && `about ${end} (${relative(Date.parse(end), now)}), at the pace so far`],
      [
        'unchecked',
        uncheckedJobs.length > 0 &&
          `${someOf(uncheckedJobs, 4)}: Drover may not read Jobs, so it does not evict their pods`,
        'red',
      ],
    ]),
    shortTable(
      ['WAITING FOR JOB', 'WHY'],
      protectedJobs.map(({ workload, reason }) => [workload, { text: reason, style: 'yellow' }]),
    ),
    shortTable(['NODE', 'STATE', 'FOR', 'REASON'], rows),
    shortTable(
      ['STILL IN SERVICE', 'REASON'],
      lettingJobsFinish.map(({ name, reason }) => [name, reason]),
    ),
  ]);
}

function strays(heading: string, nodes: Status['cordoned' | 'notReady']): string | undefined {
  const rows = nodes.map(({ name, rollout, reason }) => [name, rollout ?? '-', reason]);
  const table = shortTable(['NODE', 'ROLLOUT', 'REASON'], rows);
  return table && `${paint('bold', heading)}: ${counted(nodes.length, 'node')}\n${table}`;
}

function coverage({ coverageGaps: gaps }: Status): string {
  const rows = gaps.map(({ nodes, shouldRun, ...daemonSet }): Cell[] => [
    keyOf(daemonSet),
    { text: `${nodes.length} of ${shouldRun}`, style: 'red' },
    someOf(nodes, 4),
  ]);
  const table = shortTable(['DAEMONSET', 'MISSING FROM', 'NODES'], rows);
  return `${paint('bold', 'Coverage')}: ${table ? `gaps in ${counted(gaps.length, 'DaemonSet')}\n${table}` : 'no gaps'}`;
}

function describeAlerts({ alerts }: Status): [string | undefined, Style?] {
  if (!alerts) return [undefined];
  const { address, state, since, error, unmatched } = alerts;
  if (state === 'unreadable') return [`cannot read ${address} since ${since}: ${error}`, 'red'];
  if (state === 'not-read')
    return [`${address} has not been read yet; a stack needs the parameter alerts=true`, 'yellow'];
  return unmatched.length > 0 ? [`from ${address}; ${someOf(unmatched, 2)}`, 'yellow'] : [`from ${address}`];
}

export function describeStatus(status: Shown, source: string): string {
  const { mode, policyFile, paused, breaker, pools, faults, repairs, missingRights } = status;
  const short = pools.filter(({ shortages }) => shortages.length > 0);
  return paragraphs([
    formatFields(
      [
        ['Drover', source],
        ['Mode', mode === 'observe' ? 'observe: nothing is written to the cluster' : mode],
        ['Policy', policyFile && `from ${policyFile.path}`],
        [
          'Refused',
          policyFile?.refused &&
            `since ${policyFile.refused.at}, so the stored policy stays: ${policyFile.refused.error}`,
          'red',
        ],
        ['Lease', status.lease?.message, status.lease?.state === 'standby' ? 'yellow' : undefined],
        ['Paused', paused && `everything, ${signed(paused)}`, 'yellow'],
        ['Data', ...freshness(status)],
        ...failures(status),
        ['Alerts', ...describeAlerts(status)],
        [
          'RBAC',
          missingRights.length > 0 &&
            `Drover may not ${someOf(missingRights, 4)}; as an admin, run: drover manifests | kubectl apply -f - (for a "drover run", with --user NAME)`,
          'red',
        ],
        ['Breaker', describeBreaker(breaker), breaker.state === 'tripped' ? 'red' : undefined],
      ],
      '',
    ),
    describeFaults(faults, !!repairs, Date.parse(status.at), shortTable) ?? `${paint('bold', 'Faults')}: none`,
    repairs && describeRepairs(repairs, shortTable),
    evictions(status),
    ...status.rollouts.map((each) => rollout(each, Date.parse(status.at))),
    strays('Still cordoned by Drover', status.cordoned),
    strays('Driver not ready', status.notReady),
    shortTable(POOL_HEADER, pools.map(poolRow)),
    short.length > 0 &&
      paint('red', plain(`The DaemonSets do not fit on a fresh node of ${short.map(poolId).join(', ')}`)),
    coverage(status),
  ]);
}
