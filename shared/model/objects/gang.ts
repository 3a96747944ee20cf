// Which pods stop when one of them does, as far as the pod alone shows.
import { type Labels, type Owner, ownerKey } from './fields.ts';

const GANG_LABEL = 'drover/gang';

export interface GangClues {
  labels: Labels;
  annotations: Record<string, unknown>;
  controller?: Owner;
  /** Undefined if no container has the variable, and empty if its value is not in the spec. */
  env(name: string): string | undefined;
  podGroup?: string;
  workloadRef?: { name?: string; podGroup?: string; podGroupReplicaKey?: string };
}

export interface Gang {
  /** `kind/name`, within the pod's namespace. */
  key: string;
  /** A label selector that finds every member, where there is one. */
  selector?: string;
}

/** Null says that the pod is in no gang, and undefined leaves it to the next rule. */
type Rule = (pod: GangClues) => Gang | null | undefined;

const byLabel =
  (kind: string, label: string): Rule =>
  ({ labels }) =>
    labels[label] ? { key: `${kind}/${labels[label]}`, selector: `${label}=${labels[label]}` } : undefined;

const annotation = ({ annotations }: GangClues, key: string) => String(annotations[key] ?? '');
const labelOrAnnotation = (pod: GangClues, key: string) => pod.labels[key] || annotation(pod, key);
const named = (kind: string, name: string | undefined) => (name ? { key: `${kind}/${name}` } : undefined);
const isOwnedBy = ({ controller }: GangClues, ...kinds: string[]) => kinds.includes(controller?.kind ?? '');

const byChoice: Rule = (pod) => {
  const { labels, controller } = pod;
  if (labels[GANG_LABEL] === 'false') return null;
  // As a name, "true" would make one gang of every workload that says so.
  if (labels[GANG_LABEL] !== 'true' || !controller) return byLabel('gang', GANG_LABEL)(pod);
  return { key: ownerKey(controller), selector: `${GANG_LABEL}=true` };
};

/** Slinky's and Soperator's pods are Slurm nodes, which Slurm drains one by one. */
const slurmNode: Rule = (pod) =>
  'slurm.nebius.ai/worker' in pod.labels || Object.keys(pod.labels).some((key) => key.startsWith('nodeset.slinky.'))
    ? null
    : undefined;

const leaderWorkerSet: Rule = (pod) => {
  const label = (name: string) => pod.labels[`leaderworkerset.sigs.k8s.io/${name}`];
  const gang = byLabel('leaderworkerset', 'leaderworkerset.sigs.k8s.io/group-key')(pod);
  return gang && label('name') && label('group-index')
    ? { ...gang, key: `leaderworkerset/${label('name')}-${label('group-index')}` }
    : gang;
};

/** Only one replica of a scaling group stops together. Grove's base pod gang also holds frontends and other replicas. */
const groveReplica: Rule = ({ labels }) => {
  const label = 'grove.io/podcliquescalinggroup';
  const group = labels[label];
  const replica = labels[`${label}-replica-index`] ?? labels['grove.io/podgang'];
  return group ? { key: `podcliquescalinggroup/${group}-${replica}`, selector: `${label}=${group}` } : undefined;
};

const jobSet: Rule = (pod) =>
  byLabel('jobset', 'jobset.sigs.k8s.io/jobset-name')(pod) ?? byLabel('jobset', 'jobset.sigs.k8s.io/jobset-uid')(pod);

const kubeflow: Rule = (pod) => {
  const operator = pod.labels['training.kubeflow.org/operator-name']?.replace(/-(controller|operator)$/, '');
  const kind = operator?.replace(/(job)?$/, 'job');
  return kind ? byLabel(kind, 'training.kubeflow.org/job-name')(pod) : undefined;
};

const INDEPENDENT_REPLICAS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'CloneSet', 'PodClique'];

/** A service's replicas and a Ray cluster's pods outlive each other, whichever group a scheduler starts them in. */
const independent: Rule = (pod) =>
  isOwnedBy(pod, ...INDEPENDENT_REPLICAS, 'RayCluster') || 'ray.io/cluster' in pod.labels ? null : undefined;

/** The Job controller can give every Job a group, named after it, that schedules its pods one by one. */
const podGroup: Rule = (pod) => {
  const { podGroup: name, controller } = pod;
  const generated =
    isOwnedBy(pod, 'Job') &&
    name?.startsWith(`${controller?.name}-`) &&
    /-[bcdfghjklmnpqrstvwxz2456789]{5,}$/.test(name);
  return generated ? undefined : named('podgroup', name);
};

const workloadRef: Rule = ({ workloadRef: ref }) =>
  named('podgroup', [ref?.name, ref?.podGroup, ref?.podGroupReplicaKey].filter(Boolean).join('.'));

const kueue: Rule = (pod) => named('podgroup', labelOrAnnotation(pod, 'kueue.x-k8s.io/pod-group-name'));

/** Volcano makes up a group for the pods of any owner that has none. */
const volcano: Rule = (pod) => {
  const name = annotation(pod, 'scheduling.k8s.io/group-name');
  const madeUp = name === `podgroup-${pod.controller?.uid}` || /^podgroup-[0-9a-f-]{36}$/.test(name);
  return madeUp ? undefined : named('podgroup', name);
};

const kai: Rule = (pod) => (isOwnedBy(pod, 'Job') ? undefined : named('podgroup', annotation(pod, 'pod-group-name')));

const yuniKorn: Rule = (pod) =>
  annotation(pod, 'yunikorn.apache.org/task-group-name')
    ? named('application', labelOrAnnotation(pod, 'yunikorn.apache.org/app-id'))
    : undefined;

/** Owners come before schedulers, since only the owner knows what restarts together. */
const RULES: Rule[] = [
  slurmNode,
  leaderWorkerSet,
  byLabel('rayreplica', 'ray.io/worker-group-replica-name'),
  groveReplica,
  jobSet,
  kubeflow,
  byLabel('vcjob', 'volcano.sh/job-name'),
  byLabel('skypilot', 'skypilot-cluster-name'),
  independent,
  byLabel('podgang', 'grove.io/podgang'),
  podGroup,
  workloadRef,
  kueue,
  byLabel('podgroup', 'scheduling.x-k8s.io/pod-group'),
  volcano,
  kai,
  yuniKorn,
];

/** Elastic training goes on without a node, and under torchft only the node's own replica group stops. */
function unlessElastic(gang: Gang, { env, controller }: GangClues): Gang | undefined {
  const [least, most = least] = env('PET_NNODES')?.split(':') ?? [];
  const replica = env('REPLICA_GROUP_ID');
  if (replica !== undefined) return { ...gang, key: `${gang.key}.${replica || controller?.name}` };
  return least === most ? gang : undefined;
}

export function gangOf(pod: GangClues): Gang | undefined {
  if (isOwnedBy(pod, 'DaemonSet', 'Node')) return undefined;
  const chosen = byChoice(pod);
  if (chosen !== undefined) return chosen ?? undefined;
  for (const rule of RULES) {
    const gang = rule(pod);
    if (gang !== undefined) return gang ? unlessElastic(gang, pod) : undefined;
  }
  return undefined;
}
