import { listAll } from '../../cluster/cluster.ts';
import { budgetRefusal } from '../../cluster/disruption.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { type Disruption, disruptionOf } from '../../engine/disruption/disruption.ts';
import { isSelected } from '../../engine/kube/pods.ts';
import { requirementsOf } from '../../engine/kube/selectors.ts';
import { confirms, decideNode, type OperationEffect } from '../../engine/node/decide.ts';
import { afterRound, type EvictionRound, roundNotices } from '../../engine/operation/eviction-round.ts';
import type { NodePatch } from '../../engine/operation/node-patch.ts';
import { afterWarning } from '../../engine/operation/warnings.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { messageOf } from '../../model/errors.ts';
import { keyOf } from '../../model/kinds.ts';
import { type NodeRow, operationOf, withOperation } from '../../model/node-row.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { STEER_TAINT } from '../../model/work.ts';
import { loadControls } from '../../projection/controls.ts';
import { nodeRows } from '../../projection/operations.ts';
import { removePod } from '../disruption/remove-pod.ts';
import type { ClusterPorts } from '../ports.ts';
import { askProvider } from '../repair/providers.ts';
import { deleteOwnObject } from '../repair/template-provider.ts';
import { advanceGang } from './evict-gang.ts';
import type { StepInvocation } from './invocation.ts';
import { type LiveNode, withLiveDrivers } from './live-node.ts';
import { readForStep } from './live-workloads.ts';
import { createTestPod } from './node-pods.ts';
import { warnPods, withdrawWarnings } from './warn-pods.ts';

/** One effect on one node. Its pods share the reads that confirm it. */
interface Task {
  invocation: StepInvocation;
  row: NodeRow;
  effect: OperationEffect;
  occasion: symbol;
}

const EVICTIONS_AT_ONCE = 8;

/** False if the node has changed since it was looked at, and the patch is therefore not made. */
export async function patchNode(
  { cluster }: Pick<ClusterPorts, 'cluster'>,
  live: Pick<LiveNode, 'resourceVersion' | 'taints'> & { node: { name: string } },
  patch: Partial<NodePatch>,
): Promise<boolean> {
  const { labels, annotations, unschedulable, steer } = patch;
  const others = live.taints.filter(({ key }) => key !== STEER_TAINT.key);
  const spec = {
    ...(unschedulable !== undefined && { unschedulable: unschedulable || null }),
    ...(steer !== undefined && { taints: steer ? [...others, STEER_TAINT] : others }),
  };
  const body = {
    metadata: { resourceVersion: live.resourceVersion, labels, annotations },
    spec: Object.keys(spec).length > 0 ? spec : undefined,
  };
  try {
    await cluster.patch('Node', live.node, body, { type: 'merge' });
    return true;
  } catch (error) {
    if (hasStatus(error, 404, 409)) return false;
    throw error;
  }
}

/** Decides again from fresh reads. Returns the node if the effect is still wanted, for this pod. */
function confirm({ invocation, row, effect, occasion }: Task, pod?: StoredPod) {
  const { ports, view, recent } = invocation;
  return recent(async (read) => {
    const [controls, snapshot, { was, live }] = await Promise.all([
      read('controls', () => loadControls(ports.table)),
      read('drivers', () => withLiveDrivers(ports.cluster, view.snapshot)),
      read(occasion, () => readForStep(invocation, row.name)),
    ]);
    const again = decideNode(was.data, live, { ...view, controls, snapshot }, ports.clock.now());
    return confirms(again, effect, pod) ? live : undefined;
  });
}

async function remove(task: Task, pod: StoredPod, method: Disruption['method']) {
  const { invocation, row, effect } = task;
  const disruption = disruptionOf(pod, method, effect.cause);
  const removal = await removePod(invocation, disruption, {
    policy: invocation.view.controls.policy,
    recorded: !!operationOf(row, effect.cause.operation)?.drain.recorded?.includes(pod.uid),
    confirm: async () => (await confirm(task, pod)) && disruption,
  });
  // The next step's list of pods shows whether it has really gone.
  return removal.kind === 'refused' && hasStatus(removal.error, 404, 409) ? ({ kind: 'gone' } as const) : removal;
}

/** With two budgets the server names neither. */
async function describeRefusal({ cluster }: ClusterPorts, pod: StoredPod, error: unknown): Promise<string> {
  const refusal = budgetRefusal(error);
  if (!refusal || !hasStatus(error, 500)) return refusal ?? messageOf(error);
  const names = (await listAll(cluster, 'PodDisruptionBudget', { namespace: pod.namespace })).flatMap(
    ({ metadata, spec }) => {
      const { selector } = spec as { selector?: Parameters<typeof requirementsOf>[0] };
      return isSelected(selector && requirementsOf(selector), pod) ? [metadata.name] : [];
    },
  );
  return `${refusal}: ${names.join(', ')}`;
}

/** Evicts the pods, stores the result in the node's row, and writes the notices. */
async function evictAll(task: Task, pods: StoredPod[]): Promise<void> {
  const { ports, journal } = task.invocation;
  const source = task.effect.cause.operation;
  const round: EvictionRound = { source, asked: pods.map(({ uid }) => uid), evicted: [], confirmed: true };
  const refusals = await mapLimited(pods, EVICTIONS_AT_ONCE, async (pod) => {
    const removal = await remove(task, pod, 'evict');
    if (removal.kind === 'removed') round.evicted.push(removal.disruption);
    if (removal.kind === 'called-off') round.confirmed = false;
    return removal.kind === 'refused'
      ? { pod: keyOf(pod), by: await describeRefusal(ports, pod, removal.error) }
      : undefined;
  });
  round.refusal = refusals.find(Boolean);
  let known: NodeRow | undefined;
  try {
    await nodeRows.update(ports.table, task.row.name, (row) => {
      known = row;
      return afterRound(row, round);
    });
  } finally {
    roundNotices(task.row.name, round, operationOf(known, source)?.drain, ports.clock.now()).forEach(journal.note);
  }
}

/** Carries an effect out, each part within 2 s of reading the switches, the drivers and the node. False if it must be decided again. */
export async function perform(
  invocation: StepInvocation,
  row: NodeRow,
  live: LiveNode,
  effect: OperationEffect,
): Promise<boolean> {
  const task = { invocation, row, effect, occasion: Symbol(row.name) };
  switch (effect.kind) {
    case 'evict':
      await evictAll(task, effect.pods);
      return true;
    case 'evict-gangs':
      await mapLimited(effect.pods, EVICTIONS_AT_ONCE, (member) =>
        advanceGang({ invocation, member, effect, confirm: async () => !!(await confirm(task, member)) }),
      );
      return true;
    case 'warn': {
      await warnPods(invocation.ports, effect);
      await nodeRows.update(invocation.ports.table, row.name, (stored) =>
        withOperation(stored, effect.cause.operation, ({ drain }) => ({ drain: afterWarning(drain, effect) })),
      );
      return false;
    }
    case 'withdraw-warning':
      await withdrawWarnings(invocation.ports, effect.pods);
      return true;
    case 'delete-pod': {
      const removal = await remove(task, effect.pods[0], 'delete');
      if (removal.kind === 'refused') throw removal.error;
      return removal.kind !== 'called-off';
    }
    case 'annotate-node': {
      const fresh = await confirm(task);
      return !!fresh && patchNode(invocation.ports, fresh, { annotations: effect.annotations });
    }
    case 'call-provider':
      await askProvider(invocation, row, live, effect);
      return true;
    case 'create-test-pod':
      await createTestPod(invocation.ports, live.node, effect, () => confirm(task));
      return false;
    case 'delete-object':
      return !(await deleteOwnObject(invocation.ports, row.name, effect.object));
  }
}
