import * as z from 'zod';
import { type PodTemplate, templateOf, templateSpec } from './daemonset.ts';
import type { DeviceId } from './devices.ts';
import { integer, type Labels, listOf, mapOf, optional, text, time } from './fields.ts';
import { labelSelector } from './pod-spec.ts';

/** The ports that a pod takes on its node, as `9400/TCP`. On the host's network that is every port. */
export const hostPorts = z
  .object({
    hostNetwork: optional(z.boolean()),
    containers: listOf(
      z.object({
        ports: listOf(
          z.object({ containerPort: optional(integer), hostPort: optional(integer), protocol: optional(z.string()) }),
        ),
      }),
    ),
  })
  .transform(({ hostNetwork, containers }) =>
    containers
      .flatMap(({ ports }) => ports)
      .flatMap(({ containerPort, hostPort, protocol }) => {
        const port = hostPort || (hostNetwork ? containerPort : undefined);
        return port ? [`${port}/${protocol ?? 'TCP'}`] : [];
      }),
  );

const podTerms = optional(
  z.object({
    requiredDuringSchedulingIgnoredDuringExecution: listOf(
      z.object({
        topologyKey: z.string(),
        labelSelector,
      }),
    ),
  }),
).transform((affinity) => affinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []);

const schedulingSpec = z.object({
  containers: z.array(z.unknown()).min(1, 'expected at least one container'),
  affinity: optional(z.object({ podAffinity: podTerms, podAntiAffinity: podTerms })),
  resourceClaims: listOf(z.object({ name: text, resourceClaimTemplateName: optional(text) })),
});

/** A pod that is to be fitted onto a node. */
export interface Workload {
  labels: Labels;
  template: PodTemplate;
  hostPorts: string[];
  podAffinity: z.output<typeof podTerms>;
  podAntiAffinity: z.output<typeof podTerms>;
  claims: z.output<typeof schedulingSpec>['resourceClaims'];
}

const under = <T extends z.ZodType>(spec: T) =>
  z.object({ metadata: optional(z.object({ labels: mapOf(text) })), spec });

/** Reads a pod or a pod template. `check` runs a schema on it, and reports the faults. */
export function workloadOf(check: <S extends z.ZodType>(schema: S) => z.output<S>): Workload {
  const { metadata, spec } = check(under(schedulingSpec));
  return {
    labels: metadata?.labels ?? {},
    // A pod from a dump is bound, and the question is about another like it.
    template: { ...templateOf(check(under(templateSpec)).spec), nodeName: undefined },
    hostPorts: check(under(hostPorts)).spec,
    podAffinity: spec.affinity?.podAffinity ?? [],
    podAntiAffinity: spec.affinity?.podAntiAffinity ?? [],
    claims: spec.resourceClaims,
  };
}

const selectors = listOf(
  z.object({ cel: z.object({ expression: z.string() }) }).transform(({ cel }) => cel.expression),
);

const exactRequest = z.object({
  deviceClassName: optional(text),
  allocationMode: optional(z.string()),
  count: optional(z.int().min(1)),
  adminAccess: optional(z.boolean()),
  capacity: z.unknown().optional(),
  selectors,
});

/** `constrained`: its claim asks that the devices have something in common, or apart. */
export type DeviceRequest = Partial<z.output<typeof exactRequest>> & { selectors: string[]; constrained?: boolean };

const deviceClaim = z.object({
  requests: listOf(exactRequest.extend({ exactly: optional(exactRequest) })),
  constraints: listOf(z.unknown()),
});

/** A ResourceClaimTemplate's requests. v1beta1 has no `exactly`; one with alternatives has no class. */
export const claimTemplate = z
  .object({ spec: z.object({ spec: z.object({ devices: deviceClaim }) }) })
  .transform(({ spec }): DeviceRequest[] => {
    const { requests, constraints } = spec.spec.devices;
    return requests.map(({ exactly, ...own }) => ({ ...(exactly ?? own), constrained: constraints.length > 0 }));
  });

export const deviceClass = z
  .object({
    metadata: z.object({ name: text, creationTimestamp: optional(time) }),
    spec: optional(z.object({ selectors, extendedResourceName: optional(text) })),
  })
  .transform(({ metadata, spec }) => ({
    name: metadata.name,
    createdAt: metadata.creationTimestamp ?? 0,
    selectors: spec?.selectors ?? [],
    extendedResourceName: spec?.extendedResourceName,
  }));

export type DeviceClass = z.output<typeof deviceClass>;

/** A device as a selector sees it. */
export interface PublishedDevice extends DeviceId {
  /** Undefined for a value of another type, such as a version. */
  attributes: Record<string, string | boolean | bigint | undefined>;
  capacity: Record<string, unknown>;
  /** It can be allocated more than once. */
  shared: boolean;
  /** It draws on counters, which other devices may use up. */
  partition: boolean;
}

const attribute = z
  .object({ string: optional(text), bool: optional(z.boolean()), int: optional(integer) })
  .transform(({ string, bool, int }) => string ?? bool ?? (int === undefined ? undefined : BigInt(int)));

const deviceFields = z.object({
  attributes: mapOf(attribute),
  capacity: mapOf(z.object({ value: z.unknown() }).transform(({ value }) => value)),
  allowMultipleAllocations: optional(z.boolean()),
  consumesCounters: listOf(z.unknown()),
});

/** A ResourceSlice's devices. v1beta1 keeps their fields under `basic`. */
export const publishedDevices = z
  .object({
    spec: z.object({
      driver: text,
      pool: z.object({ name: text }),
      devices: listOf(deviceFields.extend({ name: text, basic: optional(deviceFields) })),
    }),
  })
  .transform(({ spec: { driver, pool, devices } }) =>
    devices.map(({ name, basic, ...own }): PublishedDevice => {
      const { attributes, capacity, allowMultipleAllocations: shared = false, consumesCounters } = basic ?? own;
      return {
        driver,
        pool: pool.name,
        device: name,
        attributes,
        capacity,
        shared,
        partition: consumesCounters.length > 0,
      };
    }),
  );
