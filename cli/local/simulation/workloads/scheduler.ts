import { belongsToNode, isFinished } from '../../../../shared/engine/kube/pods.ts';
import { fieldsAt, type Json } from '../../../../shared/model/json.ts';
import type { RawObject } from '../../../../shared/model/kinds.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import { type Clock, formatTime } from '../../../../shared/model/time.ts';
import { RUNNING } from '../../../input/scenario-fleet.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import { withStatus } from '../objects.ts';
import { Devices } from './devices.ts';
import { bestOf, type Demand, demandOf, Host, isQueued } from './fit.ts';

/** As kube-scheduler, which stops looking once it has found this many nodes that fit. */
const enoughOf = (nodes: number) => Math.max(100, (nodes * Math.max(5, 50 - nodes / 125)) / 100);

const isGated = (pod: RawObject) => fieldsAt(pod, 'spec.schedulingGates').length > 0;

/** Plays kube-scheduler, and the kubelets that start the pods which it binds. It preempts nothing. */
export function startScheduler(cluster: MemoryCluster, clock: Clock, podStart: number) {
  const byName = new Map<string, Host>();
  const hosts: Host[] = [];
  let onRoom = () => {};
  let cursor = 0;
  let random = 1;
  /** By UID, as are the next. */
  const bound = new Map<string, Demand>();
  /** `tried` if it fitted nowhere, so that only a node that has changed can take it. */
  const pending = new Map<string, { demand: Demand; tried?: boolean }>();
  const changedHosts = new Set<Host>();
  let isDue = false;

  function hostOf(name: string): Host {
    const host = byName.get(name) ?? new Host(name);
    if (!byName.has(name)) hosts.push(host);
    byName.set(name, host);
    return host;
  }

  function track(raw: RawObject, exists: boolean): void {
    const pod = trim('Pod', raw);
    const { uid, nodeName } = pod;
    const counted = bound.get(uid);
    if (!exists || isFinished(pod)) {
      pending.delete(uid);
      if (!counted || !nodeName) return;
      bound.delete(uid);
      hostOf(nodeName).count(counted, -1);
      devices.release(pod);
      wake(hostOf(nodeName));
    } else if (nodeName) {
      if (!counted) count(demandOf(raw, pod), hostOf(nodeName));
    } else if (pod.terminating || belongsToNode(pod) || isQueued(raw) || isGated(raw)) {
      pending.delete(uid);
    } else {
      pending.set(uid, { demand: demandOf(raw, pod) });
      wake();
    }
  }

  function count(demand: Demand, host: Host): void {
    pending.delete(demand.pod.uid);
    bound.set(demand.pod.uid, demand);
    host.count(demand, 1);
  }

  /** It runs once the rest of the instant has, so a batch of nodes that are freed together is seen together. */
  function wake(changed?: Host): void {
    if (changed) changedHosts.add(changed);
    onRoom();
    if (isDue || pending.size === 0) return;
    isDue = true;
    void clock.sleep(0).then(schedule);
  }

  function schedule(): void {
    const changed = [...changedHosts];
    changedHosts.clear();
    isDue = false;
    for (const waiting of [...pending.values()].sort((a, b) => b.demand.priority - a.demand.priority)) {
      const { demand, tried } = waiting;
      // A claim that pods share may be freed on one node, and then be met on any.
      const isShared = demand.pod.claims.some(({ generated }) => !generated);
      if (tried && !isShared && !changed.some((host) => fits(demand, host))) continue;
      waiting.tried = true;
      const host = choose(demand);
      if (host) bind(demand, host);
    }
  }

  function fits(demand: Demand, host: Host): boolean {
    return host.admits(demand) && (demand.pod.claims.length === 0 || !!devices.allocate(demand.pod, host.name));
  }

  /** Ties are broken by chance, though by the same chance in every run. */
  function choose(demand: Demand): Host | undefined {
    const { length } = hosts;
    const fitting: Host[] = [];
    const enough = enoughOf(length);
    for (let seen = 0; seen < length && fitting.length < enough; seen++) {
      cursor = (cursor + 1) % length;
      const host = hosts[cursor];
      if (host && fits(demand, host)) fitting.push(host);
    }
    const best = bestOf(fitting, demand);
    random = (random * 48_271) % 2_147_483_647;
    return best[random % best.length];
  }

  function bind(demand: Demand, host: Host): void {
    const { pod } = demand;
    count(demand, host);
    if (pod.claims.length > 0) devices.reserve(pod, host.name);
    edit(pod, (raw) => ({ ...raw, spec: { ...(raw.spec as Json), nodeName: host.name } }));
    const startTime = formatTime(clock.now());
    const started = (raw: RawObject) => {
      const containerStatuses = fieldsAt(raw, 'spec.containers').map(({ name }) => ({ name, ready: true }));
      return withStatus(raw, { ...RUNNING, startTime, containerStatuses });
    };
    void clock.sleep(podStart).then(() => edit(pod, started));
  }

  function edit(pod: Pod, change: (raw: RawObject) => RawObject): void {
    const raw = cluster.current('Pod', pod);
    if (raw && !raw.metadata.deletionTimestamp) cluster.apply(change(raw));
  }

  cluster.follow('Node', (raw, exists) => {
    const host = hostOf(raw.metadata.name);
    if (exists) host.update(trim('Node', raw));
    else host.node = undefined;
    wake(host);
  });
  const devices = new Devices(cluster, (node) => {
    for (const host of node === undefined ? hosts : [hostOf(node)]) wake(host);
  });
  cluster.follow('Pod', track);

  // A pod that the real scheduler refused, though it fits here, waits for something that is not played.
  for (const [uid, { demand }] of pending) {
    const conditions = fieldsAt(cluster.peek('Pod', demand.pod) ?? {}, 'status.conditions');
    const wasRefused = conditions.some(({ type }) => type === 'PodScheduled');
    if (wasRefused && hosts.some((host) => fits(demand, host))) pending.delete(uid);
  }
  return {
    devices,
    hosts,
    /** The listener hears of each change that may have made room. */
    onRoom(listener: () => void) {
      onRoom = listener;
    },
  };
}

export type PodScheduler = ReturnType<typeof startScheduler>;
