import { unique } from '../../model/collections.ts';
import { HOSTNAME_LABEL } from '../../model/labels.ts';
import { hostPorts, type Workload } from '../../model/objects/workload.ts';
import { approximate, formatQuantity } from '../kube/quantity.ts';
import { parseResources, podRequests } from '../kube/resources.ts';
import { matchesLabels, requirementsOf } from '../kube/selectors.ts';
import { admissionOf } from '../placement/should-run.ts';
import {
  askForResource,
  asksOfClaims,
  byDevices,
  type DeviceCatalog,
  type Finding,
  localDevices,
} from './fit-devices.ts';
import type { NodeManifests } from './manifests.ts';
import type { TemplateNode } from './template-node.ts';
import { amountIn, withSlot } from './usable-resources.ts';

/** The kubelet's default, for a node that does not say. */
const DEFAULT_SLOTS = 110;

/** `throughDra` stands in for a resource that the node does not advertise. */
function byResources(
  { template }: Workload,
  { room }: TemplateNode,
  throughDra: (resource: string, count: number) => Finding | undefined,
): Finding[] {
  const usable = parseResources({ pods: String(DEFAULT_SLOTS), ...room.usable });
  const allocatable = parseResources(room.allocatable);
  const needs = [...withSlot(podRequests(template.resources))].filter(([, needed]) => needed.nanos > 0n);
  return needs.map(([name, needed]) => {
    const mapped = !allocatable.get(name)?.nanos && throughDra(name, approximate(needed));
    if (mapped) return mapped;
    const left = amountIn(usable, name);
    if (!left) return { unchecked: `${name}, as the node does not say how much it has` };
    const reason = `${name}: each needs ${formatQuantity(needed)}, and ${formatQuantity(left)} is usable`;
    return { most: Number(left.nanos / needed.nanos), reason };
  });
}

function byNeighbours(workload: Workload, { pods }: NodeManifests): Finding[] {
  const taken = pods.flatMap(({ spec }) => hostPorts.safeParse(spec).data ?? []);
  const ports = workload.hostPorts.map((port) =>
    taken.includes(port)
      ? { most: 0, reason: `host port ${port} is taken by a pod that comes with the node` }
      : { most: 1, reason: `only one pod can have host port ${port}` },
  );
  const apart = workload.podAntiAffinity.map(({ topologyKey, labelSelector }): Finding => {
    const shunsItself = labelSelector && matchesLabels(requirementsOf(labelSelector), workload.labels);
    return shunsItself && topologyKey === HOSTNAME_LABEL
      ? { most: 1, reason: 'pod anti-affinity allows one on a node' }
      : { unchecked: `pod anti-affinity over ${topologyKey}` };
  });
  return [...ports, ...apart, ...workload.podAffinity.map(() => ({ unchecked: 'pod affinity' }))];
}

/** How many copies of a pod fit on a fresh node. */
export function fitOn(outline: TemplateNode, manifests: NodeManifests, workload: Workload, catalog: DeviceCatalog) {
  const { reason } = admissionOf(workload.template, outline.node);
  const devices = localDevices(manifests);
  const demands = [
    ...(reason ? [{ most: 0, reason }] : []),
    ...byResources(workload, outline, (resource, count) => askForResource(resource, count, devices, catalog)),
    ...asksOfClaims(workload, catalog),
    ...byNeighbours(workload, manifests),
  ];
  const findings = [...demands, ...byDevices(demands, devices, catalog)];
  const bounds = findings.filter((each) => 'most' in each);
  const count = Math.min(...bounds.map(({ most }) => most));
  return {
    count,
    /** Each thing that allows no more. */
    reasons: unique(bounds.filter(({ most }) => most === count).map((each) => each.reason)),
    /** What could lower the count, and was not looked into. */
    unchecked: unique(findings.flatMap((each) => ('unchecked' in each ? [each.unchecked] : []))),
  };
}

export type Fit = ReturnType<typeof fitOn>;
