import { EXEMPTIONS } from '../../shared/engine/disruption/explain.ts';
import { gateOf } from '../../shared/engine/disruption/gate.ts';
import { judge } from '../../shared/engine/disruption/judge.ts';
import { claimsIn } from '../../shared/engine/fleet-view.ts';
import { claimsHeldBy, isFinished } from '../../shared/engine/kube/pods.ts';
import { type RolloutEviction, refusedEviction, rolloutEvictions } from '../../shared/engine/rollout/evictions.ts';
import { shortName, workloadKeyOf } from '../../shared/engine/workloads/names.ts';
import { describeSignature, pauseOf } from '../../shared/model/controls.ts';
import { type Cause, deviceKey, type Eviction, type HeldTaint, spellTaint } from '../../shared/model/eviction.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { NodeRow } from '../../shared/model/node-row.ts';
import type { StoredPod } from '../../shared/model/objects/pod.ts';
import { claimKeysOf } from '../../shared/model/pod-links.ts';
import { formatDuration, formatTime, relative, seconds } from '../../shared/model/time.ts';
import { closedGate } from './gate.ts';
import type { Scene } from './scene.ts';
import { faultsUnder, hasSlot, leavingForRepair, repairEvictionOf } from './why-repair.ts';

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

function rolloutNotes(pod: StoredPod, { rows }: Scene): string[] {
  if (pod.agent || pod.claims.length + pod.extendedResources.length === 0) return [];
  return Object.entries(rows.find(({ name }) => name === pod.nodeName)?.rollouts ?? {})
    .filter(([, { state, off }]) => state && state !== 'upgrade-done' && !off)
    .map(
      ([name, { state, reason }]) => `its node is ${state} in the rollout ${name}, which evicts GPU pods (${reason})`,
    );
}

/** What keeps a node from going on in a rollout. */
export function rolloutHolds(rollout: string, state: string | undefined, row: NodeRow, scene: Scene): string[] {
  const { pauses, policy } = scene.controls;
  const pause = pauses.all ?? pauseOf(pauses, rollout);
  return [
    scene.stored && policy.mode === 'observe' && 'the mode is observe',
    gateOf(scene.controls, scene.now) === 'standby' && closedGate(scene),
    pause && `paused ${describeSignature(pause)}`,
    state === 'upgrade-required' && scene.rollouts.find(({ name }) => name === rollout)?.limit,
    row.trouble && `its last step failed: ${row.trouble.message}`,
  ].filter((each): each is string => !!each);
}

function leavingForRollout({ pod, rollout, row, upgrade, begun, obstacle, spared }: RolloutEviction, scene: Scene) {
  if (spared) return { outcome: 'stays' as const, summary: `stays where it is: the rollout ${rollout} is ${obstacle}` };
  const refusal = refusedEviction(upgrade);
  const turn = upgrade.state === 'upgrade-required' ? "when its node's turn comes" : 'unless it finishes first';
  return {
    outcome: 'evicted' as const,
    summary: begun
      ? `is being evicted by the rollout ${rollout}`
      : `is due for eviction by the rollout ${rollout}, ${turn}`,
    blockedBy: [
      ...rolloutHolds(rollout, upgrade.state, row, scene),
      ...(obstacle ? [obstacle] : refusal?.pod === keyOf(pod) ? [refusal.by] : []),
    ],
    actors: ['Drover asks the Eviction API, so PodDisruptionBudgets hold'],
  };
}

export const heldDevices = (pod: StoredPod, { snapshot }: Scene) =>
  claimsHeldBy(pod, claimsIn(snapshot)).flatMap(({ devices }) => devices);

export function explainPod(pod: StoredPod, scene: Scene): PodAnswer {
  const { now } = scene;
  const { eviction, spared } = judge(pod, scene, now);
  const devices = heldDevices(pod, scene).map(deviceKey);
  const faults = faultsUnder(pod, scene);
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
    notes: [...faults.notes, ...rolloutNotes(pod, scene)],
  };
  if (pod.terminating || isFinished(pod)) {
    return {
      ...answer,
      outcome: 'leaving',
      notes: [],
      summary: `is ${pod.terminating ? 'terminating' : 'finished'}, so there is nothing left to evict`,
    };
  }
  const [byRepair, byRollout] = [repairEvictionOf(pod, scene), rolloutEvictions(scene).get(keyOf(pod))];
  const repairAt = byRepair?.drainsAt ?? now;
  const repairIsFirst = eviction
    ? eviction.at > repairAt && !!byRepair && hasSlot(byRepair, scene)
    : repairAt <= now || !byRollout;
  if (byRepair && repairIsFirst && !byRollout?.begun) return { ...answer, ...leavingForRepair(byRepair, scene) };
  if (byRepair) answer.notes.push(`it ${leavingForRepair(byRepair, scene).summary.replace('is ', 'is also ')}`);
  if (byRollout && (!eviction || (byRollout.begun && eviction.at > now)))
    return { ...answer, ...leavingForRollout(byRollout, scene) };
  if (!eviction && faults.unrepaired)
    return { ...answer, outcome: 'stays', summary: `stays where it is, on a node with a fault: ${faults.unrepaired}` };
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
