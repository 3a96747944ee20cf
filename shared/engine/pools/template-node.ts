import { compareText, groupBy } from '../../model/collections.ts';
import { digestOf } from '../../model/hash.ts';
import { keyOf } from '../../model/kinds.ts';
import { GENERATION_LABEL, HOSTNAME_LABEL, REVISION_LABEL } from '../../model/labels.ts';
import type { DaemonSet } from '../../model/objects/daemonset.ts';
import type { Labels } from '../../model/objects/fields.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import { isOwner } from '../kube/owners.ts';
import { isFinished } from '../kube/pods.ts';
import { podRequests, type Resources } from '../kube/resources.ts';
import { placementOf } from '../placement/should-run.ts';
import { lastingTaints, type TaintSettings } from './taints.ts';
import { usableResourcesOn } from './usable-resources.ts';

const DEPRECATED_LABELS = {
  'kubernetes.io/os': 'beta.kubernetes.io/os',
  'kubernetes.io/arch': 'beta.kubernetes.io/arch',
  'node.kubernetes.io/instance-type': 'beta.kubernetes.io/instance-type',
  'topology.kubernetes.io/region': 'failure-domain.beta.kubernetes.io/region',
  'topology.kubernetes.io/zone': 'failure-domain.beta.kubernetes.io/zone',
};

/** A pod that comes with a fresh node: a copy of one on the example, or one made from a DaemonSet's template. */
export type Resident = { requests: Resources } & (
  | { pod: Pod; daemonSet?: DaemonSet }
  | { pod?: undefined; daemonSet: DaemonSet }
);

interface TemplateInput {
  pool: string;
  example: Node;
  /** The example's pods. */
  pods: readonly StoredPod[];
  daemonSets: readonly DaemonSet[];
  taints: TaintSettings;
  /** Whether a DaemonSet counts although the example lacks it. */
  isForced(daemonSet: DaemonSet): boolean;
  /** Whether a fresh node would get another pod than this one. If not, the pod's own requests count. */
  isSuperseded(pod: Pod, daemonSet: DaemonSet): boolean;
}

/** Whether a pod was made from its DaemonSet's present template; undefined if either does not say. */
export function isOfPresentTemplate({ labels }: Pod, { templateGeneration }: DaemonSet): boolean | undefined {
  const made = labels[GENERATION_LABEL];
  return made === undefined || templateGeneration === undefined ? undefined : made === templateGeneration;
}

function freshLabels(labels: Labels, name: string): Labels {
  const fresh: Labels = { ...labels, [HOSTNAME_LABEL]: name };
  for (const [stable, beta] of Object.entries(DEPRECATED_LABELS)) {
    if (fresh[stable] !== undefined) fresh[beta] = fresh[stable];
  }
  return fresh;
}

/** A pod that a deleted DaemonSet left behind is an agent too, but no fresh node gets one. */
function comesWithNode({ agent, labels, nodeName, terminating }: Pod): boolean {
  if (!agent || !nodeName || terminating) return false;
  return agent.mirror || !(agent.orphan && (GENERATION_LABEL in labels || REVISION_LABEL in labels));
}

const preempts = ({ template }: DaemonSet) =>
  template.priorityClassName === 'system-node-critical' &&
  (template.preemptionPolicy ?? 'PreemptLowerPriority') === 'PreemptLowerPriority';

const byKey = (a: Pod | DaemonSet, b: Pod | DaemonSet) => compareText(keyOf(a), keyOf(b));

/** A DaemonSet may have several pods on a node, dead ones or an update's old and new. Its newest live one stands for it. */
function onePerOwner(pods: readonly Pod[]): Pod[] {
  const ownerOf = (pod: Pod) =>
    pod.controller?.kind === 'DaemonSet' ? keyOf({ ...pod, name: pod.controller.name }) : pod;
  const byPromise = (a: Pod, b: Pod) =>
    Number(isFinished(a)) - Number(isFinished(b)) || (b.createdAt ?? 0) - (a.createdAt ?? 0) || byKey(a, b);
  const returning = pods.filter((pod) => !isFinished(pod) || pod.controller?.kind === 'DaemonSet');
  return [...groupBy(returning, ownerOf).values()].flatMap((own) => own.sort(byPromise).slice(0, 1));
}

export type TemplateNode = ReturnType<typeof templateNodeOf>;

/** A template node, as far as trimmed objects tell. `suffix` is what the names of the example's objects gain. */
export function templateNodeOf(input: TemplateInput) {
  const { pool, example } = input;
  const suffix = digestOf(pool, 8);
  const name = `template-node-for-${pool.toLowerCase().replace(/[^a-z0-9.]+/g, '-')}-${suffix}`;
  const node = { name, labels: freshLabels(example.labels, name), taints: lastingTaints(example.taints, input.taints) };

  const residents: Resident[] = [];
  const [running, replaced] = [new Set<DaemonSet>(), new Set<DaemonSet>()];
  for (const pod of onePerOwner(input.pods.filter(isWhole).filter(comesWithNode)).sort(byKey)) {
    const daemonSet = input.daemonSets.find((each) => isOwner(each, pod));
    if (daemonSet && (isFinished(pod) || input.isSuperseded(pod, daemonSet))) replaced.add(daemonSet);
    else if (pod.agent) {
      residents.push({ pod, daemonSet, requests: podRequests(pod.agent.resources) });
      if (daemonSet) running.add(daemonSet);
    }
  }

  // These should run but are not on the example, and so count only when forced.
  const pending: DaemonSet[] = [];
  const leftOut: { daemonSet: DaemonSet; reason: string }[] = [];
  for (const daemonSet of input.daemonSets.filter((each) => !running.has(each)).sort(byKey)) {
    const reason = daemonSet.terminating ? 'it is being deleted' : placementOf(daemonSet.template, node).reason;
    if (reason !== undefined) leftOut.push({ daemonSet, reason });
    else if (replaced.has(daemonSet) || input.isForced(daemonSet) || preempts(daemonSet)) {
      residents.push({ daemonSet, requests: podRequests(daemonSet.template.resources) });
    } else pending.push(daemonSet);
  }
  const room = usableResourcesOn(
    example,
    residents.map(({ requests }) => requests),
  );
  return { suffix, node, residents, pending, leftOut, room };
}
