// The span's faults, by code and by node.

import { compareText } from '../../../shared/model/collections.ts';
import { type Instant, minutes } from '../../../shared/model/time.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';
import { detailOf, isInSpan, pushRecent, type Span, timeOf } from './entries.ts';
import type { Hours } from './hours.ts';
import type { Machines } from './machines.ts';

export interface NodeFaults {
  /** How often it fell ill. Faults that come within a minute are one failure. Harmless and planned ones are none. */
  failures: number;
  codes: string[];
  /** The latest, if there were many. */
  faults: { at: Instant; code: string }[];
}

interface Fault {
  at: Instant;
  node: string;
  code: string;
}

const FAULTS_PER_NODE = 100;
/** A taint whose fault is not on record this long after an eviction comes from a release that recorded none. */
const RECORDED_WITHIN = minutes(5);

const TAINT_CODES = new Map<string, (value?: string) => string>([
  ['gpu.nvidia.com/xid', (value = '') => `XID ${value}`.trim()],
  ['gpu.nvidia.com/gpu-lost', () => 'GPULost'],
]);

export class Faults {
  readonly byNode = new Map<string, NodeFaults>();
  readonly #byCode = new Map<string, { count: number; nodes: number }>();
  readonly #failedAt = new Map<string, Instant>();
  /** `NODE CODE` of each taint that has been recorded as a fault. */
  readonly #recorded = new Set<string>();
  /** The taints behind recent evictions, in the order in which they were first named. */
  readonly #taints = new Map<string, Fault & { namedAt: Instant }>();

  constructor(
    private readonly span: Span,
    private readonly hours: Hours,
    private readonly machines: Machines,
  ) {}

  add(entry: HistoryEntry): void {
    const { type, at } = entry;
    const { node = '', code = '', remedy, source, causes = [] } = detailOf(entry);
    this.countTaints(at - RECORDED_WITHIN);
    if (type === 'FaultDetected' && source !== 'person') {
      // EC2's scheduled events are planned work.
      this.#count({ at, node, code }, remedy !== 'none' && source !== 'aws');
      if (source === 'dra') this.#recorded.add(`${node} ${code}`);
    }
    for (const { taint, since } of causes) {
      const code = TAINT_CODES.get(taint.key)?.(taint.value);
      const id = `${node} ${code} ${since}`;
      if (code && !this.#taints.has(id)) this.#taints.set(id, { at: timeOf(since) ?? at, node, code, namedAt: at });
    }
  }

  /** Counts as faults the taints that were named before this time and never recorded. */
  countTaints(before: Instant): void {
    for (const [id, taint] of this.#taints) {
      if (taint.namedAt >= before) return;
      this.#taints.delete(id);
      const isCounted = this.byNode
        .get(taint.node)
        ?.faults.some(({ at, code }) => at === taint.at && code === taint.code);
      if (!isCounted && !this.#recorded.has(`${taint.node} ${taint.code}`)) this.#count(taint, true);
    }
  }

  #count({ at, node, code }: Fault, isFailure: boolean): void {
    if (!isInSpan(at, this.span)) return;
    this.hours.at(at).faults++;
    const ofNode = this.byNode.get(node) ?? { failures: 0, codes: [], faults: [] };
    const ofCode = this.#byCode.get(code) ?? { count: 0, nodes: 0 };
    this.byNode.set(node, ofNode);
    this.#byCode.set(code, ofCode);
    ofCode.count++;
    if (!ofNode.codes.includes(code)) {
      ofNode.codes.push(code);
      ofCode.nodes++;
    }
    pushRecent(ofNode.faults, { at, code }, FAULTS_PER_NODE);
    if (!isFailure) return;
    const isNew = Math.abs(at - (this.#failedAt.get(node) ?? -Infinity)) > minutes(1);
    if (isNew) ofNode.failures++;
    this.machines.fail(node, code, at, isNew);
    this.#failedAt.set(node, at);
  }

  byCode(): { code: string; count: number; nodes: number }[] {
    const rows = Array.from(this.#byCode, ([code, counts]) => ({ code, ...counts }));
    return rows.sort((a, b) => b.count - a.count || compareText(a.code, b.code));
  }
}
