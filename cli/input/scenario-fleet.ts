// A fleet and its jobs, made from a few numbers.

import { unique } from '../../shared/model/collections.ts';
import type { Json } from '../../shared/model/json.ts';
import type { RawObject } from '../../shared/model/kinds.ts';
import { NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Labels } from '../../shared/model/objects/fields.ts';
import type { RolloutPolicy } from '../../shared/model/rollout-policy.ts';
import { labelsMatching, labelsMissing } from './scenario-labels.ts';
import type { ScenarioFile } from './scenario-schema.ts';

type Fleet = NonNullable<ScenarioFile['fleet']>;

export const GPU = 'nvidia.com/gpu';
/** A node that fails on its first day is held against its pool, and these are not new. */
const LONG_AGO = '2000-01-01T00:00:00Z';
const READY = [{ type: 'Ready', status: 'True' }];
const NODE_INFO = { bootID: 'boot-0', kernelVersion: '0.0.0-old', osImage: 'Old OS', kubeletVersion: 'v0.0.0-old' };

export const RUNNING = { phase: 'Running', conditions: READY, containerStatuses: [{ name: 'main', ready: true }] };

const isDrifting = ({ nodes }: RolloutPolicy) => nodes?.until.undrifted;

/** The rollouts select the node and find it out of date. Where they disagree, the first has its way. */
function labelsFor(rollouts: RolloutPolicy[], group: number): Labels {
  let labels: Labels = { 'nvidia.com/gpu.present': 'true', 'nvidia.com/gpu.deploy.driver': 'true' };
  if (rollouts.some(isDrifting)) labels[NODE_POOL_LABEL] = 'gpu';
  for (const { nodes, groupBy } of rollouts.toReversed()) {
    labels = labelsMatching(groupBy ? { ...labels, [groupBy]: `group-${group}` } : labels, nodes?.selector);
    if (nodes?.until.labels) labels = labelsMissing(labels, nodes.until.labels, nodes.selector);
  }
  return labels;
}

/** With its NodeClaim, if it has drifted. */
function node(name: string, index: number, { gpus, groupSize }: Fleet, rollouts: RolloutPolicy[]): RawObject[] {
  const resources = { cpu: '96', memory: '1Ti', pods: '110', [GPU]: String(gpus) };
  const metadata = { name, creationTimestamp: LONG_AGO, labels: labelsFor(rollouts, Math.floor(index / groupSize)) };
  const providerID = `aws:///us-east-1a/i-${index.toString(16).padStart(17, '0')}`;
  const status = { capacity: resources, allocatable: resources, conditions: READY, nodeInfo: NODE_INFO };
  const made: RawObject[] = [{ apiVersion: 'v1', kind: 'Node', metadata, spec: { providerID }, status }];
  if (!rollouts.some(isDrifting)) return made;
  const claimed = { nodeName: name, providerID, conditions: [{ type: 'Drifted', status: 'True' }] };
  return [...made, { apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim', metadata, status: claimed }];
}

interface Gang {
  namespace: string;
  name: string;
  /** Without one, its Job ignores evictions. */
  backoffLimit?: number;
}

export function gangJob({ namespace, name, backoffLimit }: Gang, pods: number): RawObject {
  const ignoring = { rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }] };
  const retries = backoffLimit === undefined ? { podFailurePolicy: ignoring } : { backoffLimit };
  const spec = { parallelism: pods, completions: pods, ...retries };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace, name, uid: `job-${name}` }, spec };
}

export function gangPod({ namespace, name }: Gang, suffix: number | string, gpus: number, spec: Json): RawObject {
  const owner = { apiVersion: 'batch/v1', kind: 'Job', name, uid: `job-${name}`, controller: true };
  const containers = [{ name: 'main', image: 'example.com/train', resources: { limits: { [GPU]: `${gpus}` } } }];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace, name: `${name}-${suffix}`, labels: { 'drover/gang': name }, ownerReferences: [owner] },
    spec: { ...spec, containers },
  };
}

/** The nodes are called `gpu-000` and so on, but the fleet has each of `named`, of which there are at most as many. */
export function generateFleet(fleet: Fleet, named: string[], rollouts: RolloutPolicy[] = []): RawObject[] {
  const { nodes, gpus, jobs } = fleet;
  const numbered = Array.from({ length: nodes }, (_, i) => `gpu-${String(i).padStart(3, '0')}`);
  const names = unique([...named, ...numbered])
    .slice(0, nodes)
    .sort();
  const free = [...names];
  const gangs = jobs.flatMap((kind) => Array.from({ length: kind.count }, () => kind));
  return [
    ...names.flatMap((name, index) => node(name, index, fleet, rollouts)),
    ...gangs.flatMap((kind, index) => {
      const gang = { ...kind, name: `train-${index + 1}` };
      const pods = free.splice(0, kind.nodes).map((nodeName, i) => gangPod(gang, i, gpus, { nodeName }));
      return [gangJob(gang, kind.nodes), ...pods.map((pod) => ({ ...pod, status: RUNNING }))];
    }),
  ];
}
