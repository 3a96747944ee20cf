// What a fleet's trouble has cost, summed from the history one entry at a time.

import { compareText, unique } from '../../../shared/model/collections.ts';
import type { Instant } from '../../../shared/model/time.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';
import { type Entry, isInSpan, readEntry, type Span } from './entries.ts';
import { Faults } from './faults.ts';
import { Hours, inHours } from './hours.ts';
import { Evictions } from './interruptions.ts';
import { Machines } from './machines.ts';
import { type Move, moveOf } from './moves.ts';
import { Outages } from './outages.ts';
import { Waits } from './waits.ts';

/** What is under way at the end of the span, and so may have no entry in it. */
export interface UnderWay {
  /** For each node that an operation has, a move from its present state to the same. */
  nodes: Move[];
  /** The nodes whose repair is refused a slot. */
  waits: { node: string; since: Instant }[];
  /** The entries that the open spells would have, if they ended now. */
  entries: Entry[];
}

const EVICTIONS = ['PodEvicted', 'RepairPodEvicted', 'UpgradePodEvicted'];

/** Every node that had a fault or was repaired for one, the worst first, with the last machine that had its name. */
function listSickNodes({ byNode: faulty }: Faults, { byNode: out }: Outages, machines: Machines) {
  const repaired = [...out].flatMap(([node, { timeInRepair }]) => (timeInRepair > 0 ? node : []));
  return unique([...faulty.keys(), ...repaired])
    .map((node) => {
      const { failures = 0, codes = [], faults = [] } = faulty.get(node) ?? {};
      const { reboots = 0, timeInRepair = 0, timeline = [] } = out.get(node) ?? {};
      faults.sort((a, b) => a.at - b.at);
      const { providerID, instanceType, gpuUUIDs } = machines.of(node);
      return {
        node,
        providerID,
        instanceType,
        gpuUUIDs: gpuUUIDs.length > 0 ? gpuUUIDs : undefined,
        failures,
        codes,
        reboots,
        hoursOut: inHours(timeInRepair),
        faults,
        timeline,
      };
    })
    .sort((a, b) => b.failures - a.failures || b.hoursOut - a.hoursOut || compareText(a.node, b.node));
}

export function startSumming(span: Span, unreadBefore = -Infinity) {
  const hours = new Hours(span);
  const machines = new Machines(span);
  const faults = new Faults(span, hours, machines);
  const outages = new Outages({ ...span, unreadBefore }, hours, machines);
  const waits = new Waits({ ...span, unreadBefore });
  const evictions = new Evictions();
  const latestInstant: Entry[] = [];
  let breakerTrips = 0;

  function count(entry: Entry): void {
    faults.add(entry);
    waits.add(entry);
    outages.note(entry);
    if (!isInSpan(entry.at, span)) return;
    if (entry.type === 'BreakerTripped') breakerTrips++;
    if (!EVICTIONS.includes(entry.type)) return;
    evictions.add(entry, outages);
    hours.at(entry.at).evictions++;
  }

  /** The nodes' states come first, as the other entries speak of them. */
  function countInstant(): void {
    const entries = latestInstant.splice(0);
    if (!entries[0]) return;
    for (const entry of entries) machines.add(entry);
    const moves = entries.flatMap((entry) => moveOf(entry) ?? []);
    outages.add(moves, entries[0].at);
    for (const entry of entries) count(entry);
  }

  /** Oldest first. */
  function add(entry: HistoryEntry): void {
    if (entry.at !== latestInstant[0]?.at) countInstant();
    latestInstant.push(readEntry(entry));
  }

  /** `firstEntry` is the time of the oldest entry that is kept. */
  function finish(firstEntry: Instant | undefined, underWay: UnderWay = { nodes: [], waits: [], entries: [] }) {
    countInstant();
    for (const move of underWay.nodes) machines.identify(move.node, move);
    for (const { node, since } of underWay.waits) if (since < unreadBefore) waits.begin(node, since);
    outages.addStandstills(underWay.nodes);
    for (const entry of underWay.entries) count(entry);
    faults.countTaints(Infinity);
    outages.finish();
    return {
      ...span,
      firstEntry,
      faults: faults.byCode(),
      sickNodes: listSickNodes(faults, outages, machines),
      machinesToSendBack: machines.failed(),
      faultToEviction: evictions.faultToEviction.spread(),
      faultToReturn: outages.faultToReturn.spread(),
      lost: {
        faults: outages.lossTo('fault'),
        rollouts: outages.lossTo('rollout'),
        requests: outages.lossTo('request'),
      },
      ...evictions.totals(),
      ...outages.counts,
      /** Sick nodes that the budget or the breaker kept in service, which `lost` leaves out. */
      waitedForSlot: waits.totals(),
      breakerTrips,
      ...hours.totals(firstEntry),
    };
  }
  return { add, finish };
}

/** `history` is all that is kept, oldest first. */
export function summarize(history: readonly HistoryEntry[], span: Span, underWay?: UnderWay) {
  const summing = startSumming(span);
  for (const entry of history) summing.add(entry);
  return summing.finish(history[0]?.at, underWay);
}

export type Summary = ReturnType<typeof summarize>;
