// The times in which Drover had each node, and the GPUs that were idle in them.

import { groupBy } from '../../../shared/model/collections.ts';
import type { LossCause } from '../../../shared/model/lost-time.ts';
import type { Instant } from '../../../shared/model/time.ts';
import { clip, isInSpan, pushRecent, type Span, timeOf } from './entries.ts';
import type { Hours } from './hours.ts';
import type { Machines } from './machines.ts';
import { inOrder, type Move } from './moves.ts';
import { Durations } from './spread.ts';

export interface Spell {
  from: Instant;
  to: Instant;
  cause: LossCause;
  state: string;
}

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
  timeline: Spell[];
  reboots: number;
  timeInRepair: number;
  /** What was spared before any entry showed whether the node was out. */
  spared: { during: Span; gpus: number }[];
}

const OUTAGES_PER_NODE = 20;
const SPELLS_PER_NODE = 200;
const WAITING_FOR_JOBS = ['waiting', 'wait-for-jobs-required'];

const isRollout = ({ cause }: { cause: LossCause }) => cause === 'rollout';

/** An earlier release's entry does not say, but only a reboot leads to validation, unless the node is going back to it. */
function isReboot({ from, to, detail }: Move, { state }: Outage): boolean {
  // A node that is only tested goes to validation from its drain.
  if (from === 'draining' && detail.acceleratorsInUse !== undefined) return !!detail.newBoot;
  const isGoingBack = from === 'releasing' || (from === 'held' && state?.from === 'validating');
  return detail.newBoot ?? (to === 'validating' && !isGoingBack);
}

export class Outages {
  readonly byNode = new Map<string, NodeOutages>();
  readonly counts = { repairs: 0, reboots: 0, replacements: 0, held: 0 };
  readonly nodeTime = { fault: 0, rollout: 0, request: 0 };
  /** The part of `nodeTime` for which no entry says how many GPUs the node had. */
  readonly uncountedTime = { fault: 0, rollout: 0, request: 0 };
  readonly faultToReturn = new Durations();
  readonly #open = new Map<string, Outage>();
  /** The nodes whose state is known. */
  readonly #seen = new Set<string>();
  #countedUntil = -Infinity;

  /** The entries before `unreadBefore` are not read. */
  constructor(
    private readonly span: Span,
    private readonly hours: Hours,
    private readonly machines: Machines,
    private readonly unreadBefore: Instant,
  ) {}

  #of(node: string): NodeOutages {
    const known = this.byNode.get(node) ?? { recent: [], timeline: [], reboots: 0, timeInRepair: 0, spared: [] };
    this.byNode.set(node, known);
    return known;
  }

  latest(node: string): Pick<Outage, 'cause' | 'faultSince'> | undefined {
    return this.byNode.get(node)?.recent.at(-1);
  }

  hasMoved(node: string): boolean {
    return this.#seen.has(node);
  }

  noteGpus(node: string, gpus: number): void {
    this.#of(node).gpus = gpus;
  }

  /** Time has come to this instant, with as many nodes out as before. */
  advance(to: Instant): void {
    const out = this.#open.size;
    if (out > 0)
      this.hours.during({ from: this.#countedUntil, to }, (hour) => {
        hour.mostNodesOut = Math.max(hour.mostNodesOut, out);
      });
    this.#countedUntil = Math.max(this.#countedUntil, to);
  }

  /** All the moves of one instant. */
  add(moves: Move[], at: Instant): void {
    for (const [node, own] of groupBy(moves, (move) => move.node))
      for (const move of inOrder(own, this.#open.get(node)?.state?.name)) this.#move(move, at);
  }

  #move(move: Move, at: Instant): void {
    const { node, to, detail } = move;
    if (!this.#seen.has(node)) {
      this.#seen.add(node);
      this.#backfill(move, at);
    }
    const known = this.#open.get(node);
    const isSame = known && isRollout(known) === isRollout(move);
    if (!to) {
      if (!isSame || known.rollout !== detail.rollout) return;
      this.#close(node, known, at);
      this.#countEnding(move, known, at);
      return;
    }
    // A node is in one operation at a time, so the start of one is the end of any other.
    if (known && !isSame) this.#close(node, known, at);
    const outage = isSame ? known : this.#begin(move, at);
    if (!isRollout(move) && isReboot(move, outage) && isInSpan(at, this.span)) this.#countReboot(move);
    outage.rollout = detail.rollout;
    outage.gpus = detail.accelerators || outage.gpus;
    this.#enter(move, outage, to, at);
  }

  /** A reboot that a person or the cloud asked for is a repair's, but says nothing against the machine. */
  #countReboot({ node, cause, detail }: Move): void {
    this.counts.reboots++;
    if (cause !== 'fault' || detail.planned) return;
    this.#of(node).reboots++;
    this.machines.of(node).reboots++;
  }

  /** A node's first entry may show that it was out already: earlier entries have expired, or are before the span. */
  #backfill(move: Move, at: Instant): void {
    const from = timeOf(move.detail.startedAt) ?? this.unreadBefore;
    if (!move.from || from === -Infinity || from >= at) return;
    this.#enter({ ...move, from: undefined }, this.#begin(move, from), move.from, from);
    this.hours.during({ from, to: at }, (hour) => hour.mostNodesOut++);
    for (const { during, gpus } of this.#of(move.node).spared.splice(0)) this.spare(move.node, during, gpus);
  }

  #begin({ node, cause, detail }: Move, from: Instant): Outage {
    const { rollout, accelerators, faultSince } = detail;
    const outage = { cause, rollout, from, gpus: accelerators || undefined, faultSince: timeOf(faultSince) };
    const ofNode = this.#of(node);
    const oldest = pushRecent(ofNode.recent, outage, OUTAGES_PER_NODE);
    if (oldest) this.#settle(oldest, ofNode);
    this.#open.set(node, outage);
    return outage;
  }

  #enter({ node, from, detail }: Move, outage: Outage, name: string, since: Instant): void {
    this.#leaveState(node, outage, since);
    const assumeBusy = detail.acceleratorsInUse === undefined && WAITING_FOR_JOBS.includes(name);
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

  #countEnding({ detail: { outcome } }: Move, { cause, faultSince }: Outage, at: Instant): void {
    if (!isInSpan(at, this.span)) return;
    if (outcome === 'replaced') this.counts.replacements++;
    if (outcome === 'repaired' && cause === 'fault' && faultSince) this.faultToReturn.add(at - faultSince);
  }

  /** A fault that is confirmed during a requested repair is to blame for the rest of it. */
  blameFault(node: string, at: Instant, faultSince?: string): void {
    const requested = this.#open.get(node);
    if (requested?.cause !== 'request') return;
    const { state, gpus: accelerators } = requested;
    this.#close(node, requested, at);
    requested.isContinued = true;
    const rest = this.#begin({ node, cause: 'fault', detail: { accelerators, faultSince } }, at);
    rest.state = state && { ...state, since: at };
  }

  /** Earlier releases said nothing of a node that went in mid-upgrade. */
  endRollout(rollout: string, at: Instant): void {
    for (const [node, outage] of this.#open) if (outage.rollout === rollout) this.#close(node, outage, at);
  }

  /** These of the node's GPUs were not idle on it: pods used them, or their gang is counted for them. */
  spare(node: string, during: Span, gpus: number): void {
    const ofNode = this.#of(node);
    if (!this.#seen.has(node)) pushRecent(ofNode.spared, { during, gpus }, SPELLS_PER_NODE);
    for (const outage of ofNode.recent) {
      const part = clip(outage, during);
      const all = outage.gpus ?? ofNode.gpus ?? 0;
      if (part) this.hours.lose(outage.cause, part, -Math.min(gpus, all));
    }
  }

  /** Pods have used these GPUs. From here on that is on record, and need not be assumed. */
  used(node: string, during: Span, gpus: number): void {
    const outage = this.byNode.get(node)?.recent.at(-1);
    if (outage?.state?.assumeBusy) {
      outage.waited = { from: outage.state.since, to: during.since };
      outage.state.assumeBusy = false;
    } else if (outage?.waited) outage.waited.to = Math.min(outage.waited.to, during.since);
    this.spare(node, during, gpus);
  }

  #settle(outage: Outage, ofNode: NodeOutages): void {
    const { cause, waited, gpus = ofNode.gpus } = outage;
    const part = clip(outage, this.span);
    if (!part) return;
    const time = part.to - part.from;
    this.nodeTime[cause] += time;
    if (gpus) this.hours.lose(cause, part, gpus);
    else this.uncountedTime[cause] += time;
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
}
