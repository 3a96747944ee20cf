import type { Fault, Inventory } from '../../model/fault.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import type { AcceleratorNames, Policy } from '../../model/policy.ts';
import { REPAIR } from '../../model/repair.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { hours, type Instant, minutes } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';
import { faultsToRepair, repairPolicyFor, seriousFaults } from '../health/faults.ts';
import { holdsGpu } from '../kube/gpu-pods.ts';
import { belongsToNode, isFinished } from '../kube/pods.ts';
import { cordonOwner, isOwnedBy } from '../maintenance/cordon.ts';
import { otherOwner, repairVeto } from '../maintenance/owners.ts';

/** What a repair sees of its node. */
export interface RepairFacts extends NodeState {
  /** Absent if the policy does not repair this node. */
  policy?: RepairPolicy;
  accelerators: AcceleratorNames;
  inventory: Inventory;
  /** Those that call for a repair. */
  faults: Fault[];
  /** Those, and the ones that are unconfirmed or older than the last reboot. */
  suspicions: Fault[];
  /** The pods that a reboot would kill and that nothing puts straight back. */
  drainable: StoredPod[];
  gpuPods: StoredPod[];
  ownCordon: boolean;
  /** Says who else has the node, or forbids its repair. */
  owner?: string;
  nodePool: string;
}

/** A repair that can wait cordons a busy node no sooner than this before its deadline. */
export const LONGEST_CORDON = hours(24);

/** A process that is stuck in a dead GPU's driver cannot be killed, and a dead node reports nothing. */
const isStuck = (pod: StoredPod, { node }: NodeState, now: Instant) =>
  pod.terminating && (node.notReady || (isWhole(pod) && now >= (pod.graceEndsAt ?? Infinity) + minutes(2)));

export const nodePoolOf = ({ pools }: Policy, { labels }: NodeState['node']): string =>
  pools.labels.map((key) => labels[key]).find(Boolean) ?? '';

export function repairFactsOf(row: NodeRow, state: NodeState, policy: Policy, now: Instant): RepairFacts {
  const { node, pods, claims } = state;
  const drainable = pods.filter(
    (pod) => pod.nodeName === node.name && !isFinished(pod) && !belongsToNode(pod) && !isStuck(pod, state, now),
  );
  return {
    ...state,
    policy: repairPolicyFor(policy, node),
    accelerators: policy.accelerators,
    inventory: row.health?.inventory ?? { resources: {} },
    faults: faultsToRepair(row),
    suspicions: seriousFaults(row),
    drainable,
    gpuPods: drainable.filter((pod) => holdsGpu(pod, claims, policy.accelerators)),
    ownCordon: isOwnedBy(cordonOwner(node, row), REPAIR),
    owner: otherOwner(node, row) ?? (row.health?.requested ? undefined : repairVeto(node)),
    nodePool: nodePoolOf(policy, node),
  };
}

/** When the first of the faults must have been seen to; undefined if one is urgent. */
export const deadlineFor = (faults: Fault[]): Instant | undefined =>
  faults.length > 0 && faults.every(({ canWait }) => canWait)
    ? Math.min(...faults.map(({ deadline, since }) => deadline ?? since))
    : undefined;

export const isCloudsToFix = ({ cloudActsBy }: Fault): boolean => cloudActsBy !== undefined;

/** Whether the node is to be taken now: it is urgent, its last day has come, or it can be done at no cost to any job. */
export function isDue({ faults, gpuPods }: RepairFacts, now: Instant): boolean {
  const before = deadlineFor(faults);
  return (
    before === undefined || now >= before - LONGEST_CORDON || (gpuPods.length === 0 && !faults.every(isCloudsToFix))
  );
}
