import { startActors } from '../../cli/local/simulation/actors.ts';
import { VirtualClock } from '../../cli/local/simulation/virtual-clock.ts';
import { memoryTable } from '../../cli/local/table/memory.ts';
import { minutes, seconds } from '../../shared/model/time.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { T0 } from '../support/builders.ts';
import { TestCluster } from '../support/cluster/test-cluster.ts';
import { Calls } from './calls.ts';
import { CALM_AT, diceFrom, NODE_NAMES } from './history.ts';
import { staleHolds } from './holds.ts';
import { JobController } from './job-controller.ts';
import { NodeStage } from './node-stage.ts';
import { Oracle } from './oracle.ts';
import { Platform } from './platform.ts';
import { RepairStage } from './repair-stage.ts';
import { isHeld, isStalled, upgradeOf } from './rows.ts';
import { disagreement, unsettled } from './settled.ts';
import { Stage } from './stage.ts';

const BEHAVIOUR = {
  podStop: seconds(3),
  podStart: seconds(10),
  agentStart: seconds(8),
  brokenImages: ['driver:broken'],
};

/** The watch that would show a change. */
const WATCH_OF = { dropRule: 'DeviceTaintRule', reboot: 'Node' };

/** Long enough for `reconcile` to visit every shard twice, and for the hourly listing. */
const PATIENCE = minutes(75);

/** One history, played through the deployed handlers: a storm of changes and faults, and then a calm. */
export class Run {
  table = memoryTable();
  platform = new Platform(this);
  calmAt = CALM_AT;
  /** The first invariant that was broken. */
  violation;
  /** How often each thing of note happened, to show that the histories reach it. */
  counts = {};
  /** Until when a node's step was last held up or failed, or the history last made a change. */
  troubledAt = 0;
  #ambushes = [];

  constructor(history, { tamper, print } = {}) {
    Object.assign(this, { history, print, dice: diceFrom(history.dice), weather: history.weather });
    /** How far two clocks can be apart. */
    this.slack = 2 * (history.skew ?? 0);
    this.clock = new VirtualClock(CALM_AT - seconds(history.stormSeconds));
    this.cluster = new TestCluster(this.clock);
    this.calls = new Calls(this, tamper);
    this.oracle = new Oracle(this, history);
    const put = (...args) => this.oracle.witness({ port: 'table', method: 'put', args }, () => this.table.put(...args));
    this.operator = { clock: this.clock, table: { ...this.table, put }, bus: this.platform.bus, log: { info() {} } };
    this.stage = new (history.upkeep ? NodeStage : history.repair ? RepairStage : Stage)(this, history);
    this.jobs = history.work && new JobController(this, history.work);
    /** A change is a method of one of these. */
    this.actors = [this.stage, this.jobs].filter(Boolean);
  }

  trace(line) {
    this.print?.(`${((this.clock.now() - T0) / 1000).toFixed(3)} ${line()}`);
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  fail(invariant, message) {
    this.violation ??= { invariant, message: `at ${(this.clock.now() - T0) / 1000} s, ${message}` };
  }

  trouble(ms = 0) {
    this.troubledAt = Math.max(this.troubledAt, this.clock.now() + ms);
  }

  /** Does nothing if the storm is over by then. */
  later(ms, act) {
    if (this.clock.now() + ms < this.calmAt) this.after(ms, act);
  }

  after(ms, act) {
    this.clock
      .sleep(ms)
      .then(act)
      .catch((error) => this.fail('harness', error.stack));
  }

  #play(change) {
    this.trace(() => `CHANGE ${JSON.stringify({ ...change, node: NODE_NAMES[change.node] })}`);
    if (change.unseen) this.calls.stall(WATCH_OF[change.type] ?? 'ResourceSlice');
    this.trouble();
    return this.actors.find((actor) => change.type in actor)[change.type](change);
  }

  /** Springs an ambush that waits for this moment, if there is one. Gives how long the caller is held up. */
  async spring({ moment, pod, node }) {
    const index = this.#ambushes.findIndex((each) => each.moment === moment);
    if (index < 0 || !this.weather) return 0;
    const [{ change, hold }] = this.#ambushes.splice(index, 1);
    const host = NODE_NAMES.indexOf(node ?? this.cluster.find('Pod', { namespace: 'ml', name: pod })?.spec.nodeName);
    const job = /^job-(\d+)$/.exec(pod)?.[1];
    const replaces = job && change.type === 'start';
    await this.#play({ ...change, ...(replaces ? { job } : host >= 0 && { node: host }) });
    return hold;
  }

  async play() {
    const { history, clock, stage } = this;
    for (const actor of this.actors) await actor.setUp();
    startActors(this.cluster, clock, BEHAVIOUR);
    // Where nothing is lost, evictions must not need `reconcile`, which would hide a race between the handlers.
    const needsReconcile =
      !history.weather.lossless || history.rollout || history.repair || history.restore || history.upkeep;
    // `alerts` is deployed only when it is asked for.
    this.platform.start([!needsReconcile && 'reconcile', !history.upkeep?.alerts && 'alerts']);
    if (history.rollout) this.later(seconds(5), () => this.#play({ type: 'driver', version: '2' }));
    if (history.rollout?.second) this.later(seconds(5), () => this.#play({ type: 'nic', version: '2' }));
    for (const { at, change } of [...(history.planned ?? []), ...history.changes])
      this.later(at * history.stormSeconds, () => this.#play(change));
    for (const { at, node } of history.consolidations ?? [])
      this.later(at * history.stormSeconds, () => this.#play({ type: 'disrupt', node }));
    if (history.restore)
      this.later(history.restore.at * history.stormSeconds, () => this.#play({ type: 'restore', ...history.restore }));
    for (const { at, ambush } of history.ambushes)
      this.later(at * history.stormSeconds, () => this.#ambushes.push(ambush));
    for (let left = history.rollout && !history.work ? 4 : 0; left > 0; left--) {
      await clock.advanceTo(this.calmAt - seconds((left * history.stormSeconds) / 5));
      const problem = await disagreement(this, history);
      if (problem) this.fail('plan', problem);
    }
    await clock.advanceTo(this.calmAt);

    this.weather = undefined;
    for (const { metadata } of this.cluster.all('PodDisruptionBudget'))
      this.cluster.remove('PodDisruptionBudget', metadata);
    if (history.mended) await stage.mend();
    // Each look comes just before a run of `reconcile`, when the queues should be empty.
    for (let stale = []; !this.violation; ) {
      await clock.advance(minutes(2));
      const before = stale;
      stale = history.upkeep ? [] : staleHolds(this, this.oracle.rows(), await loadControls(this.table));
      // A restore that leaves the resourceVersions as they were may show only in the hourly listing.
      const mayLag = history.restore && !history.restore.bump;
      for (const hold of stale) if (before.includes(hold) && !mayLag) this.fail('held', hold);
      // Nobody helps a node that should go on by itself.
      if (stale.length > 0 && clock.now() - this.calmAt <= PATIENCE) continue;
      const problem = await unsettled(this, history);
      this.trace(() => `UNSETTLED ${problem}`);
      const cleared = history.mended && (await (history.upkeep ? stage.seeToNodes() : this.#clearObstacles()));
      if (!problem && !cleared) break;
      if (clock.now() - this.calmAt > PATIENCE) this.fail('end', problem ?? 'obstacles keep coming back');
    }
    return this;
  }

  /**
   * Takes away the cause of a tripped breaker, a failed, stalled or held node, or a sick canary, and never asks for a
   * retry. Returns whether there was one.
   */
  async #clearObstacles() {
    const { stage, oracle } = this;
    const { tripped } = (await loadControls(this.table)).breaker;
    if (tripped) await stage.resetBreaker();
    // A job that ended now would meet a deadline for Drover.
    const mayEndJobs = !oracle.repairs?.awaitsDeadline();
    const rows = oracle.rows();
    const failed = rows.filter((row) => isHeld(upgradeOf(row)));
    const stalled = rows.filter((row) => isStalled(upgradeOf(row)));
    const busy = stalled.length > 0 ? stage.names : failed.map(({ name }) => name);
    for (const name of mayEndJobs ? busy : []) stage.endJobsOn(name);
    const lifted = [...oracle.foreignCordons].filter((name) => !rows.some((row) => row.name === name && row.operation));
    for (const name of lifted) stage.uncordon({ node: NODE_NAMES.indexOf(name) });
    for (const { name, operation } of failed)
      if (operation.phase.blocker.code === 'uncordoned') stage.cordon({ node: NODE_NAMES.indexOf(name) });
    const repairs = await stage.seeToRepairs?.(mayEndJobs);
    const sick = this.table.dump().some(({ pk, data }) => pk === 'rollout' && /has a fault/.test(data.status?.limit));
    if (sick && !this.history.repair) await this.stage.acceptNodes();
    return !!tripped || !mayEndJobs || busy.length > 0 || lifted.length > 0 || !!repairs || sick;
  }
}
