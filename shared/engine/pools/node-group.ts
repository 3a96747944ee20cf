import { unique } from '../../model/collections.ts';
import { DEFAULT_POLICY } from '../../model/default-policy.ts';
import { InputError } from '../../model/errors.ts';
import type { RawObject } from '../../model/kinds.ts';
import type { Labels } from '../../model/objects/fields.ts';
import type { NodeTaint } from '../../model/objects/node.ts';
import {
  type Descriptions,
  type InstanceType,
  type ManagedGroup,
  type ScalingGroup,
  TAINT_EFFECTS,
} from '../../model/objects/node-group.ts';
import { quantity, type ResourceList } from '../../model/objects/pod-spec.ts';
import { NEURON, resourceOfMaker } from '../kube/accelerators.ts';
import { formatResources, parseResources, sumOf } from '../kube/resources.ts';
import { bySize, describeMix, mixOf, sizeOf } from './example.ts';

const TAG = 'k8s.io/cluster-autoscaler/node-template/';

/** A managed node group, its Auto Scaling group, or both. */
export interface DescribedGroup {
  name: string;
  managed?: ManagedGroup;
  scaling?: ScalingGroup;
}

/** The tags of one type, by what follows the type. */
const tagged = (tags: Labels, type: 'label' | 'taint' | 'resources'): [string, string][] =>
  Object.entries(tags).flatMap(([key, value]) =>
    key.startsWith(`${TAG}${type}/`) ? [[key.slice(`${TAG}${type}/`.length), value]] : [],
  );

/** An Auto Scaling group goes by the name of the pool that its nodes join, where its tags tell. */
export function describedGroups({ managed, scaling }: Descriptions, poolLabels: readonly string[]): DescribedGroup[] {
  const groups: DescribedGroup[] = managed.map((each) => ({ name: each.nodegroupName, managed: each }));
  for (const group of scaling) {
    const { AutoScalingGroupName: own, Tags: tags } = group;
    const names = [...poolLabels.flatMap((label) => [tags[`${TAG}label/${label}`], tags[label]]), own];
    const name = tags['eks:nodegroup-name'] || names.find(Boolean) || own;
    const owner = groups.find(
      ({ managed }) =>
        managed?.nodegroupName === name || managed?.resources?.autoScalingGroups.some((each) => each.name === own),
    );
    if (owner) owner.scaling ??= group;
    else groups.push({ name, scaling: group });
  }
  return groups;
}

const overridesOf = ({ scaling }: DescribedGroup) => scaling?.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? [];

const listing = (resource: string | undefined, count: number | undefined): ResourceList =>
  resource && count ? { [resource]: `${count}` } : {};

function hardwareOf({ VCpuInfo, MemoryInfo, GpuInfo, NeuronInfo }: InstanceType): ResourceList {
  const parts = [
    { cpu: `${VCpuInfo.DefaultVCpus}`, memory: `${MemoryInfo.SizeInMiB}Mi` },
    // A type with a fraction of a GPU has a `Count` of 0, and its node offers one.
    ...(GpuInfo?.Gpus ?? []).map((gpu) => listing(resourceOfMaker(gpu.Manufacturer), gpu.LogicalGpuCount || gpu.Count)),
    ...(NeuronInfo?.NeuronDevices ?? []).flatMap(({ Count = 0, CoreInfo }) => [
      listing(NEURON.devices, Count),
      listing(NEURON.cores, Count * (CoreInfo?.Count ?? 0)),
    ]),
  ];
  return formatResources(sumOf(parts.map(parseResources)));
}

function leastRequiredBy(group: DescribedGroup): ResourceList {
  const least = overridesOf(group)[0]?.InstanceRequirements;
  return {
    ...listing('cpu', least?.VCpuCount?.Min),
    ...(least?.MemoryMiB?.Min ? { memory: `${least.MemoryMiB.Min}Mi` } : {}),
    ...listing(least?.AcceleratorManufacturers.map(resourceOfMaker).find(Boolean), least?.AcceleratorCount?.Min),
  };
}

/** The instance types that a group may launch, from the first source that names any. */
function typeNamesOf(group: DescribedGroup, tags: Labels): string[] {
  const sources = [
    group.managed?.instanceTypes ?? [],
    [tags[`${TAG}label/node.kubernetes.io/instance-type`]],
    overridesOf(group).map(({ InstanceType }) => InstanceType),
    group.scaling?.Instances.map(({ InstanceType }) => InstanceType) ?? [],
  ];
  return unique(sources.map((names) => names.flatMap((name) => name || [])).find(({ length }) => length > 0) ?? []);
}

/** The smallest of a group's instance types that is described, with a warning if that leaves a doubt. */
function smallestType(names: string[], instanceTypes: readonly InstanceType[]) {
  const known = names
    .flatMap((name) => instanceTypes.find(({ InstanceType }) => InstanceType === name) ?? [])
    .map((type) => ({ type, size: sizeOf(hardwareOf(type), DEFAULT_POLICY.accelerators, type.InstanceType) }))
    .sort((a, b) => bySize(a.size, b.size));
  const type = known[0]?.type;
  if (!type) return {};
  const unknown = names.filter((name) => !known.some(({ size }) => size.instanceType === name)).join(', ');
  if (unknown)
    return { type, doubt: `may be mixed: ${type.InstanceType} is used, and the input does not describe ${unknown}` };
  const sizes = mixOf(known);
  return { type, doubt: sizes && describeMix(sizes, type.InstanceType) };
}

function labelsOf({ managed, scaling }: DescribedGroup, typeName: string | undefined, type?: InstanceType): Labels {
  const zone = scaling?.AvailabilityZones[0];
  const isArm =
    type?.ProcessorInfo?.SupportedArchitectures.includes('arm64') ??
    (managed?.amiType?.includes('ARM_64') || /^(a1|[a-z]+\d+g[a-z]*)\./.test(typeName ?? ''));
  const tags = scaling?.Tags ?? {};
  const labels = {
    'kubernetes.io/arch': isArm ? 'arm64' : 'amd64',
    'kubernetes.io/os': managed?.amiType?.startsWith('WINDOWS') ? 'windows' : 'linux',
    'node.kubernetes.io/instance-type': typeName,
    'topology.kubernetes.io/region': managed?.nodegroupArn?.split(':')[3] ?? zone?.match(/^[a-z-]+\d+/)?.[0],
    'topology.kubernetes.io/zone': zone,
    'topology.ebs.csi.aws.com/zone': zone,
    'cluster-name': tags['eks:cluster-name'],
    'nodegroup-name': tags['eks:nodegroup-name'],
    'eks.amazonaws.com/nodegroup': managed?.nodegroupName ?? tags['eks:nodegroup-name'],
    'eks.amazonaws.com/capacityType': managed?.capacityType,
    'alpha.eksctl.io/nodegroup-name': { ...tags, ...managed?.tags }['alpha.eksctl.io/nodegroup-name'],
    ...Object.fromEntries(tagged({ ...tags, ...managed?.tags }, 'label')),
    ...managed?.labels,
  };
  return Object.fromEntries(
    Object.entries(labels).flatMap(([key, value]) => (value === undefined ? [] : [[key, value]])),
  );
}

/**
 * The node that a group would launch. It has no allocatable, as what the kubelet reserves is not described.
 * @throws InputError if its CPU or memory is not known
 */
export function nodeFromGroup(
  group: DescribedGroup,
  instanceTypes: readonly InstanceType[],
): { node: RawObject; warnings: string[] } {
  const { name, managed, scaling } = group;
  const tags = { ...scaling?.Tags, ...managed?.tags };
  const warnings: string[] = [];
  const warn = (problem: string) => warnings.push(`node group ${name}: ${problem}`);
  const skip = (type: string, key: string, value: string, expected: string) =>
    warn(`the tag ${TAG}${type}/${key} is skipped: expected ${expected}, found "${value}"`);

  const typeNames = typeNamesOf(group, tags);
  const { type, doubt } = smallestType(typeNames, instanceTypes);
  if (doubt) warnings.push(`node group ${name} ${doubt}`);
  for (const { Manufacturer: maker } of type?.GpuInfo?.Gpus ?? []) {
    if (!resourceOfMaker(maker))
      warn(`no resource is known for the GPUs of "${maker}"; tag it with ${TAG}resources/NAME`);
  }
  const typeName = type?.InstanceType ?? typeNames[0];
  const capacity: ResourceList = { pods: '110', ...(type ? hardwareOf(type) : leastRequiredBy(group)) };
  for (const [resource, value] of tagged(tags, 'resources')) {
    const { data: amount } = quantity.safeParse(value);
    if (amount === undefined) skip('resources', resource, value, 'a quantity');
    else capacity[resource] = amount;
  }
  const lacking = ['cpu', 'memory'].filter((resource) => !(resource in capacity));
  if (lacking.length > 0) {
    const wanted = lacking.map((resource) => `${TAG}resources/${resource}`).join(' and ');
    const lookUp = typeName
      ? `, or add the output of "aws ec2 describe-instance-types --instance-types ${typeNames.join(' ')}"`
      : '';
    const problem = `node group ${name}: its description gives no capacity for ${lacking.join(' and ')}`;
    throw new InputError([`${problem}; tag it with ${wanted}${lookUp}`, ...warnings].join('; '));
  }

  // A node cannot have two taints of one key and effect.
  const taints = new Map<string, NodeTaint>();
  const add = ({ key, value, effect }: NodeTaint) =>
    taints.set(`${key}:${effect}`, { key, value: value || undefined, effect });
  for (const [key, text] of tagged(tags, 'taint')) {
    const [, value, effect = ''] = /^(.*):(\w+)$/.exec(text) ?? [];
    if (TAINT_EFFECTS.includes(effect)) add({ key, value, effect });
    else skip('taint', key, text, 'VALUE:EFFECT, such as true:NoSchedule');
  }
  managed?.taints.forEach(add);

  const node = {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: labelsOf(group, typeName, type) },
    spec: { taints: [...taints.values()] },
    status: { capacity: formatResources(parseResources(capacity)), conditions: [{ type: 'Ready', status: 'True' }] },
  };
  return { node, warnings };
}

/** Cluster Autoscaler's stand-in for a kube-proxy that is a static pod, which no description mentions. */
export const assumedKubeProxy = (nodeName: string): RawObject => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: {
    name: 'kube-proxy',
    namespace: 'kube-system',
    labels: { component: 'kube-proxy', tier: 'node' },
    annotations: { 'kubernetes.io/config.mirror': 'assumed' },
  },
  spec: {
    nodeName,
    priorityClassName: 'system-node-critical',
    containers: [{ name: 'kube-proxy', image: 'kube-proxy', resources: { requests: { cpu: '100m' } } }],
  },
});
