// What the summary reads of the history. Earlier releases wrote fewer entries and fewer fields.

import type { RepairOutcome } from '../../../shared/engine/operation/notices.ts';
import type { OwnedPod } from '../../../shared/engine/workloads/names.ts';
import type { HeldTaint } from '../../../shared/model/eviction.ts';
import type { Remedy } from '../../../shared/model/fault.ts';
import type { LossCause } from '../../../shared/model/lost-time.ts';
import type { Instance } from '../../../shared/model/node-row.ts';
import { type Instant, parseTime } from '../../../shared/model/time.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';

export interface Span {
  since: Instant;
  until: Instant;
}

/** The entries before `unreadBefore` are not read, so what they began is told from later ones. */
export type ReadSpan = Span & { unreadBefore: Instant };

/** Which fields an entry has depends on its type and its release. */
export interface Detail extends Partial<OwnedPod>, Instance {
  node?: string;
  accelerators?: number;
  acceleratorsInUse?: number;
  source?: string;
  code?: string;
  codes?: string[];
  remedy?: Remedy;
  /** A fault's words, and its devices. */
  detail?: string;
  devices?: string[];
  confirmed?: boolean;
  /** Why a fault is over. */
  ending?: string;
  planned?: boolean;
  faultSince?: string;
  dueSince?: string;
  startedAt?: string;
  outcome?: RepairOutcome;
  rollout?: string;
  inProgress?: number;
  from?: string;
  to?: string;
  newBoot?: boolean;
  causes?: (Pick<HeldTaint, 'taint'> & { since: string })[];
  cause?: LossCause;
  gpus?: number;
  since?: string;
  until?: string;
  vacated?: { node: string; gpus: number; since: string }[];
}

export type Entry = Detail & Pick<HistoryEntry, 'type' | 'at'>;

export const readEntry = ({ type, at, detail }: HistoryEntry): Entry => ({ ...detail, type, at });

export const timeOf = (text?: string): Instant | undefined => (text ? parseTime(text) : undefined);

export const isInSpan = (at: Instant, { since, until }: Span): boolean => since <= at && at <= until;

/** The part of a spell that lies in the span, if any does. A spell with no `to` still lasts. */
export function clip(spell: { from: Instant; to?: Instant }, { since, until }: Span) {
  const from = Math.max(spell.from, since);
  const to = Math.min(spell.to ?? until, until);
  return from < to ? { from, to } : undefined;
}

/** Adds the item, and takes the oldest out of a list that is full. */
export function pushRecent<T>(list: T[], item: T, most: number): T | undefined {
  list.push(item);
  return list.length > most ? list.shift() : undefined;
}

export function getOrInsert<K, V>(map: Map<K, V>, key: K, initial: V): V {
  const known = map.get(key);
  if (known === undefined) map.set(key, initial);
  return known ?? initial;
}
