import { devicesByPool } from '../../shared/controllers/fleet/devices.ts';
import { countedNodes } from '../../shared/engine/disruption/breaker.ts';
import { describeCause } from '../../shared/engine/disruption/explain.ts';
import { describeGate, gateOf } from '../../shared/engine/disruption/gate.ts';
import { failingWatches, isCatchingUp, projectionAge } from '../../shared/engine/freshness.ts';
import { refusedEviction } from '../../shared/engine/rollout/evictions.ts';
import { estimateEnd } from '../../shared/engine/rollout/pace.ts';
import { isInNamespace } from '../../shared/engine/workloads/names.ts';
import { compareText, entryOf, unique } from '../../shared/model/collections.ts';
import { type Controls, pauseOf, type Signature } from '../../shared/model/controls.ts';
import { type EvictionRecord, publicCause } from '../../shared/model/eviction.ts';
import { poolId } from '../../shared/model/fleet.ts';
import { KINDS, keyOf } from '../../shared/model/kinds.ts';
import { formatTime, type Instant, seconds } from '../../shared/model/time.ts';
import { isInProgress } from '../../shared/model/upgrade.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { loadOpenEvictions } from '../../shared/projection/evictions.ts';
import { loadCoverage, loadPoolCounts } from '../../shared/projection/fleet-totals.ts';
import { loadSlotHolders, readRolloutRecords } from '../../shared/projection/operations.ts';
import type { Table } from '../../shared/projection/table.ts';
import { leaseStatus } from './lease.ts';
import { loadRepairStatus } from './repair-status.ts';
import { loadStrayNodes, surveyNodes } from './stray-nodes.ts';

const signed = (signature?: Signature) => signature && { ...signature, at: formatTime(signature.at) };

function policyFileStatus({ policyFile }: Controls) {
  if (!policyFile) return undefined;
  const { path, refused } = policyFile;
  return { path, refused: refused && { ...refused, at: formatTime(refused.at) } };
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
    lastReset: signed(lastReset),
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

async function rolloutStatuses(table: Table, { pauses }: Controls, now: Instant, namespace?: string) {
  const records = (await readRolloutRecords(table)).flatMap(({ data }) => data ?? []);
  return Promise.all(
    records.map(async (record) => {
      const { name, slots, status } = record;
      const nodes = (await loadSlotHolders(table, slots)).flatMap((row) => {
        const upgrade = entryOf(row.rollouts, name);
        if (!upgrade?.state || !isInProgress(upgrade)) return [];
        const refusal = refusedEviction(upgrade);
        return [
          {
            name: row.name,
            state: upgrade.state,
            since: formatTime(upgrade.since),
            reason: row.trouble?.message ?? upgrade.reason,
            blockedEviction: !namespace || refusal?.pod.startsWith(`${namespace}/`) ? refusal : undefined,
          },
        ];
      });
      // A rollout that has left the policy has no counts, only the nodes that are still cordoned for it.
      const { recheckAt, ...counts } = status ?? {
        phase: 'off',
        total: 0,
        done: 0,
        inProgress: 0,
        failed: 0,
        pending: 0,
        limit: 'it is no longer in the policy',
        recheckAt: undefined,
      };
      const failedFirst = (node: { state: string }) => (node.state === 'upgrade-failed' ? 0 : 1);
      nodes.sort((a, b) => failedFirst(a) - failedFirst(b) || compareText(a.name, b.name));
      // The counts are up to 5 s older than the rows, and the screen shows both.
      const failed =
        nodes.length === counts.inProgress
          ? nodes.filter(({ state }) => state === 'upgrade-failed').length
          : counts.failed;
      const [paused, end] = [signed(pauseOf(pauses, name)), estimateEnd(record, now)];
      return {
        name,
        ...counts,
        failed,
        protectedJobs: status?.protectedJobs?.filter(({ workload }) => isInNamespace(workload, namespace)),
        uncheckedJobs: status?.uncheckedJobs?.filter((workload) => isInNamespace(workload, namespace)),
        estimatedEnd: end === undefined || paused || pauses.all ? undefined : formatTime(end - (end % seconds(1))),
        paused,
        nodes,
      };
    }),
  );
}

/** What the API server has refused for want of a role, as in `patch nodes`. */
const missingRightsIn = (errors: (string | undefined)[]) =>
  errors.flatMap(
    (error) =>
      /cannot (\w+) resource "([^"]+)"/
        .exec(error ?? '')
        ?.slice(1)
        .join(' ') ?? [],
  );

interface StatusOptions {
  namespace?: string;
  /** The stored count of devices can be minutes old, and would gainsay the evictions beside it. */
  countDevices?: typeof devicesByPool;
  survey?: typeof surveyNodes;
}

/** Everything on the status screen, as its JSON gives it. */
export async function loadStatus(table: Table, now: Instant, options: StatusOptions = {}) {
  const { namespace, countDevices = devicesByPool, survey = surveyNodes } = options;
  const [controls, checkpoints, records, pools, coverage] = await Promise.all([
    loadControls(table),
    loadCheckpoints(table),
    loadOpenEvictions(table),
    loadPoolCounts(table),
    loadCoverage(table),
  ]);
  const devices = await countDevices(table, controls.policy.pools);
  const rollouts = await rolloutStatuses(table, controls, now, namespace);
  const { strays, faulty } = await survey(table);
  const { faults, repairs } = await loadRepairStatus(table, controls, faulty, namespace);
  const operating = [...rollouts.flatMap(({ nodes }) => nodes), ...(repairs?.nodes ?? [])];
  const holders = new Set(operating.flatMap(({ name, state }) => (state === 'pending' ? [] : name)));
  const others = strays.filter((name) => !holders.has(name));
  const failing = failingWatches(checkpoints);
  const errors = [
    ...failing.map(({ error }) => error),
    ...operating.map(({ reason }) => reason),
    ...records.map(({ blockedBy }) => blockedBy),
  ];
  const unchecked = rollouts.some(({ uncheckedJobs }) => uncheckedJobs);
  const age = projectionAge(checkpoints, KINDS, now);
  const here = (each: { namespace: string }) => each.namespace === (namespace ?? each.namespace);
  return {
    at: formatTime(now),
    mode: controls.policy.mode,
    policyFile: policyFileStatus(controls),
    paused: signed(controls.pauses.all),
    lease: leaseStatus(controls, now),
    dataAgeSeconds: age === undefined ? undefined : Math.floor(age / 1000),
    listing: KINDS.filter((kind) => isCatchingUp(checkpoints[kind]) || checkpoints[kind]?.listedAt === undefined),
    missingRights: unique([...missingRightsIn(errors), ...(unchecked ? ['get jobs', 'get jobsets'] : [])]).sort(),
    failingWatches: failing.map((each) => ({ ...each, since: formatTime(each.since) })),
    breaker: breakerStatus(controls, now),
    evictions: records
      .filter((record) => here(record) && record.state !== 'done' && record.state !== 'cancelled')
      .sort((a, b) => a.at - b.at || compareText(keyOf(a), keyOf(b)))
      .map((record) => evictionStatus(record, describeGate(gateOf(controls, now)))),
    faults,
    repairs,
    rollouts,
    ...(await loadStrayNodes(table, others)),
    pools: (pools ?? []).map((pool) => ({ ...pool, devices: devices[poolId(pool)] ?? [] })),
    coverageGaps: coverage.filter(here).flatMap(({ namespace: where, name, shouldRun, gaps }) => {
      const nodes = gaps.filter(({ reported }) => reported).map(({ node }) => node);
      return nodes.length > 0 ? [{ namespace: where, name, shouldRun, nodes }] : [];
    }),
  };
}

export type Status = Awaited<ReturnType<typeof loadStatus>>;
