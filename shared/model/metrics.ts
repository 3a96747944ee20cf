export interface MetricSpec {
  type: 'counter' | 'gauge' | 'histogram';
  unit: 'Count' | 'Seconds';
  help: string;
  buckets?: readonly number[];
}

const counter = (help: string) => ({ type: 'counter', unit: 'Count', help }) as const;
const gauge = (help: string, unit: MetricSpec['unit'] = 'Count') => ({ type: 'gauge', unit, help }) as const;

/** Every figure that Drover reports. The first two bear Kubernetes' own names, so that its dashboards carry over. */
export const METRICS = {
  device_taint_eviction_controller_pod_deletions_total: counter('Pods removed from tainted devices.'),
  device_taint_eviction_controller_pod_deletion_duration_seconds: {
    type: 'histogram',
    unit: 'Seconds',
    help: "Time from a pod's deadline to its deletion.",
    buckets: [0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 30, 60, 120, 180, 240],
  },
  drover_failed_messages_total: counter('Tries at a queued message that failed.'),
  drover_pending_evictions: gauge('Evictions that are decided and not yet done.'),
  drover_overdue_eviction_seconds: gauge(
    'How far past its deadline the latest eviction is that Drover is trying to carry out.',
    'Seconds',
  ),
  drover_projection_age_seconds: gauge('Time since the quietest watch last heard from the API server.', 'Seconds'),
  drover_breaker_tripped: gauge('1 while the breaker holds evictions back.'),
  drover_rollout_enabled: gauge('1 while a rollout is switched on.'),
  drover_rollout_nodes_in_progress: gauge('Nodes that hold a slot, failed ones included.'),
  drover_rollout_nodes_done: gauge('Nodes that are up to date.'),
  drover_rollout_nodes_failed: gauge('Nodes whose upgrade has failed.'),
  drover_rollout_nodes_available: gauge('Slots that the budget has free.'),
  drover_rollout_nodes_pending: gauge('Nodes that wait for a slot.'),
  drover_alerts_unreadable: gauge('1 while Alertmanager or Prometheus cannot be read.'),
  drover_alerts_unmatched: gauge('Alerts that have a rule, and name no node of this cluster.'),
  drover_faulty_nodes: gauge('Nodes with a fault that calls for a remedy.'),
  drover_repair_nodes_in_progress: gauge('Nodes in repair, held ones included.'),
  drover_repair_nodes_held: gauge('Nodes whose repair waits for a person.'),
  drover_repair_nodes_refused: gauge('Nodes whose repair is due and cannot start.'),
  // CloudWatch bills each series, so a pool has at most four.
  drover_pool_nodes: gauge('Nodes in a pool, without those that are launching or being deleted.'),
  drover_pool_drifted_nodes: gauge('Nodes in a pool that have drifted.'),
  drover_pool_devices: gauge("A pool's DRA accelerators or, if it has none, those in its nodes' capacity."),
  drover_pool_tainted_devices: gauge("A pool's DRA accelerators that carry a taint."),
  drover_coverage_gaps: gauge('DaemonSet pods that have been absent from a node for longer than the grace.'),

  // Only a scrape of `drover run` sets these, so CloudWatch never has them.
  drover_mode: gauge("1, with the policy's mode as a label."),
  drover_paused: gauge('1 while everything is paused.'),
  drover_standing_by: gauge('1 while the mode is enforce, and Drover does not hold the Lease.'),
  drover_policy_refused: gauge('1 while the policy file is refused, and the stored policy stays.'),
  drover_state_unwritable: gauge('1 while the state folder takes no writes, so that nothing is done.'),
  drover_rollout_phase: gauge("1, with a rollout's phase and what holds its next node back as labels."),
  drover_rollout_paused: gauge('1 while a rollout has a pause of its own.'),
  drover_rollout_stalled: gauge('1 while a rollout has not moved for an hour, and is not waiting as planned.'),
  drover_node_state: gauge('1 for each node that has a fault or is out of service.'),
} as const satisfies Record<string, MetricSpec>;

export type MetricName = keyof typeof METRICS;
