import { isLeaving } from '../../../shared/engine/kube/pods.ts';
import type { RawObject, Ref } from '../../../shared/model/kinds.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import { resolveCount } from '../../../shared/model/policy-fields.ts';
import { type BudgetStatus, covers } from '../cluster/disruption.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';

interface Budget extends RawObject {
  spec?: { minAvailable?: number | string; maxUnavailable?: number | string };
  status?: BudgetStatus;
}

function statusOf(cluster: MemoryCluster, budget: Budget) {
  const { metadata, spec = {} } = budget;
  const healthy = cluster.select('Pod', (pod) => covers(budget, pod) && !isLeaving(trim('Pod', pod))).length;
  const desired =
    spec.maxUnavailable === undefined
      ? resolveCount(spec.minAvailable ?? 0, healthy)
      : healthy - resolveCount(spec.maxUnavailable, healthy);
  return {
    observedGeneration: metadata.generation,
    expectedPods: healthy,
    currentHealthy: healthy,
    desiredHealthy: Math.max(0, desired),
    disruptionsAllowed: Math.max(0, healthy - desired),
  };
}

/** An eviction lowers only `disruptionsAllowed`. The controller then stops counting the pod as healthy. */
function afterEviction(status: BudgetStatus): BudgetStatus {
  const { expectedPods = 0, currentHealthy = 0, desiredHealthy = 0, disruptionsAllowed = 0 } = status;
  return {
    ...status,
    expectedPods: Math.max(expectedPods, currentHealthy),
    currentHealthy: Math.min(currentHealthy, desiredHealthy + disruptionsAllowed),
  };
}

function afterReplacement(status: BudgetStatus, pod: string): BudgetStatus {
  const { currentHealthy = 0, desiredHealthy = 0, disruptionsAllowed = 0 } = status;
  const { [pod]: _, ...disruptedPods } = status.disruptedPods ?? {};
  const regained = currentHealthy >= desiredHealthy ? 1 : 0;
  return {
    ...status,
    disruptedPods,
    currentHealthy: currentHealthy + 1,
    disruptionsAllowed: disruptionsAllowed + regained,
  };
}

/**
 * Plays Kubernetes' disruption controller. A budget is worked out when it is new or changed, and gets back what an
 * eviction spent once `whenReplaced` says that the pod's replacement is ready.
 */
export function keepDisruptionBudgets(cluster: MemoryCluster, whenReplaced: (pod: Ref) => Promise<void>): void {
  const replacing = new Set<string>();
  const replace = async ({ metadata }: Budget, pod: string) => {
    const id = `${metadata.uid} ${pod}`;
    if (replacing.has(id)) return;
    replacing.add(id);
    const recount = (change: typeof afterReplacement) => {
      const budget: Budget | undefined = cluster.peek('PodDisruptionBudget', metadata);
      if (budget?.status?.disruptedPods?.[pod]) cluster.apply({ ...budget, status: change(budget.status, pod) });
    };
    recount(afterEviction);
    await whenReplaced({ namespace: metadata.namespace, name: pod });
    recount(afterReplacement);
    replacing.delete(id);
  };
  cluster.follow('PodDisruptionBudget', (budget: Budget, exists) => {
    if (!exists) return;
    if (budget.status?.observedGeneration !== budget.metadata.generation)
      cluster.apply({ ...budget, status: statusOf(cluster, budget) });
    for (const pod of Object.keys(budget.status?.disruptedPods ?? {})) void replace(budget, pod);
  });
}
