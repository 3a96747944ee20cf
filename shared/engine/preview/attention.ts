// The nodes that have a fault or are out of service, and whom each waits for. Alerts are raised from this.
import type { BlockerCode } from '../../model/blocker.ts';
import { sortBy } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import { type NodeRow, requestOf } from '../../model/node-row.ts';
import { REMEDIES } from '../../model/remedies.ts';
import type { RepairStatus } from '../../model/repair.ts';
import { REPAIR, sourceKey } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import { freezeOf } from '../disruption/gate.ts';
import { faultsToRepair } from '../health/faults.ts';
import { listNodeStatuses, repairQueueState } from './node-status.ts';

/**
 * - `person`: nothing happens until someone sees to the node.
 * - `policy`: Drover has been told to leave the node as it is.
 * - `switch`: a pause, the breaker or another Drover, which hold many nodes at once.
 * - `cluster`: pods or another controller. That may end by itself, but Drover does not know when.
 * - `drover`: its turn, a set time, or the work that is under way.
 */
export type WaitsFor = 'person' | 'policy' | 'switch' | 'cluster' | 'drover';

const WAITS_FOR: Record<BlockerCode, WaitsFor> = {
  misconfigured: 'person',
  'group-too-large': 'person',
  'budget-unread': 'person',
  'canary-failed': 'person',
  'no-daemonset': 'person',
  'awaits-release': 'person',
  'on-hold': 'person',
  'still-out-of-date': 'person',
  'no-successor': 'person',
  'test-failed': 'person',
  'pod-protected': 'person',
  'pods-returning': 'person',
  'timed-out': 'person',
  'driver-crashing': 'person',
  'awaits-person': 'person',
  'no-remedy': 'person',
  'provider-failed': 'person',
  uncordoned: 'person',
  'no-record': 'person',
  'held-earlier': 'person',

  'node-skipped': 'policy',
  released: 'policy',
  'switched-off': 'policy',

  paused: 'switch',
  standby: 'switch',
  breaker: 'switch',

  'other-owner': 'cluster',
  'node-not-ready': 'cluster',
  'stale-view': 'cluster',
  'wait-for-completion': 'cluster',
  'job-would-fail': 'cluster',
  'disruption-budget': 'cluster',
  'eviction-refused': 'cluster',
  'test-not-run': 'cluster',

  'other-operation': 'drover',
  'not-due': 'drover',
  window: 'drover',
  'not-before': 'drover',
  'max-parallel': 'drover',
  'max-unavailable': 'drover',
  'canary-first': 'drover',
  'canary-soak': 'drover',
  'gang-order': 'drover',
  'group-busy': 'drover',
  'awaits-successor': 'drover',
  'jobs-finishing': 'drover',
  'do-not-disrupt': 'drover',
  notice: 'drover',
  'gang-gathering': 'drover',
  'group-gathering': 'drover',
  'group-return': 'drover',
};

export interface NodeAttention {
  node: string;
  /** `repair/fault` or a rollout's name. Absent for a fault that no repair is for. */
  source?: string;
  /** As the node's label has it, or `faulty`. */
  state: string;
  /** The code of its gravest fault. */
  code?: string;
  blocker?: BlockerCode;
  waitsFor: WaitsFor;
}

function whoIsAwaited(row: NodeRow, blocker: BlockerCode | undefined, controls: Controls, now: Instant): WaitsFor {
  const { operation, trouble } = row;
  if (trouble || operation?.phase.kind === 'held') return 'person';
  if (!operation && !requestOf(row, REPAIR)) {
    if (faultsToRepair(row).length > 0) return 'policy';
    return row.summary.notReady ? 'cluster' : 'drover';
  }
  const rollout = operation?.source.kind === 'rollout' ? operation.source.name : undefined;
  const freeze = freezeOf(controls, now, rollout);
  if (freeze) return freeze === 'observe' ? 'policy' : 'switch';
  if (operation?.frozenAt !== undefined) return 'policy';
  return blocker ? WAITS_FOR[blocker] : 'drover';
}

/** One entry for each node. A node that only waits for its turn in a rollout is well, and has none. */
export function listAttention(
  rows: readonly NodeRow[],
  repairs: RepairStatus | undefined,
  controls: Controls,
  now: Instant,
): NodeAttention[] {
  return rows.flatMap((row) => {
    const repair = requestOf(row, REPAIR);
    const source = row.operation?.source ?? repair?.source;
    const faults = row.health?.faults.filter(({ silenced }) => !silenced) ?? [];
    if (!source && faults.length === 0 && !row.trouble) return [];
    const [gravest] = sortBy(faults, ({ remedy }) => [-REMEDIES.indexOf(remedy)]);
    const [status] = source ? listNodeStatuses(source, [row], repairQueueState(repairs)) : [];
    return {
      node: row.name,
      source: source && sourceKey(source),
      state: status?.state ?? (gravest ? 'faulty' : 'unknown'),
      code: repair?.faults?.codes[0] ?? gravest?.code,
      blocker: status?.blocker,
      waitsFor: whoIsAwaited(row, status?.blocker, controls, now),
    };
  });
}
