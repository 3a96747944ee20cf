// What `drover template` reads beyond the snapshot.

import type * as z from 'zod';
import { formatResources, podRequests } from '../../shared/engine/kube/resources.ts';
import type { DeviceCatalog } from '../../shared/engine/pools/fit-devices.ts';
import { sameData } from '../../shared/model/collections.ts';
import { InputError } from '../../shared/model/errors.ts';
import { valueAt } from '../../shared/model/json.ts';
import { type Key, type Kind, keyOf } from '../../shared/model/kinds.ts';
import type { DaemonSet } from '../../shared/model/objects/daemonset.ts';
import { type Descriptions, instanceType, managedGroup, scalingGroup } from '../../shared/model/objects/node-group.ts';
import { formatPath } from '../../shared/model/objects/parse.ts';
import { claimTemplate, deviceClass, publishedDevices, workloadOf } from '../../shared/model/objects/workload.ts';
import type { AcceleratorNames } from '../../shared/model/policy.ts';
import type { LoadedCluster } from './cluster.ts';
import { AWS, type AwsKind, apiKindOf, type InputObject } from './dump/unpack.ts';
import type { Path } from './locate.ts';
import { latest, readObjects } from './objects.ts';
import { snapshotOf } from './snapshot.ts';

function checked<S extends z.ZodType>(schema: S, { raw, where }: InputObject, within: Path = []): z.output<S> {
  const result = schema.safeParse(valueAt(raw, within));
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const path = [...within, ...(issue?.path ?? [])];
  const problem =
    valueAt(raw, path) === undefined ? ' is missing' : `: ${issue?.message.replace(/^Invalid input: /, '')}`;
  const object = [raw.kind, raw.metadata.name].filter(Boolean).join(' ');
  throw new InputError(`${where(path)}: ${object}: ${formatPath(path)}${problem}`);
}

export function descriptionsIn(objects: readonly InputObject[]): Descriptions {
  const all = <S extends z.ZodType>(kind: AwsKind, schema: S) =>
    objects.filter(({ raw }) => raw.apiVersion === AWS && raw.kind === kind).map((each) => checked(schema, each));
  return {
    managed: all('Nodegroup', managedGroup),
    scaling: all('AutoScalingGroup', scalingGroup),
    instanceTypes: all('InstanceType', instanceType),
  };
}

const namespaceIn = ({ raw }: InputObject) => String(raw.metadata.namespace || 'default');

type FindObject = (kind: Kind, key: Key) => InputObject | undefined;

/** Finds objects by the keys that they have once trimmed. */
export function objectFinder(objects: readonly InputObject[]): FindObject {
  const found = new Map<string, InputObject>();
  for (const object of objects) {
    const kind = apiKindOf(object.raw);
    const namespace = kind === 'Node' || kind === 'ResourceSlice' ? undefined : namespaceIn(object);
    found.set(`${kind} ${keyOf({ namespace, name: String(object.raw.metadata.name) })}`, object);
  }
  return (kind, key) => found.get(`${kind} ${key}`);
}

/** Where a DaemonSet's pods go and what they request, in a form that can be compared. */
function placementAndRequests({ template: { resources, ...placement } }: DaemonSet) {
  const tolerations = placement.tolerations.map((each) => ({ ...each, operator: each.operator ?? 'Equal' }));
  return { ...placement, tolerations, requests: formatResources(podRequests(resources)) };
}

/**
 * Whether a DaemonSet is a change that is not applied yet: it differs from the one that it was laid over or, with
 * none, it is a manifest from another file than the example node.
 */
export function isProposed(daemonSet: DaemonSet, find: FindObject, example: string): boolean {
  const object = find('DaemonSet', keyOf(daemonSet));
  const [earlier] = object?.replaces ? snapshotOf([object.replaces]).DaemonSet : [];
  if (earlier) return !sameData(placementAndRequests(earlier), placementAndRequests(daemonSet));
  const node = find('Node', example);
  return !daemonSet.uid && !!node?.raw.metadata.uid && node.file !== object?.file;
}

const POD_TEMPLATES = [['spec', 'jobTemplate', 'spec', 'template'], ['spec', 'template'], ['template']];

function podPathIn({ raw }: InputObject): Path | undefined {
  if (apiKindOf(raw) === 'Pod') return [];
  return POD_TEMPLATES.find((path) => valueAt(raw, [...path, 'spec', 'containers']) !== undefined);
}

/** The one pod or workload in a file, with its ResourceClaimTemplates and the DeviceClasses, from there or the cluster. */
export async function readFitSubject(file: string, cluster: LoadedCluster, accelerators: AcceleratorNames) {
  const objects = await readObjects([file]);
  const [subject, second] = objects.filter(podPathIn);
  if (!subject) throw new InputError(`${file}: holds no Pod, and no workload with a pod template such as a Job`);
  if (second) throw new InputError(`${second.where()}: this is a second pod or workload; --fit takes one`);
  const workload = workloadOf((schema) => checked(schema, subject, podPathIn(subject)));
  const wanted = workload.claims.map(({ resourceClaimTemplateName }) => resourceClaimTemplateName);
  const ofKind = (kind: string) => [...cluster.objects, ...objects].filter(({ raw }) => raw.kind === kind);
  // The engine reads the attributes of copies, which could not say where a fault is.
  for (const slice of ofKind('ResourceSlice').filter(({ raw }) => apiKindOf(raw))) checked(publishedDevices, slice);
  const templates = ofKind('ResourceClaimTemplate').filter(
    (each) => namespaceIn(each) === namespaceIn(subject) && wanted.includes(each.raw.metadata.name),
  );
  const catalog: DeviceCatalog = {
    claimTemplates: new Map(templates.map((each) => [each.raw.metadata.name, checked(claimTemplate, each)])),
    classes: latest(ofKind('DeviceClass')).map((each) => checked(deviceClass, each)),
    hasRemoteDevices: cluster.snapshot.ResourceSlice.some(({ nodeName }) => !nodeName),
    accelerators,
    // No other command should wait for CEL to load.
    selects: (await import('./template-selectors.ts')).selects,
  };
  const { kind, metadata } = subject.raw;
  return {
    name: `${kind} ${namespaceIn(subject)}/${metadata.name ?? metadata.generateName ?? ''}`,
    workload,
    catalog,
  };
}
