import * as z from 'zod';
import { unique } from '../collections.ts';
import { isZero, spellingOf } from '../quantity-syntax.ts';
import { block, filledText, listOf, mapOf, optional, text } from './fields.ts';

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

const nodeAffinity = block({
  requiredDuringSchedulingIgnoredDuringExecution: optional(z.object({ nodeSelectorTerms: listOf(term) })),
});

/** The required node affinity's terms. Absent matches every node; an empty list matches none. */
const requiredTerms = optional(z.object({ nodeAffinity })).transform(
  (affinity) => affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
);

export const podSpec = z.object({
  nodeName: filledText,
  affinity: requiredTerms,
  initContainers: listOf(container),
  containers: listOf(container),
  resources: requirements,
  overhead: resourceList,
});

export type PodSpec = z.output<typeof podSpec>;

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

/** A limit stands in for a request that is absent, as the API server's defaults have it. */
function inRole({ name, resources }: z.output<typeof container>, role: ContainerResources['role']): ContainerResources {
  return {
    name,
    role,
    requests: { ...resources?.limits, ...resources?.requests },
  };
}

export function resourcesOf(spec: PodSpec): PodResources {
  const init = spec.initContainers.map((each) => inRole(each, each.restartPolicy === 'Always' ? 'sidecar' : 'init'));
  const apps = spec.containers.map((each) => inRole(each, 'app'));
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

/** How many the pod holds. An init container's devices are handed on. */
function heldCount(spec: PodSpec, name: string): number {
  let running = 0;
  let most = 0;
  for (const { role, requests } of resourcesOf(spec).containers) {
    const count = Number(requests[name] ?? 0);
    most = Math.max(most, running + count);
    if (role !== 'init') running += count;
  }
  return most;
}

/** The resources such as `nvidia.com/gpu` that any container asks for. There are no counts if one is no bare number. */
export function extendedOf(spec: PodSpec): { names: string[]; counts?: Record<string, number> } {
  const asked = containersOf(spec).flatMap(({ resources }) =>
    resources ? [...Object.entries(resources.requests), ...Object.entries(resources.limits)] : [],
  );
  const names = unique(asked.flatMap(([name, amount]) => (name.includes('/') && !isZero(amount) ? name : []))).sort();
  const counts = names.map((name) => [name, heldCount(spec, name)] as const);
  const areCounted = counts.length > 0 && counts.every(([, count]) => Number.isInteger(count));
  return { names, counts: areCounted ? Object.fromEntries(counts) : undefined };
}
