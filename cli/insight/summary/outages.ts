// The times in which Drover had each node, and the GPUs that were idle in them.

import { groupBy } from '../../../shared/model/collections.ts';
import type { LossCause } from '../../../shared/model/lost-time.ts';
import type { Instant } from '../../../shared/model/time.ts';
import { clip, type Entry, getOrInsert, isInSpan, pushRecent, type ReadSpan, type Span, timeOf } from './entries.ts';
import { Durations, type Hours, inHours } from './hours.ts';
import type { Machines } from './machines.ts';
import { inOrder, isReboot, type Move } from './moves.ts';

interface Outage {
  cause: LossCause;
  rollout?: string;
  from: Instant;
  /** Absent while it lasts. */
  to?: Instant;
  gpus?: number;
  faultSince?: Instant;
  state?: { name: string; since: Instant; from?: string; assumeBusy: boolean };
  wasHeld?: boolean;
  /** The repair goes on in the next outage, and is counted there. */
  isContinued?: boolean;
  /** When it waited for its jobs, under a release that did not record which GPUs they used. */
  waited?: { from: Instant; to: Instant };
}

interface NodeOutages {
  gpus?: number;
  /** The latest, which later entries may still speak of. The last may be open. */
  recent: Outage[];
  /** The latest states of its repairs and upgrades, in order. In the gaps it was in service. */
  timeline: {
    from: Instant;
    to: Instant;
    cause: LossCause;
    state: string;
  }[];
  reboots: number;
  timeInRepair: number;
  /** What was spared before any entry showed whether the node was out. */
  spared: { during: Span; gpus: number }[];
}

const OUTAGES_PER_NODE = 20;
const SPELLS_PER_NODE = 200;
const WAITING_FOR_JOBS = ['waiting', 'wait-for-jobs-required'];

const isRollout = ({ cause }: { cause: LossCause }) => cause === 'rollout';

export class Outages {
  readonly byNode = new Map<string, NodeOutages>();
  /** `held` is how many of the repairs were held at some time. */
  readonly counts = { repairs: 0, reboots: 0, replacements: 0, held: 0 };
  /** Of each node that came back repaired. */
  readonly faultToReturn = new Durations();
  readonly #nodeTime = { fault: 0, rollout: 0, request: 0 };
  readonly #uncountedTime = { fault: 0, rollout: 0, request: 0 };
  readonly #open = new Map<string, Outage>();
  /** The nodes whose state is known. */
  readonly #seen = new Set<string>();
  #countedUntil = -Infinity;

  constructor(
    private readonly span: ReadSpan,
    private readonly hours: Hours,
    private readonly machines: Machines,
  ) {}

  #of(node: string): NodeOutages {
    return getOrInsert(this.byNode, node, {
      recent: [],
      timeline: [],
      reboots: 0,
      timeInRepair: 0,
      spared: [],
    });
  }

  latest(node: string): Outage | undefined {
    return this.byNode.get(node)?.recent.at(-1);
  }

  /** All the moves of one instant. Until then, as many nodes were out as before. */
  add(moves: Move[], at: Instant): void {
    const out = this.#open.size;
    if (out > 0)
      this.hours.during({ from: this.#countedUntil, to: at }, (hour) => {
        hour.mostNodesOut = Math.max(hour.mostNodesOut, out);
      });
    this.#countedUntil = Math.max(this.#countedUntil, at);
    for (const [node, own] of groupBy(moves, (move) => move.node))
      for (const move of inOrder(own, this.#open.get(node)?.state?.name)) this.#move(move, at);
  }

  /** The moves that the end of the span shows, for the nodes of which it has no entry. */
  addStandstills(moves: Move[]): void {
    const unseen = moves.filter(({ node }) => !this.#seen.has(node));
    this.add(unseen, this.span.until);
  }

  /** What any entry says of the outages, once the moves of its instant are added. */
  note(entry: Entry): void {
    const { type, at, node = '', accelerators, rollout, inProgress, gpus = 0, since, source, remedy } = entry;
    if (accelerators) this.#of(node).gpus = accelerators;
    if (type === 'RolloutChanged' && rollout && inProgress === 0) this.#endRollout(rollout, at);
    if (type === 'FaultConfirmed' && source !== 'person' && remedy !== 'none') this.#blameFault(node, at, since);
    if (type === 'GpusUsed') this.#used(node, { since: timeOf(since) ?? at, until: at }, gpus);
    if (type === 'GangStalled') this.#countStall(entry);
  }

  #move(move: Move, at: Instant): void {
    const { node, to, rollout, accelerators } = move;
    if (!this.#seen.has(node)) {
      this.#seen.add(node);
      this.#backfill(move, at);
    }
    const known = this.#open.get(node);
    const isSame = known && isRollout(known) === isRollout(move);
    if (!to) {
      if (!isSame || known.rollout !== rollout) return;
      this.#close(node, known, at);
      this.#countEnding(move, known, at);
      return;
    }
    // A node is in one operation at a time, so the start of one is the end of any other.
    if (known && !isSame) this.#close(node, known, at);
    const outage = isSame ? known : this.#begin(move, at);
    if (!isRollout(move) && isReboot(move, outage.state) && isInSpan(at, this.span)) this.#countReboot(move);
    outage.rollout = rollout;
    outage.gpus = accelerators || outage.gpus;
    this.#enter(move, outage, to, at);
  }

  /** A reboot that a person or the cloud asked for is a repair's, but says nothing against the machine. */
  #countReboot({ node, cause, planned }: Move): void {
    this.counts.reboots++;
    if (cause !== 'fault' || planned) return;
    this.#of(node).reboots++;
    this.machines.of(node).reboots++;
  }

  /** A node's first entry may show that it was out already: earlier entries have expired, or are before the span. */
  #backfill(move: Move, at: Instant): void {
    const from = timeOf(move.startedAt) ?? this.span.unreadBefore;
    if (!move.from || from === -Infinity || from >= at) return;
    this.#enter({ ...move, from: undefined }, this.#begin(move, from), move.from, from);
    this.hours.during({ from, to: at }, (hour) => hour.mostNodesOut++);
    for (const { during, gpus } of this.#of(move.node).spared.splice(0)) this.#spare(move.node, during, gpus);
  }

  #begin({ node, cause, rollout, accelerators, faultSince }: Move, from: Instant): Outage {
    const outage = { cause, rollout, from, gpus: accelerators || undefined, faultSince: timeOf(faultSince) };
    const ofNode = this.#of(node);
    const oldest = pushRecent(ofNode.recent, outage, OUTAGES_PER_NODE);
    if (oldest) this.#settle(oldest, ofNode);
    this.#open.set(node, outage);
    return outage;
  }

  #enter({ node, from, acceleratorsInUse }: Move, outage: Outage, name: string, since: Instant): void {
    this.#leaveState(node, outage, since);
    const assumeBusy = acceleratorsInUse === undefined && WAITING_FOR_JOBS.includes(name);
    outage.state = { name, since, from, assumeBusy };
  }

  #leaveState(node: string, outage: Outage, to: Instant): void {
    const { state, cause } = outage;
    const part = state && clip({ from: state.since, to }, this.span);
    if (!part) return;
    pushRecent(this.#of(node).timeline, { from: part.from, to: part.to, cause, state: state.name }, SPELLS_PER_NODE);
    if (state.name === 'held') outage.wasHeld = true;
    if (state.assumeBusy) outage.waited = { from: outage.waited?.from ?? part.from, to: part.to };
  }

  #close(node: string, outage: Outage, at: Instant): void {
    this.#leaveState(node, outage, at);
    outage.to = at;
    this.#open.delete(node);
  }

  #countEnding({ outcome }: Move, { cause, faultSince }: Outage, at: Instant): void {
    if (!isInSpan(at, this.span)) return;
    if (outcome === 'replaced') this.counts.replacements++;
    if (outcome === 'repaired' && cause === 'fault' && faultSince) this.faultToReturn.add(at - faultSince);
  }

  /** A fault that is confirmed during a requested repair is to blame for the rest of it. */
  #blameFault(node: string, at: Instant, faultSince?: string): void {
    const requested = this.#open.get(node);
    if (requested?.cause !== 'request') return;
    const { state, gpus: accelerators } = requested;
    this.#close(node, requested, at);
    requested.isContinued = true;
    const rest = this.#begin({ node, cause: 'fault', accelerators, faultSince }, at);
    rest.state = state && { ...state, since: at };
  }

  /** Earlier releases said nothing of a node that went in mid-upgrade. */
  #endRollout(rollout: string, at: Instant): void {
    for (const [node, outage] of this.#open) if (outage.rollout === rollout) this.#close(node, outage, at);
  }

  /** The GPUs that the gang's evicted pods left idle are counted with their nodes, and so not again. */
  #countStall({ at, cause = 'fault', gpus = 0, since, until: end, vacated = [] }: Entry): void {
    const until = timeOf(end) ?? at;
    this.hours.lose(cause, { from: timeOf(since) ?? until, to: until }, gpus);
    for (const each of vacated) this.#spare(each.node, { since: timeOf(each.since) ?? until, until }, each.gpus);
  }

  /** These of the node's GPUs were not idle on it: pods used them, or their gang is counted for them. */
  #spare(node: string, during: Span, gpus: number): void {
    const ofNode = this.#of(node);
    if (!this.#seen.has(node)) pushRecent(ofNode.spared, { during, gpus }, SPELLS_PER_NODE);
    for (const outage of ofNode.recent) {
      const part = clip(outage, during);
      const all = outage.gpus ?? ofNode.gpus ?? 0;
      if (part) this.hours.lose(outage.cause, part, -Math.min(gpus, all));
    }
  }

  /** Pods have used these GPUs. From here on that is on record, and need not be assumed. */
  #used(node: string, during: Span, gpus: number): void {
    const outage = this.latest(node);
    if (outage?.state?.assumeBusy) {
      outage.waited = { from: outage.state.since, to: during.since };
      outage.state.assumeBusy = false;
    } else if (outage?.waited) outage.waited.to = Math.min(outage.waited.to, during.since);
    this.#spare(node, during, gpus);
  }

  #settle(outage: Outage, ofNode: NodeOutages): void {
    const { cause, waited, gpus = ofNode.gpus } = outage;
    const part = clip(outage, this.span);
    if (!part) return;
    const time = part.to - part.from;
    this.#nodeTime[cause] += time;
    if (gpus) this.hours.lose(cause, part, gpus);
    else this.#uncountedTime[cause] += time;
    if (gpus && waited) this.hours.lose(cause, waited, -gpus);
    if (cause === 'fault') ofNode.timeInRepair += time;
    if (cause === 'rollout' || outage.isContinued) return;
    this.counts.repairs++;
    if (outage.wasHeld) this.counts.held++;
  }

  finish(): void {
    for (const [node, outage] of this.#open) this.#leaveState(node, outage, this.span.until);
    for (const ofNode of this.byNode.values()) for (const outage of ofNode.recent) this.#settle(outage, ofNode);
  }

  lossTo(cause: LossCause) {
    return {
      /** How long Drover had the nodes, idle or not. */
      nodeHours: inHours(this.#nodeTime[cause]),
      /** Those idle on a node that Drover had, and all of a gang's while it was short of a pod. Each counts once. */
      gpuHours: this.hours.gpuHours(cause),
      /** The part of `nodeHours` that `gpuHours` lacks, as the history does not say how many GPUs the nodes had. */
      uncountedNodeHours: inHours(this.#uncountedTime[cause]),
    };
  }
}
