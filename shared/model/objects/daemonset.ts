import * as z from 'zod';
import { REVISION_LABEL } from '../labels.ts';
import { toleration } from './claim.ts';
import {
  block,
  controllerOf,
  flag,
  integer,
  listOf,
  type Metadata,
  mapOf,
  metadata,
  type Output,
  type Owner,
  optional,
  type Sparse,
  text,
} from './fields.ts';
import { configDigestOf, type PodSpec, podSpec, resourcesOf } from './pod-spec.ts';

/** A hand-written owner reference often lacks `controller: true`. */
export function daemonSetOwnerOf({ ownerReferences: [first] }: Metadata): Owner | undefined {
  return first?.kind === 'DaemonSet' ? { kind: first.kind, name: first.name, uid: first.uid } : undefined;
}

export const templateSpec = podSpec.extend({
  nodeSelector: mapOf(text),
  tolerations: listOf(toleration),
  hostNetwork: flag,
  priorityClassName: optional(text),
  preemptionPolicy: optional(z.string()),
});

/** What decides where a pod may run, and how much room it takes there. */
export function templateOf(spec: z.output<typeof templateSpec>) {
  return {
    nodeName: spec.nodeName,
    nodeSelector: spec.nodeSelector,
    affinity: spec.affinity,
    tolerations: spec.tolerations,
    hostNetwork: spec.hostNetwork,
    priorityClassName: spec.priorityClassName,
    preemptionPolicy: spec.preemptionPolicy,
    resources: resourcesOf(spec),
  };
}

/** The settings that leave NVIDIA's k8s-driver-manager evicting and uncordoning by itself. Each is on unless set. */
function managerSettingsOf({ initContainers }: PodSpec): string[] {
  const manager = initContainers.find(({ name }) => name === 'k8s-driver-manager');
  const isOff = (setting: string) =>
    /^(false|f|0)$/i.test(String(manager?.env.findLast(({ name }) => name === setting)?.value));
  return manager ? ['ENABLE_GPU_POD_EVICTION', 'ENABLE_AUTO_DRAIN'].filter((setting) => !isOff(setting)) : [];
}

const spec = z.object({
  selector: block({ matchLabels: mapOf(text) }),
  updateStrategy: block({ type: optional(z.string()) }),
  template: z.object({ metadata: block({ labels: mapOf(text) }), spec: templateSpec }),
});

export const daemonSet = z
  .object({ metadata, spec, status: block({ observedGeneration: optional(integer) }) })
  .transform(({ metadata, spec, status }) => {
    const generation = metadata.generation ?? 1;
    return {
      name: metadata.name,
      uid: metadata.uid,
      namespace: metadata.namespace,
      labels: metadata.labels,
      controller: controllerOf(metadata),
      terminating: metadata.deletionTimestamp !== undefined,
      generation,
      /** Kubernetes has not yet made the ControllerRevision of this generation. */
      unobserved: (status.observedGeneration ?? generation) < generation,
      /** Rises with each change to the template. Its pods carry the value that they were made from, as a label. */
      templateGeneration: metadata.annotations['deprecated.daemonset.template.generation']?.toString(),
      onDelete: spec.updateStrategy.type === 'OnDelete',
      /** The labels that its pods and revisions carry. */
      matchLabels: spec.selector.matchLabels,
      podLabels: spec.template.metadata.labels,
      template: templateOf(spec.template.spec),
      configDigest: configDigestOf(spec.template.spec),
      managerSettings: managerSettingsOf(spec.template.spec),
    };
  });

export const controllerRevision = z
  .object({ metadata, revision: optional(integer) })
  .transform(({ metadata, revision }) => ({
    name: metadata.name,
    uid: metadata.uid,
    namespace: metadata.namespace,
    controller: controllerOf(metadata) ?? daemonSetOwnerOf(metadata),
    /** It has no hash label, so `hash` is only the last part of its name. */
    unlabelled: REVISION_LABEL in metadata.labels ? undefined : true,
    hash: metadata.labels[REVISION_LABEL] ?? metadata.name.slice(metadata.name.lastIndexOf('-') + 1),
    revision: revision ?? 0,
  }));

export interface PodTemplate extends Sparse<ReturnType<typeof templateOf>> {}
export interface DaemonSet extends Output<typeof daemonSet> {}
export interface ControllerRevision extends Output<typeof controllerRevision> {}
