// Which nodes take a change first, and whether they have passed.
import type { Blocker } from '../../model/blocker.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import { type Instant, seconds } from '../../model/time.ts';
import type { Canary } from '../../model/upgrade.ts';
import { type BudgetNode, hasFault, isHeld } from './budget-nodes.ts';

export interface CanaryVerdict {
  canary?: Canary;
  /** How many more nodes may become canaries. Infinity once the canaries have passed. */
  room: number;
  /** Why no other node may start. */
  blocker?: Blocker;
}

const names = (budgetNodes: BudgetNode[]) => budgetNodes.map(({ row }) => row.name).join(', ');

/** The node finished its upgrade, and then its driver began to crash-loop. */
const hasRelapsed = ({ upgrade, operation }: BudgetNode) => !operation && upgrade?.replacePod !== undefined;

/** Until a revision's canaries have passed, every node that holds a slot is a canary. */
export function judgeCanary(
  policy: RolloutPolicy['canary'],
  stored: Canary | undefined,
  { target, budgetNodes, doubt }: { target: string; budgetNodes: BudgetNode[]; doubt?: string },
  now: Instant,
): CanaryVerdict {
  if (!policy) return { room: Number.POSITIVE_INFINITY };
  const known = stored?.target === target ? stored : undefined;
  if (known?.passed) return { canary: known, room: Number.POSITIVE_INFINITY };
  const chosen = new Set(known?.nodes);
  const canaries = budgetNodes.filter(
    (each) => each.holdsSlot || (chosen.has(each.row.uid) && (each.upgrade?.upToDate || hasRelapsed(each))),
  );
  const canary = { target, nodes: canaries.map(({ row }) => row.uid).sort() };
  const finished = canaries.filter(({ holdsSlot }) => !holdsSlot);
  const failures = {
    'has failed': canaries.filter((each) => isHeld(each) || (!each.holdsSlot && hasRelapsed(each))),
    'is not Ready': finished.filter(({ row }) => row.summary.notReady),
    // The canary had no fault when it was chosen, so the new driver may be the cause.
    'has a fault': finished.filter((each) => hasFault(each) || each.row.operation?.source.kind === 'repair'),
  };
  for (const [words, nodes] of Object.entries(failures)) {
    if (nodes.length > 0)
      return { canary, room: 0, blocker: { code: 'canary-failed', detail: `the canary ${names(nodes)} ${words}` } };
  }

  const room = Math.max(0, policy.nodes - canaries.length);
  const waitFor = (detail: string): CanaryVerdict => ({ canary, room, blocker: { code: 'canary-first', detail } });
  const working = canaries.filter(({ holdsSlot }) => holdsSlot);
  if (room > 0 || working.length > 0)
    return waitFor(`the canary must finish first${working.length > 0 ? `: ${names(working)}` : ''}`);
  const unready = canaries.filter(({ upgrade }) => upgrade?.readySince === undefined);
  if (unready.length > 0)
    return waitFor(
      `${unready[0]?.upgrade?.machine ? 'a GPU' : 'the driver'} or a validator on the canary ${names(unready)} is not ready`,
    );
  const readySince = Math.max(
    ...canaries.flatMap(({ upgrade }) => [upgrade?.since ?? now, upgrade?.readySince ?? now]),
  );
  const until = readySince + seconds(policy.soakSeconds);
  if (now < until) return { canary, room, blocker: { code: 'canary-soak', until } };
  // Passing is final, so wait until the rows can be trusted.
  if (doubt) return { canary, room, blocker: { code: 'stale-view', detail: doubt } };
  return { canary: { target, nodes: [], passed: true }, room: Number.POSITIVE_INFINITY };
}
