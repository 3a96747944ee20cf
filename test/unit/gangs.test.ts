import { describe, expect, it } from 'vitest';
import { trim } from '../../shared/model/objects/parse.ts';
import { storedFormOf } from '../../shared/projection/projected.ts';

const UID = '0b6f1c1e-5a55-4d0c-9d53-6f2a2c7d9e11';
const pod = ({ labels, annotations, owner, env = {}, spec, status } = {}) =>
  trim('Pod', {
    metadata: {
      name: 'a',
      labels,
      annotations,
      ownerReferences: owner && [{ kind: owner, name: 'train', uid: UID, controller: true }],
    },
    spec: { containers: [{ env: Object.entries(env).map(([name, value]) => ({ name, value })) }], ...spec },
    status,
  });
const JOBSET = { 'jobset.sigs.k8s.io/jobset-name': 'pretrain', 'jobset.sigs.k8s.io/jobset-uid': UID };
const kubeflow = (operator) => ({
  'training.kubeflow.org/job-name': 'bert',
  'training.kubeflow.org/operator-name': operator,
});
const lws = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [`leaderworkerset.sigs.k8s.io/${key}`, value]));

const groveReplica = (index) => ({
  'grove.io/podgang': 'serve-0',
  'grove.io/podcliquescalinggroup': 'serve-0-decode',
  'grove.io/podcliquescalinggroup-replica-index': index,
});
const SCHEDULERS_GROUPS = [
  { labels: { 'grove.io/podgang': 'g' } },
  { spec: { schedulingGroup: { podGroupName: 'g' } } },
  { spec: { workloadRef: { name: 'w', podGroup: 'g' } } },
  { labels: { 'kueue.x-k8s.io/pod-group-name': 'g' } },
  { labels: { 'scheduling.x-k8s.io/pod-group': 'g' } },
  { annotations: { 'scheduling.k8s.io/group-name': 'g' } },
  { annotations: { 'pod-group-name': 'g' } },
  { annotations: { 'yunikorn.apache.org/app-id': 'g', 'yunikorn.apache.org/task-group-name': 't' } },
];

describe("a pod's gang", () => {
  it.each([
    ['gang/mine', { labels: { 'drover/gang': 'mine', ...JOBSET }, env: { PET_NNODES: '2:8' } }],
    ['job/train', { labels: { 'drover/gang': 'true' }, owner: 'Job' }],
    ['leaderworkerset/3f9a', { labels: lws({ 'group-key': '3f9a' }) }],
    ['leaderworkerset/vllm-0', { labels: lws({ 'group-key': '3f9a', name: 'vllm', 'group-index': '0' }) }],
    ['rayreplica/tpu-x1', { labels: { 'ray.io/worker-group-replica-name': 'tpu-x1' } }],
    ['podgang/serve-0', { labels: { 'grove.io/podgang': 'serve-0' } }],
    ['jobset/pretrain', { labels: JOBSET, annotations: { 'pod-group-name': 'other' }, env: { PET_NNODES: '8' } }],
    ['jobset/pretrain', { labels: JOBSET, env: { PET_NNODES: '8:8' } }],
    ['jobset/pretrain.0', { labels: JOBSET, env: { REPLICA_GROUP_ID: '0' } }],
    ['pytorchjob/bert', { labels: kubeflow('pytorchjob-controller') }],
    ['mpijob/bert', { labels: kubeflow('mpi-operator') }],
    ['vcjob/mnist', { labels: { 'volcano.sh/job-name': 'mnist' } }],
    ['skypilot/sky-1', { labels: { 'skypilot-cluster-name': 'sky-1' } }],
    ['podgroup/train-workers', { owner: 'Job', spec: { schedulingGroup: { podGroupName: 'train-workers' } } }],
    ['podgroup/w.g.1', { spec: { workloadRef: { name: 'w', podGroup: 'g', podGroupReplicaKey: '1' } } }],
    ['podgroup/k', { labels: { 'kueue.x-k8s.io/pod-group-name': 'k' } }],
    ['podgroup/k', { annotations: { 'kueue.x-k8s.io/pod-group-name': 'k' } }],
    ['podgroup/co', { labels: { 'scheduling.x-k8s.io/pod-group': 'co' } }],
    ['podgroup/v', { annotations: { 'scheduling.k8s.io/group-name': 'v' } }],
    ['podgroup/pg-1', { owner: 'XGBoostJob', annotations: { 'pod-group-name': 'pg-1' } }],
    ['rayreplica/x1', { owner: 'RayCluster', labels: { 'ray.io/worker-group-replica-name': 'x1' } }],
    ['podcliquescalinggroup/serve-0-decode-1', { owner: 'PodClique', labels: groveReplica('1') }],
    [
      'application/spark',
      {
        labels: { 'yunikorn.apache.org/app-id': 'spark' },
        annotations: { 'yunikorn.apache.org/task-group-name': 't' },
      },
    ],
  ])('is %s for %j', (key, fields) => expect(pod(fields).gang).toBe(key));

  it.each([
    ['an opt-out', { labels: { 'drover/gang': 'false', ...JOBSET } }],
    ['an elastic job', { labels: kubeflow('pytorchjob-controller'), env: { PET_NNODES: '2:8' } }],
    ["Volcano's group for a ReplicaSet", { annotations: { 'scheduling.k8s.io/group-name': `podgroup-${UID}` } }],
    ["KAI's group for a Job", { owner: 'Job', annotations: { 'pod-group-name': `pg-train-${UID}` } }],
    ["a Job's own native group", { owner: 'Job', spec: { schedulingGroup: { podGroupName: 'train-job-7d9f5c6b8' } } }],
    ["Kueue's group for a StatefulSet", { owner: 'StatefulSet', labels: { 'kueue.x-k8s.io/pod-group-name': 'k' } }],
    ['an Indexed Job', { owner: 'Job', annotations: { 'batch.kubernetes.io/job-completion-index': '0' } }],
    ['a Ray cluster', { labels: { 'ray.io/cluster': 'ray' } }],
    ['a YuniKorn application with no task group', { labels: { 'yunikorn.apache.org/app-id': 'a' } }],
    ['a Slurm node', { labels: { 'slurm.nebius.ai/worker': 'true', 'scheduling.x-k8s.io/pod-group': 'slurm' } }],
    ["a DaemonSet's pod", { owner: 'DaemonSet', labels: { 'drover/gang': 'a' } }],
  ])('is none for %s', (_, fields) => expect(pod(fields).gang).toBeUndefined());

  it.each(['ReplicaSet', 'StatefulSet', 'RayCluster', 'PodClique'])("is no scheduler's group under a %s", (owner) => {
    expect(SCHEDULERS_GROUPS.flatMap((group) => pod({ ...group, owner }).gang ?? [])).toEqual([]);
    expect(pod({ owner, labels: { 'drover/gang': 'mine' } }).gang).toBe('gang/mine');
  });

  it('is stored for a launcher, without its labels', () => {
    const stored = storedFormOf('Pod', pod({ labels: kubeflow('mpi-operator') }));
    expect([stored.gang, JSON.stringify(stored).includes('kubeflow')]).toEqual(['mpijob/bert', false]);
  });
});

it.each([
  ['true', true],
  ['1h30m', Date.parse('2026-01-01T01:30:00Z')],
  ['false', undefined],
  ['0s', undefined],
  ['-5m', undefined],
  ['2 hours', undefined],
])('reads do-not-disrupt: %s as Karpenter does', (value, hold) => {
  const fields = {
    annotations: { 'karpenter.sh/do-not-disrupt': value },
    status: { startTime: '2026-01-01T00:00:00Z' },
  };
  expect(pod(fields).terms?.hold).toBe(hold);
});
