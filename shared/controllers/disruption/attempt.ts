import { budgetRefusal, isMarked, setMark } from '../../cluster/disruption.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { type Disruption, disruptionOf, podEventOf, startNotice } from '../../engine/disruption/disruption.ts';
import type { LiveVerdict } from '../../engine/disruption/live-check.ts';
import type { Attempt, Outcome } from '../../engine/disruption/phases.ts';
import { isLeaving } from '../../engine/kube/pods.ts';
import type { Controls } from '../../model/controls.ts';
import { messageOf } from '../../model/errors.ts';
import type { EvictionRecord } from '../../model/eviction.ts';
import { trim } from '../../model/objects/parse.ts';
import type { Pod } from '../../model/objects/pod.ts';
import { offerEvent } from '../kube-events.ts';
import type { ClusterPorts } from '../ports.ts';
import { checkLive, readAhead } from './live-check.ts';
import { type Invocation, removePod } from './remove-pod.ts';
import type { Decided } from './sync.ts';

export interface EvictionBatch extends Invocation {
  passBreaker(controls: Controls, node: string): Promise<boolean>;
}

type Result = Outcome | { kind: 'removed'; disruption: Disruption };

/** What an attempt may have left behind, which its record must say should it fail. */
type Traces = Pick<EvictionRecord, 'marked' | 'recorded'>;

async function mark({ cluster, clock }: ClusterPorts, pod: Pod, traces: Traces, marked: boolean): Promise<void> {
  if (traces.marked === marked) return;
  traces.marked = true;
  await setMark(cluster, pod, marked, clock.now());
  traces.marked = marked;
}

async function remove(invocation: EvictionBatch, { record, view }: Decided, pod: Pod, traces: Traces): Promise<Result> {
  const subject = { pod, record, view };
  const first = await checkLive(invocation, subject);
  let verdict: LiveVerdict = first;
  if (first.kind === 'remove' && (await invocation.passBreaker(first.controls, record.node))) {
    const { message } = startNotice(first.disruption);
    const removal = await removePod(invocation, first.disruption, {
      policy: first.controls.policy,
      recorded: traces.recorded === message,
      mark: () => mark(invocation.ports, pod, traces, true),
      // The calls before it may have been slow. While the first check is recent, this one costs nothing.
      async confirm() {
        traces.recorded = message;
        verdict = await checkLive(invocation, subject, first);
        return verdict.kind === 'remove' ? verdict.disruption : undefined;
      },
    });
    if (removal.kind === 'removed') return removal;
    if (removal.kind === 'refused') throw removal.error;
  }
  if (verdict.kind !== 'gate-closed' || !verdict.frozen) await mark(invocation.ports, pod, traces, false);
  return verdict.kind === 'blocked' ? { ...verdict, ...traces } : { kind: 'gate-closed', ...traces };
}

/** Does what a record's phase asks of the cluster. It never throws: a failure is an outcome. */
export async function attempt(invocation: EvictionBatch, decided: Decided, phase: Attempt): Promise<Result> {
  const { ports } = invocation;
  const { record } = decided;
  const traces = { marked: record.marked, recorded: record.recorded };
  try {
    const [raw] = await Promise.all([
      ports.cluster.get('Pod', record),
      phase === 'due' && readAhead(invocation, decided),
    ]);
    const pod = raw && trim('Pod', raw);
    if (!raw || !pod || pod.uid !== record.uid || isLeaving(pod)) return { kind: 'gone' };
    traces.marked = isMarked(raw);
    switch (phase) {
      case 'due':
        return await remove(invocation, decided, pod, traces);
      case 'postponing':
        await mark(ports, pod, traces, false);
        return { kind: 'postponed' };
      case 'cancelling':
        await mark(ports, pod, traces, false);
        await offerEvent(ports, podEventOf(disruptionOf(pod, 'delete', { ...record, kind: 'taint' }), true));
        return { kind: 'called-off' };
    }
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
