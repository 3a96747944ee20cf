// The breaker: many nodes at once are more likely a fault of the monitor than of the GPUs.

import type { Breaker, Trip } from '../../model/controls.ts';
import { countAcceleratorNodes, type NodeRow } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import { formatDuration, type Instant, seconds } from '../../model/time.ts';
import { faultsToRepair, isPlannedWork } from '../health/faults.ts';

interface BreakerLimits {
  limit: number;
  windowSeconds: number;
}

/** In a smaller group, faults on over half the nodes can be chance. */
const SMALLEST_MAJORITY = 4;

/** The nodes that the breaker counts at `now`. */
export function countedNodes(breaker: Breaker, windowSeconds: number, now: Instant): Breaker['nodes'] {
  return Object.fromEntries(Object.entries(breaker.nodes).filter(([, at]) => now - at < seconds(windowSeconds)));
}

/** The breaker once a node has asked to lose a pod: the same object if nothing changes, and tripped if it may not. */
export function countNode(
  breaker: Breaker,
  node: { uid: string; name: string },
  { limit, windowSeconds }: BreakerLimits,
  now: Instant,
): Breaker {
  const nodes = countedNodes(breaker, windowSeconds, now);
  if (breaker.tripped || Object.hasOwn(nodes, node.uid)) return breaker;
  if (Object.keys(nodes).length >= limit) return { ...breaker, nodes, tripped: { at: now, node: node.name, limit } };
  return { ...breaker, nodes: { ...nodes, [node.uid]: now } };
}

/** The nodes with an urgent fault from a monitor that was confirmed after `after`, oldest first. */
function nodesWithUrgentFaults(rows: readonly NodeRow[], after: Instant) {
  return rows
    .flatMap((row) => {
      const urgent = faultsToRepair(row).filter((fault) => !fault.canWait && !isPlannedWork(fault));
      const at = Math.min(...urgent.map(({ owedAt = 0 }) => owedAt));
      return urgent.length > 0 && at > after ? { uid: row.uid, name: row.name, at } : [];
    })
    .sort((a, b) => a.at - b.at);
}

/**
 * The breaker once the fleet's urgent faults are counted, whether or not they get a slot: the same object if nothing
 * changes. A reset vouches for the faults that were confirmed before it.
 */
export function countFaults(stored: Breaker, rows: readonly NodeRow[], limits: BreakerLimits, now: Instant): Breaker {
  const sick = nodesWithUrgentFaults(rows, stored.lastReset?.at ?? 0);
  // The window ends at the latest count, and not now, so that a late recount misses no fault.
  const end = Math.max(sick.at(-1)?.at ?? 0, ...Object.values(stored.nodes));
  const known = countedNodes(stored, limits.windowSeconds, end);
  const inWindow = sick.filter(({ at }) => end - at < seconds(limits.windowSeconds));
  const added = inWindow.filter(({ uid }) => !Object.hasOwn(known, uid));
  const latest = added.at(-1);
  if (stored.tripped || !latest) return stored;

  const trip = (limit: number) => ({ ...stored, tripped: { at: now, node: latest.name, limit } });
  if (Object.keys(known).length + added.length > limits.limit) return trip(limits.limit);
  const half = Math.floor(countAcceleratorNodes(rows) / 2);
  const mostAtOnce = Math.max(half, SMALLEST_MAJORITY - 1);
  if (inWindow.length > mostAtOnce) return trip(mostAtOnce);
  return { ...stored, nodes: { ...known, ...Object.fromEntries(added.map(({ uid, at }) => [uid, at])) } };
}

export function tripNotice({ node, limit }: Trip, windowSeconds: number): Notice {
  const window = formatDuration(seconds(windowSeconds));
  return {
    type: 'BreakerTripped',
    object: 'breaker',
    related: [`node/${node}`],
    message: `tripped by node ${node}: the limit is ${limit} nodes in ${window}; evictions and repairs are held until "drover breaker reset". If the monitor is wrong, run "drover release --all" first`,
    detail: { node, limit, windowSeconds },
  };
}
