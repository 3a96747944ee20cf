// What the history says happened, as plain lists. Earlier releases wrote fewer notices and fewer fields.

import { NEW_BOOT } from '../../../shared/engine/repair/states.ts';
import { type OwnedPod, workloadKey } from '../../../shared/engine/workloads/names.ts';
import { groupBy } from '../../../shared/model/collections.ts';
import type { HeldTaint } from '../../../shared/model/eviction.ts';
import type { Remedy } from '../../../shared/model/fault.ts';
import type { RepairOutcome } from '../../../shared/model/repair.ts';
import { type Instant, minutes, parseTime } from '../../../shared/model/time.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';

/** The fields of a notice's detail that are summed. Which are there depends on its type and its release. */
interface Detail extends Partial<OwnedPod> {
  node?: string;
  accelerators?: number;
  source?: string;
  code?: string;
  remedy?: Remedy;
  faultSince?: string;
  startedAt?: string;
  outcome?: RepairOutcome;
  rollout?: string;
  inProgress?: number;
  from?: string;
  to?: string;
  reason?: string;
  causes?: (Pick<HeldTaint, 'taint'> & { since: string })[];
}

export type Cause = 'fault' | 'rollout';

/** A time during which Drover had a node out of service. */
export interface Outage {
  node: string;
  cause: Cause;
  rollout?: string;
  from: Instant;
  /** Absent while it lasts. */
  to?: Instant;
  gpus?: number;
  /** Of a repair. */
  faultSince?: Instant;
  outcome?: RepairOutcome;
  /** Each state that it entered. */
  states: { at: Instant; state: string; from?: string }[];
}

export interface Facts {
  faults: { at: Instant; node: string; code: string; remedy?: Remedy }[];
  /** `faultSince` is when the fault or taint behind it began. */
  evictions: { at: Instant; namespace: string; workload: string; cause: Cause; faultSince?: Instant }[];
  outages: Outage[];
  /** The times for which a repair was due and had no slot. */
  waits: { from: Instant; to?: Instant }[];
  reboots: { at: Instant; node: string }[];
  breakerTrips: { at: Instant }[];
}

const timeOf = (text?: string) => parseTime(text ?? '');
const detailOf = ({ detail = {} }: HistoryEntry) => detail as Detail;

const IN_SERVICE = [undefined, 'upgrade-required', 'uncordon-required', 'upgrade-done'];

/** Notices of one instant come in any order, but each names the state before it. */
function addState({ states }: Outage, entered: Outage['states'][number]): void {
  const next = states.findIndex(({ at, from }) => at === entered.at && from === entered.state);
  const follows = states.at(-1)?.state === entered.from;
  states.splice(next < 0 || follows ? states.length : next, 0, entered);
}

function outagesIn(history: readonly HistoryEntry[]): Outage[] {
  const outages: Outage[] = [];
  const [open, gpus] = [new Map<string, Outage>(), new Map<string, number>()];
  const closed = new Map<string, Outage>();
  const close = (outage: Outage, at: Instant) => {
    closed.set(outage.node, Object.assign(outage, { to: at }));
    open.delete(outage.node);
  };
  /** A node is in one operation at a time, so the start of one is the end of any other. */
  const enter = (fresh: Omit<Outage, 'states'>, at: Instant) => {
    const known = open.get(fresh.node);
    if (known?.cause === fresh.cause) return Object.assign(known, { rollout: fresh.rollout });
    if (known) close(known, at);
    const outage: Outage = { ...fresh, states: [] };
    outages.push(outage);
    open.set(fresh.node, outage);
    return outage;
  };

  for (const entry of history) {
    const [{ type, at }, detail] = [entry, detailOf(entry)];
    const { node, to, rollout, accelerators } = detail;
    // Earlier releases said nothing of a node that went in mid-upgrade.
    if (type === 'RolloutChanged' && detail.inProgress === 0)
      for (const each of open.values()) if (rollout && each.rollout === rollout) close(each, at);
    if (!node) continue;
    if (accelerators) gpus.set(node, accelerators);
    let outage = open.get(node);
    // A state that was passed in the instant of the end may be on record after it.
    const isLate = !outage && closed.get(node)?.to === at;
    if (type === 'NodeUpgradeChanged' || type === 'NodeUpgradeFailed') {
      if (isLate) continue;
      if (!IN_SERVICE.includes(to)) outage = enter({ node, cause: 'rollout', rollout, from: at }, at);
      else if (outage && outage.rollout === rollout) close(outage, at);
      if (outage?.cause !== 'rollout') continue;
    } else if (['RepairStarted', 'RepairChanged', 'RepairHeld', 'RepairFinished'].includes(type)) {
      if (isLate && to === 'releasing') continue;
      // The first notices of a long repair may have expired.
      const from = type === 'RepairStarted' ? at : (timeOf(detail.startedAt) ?? at);
      outage = enter({ node, cause: 'fault', from, faultSince: timeOf(detail.faultSince) }, at);
      if (type === 'RepairFinished') close(Object.assign(outage, { outcome: detail.outcome }), at);
    } else continue;
    outage.gpus = accelerators || outage.gpus;
    if (to && outage.to === undefined) addState(outage, { at, state: to, from: detail.from });
  }
  return outages.map((outage) => ({ ...outage, gpus: outage.gpus ?? gpus.get(outage.node) }));
}

function waitsIn(history: readonly HistoryEntry[]): Facts['waits'] {
  const [waits, open] = [[] as Facts['waits'], new Map<string, Facts['waits'][number]>()];
  for (const entry of history) {
    const [{ type, at }, { node = '' }] = [entry, detailOf(entry)];
    const wait = open.get(node) ?? { from: at };
    if (type === 'RepairBlocked' && !open.has(node)) {
      waits.push(wait);
      open.set(node, wait);
    } else if (['RepairStarted', 'RepairFinished', 'FaultCleared'].includes(type) && open.delete(node)) wait.to = at;
  }
  return waits;
}

const TAINT_CODES = new Map<string, (value?: string) => string>([
  ['gpu.nvidia.com/xid', (value = '') => `XID ${value}`.trim()],
  ['gpu.nvidia.com/gpu-lost', () => 'GPULost'],
]);

/** Earlier releases recorded no faults, but the taints behind their evictions name some. */
function faultsIn(history: readonly HistoryEntry[]): Facts['faults'] {
  const faults: Facts['faults'] = [];
  const firstRecorded = new Map<string, Instant>();
  const fromTaints = new Map<string, Facts['faults'][number] & { toldAt: Instant }>();
  for (const entry of history) {
    const { node = '', code = '', remedy, source, causes = [] } = detailOf(entry);
    if (entry.type === 'FaultDetected') {
      faults.push({ at: entry.at, node, code, remedy });
      if (source === 'dra' && !firstRecorded.has(`${node} ${code}`)) firstRecorded.set(`${node} ${code}`, entry.at);
    }
    for (const { taint, since } of causes) {
      const code = TAINT_CODES.get(taint.key)?.(taint.value);
      const id = `${node} ${code} ${since}`;
      if (code && !fromTaints.has(id))
        fromTaints.set(id, { at: timeOf(since) ?? entry.at, node, code, toldAt: entry.at });
    }
  }
  const unrecorded = [...fromTaints.values()].flatMap(({ toldAt, ...fault }) =>
    toldAt + minutes(5) < (firstRecorded.get(`${fault.node} ${fault.code}`) ?? Infinity) ? fault : [],
  );
  return [...faults, ...unrecorded].sort((a, b) => a.at - b.at);
}

function evictionsIn(history: readonly HistoryEntry[], outages: Outage[]): Facts['evictions'] {
  const outagesOn = groupBy(outages, ({ node }) => node);
  return history.flatMap((entry) => {
    const [{ type, at }, detail] = [entry, detailOf(entry)];
    const { node = '', namespace = '', name = '', owner, gang, causes } = detail;
    if (type !== 'PodEvicted' && type !== 'RepairPodEvicted' && type !== 'UpgradePodEvicted') return [];
    const eviction = { at, namespace, workload: workloadKey({ namespace, name, owner, gang }) };
    if (type === 'UpgradePodEvicted') return { ...eviction, cause: 'rollout' };
    const repair = outagesOn.get(node)?.findLast(({ from }) => from <= at);
    const faultSince = type === 'PodEvicted' ? timeOf(causes?.[0]?.since) : repair?.faultSince;
    return { ...eviction, cause: 'fault', faultSince };
  });
}

/** `history` is oldest first. */
export function factsIn(history: readonly HistoryEntry[]): Facts {
  const outages = outagesIn(history);
  return {
    faults: faultsIn(history),
    evictions: evictionsIn(history, outages),
    outages,
    waits: waitsIn(history),
    reboots: history.flatMap((entry) => {
      const { node = '', reason } = detailOf(entry);
      return entry.type === 'RepairChanged' && reason === NEW_BOOT ? { at: entry.at, node } : [];
    }),
    breakerTrips: history.filter(({ type }) => type === 'BreakerTripped'),
  };
}
