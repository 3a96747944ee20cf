// What must be settled before a rollout evicts a node's pods: their Jobs, their holds, their notice and their gangs.
import { entryOf, groupBy } from '../../model/collections.ts';
import { HOLD_ANNOTATION } from '../../model/objects/eviction-terms.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import { formatTime, type Instant, seconds } from '../../model/time.ts';
import { isEvicting, isYetToEvict, type NodeUpgrade } from '../../model/upgrade.ts';
import { gangRecordId } from '../../model/work.ts';
import { isLeaving } from '../kube/pods.ts';
import { EVICTION_POLL, JOB_POLL, namePods } from '../maintenance/drain.ts';
import { type Wait, wait } from '../maintenance/step.ts';
import { giveNotice } from '../maintenance/warnings.ts';
import { gangKey, jobKey, workloadKeyOf } from '../workloads/names.ts';
import { whyFatal } from '../workloads/retries.ts';
import { type JobReading, podsByJob, retriesFor, type Workloads } from '../workloads/workloads.ts';
import type { Facts } from './facts.ts';

type Obstacle = Wait<NodeUpgrade> | undefined;

/** The failures that the Job has yet to count: of its pods that are on their way out, and of those that must still go. */
function failuresToCome({ job, pods = [] }: JobReading, here: StoredPod[], { rollout }: Facts, { rows }: Workloads) {
  const mustGo = ({ nodeName = '' }: Pod) => {
    const upgrade = entryOf(rows?.get(nodeName)?.rollouts, rollout.name);
    return !!upgrade && !upgrade.awaitsDriver && (isYetToEvict(upgrade) || isEvicting(upgrade));
  };
  const isUncounted = ({ uid, phase, terms }: Pod) =>
    phase !== 'Succeeded' && terms?.tracked && !job.uncounted.includes(uid);
  const others = pods.filter((pod) => (isLeaving(pod) ? isUncounted(pod) : mustGo(pod)));
  return new Set([...here, ...others].map(({ uid }) => uid)).size;
}

/** Names a Job of these pods that would not survive the rollout, and says why. */
export function jobToSpare({ waitedOut }: NodeUpgrade, facts: Facts, pods: StoredPod[]): string | undefined {
  const { rollout, workloads, members } = facts;
  if (!rollout.policy.protectJobs || waitedOut || !workloads) return undefined;
  const { inParts = [] } = workloads.rollouts?.find(({ name }) => name === rollout.name) ?? {};
  for (const [key, here] of podsByJob(pods)) {
    const reading = workloads.jobs.get(key);
    const failures = typeof reading === 'object' ? failuresToCome(reading, here, facts, workloads) : here.length;
    const together = here.every((pod) => members.includes(pod) && !inParts.includes(gangKey(pod) ?? ''));
    const why = whyFatal(retriesFor(workloads, key, here), failures, together);
    if (why) return `waiting for ${here.map(workloadKeyOf)[0]} to end, as ${why}`;
  }
  return undefined;
}

function honourHolds({ waitingSince, since }: NodeUpgrade, { rollout }: Facts, pods: StoredPod[], now: Instant) {
  const latest = (waitingSince ?? since) + seconds(rollout.policy.maxHoldSeconds);
  const endOf = (pod: StoredPod) => {
    const hold = (isWhole(pod) && pod.terms?.hold) || 0;
    return hold === true ? latest : Math.min(hold, latest);
  };
  const holding = pods.filter((pod) => now < endOf(pod));
  if (holding.length === 0) return undefined;
  const deadline = Math.max(...holding.map(endOf));
  const reason = `${namePods(holding)} has ${HOLD_ANNOTATION}, which is honoured until ${formatTime(deadline)}`;
  return wait<NodeUpgrade>(reason, { deadline, pollMs: JOB_POLL });
}

/** The gangs of these pods that have yet to have their round on this node. What a round leaves goes like any other pod. */
function gangsToEvict({ ticket }: NodeUpgrade, { members, node, rollout, workloads }: Facts, pods: StoredPod[]) {
  const inGangs = pods.filter((pod) => members.includes(pod));
  return [...groupBy(inGangs, gangKey)].flatMap(([key = '', [member]]) => {
    const record = workloads?.gangs?.get(gangRecordId(rollout.name, key));
    const over = record?.asked && entryOf(record.nodes, node.name) === ticket;
    return member && !over ? { key, member, record: record?.asked ? undefined : record } : [];
  });
}

/** All but their Jobs. `pods` are the ones that are about to be evicted. */
export function obstacleTo(upgrade: NodeUpgrade, facts: Facts, pods: StoredPod[], now: Instant): Obstacle {
  const { rollout, workloads, members } = facts;
  if (!workloads && pods.some((pod) => members.includes(pod) || (rollout.policy.protectJobs && jobKey(pod))))
    return wait("reading its pods' Jobs", { pollMs: seconds(1) });
  const held = honourHolds(upgrade, facts, pods, now);
  if (held) return held;
  const loose = pods.filter((pod) => !members.includes(pod));
  const notice = giveNotice<NodeUpgrade>(upgrade, loose, rollout.policy.noticeSeconds, now);
  const gangs = gangsToEvict(upgrade, facts, pods);
  const [first] = gangs;
  if (!first) return notice;
  // The gang's round gives its members notice, and this node takes it back if it comes to nothing.
  const warned = upgrade.warned ?? (rollout.policy.noticeSeconds > 0 ? { at: 0, pods: [] } : undefined);
  return wait(`gang ${first.key}: ${first.record?.reason ?? 'it goes once all its nodes are ready'}`, {
    pollMs: EVICTION_POLL,
    deadline: first.record?.evictAt !== undefined && now < first.record.evictAt ? first.record.evictAt : undefined,
    action: notice?.action ?? { kind: 'evict-gangs', gangs: gangs.map(({ key, member }) => ({ key, member })) },
    set: {
      warned,
      cleared: gangs.map(({ key }) => key).sort(),
      stalled: gangs.some(({ record }) => record?.stalled) || undefined,
    },
  });
}
