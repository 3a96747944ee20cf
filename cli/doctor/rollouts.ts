// Whether each rollout can start on its nodes and empty them, and what it would do to their jobs.

import { isLeaving } from '../../shared/engine/kube/pods.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { previewSources } from '../../shared/engine/preview/evictions.ts';
import { type Impact, impactOf } from '../../shared/engine/preview/impact.ts';
import { whyNotPossible } from '../../shared/engine/requests/node-upgrade.ts';
import { type Rollout, rolloutsIn } from '../../shared/engine/rollouts/setup.ts';
import { workloadKeyOf } from '../../shared/engine/workloads/names.ts';
import { budgetsOver, type Workloads, workloadsIn } from '../../shared/engine/workloads/workloads.ts';
import { describeBlocker } from '../../shared/model/blocker.ts';
import { groupBy } from '../../shared/model/collections.ts';
import { fieldsAt, type Json } from '../../shared/model/json.ts';
import { keyOf, type RawObject } from '../../shared/model/kinds.ts';
import { NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { Pod } from '../../shared/model/objects/pod.ts';
import type { Policy } from '../../shared/model/policy.ts';
import type { RolloutPolicy } from '../../shared/model/rollout-policy.ts';
import { someOf } from '../../shared/model/text.ts';
import type { Instant } from '../../shared/model/time.ts';
import { describeRisk, EXIT_ZERO, namesOf } from '../output/impact.ts';
import { counted } from '../output/terminal.ts';
import { type Finding, findingsOf, named } from './finding.ts';
import { checkValidators } from './health.ts';
import { type HealthObjects, nodesOfRollout } from './nodes.ts';
import { checkRacks } from './racks.ts';

const MOST_REASONS = 5;

/** A rollout that is switched off is checked too, so that its faults show before they matter. */
function checkNodeRollout({ name, nodes, upgradePolicy }: RolloutPolicy, selected: Node[], snapshot: Snapshot) {
  if (!nodes) return [];
  const { warn, fail } = findingsOf(`rollout ${name}`);
  const stop = upgradePolicy.autoUpgrade ? fail : warn;
  if (selected.length === 0)
    return [
      stop(nodes.selector ? `no node matches ${nodes.selector}` : 'no node has accelerators', 'correct nodes.selector'),
    ];

  const claimed = new Set(snapshot.NodeClaim.map(({ nodeName }) => nodeName));
  const whyLeft = (node: Node) => {
    if (nodes.until.undrifted && !claimed.has(node.name)) return 'it has no Karpenter NodeClaim that could drift';
    const blocker = whyNotPossible({ nodes }, { node });
    return blocker && describeBlocker(blocker);
  };
  const left = selected.filter(whyLeft);
  const report = left.length === selected.length ? stop : warn;
  const remedy = 'leave those nodes out with nodes.selector, or change nodes.until, nodes.action or nodes.provider';
  return [...groupBy(left, whyLeft)]
    .slice(0, MOST_REASONS)
    .map(([why, alike]) => report(`cannot start on ${named(alike)}: ${why}`, remedy));
}

/** What the rollout would do to the jobs that are running now. */
function checkJobs(rollout: string, workloads: Impact[]): Finding[] {
  const { info, warn, verdict } = findingsOf('jobs');
  const unchecked = namesOf(workloads, 'unchecked');
  const trusting = namesOf(workloads, 'trustsExitZero');
  const split = workloads.flatMap(({ workload, reason, interruptions }) =>
    reason && interruptions > 1 ? workload : [],
  );
  const risks = workloads.map(
    ({ workload, risk }) =>
      risk &&
      warn(
        `in the rollout ${rollout}, ${workload} ${describeRisk(risk)}`,
        'ask its owner for that change; see docs/jobs.md',
      ),
  );
  if (unchecked.length > 0)
    risks.push(
      warn(
        `not checked against their retries: ${someOf(unchecked)}`,
        'run this as a user who may get jobs and jobsets',
      ),
    );
  const findings = verdict(
    risks,
    `the rollout ${rollout} would fail no Job, among the ${counted(workloads.length, 'workload')} on its nodes`,
  );
  if (split.length > 0)
    findings.push(
      info(
        `the rollout ${rollout} cannot take ${someOf(split)} whole`,
        '"drover forecast" shows what that costs, and what a larger gangs.maxNodes would save',
      ),
    );
  if (trusting.length > 0)
    findings.push(warn(`in ${someOf(trusting)}, ${EXIT_ZERO}`, 'see that they exit with 143 after their checkpoint'));
  return findings;
}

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
      ...checkNodeRollout(rollout.policy, nodes, snapshot),
      ...checkRacks(rollout.policy, nodes, snapshot.Node),
      ...checkValidators(`rollout ${rollout.name}`, rollout.policy.validatorSelector, nodes, snapshot.Pod),
      ...checkEvictions(rollout, impacts, snapshot),
    ];
    const isReady = problems.length === 0 && !rollout.blocker && !rollout.off;
    const verdict = isReady ? [findingsOf(`rollout ${rollout.name}`).ok('ready')] : problems;
    return [...verdict, ...checkJobs(rollout.name, impacts)];
  });
}

const STOP_DRIFT =
  'add {nodes: "0", reasons: [Drifted]} to spec.disruption.budgets, and keep a budget for Empty and Underutilized, as the default of 10% then goes; no budget stops expireAfter';

/** A budget with a schedule holds only for a part of the time. */
const stopsDrift = ({ nodes, reasons, schedule }: Json) =>
  /^0+%?$/.test(String(nodes)) && !schedule && (!Array.isArray(reasons) || reasons.includes('Drifted'));

/** Whether Karpenter would replace drifted nodes before a rollout does. `nodePools` are untrimmed. */
export function checkDrift(seen: HealthObjects, nodePools: RawObject[], policy: Policy): Finding[] {
  const eager = nodePools.filter((pool) => !fieldsAt(pool, 'spec.disruption.budgets').some(stopsDrift));
  return policy.rollouts.flatMap((rollout) => {
    if (rollout.nodes?.action !== 'replace') return [];
    const own = new Set(
      nodesOfRollout(rollout, seen, policy.accelerators).map(({ labels }) => labels[NODE_POOL_LABEL]),
    );
    const names = eager.map(({ metadata }) => metadata.name).filter((name) => own.has(name));
    const message = `Karpenter would replace the drifted nodes of NodePool ${someOf(names)} first, one by one`;
    return names.length > 0 ? findingsOf(`rollout ${rollout.name}`).warn(message, STOP_DRIFT) : [];
  });
}
