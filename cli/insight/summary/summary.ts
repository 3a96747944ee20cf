// What a fleet's trouble has cost, summed from the history one entry at a time.

import { workloadKey } from '../../../shared/engine/workloads/names.ts';
import { compareText, unique } from '../../../shared/model/collections.ts';
import type { LossCause } from '../../../shared/model/lost-time.ts';
import type { Instance } from '../../../shared/model/node-row.ts';
import type { Instant } from '../../../shared/model/time.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';
import { detailOf, isInSpan, type Span, timeOf } from './entries.ts';
import { Faults, type NodeFaults } from './faults.ts';
import { Hours, inHours, type Period } from './hours.ts';
import { Evictions, type Interruptions } from './interruptions.ts';
import { type Machine, Machines } from './machines.ts';
import { type Move, moveOf } from './moves.ts';
import { Outages, type Spell } from './outages.ts';
import { Durations, type Spread } from './spread.ts';
import { Waits } from './waits.ts';

export interface Loss {
  /** How long Drover had the nodes, idle or not. */
  nodeHours: number;
  /** Those idle on a node that Drover had, and all of a gang's while it was short of a pod. Each counts once. */
  gpuHours: number;
  /** The part of `nodeHours` that `gpuHours` lacks, as the history does not say how many GPUs the nodes had. */
  uncountedNodeHours: number;
}

/** The machine is the last that had the node's name. */
export interface SickNode extends NodeFaults, Instance {
  node: string;
  gpuUUIDs?: string[];
  /** For faults. */
  reboots: number;
  hoursOut: number;
  /** The latest states of its repairs and upgrades, in order. In the gaps it was in service. */
  timeline: Spell[];
}

export interface Summary extends Span {
  /** The oldest entry that is kept. */
  firstEntry?: Instant;
  faults: { code: string; count: number; nodes: number }[];
  /** Every node that had a fault or was repaired for one, the worst first. */
  sickNodes: SickNode[];
  /** Every machine that has failed, the worst first. */
  machinesToSendBack: Machine[];
  /** Of each evicted pod. */
  faultToEviction?: Spread;
  /** Of each node that came back repaired. */
  faultToReturn?: Spread;
  lost: Record<'faults' | 'rollouts' | 'requests', Loss>;
  workloads: (Interruptions & { workload: string })[];
  namespaces: (Interruptions & { namespace: string })[];
  repairs: number;
  reboots: number;
  replacements: number;
  /** How many of the repairs were held at some time. */
  held: number;
  /** Sick nodes that the budget or the breaker kept in service, which `lost` leaves out. */
  waitedForSlot: { repairs: number; nodeHours: number };
  breakerTrips: number;
  mostNodesOut: number;
  periodSeconds: number;
  overTime: Period[];
}

/** What is under way at the end of the span, and so may have no entry in it. */
export interface UnderWay {
  /** For each node that an operation has, a move from its present state to the same. */
  nodes: Move[];
  /** The nodes whose repair is refused a slot. */
  waits: { node: string; since: Instant }[];
  /** The entries that the open spells would have, if they ended now. */
  entries: HistoryEntry[];
}

export class Summing {
  readonly #hours: Hours;
  readonly #machines: Machines;
  readonly #faults: Faults;
  readonly #outages: Outages;
  readonly #waits: Waits;
  readonly #evictions = new Evictions();
  readonly #faultToEviction = new Durations();
  #breakerTrips = 0;
  /** The entries of the latest instant. */
  #instant: HistoryEntry[] = [];

  /** The entries before `unreadBefore` are not added, so what they began is told from later ones. */
  constructor(
    private readonly span: Span,
    private readonly unreadBefore = -Infinity,
  ) {
    this.#hours = new Hours(span);
    this.#machines = new Machines(span);
    this.#faults = new Faults(span, this.#hours, this.#machines);
    this.#outages = new Outages(span, this.#hours, this.#machines, unreadBefore);
    this.#waits = new Waits(span, unreadBefore);
  }

  /** Oldest first. */
  add(entry: HistoryEntry): void {
    if (entry.at !== this.#instant[0]?.at) this.#countInstant();
    this.#instant.push(entry);
  }

  /** The nodes' states come first, as the other entries speak of them. */
  #countInstant(): void {
    const entries = this.#instant.splice(0);
    const at = entries[0]?.at;
    if (at === undefined) return;
    for (const entry of entries) this.#machines.add(entry);
    this.#outages.advance(at);
    this.#outages.add(
      entries.flatMap((entry) => moveOf(entry) ?? []),
      at,
    );
    for (const entry of entries) this.#count(entry);
  }

  #count(entry: HistoryEntry): void {
    const { type, at } = entry;
    const { node = '', accelerators, rollout, inProgress, gpus = 0, since, source, remedy } = detailOf(entry);
    this.#faults.add(entry);
    this.#waits.add(entry);
    if (accelerators) this.#outages.noteGpus(node, accelerators);
    if (type === 'RolloutChanged' && rollout && inProgress === 0) this.#outages.endRollout(rollout, at);
    if (type === 'FaultConfirmed' && source !== 'person' && remedy !== 'none')
      this.#outages.blameFault(node, at, since);
    if (type === 'GpusUsed') this.#outages.used(node, { since: timeOf(since) ?? at, until: at }, gpus);
    if (type === 'GangStalled') this.#countStall(entry);
    if (!isInSpan(at, this.span)) return;
    if (type === 'BreakerTripped') this.#breakerTrips++;
    if (type === 'PodEvicted' || type === 'RepairPodEvicted' || type === 'UpgradePodEvicted')
      this.#countEviction(entry);
  }

  /** The GPUs that the gang's evicted pods left idle are counted with their nodes, and so not again. */
  #countStall(entry: HistoryEntry): void {
    const { cause = 'fault', gpus = 0, since, until: end, vacated = [] } = detailOf(entry);
    const until = timeOf(end) ?? entry.at;
    this.#hours.lose(cause, { from: timeOf(since) ?? until, to: until }, gpus);
    for (const each of vacated)
      this.#outages.spare(each.node, { since: timeOf(each.since) ?? until, until }, each.gpus);
  }

  #countEviction(entry: HistoryEntry): void {
    const { type, at } = entry;
    const { node = '', namespace = '', name = '', owner, gang, causes, cause: given } = detailOf(entry);
    const repair = type === 'RepairPodEvicted' ? this.#outages.latest(node) : undefined;
    const cause =
      type === 'UpgradePodEvicted' ? 'rollout' : (given ?? (repair?.cause === 'request' ? 'request' : 'fault'));
    const faultSince = repair?.faultSince ?? timeOf(causes?.[0]?.since);
    this.#evictions.add(workloadKey({ namespace, name, owner, gang }), at, cause);
    this.#hours.at(at).evictions++;
    if (cause === 'fault' && faultSince) this.#faultToEviction.add(at - faultSince);
  }

  #lossTo(cause: LossCause): Loss {
    return {
      nodeHours: inHours(this.#outages.nodeTime[cause]),
      gpuHours: this.#hours.gpuHours(cause),
      uncountedNodeHours: inHours(this.#outages.uncountedTime[cause]),
    };
  }

  #sickNodes(): SickNode[] {
    const repaired = [...this.#outages.byNode].flatMap(([node, { timeInRepair }]) => (timeInRepair > 0 ? node : []));
    return unique([...this.#faults.byNode.keys(), ...repaired])
      .map((node) => {
        const { failures = 0, codes = [], faults = [] } = this.#faults.byNode.get(node) ?? {};
        const { reboots = 0, timeInRepair = 0, timeline = [] } = this.#outages.byNode.get(node) ?? {};
        faults.sort((a, b) => a.at - b.at);
        const { providerID, instanceType, gpuUUIDs } = this.#machines.of(node);
        const machine = { providerID, instanceType, gpuUUIDs: gpuUUIDs.length > 0 ? gpuUUIDs : undefined };
        return { node, ...machine, failures, codes, reboots, hoursOut: inHours(timeInRepair), faults, timeline };
      })
      .sort((a, b) => b.failures - a.failures || b.hoursOut - a.hoursOut || compareText(a.node, b.node));
  }

  finish(firstEntry: Instant | undefined, underWay: UnderWay = { nodes: [], waits: [], entries: [] }): Summary {
    const { until } = this.span;
    this.#countInstant();
    for (const { node, detail } of underWay.nodes) this.#machines.identify(node, detail);
    this.#outages.advance(until);
    this.#outages.add(
      underWay.nodes.filter(({ node }) => !this.#outages.hasMoved(node)),
      until,
    );
    for (const { node, since } of underWay.waits) if (since < this.unreadBefore) this.#waits.begin(node, since);
    for (const entry of underWay.entries) this.#count(entry);
    this.#faults.countTaints(Infinity);
    this.#outages.finish();
    return {
      ...this.span,
      firstEntry,
      faults: this.#faults.byCode(),
      sickNodes: this.#sickNodes(),
      machinesToSendBack: this.#machines.failed(),
      faultToEviction: this.#faultToEviction.spread(),
      faultToReturn: this.#outages.faultToReturn.spread(),
      lost: { faults: this.#lossTo('fault'), rollouts: this.#lossTo('rollout'), requests: this.#lossTo('request') },
      ...this.#evictions.totals(),
      ...this.#outages.counts,
      waitedForSlot: this.#waits.totals(),
      breakerTrips: this.#breakerTrips,
      mostNodesOut: this.#hours.mostNodesOut(),
      ...this.#hours.overTime(firstEntry),
    };
  }
}

/** `history` is all that is kept, oldest first. */
export function summarize(history: readonly HistoryEntry[], span: Span, underWay?: UnderWay): Summary {
  const summing = new Summing(span);
  for (const entry of history) summing.add(entry);
  return summing.finish(history[0]?.at, underWay);
}
