// The entries in which a node changes its state, in one form for repairs and rollouts.

import { causeOfRepair, type LossCause } from '../../../shared/model/lost-time.ts';
import type { Detail, Entry } from './entries.ts';

/** `from` or `to` is absent where the node is in service. */
export type Move = Detail & { node: string; cause: LossCause };

const IN_SERVICE = [undefined, 'pending', 'upgrade-required', 'uncordon-required', 'upgrade-done'];
const unlessInService = (state?: string) => (IN_SERVICE.includes(state) ? undefined : state);

export function moveOf(entry: Entry): Move | undefined {
  const { type, node, codes } = entry;
  if (!node) return undefined;
  const from = unlessInService(entry.from);
  const to = unlessInService(entry.to);
  if (type === 'NodeUpgradeChanged' || type === 'NodeUpgradeFailed')
    return { ...entry, node, cause: 'rollout', from, to };
  if (type === 'RepairStarted' || type === 'RepairChanged' || type === 'RepairHeld')
    return { ...entry, node, cause: causeOfRepair(codes), from, to: to ?? 'cordoning' };
  if (type !== 'RepairFinished') return undefined;
  return { ...entry, node, cause: causeOfRepair(codes), from: 'releasing', to: undefined };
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

/** An earlier release's entry does not say, but only a reboot leads to validation, unless the node is going back to it. */
export function isReboot({ from, to, acceleratorsInUse, newBoot }: Move, state?: { from?: string }): boolean {
  // A node that is only tested goes to validation from its drain.
  if (from === 'draining' && acceleratorsInUse !== undefined) return !!newBoot;
  const isGoingBack = from === 'releasing' || (from === 'held' && state?.from === 'validating');
  return newBoot ?? (to === 'validating' && !isGoingBack);
}
