import { type OwnedPod, workloadNames } from '../../shared/engine/workloads/names.ts';
import type { Instant } from '../../shared/model/time.ts';
import { type HistoryEntry, loadHistory } from '../../shared/projection/history.ts';
import type { Table } from '../../shared/projection/table.ts';

interface Filter {
  since: Instant;
  now: Instant;
  object?: string;
  /** The object is a workload or a gang. */
  isWorkload?: boolean;
  namespace?: string;
}

const isOfWorkload = ({ object, detail }: HistoryEntry, workload: string) =>
  object.startsWith('pod/') && !!detail && workloadNames(detail as OwnedPod).includes(workload);

/** Oldest first. An entry about a pod is also about its node and its workload, and one about a node also about its rollout. */
export async function entriesAbout(table: Table, filter: Filter): Promise<HistoryEntry[]> {
  const { since, now, object, isWorkload, namespace } = filter;
  const names = new Set([object]);
  // A refused eviction names only the pod, whose other entries say whose it is.
  if (object && isWorkload)
    for (const entry of await loadHistory(table, since, now, (each) => isOfWorkload(each, object)))
      names.add(entry.object);
  const matches = (name: string) => {
    if (object !== undefined) return names.has(name);
    const parts = name.split('/');
    return namespace === undefined || (parts.length === 3 && parts[1] === namespace);
  };
  return loadHistory(table, since, now, (entry) => [entry.object, ...(entry.related ?? [])].some(matches));
}
