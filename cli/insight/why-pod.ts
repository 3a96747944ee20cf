import { EXEMPTIONS } from '../../shared/engine/disruption/explain.ts';
import { judge } from '../../shared/engine/disruption/judge.ts';
import { claimsIn } from '../../shared/engine/fleet-view.ts';
import { seriousFaults } from '../../shared/engine/health/faults.ts';
import { claimsHeldBy, isFinished } from '../../shared/engine/kube/pods.ts';
import type { PlannedEviction } from '../../shared/engine/preview/evictions.ts';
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
import { explainEviction, hasSlot, standingIn, whyUnrepaired } from './why-operation.ts';

/** What becomes of a pod. */
interface Outlook {
  outcome: 'evicted' | 'stays' | 'leaving';
  summary: string;
  at?: string;
  blockedBy?: string[];
  actors?: string[];
}

function arithmetic({ since, escalation, tolerationSeconds }: Cause): string {
  const tolerated =
    tolerationSeconds === undefined ? undefined : `${formatDuration(seconds(tolerationSeconds))} of toleration`;
  if (!escalation)
    return tolerated ? `added ${formatTime(since)} + ${tolerated}` : `added ${formatTime(since)}, and not tolerated`;
  const grace = `${formatDuration(seconds(escalation.afterSeconds))} of grace from the rule ${escalation.name}`;
  return `first seen ${formatTime(since)} + ${tolerated ? `the longer of ${grace} and ${tolerated}` : grace}`;
}

/** From one taint to the pod. `reasoning` says how the deadline `at` was computed, or why there is none. */
const linkOf = ({ taint, source, claim, overwrittenBy, ...device }: HeldTaint, reasoning: string, at?: string) => ({
  taint: spellTaint(taint),
  overwrittenBy,
  source,
  device: deviceKey(device),
  claim,
  at,
  reasoning,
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

function whyNoTaintEvicts(pod: StoredPod, { snapshot }: Scene, held: string[], spared: number): string {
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
  const { rows, statuses } = indexOf(scene);
  const row = rows.get(pod.nodeName ?? '');
  if (!row) return [];
  const faults = seriousFaults(row).map(nameFault);
  const notes = faults.length > 0 ? [`its node has ${faults.join(', ')}; see "drover why node/${row.name}"`] : [];
  if (pod.agent || pod.claims.length + pod.extendedResources.length === 0) return notes;
  for (const { source, status } of statuses.get(row.name) ?? []) {
    const { state, blocker, reason } = status;
    const { off, machine } = row.upgrades[source.name] ?? {};
    if (source.kind !== 'rollout' || off || blocker === 'released') continue;
    if (state === UPGRADE_DONE || state === 'unknown') continue;
    const effect = machine ? 'drains the node' : 'evicts GPU pods';
    notes.push(`its node is ${state} in the rollout ${source.name}, which ${effect} (${reason})`);
  }
  return notes;
}

export const heldDevices = (pod: StoredPod, { snapshot }: Scene) =>
  claimsHeldBy(pod, claimsIn(snapshot)).flatMap(({ devices }) => devices);

function whyItStays(pod: StoredPod, scene: Scene, held: string[], spared: number): string {
  const { rows, nodes } = indexOf(scene);
  const row = rows.get(pod.nodeName ?? '');
  const repair = row && standingIn(REPAIR, row, scene);
  const unrepaired = repair?.state === 'pending' ? repair.reason : row && whyUnrepaired(row, scene);
  if (unrepaired) return `stays where it is, on a node with a fault: ${unrepaired}`;
  if (nodes.get(pod.nodeName ?? '')?.notReady) return `may not be running, as ${pod.nodeName} is not Ready`;
  return `stays where it is: ${whyNoTaintEvicts(pod, scene, held, spared)}`;
}

function explainTaintEviction(eviction: Eviction, scene: Scene): Outlook {
  const { now } = scene;
  const record = scene.evictions.find(({ uid }) => uid === eviction.uid);
  const { blockedBy, wakeAt, attempts = 0 } = record ?? {};
  const retry = wakeAt === undefined ? '' : `; attempt ${attempts + 1} is ${relative(Math.max(now, wakeAt), now)}`;
  const at = formatTime(eviction.at);
  return {
    outcome: 'evicted',
    at,
    summary: `${eviction.at > now ? 'is due' : 'was due'} for eviction at ${at} (${relative(eviction.at, now)})`,
    blockedBy: [closedGate(scene), blockedBy && `${blockedBy}${retry}`].filter((each): each is string => !!each),
    actors: actorsFor(eviction, scene),
  };
}

/** The drain that takes the pod first, unless the eviction for a taint comes before every one. */
function firstDrain(planned: PlannedEviction[], eviction: Eviction | undefined, scene: Scene) {
  const { now } = scene;
  const soonest = Math.min(...planned.map(({ drainsAt = now }) => drainsAt));
  const comesFirst = planned.filter((each) => {
    const at = each.drainsAt ?? now;
    if (!eviction) return at <= Math.max(now, soonest);
    return eviction.at > at && (each.request.source.kind === 'repair' ? hasSlot(each, scene) : each.begun);
  });
  return comesFirst.find(({ begun }) => begun) ?? comesFirst[0];
}

export function explainPod(pod: StoredPod, scene: Scene) {
  const { eviction, spared } = judge(pod, scene, scene.now);
  const devices = heldDevices(pod, scene).map(deviceKey);
  const notes = nodeNotes(pod, scene);
  const answer = ({ blockedBy = [], actors = [], ...outlook }: Outlook) => ({
    object: `pod/${keyOf(pod)}`,
    node: pod.nodeName,
    workload: shortName(workloadKeyOf(pod)),
    devices,
    chain: [
      ...(eviction?.causes ?? []).map((cause) => linkOf(cause, arithmetic(cause), formatTime(cause.at))),
      ...spared.map((held) => linkOf(held, EXEMPTIONS[held.exemption])),
    ],
    blockedBy,
    actors,
    notes,
    ...outlook,
  });
  const host = indexOf(scene).nodes.get(pod.nodeName ?? '');
  if (host && isStuck(pod, host, scene.now)) {
    const cause = host.notReady ? 'which is not Ready' : 'long past its grace period';
    const summary = `is stuck terminating on ${host.name}, ${cause}; Drover never force-deletes a pod`;
    return answer({ outcome: 'leaving', summary });
  }
  if (pod.terminating || isFinished(pod)) {
    const summary = `is ${pod.terminating ? 'terminating' : 'finished'}, so there is nothing left to evict`;
    return { ...answer({ outcome: 'leaving', summary }), notes: [] };
  }
  const planned = indexOf(scene).evictions.get(keyOf(pod)) ?? [];
  const first = firstDrain(planned, eviction, scene);
  for (const other of planned.filter((each) => each !== first && each.request.source.kind === 'repair'))
    notes.push(`it ${explainEviction(other, scene).summary.replace('is due', 'is also due')}`);
  if (first) return answer(explainEviction(first, scene));
  if (eviction) return answer(explainTaintEviction(eviction, scene));
  return answer({ outcome: 'stays', summary: whyItStays(pod, scene, devices, spared.length) });
}

export type PodAnswer = ReturnType<typeof explainPod>;
