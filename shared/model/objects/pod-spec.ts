import * as z from 'zod';
import { unique } from '../collections.ts';
import { isZero, spellingOf } from '../quantity-syntax.ts';
import { listOf, mapOf, optional, text } from './fields.ts';

/** Quantities by resource name, as they were written. The engine does the arithmetic. */
export type ResourceList = Record<string, string>;

const NOT_A_QUANTITY = 'expected a quantity such as 500m, 2 or 16Gi';

/** Beyond 2^53 a bare number has lost its last digits, unless they were zeros. */
const wasRounded = (value: unknown) =>
  typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Number(value.toPrecision(15)) !== value;

export const quantity = z.unknown().transform((value, context): string => {
  const spelling = spellingOf(value);
  if (spelling !== undefined && !wasRounded(value)) return spelling;
  const message = spelling ? 'this number is too long to be read exactly; put it in quotes' : NOT_A_QUANTITY;
  context.issues.push({ code: 'custom', input: value, message });
  return z.NEVER;
});

export const resourceList = mapOf(quantity);

export const requirements = optional(z.object({ requests: resourceList, limits: resourceList }));

const container = z.object({
  name: optional(text),
  restartPolicy: optional(z.string()),
  resources: requirements,
  env: listOf(z.object({ name: text, value: z.unknown().optional() })),
});

const requirement = z.object({ key: text, operator: z.string(), values: listOf(text) });
export const labelSelector = optional(z.object({ matchLabels: mapOf(text), matchExpressions: listOf(requirement) }));
export const term = z.object({ matchExpressions: listOf(requirement), matchFields: listOf(requirement) });

export type Requirement = z.output<typeof requirement>;
export type NodeSelectorTerm = z.output<typeof term>;

/** The required node affinity's terms; undefined when there is no such affinity. */
const requiredTerms = optional(
  z.object({
    nodeAffinity: optional(
      z.object({
        requiredDuringSchedulingIgnoredDuringExecution: optional(z.object({ nodeSelectorTerms: listOf(term) })),
      }),
    ),
  }),
).transform((affinity) => affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms);

/** What pods and pod templates share. */
export const podSpec = z.object({
  nodeName: optional(text),
  affinity: requiredTerms,
  initContainers: listOf(container),
  containers: listOf(container),
  resources: requirements,
  overhead: resourceList,
});

export type PodSpec = z.output<typeof podSpec>;

/** A limit stands in for a request that is absent, as the API server's defaults have it. */
const requestsOf = (resources: z.output<typeof requirements>): ResourceList => ({
  ...resources?.limits,
  ...resources?.requests,
});

export interface ContainerResources {
  name?: string;
  /** A sidecar is an init container that keeps running. */
  role: 'init' | 'sidecar' | 'app';
  requests: ResourceList;
  /** From a live pod's status, where they can differ from the spec during an in-place resize. */
  allocated?: ResourceList;
  actuated?: ResourceList;
}

/** All that a pod's total request is worked out from. */
export interface PodResources {
  /** Init containers first, in their order. */
  containers: ContainerResources[];
  /** Pod-level `spec.resources`, as written. */
  pod?: { requests: ResourceList; limits: ResourceList };
  overhead: ResourceList;
  resizeInfeasible?: boolean;
}

export function resourcesOf(spec: PodSpec): PodResources {
  const init = spec.initContainers.map(({ name, restartPolicy, resources }): ContainerResources => {
    return { name, role: restartPolicy === 'Always' ? 'sidecar' : 'init', requests: requestsOf(resources) };
  });
  const apps = spec.containers.map(({ name, resources }) => ({
    name,
    role: 'app' as const,
    requests: requestsOf(resources),
  }));
  return { containers: [...init, ...apps], pod: spec.resources, overhead: spec.overhead };
}

const containersOf = (spec: PodSpec) => [...spec.initContainers, ...spec.containers];

/** Undefined if no container has the variable, and empty if its value is not in the spec. */
export function envOf(spec: PodSpec, variable: string): string | undefined {
  const found = containersOf(spec).flatMap(({ env }) => env.filter(({ name }) => name === variable));
  return found.length > 0 ? String(found.find(({ value }) => value || value === 0)?.value ?? '') : undefined;
}

/** The one env value that Drover keeps: the GPU Operator's digest of the driver's configuration. */
export const configDigestOf = (spec: PodSpec): string | undefined => envOf(spec, 'DRIVER_CONFIG_DIGEST') || undefined;

/** Names such as `nvidia.com/gpu` of which any container asks for some, init containers and sidecars included. */
export function extendedResourcesOf(spec: PodSpec): string[] {
  const asked = containersOf(spec).flatMap(({ resources }) =>
    resources ? [...Object.entries(resources.requests), ...Object.entries(resources.limits)] : [],
  );
  return unique(asked.filter(([name, amount]) => name.includes('/') && !isZero(amount)).map(([name]) => name)).sort();
}

/** How many of each the pod holds. An init container's devices are handed on. Undefined if one is no bare number. */
export function extendedCountsOf(spec: PodSpec): Record<string, number> | undefined {
  const counts = extendedResourcesOf(spec).map((name) => {
    let [running, most] = [0, 0];
    for (const { role, requests } of resourcesOf(spec).containers) {
      const count = Number(requests[name] ?? 0);
      most = Math.max(most, running + count);
      if (role !== 'init') running += count;
    }
    return [name, most] as const;
  });
  return counts.length > 0 && counts.every(([, count]) => Number.isInteger(count))
    ? Object.fromEntries(counts)
    : undefined;
}
