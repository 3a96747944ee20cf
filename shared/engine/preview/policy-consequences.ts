// What a change of policy would do to the fleet as it is now.
import { compareText } from '../../model/collections.ts';
import { DEFAULT_REPAIR } from '../../model/default-policy.ts';
import { keyOf } from '../../model/kinds.ts';
import { requestOf } from '../../model/node-row.ts';
import type { Policy } from '../../model/policy.ts';
import { rolloutSource } from '../../model/request.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { describeCause } from '../disruption/explain.ts';
import { planEvictions } from '../disruption/judge.ts';
import { type FleetView, inMode, stateOf } from '../fleet-view.ts';
import { seriousFaults } from '../health/faults.ts';
import { decideNode } from '../node/decide.ts';
import { evictionsIn, isLeftAlone, previewSources } from './evictions.ts';
import { plannedPicture } from './plan.ts';

export interface Consequence {
  action: 'evict' | 'cordon' | 'repair';
  /** As the history names it. */
  object: string;
  why: string;
  /** Set for an eviction caused by a taint, or put off while jobs may finish. Everything else waits for a slot. */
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

/** Everything that a policy would do, if nothing were paused, by an ID that leaves the time out. */
function consequencesOf(stored: FleetView, policy: Policy, now: Instant): Map<string, Consequence> {
  if (policy.mode === 'observe') return new Map();
  const given = inMode({ ...stored, controls: { ...stored.controls, policy } }, 'enforce');
  // A signal that only this policy reads is a fault once it has stood for a while.
  const first = decided(given, now);
  const waits = first.rows.flatMap((row) => seriousFaults(row).map(({ afterSeconds = 0 }) => afterSeconds));
  const confirmedAt = now + seconds(Math.max((policy.repair ?? DEFAULT_REPAIR).afterSeconds, ...waits));
  const view = decided(first, confirmedAt);
  const found = new Map<string, Consequence>();
  const add = (each: Consequence, ofRollout = '') => found.set(`${each.action} ${each.object} ${ofRollout}`, each);

  for (const { causes, at, ...pod } of planEvictions(given, now))
    add({
      action: 'evict',
      object: `pod/${keyOf(pod)}`,
      why: describeCause(causes[0]),
      at: Math.max(at, now),
    });
  const { repairs, rollouts } = plannedPicture(view, now);
  for (const { name, state, codes = [] } of repairs?.nodes ?? [])
    if (state === 'pending') add({ action: 'repair', object: `node/${name}`, why: codes.join(' and ') });
  for (const { pod, node, request, drainsAt: at, obstacle } of evictionsIn(previewSources(view, now))) {
    if (obstacle || request.source.kind !== 'rollout') continue;
    const why = `rollout ${request.source.name} on ${node.row.name}`;
    add({ action: 'evict', object: `pod/${keyOf(pod)}`, why, at }, why);
  }
  const rows = new Map(view.rows.map((row) => [row.name, row]));
  for (const { name: rollout, nodes } of rollouts.filter(({ phase }) => phase !== 'off' && phase !== 'blocked')) {
    const action = policy.rollouts.find(({ name }) => name === rollout)?.nodes?.action;
    const why = `rollout ${rollout}${action ? `, to ${action} it` : ''}`;
    for (const { name } of nodes.filter(({ state }) => state === 'upgrade-required')) {
      const blocker = requestOf(rows.get(name), rolloutSource(rollout))?.blocker;
      if (!isLeftAlone(blocker?.code)) add({ action: 'cordon', object: `node/${name}`, why }, why);
    }
  }
  return found;
}

/** What the stored policy would not do, or would do later. */
export function newConsequences(view: FleetView, policy: Policy, now: Instant): Consequence[] {
  const before = consequencesOf(view, view.controls.policy, now);
  const timeOf = (consequence?: Consequence) => (consequence ? (consequence.at ?? now) : Infinity);
  return [...consequencesOf(view, policy, now)]
    .flatMap(([id, each]) => (timeOf(each) < timeOf(before.get(id)) ? each : []))
    .sort((a, b) => compareText(a.action, b.action) || compareText(a.object, b.object));
}
