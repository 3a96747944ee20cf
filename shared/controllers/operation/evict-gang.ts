// Runs one round for one gang. The step of any of the gang's nodes can do that.

import { budgetRefusal } from '../../cluster/disruption.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { type Disruption, disruptionOf, removedNotice, startNotice } from '../../engine/disruption/disruption.ts';
import type { OperationEffect } from '../../engine/node/decide.ts';
import type { GangRound } from '../../engine/operation/gang-round.ts';
import { decideGang, type GangState } from '../../engine/operation/gang-round.ts';
import { gangKey } from '../../engine/workloads/names.ts';
import { isOpenEnded } from '../../model/blocker.ts';
import { unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { trim } from '../../model/objects/parse.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import { gangRecordId } from '../../model/request.ts';
import { seconds } from '../../model/time.ts';
import { gangRecords, loadBudgetRecord } from '../../projection/operations.ts';
import { removePod } from '../disruption/remove-pod.ts';
import { readMembers } from '../gang-members.ts';
import type { ClusterPorts } from '../ports.ts';
import type { StepInvocation } from './invocation.ts';
import { readJobs, readPdbs, readRowsByName } from './live-workloads.ts';
import { queueSteps } from './sync.ts';
import { markGangMember, warnPods } from './warn-pods.ts';

const EVICTIONS_AT_ONCE = 32;
/** How long a round may take before another step takes it over. */
const LEASE = seconds(10);
/** The shorter lease while evicting. Repeating an eviction is harmless, and after a crash the other members must go soon. */
const leaseToEvict = (pods: Pod[]) => Math.min(LEASE, seconds(2) * Math.ceil(pods.length / EVICTIONS_AT_ONCE));
/** How long to wait between looks at a large or blocked gang, as each of its nodes asks every few seconds. */
const LOOK_INTERVAL = seconds(3);

interface GangTask {
  invocation: StepInvocation;
  /** One of the gang's pods, on the node whose step this is. */
  member: StoredPod;
  effect: OperationEffect & { kind: 'evict-gangs' };
  /** Whether reads that are under 2 s old still call for the gang's eviction. */
  confirm(): Promise<boolean>;
}

async function readGang(
  { cluster, table }: ClusterPorts,
  key: string,
  { member, effect }: GangTask,
): Promise<GangState> {
  const { protections, drains, cause } = effect;
  const source = cause.operation;
  const members = await readMembers(cluster, member);
  const budget = await loadBudgetRecord(table, source);
  const holders = Object.values(budget?.slots ?? {}).map(({ node }) => node);
  const hosts = unique(members.flatMap(({ nodeName }) => nodeName ?? []));
  const [rows, nodes, jobs, budgets] = await Promise.all([
    readRowsByName(table, [...hosts, ...holders]),
    mapLimited(
      hosts.filter((name) => holders.includes(name)),
      16,
      (name) => cluster.get('Node', { name }),
    ),
    readJobs(cluster, protections.protectJobs ? members : []),
    readPdbs(cluster, [member.namespace]),
  ]);
  const cordoned = new Set(nodes.flatMap((raw) => (raw && trim('Node', raw).unschedulable ? raw.metadata.name : [])));
  const workloads = { jobs, budgets, members: new Map([[key, members]]) };
  return { key, source, protections, drains, budget, members, rows, cordoned, workloads };
}

/**
 * Members outside `nodes` go first, as no step would retry them after a crash. The others go together, with this
 * node's pods last, because `confirm` needs them to be there.
 */
async function evictMembers(
  { invocation, member, effect, confirm }: GangTask,
  { record, evict: pods = [], markFirst }: GangRound,
): Promise<boolean> {
  const { journal, ports, view } = invocation;
  const { policy } = view.controls;
  const planned = pods.map((pod) => disruptionOf(pod, 'evict', effect.cause));
  await journal.recordFirst(policy, planned.map(startNotice));
  if (markFirst) {
    if (!(await confirm())) return false;
    await mapLimited(pods, EVICTIONS_AT_ONCE, (pod) => markGangMember(ports, pod));
  }
  const evict = (some: Disruption[]) =>
    mapLimited(some, EVICTIONS_AT_ONCE, async (disruption) => {
      const safeguards = { policy, recorded: true, confirm: async () => ((await confirm()) ? disruption : undefined) };
      const removal = await removePod(invocation, disruption, safeguards);
      if (removal.kind === 'removed') journal.note(removedNotice(disruption, ports.clock.now()));
      return removal.kind === 'removed' || (removal.kind === 'refused' && isFinalRefusal(removal.error));
    });
  const nodes = Object.keys(record.nodes);
  const isOwn = ({ node }: Disruption) => Number(node === member.nodeName);
  const outside = planned.filter(({ node }) => !nodes.includes(node));
  const inside = planned.filter(({ node }) => nodes.includes(node)).sort((a, b) => isOwn(a) - isOwn(b));
  return (await evict(outside)).every(Boolean) && (await evict(inside)).every(Boolean);
}

/** The pod is gone, or something protects it. After any other error the round is tried again. */
const isFinalRefusal = (error: unknown) => hasStatus(error, 403, 404, 409) || !!budgetRefusal(error);

export async function advanceGang(task: GangTask): Promise<void> {
  const { ports } = task.invocation;
  const { cause } = task.effect;
  const { table, clock } = ports;
  const key = gangKey(task.member) ?? '';
  const was = await gangRecords.read(table, gangRecordId(cause.operation, key));
  if (clock.now() < (was.data?.busyUntil ?? 0)) return;
  const claim = await gangRecords.replace(table, was, { nodes: {}, ...was.data, busyUntil: clock.now() + LEASE });
  if (!claim) return;
  const state = await readGang(ports, key, task);
  const round = decideGang({ ...state, record: was.data }, clock.now());
  const { record, warn, evict, stale = [] } = round;
  if (warn && record.evictAt !== undefined)
    await warnPods(ports, { pods: warn, at: record.evictAt, notice: true, cause });
  const rest = isOpenEnded(record.blocker) || Object.keys(record.nodes).length > 16 ? LOOK_INTERVAL : 0;
  const stored = await gangRecords.replace(table, claim, {
    ...record,
    busyUntil: clock.now() + (evict ? leaseToEvict(evict) : rest),
  });
  await queueSteps(ports, stale);
  if (!stored) return;
  const asked = evict ? await evictMembers(task, round) : record.asked;
  if (evict) await gangRecords.replace(table, stored, { ...record, asked: asked || undefined, busyUntil: clock.now() });
  if (asked && (evict || record !== was.data)) await queueSteps(ports, Object.keys(record.nodes));
}
