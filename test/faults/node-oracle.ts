// What must hold of node rollouts, racks, alerts and tests. It shares no code with the engine, and reads no row.
//
// It allows no reboot under a pod, no return of a node whose rack still has the old kernel, no eviction within the
// patience but of a ReplicaSet's pod or for an urgent alert, no more machines given up without successors than the
// budget, no return without a pass of each test on that boot, and no pod of Drover's that is evicted, made twice or
// left behind. In the end every node must have the new kernel and be in service, with no help but a retry or a reboot
// of what is held.
import { instanceId } from '../support/repair-builders.ts';
import { KERNELS, RACK, TESTS } from './history.ts';
import { bootOf, gangOf, HARMLESS_XID, isOwnPod, isUp, kernelOf, LONGEST_STEP, testOf } from './terms.ts';

const CAN_WAIT = '63';

const isLive = ({ status }) => !['Succeeded', 'Failed'].includes(status?.phase);
const isCordoned = (node) => !!node?.spec.unschedulable;
const isInRollout = (node) =>
  isCordoned(node) && node.metadata.annotations['upgrade.drover/cordon'].startsWith('kernel ');

export class NodeOracle {
  /** By the node's UID. */
  #machines = new Map();
  #podNames = new Set();
  #startedAt;

  /** `world` is the main oracle's account of the cluster and the switches. */
  constructor(
    private readonly run,
    private readonly upkeep,
    private readonly world,
  ) {
    this.#startedAt = run.clock.now() + upkeep.startsAfter * 1000;
  }

  #node = (name) => this.world.find(`Node/${name}`);
  #machineOf = (name) => this.#machines.get(this.#node(name)?.metadata.uid);
  #podsOn = (name, objects) => this.world.all('Pod', objects).filter(({ spec }) => spec.nodeName === name);

  follow(kind, object) {
    if (kind === 'Node') this.#followNode(object);
    const machine = kind === 'Pod' && this.#machineOf(object.spec.nodeName);
    if (!machine) return;
    if (!isOwnPod(object)) machine.hasWorked = true;
    else if (testOf(object) && object.status?.phase === 'Succeeded' && !machine.results.has(object.metadata.uid)) {
      machine.results.add(object.metadata.uid);
      machine.boot.passed.add(testOf(object));
    }
  }

  #followNode(node) {
    const { name, uid } = node.metadata;
    const isSuccessor = this.#machines.size >= this.run.history.nodes;
    if (!this.#machines.has(uid))
      this.#machines.set(uid, { name, uid, isSuccessor, isNew: kernelOf(node) === KERNELS.new, results: new Set() });
    const machine = this.#machines.get(uid);
    if (machine.boot?.id !== bootOf(node)) machine.boot = { id: bootOf(node), calls: 0, passed: new Set() };
  }

  /** An alert names no machine, so it counts for whichever has the name when Drover reads it. */
  #alerts = [];
  alerted = (labels) => labels.xid !== HARMLESS_XID && this.#alerts.push(labels);
  #hasAlerted = (name, test = () => true) => this.#alerts.some((labels) => labels.node === name && test(labels));

  /** `drover retry` declares a call lost, and allows one more. */
  retried(name) {
    const machine = this.#machineOf(name);
    if (machine) machine.retries = (machine.retries ?? 0) + 1;
  }

  deletedByHand = ({ metadata }) => this.#podNames.delete(metadata.name);

  /** Makes a call to the cluster or to EC2, and judges it unless it is refused. */
  async witness({ port, method, args: [first, second] }, perform) {
    const isPatch = method === 'patch' && first === 'Node';
    if (port !== 'machines' && !isPatch && !['evictPod', 'deletePod', 'createObject'].includes(method))
      return perform();
    const key = isPatch ? `Node/${second.name}` : `Pod/${first.name ?? first.metadata?.name}`;
    const [before, past] = [this.world.find(key), this.world.lately()];
    const answer = perform();
    const after = this.world.find(key);
    if (port === 'machines') {
      await answer;
      const machine = [...this.#machines.values()].find(({ uid }) => instanceId(uid) === first.id);
      this.#judgeCall(machine, method, past);
    } else if (after === before) return answer;
    else if (isPatch) this.#judgePatch(before, after);
    else if (method === 'createObject') this.#judgeOwnPod(after, past);
    else if (!before.metadata.deletionTimestamp) this.#judgeEviction(before, past);
    return answer;
  }

  #isSwitchedOn(name, past) {
    const isOpen = ({ pauses }) => !pauses?.all && (this.#hasAlerted(name) || !pauses?.rollouts.kernel);
    return past.some(({ policy }) => policy.mode === 'enforce') && past.some(isOpen);
  }

  #judgeCall(machine, method, past) {
    const { name, uid, boot } = machine;
    const fail = (invariant, why) => this.run.fail(invariant, `${uid} got a call to ${method}, but ${why}`);
    const stood = (test) =>
      past.some(({ objects }) => objects.has(`Node/${name}`) && test(objects.get(`Node/${name}`), objects));
    const isEmpty = (node, objects) =>
      this.#podsOn(name, objects).every((pod) => isOwnPod(pod) || (pod.metadata.deletionTimestamp && !isUp(node)));
    this.run.count(method);
    if (!this.#isSwitchedOn(name, past)) fail('switch', 'Drover was paused or observing');
    if (!stood((node, objects) => isCordoned(node) && isEmpty(node, objects)))
      fail('drain', 'it was not cordoned and empty');
    if (!this.#hasAlerted(name) && !stood((node) => kernelOf(node) === KERNELS.old))
      fail('cause', 'it had the new kernel and no alert');
    // A call that crosses a boot was meant for the one before.
    if (!stood((node) => bootOf(node) !== boot.id) && ++boot.calls > 1 + (machine.retries ?? 0))
      fail('twice', 'it had had one on this boot');
    machine.owesTests = true;
    if (method !== 'terminate') return;

    machine.isGivenUp = true;
    const machines = [...this.#machines.values()];
    const lost = machines.filter(({ isGivenUp, isSuccessor }) => isGivenUp && !isSuccessor).length;
    const gained = machines.filter(({ isNew }) => isNew).length;
    if (lost - gained > this.upkeep.budget)
      fail('successor', `that makes ${lost} given up for ${gained} new; the budget is ${this.upkeep.budget}`);
  }

  #judgeOwnPod(pod, past) {
    const [{ name }, { nodeName }] = [pod.metadata, pod.spec];
    const machine = this.#machineOf(nodeName);
    if (this.#podNames.has(name)) this.run.fail('twice', `${name} was made twice`);
    this.#podNames.add(name);
    if (!machine) return;
    if (this.#podsOn(nodeName).filter((each) => isOwnPod(each) && isLive(each)).length > 1)
      this.run.fail('twice', `${name} was made beside another pod of Drover's on ${nodeName}`);
    if (!testOf(pod)) return this.#judgeCall(machine, 'reboot by a pod', past);
    this.run.count('test');
    machine.owesTests = true;
    if (!past.some(({ objects }) => isCordoned(objects.get(`Node/${nodeName}`))))
      this.run.fail('test', `${name} was made on ${nodeName}, which was not cordoned`);
  }

  #judgeEviction(pod, past) {
    const [{ name, ownerReferences }, { nodeName }] = [pod.metadata, pod.spec];
    const fail = (invariant, why) => this.run.fail(invariant, `${name} was evicted from ${nodeName}, but ${why}`);
    const peers = this.world
      .lately(LONGEST_STEP)
      .flatMap(({ objects }) => this.world.all('Pod', objects))
      .filter((each) => !isOwnPod(each) && gangOf(pod) && gangOf(each) === gangOf(pod));
    const hosts = [nodeName, ...peers.map(({ spec }) => spec.nodeName)];
    const isDrained = (host) =>
      this.#isSwitchedOn(host, past) && past.some(({ objects }) => isCordoned(objects.get(`Node/${host}`)));
    this.run.count('evicted');
    if (isOwnPod(pod)) fail('test', "it is Drover's own");
    if (!hosts.some(isDrained)) fail('cause', 'the node was not cordoned, or Drover was paused');
    const isEarly = this.run.clock.now() + this.run.slack < this.#startedAt + this.upkeep.patience * 1000;
    const isUrgent = this.#hasAlerted(nodeName, ({ xid }) => xid !== CAN_WAIT);
    if (isEarly && this.upkeep.patience > 0 && ownerReferences[0].kind !== 'ReplicaSet' && !isUrgent)
      fail('patience', 'its job still had time to finish');
  }

  #judgePatch(before, after) {
    if (isCordoned(before) && !isCordoned(after)) this.#judgeReturn(before);
    if (isCordoned(before) || !isInRollout(after)) return;
    const out = this.world.all('Node').filter(isInRollout);
    if (out.length > this.upkeep.budget)
      this.run.fail(
        'budget',
        `${out.map(({ metadata }) => metadata.name)} are out; the budget is ${this.upkeep.budget}`,
      );
  }

  /** The patch carries the node's resourceVersion, so `node` is just what Drover saw. */
  #judgeReturn(node) {
    const { name, labels } = node.metadata;
    const machine = this.#machineOf(name);
    const fail = (invariant, why) => this.run.fail(invariant, `${name} was returned, but ${why}`);
    this.run.count('returned');
    if (machine.isGivenUp || machine.boot.calls > (machine.retries ?? 0)) fail('proof', 'its provider had yet to act');

    // A successor that has taken work cannot be tested.
    const owesTests = machine.owesTests || (machine.isSuccessor && !machine.hasWorked && !machine.hasReturned);
    const untested = TESTS.slice(0, this.upkeep.tests).find((test) => !machine.boot.passed.has(test));
    if (owesTests && untested) fail('test', `it had not passed ${untested} on this boot`);
    Object.assign(machine, { owesTests: false, hasReturned: true });
    if (this.#podsOn(name).some(isOwnPod)) fail('stray', "a pod of Drover's was still on it");

    // The first node to open with the new kernel commits its rack.
    const rack = this.world
      .all('Node')
      .filter(({ metadata }) => labels[RACK] && metadata.labels[RACK] === labels[RACK]);
    const other = rack.find(
      (each) => kernelOf(each) !== kernelOf(node) && (kernelOf(node) === KERNELS.new || !isCordoned(each)),
    );
    if (other) fail('rack', `${other.metadata.name} of its rack had another kernel`);
  }
}
