// Whether each rollout can empty the nodes that it takes.

import { isLeaving } from '../../shared/engine/kube/pods.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { previewSources } from '../../shared/engine/preview/evictions.ts';
import { type Impact, impactOf } from '../../shared/engine/preview/impact.ts';
import { type Rollout, rolloutsIn } from '../../shared/engine/rollouts/setup.ts';
import { workloadKeyOf } from '../../shared/engine/workloads/names.ts';
import { budgetsOver, type Workloads, workloadsIn } from '../../shared/engine/workloads/workloads.ts';
import { groupBy } from '../../shared/model/collections.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { Pod } from '../../shared/model/objects/pod.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import type { Instant } from '../../shared/model/time.ts';
import { counted } from '../output/terminal.ts';
import { type Finding, findingsOf } from './finding.ts';
import { checkJobs } from './jobs.ts';
import { checkRacks } from './racks.ts';
import { checkNodeRollout, nodesOfRollout } from './rollout-nodes.ts';
import { checkValidators } from './validators.ts';

const MAX_OBSTACLES = 10;

/** Why the Eviction API refuses the pod even while all its peers are healthy. */
function budgetObstacle(pod: Pod, workloads: Workloads): string | undefined {
  const budgets = budgetsOver(workloads, [pod]);
  const names = someOf(budgets.map(keyOf));
  if (budgets.length > 1) return `pod ${keyOf(pod)} is under more than one disruption budget; keep one of ${names}`;
  return budgets[0]?.most === 0 ? `the disruption budget ${names} never lets a pod go; make room in it` : undefined;
}

function obstacleOf({ refusal, risk, nodes }: Impact, pods: Pod[], workloads: Workloads): string | undefined {
  if (refusal) return refusal;
  if (risk?.outcome === 'waits') return `the Job is waited for until it ends, as ${risk.reason}`;
  return pods
    .filter((pod) => !isLeaving(pod) && nodes.includes(pod.nodeName ?? ''))
    .map((pod) => budgetObstacle(pod, workloads))
    .find(Boolean);
}

function checkEvictions(rollout: Rollout, impacts: Impact[], snapshot: Snapshot): Finding[] {
  const { warn } = findingsOf(`rollout ${rollout.name}`);
  const workloads = workloadsIn(snapshot);
  const podsOf = groupBy(snapshot.Pod, workloadKeyOf);
  const stuck = impacts.flatMap((impact) => {
    const obstacle = obstacleOf(impact, podsOf.get(impact.workload) ?? [], workloads);
    const message = `cannot empty ${someOf(impact.nodes, 3)}, as ${impact.workload} cannot be evicted`;
    return obstacle ? warn(message, obstacle) : [];
  });
  if (stuck.length <= MAX_OBSTACLES) return stuck;
  const more = `${counted(stuck.length - MAX_OBSTACLES, 'more workload')} cannot be evicted`;
  return [...stuck.slice(0, MAX_OBSTACLES), warn(more, 'see to those above, and run "drover doctor" again')];
}

/** The pods that run now stand for those of the next upgrade. */
export function checkRollouts(snapshot: Snapshot, policy: Policy, now: Instant): Finding[] {
  const view = viewOfDump(snapshot, policy, now);
  return previewSources(view, now).rollouts.flatMap((preview, i) => {
    const rollout = rolloutsIn(view)[i];
    if (!rollout || (!rollout.nodes && rollout.drivers.length === 0)) return [];
    const impacts = impactOf(preview);
    const nodes = nodesOfRollout(rollout.policy, snapshot, policy.accelerators);
    const problems = [
      ...checkNodeRollout(rollout.policy, snapshot, policy),
      ...checkRacks(rollout.policy, nodes, snapshot.Node),
      ...checkValidators(`rollout ${rollout.name}`, rollout.policy.validatorSelector, nodes, snapshot.Pod),
      ...checkEvictions(rollout, impacts, snapshot),
    ];
    const isReady = problems.length === 0 && !rollout.blocker && !rollout.off;
    const verdict = isReady ? [findingsOf(`rollout ${rollout.name}`).ok('ready')] : problems;
    return [...verdict, ...checkJobs(rollout.name, impacts)];
  });
}
