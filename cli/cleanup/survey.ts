// Reads what a cleanup needs, and has the engine decide.

import { isOwnPod } from '../../shared/engine/kube/pods.ts';
import { decideCleanup, isStillWorking } from '../../shared/engine/node/cleanup.ts';
import { hasForeignCordon } from '../../shared/engine/operation/cordon.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { rolloutsIn } from '../../shared/engine/rollouts/setup.ts';
import { groupBy } from '../../shared/model/collections.ts';
import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import { messageOf } from '../../shared/model/errors.ts';
import { valueAt } from '../../shared/model/json.ts';
import type { NodeRow } from '../../shared/model/node-row.ts';
import { EVICT_AT_ANNOTATION } from '../../shared/model/objects/eviction-terms.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { localAlerts } from '../input/alerts.ts';
import { type ClusterSources, loadCluster } from '../input/cluster.ts';

/** What the Drover that is leaving has stored. */
export interface Stored {
  name: string;
  running: boolean;
  policy: Policy;
  rows: NodeRow[];
}

async function alertsOf({ alerts }: Policy) {
  try {
    return { firing: alerts && (await localAlerts(alerts)) };
  } catch (error) {
    return { doubt: `the alerts cannot be read (${messageOf(error)})` };
  }
}

export async function survey(sources: ClusterSources, given: Policy | undefined, state: Stored | undefined) {
  const { snapshot, objects } = await loadCluster(sources);
  const rawOf = (kind: string) => objects.flatMap(({ raw }) => (raw.kind === kind ? raw : []));
  const rawNodes = new Map(rawOf('Node').map((raw) => [raw.metadata.name, raw]));
  const uids = new Set(snapshot.Node.map(({ uid }) => uid));
  // A state that knows none of these nodes is another cluster's.
  const stored = state?.rows.some(({ uid }) => uids.has(uid)) ? state : undefined;
  const policy = given ?? stored?.policy ?? DEFAULT_POLICY;
  // A running Drover has the alerts in its rows, and their source may be out of a laptop's reach.
  const { firing, doubt } = stored?.running ? { firing: [], doubt: undefined } : await alertsOf(policy);
  const view = viewOfDump(snapshot, policy, Date.now(), firing);

  const seenRows = new Map(view.rows.map((row) => [row.uid, row]));
  const storedRows = new Map(stored?.rows.map((row) => [row.uid, row]));
  const ownPods = snapshot.Pod.filter(isOwnPod);
  const podsByNode = groupBy(ownPods, ({ nodeName }) => nodeName);
  const nodes = snapshot.Node.map((node) => {
    const raw = rawNodes.get(node.name);
    return {
      node,
      foreignCordon: !!raw && hasForeignCordon(raw),
      pods: podsByNode.get(node.name) ?? [],
      seen: seenRows.get(node.uid),
      stored: storedRows.get(node.uid),
    };
  });
  const vacancies = stored?.rows.filter(({ uid, operation }) => operation && !uids.has(uid)) ?? [];
  const warned = new Set(
    rawOf('Pod').flatMap(({ metadata }) =>
      valueAt(metadata, ['annotations', EVICT_AT_ANNOTATION]) ? metadata.uid : [],
    ),
  );
  return {
    usedState: stored?.name,
    rawNodes,
    nodes: decideCleanup({ nodes, vacancies, rollouts: rolloutsIn(view), doubt }),
    podsToDelete: ownPods.filter((pod) => !isStillWorking(pod)),
    podsLeft: ownPods.filter(isStillWorking),
    warnedPods: snapshot.Pod.filter(({ uid }) => warned.has(uid)),
  };
}

export type Survey = Awaited<ReturnType<typeof survey>>;
