import { DEFAULT_POLICY } from '../../../shared/model/default-policy.ts';
import type { Clock } from '../../../shared/model/time.ts';
import type { Scenario } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import { keepDisruptionBudgets } from './budgets.ts';
import { DaemonSetController } from './daemonsets.ts';
import { stopTerminatingPods } from './kubelet.ts';
import { type Replica, WorkloadController, type WorkloadOptions } from './workloads/controllers.ts';
import { PodScheduler } from './workloads/scheduler.ts';

type Behaviour = Pick<Scenario['behaviour'], 'podStop' | 'podStart' | 'agentStart' | 'brokenImages'> & {
  /** With this, even as `{}`, owners make their pods again and a scheduler places them. Without it, an evicted pod stays gone. */
  workloads?: Partial<WorkloadOptions>;
};

/** Starts the parts of Kubernetes that answer what Drover does. `replicas` go on recording what the workloads lose. */
export function startActors(
  cluster: MemoryCluster,
  clock: Clock,
  behaviour: Behaviour,
): { replicas: Replica[]; scheduler?: PodScheduler } {
  const { podStop, podStart, workloads } = behaviour;
  stopTerminatingPods(cluster, clock, podStop);
  new DaemonSetController(cluster, clock, behaviour).start();
  const scheduler = workloads && new PodScheduler(cluster, clock, podStart);
  const controller =
    scheduler &&
    new WorkloadController(cluster, clock, scheduler.devices, {
      accelerators: DEFAULT_POLICY.accelerators,
      ...workloads,
    });
  keepDisruptionBudgets(cluster, (pod) => controller?.whenReplaced(pod) ?? clock.sleep(podStop + podStart));
  return { replicas: controller?.replicas ?? [], scheduler };
}
