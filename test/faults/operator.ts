import { applyPolicy, pause, resetBreaker, resume, retryNode } from '../../shared/controllers/controls.ts';
import { releaseNode } from '../../shared/controllers/repair/commands.ts';
import { InputError } from '../../shared/model/errors.ts';
import { seconds } from '../../shared/model/time.ts';
import { XID } from '../support/builders.ts';
import { rollout } from '../support/rollout-builders.ts';
import { policy } from '../support/world.ts';
import { NODE_NAMES, NODES, SOAK_SECONDS, TIMEOUTS, WINDOW } from './history.ts';

export const WHO = { by: 'test' };

/** A command may name a node that has not failed, or a rollout whose new name is still being stored. */
export const mayBeRefused = (command) =>
  command.catch((error) => {
    if (!(error instanceof InputError)) throw error;
  });

const repairBlock = ({ force, validated, ...fields }) => ({
  ...fields,
  drain: { force, timeoutSeconds: TIMEOUTS.drain },
  validatorSelector: validated ? 'app=validator' : undefined,
  rebootTimeoutSeconds: TIMEOUTS.reboot,
  replaceTimeoutSeconds: 60,
  validationTimeoutSeconds: TIMEOUTS.validation,
  soakSeconds: SOAK_SECONDS,
});

/** The changes of a history that are made with Drover's own commands. */
export class Operator {
  #switches = {
    enforce: true,
    noExecute: true,
    escalate: true,
    autoUpgrade: true,
    listed: true,
    repairs: true,
    name: 'gpu-driver',
  };

  constructor(run, history) {
    Object.assign(this, { run, history });
    /** Those of the nodes that this history has, or may get. */
    this.names = NODE_NAMES.slice(0, Math.max(NODES, history.nodes));
    this.#switches.breaker = history.breaker.on;
    if (history.upkeep) this.#switches.name = 'kernel';
  }

  async enforceAll() {
    for (const name of [undefined, 'gpu-driver', 'renamed', 'kernel']) await resume(this.run.operator, name, WHO);
    await this.applyPolicy({ enforce: true, autoUpgrade: true, listed: true, repairs: true });
  }

  applyPolicy(changed) {
    const { enforce, noExecute, escalate, breaker } = Object.assign(this.#switches, changed);
    const { on, ...limits } = this.history.breaker;
    const fields = {
      mode: enforce ? 'enforce' : 'observe',
      eviction: {
        noExecute,
        escalate: escalate ? [{ name: 'xid', key: XID, values: ['79'], afterSeconds: this.history.afterSeconds }] : [],
        breaker: breaker ? limits : 'off',
      },
      ...this.policyBlocks(this.#switches),
    };
    return applyPolicy(this.run.operator, policy(fields), WHO.by);
  }

  policyBlocks({ autoUpgrade, listed, repairs, name }) {
    const { drain, canary, second, validated, window, ...budget } = this.history.rollout ?? {};
    const upgradePolicy = {
      ...budget,
      autoUpgrade,
      podDeletion: { timeoutSeconds: 60 },
      drain: { enable: drain, force: true, timeoutSeconds: 60 },
    };
    const { maxNodes, noticeSeconds, steer } = this.history.gangs ?? {};
    const first = rollout({
      name,
      gangs: { maxNodes },
      noticeSeconds,
      steer,
      upgradePolicy,
      canary,
      restartTimeoutSeconds: 90,
      validationTimeoutSeconds: 30,
      validatorSelector: validated ? 'app=validator' : undefined,
      windows: window ? [{ from: WINDOW.from, to: WINDOW.to }] : [],
    });
    const nic = rollout({
      name: 'nic-driver',
      selector: 'app=nic',
      upgradePolicy: { ...upgradePolicy, autoUpgrade: true },
    });
    return {
      rollouts: [this.history.rollout && listed && first, second && nic].filter(Boolean),
      repair: repairs && this.history.repair ? repairBlock(this.history.repair) : undefined,
    };
  }

  /** Makes a change now, and its opposite after a while, unless the storm is over by then. */
  async during(count, begin, end) {
    await begin();
    this.run.later(seconds(count), end);
  }

  #flipFor = (name, count) =>
    this.during(
      count,
      () => this.applyPolicy({ [name]: false }),
      () => this.applyPolicy({ [name]: true }),
    );

  #pauseFor = (name, count) =>
    this.during(
      count,
      () => mayBeRefused(pause(this.run.operator, name, WHO)),
      () => resume(this.run.operator, name, WHO),
    );

  evictionPolicy = ({ flip }) => this.applyPolicy({ [flip]: !this.#switches[flip] });
  rolloutPolicy = (change) => this.#flipFor(change.flip, change.for);
  repairPolicy = (change) => this.#flipFor('repairs', change.for);
  observe = (change) => this.#flipFor('enforce', change.for);
  pause = (change) => this.#pauseFor(undefined, change.for);
  pauseRollout = (change) => this.#switches.listed && this.#pauseFor(this.#switches.name, change.for);
  rename = () => this.applyPolicy({ name: this.#switches.name === 'renamed' ? 'gpu-driver' : 'renamed' });
  acceptNodes = () => Promise.all(this.names.map((name) => mayBeRefused(releaseNode(this.run.operator, name, WHO))));
  resetBreaker = () => resetBreaker(this.run.operator, WHO);
  retry = ({ node }) => mayBeRefused(retryNode(this.run.operator, NODE_NAMES[node], WHO));
}
