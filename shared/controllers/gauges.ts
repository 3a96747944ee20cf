import { freezeOf, gateOf } from '../engine/disruption/gate.ts';
import { projectionAge } from '../engine/freshness.ts';
import { pluginAccelerators } from '../engine/pools/devices.ts';
import { listAttention } from '../engine/preview/attention.ts';
import { sum } from '../model/collections.ts';
import { type Controls, pauseOf } from '../model/controls.ts';
import type { EvictionRecord } from '../model/eviction.ts';
import { type PoolCount, poolId } from '../model/fleet.ts';
import { KINDS } from '../model/kinds.ts';
import type { MetricName } from '../model/metrics.ts';
import type { Policy } from '../model/policy.ts';
import type { Metrics } from '../model/ports.ts';
import type { RepairStatus } from '../model/repair.ts';
import type { RolloutStatus } from '../model/upgrade.ts';
import { alertsRecord } from '../projection/alerts.ts';
import { loadCheckpoints } from '../projection/checkpoints.ts';
import { dataOf } from '../projection/collection.ts';
import { type DeviceTotal, loadPoolCounts } from '../projection/fleet-totals.ts';
import { nodeRows, repairRecords, rolloutRecords } from '../projection/operations.ts';
import type { Ports } from './ports.ts';

type GaugePorts = Pick<Ports, 'table' | 'clock' | 'metrics'>;

/** Sets no value until every kind has been listed. */
export async function measureProjection({ table, clock, metrics }: GaugePorts): Promise<void> {
  const age = projectionAge(await loadCheckpoints(table), KINDS, clock.now());
  if (age !== undefined) metrics.record('drover_projection_age_seconds', age / 1000);
}

export function measureEvictions(
  { clock, metrics }: Pick<Ports, 'clock' | 'metrics'>,
  controls: Controls,
  records: readonly EvictionRecord[],
): void {
  const now = clock.now();
  const gate = gateOf(controls, now);
  const open = records.filter(({ state }) => state === 'pending' || state === 'held');
  const overdue = gate === 'open' ? open.reduce((most, { at }) => Math.max(most, now - at), 0) : 0;
  metrics.record('drover_pending_evictions', open.length);
  metrics.record('drover_overdue_eviction_seconds', overdue / 1000);
  metrics.record('drover_breaker_tripped', gate === 'tripped' ? 1 : 0);
}

export function measureRollout({ metrics }: Ports, rollout: string, status: RolloutStatus): void {
  const labels = { rollout };
  metrics.record('drover_rollout_enabled', status.phase === 'off' ? 0 : 1, labels);
  metrics.record('drover_rollout_nodes_in_progress', status.inProgress, labels);
  metrics.record('drover_rollout_nodes_done', status.done, labels);
  metrics.record('drover_rollout_nodes_failed', status.failed, labels);
  metrics.record('drover_rollout_nodes_available', status.available, labels);
  metrics.record('drover_rollout_nodes_pending', status.pending, labels);
}

export function measureRepairs({ metrics }: Ports, status: RepairStatus): void {
  metrics.record('drover_faulty_nodes', status.faulty);
  metrics.record('drover_repair_nodes_in_progress', status.inProgress);
  metrics.record('drover_repair_nodes_held', status.held);
  metrics.record('drover_repair_nodes_refused', status.refused?.length ?? 0);
}

export function measurePool(metrics: Metrics, pool: PoolCount, devices: DeviceTotal[] = []): void {
  const labels = { pool: poolId(pool) };
  const totals = devices.length > 0 ? devices.map(({ total }) => total) : Object.values(pluginAccelerators(pool));
  metrics.record('drover_pool_nodes', pool.nodes, labels);
  metrics.record('drover_pool_drifted_nodes', pool.drifted, labels);
  if (totals.length > 0) metrics.record('drover_pool_devices', sum(totals), labels);
  if (devices.length > 0)
    metrics.record('drover_pool_tainted_devices', sum(devices.map(({ tainted }) => tainted)), labels);
}

/** Sets the gauges from the last count. False if that will not do: there is none, or a NodePool may have to be written. */
export async function restatePools({ table, metrics }: Ports, policy: Policy): Promise<boolean> {
  const pools = policy.pools.publish === 'none' ? await loadPoolCounts(table) : undefined;
  for (const pool of pools ?? []) measurePool(metrics, pool, pool.devices);
  return pools !== undefined;
}

/** What on-call needs, as the table has it now. It has a series for each sick node, and so is for Prometheus alone. */
export async function measureForOnCall({ table, clock, metrics }: GaugePorts, controls: Controls): Promise<void> {
  const [rows, rollouts, repairs, alerts] = await Promise.all([
    nodeRows.load(table),
    rolloutRecords.list(table),
    repairRecords.read(table, 'budget'),
    alertsRecord.read(table, 'poll'),
  ]);
  const { policy, pauses, policyFile } = controls;
  const now = clock.now();
  const flag = (name: MetricName, isSet: unknown, labels?: Record<string, string>) =>
    metrics.record(name, isSet ? 1 : 0, labels);
  metrics.record('drover_mode', 1, { mode: policy.mode });
  flag('drover_paused', pauses.all);
  flag('drover_standing_by', freezeOf(controls, now) === 'standby');
  flag('drover_policy_refused', policyFile?.refused);
  // Polls can be an hour apart, which is longer than a recorded gauge is kept.
  flag('drover_alerts_unreadable', alerts.data?.unreadable);
  metrics.record('drover_alerts_unmatched', alerts.data?.unmatched.length ?? 0);
  for (const { name: rollout, status, stall } of dataOf(rollouts)) {
    if (!status) continue;
    metrics.record('drover_rollout_phase', 1, { rollout, phase: status.phase, blocker: status.blocker ?? '' });
    flag('drover_rollout_paused', pauseOf(pauses, rollout), { rollout });
    flag('drover_rollout_stalled', stall?.reported, { rollout });
  }
  for (const each of listAttention(rows, repairs.data?.status, controls, now)) {
    const { node, source = '', state, code = '', blocker = '', waitsFor } = each;
    metrics.record('drover_node_state', 1, { node, source, state, code, blocker, waits_for: waitsFor });
  }
}
