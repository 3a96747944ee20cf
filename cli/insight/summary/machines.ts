// The span's failures by machine. A node's name may pass to another machine, and a machine may join under another name.

import { compareText, unique } from '../../../shared/model/collections.ts';
import type { Instance } from '../../../shared/model/node-row.ts';
import { formatTime, type Instant } from '../../../shared/model/time.ts';
import { type Entry, getOrInsert, isInSpan, type Span } from './entries.ts';

export interface Machine extends Instance {
  /** Its latest name. */
  node: string;
  /** Those that its faults named. */
  gpuUUIDs: string[];
  failures: number;
  /** Of the faults that called for a remedy. */
  codes: string[];
  /** For faults. */
  reboots: number;
  lastFailure?: string;
}

/** A machine's latest failure, which may yet prove a false alarm. */
interface Failure {
  codes: Set<string>;
  /** The codes whose fault ended as a real one. A false alarm that follows does not take them back. */
  real: Set<string>;
  before: Pick<Machine, 'failures' | 'codes' | 'lastFailure'>;
}

const GPU_UUID = /GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/gi;
const MAX_UUIDS = 72;

const newMachine = (node: string): Machine => ({ node, gpuUUIDs: [], failures: 0, codes: [], reboots: 0 });

/** The signal went before it was confirmed, or a person set it aside. Every hold ends with a release, so that says nothing. */
const isFalseAlarm = ({ ending, confirmed, remedy }: Entry) =>
  ending === 'released' ? remedy !== 'hold' : ending === 'cleared' && !confirmed;

export class Machines {
  readonly #byNode = new Map<string, Machine>();
  readonly #byId = new Map<string, Machine>();
  readonly #latest = new Map<Machine, Failure>();

  constructor(private readonly span: Span) {}

  /** The machine that the history last named under this node. */
  of(node: string): Machine {
    return getOrInsert(this.#byNode, node, newMachine(node));
  }

  identify(node: string, { providerID, instanceType }: Instance): void {
    if (providerID) {
      const last = this.of(node);
      const machine = getOrInsert(this.#byId, providerID, last.providerID ? newMachine(node) : last);
      this.#byNode.set(node, Object.assign(machine, { node, providerID }));
    }
    if (instanceType) this.of(node).instanceType = instanceType;
  }

  add(entry: Entry): void {
    const { type, at, node, code = '', detail = '', devices = [], remedy, source } = entry;
    if (!node) return;
    this.identify(node, entry);
    if (!type.startsWith('Fault') || remedy === 'none' || source === 'person' || !isInSpan(at, this.span)) return;
    const machine = this.of(node);
    const named = [detail, ...devices].join(' ').match(GPU_UUID) ?? [];
    machine.gpuUUIDs = unique([...machine.gpuUUIDs, ...named]).slice(0, MAX_UUIDS);
    if (type !== 'FaultCleared') return;
    if (isFalseAlarm(entry)) this.#dismiss(machine, code);
    else this.#latest.get(machine)?.real.add(code);
  }

  #dismiss(machine: Machine, code: string): void {
    const latest = this.#latest.get(machine);
    if (!latest || latest.real.has(code) || !latest.codes.delete(code)) return;
    machine.codes = unique([...latest.before.codes, ...latest.codes]);
    if (latest.codes.size > 0) return;
    Object.assign(machine, latest.before);
    this.#latest.delete(machine);
  }

  /** `isNew` unless the fault is part of a failure that has been counted. */
  fail(node: string, code: string, at: Instant, isNew: boolean): void {
    const machine = this.of(node);
    const { failures, codes, lastFailure } = machine;
    const latest = (!isNew && this.#latest.get(machine)) || {
      codes: new Set<string>(),
      real: new Set<string>(),
      before: { failures, codes, lastFailure },
    };
    this.#latest.set(machine, latest);
    latest.codes.add(code);
    machine.failures = latest.before.failures + 1;
    machine.codes = unique([...machine.codes, code]);
    machine.lastFailure = formatTime(at);
  }

  /** The worst first. */
  failed(): Machine[] {
    return unique([...this.#byId.values(), ...this.#byNode.values()])
      .filter(({ failures }) => failures > 0)
      .sort((a, b) => b.failures - a.failures || b.reboots - a.reboots || compareText(a.node, b.node));
  }
}
