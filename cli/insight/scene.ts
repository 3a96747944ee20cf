import { derived, type FleetView, type NodesView } from '../../shared/engine/fleet-view.ts';
import type { failingWatches } from '../../shared/engine/freshness.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { evictionsIn, previewSources } from '../../shared/engine/preview/evictions.ts';
import { type Picture, plannedPicture, statusesIn } from '../../shared/engine/preview/plan.ts';
import type { Alert } from '../../shared/model/alerts.ts';
import { groupBy } from '../../shared/model/collections.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { Policy } from '../../shared/model/policy.ts';
import type { MachineRecord } from '../../shared/model/repair.ts';
import type { Instant } from '../../shared/model/time.ts';
import type { Summary } from './summary/summary.ts';

/** What `plan`, `why` and `report` explain: a view with its picture, and where and when it is from. */
export interface Scene extends NodesView, Picture {
  source: string;
  /** It comes from a running Drover's table, and not from a dump or the API server. */
  stored: boolean;
  now: Instant;
  /** The time since the table last heard from the cluster. */
  age?: number;
  failingWatches?: ReturnType<typeof failingWatches>;
  /** What is remembered of the machine, if the focus is a node. */
  machine?: MachineRecord;
  /** Of the history, if there is one and it was asked for. */
  summary?: Summary;
}

export type WholeScene = Scene & FleetView;

export function sceneOfDump(
  snapshot: Snapshot,
  policy: Policy,
  now: Instant,
  source = 'the cluster',
  alerts: readonly Alert[] = [],
): WholeScene {
  const view = viewOfDump(snapshot, policy, now, alerts);
  return { ...view, ...plannedPicture(view, now), source, stored: false, now };
}

export const previewsOf = derived((scene: Scene) => previewSources(scene, scene.now));

/** A scene's parts by the node's name, and its evictions by the pod's. */
export const indexOf = derived((scene: Scene) => ({
  rows: new Map(scene.rows.map((row) => [row.name, row])),
  nodes: new Map(scene.snapshot.Node.map((node) => [node.name, node])),
  statuses: groupBy(statusesIn(scene), ({ status }) => status.name),
  evictions: groupBy(evictionsIn(previewsOf(scene)), ({ pod }) => keyOf(pod)),
}));
