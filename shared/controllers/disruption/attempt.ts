import { type Cluster, listAll } from '../../cluster/cluster.ts';
import { budgetRefusal, isMarked, setMark } from '../../cluster/disruption.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { type Disruption, disruptionOf, podEventOf, startNotice } from '../../engine/disruption/disruption.ts';
import { judgeLive, type LiveVerdict } from '../../engine/disruption/judge.ts';
import type { Attempt, Outcome } from '../../engine/disruption/record.ts';
import type { PodsView } from '../../engine/fleet-view.ts';
import { isLeaving } from '../../engine/kube/pods.ts';
import { unique } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import { messageOf } from '../../model/errors.ts';
import { type Cause, devicePoolKey, type EvictionRecord, ruleNameOf } from '../../model/eviction.ts';
import { trim } from '../../model/objects/parse.ts';
import type { Pod } from '../../model/objects/pod.ts';
import { loadControls } from '../../projection/controls.ts';
import { offerEvent } from '../kube-events.ts';
import type { ClusterPorts } from '../ports.ts';
import type { Read } from '../recent-reads.ts';
import { type Invocation, removePod } from './remove-pod.ts';
import type { Decided } from './sync.ts';

export interface EvictionBatch extends Invocation {
  passBreaker(controls: Controls, node: string): Promise<boolean>;
}

type Result = Outcome | { kind: 'removed'; disruption: Disruption };

/** What an attempt may have left behind, which its record must say should it fail. */
type Traces = Pick<EvictionRecord, 'marked' | 'recorded'>;

async function liveDevicePool(cluster: Cluster, { snapshot }: PodsView, cause: Cause) {
  const isInPool = (slice: { driver: string; pool: string }) => devicePoolKey(slice) === devicePoolKey(cause);
  // The server cannot select by pool. For a pool that is local to a node, the node narrows it as well.
  const nodes = unique(snapshot.ResourceSlice.filter(isInPool).map(({ nodeName }) => nodeName));
  const node = nodes.length === 1 && nodes[0] ? `,spec.nodeName=${nodes[0]}` : '';
  const items = await listAll(cluster, 'ResourceSlice', { fieldSelector: `spec.driver=${cause.driver}${node}` });
  return items.map((item) => trim('ResourceSlice', item)).filter(isInPool);
}

async function readLive({ cluster, table, clock }: ClusterPorts, { record, view }: Decided, read: Read) {
  const causes = record.causes.filter(({ at }) => at <= clock.now());
  const ruleNames = unique(causes.flatMap(({ source }) => ruleNameOf(source) ?? []));
  const pools = new Map(
    causes.filter(({ source }) => !ruleNameOf(source)).map((cause) => [devicePoolKey(cause), cause]),
  );
  const [controls, rules, slices] = await Promise.all([
    read('controls', () => loadControls(table)),
    Promise.all(ruleNames.map((name) => read(`rule ${name}`, () => cluster.get('DeviceTaintRule', { name })))),
    Promise.all([...pools].map(([pool, cause]) => read(`pool ${pool}`, () => liveDevicePool(cluster, view, cause)))),
  ]);
  const DeviceTaintRule = rules.flatMap((raw) => (raw ? [trim('DeviceTaintRule', raw)] : []));
  return { controls, DeviceTaintRule, ResourceSlice: slices.flat() };
}

/** Starts the reads of a check that is about to be made, which then finds them recent, or finds their failure. */
async function readAhead({ ports, recent }: Invocation, decided: Decided): Promise<void> {
  await recent(async (read) => void readLive(ports, decided, read).catch(() => {}));
}

async function mark({ cluster, clock }: ClusterPorts, pod: Pod, traces: Traces, marked: boolean): Promise<void> {
  if (traces.marked === marked) return;
  traces.marked = true;
  await setMark(cluster, pod, marked, clock.now());
  traces.marked = marked;
}

async function remove(invocation: EvictionBatch, decided: Decided, pod: Pod, traces: Traces): Promise<Result> {
  const { ports, recent } = invocation;
  const { record, view } = decided;
  const checkLive = (earlier?: LiveVerdict & { kind: 'remove' }) =>
    recent(async (read) =>
      judgeLive({ pod, record, view }, await readLive(ports, decided, read), ports.clock.now(), earlier),
    );
  const first = await checkLive();
  let verdict: LiveVerdict = first;
  if (first.kind === 'remove' && (await invocation.passBreaker(first.controls, record.node))) {
    const { message } = startNotice(first.disruption);
    const removal = await removePod(invocation, first.disruption, {
      policy: first.controls.policy,
      recorded: traces.recorded === message,
      mark: () => mark(ports, pod, traces, true),
      // The calls before it may have been slow. While the first check is recent, this one costs nothing.
      async confirm() {
        traces.recorded = message;
        verdict = await checkLive(first);
        return verdict.kind === 'remove' ? verdict.disruption : undefined;
      },
    });
    if (removal.kind === 'removed') return removal;
    if (removal.kind === 'refused') throw removal.error;
  }
  if (verdict.kind !== 'gate-closed' || !verdict.frozen) await mark(ports, pod, traces, false);
  return verdict.kind === 'blocked' ? { ...verdict, ...traces } : { kind: 'gate-closed', ...traces };
}

/** Does what a record asks of the cluster. It never throws: a failure is an outcome. */
export async function attempt(invocation: EvictionBatch, decided: Decided, task: Attempt): Promise<Result> {
  const { ports } = invocation;
  const { record } = decided;
  const traces = { marked: record.marked, recorded: record.recorded };
  try {
    const [raw] = await Promise.all([
      ports.cluster.get('Pod', record),
      task === 'due' && readAhead(invocation, decided),
    ]);
    const pod = raw && trim('Pod', raw);
    if (!raw || !pod || pod.uid !== record.uid || isLeaving(pod)) return { kind: 'gone' };
    traces.marked = isMarked(raw);
    if (task === 'due') return await remove(invocation, decided, pod, traces);
    await mark(ports, pod, traces, false);
    if (task === 'postponing') return { kind: 'postponed' };
    await offerEvent(ports, podEventOf(disruptionOf(pod, 'delete', { ...record, kind: 'taint' }), true));
    return { kind: 'called-off' };
  } catch (error) {
    // Any other refusal, a wrong UID included, is sorted out by the next attempt's read of the pod.
    if (hasStatus(error, 404) && !(await stillThere(ports, record))) return { kind: 'gone' };
    return { kind: 'blocked', by: budgetRefusal(error) ?? messageOf(error), ...traces };
  }
}

function stillThere({ cluster }: ClusterPorts, record: EvictionRecord): Promise<boolean> {
  return cluster.get('Pod', record).then(
    (raw) => raw?.metadata.uid === record.uid,
    () => true,
  );
}
