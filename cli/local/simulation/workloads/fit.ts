// kube-scheduler's filters and scores, with its default weights.

import { affinityMismatch } from '../../../../shared/engine/kube/affinity.ts';
import { approximate } from '../../../../shared/engine/kube/quantity.ts';
import {
  isOptionalResource,
  parseResources,
  podRequests,
  type Resources,
} from '../../../../shared/engine/kube/resources.ts';
import { tolerates } from '../../../../shared/engine/kube/tolerations.ts';
import { admissionOf, type PlacedNode } from '../../../../shared/engine/placement/should-run.ts';
import { fieldsAt, valueAt } from '../../../../shared/model/json.ts';
import type { RawObject } from '../../../../shared/model/kinds.ts';
import { type PodTemplate, templateOf, templateSpec } from '../../../../shared/model/objects/daemonset.ts';
import type { Node } from '../../../../shared/model/objects/node.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import { type NodeSelectorTerm, term } from '../../../../shared/model/objects/pod-spec.ts';

/** The `schedulerName` of the pods that the queue of jobs makes and places by itself. */
export const JOB_QUEUE = 'simulated-job-queue';

export const isQueued = (pod: RawObject): boolean => valueAt(pod, ['spec', 'schedulerName']) === JOB_QUEUE;

/** In thousandths, so that sums are exact. */
type Amounts = [resource: string, amount: number][];

export interface Demand {
  pod: Pod;
  template: PodTemplate;
  requests: Amounts;
  /** What it counts as in a score, where a pod that asks for nothing still takes a little. */
  load: { cpu: number; memory: number };
  priority: number;
  preferences: { weight: number; term: NodeSelectorTerm }[];
  /** Names the pods that it is spread among. */
  siblings?: string;
}

/** A node, and what its pods take. The pods of a node that has not been seen are counted too. */
export class Host {
  node?: PlacedNode;
  #allocatable = new Map<string, number>();
  readonly #used = new Map<string, number>();
  readonly #load = { cpu: 0, memory: 0 };
  readonly #siblings = new Map<string, number>();

  constructor(readonly name: string) {}

  /** No controller here keeps these taints, so they are worked out from the node's state. */
  update({ name, labels, taints, unschedulable, notReady, allocatable }: Node): void {
    const own = taints.filter(({ key }) => !/^node\.kubernetes\.io\/(unschedulable|not-ready|unreachable)$/.test(key));
    if (unschedulable) own.push({ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' });
    if (notReady) own.push({ key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' });
    this.node = { name, labels, taints: own };
    this.#allocatable = new Map(amountsOf(parseResources(allocatable)));
  }

  count({ requests, load, siblings = '' }: Demand, sign: 1 | -1): void {
    for (const [name, amount] of requests) this.#used.set(name, (this.#used.get(name) ?? 0) + sign * amount);
    this.#load.cpu += sign * load.cpu;
    this.#load.memory += sign * load.memory;
    this.#siblings.set(siblings, (this.#siblings.get(siblings) ?? 0) + sign);
  }

  /** In whole units. */
  capacityOf = (resource: string): number => (this.node ? (this.#allocatable.get(resource) ?? 0) / 1000 : 0);
  freeOf = (resource: string): number => this.capacityOf(resource) - (this.#used.get(resource) ?? 0) / 1000;

  /** A node that was written by hand and names no CPU, memory or pod slots has enough of them. */
  admits({ requests, template }: Demand): boolean {
    for (const [name, amount] of requests) {
      const has = this.#allocatable.get(name) ?? (isOptionalResource(name) ? 0 : Infinity);
      if ((this.#used.get(name) ?? 0) + amount > has) return false;
    }
    return !!this.node && admissionOf(template, this.node).shouldRun;
  }

  /** Each before it is scaled against the other nodes'. */
  scores({ template, preferences, load, siblings }: Demand) {
    const { node = { name: '', labels: {}, taints: [] } } = this;
    const free = (name: 'cpu' | 'memory') =>
      Math.max(0, 1 - (this.#load[name] + load[name]) / (this.#allocatable.get(name) || Infinity));
    return {
      taints: node.taints.filter(
        (taint) => taint.effect === 'PreferNoSchedule' && !template.tolerations.some((each) => tolerates(each, taint)),
      ).length,
      liked: preferences.reduce((sum, each) => sum + (affinityMismatch([each.term], node) ? 0 : each.weight), 0),
      siblings: siblings ? (this.#siblings.get(siblings) ?? 0) : 0,
      free: Math.floor(50 * (free('cpu') + free('memory'))),
    };
  }
}

const amountsOf = (resources: Resources): Amounts =>
  Array.from(resources, ([name, amount]) => [name, Math.round(approximate(amount) * 1000)]);

export function demandOf(raw: RawObject, pod: Pod): Demand {
  const template = templateOf(templateSpec.parse(raw.spec));
  const requests = amountsOf(podRequests(template.resources)).filter(([, amount]) => amount > 0);
  const { cpu = 100, memory = 200 * 2 ** 20 * 1000 } = Object.fromEntries(requests);
  const preferred = fieldsAt(raw, 'spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution');
  const { kind = '', name } = pod.controller ?? {};
  return {
    pod,
    template,
    // Accelerators rule out the most nodes, so they are tried first.
    requests: [
      ...requests.sort(([a], [b]) => Number(isOptionalResource(b)) - Number(isOptionalResource(a))),
      ['pods', 1000],
    ],
    load: { cpu, memory },
    priority: Number(valueAt(raw, ['spec', 'priority']) ?? 0),
    preferences: preferred.flatMap(({ weight, preference }) => {
      const { data } = term.safeParse(preference);
      return data ? { weight: Number(weight), term: data } : [];
    }),
    siblings: ['ReplicaSet', 'StatefulSet'].includes(kind) ? `${pod.namespace} ${kind} ${name}` : undefined,
  };
}

/** Those of the nodes that share the highest score. */
export function bestOf(hosts: Host[], demand: Demand): Host[] {
  const all = hosts.map((host) => host.scores(demand));
  const [taints = 1, liked = 1, siblings = 1] = (['taints', 'liked', 'siblings'] as const).map((part) =>
    all.reduce((most, each) => Math.max(most, each[part]), 1),
  );
  const totals = all.map(
    (each) =>
      each.free - (300 * each.taints) / taints + (200 * each.liked) / liked - (200 * each.siblings) / (siblings + 2),
  );
  const highest = Math.max(...totals);
  return hosts.filter((_, i) => totals[i] === highest);
}
