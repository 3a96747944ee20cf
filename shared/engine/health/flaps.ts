// Signals that come and go too fast to stand for `afterSeconds`.
import { entryOf } from '../../model/collections.ts';
import { type NodeHealth, nameFault, type Signal } from '../../model/fault.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { type Instant, seconds } from '../../model/time.ts';

type Onsets = NodeHealth['onsets'];

/** A node's row must fit in one item. */
const MOST_TRACKED = 40;

/** The onsets of the window, with those of the signals that have `begun` just now. */
export function withOnsets(known: Onsets, begun: Signal[], { flaps }: RepairPolicy, now: Instant): Onsets {
  // Time alone must not change the row.
  if (begun.length === 0) return known;
  const onsets = new Map(Object.entries(known ?? {}));
  for (const name of begun.map(nameFault)) onsets.set(name, [...(onsets.get(name) ?? []), now]);
  const recent = [...onsets]
    .map(
      ([name, times]) =>
        [name, times.filter((at) => now - at < seconds(flaps.windowSeconds)).slice(-flaps.count)] as const,
    )
    .filter(([, times]) => times.length > 0)
    .sort(([, a], [, b]) => Math.max(...b) - Math.max(...a));
  return Object.fromEntries(recent.slice(0, MOST_TRACKED));
}

export const isFlapping = (signal: Signal, onsets: Onsets, { flaps }: RepairPolicy): boolean =>
  (entryOf(onsets, nameFault(signal))?.length ?? 0) >= flaps.count;
