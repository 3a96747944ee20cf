// The entries in which a node changes its state, in one form for repairs and rollouts.

import { causeOfRepair, type LossCause } from '../../../shared/model/lost-time.ts';
import type { HistoryEntry } from '../../../shared/projection/history.ts';
import { type Detail, detailOf } from './entries.ts';

export interface Move {
  node: string;
  cause: LossCause;
  /** Absent where the node is in service. */
  from?: string;
  to?: string;
  detail: Detail;
}

const IN_SERVICE = [undefined, 'pending', 'upgrade-required', 'uncordon-required', 'upgrade-done'];
const unlessInService = (state?: string) => (IN_SERVICE.includes(state) ? undefined : state);

export function moveOf(entry: HistoryEntry): Move | undefined {
  const detail = detailOf(entry);
  const { node, codes } = detail;
  if (!node) return undefined;
  const states = { from: unlessInService(detail.from), to: unlessInService(detail.to) };
  switch (entry.type) {
    case 'NodeUpgradeChanged':
    case 'NodeUpgradeFailed':
      return { node, cause: 'rollout', ...states, detail };
    case 'RepairStarted':
    case 'RepairChanged':
    case 'RepairHeld':
      return { node, cause: causeOfRepair(codes), ...states, to: states.to ?? 'cordoning', detail };
    case 'RepairFinished':
      return { node, cause: causeOfRepair(codes), from: 'releasing', detail };
    default:
      return undefined;
  }
}

/** The entries of one instant come in any order, but each names the state before it. `state` is the node's until then. */
export function inOrder(moves: Move[], state: string | undefined): Move[] {
  // A change between two states in service names no place among the others, and last it would end their outage.
  const placed = moves.filter(({ from, to }) => from ?? to);
  const left = placed.length > 0 ? placed : [...moves];
  const ordered: Move[] = [];
  const follows = ({ from }: Move) => from === (ordered.length > 0 ? ordered.at(-1)?.to : state);
  const leads = ({ from }: Move) => !left.some(({ to }) => to === from);
  while (left.length > 0) {
    const next =
      left.find((move) => move.from !== undefined && follows(move)) ?? left.find(leads) ?? left.find(follows);
    ordered.push(...left.splice(next ? left.indexOf(next) : 0, 1));
  }
  return ordered;
}
