import type { Clock } from '../../../shared/model/time.ts';
import type { Scenario } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import { keepDisruptionBudgets } from './budgets.ts';
import { keepDaemonSets } from './daemonsets.ts';
import { stopTerminatingPods } from './kubelet.ts';
import { keepWorkloads, type WorkloadOptions } from './workloads/controllers.ts';
import { startScheduler } from './workloads/scheduler.ts';

/** With `workloads`, owners make their pods again and a scheduler places them. Without, an evicted pod stays gone. */
type Behaviour = Scenario['behaviour'] & { workloads?: WorkloadOptions };

/** Starts the parts of Kubernetes that answer what Drover does. `replicas` go on recording what the workloads lose. */
export function startActors(cluster: MemoryCluster, clock: Clock, behaviour: Behaviour) {
  const { podStop, podStart, workloads } = behaviour;
  stopTerminatingPods(cluster, clock, podStop);
  keepDaemonSets(cluster, clock, behaviour);
  const scheduler = workloads && startScheduler(cluster, clock, podStart);
  const controller = scheduler && keepWorkloads(cluster, clock, scheduler.devices, workloads);
  keepDisruptionBudgets(cluster, (pod) => controller?.whenReplaced(pod) ?? clock.sleep(podStop + podStart));
  return { replicas: controller?.replicas ?? [], scheduler };
}
