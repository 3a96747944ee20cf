import { areListed } from '../../engine/freshness.ts';
import { tallyCoverage } from '../../engine/placement/coverage.ts';
import { coverageNews, lastingGaps, reviseCoverage } from '../../engine/placement/gaps.ts';
import { sameData } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { keyOf } from '../../model/kinds.ts';
import { earliest, seconds } from '../../model/time.ts';
import { loadCatalog } from '../../projection/catalog.ts';
import { loadCheckpoints } from '../../projection/checkpoints.ts';
import { idOf } from '../../projection/collection.ts';
import { loadControls } from '../../projection/controls.ts';
import { fleetRows } from '../../projection/fleet-rows.ts';
import { coverageRecords } from '../../projection/fleet-totals.ts';
import { notify } from '../notify.ts';
import type { Ports } from '../ports.ts';
import { remindRecount, requestRecount } from '../recounts.ts';
import { countOnceListed } from './listed.ts';

/** Sets the gauge from the last count. False if that will not do: there is none, or a gap's grace is running. */
export async function restateCoverage({ table, metrics }: Ports): Promise<boolean> {
  const records = await coverageRecords.load(table);
  if (records.length === 0 || records.some(({ gaps }) => gaps.some(({ reported }) => !reported))) return false;
  metrics.record('drover_coverage_gaps', records.flatMap(lastingGaps).length);
  return true;
}

/** Adds the nodes' rows up for each DaemonSet, and tells of gaps that have outlasted the grace or closed. */
export async function recountCoverage(ports: Ports): Promise<void> {
  const { table, clock } = ports;
  const [checkpoints, known] = await Promise.all([loadCheckpoints(table), loadCatalog(table, 'DaemonSet')]);
  if (!areListed(checkpoints, ['Node', 'Pod', 'DaemonSet'])) return countOnceListed(ports, 'coverage', checkpoints);
  const stored = await coverageRecords.list(table, known.map(keyOf));
  const [daemonSets, { policy }] = await Promise.all([loadCatalog(table, 'DaemonSet'), loadControls(table)]);
  const rows = daemonSets.length > 0 ? await fleetRows.load(table) : [];

  const [now, grace] = [clock.now(), seconds(policy.pools.coverageGraceSeconds)];
  const nodes = rows.map(({ member, coverage }) => ({ name: member.name, coverage }));
  const counts = new Map(tallyCoverage(daemonSets, nodes).map((coverage) => [keyOf(coverage), coverage]));
  // A DaemonSet that has only just come has no place yet. Its own event asks for the next count.
  const revised = await mapLimited(stored, 16, async (was) => {
    const coverage = counts.get(idOf(was));
    const record = coverage && reviseCoverage(was.data, coverage, grace, now);
    if (sameData(was.data, record)) return record ?? [];
    if (await coverageRecords.replace(table, was, record)) await notify(ports, policy, coverageNews(was.data, record));
    else await requestRecount(ports, 'coverage');
    return record ?? [];
  });

  const all = revised.flat();
  ports.metrics.record('drover_coverage_gaps', all.flatMap(lastingGaps).length);
  const young = all.flatMap(({ gaps }) => gaps.filter(({ reported }) => !reported));
  const oldest = earliest(young.map(({ since }) => since));
  if (oldest !== undefined) await remindRecount(ports, 'coverage', Math.min(oldest, now) + grace);
}
