import { EXEMPTIONS } from '../../shared/engine/disruption/explain.ts';
import { judge } from '../../shared/engine/disruption/judge.ts';
import { claimsIn } from '../../shared/engine/fleet-view.ts';
import { seriousFaults } from '../../shared/engine/health/faults.ts';
import { claimsHeldBy, isFinished } from '../../shared/engine/kube/pods.ts';
import { shortName, workloadKeyOf } from '../../shared/engine/workloads/names.ts';
import { isStuck } from '../../shared/engine/workloads/stuck.ts';
import { type Cause, deviceKey, type Eviction, type HeldTaint, spellTaint } from '../../shared/model/eviction.ts';
import { nameFault } from '../../shared/model/fault.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { StoredPod } from '../../shared/model/objects/pod.ts';
import { claimKeysOf } from '../../shared/model/pod-links.ts';
import { REPAIR } from '../../shared/model/request.ts';
import { UPGRADE_DONE } from '../../shared/model/states.ts';
import { formatDuration, formatTime, relative, seconds } from '../../shared/model/time.ts';
import { closedGate } from './gate.ts';
import { indexOf, type Scene } from './scene.ts';
import { whyUnrepaired } from './why-faults.ts';
import { explainEviction, hasSlot, standingIn } from './why-operation.ts';

/** From one taint to the pod, and what comes of it. */
export interface Link {
  taint: string;
  overwrittenBy?: string;
  source: string;
  device: string;
  claim: string;
  /** Absent if this taint does not evict the pod. */
  at?: string;
  /** How the deadline was computed, or why there is none. */
  reasoning: string;
}

export interface PodAnswer {
  object: string;
  node?: string;
  workload?: string;
  outcome: 'evicted' | 'stays' | 'leaving';
  summary: string;
  at?: string;
  devices: string[];
  chain: Link[];
  blockedBy: string[];
  actors: string[];
  notes: string[];
}

function arithmetic({ since, escalation, tolerationSeconds }: Cause): string {
  const tolerated =
    tolerationSeconds === undefined ? undefined : `${formatDuration(seconds(tolerationSeconds))} of toleration`;
  if (!escalation)
    return tolerated ? `added ${formatTime(since)} + ${tolerated}` : `added ${formatTime(since)}, and not tolerated`;
  const grace = `${formatDuration(seconds(escalation.afterSeconds))} of grace from the rule ${escalation.name}`;
  return `first seen ${formatTime(since)} + ${tolerated ? `the longer of ${grace} and ${tolerated}` : grace}`;
}

const linkOf = ({ taint, source, claim, overwrittenBy, ...device }: HeldTaint) => ({
  taint: spellTaint(taint),
  overwrittenBy,
  source,
  device: deviceKey(device),
  claim,
});

function actorsFor({ causes }: Eviction, { controls }: Scene): string[] {
  const drover = controls.policy.mode === 'observe' ? 'Drover, in enforce mode,' : 'Drover';
  const forced = causes.find(({ escalation }) => !escalation);
  const actors = causes[0].escalation ? [`${drover} asks the Eviction API, so PodDisruptionBudgets hold`] : [];
  if (!forced) return actors;
  const when = forced === causes[0] ? '' : ` at ${formatTime(forced.at)}`;
  return [
    ...actors,
    `${drover} deletes it${when}, whatever its PodDisruptionBudget`,
    "so does Kubernetes' own controller where it runs, and Drover cannot hold that back",
  ];
}

function whyItStays(pod: StoredPod, { snapshot }: Scene, held: string[], spared: number): string {
  if (!pod.nodeName) return 'it is not bound to a node, and is judged when it is';
  if (pod.claims.length === 0) return 'it names no ResourceClaim, and only DRA devices carry taints';
  if (spared > 0)
    return spared === 1 ? 'its device is tainted, but it is spared' : 'its devices are tainted, but it is spared';
  if (held.length > 0) return held.length === 1 ? 'its device has no taint' : 'none of its devices has a taint';
  const missing = claimKeysOf(pod).find((key) => !claimsIn(snapshot).has(key));
  return missing
    ? `its ResourceClaim ${missing} was not found`
    : 'none of its claims is allocated, owned and reserved for it';
}

function nodeNotes(pod: StoredPod, scene: Scene): string[] {
  const { rows, standings } = indexOf(scene);
  const row = rows.get(pod.nodeName ?? '');
  const faults = seriousFaults(row).map(nameFault);
  const holdsDevices = !pod.agent && pod.claims.length + pod.extendedResources.length > 0;
  const upgrades = ((holdsDevices && row && standings.get(row.name)) || []).filter(
    ({ source, standing: { state, blocker } }) =>
      source.kind === 'rollout' &&
      blocker !== 'released' &&
      state !== UPGRADE_DONE &&
      state !== 'unknown' &&
      !row?.upgrades[source.name]?.off,
  );
  return [
    ...(faults.length > 0 ? [`its node has ${faults.join(', ')}; see "drover why node/${row?.name}"`] : []),
    ...upgrades.map(
      ({ source, standing: { state, reason } }) =>
        `its node is ${state} in the rollout ${source.name}, which ${row?.upgrades[source.name]?.machine ? 'drains the node' : 'evicts GPU pods'} (${reason})`,
    ),
  ];
}

/** Why nothing is done about the faults of the pod's node, if it has any. */
function whyLeftOnFault({ nodeName = '' }: StoredPod, scene: Scene): string | undefined {
  const row = indexOf(scene).rows.get(nodeName);
  const repair = row && standingIn(REPAIR, row, scene);
  return repair?.state === 'pending' ? repair.reason : row && whyUnrepaired(row, scene);
}

export const heldDevices = (pod: StoredPod, { snapshot }: Scene) =>
  claimsHeldBy(pod, claimsIn(snapshot)).flatMap(({ devices }) => devices);

export function explainPod(pod: StoredPod, scene: Scene): PodAnswer {
  const { now } = scene;
  const { eviction, spared } = judge(pod, scene, now);
  const devices = heldDevices(pod, scene).map(deviceKey);
  const answer = {
    object: `pod/${keyOf(pod)}`,
    node: pod.nodeName,
    workload: shortName(workloadKeyOf(pod)),
    devices,
    chain: [
      ...(eviction?.causes ?? []).map((cause) => ({
        ...linkOf(cause),
        at: formatTime(cause.at),
        reasoning: arithmetic(cause),
      })),
      ...spared.map((held) => ({ ...linkOf(held), reasoning: EXEMPTIONS[held.exemption] })),
    ],
    blockedBy: [],
    actors: [],
    notes: nodeNotes(pod, scene),
  };
  const host = indexOf(scene).nodes.get(pod.nodeName ?? '');
  if (host && isStuck(pod, host, now)) {
    const cause = host.notReady ? 'which is not Ready' : 'long past its grace period';
    const summary = `is stuck terminating on ${host.name}, ${cause}; Drover never force-deletes a pod`;
    return { ...answer, outcome: 'leaving', summary };
  }
  if (pod.terminating || isFinished(pod)) {
    return {
      ...answer,
      outcome: 'leaving',
      notes: [],
      summary: `is ${pod.terminating ? 'terminating' : 'finished'}, so there is nothing left to evict`,
    };
  }
  const planned = indexOf(scene).evictions.get(keyOf(pod)) ?? [];
  const soonest = Math.min(...planned.map(({ drainsAt = now }) => drainsAt));
  const comesFirst = planned.filter((each) => {
    const at = each.drainsAt ?? now;
    if (!eviction) return at <= Math.max(now, soonest);
    return eviction.at > at && (each.request.source.kind === 'repair' ? hasSlot(each, scene) : each.begun);
  });
  const first = comesFirst.find(({ begun }) => begun) ?? comesFirst[0];
  for (const other of planned.filter((each) => each !== first && each.request.source.kind === 'repair'))
    answer.notes.push(`it ${explainEviction(other, scene).summary.replace('is due', 'is also due')}`);
  if (first) return { ...answer, ...explainEviction(first, scene) };
  const unrepaired = !eviction && whyLeftOnFault(pod, scene);
  if (unrepaired)
    return { ...answer, outcome: 'stays', summary: `stays where it is, on a node with a fault: ${unrepaired}` };
  if (!eviction && host?.notReady)
    return { ...answer, outcome: 'stays', summary: `may not be running, as ${host.name} is not Ready` };
  if (!eviction)
    return {
      ...answer,
      outcome: 'stays',
      summary: `stays where it is: ${whyItStays(pod, scene, devices, spared.length)}`,
    };

  const record = scene.evictions.find(({ uid }) => uid === pod.uid);
  const retry =
    record?.wakeAt === undefined
      ? ''
      : `; attempt ${record.attempts + 1} is ${relative(Math.max(now, record.wakeAt), now)}`;
  const blockedBy = [closedGate(scene), record?.blockedBy && `${record.blockedBy}${retry}`].filter(
    (each): each is string => !!each,
  );
  const when = `${formatTime(eviction.at)} (${relative(eviction.at, now)})`;
  return {
    ...answer,
    outcome: 'evicted',
    at: formatTime(eviction.at),
    summary: `${eviction.at > now ? 'is due' : 'was due'} for eviction at ${when}`,
    blockedBy,
    actors: actorsFor(eviction, scene),
  };
}
