import { instanceOf } from '../../../shared/engine/actions/calls.ts';
import { matchesLabels } from '../../../shared/engine/kube/selectors.ts';
import type { MachineRemedy } from '../../../shared/model/fault.ts';
import { fieldsAt, type Json, valueAt } from '../../../shared/model/json.ts';
import type { RawObject } from '../../../shared/model/kinds.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import type { Policy } from '../../../shared/model/policy.ts';
import { type InstanceRef, MachineRefusal, type Machines } from '../../../shared/model/ports.ts';
import type { RolloutPolicy } from '../../../shared/model/rollout-policy.ts';
import { parseSelector } from '../../../shared/model/selector.ts';
import { type Clock, type Instant, minutes } from '../../../shared/model/time.ts';
import type { Scenario } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import { asBooted, atTarget, successorOf, withFaults, withInfo, withReady } from './node-status.ts';
import { withStatus } from './objects.ts';

/** How long the Node of a machine that has been terminated stays. */
const SHUTDOWN = minutes(1);

interface HardwareFault {
  code: string;
  /** It comes back after each reboot. */
  outlastsReboots: boolean;
  /** When it is mended, if nothing has cured it before. */
  end?: Instant;
}

/** One place in the fleet, and the machine that fills it now. */
interface Machine {
  /** The Node as it first was. */
  first: RawObject;
  node: string;
  replacements: number;
  faults: HardwareFault[];
  /** Why it is down, if it is. */
  down?: MachineRemedy;
}

interface MachineOptions {
  behaviour: Scenario['behaviour'];
  accelerators: Policy['accelerators'];
  tell(node: string, message: string): void;
}

/** The machines under a simulated cluster's nodes: they fail, reboot and get replaced. */
export class SimulatedMachines implements Machines {
  /** By every name that its node has had, so a later fault of a node that was replaced goes to its successor. */
  readonly #machines = new Map<string, Machine>();
  /** Hears of a node whose last fault has been mended. */
  onMended: (node: string) => void = () => {};
  /** The present policy's. A machine comes back with the changes that they are for. */
  rollouts: RolloutPolicy[] = [];
  #serial = 0;

  constructor(
    private readonly cluster: MemoryCluster,
    private readonly clock: Clock,
    private readonly options: MachineOptions,
  ) {
    for (const node of cluster.select('Node')) this.#adopt(node);
    cluster.onChange((kind, { type, object }) => {
      if (kind === 'Node' && type !== 'DELETED') this.#adopt(object);
      // As Karpenter does.
      if (kind === 'NodeClaim' && (type === 'DELETED' || object.metadata.deletionTimestamp))
        void this.carryOut('replace', String(valueAt(object, ['status', 'nodeName'])), object);
    });
  }

  reboot = async (instance: InstanceRef) => void this.carryOut('reboot', this.#nodeOn(instance));
  terminate = async (instance: InstanceRef) => void this.carryOut('replace', this.#nodeOn(instance));

  /** The present name of a node, or undefined if there never was one of this name. */
  nameOf = (node: string): string | undefined => this.#machines.get(node)?.node;

  isFaulty = (node: string): boolean => !!this.#machines.get(node)?.faults.length;

  async fail(node: string, fault: HardwareFault): Promise<void> {
    const machine = this.#machines.get(node);
    if (!machine) return;
    machine.faults.push(fault);
    this.#report(machine);
    if (fault.end === undefined) return;
    await this.clock.sleep(fault.end - this.clock.now());
    if (!machine.faults.includes(fault)) return;
    machine.faults = machine.faults.filter((other) => other !== fault);
    this.options.tell(machine.node, `${fault.code} is mended`);
    this.#report(machine);
    if (machine.faults.length === 0) this.onMended(machine.node);
  }

  /** A machine that is down can only be replaced, and only once. */
  async carryOut(remedy: MachineRemedy, name: string, nodeClaim?: RawObject): Promise<void> {
    const machine = this.#machines.get(name);
    const node = this.cluster.peek('Node', { name });
    if (!machine || !node || machine.down === 'replace' || machine.down === remedy) return;
    machine.down = remedy;
    machine.faults = machine.faults.filter(({ outlastsReboots }) => outlastsReboots && remedy === 'reboot');
    this.cluster.apply(withReady(node, 'Unknown', this.clock.now()));
    await (remedy === 'reboot' ? this.#reboot(machine) : this.#replace(machine, nodeClaim));
    if (remedy === 'reboot' && machine.node !== name) return;
    machine.down = undefined;
    if (machine.faults.length === 0) return;
    await this.clock.sleep(this.options.behaviour.relapse);
    if (machine.faults.length > 0) this.#report(machine);
  }

  async #reboot({ node: name, first }: Machine): Promise<void> {
    const { cluster } = this;
    const pods = cluster.onNode('Pod', name);
    for (const pod of pods) cluster.apply(stopped(pod));
    await this.clock.sleep(this.options.behaviour.reboot);
    const node = cluster.peek('Node', { name });
    if (!node) return;
    for (const slice of cluster.onNode('ResourceSlice', name)) cluster.apply(untainted(slice));
    this.#boot(this.#updated(node, first, 'reboot'), first, 'the machine is up again');
    for (const { metadata, status } of pods) {
      const pod = cluster.current('Pod', metadata);
      if (pod) cluster.apply({ ...pod, status });
    }
  }

  async #replace(machine: Machine, deleted?: RawObject): Promise<void> {
    const { cluster, clock } = this;
    const { node: old, first } = machine;
    const nodeClaim =
      deleted ?? cluster.select('NodeClaim', (each) => valueAt(each, ['status', 'nodeName']) === old)[0];
    const joinsAt = clock.now() + this.options.behaviour.replace;
    await clock.sleep(Math.min(SHUTDOWN, joinsAt - clock.now()));
    const slices = cluster.onNode('ResourceSlice', old);
    cluster.remove('Node', { name: old });
    if (nodeClaim) cluster.remove('NodeClaim', nodeClaim.metadata);
    for (const kind of ['Pod', 'ResourceSlice'] as const)
      for (const { metadata } of cluster.onNode(kind, old)) cluster.remove(kind, metadata);
    await clock.sleep(joinsAt - clock.now());

    const name = `${first.metadata.name}-r${++machine.replacements}`;
    machine.node = name;
    this.#machines.set(name, machine);
    const node = successorOf(first, name, `i-f${(++this.#serial).toString(16).padStart(16, '0')}`);
    this.#boot(this.#updated(node, first, 'replace'), first, `a new machine has joined in place of ${old}`);
    for (const [index, slice] of slices.map(untainted).entries()) {
      const pool = { ...fieldsAt(slice, 'spec.pool')[0], name };
      const spec = { ...(slice.spec as Json), nodeName: name, pool };
      cluster.apply({ ...slice, metadata: { name: `${name}-${index}` }, spec });
    }
    if (!nodeClaim) return;
    const { labels, ownerReferences } = nodeClaim.metadata;
    const isStale = this.options.behaviour.staysOutOfDate.includes(first.metadata.name);
    const conditions = fieldsAt(nodeClaim, 'status.conditions').filter(({ type }) => isStale || type !== 'Drifted');
    const { providerID } = trim('Node', node);
    const status = { ...(nodeClaim.status as Json), nodeName: name, providerID, conditions };
    cluster.apply({ ...nodeClaim, metadata: { name, labels, ownerReferences }, status });
  }

  #updated(node: RawObject, first: RawObject, remedy: MachineRemedy): RawObject {
    if (this.options.behaviour.staysOutOfDate.includes(first.metadata.name)) return node;
    const { labels } = trim('Node', node);
    return this.rollouts
      .flatMap(({ nodes }) => (nodes && (remedy === 'replace' || nodes.action !== 'replace') ? nodes : []))
      .filter(({ selector = '' }) => matchesLabels(parseSelector(selector), labels))
      .reduce(atTarget, node);
  }

  #boot(node: RawObject, first: RawObject, message: string): void {
    this.options.tell(node.metadata.name, message);
    const booted = asBooted(node, first, this.options.accelerators, this.clock.now());
    // A dump that was written by hand may have the very ID that comes next.
    if (valueAt(booted, ['status', 'nodeInfo', 'bootID']) === `boot-${this.#serial + 1}`) this.#serial++;
    this.cluster.apply(withInfo(booted, { bootID: `boot-${++this.#serial}` }));
  }

  #report({ node: name, faults, down }: Machine): void {
    const node = down ? undefined : this.cluster.peek('Node', { name });
    const codes = faults.map(({ code }) => code);
    if (node) this.cluster.apply(withFaults(node, codes, this.options.accelerators, this.clock.now()));
  }

  /** Every kubelet reports a boot ID, though a manifest that was written by hand may have none. */
  #adopt(node: RawObject): void {
    const { name } = node.metadata;
    if (!this.#machines.has(name)) this.#machines.set(name, { first: node, node: name, replacements: 0, faults: [] });
    if (!valueAt(node, ['status', 'nodeInfo', 'bootID'])) this.cluster.apply(withInfo(node, { bootID: 'boot-0' }));
  }

  #nodeOn({ id }: InstanceRef): string {
    for (const { node: name } of this.#machines.values()) {
      const node = this.cluster.peek('Node', { name });
      if (!String(valueAt(node, ['spec', 'providerID'])).endsWith(id)) continue;
      const instance = instanceOf(trim('Node', node));
      if (typeof instance !== 'string' && instance.id === id) return name;
    }
    throw new MachineRefusal('there is no such instance');
  }
}

const stopped = (pod: RawObject) =>
  withStatus(pod, {
    conditions: fieldsAt(pod, 'status.conditions').filter(({ type }) => type !== 'Ready'),
    containerStatuses: fieldsAt(pod, 'status.containerStatuses').map((each) => ({ ...each, ready: false })),
  });

/** A driver that starts afresh publishes its devices without taints. */
function untainted(stored: RawObject): RawObject {
  const slice = structuredClone(stored);
  for (const device of [...fieldsAt(slice, 'spec.devices'), ...fieldsAt(slice, 'spec.devices.basic')])
    delete device.taints;
  return slice;
}
