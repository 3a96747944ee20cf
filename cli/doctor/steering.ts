// Who ignores the PreferNoSchedule taint of `steer`, or makes too much of it.

import { claimsIn } from '../../shared/engine/fleet-view.ts';
import { holdsGpu } from '../../shared/engine/kube/gpu-pods.ts';
import { belongsToNode, isLeaving } from '../../shared/engine/kube/pods.ts';
import { workloadKeyOf } from '../../shared/engine/workloads/names.ts';
import { unique } from '../../shared/model/collections.ts';
import { fieldsAt, valueAt } from '../../shared/model/json.ts';
import { keyOf, type RawObject } from '../../shared/model/kinds.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { STEER_TAINT } from '../../shared/model/work.ts';
import { type Finding, findingsOf } from './finding.ts';

const { warn, verdict } = findingsOf('steer');

const textAt = (value: unknown, ...path: string[]) => String(valueAt(value, path) ?? '');

const isPlacedByKueue = ({ metadata: { labels, annotations } }: RawObject) =>
  Object.keys({ ...(labels as object), ...(annotations as object) }).some((key) =>
    /^kueue\.x-k8s\.io\/(tas$|podset-.*topology)/.test(key),
  );

const toleratesIt = (pod: RawObject) =>
  fieldsAt(pod, 'spec.tolerations').some(
    (each) =>
      ['', STEER_TAINT.effect].includes(textAt(each, 'effect')) &&
      (textAt(each, 'key') === STEER_TAINT.key || (!textAt(each, 'key') && textAt(each, 'operator') === 'Exists')),
  );

const UNSTEERED: [why: string, applies: (pod: RawObject) => boolean][] = [
  ["Kueue's topology-aware scheduling ignores the taint", isPlacedByKueue],
  [
    'KAI, Run:ai and YuniKorn do not score the taint',
    (pod) => /^(kai|runai|yunikorn)\b/.test(textAt(pod, 'spec', 'schedulerName')),
  ],
  ['a toleration covers the taint', toleratesIt],
];

const isAutoscaler = (pod: RawObject) =>
  fieldsAt(pod, 'spec.containers').some((each) => /(^|\/)cluster-autoscaler[^/]*$/.test(textAt(each, 'image')));

const hasSoftTaint = (nodePool: RawObject) =>
  fieldsAt(nodePool, 'spec.template.spec.taints').some((each) => textAt(each, 'effect') === STEER_TAINT.effect);

/** `raw` has the fields that trimming leaves out. */
export function checkSteering(
  snapshot: Snapshot,
  raw: { Pod: RawObject[]; NodePool: RawObject[] },
  { rollouts, accelerators }: Policy,
): Finding[] {
  if (!rollouts.some(({ steer }) => steer)) return [];
  const gpuPods = snapshot.Pod.filter(
    (pod) => !belongsToNode(pod) && !isLeaving(pod) && holdsGpu(pod, claimsIn(snapshot), accelerators),
  );
  const workloads = new Map(gpuPods.map((pod) => [keyOf(pod), workloadKeyOf(pod)]));
  const findings = UNSTEERED.flatMap(([why, applies]) => {
    const names = unique(raw.Pod.filter(applies).flatMap(({ metadata }) => workloads.get(keyOf(metadata)) ?? []));
    const remedy = 'expect their pods to land on nodes that are still to come, and to move again';
    return names.length > 0 ? warn(`it does nothing for ${someOf(names)}, as ${why}`, remedy) : [];
  });
  if (raw.NodePool.length > 0 && !raw.NodePool.some(hasSoftTaint))
    findings.push(
      warn(
        'Karpenter takes the taint for a hard one, so it may launch nodes that are not needed and consolidate less',
        'give one NodePool a PreferNoSchedule taint, or turn steer off',
      ),
    );
  if (raw.Pod.some(isAutoscaler))
    findings.push(
      warn(
        'Cluster Autoscaler adds no node for the taint, so pods land on nodes that are still to come once the others are full',
        'add spare nodes before a rollout',
      ),
    );
  return verdict(findings, 'nothing was found that ignores the taint, or takes it for a hard one');
}
