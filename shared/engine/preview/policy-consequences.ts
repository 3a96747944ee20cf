// What a change of policy would do to the fleet as it is now.
import { compareText } from '../../model/collections.ts';
import { DEFAULT_REPAIR } from '../../model/default-policy.ts';
import { keyOf } from '../../model/kinds.ts';
import type { Policy } from '../../model/policy.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { describeCause } from '../disruption/explain.ts';
import { planEvictions } from '../disruption/judge.ts';
import { type FleetView, inMode, stateOf } from '../fleet-view.ts';
import { seriousFaults } from '../health/faults.ts';
import { decideNode } from '../node/decide.ts';
import { evictionsIn, previewSources } from './evictions.ts';
import { plannedPicture } from './plan.ts';

export interface Consequence {
  action: 'evict' | 'cordon' | 'repair';
  /** As the history names it. */
  object: string;
  why: string;
  /** Set for an eviction caused by a taint. Everything else waits for a slot. */
  at?: Instant;
}

/** The view after the handlers have decided on each node, in observe mode. */
function decided(view: FleetView, now: Instant): FleetView {
  const observing = inMode(view, 'observe');
  const rows = new Map(view.rows.map((row) => [row.name, row]));
  const rowsAfter = view.snapshot.Node.flatMap(
    (node) => decideNode(rows.get(node.name), stateOf(node, observing), observing, now).row ?? [],
  );
  return { ...view, rows: rowsAfter };
}

/** Everything that a policy would do, if nothing were paused. */
function consequencesOf(stored: FleetView, policy: Policy, now: Instant): Consequence[] {
  if (policy.mode === 'observe') return [];
  const given = inMode({ ...stored, controls: { ...stored.controls, policy } }, 'enforce');
  // A signal that only this policy reads is a fault once it has stood for a while.
  const first = decided(given, now);
  const waits = first.rows.flatMap((row) => seriousFaults(row).map(({ afterSeconds = 0 }) => afterSeconds));
  const confirmedAt = now + seconds(Math.max((policy.repair ?? DEFAULT_REPAIR).afterSeconds, ...waits));
  const view = decided(first, confirmedAt);
  const tainted = planEvictions(given, now).map(
    (each): Consequence => ({
      action: 'evict',
      object: `pod/${keyOf(each)}`,
      why: describeCause(each.causes[0]),
      at: Math.max(each.at, now),
    }),
  );
  const picture = plannedPicture(view, now);
  const upgraded = picture.rollouts
    .filter(({ phase }) => phase !== 'off' && phase !== 'blocked')
    .flatMap(({ name: rollout, nodes }) =>
      nodes
        .filter(({ state }) => state === 'upgrade-required')
        .map(({ name }): Consequence => ({ action: 'cordon', object: `node/${name}`, why: `rollout ${rollout}` })),
    );
  const emptied = evictionsIn(previewSources(view, now))
    .filter(({ obstacle, request }) => !obstacle && request.source.kind === 'rollout')
    .map(
      ({ pod, node, request }): Consequence => ({
        action: 'evict',
        object: `pod/${keyOf(pod)}`,
        why: `rollout ${request.source.name} on ${node.row.name}`,
      }),
    );
  const repairs = (picture.repairs?.nodes ?? []).filter(({ state }) => state === 'pending');
  const repaired = repairs.map(
    ({ name, codes = [] }): Consequence => ({ action: 'repair', object: `node/${name}`, why: codes.join(' and ') }),
  );
  return [...tainted, ...emptied, ...upgraded, ...repaired];
}

/** What the stored policy would not do, or would do later. */
export function newConsequences(view: FleetView, policy: Policy, now: Instant): Consequence[] {
  const idOf = ({ action, object, why, at }: Consequence) =>
    `${action} ${object} ${at === undefined && action !== 'repair' ? why : ''}`;
  const before = new Map(consequencesOf(view, view.controls.policy, now).map((each) => [idOf(each), each.at ?? now]));
  return consequencesOf(view, policy, now)
    .filter((each) => (each.at ?? now) < (before.get(idOf(each)) ?? Infinity))
    .sort((a, b) => compareText(a.action, b.action) || compareText(a.object, b.object));
}
