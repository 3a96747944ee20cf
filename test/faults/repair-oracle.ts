// What must hold of repairs at every moment. It shares no code with the engine: faults and boots are the cluster's own.
import { instanceId, REPAIR_STATE } from '../support/repair-builders.ts';
import { SOAK_SECONDS, TIMEOUTS } from './history.ts';
import { repairOf, requestFor } from './rows.ts';
import {
  bootOf,
  GPUS_PER_NODE,
  GRACE,
  gangOf,
  gpusOf,
  HARMLESS_XID,
  isDisrupted,
  isOf,
  isReady,
  isUp,
  LONGEST_SILENCE,
  LONGEST_STEP,
  offered,
  share,
  xidOf,
} from './terms.ts';

/** The states in which a rollout has a node. */
const UPGRADING = /^(cordon|wait-for-jobs|pod-deletion|drain|pod-restart|validation|uncordon)-required$/;
/** The signals that need not be urgent. */
const CAN_WAIT = ['63', 'short', 'taint'];
/** The longest that a repair may keep its slot from the start of its drain. */
const TURN = (TIMEOUTS.drain + TIMEOUTS.reboot + TIMEOUTS.validation + SOAK_SECONDS) * 1000;
/** A run does not wait for a deadline that is further off than this. */
const HORIZON = 900_000;
/** How often a signal must come to be confirmed without standing. */
const FLAPS = 5;
/** With none allocatable for longer than this, the plugin is not just down. */
const PLUGIN_GRACE = 300_000;

const isMarked = (node) => !!node?.metadata.labels[REPAIR_STATE];

/** It is also the source of repairs for `WorkOracle`. */
export class RepairOracle {
  kind = 'repair';
  /** By the node's UID. */
  #machines = new Map();
  /** When each node in repair got its slot, by name. */
  #startedAt = new Map();

  /** `world` is the main oracle's account of the cluster and the switches. */
  constructor(
    private readonly run,
    private readonly policy,
    private readonly world,
  ) {}

  machines = () => [...this.#machines.values()];
  #machineOf = (name) => this.#machines.get(this.world.find(`Node/${name}`)?.metadata.uid);

  /** Notes which signals stand on a node, and on which boot. */
  follow(name) {
    const [node, now] = [this.world.find(`Node/${name}`), this.run.clock.now()];
    if (!node) return;
    const { uid } = node.metadata;
    if (!this.#machines.has(uid))
      this.#machines.set(uid, { name, uid, instance: instanceId(uid), boots: [], calls: 0 });
    const machine = this.#machines.get(uid);
    const taints = this.world
      .all('ResourceSlice')
      .filter(({ spec }) => spec.nodeName === name)
      .flatMap(({ spec }) => spec.devices.flatMap(({ taints = [] }) => taints));
    // A later XID overwrites a taint's value, and the earlier one stands for as long as the taint does.
    machine.tainted ||= taints.some(({ value, effect }) => value !== HARMLESS_XID || effect !== 'None');
    const standing = [
      xidOf(node),
      offered(node) % 8 > 0 && 'short',
      offered(node) === 0 && 'none',
      machine.tainted && taints.length > 0 && 'taint',
    ];

    const last = machine.boots.at(-1);
    if (last?.id !== bootOf(node)) {
      if (last) last.until = now;
      // A signal that has not changed since the machine was rebooted for it is no relapse.
      const old = last?.signals.get(xidOf(node));
      const carried = old && !old.gaps && old.from < last.calledAt - GRACE ? xidOf(node) : undefined;
      machine.boots.push({ id: bootOf(node), from: now, signals: new Map(), carried, allowed: 1 });
    }
    const boot = machine.boots.at(-1);
    if (!standing.includes(boot.carried) || !xidOf(node)) boot.carried = undefined;
    for (const [code, signal] of boot.signals)
      if (!standing.includes(code)) Object.assign(signal, { gaps: true, until: signal.until ?? now });
    for (const code of standing.filter((each) => each && each !== boot.carried)) {
      const { from = now, onsets = 0, until, gaps } = boot.signals.get(code) ?? { until: now };
      boot.signals.set(code, { from, gaps, onsets: onsets + Number(until !== undefined) });
    }
  }

  /** `drover repair` is a cause, and allows one more call. */
  asked(name, before) {
    const [machine, now] = [this.#machineOf(name), this.run.clock.now()];
    const boot = machine?.boots.at(-1);
    if (!boot) return;
    Object.assign(boot, { asked: true, allowed: boot.allowed + 1, askedAt: now, deadline: before ?? now });
    if (this.run.history.work && before < now + HORIZON)
      this.run.after(before - now, () => this.#judgeDeadline(machine, boot));
  }

  /** The present boot of each node. */
  #boots = () => this.world.all('Node').map(({ metadata }) => this.#machines.get(metadata.uid).boots.at(-1));

  awaitsDeadline() {
    const now = this.run.clock.now();
    return !!this.run.history.work && this.#boots().some(({ deadline }) => deadline > now && deadline < now + HORIZON);
  }

  /** A deadline is excused only if held nodes, deleted ones and urgent faults have had every slot, or the request was refused. */
  #judgeDeadline(machine, boot) {
    const { name } = machine;
    if (this.#machineOf(name) !== machine || !this.world.rowOf(name)?.health?.requested || boot.until)
      return this.run.count('deadline met');
    const urgent = this.machines().flatMap((each) => (this.#wasUrgent(each.name, TURN) ? each.name : []));
    const others = new Set(
      [...this.#heldLately(TURN), ...urgent, ...this.#deletedInRepair()].filter((node) => node !== name),
    );
    if (others.size >= this.limit()) return this.run.count('deadline excused');
    this.run.count('deadline met');
    this.run.oracle.work.judgeDeadline(name);
  }

  /** A Node that is deleted during its reboot keeps its slot for five minutes, as its machine may register again. */
  #deletedInRepair = () =>
    this.world
      .lately(300_000 + TURN)
      .flatMap(({ objects }) => this.world.all('Node', objects))
      .filter(({ metadata }) => metadata.labels[REPAIR_STATE] === 'rebooting')
      .flatMap(({ metadata: { name, uid } }) => (this.world.find(`Node/${name}`)?.metadata.uid === uid ? [] : name));

  #heldLately = (span) =>
    new Set(
      this.world
        .lately(span)
        .flatMap(({ objects }) =>
          this.world
            .all('Node', objects)
            .flatMap(({ metadata }) => (metadata.labels[REPAIR_STATE] === 'held' ? metadata.name : [])),
        ),
    );

  /** The boots that a machine has been on in this span. */
  #bootsOf = (machine, span) => machine?.boots.filter(({ until }) => !(until < this.run.clock.now() - span)) ?? [];

  #wasUrgent(name, span) {
    const boots = this.#bootsOf(this.#machineOf(name), span);
    return boots.some(({ signals }) => [...signals.keys()].some((code) => code !== 'none' && !CAN_WAIT.includes(code)));
  }

  limit = () => share(this.policy.maxUnavailable, this.world.all('Node').length);
  isTakenByOthers = () => false;

  /** Drover knows of a request once the node's row has it. */
  wants(name, since) {
    const { asked, askedAt } = this.#machineOf(name)?.boots.at(-1) ?? {};
    const row = this.world.rowOf(name);
    return (
      asked && askedAt <= since && requestFor(row, 'fault')?.ticket <= since && row.operation?.source.kind !== 'rollout'
    );
  }

  /**
   * An urgent fault stops a gang, and a pod that holds all the node's GPUs. A person's deadline stops any pod, once only
   * the time for a drain is left, and for the turns of the nodes that share the slots.
   */
  cannotWait(name, pod) {
    if (this.#wasUrgent(name, GRACE) && (gangOf(pod) || gpusOf(pod) === GPUS_PER_NODE)) return true;
    if (!this.#machineOf(name)?.boots.at(-1).asked) return false;
    // A node that has been rebooted keeps its slot for its checks, and after a lost event Drover may count it for longer.
    const lag = (TIMEOUTS.validation + SOAK_SECONDS) * 1000 + (this.run.history.weather.lossless ? 0 : LONGEST_SILENCE);
    const queue = this.machines()
      .flatMap((machine) => this.#bootsOf(machine, lag))
      .filter(({ asked, signals }) => asked || signals.has('63'));
    const slots = Math.max(1, this.limit() - this.#heldLately(LONGEST_SILENCE).size);
    const first = Math.min(...queue.flatMap(({ deadline }) => deadline ?? []));
    return this.run.clock.now() >= first - TIMEOUTS.drain * 1000 - Math.floor((queue.length - 1) / slots) * TURN;
  }

  /** `drover release` waives the proof, and accepts the node as it is. A later fault is a new one. */
  released(name) {
    const machine = this.#machineOf(name);
    if (!machine) return;
    Object.assign(machine, { released: true, accepted: true });
    machine.boots.at(-1).allowed++;
  }

  /** The nodes that were in repair at that time and still are. */
  inRepairSince = (at) =>
    [...this.#startedAt].flatMap(([name, since]) => (since < at && this.#isLive(name) ? name : []));

  #isLive = (name) => isMarked(this.world.find(`Node/${name}`));

  /** Drover sees a signal only when it looks, so one that it saw twice, far enough apart, counts as having stood. */
  #hasFault(node) {
    const boot = this.#machines.get(node.metadata.uid).boots.find(({ id }) => id === bootOf(node));
    const end = boot.until ?? this.run.clock.now();
    const wait = (code) => this.policy.afterSeconds * 1000 + (code === 'none' ? PLUGIN_GRACE : 0);
    const isConfirmed = ([code, { from, until = end, onsets }]) =>
      until - from >= wait(code) - this.run.slack || (code !== 'none' && onsets >= FLAPS);
    return boot.asked || [...boot.signals].some(isConfirmed);
  }

  #isOn = (past) =>
    past.some(({ policy }) => policy.mode === 'enforce' && policy.repair) && past.some(({ pauses }) => !pauses?.all);

  /** The invariant that forbids a repair to harm this node now, if one does, and why. */
  #objection(name, past) {
    const states = past.flatMap(({ objects }) => objects.get(`Node/${name}`) ?? []);
    if (!this.#isOn(past)) return ['switch', 'repair was paused, observing or off'];
    if (!states.some((node) => this.#hasFault(node))) return ['cause', 'it had no confirmed fault on this boot'];
    if (!states.some((node) => node.spec.unschedulable && isMarked(node))) return ['cause', 'it was not cordoned'];
    if (states.every(isDisrupted)) return ['owner', 'Karpenter had begun on it'];
    return undefined;
  }

  has = (name, objects) => isMarked(objects.get(`Node/${name}`));

  /** Why the repair of this node may not remove a pod from it, if it may not. */
  objectionToRemoval(name, method, past) {
    const objection =
      method === 'evictPod' ? this.#objection(name, past) : ['overlap', 'a repair had it, and only evicts'];
    return objection && [objection[0], `but ${objection[1]}`];
  }

  /** Whether the repair of this node may evict its gangs' members from other nodes. */
  takesGangs(name, past) {
    const machine = this.#machineOf(name);
    if (this.#objection(name, past) || machine?.urgentSince < this.run.clock.now() - GRACE) return false;
    const boots = this.#bootsOf(machine, GRACE);
    return boots.some(({ asked, signals }) => asked || CAN_WAIT.some((code) => signals.has(code)));
  }

  /** Makes a call to EC2, and judges it unless it is refused. */
  async witnessCall(method, { id }, perform) {
    const machine = this.machines().find(({ instance }) => instance === id);
    const [{ name, uid }, past, boot] = [machine, this.world.lately(), machine.boots.at(-1)];
    const fail = (invariant, why) => this.run.fail(invariant, `${uid} got a call to ${method}, but ${why}`);
    await perform();
    this.run.count(method);
    const objection = this.#objection(name, past);
    if (objection) fail(...objection);
    if (method === 'terminate' && !this.policy.replace) fail('cause', 'the policy has no replace: true');

    const isEmpty = ({ objects }) => {
      const node = objects.get(`Node/${name}`);
      const mustGo = ({ metadata, spec, status }) =>
        spec.nodeName === name &&
        metadata.namespace === 'ml' &&
        status.phase === 'Running' &&
        (!metadata.deletionTimestamp || isUp(node));
      return node && !this.world.all('Pod', objects).some(mustGo);
    };
    if (!past.some(isEmpty)) fail('drain', 'a pod was still running on it');

    const records = this.world.entries().filter(({ type, detail }) => type === 'RemedyStarted' && detail.uid === uid);
    if (records.length < ++machine.calls) fail('record', 'the history did not say why');
    // A call that crosses a reboot was meant for the boot before.
    const meant = machine.boots.find((each) => each.id === records.at(-1)?.detail.bootID);
    const charged = meant?.until >= this.run.clock.now() - GRACE ? meant : boot;
    const isDown = past.some(({ objects }) => objects.has(`Node/${name}`) && !isUp(objects.get(`Node/${name}`)));
    const isLate = this.run.clock.now() - records.at(-2)?.at >= TIMEOUTS.reboot * 1000 - this.run.slack;
    // A machine that has not come back from its reboot may be replaced.
    if (method === 'terminate' && charged.lastCall === 'reboot' && isDown && isLate) charged.allowed++;
    charged.lastCall = method;
    if (--charged.allowed < 0) fail('twice', 'it had had one on this boot');
    charged.calledAt = this.run.clock.now();
    machine.sickBoot = charged.id;
    machine.doomed ||= method === 'terminate' && !machine.released;
  }

  /** The rows say when a repair began, and which faults Drover itself took for confirmed. */
  noteRow(row, before) {
    const { name } = row;
    const machine = this.#machines.get(row.uid);
    const repair = repairOf(row);
    const isUrgentNow = requestFor(row, 'fault')?.urgency.kind === 'now';
    if (machine) machine.urgentSince = isUrgentNow ? (machine.urgentSince ?? this.run.clock.now()) : undefined;
    if (!repair) return void this.#startedAt.delete(name);
    if (repair.blocker?.code === 'no-record')
      this.run.fail('stray', `${name} bore the marks of a repair that was over`);
    if (before?.uid !== row.uid || repairOf(before)?.startedAt !== repair.startedAt) {
      this.#startedAt.set(name, this.run.clock.now());
      Object.assign(machine, { released: false, sickBoot: undefined, doomed: false });
      const isShut = ({ policy, breaker }) => policy.eviction.breaker !== 'off' && breaker?.tripped;
      if (!machine.boots.some(({ asked }) => asked) && this.world.lately(LONGEST_STEP).every(isShut))
        this.run.fail('breaker', `the repair of ${name} began although the breaker had tripped`);
    }
    // A person can put their own request off again.
    const isUrgent = ({ owed, canWait, source }) => owed && !canWait && source !== 'person';
    if (repair.phase.kind !== 'releasing' && row.health.faults.some(isUrgent)) machine.sickBoot = row.health.bootID;
  }

  /** Judges a patch of Drover's. `past` reaches back to before it was sent. */
  judgePatch(before, after, past) {
    const { name } = after.metadata;
    if (isMarked(before) && !isMarked(after)) this.#judgeReturn(before);
    const upgrade = Object.values(after.metadata.labels).find((state) => UPGRADING.test(state));
    const isFrozen = past.some(
      ({ policy, pauses }) =>
        policy.mode !== 'enforce' || pauses?.all || Object.keys(pauses?.rollouts ?? {}).length > 0,
    );
    if (upgrade && isMarked(after) && !isFrozen)
      this.run.fail('overlap', `${name} is in a repair and in ${upgrade} at once`);
    const cordons = !before.spec.unschedulable && after.spec.unschedulable;
    if (!isMarked(after) || (isMarked(before) && !cordons)) return;
    if (cordons && past.every(({ policy, pauses }) => policy.mode !== 'enforce' || pauses?.all))
      this.run.fail('switch', `${name} was cordoned for a repair while Drover was paused or observing`);
    const { boots } = this.#machineOf(name);
    if (!boots.some(({ id }) => this.#hasFault({ ...after, status: { nodeInfo: { bootID: id } } })))
      this.run.fail('cause', `${name} was taken for a repair, but never had a confirmed fault`);
    const marked = this.world.all('Node').filter(isMarked);
    const most = share(this.policy.maxUnavailable, this.world.nodeCount());
    if (marked.length > most)
      this.run.fail('budget', `${marked.map(({ metadata }) => metadata.name)} are in repair; the budget is ${most}`);
  }

  /** The patch carries the node's resourceVersion, so `node` is just what Drover saw. */
  #judgeReturn(node) {
    const { name } = node.metadata;
    const { released, accepted, sickBoot, doomed, boots } = this.#machineOf(name);
    if (released || !sickBoot) return;
    this.run.count('returned');
    const isValid = (each) => isOf('validator', each) && each.spec.nodeName === name && isReady(each);
    const validated = () =>
      this.world.lately(LONGEST_STEP).some(({ objects }) => this.world.all('Pod', objects).some(isValid));
    const lacks = {
      'a new boot ID': bootOf(node) === sickBoot,
      'being Ready': !isUp(node),
      'all its GPUs': !accepted && offered(node) < 8,
      'its fault having cleared': !accepted && xidOf(node),
      'a ready validator': this.policy.validated && !validated(),
      'a soak': this.run.clock.now() - boots.at(-1).from < SOAK_SECONDS * 1000 - this.run.slack,
      'its termination having been called off': doomed,
    };
    for (const [proof, missing] of Object.entries(lacks))
      if (missing) this.run.fail('proof', `${name} was returned without ${proof}`);
  }
}
