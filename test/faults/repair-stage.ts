// The machines under the nodes, their monitors, and the people and controllers who also see to them.
import { releaseNode, requestRepair } from '../../shared/controllers/repair/commands.ts';
import { MachineRefusal } from '../../shared/model/ports.ts';
import { seconds } from '../../shared/model/time.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { eksHealthy, eksXid, gpus, instanceId, READY } from '../support/repair-builders.ts';
import { NODE_NAMES } from './history.ts';
import { mayBeRefused, WHO } from './operator.ts';
import { isHeld, repairOf, requestFor } from './rows.ts';
import { Stage } from './stage.ts';

/** What comes of a call to EC2 during the storm. Afterwards all goes well. */
const FATES = 'well well well well slow slow never short stale relapse throttled refused'.split(' ');

/** How long a repair that goes well keeps its slot. */
const TURN_SECONDS = 50;
/** How much longer the second run of `reconcile` after the storm can keep a node waiting. */
const LOST_EVENT_SECONDS = 60;

/** A `Stage` whose nodes are EC2 instances with 8 GPUs and EKS's monitoring agent. */
export class RepairStage extends Stage {
  #boots = 0;

  machines = {
    reboot: (instance) => this.#answer(instance, (node, fate) => this.reboot({ node, fate })),
    terminate: (instance) =>
      this.#answer(instance, (node, fate) =>
        this.afterOn(node, fate === 'slow' ? 80 : 15, () => this.replaceMachine(node)),
      ),
  };

  nodeFor(node, uid) {
    const made = super.nodeFor(node, uid);
    const status = { ...gpus(8), nodeInfo: { bootID: `boot-${++this.#boots}` }, conditions: [READY, eksHealthy] };
    return { ...made, spec: { providerID: `aws:///us-east-1a/${instanceId(uid)}` }, status };
  }

  async #answer({ id }, act) {
    const node = this.names.findIndex((_, each) => this.findNode(each)?.spec.providerID.endsWith(`/${id}`));
    const fate = this.run.weather ? this.run.dice.pick(...FATES) : 'well';
    this.run.trace(() => `MACHINE ${NODE_NAMES[node]} ${fate}`);
    if (node < 0) throw new MachineRefusal('there is no such instance');
    if (fate === 'throttled' || fate === 'refused') throw new MachineRefusal(fate, fate === 'throttled');
    if (fate !== 'never') act(node, fate);
  }

  #offer = (node, counts) => this.editNode(node, ({ status }) => ({ status: { ...status, ...counts } }));

  /** `stale` leaves the monitors' signals as they were. */
  reboot({ node, fate, down = fate === 'slow' ? 80 : 10 }) {
    const bootID = `boot-${++this.#boots}`;
    const comeUp = () => {
      const conditions = (old) => [READY, fate === 'stale' ? old[1] : eksHealthy];
      this.editNode(node, ({ status }) => ({
        status: { ...gpus(0), nodeInfo: { bootID }, conditions: conditions(status.conditions) },
      }));
      this.generation({ node, keepTaints: fate === 'stale' });
      this.afterOn(node, 3, () => this.#offer(node, fate === 'short' ? gpus(7, 7) : gpus(8)));
      if (fate === 'relapse') this.afterOn(node, 8, () => this.setCondition(node, eksXid(119)));
    };
    if (down === 0) return comeUp();
    // EC2 only queues a reboot, so a slow one leaves the node up for a long time.
    this.afterOn(node, down - 8, () => this.setReady(node, false));
    this.afterOn(node, down, comeUp);
  }

  /** The signal goes when its monitor restarts, whether or not the GPU is well. */
  signal = ({ node, xid, for: count }) =>
    this.during(
      count,
      () => this.setCondition(node, eksXid(xid)),
      () => this.setCondition(node, eksHealthy),
    );

  signalAll(change) {
    for (const node of this.names.keys()) void this.signal({ ...change, node });
  }

  flap({ node, xid }) {
    for (const at of [0, 6, 12, 18]) this.run.later(seconds(at), () => this.signal({ node, xid, for: 3 }));
  }

  shortfall = ({ node, offered, for: count }) =>
    this.during(
      count,
      () => this.#offer(node, gpus(offered)),
      () => this.#offer(node, gpus(8)),
    );

  askRepair({ node, remedy, within }) {
    const before = within && this.run.clock.now() + seconds(within);
    this.run.oracle.repairs.asked(NODE_NAMES[node], before);
    return mayBeRefused(requestRepair(this.run.operator, NODE_NAMES[node], { remedy, before }, WHO));
  }

  /** Asks for the reboot of several nodes by one deadline, which leaves time for them all to take turns after the storm. */
  async maintain({ nodes, spare }) {
    const { calmAt, clock, oracle } = this.run;
    const turns = Math.ceil(new Set(nodes).size / oracle.repairs.limit());
    const recovery = this.history.weather.drop ? LOST_EVENT_SECONDS : 0;
    const within = (calmAt - clock.now()) / 1000 + recovery + (turns + 1) * TURN_SECONDS + spare;
    for (const node of new Set(nodes)) await this.askRepair({ node, remedy: 'reboot', within });
  }

  releaseRepair({ node }) {
    this.run.oracle.repairs.released(NODE_NAMES[node]);
    return mayBeRefused(releaseNode(this.run.operator, NODE_NAMES[node], WHO));
  }

  /** Ends the jobs that a repair waits for, and does by hand what a held node or a stale signal needs. Returns whether there was any. */
  async seeToRepairs(mayEndJobs) {
    let found = false;
    for (const [node, name] of this.names.entries()) {
      const { data: row } = await nodeRows.read(this.run.table, name);
      const { uid, health } = row ?? {};
      const repair = repairOf(row);
      const request = requestFor(row, 'fault');
      if (!uid || uid !== this.findNode(node)?.metadata.uid) continue;
      const waits = mayEndJobs && (repair ? repair.phase.kind === 'waiting' : !!request?.blocker);
      const stuck = request ? isHeld(repair) : health?.faults.some(({ carried, withdrawn }) => carried || withdrawn);
      if (!waits && !stuck) continue;
      found = true;
      this.endJobsOn(name);
      if (stuck && repair?.machine.attempt?.remedy === 'replace') this.replaceMachine(node);
      else if (stuck) this.reboot({ node, fate: 'well' });
    }
    return found;
  }
}
