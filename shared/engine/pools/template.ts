import { compareText, unique } from '../../model/collections.ts';
import { fieldsAt } from '../../model/json.ts';
import { type Key, type Kind, keyOf, type RawObject } from '../../model/kinds.ts';
import type { DaemonSet } from '../../model/objects/daemonset.ts';
import type { ResourceSlice } from '../../model/objects/devices.ts';
import type { Node } from '../../model/objects/node.ts';
import { claimKeysOf } from '../../model/pod-links.ts';
import { currentSlices } from '../kube/device-taints.ts';
import { automaticTolerations } from '../placement/should-run.ts';
import { freshCopy, type NodeManifests, nodeNameTerms } from './manifests.ts';
import type { TemplateNode } from './template-node.ts';

/** Gives the untrimmed object of a key, as a copy that may be edited. */
export type Originals = (kind: Kind, key: Key) => RawObject | undefined;

/** The pod that the DaemonSet controller would make for a node. */
function podFrom(daemonSet: DaemonSet, original: RawObject, nodeName: string): RawObject {
  const { namespace, name, uid, template } = daemonSet;
  const [metadata, spec = {}] = ['metadata', 'spec'].map((part) => fieldsAt(original, `spec.template.${part}`)[0]);
  for (const resources of ['initContainers', 'containers'].flatMap((list) => fieldsAt(spec, `${list}.resources`))) {
    if (resources.limits)
      resources.requests = { ...fieldsAt(resources, 'limits')[0], ...fieldsAt(resources, 'requests')[0] };
  }
  const added = automaticTolerations(template);
  const own = fieldsAt(spec, 'tolerations').filter(
    (each) =>
      !added.some(({ key, effect }) => each.key === key && each.effect === effect && each.operator === 'Exists'),
  );
  const nodeAffinity = {
    ...fieldsAt(spec, 'affinity.nodeAffinity')[0],
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: nodeNameTerms(nodeName) },
  };
  const owner = { apiVersion: 'apps/v1', kind: 'DaemonSet', name, uid: uid || undefined, controller: true };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...metadata, name: `${name}-pod`, namespace, ownerReferences: [owner] },
    spec: { ...spec, tolerations: [...own, ...added], affinity: { ...fieldsAt(spec, 'affinity')[0], nodeAffinity } },
  };
}

/** A fresh node's devices are healthy. v1beta1 keeps a device's fields under `basic`. */
function withoutDeviceTaints(slice: RawObject): RawObject {
  for (const device of [...fieldsAt(slice, 'spec.devices'), ...fieldsAt(slice, 'spec.devices.basic')]) {
    delete device.taints;
  }
  return slice;
}

/** Fills an outline in from the untrimmed objects. The pods are in the order of its residents. */
export function templateManifests(
  outline: TemplateNode,
  example: Node,
  slices: readonly ResourceSlice[],
  originals: Originals,
): NodeManifests {
  const originalsOf = (kind: Kind, keys: Key[]) => keys.flatMap((key) => originals(kind, key) ?? []);
  const { name, labels, taints } = outline.node;
  const { capacity, allocatable } = outline.room;
  const raw = originals('Node', example.name) ?? { metadata: { name: example.name } };
  const node = {
    ...raw,
    metadata: { ...raw.metadata, labels },
    spec: { ...fieldsAt(raw, 'spec')[0], unschedulable: undefined, taints },
    status: { ...fieldsAt(raw, 'status')[0], capacity, allocatable },
  };
  const local = [...currentSlices(slices).values()].flat().filter(({ nodeName }) => nodeName === example.name);
  const pods = outline.residents.flatMap(({ pod, daemonSet }) =>
    pod
      ? originalsOf('Pod', [keyOf(pod)])
      : originalsOf('DaemonSet', [keyOf(daemonSet)]).map((original) => podFrom(daemonSet, original, example.name)),
  );
  const claims = outline.residents.flatMap(({ pod }) => (pod ? claimKeysOf(pod) : []));
  return freshCopy(
    {
      node,
      resourceSlices: originalsOf('ResourceSlice', local.map(keyOf).sort(compareText)).map(withoutDeviceTaints),
      pods,
      resourceClaims: originalsOf('ResourceClaim', unique(claims)),
    },
    outline.suffix,
    name,
  );
}
