import { belongsToNode, isFinished } from '../../../../shared/engine/kube/pods.ts';
import { fieldsAt, type Json } from '../../../../shared/model/json.ts';
import type { RawObject } from '../../../../shared/model/kinds.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import { type Clock, formatTime } from '../../../../shared/model/time.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import { Devices } from './devices.ts';
import { bestOf, type Demand, demandOf, Host, isQueued } from './fit.ts';

/** As kube-scheduler, which stops looking once it has found this many nodes that fit. */
const enoughOf = (nodes: number) => Math.max(100, (nodes * Math.max(5, 50 - nodes / 125)) / 100);

/** Plays kube-scheduler, and the kubelets that start the pods which it binds. It preempts nothing. */
export class PodScheduler {
  readonly devices: Devices;
  readonly #byName = new Map<string, Host>();
  readonly hosts: Host[] = [];
  /** Hears of each change that may have made room. */
  onRoom = () => {};
  #cursor = 0;
  #random = 1;
  /** By UID, as are the next. */
  readonly #bound = new Map<string, Demand>();
  /** `tried` if it fitted nowhere, so that only a node that has changed can take it. */
  readonly #pending = new Map<string, { demand: Demand; tried?: boolean }>();
  #changed = new Set<Host>();
  #isDue = false;

  constructor(
    private readonly cluster: MemoryCluster,
    private readonly clock: Clock,
    private readonly podStart: number,
  ) {
    cluster.follow('Node', (raw, exists) => {
      const host = this.#host(raw.metadata.name);
      if (exists) host.update(trim('Node', raw));
      else host.node = undefined;
      this.#wake(host);
    });
    this.devices = new Devices(cluster, (node) => {
      for (const host of node === undefined ? this.hosts : [this.#host(node)]) this.#wake(host);
    });
    cluster.follow('Pod', (raw, exists) => this.#track(raw, exists));

    // A pod that the real scheduler refused, though it fits here, waits for something that is not played.
    for (const [uid, { demand }] of this.#pending) {
      const conditions = fieldsAt(cluster.peek('Pod', demand.pod) ?? {}, 'status.conditions');
      const wasRefused = conditions.some(({ type }) => type === 'PodScheduled');
      if (wasRefused && this.hosts.some((host) => this.#fits(demand, host))) this.#pending.delete(uid);
    }
  }

  #host(name: string): Host {
    const host = this.#byName.get(name) ?? new Host(name);
    if (!this.#byName.has(name)) this.hosts.push(host);
    this.#byName.set(name, host);
    return host;
  }

  #track(raw: RawObject, exists: boolean): void {
    const pod = trim('Pod', raw);
    const { uid, nodeName } = pod;
    const counted = this.#bound.get(uid);
    if (!exists || isFinished(pod)) {
      this.#pending.delete(uid);
      if (!counted || !nodeName) return;
      this.#bound.delete(uid);
      this.#host(nodeName).count(counted, -1);
      this.devices.release(pod);
      this.#wake(this.#host(nodeName));
    } else if (nodeName) {
      if (!counted) this.#count(demandOf(raw, pod), this.#host(nodeName));
    } else if (
      pod.terminating ||
      belongsToNode(pod) ||
      isQueued(raw) ||
      fieldsAt(raw, 'spec.schedulingGates').length > 0
    ) {
      this.#pending.delete(uid);
    } else {
      this.#pending.set(uid, { demand: demandOf(raw, pod) });
      this.#wake();
    }
  }

  #count(demand: Demand, host: Host): void {
    this.#pending.delete(demand.pod.uid);
    this.#bound.set(demand.pod.uid, demand);
    host.count(demand, 1);
  }

  /** It runs once the rest of the instant has, so a batch of nodes that are freed together is seen together. */
  #wake(changed?: Host): void {
    if (changed) this.#changed.add(changed);
    this.onRoom();
    if (this.#isDue || this.#pending.size === 0) return;
    this.#isDue = true;
    void this.clock.sleep(0).then(() => this.#schedule());
  }

  #schedule(): void {
    const changed = [...this.#changed];
    [this.#changed, this.#isDue] = [new Set(), false];
    for (const waiting of [...this.#pending.values()].sort((a, b) => b.demand.priority - a.demand.priority)) {
      const { demand, tried } = waiting;
      // A claim that pods share may be freed on one node, and then be met on any.
      if (
        tried &&
        demand.pod.claims.every(({ generated }) => generated) &&
        !changed.some((host) => this.#fits(demand, host))
      )
        continue;
      waiting.tried = true;
      const host = this.#choose(demand);
      if (host) this.#bind(demand, host);
    }
  }

  #fits(demand: Demand, host: Host): boolean {
    return host.admits(demand) && (demand.pod.claims.length === 0 || !!this.devices.allocate(demand.pod, host.name));
  }

  /** Ties are broken by chance, though by the same chance in every run. */
  #choose(demand: Demand): Host | undefined {
    const [{ length }, fitting] = [this.hosts, [] as Host[]];
    const enough = enoughOf(length);
    for (let seen = 0; seen < length && fitting.length < enough; seen++) {
      this.#cursor = (this.#cursor + 1) % length;
      const host = this.hosts[this.#cursor];
      if (host && this.#fits(demand, host)) fitting.push(host);
    }
    const best = bestOf(fitting, demand);
    this.#random = (this.#random * 48_271) % 2_147_483_647;
    return best[this.#random % best.length];
  }

  #bind(demand: Demand, host: Host): void {
    const { pod } = demand;
    this.#count(demand, host);
    if (pod.claims.length > 0) this.devices.reserve(pod, host.name);
    this.#edit(pod, (raw) => ({ ...raw, spec: { ...(raw.spec as Json), nodeName: host.name } }));
    const startTime = formatTime(this.clock.now());
    void this.clock.sleep(this.podStart).then(() =>
      this.#edit(pod, (raw) => ({
        ...raw,
        status: {
          ...(raw.status as Json),
          phase: 'Running',
          startTime,
          conditions: [{ type: 'Ready', status: 'True' }],
          containerStatuses: fieldsAt(raw, 'spec.containers').map(({ name }) => ({ name, ready: true })),
        },
      })),
    );
  }

  #edit(pod: Pod, change: (raw: RawObject) => RawObject): void {
    const raw = this.cluster.peek('Pod', pod);
    if (raw?.metadata.uid === pod.uid && !raw.metadata.deletionTimestamp) this.cluster.apply(change(raw));
  }
}
