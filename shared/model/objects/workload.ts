import * as z from 'zod';
import { type PodTemplate, templateOf, templateSpec } from './daemonset.ts';
import { block, flag, integer, listOf, mapOf, optional, text, time } from './fields.ts';
import { labelSelector } from './pod-spec.ts';

const port = z.object({
  containerPort: optional(integer),
  hostPort: optional(integer),
  protocol: optional(z.string()),
});

/** The ports that a pod takes on its node, as `9400/TCP`. On the host's network that is every port. */
export const hostPorts = z
  .object({ hostNetwork: flag, containers: listOf(z.object({ ports: listOf(port) })) })
  .transform(({ hostNetwork, containers }) =>
    containers
      .flatMap(({ ports }) => ports)
      .flatMap(({ containerPort, hostPort, protocol = 'TCP' }) => {
        const taken = hostPort || (hostNetwork ? containerPort : undefined);
        return taken ? [`${taken}/${protocol}`] : [];
      }),
  );

const podTerms = block({
  requiredDuringSchedulingIgnoredDuringExecution: listOf(z.object({ topologyKey: z.string(), labelSelector })),
}).transform((affinity) => affinity.requiredDuringSchedulingIgnoredDuringExecution);

const schedulingSpec = z.object({
  containers: z.array(z.unknown()).min(1, 'expected at least one container'),
  affinity: block({ podAffinity: podTerms, podAntiAffinity: podTerms }),
  resourceClaims: listOf(z.object({ name: text, resourceClaimTemplateName: optional(text) })),
});

const under = <T extends z.ZodType>(spec: T) => z.object({ metadata: block({ labels: mapOf(text) }), spec });

/** Reads a pod or a pod template that is to be fitted onto a node. `check` runs a schema on it, and reports the faults. */
export function workloadOf(check: <S extends z.ZodType>(schema: S) => z.output<S>) {
  const { metadata, spec } = check(under(schedulingSpec));
  // A pod from a dump is bound, and the question is about another like it.
  const template: PodTemplate = { ...templateOf(check(under(templateSpec)).spec), nodeName: undefined };
  return {
    labels: metadata.labels,
    template,
    hostPorts: check(under(hostPorts)).spec,
    ...spec.affinity,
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
    spec: block({ selectors, extendedResourceName: optional(text) }),
  })
  .transform(({ metadata, spec }) => ({
    name: metadata.name,
    createdAt: metadata.creationTimestamp ?? 0,
    ...spec,
  }));

/** Undefined for a value of another type, such as a version. */
const attribute = z
  .object({ string: optional(text), bool: optional(z.boolean()), int: optional(integer) })
  .transform(({ string, bool, int }) => string ?? bool ?? (int === undefined ? undefined : BigInt(int)));

const deviceFields = z.object({
  attributes: mapOf(attribute),
  capacity: mapOf(z.object({ value: z.unknown() }).transform(({ value }) => value)),
  allowMultipleAllocations: flag,
  consumesCounters: listOf(z.unknown()),
});

/** A ResourceSlice's devices, as a selector sees them. v1beta1 keeps their fields under `basic`. */
export const publishedDevices = z
  .object({
    spec: z.object({
      driver: text,
      pool: z.object({ name: text }),
      devices: listOf(deviceFields.extend({ name: text, basic: optional(deviceFields) })),
    }),
  })
  .transform(({ spec: { driver, pool, devices } }) =>
    devices.map((device) => {
      const { attributes, capacity, allowMultipleAllocations: shared, consumesCounters } = device.basic ?? device;
      return {
        driver,
        pool: pool.name,
        device: device.name,
        attributes,
        capacity,
        shared,
        /** It draws on counters, which other devices may use up. */
        partition: consumesCounters.length > 0,
      };
    }),
  );

export type Workload = ReturnType<typeof workloadOf>;
export type DeviceClass = z.output<typeof deviceClass>;
export type PublishedDevice = z.output<typeof publishedDevices>[number];
