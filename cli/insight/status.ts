import { devicesByPool } from '../../shared/controllers/fleet/devices.ts';
import { countedNodes } from '../../shared/engine/disruption/breaker.ts';
import { describeCause } from '../../shared/engine/disruption/explain.ts';
import { describeGate, gateOf } from '../../shared/engine/disruption/gate.ts';
import { failingWatches, isCatchingUp, projectionAge } from '../../shared/engine/freshness.ts';
import { lastingGaps } from '../../shared/engine/placement/gaps.ts';
import { statusesIn } from '../../shared/engine/preview/plan.ts';
import { addressOf } from '../../shared/model/alerts.ts';
import { compareText, unique } from '../../shared/model/collections.ts';
import { type Controls, publicSignature } from '../../shared/model/controls.ts';
import { type EvictionRecord, publicCause } from '../../shared/model/eviction.ts';
import { poolId } from '../../shared/model/fleet.ts';
import { KINDS, keyOf } from '../../shared/model/kinds.ts';
import { formatTime, type Instant } from '../../shared/model/time.ts';
import { alertsRecord } from '../../shared/projection/alerts.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { evictionRecords } from '../../shared/projection/evictions.ts';
import { coverageRecords, loadPoolCounts } from '../../shared/projection/fleet-totals.ts';
import type { Table } from '../../shared/projection/table.ts';
import { leaseStatus } from './lease.ts';
import { loadNodeStatus, surveyNodes } from './node-status.ts';

function policyFileStatus({ policyFile }: Controls) {
  if (!policyFile) return undefined;
  const { path, refused } = policyFile;
  return { path, refused: refused && { ...refused, at: formatTime(refused.at) } };
}

async function alertsStatus(table: Table, { policy }: Controls) {
  if (!policy.alerts) return undefined;
  const { data: record } = await alertsRecord.read(table, 'poll');
  const { unreadable, unmatched = [] } = record ?? {};
  return {
    address: addressOf(policy.alerts),
    state: unreadable ? 'unreadable' : record ? 'read' : 'not-read',
    since: unreadable && formatTime(unreadable.since),
    error: unreadable?.error,
    unmatched,
  } as const;
}

export function breakerStatus({ policy, breaker }: Controls, now: Instant) {
  const settings = policy.eviction.breaker;
  if (settings === 'off') return { state: 'off' } as const;
  const { tripped, lastReset } = breaker;
  return {
    state: tripped ? 'tripped' : 'closed',
    ...settings,
    nodes: Object.keys(countedNodes(breaker, settings.windowSeconds, now)).length,
    tripped: tripped && { ...tripped, at: formatTime(tripped.at) },
    lastReset: publicSignature(lastReset),
  } as const;
}

export type BreakerStatus = ReturnType<typeof breakerStatus>;

function evictionStatus({ namespace, name, uid, node, at, causes, state, blockedBy }: EvictionRecord, held: string) {
  const obstacle = state === 'held' ? held : blockedBy;
  return {
    namespace,
    name,
    uid,
    node,
    at: formatTime(at),
    state: obstacle ? 'blocked' : state,
    blockedBy: obstacle,
    why: describeCause(causes[0]),
    causes: causes.map(publicCause),
  };
}

/** What the API server has refused for want of a role, as in `patch nodes`. */
function missingRightIn(error = ''): string[] {
  const [, verb, resource] = /cannot (\w+) resource "([^"]+)"/.exec(error) ?? [];
  return verb ? [`${verb} ${resource}`] : [];
}

interface StatusOptions {
  namespace?: string;
  /** The stored count of devices can be minutes old, and would contradict the evictions beside it. */
  countDevices?: typeof devicesByPool;
  survey?: typeof surveyNodes;
}

/** Everything on the status screen, as its JSON gives it. */
export async function loadStatus(table: Table, now: Instant, options: StatusOptions = {}) {
  const { namespace, countDevices = devicesByPool, survey = surveyNodes } = options;
  const [controls, checkpoints, records, pools, coverage] = await Promise.all([
    loadControls(table),
    loadCheckpoints(table),
    evictionRecords.load(table),
    loadPoolCounts(table),
    coverageRecords.load(table),
  ]);
  const devices = await countDevices(table, controls.policy.pools);
  const surveyed = await survey(table);
  const nodes = await loadNodeStatus(table, controls, surveyed, now, namespace);
  const failing = failingWatches(checkpoints);
  const errors = [
    ...failing.map(({ error }) => error),
    ...surveyed.stepErrors,
    ...statusesIn(nodes).map(({ status }) => status.reason),
    ...records.map(({ blockedBy }) => blockedBy),
  ];
  const unchecked = nodes.rollouts.some(({ uncheckedJobs }) => uncheckedJobs);
  const age = projectionAge(checkpoints, KINDS, now);
  const here = (each: { namespace: string }) => each.namespace === (namespace ?? each.namespace);
  return {
    at: formatTime(now),
    mode: controls.policy.mode,
    policyFile: policyFileStatus(controls),
    paused: publicSignature(controls.pauses.all),
    lease: leaseStatus(controls, now),
    dataAgeSeconds: age === undefined ? undefined : Math.floor(age / 1000),
    listing: KINDS.filter((kind) => isCatchingUp(checkpoints[kind]) || checkpoints[kind]?.listedAt === undefined),
    missingRights: unique([
      ...errors.flatMap(missingRightIn),
      ...(unchecked ? ['get jobs', 'get jobsets'] : []),
    ]).sort(),
    failingWatches: failing.map((each) => ({ ...each, since: formatTime(each.since) })),
    alerts: await alertsStatus(table, controls),
    breaker: breakerStatus(controls, now),
    evictions: records
      .filter((record) => here(record) && record.state !== 'done' && record.state !== 'cancelled')
      .sort((a, b) => a.at - b.at || compareText(keyOf(a), keyOf(b)))
      .map((record) => evictionStatus(record, describeGate(gateOf(controls, now)))),
    ...nodes,
    pools: (pools ?? []).map((pool) => ({ ...pool, devices: devices[poolId(pool)] ?? [] })),
    coverageGaps: coverage.filter(here).flatMap((record) => {
      const { namespace, name, shouldRun } = record;
      const nodes = lastingGaps(record);
      return nodes.length > 0 ? { namespace, name, shouldRun, nodes } : [];
    }),
  };
}

export type Status = Awaited<ReturnType<typeof loadStatus>>;
