// The times for which a repair was due and had no slot.

import { type Instant, minutes } from '../../../shared/model/time.ts';
import { clip, type Entry, type ReadSpan, timeOf } from './entries.ts';
import { inHours } from './hours.ts';

/** A repair that starts sooner than this was not refused a slot. */
const ADMITTED_WITHIN = minutes(1);

export class Waits {
  readonly #since = new Map<string, Instant>();
  #repairs = 0;
  #time = 0;

  constructor(private readonly span: ReadSpan) {}

  begin(node: string, at: Instant): void {
    if (!this.#since.has(node)) this.#since.set(node, at);
  }

  add({ type, at, node = '', dueSince }: Entry): void {
    if (type === 'RepairBlocked') this.begin(node, at);
    if (type === 'RepairStarted') {
      const dueAt = timeOf(dueSince) ?? at;
      if (dueAt < this.span.unreadBefore && at - dueAt > ADMITTED_WITHIN) this.begin(node, dueAt);
    }
    if (type === 'RepairStarted' || type === 'RepairFinished' || type === 'FaultCleared') this.#end(node, at);
  }

  #end(node: string, to: Instant): void {
    const part = clip({ from: this.#since.get(node) ?? to, to }, this.span);
    this.#since.delete(node);
    if (!part) return;
    this.#repairs++;
    this.#time += part.to - part.from;
  }

  totals() {
    for (const node of this.#since.keys()) this.#end(node, this.span.until);
    return { repairs: this.#repairs, nodeHours: inHours(this.#time) };
  }
}
