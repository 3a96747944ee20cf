import { isStale } from '../../../shared/engine/freshness.ts';
import { statusesIn } from '../../../shared/engine/preview/plan.ts';
import { groupBy } from '../../../shared/model/collections.ts';
import { poolId } from '../../../shared/model/fleet.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { someOf } from '../../../shared/model/text.ts';
import { formatDuration, type Instant, relative, seconds } from '../../../shared/model/time.ts';
import type { BreakerStatus, Status } from '../../insight/status.ts';
import { countUpgrades, describeFaults, describeRepairs, statusRow } from '../faults.ts';
import { poolRow } from '../pool-rows.ts';
import { grant, HELM_ALL_ROLES } from '../rights.ts';
import { type Cell, tableOfAtMost } from '../table.ts';
import { counted, lines, paint, paragraphs } from '../terminal.ts';
import { type Field, formatFields } from './why.ts';

/** Rows of one list that fit on a screen with the others. `-o json` has them all. */
const shortTable = tableOfAtMost(8);
const BAR_WIDTH = 30;

const signed = ({ by, at, reason }: NonNullable<Status['paused']>) => `by ${by} at ${at}${reason ? `: ${reason}` : ''}`;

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
function freshness({ dataAgeSeconds: age, listing, failingWatches, running = true }: Shown): Field {
  if (age === undefined) return ['Data', `incomplete: still listing ${listing.join(', ')}`, 'yellow'];
  const again = listing.length > 0 ? `; listing ${listing.join(', ')} again` : '';
  const old = `${formatDuration(seconds(age))} old${again}`;
  if (isStale(seconds(age))) return ['Data', `${old}; the watch is not hearing from the cluster`, 'red'];
  return running && failingWatches.length === 0 ? ['Data', `current${again}`] : ['Data', old, 'yellow'];
}

/** One line for each error, as an outage fails every kind alike. */
function failures({ failingWatches }: Status): string[] {
  return [...groupBy(failingWatches, ({ error }) => error)].map(([error, watches]) => {
    const [first] = watches.map(({ since }) => since).sort();
    return `${watches.map(({ kind }) => kind).join(', ')} failing since ${first}: ${error}`;
  });
}

const blocked = (why: string): Cell => ({ text: `blocked: ${why}`, style: 'yellow' });

function evictions(status: Status, now: Instant): string {
  const refused = statusesIn(status).flatMap(({ source, status: { name, blockedEviction: refusal } }) => {
    const purpose = source.kind === 'repair' ? 'repair' : `rollout ${source.name}`;
    if (!refusal) return [];
    return {
      Pod: refusal.pod,
      Node: name,
      Due: 'now',
      Why: blocked(`${refusal.by} (${purpose})`),
    };
  });
  const tainted = status.evictions.map((each) => ({
    Pod: keyOf(each),
    Node: each.node,
    Due: relative(Date.parse(each.at), now),
    Why: each.blockedBy ? blocked(each.blockedBy) : each.why,
  }));
  const count = (state: string) => status.evictions.filter((each) => each.state === state).length;
  const observed = count('observed') > 0 ? `, ${count('observed')} due but only observed` : '';
  return lines([
    `${paint('bold', 'Evictions')}: ${count('pending')} pending, ${count('blocked') + refused.length} blocked${observed}`,
    shortTable([...refused, ...tainted], (row) => row),
  ]);
}

type Rollout = Status['rollouts'][number];

/** Done, failed, under way and waiting. Each has its own character, so it reads without colour too. */
function bar({ total, done, failed, inProgress }: Rollout): string {
  const cells = (count: number) => (count === 0 ? 0 : Math.max(1, Math.floor((count * BAR_WIDTH) / total)));
  const bad = cells(failed);
  const working = cells(inProgress - failed);
  const good = Math.min(cells(done), BAR_WIDTH - bad - working);
  const rest = '.'.repeat(BAR_WIDTH - good - bad - working);
  const parts = [
    paint('green', '#'.repeat(good)),
    paint('red', 'x'.repeat(bad)),
    paint('cyan', '>'.repeat(working)),
    paint('dim', rest),
  ];
  return `[${parts.join('')}]`;
}

function rollout(each: Rollout, now: Instant): string {
  const { name, phase, total, limit, paused, nodes } = each;
  const { estimatedEnd: end, protectedJobs = [], uncheckedJobs = [], lettingJobsFinish = [] } = each;
  const unchecked = `${someOf(uncheckedJobs, 4)}: Drover may not read Jobs, so it does not evict their pods`;
  return lines([
    `${paint('bold', `Rollout ${name}`)}: ${phase}${total > 0 ? `  ${bar(each)} ${countUpgrades(each)}` : ''}`,
    formatFields([
      ['paused', paused && signed(paused), 'yellow'],
      ['limit', limit],
      ['ends', end && `about ${end} (${relative(Date.parse(end), now)}), at the pace so far`],
      ['unchecked', uncheckedJobs.length > 0 && unchecked, 'red'],
    ]),
    shortTable(protectedJobs, (job) => ({
      'Waiting for job': job.workload,
      Why: { text: job.reason, style: 'yellow' },
    })),
    shortTable(nodes, (node) =>
      statusRow(node, {
        For: formatDuration(Math.max(0, now - Date.parse(node.since))),
      }),
    ),
    shortTable(lettingJobsFinish, ({ name, reason }) => ({
      'Still in service': name,
      Reason: reason,
    })),
  ]);
}

function strays(heading: string, nodes: Status['cordoned']): string | undefined {
  const table = shortTable(nodes, ({ name, rollout, reason }) => ({
    Node: name,
    Rollout: rollout,
    Reason: reason,
  }));
  return table && `${paint('bold', heading)}: ${counted(nodes.length, 'node')}\n${table}`;
}

function coverage({ coverageGaps: gaps }: Status): string {
  const table = shortTable(gaps, ({ nodes, shouldRun, ...daemonSet }) => ({
    DaemonSet: keyOf(daemonSet),
    'Missing from': { text: `${nodes.length} of ${shouldRun}`, style: 'red' },
    Nodes: someOf(nodes, 4),
  }));
  return `${paint('bold', 'Coverage')}: ${table ? `gaps in ${counted(gaps.length, 'DaemonSet')}\n${table}` : 'no gaps'}`;
}

function describeAlerts({ address, state, since, error, unmatched }: NonNullable<Status['alerts']>): Field {
  if (state === 'unreadable') return ['Alerts', `cannot read ${address} since ${since}: ${error}`, 'red'];
  if (state === 'not-read')
    return ['Alerts', `${address} has not been read yet; a stack needs the parameter alerts=true`, 'yellow'];
  if (unmatched.length > 0) return ['Alerts', `from ${address}; ${someOf(unmatched, 2)}`, 'yellow'];
  return ['Alerts', `from ${address}`];
}

function overview(status: Shown, source: string): Field[] {
  const { mode, policyFile, lease, paused, alerts, breaker, missingRights } = status;
  const refused = policyFile?.refused;
  const rbac = `Drover may not ${someOf(missingRights, 4)}; ${grant([], HELM_ALL_ROLES)}; for a "drover run" of your own, add --user NAME`;
  return [
    ['Drover', source],
    ['Mode', mode === 'observe' ? 'observe: nothing is written to the cluster' : mode],
    ['Policy', policyFile && `from ${policyFile.path}`],
    ['Refused', refused && `since ${refused.at}, so the stored policy stays: ${refused.error}`, 'red'],
    ['Lease', lease?.message, lease?.state === 'standby' ? 'yellow' : undefined],
    ['Paused', paused && `everything, ${signed(paused)}`, 'yellow'],
    freshness(status),
    ['Watch', failures(status), 'red'],
    ...(alerts ? [describeAlerts(alerts)] : []),
    ['RBAC', missingRights.length > 0 && rbac, 'red'],
    ['Breaker', describeBreaker(breaker), breaker.state === 'tripped' ? 'red' : undefined],
  ];
}

export function describeStatus(status: Shown, source: string): string {
  const { pools, faults, repairs } = status;
  const now = Date.parse(status.at);
  const short = pools.filter(({ shortages }) => shortages.length > 0);
  return paragraphs([
    formatFields(overview(status, source), ''),
    describeFaults(faults, !!repairs, now, shortTable) ?? `${paint('bold', 'Faults')}: none`,
    repairs && describeRepairs(repairs, shortTable),
    evictions(status, now),
    ...status.rollouts.map((each) => rollout(each, now)),
    strays('Still cordoned by Drover', status.cordoned),
    strays('Driver not ready', status.notReady),
    shortTable(pools, poolRow),
    short.length > 0 && paint('red', `The DaemonSets do not fit on a fresh node of ${short.map(poolId).join(', ')}`),
    coverage(status),
  ]);
}
