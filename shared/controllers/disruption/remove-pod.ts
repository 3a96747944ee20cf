import { type Disruption, lossCauseOf, podEventOf, startNotice } from '../../engine/disruption/disruption.ts';
import type { EvictedMember } from '../../engine/workloads/short-gangs.ts';
import type { Controls } from '../../model/controls.ts';
import type { KubeEvent } from '../../model/notices.ts';
import type { Policy } from '../../model/policy.ts';
import { loadControls } from '../../projection/controls.ts';
import { offerEvents } from '../kube-events.ts';
import { openJournal } from '../notify.ts';
import type { ClusterPorts } from '../ports.ts';
import { type RecentReads, recentReads } from '../recent-reads.ts';
import { noteShortGangs } from './short-gangs.ts';

/** What the removals of one message share. */
export interface Invocation {
  ports: ClusterPorts;
  recent: RecentReads;
  journal: ReturnType<typeof openJournal>;
  /** The pods' Events, which wait until the batch has no more to remove. */
  events: KubeEvent[];
  /** The pods of gangs that it has removed. */
  members: EvictedMember[];
}

export const newInvocation = (ports: ClusterPorts): Invocation => ({
  ports,
  recent: recentReads(ports.clock),
  journal: openJournal(ports),
  events: [],
  members: [],
});

/** The controls as they were under 2 s ago. */
export const currentControls = ({ ports, recent }: Invocation): Promise<Controls> =>
  recent((read) => read('controls', () => loadControls(ports.table)));

/** Tells the history, the bus and the pods' owners what the batch has done. */
export async function closeInvocation({ ports, journal, events, members }: Invocation, policy: Policy): Promise<void> {
  await Promise.all([
    journal.close(policy),
    offerEvents(ports, events.splice(0)),
    noteShortGangs(ports, policy, members.splice(0)),
  ]);
}

interface Safeguards {
  policy: Policy;
  /** The history says why already, from an earlier attempt. */
  recorded: boolean;
  /** Sets the pod's `DisruptionTarget` condition before a deletion. The Eviction API sets its own. */
  mark?(): Promise<void>;
  /** Decides again from reads under 2 s old. Gives the disruption if it still stands. */
  confirm(): Promise<Disruption | undefined>;
}

type Removal =
  | { kind: 'removed'; disruption: Disruption }
  | { kind: 'called-off' }
  /** The API server did not take the call. */
  | { kind: 'refused'; error: unknown };

/** The one way in which Drover removes a pod: put the reason on record, mark the pod, check live, remove it by UID. */
export async function removePod(
  { ports, journal, events, members }: Invocation,
  planned: Disruption,
  safeguards: Safeguards,
): Promise<Removal> {
  const { policy, recorded, mark, confirm } = safeguards;
  if (!recorded) await journal.recordFirst(policy, [startNotice(planned)]);
  const tellsFirst = planned.method === 'delete' && planned.cause.kind === 'taint';
  if (tellsFirst) {
    events.push(podEventOf(planned));
    await mark?.();
  }
  const disruption = await confirm();
  if (!disruption) return { kind: 'called-off' };
  try {
    await (disruption.method === 'delete' ? ports.cluster.deletePod(disruption) : ports.cluster.evictPod(disruption));
  } catch (error) {
    return { kind: 'refused', error };
  }
  // A budget may refuse an eviction for days, so its Event waits until one is accepted.
  if (!tellsFirst) events.push(podEventOf(disruption));
  if (disruption.member)
    members.push({ pod: disruption.member, at: ports.clock.now(), cause: lossCauseOf(disruption) });
  return { kind: 'removed', disruption };
}
