// The span's faults, by code and by node.

import { compareText } from '../../../shared/model/collections.ts';
import { type Instant, minutes } from '../../../shared/model/time.ts';
import { type Entry, getOrInsert, isInSpan, pushRecent, type Span, timeOf } from './entries.ts';
import type { Hours } from './hours.ts';
import type { Machines } from './machines.ts';

interface Fault {
  at: Instant;
  node: string;
  code: string;
}

interface NodeFaults {
  /** How often it fell ill. Faults that come within a minute are one failure. Harmless and planned ones are none. */
  failures: number;
  failedAt: Instant;
  codes: string[];
  /** The latest, if there were many. */
  faults: Omit<Fault, 'node'>[];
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
  readonly #byCode = new Map<string, { code: string; count: number; nodes: number }>();
  /** `NODE CODE` of each taint that has been recorded as a fault. */
  readonly #recorded = new Set<string>();
  /** The taints behind recent evictions, in the order in which they were first named. */
  readonly #taints = new Map<string, Fault & { namedAt: Instant }>();

  constructor(
    private readonly span: Span,
    private readonly hours: Hours,
    private readonly machines: Machines,
  ) {}

  add({ type, at, node = '', code = '', remedy, source, causes = [] }: Entry): void {
    this.countTaints(at - RECORDED_WITHIN);
    if (type === 'FaultDetected' && source !== 'person') {
      // EC2's scheduled events are planned work.
      this.#count({ at, node, code }, remedy !== 'none' && source !== 'aws');
      if (source === 'dra') this.#recorded.add(`${node} ${code}`);
    }
    for (const { taint, since } of causes) {
      const code = TAINT_CODES.get(taint.key)?.(taint.value);
      const id = `${node} ${code} ${since}`;
      if (code) getOrInsert(this.#taints, id, { at: timeOf(since) ?? at, node, code, namedAt: at });
    }
  }

  /** Counts as faults the taints that were named before this time and never recorded. */
  countTaints(before: Instant): void {
    for (const [id, taint] of this.#taints) {
      if (taint.namedAt >= before) return;
      this.#taints.delete(id);
      const { faults = [] } = this.byNode.get(taint.node) ?? {};
      const isCounted = faults.some(({ at, code }) => at === taint.at && code === taint.code);
      if (!isCounted && !this.#recorded.has(`${taint.node} ${taint.code}`)) this.#count(taint, true);
    }
  }

  #count({ at, node, code }: Fault, isFailure: boolean): void {
    if (!isInSpan(at, this.span)) return;
    this.hours.at(at).faults++;
    const ofNode = getOrInsert(this.byNode, node, {
      failures: 0,
      failedAt: -Infinity,
      codes: [],
      faults: [],
    });
    const ofCode = getOrInsert(this.#byCode, code, { code, count: 0, nodes: 0 });
    ofCode.count++;
    if (!ofNode.codes.includes(code)) {
      ofNode.codes.push(code);
      ofCode.nodes++;
    }
    pushRecent(ofNode.faults, { at, code }, FAULTS_PER_NODE);
    if (!isFailure) return;
    const isNew = Math.abs(at - ofNode.failedAt) > minutes(1);
    if (isNew) ofNode.failures++;
    this.machines.fail(node, code, at, isNew);
    ofNode.failedAt = at;
  }

  byCode() {
    return [...this.#byCode.values()].sort((a, b) => b.count - a.count || compareText(a.code, b.code));
  }
}
