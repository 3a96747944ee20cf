// A node asks to be emptied while it has a confirmed fault that the policy repairs.

import type { Blocker } from '../../model/blocker.ts';
import { unique } from '../../model/collections.ts';
import { type Fault, isProviderMaintenance } from '../../model/fault.ts';
import { type NodeRow, operationOf, requestOf, upgradeByRepair } from '../../model/node-row.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { Policy } from '../../model/policy.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { LONGEST_CORDON, REPAIR, type RequestFaults, type Urgency } from '../../model/request.ts';
import { parseSelector } from '../../model/selector.ts';
import type { Instant } from '../../model/time.ts';
import { machineChecks, noRelapse } from '../checks/health.ts';
import type { NodeState } from '../fleet-view.ts';
import { faultsToRepair, isPlannedWork, repairPolicyFor, seriousFaults } from '../health/faults.ts';
import { inventorySize } from '../health/inventory.ts';
import { nodePoolOf } from '../health/machine-record.ts';
import { firstCheckSeconds } from '../health/signals.ts';
import { countGpus, holdsGpu } from '../kube/gpu-pods.ts';
import { activePods, belongsToNode, claimsHeldBy, selectPods } from '../kube/pods.ts';
import { workPods } from '../operation/drain.ts';
import { otherOwner, repairVeto } from '../operation/owners.ts';
import type { NodeInputs, Plan, Request } from '../operation/request.ts';
import { VALIDATOR_POLL } from '../operation/request.ts';
import { whyUnvalidated } from '../rollouts/driver-readiness.ts';
import { describeStuck, isStuck } from '../workloads/stuck.ts';
import { chooseAction, whyNoDrain } from './remedy.ts';
import { awaitedPods, freeGpus } from './work.ts';

/** The shortest soak, where the policy gives none. */
const SOAK_SECONDS = 300;

export const soakSecondsOf = (policy: RepairPolicy, faults: RequestFaults | undefined): number =>
  policy.soakSeconds ?? Math.max(SOAK_SECONDS, faults?.firstCheckSeconds ?? 0);

/** A person's request with no `--before` is due at the time that it was made. Only a monitor's fault is urgent. */
function urgencyOf(faults: Fault[], now: Instant): Urgency {
  if (faults.some((fault) => !fault.canWait && !isPlannedWork(fault))) return { kind: 'now' };
  const dueAt = (some: Fault[]) =>
    Math.min(...some.map(({ canWait, deadline, since }) => (canWait && deadline) || since));
  const bindingAt = dueAt(faults.filter(isPlannedWork));
  const ownAt = dueAt(faults.filter((fault) => !isPlannedWork(fault)));
  // A Job can delay a deadline that is not binding, so the binding deadline takes over on its last day.
  const binding = bindingAt <= ownAt || now >= bindingAt - LONGEST_CORDON;
  return { kind: 'by', at: binding ? bindingAt : ownAt, binding };
}

/** `known` holds the faults that the node's operation has been for so far. */
function summarize(faults: Fault[], known: RequestFaults | undefined, now: Instant): RequestFaults {
  if (faults.length === 0) return known ?? { codes: [], since: now };
  return {
    codes: unique(faults.map(({ code }) => code)),
    since: Math.min(known?.since ?? now, ...faults.map(({ since }) => since)),
    planned: faults.every(isPlannedWork) || undefined,
    requested: faults.some(({ source }) => source === 'person') || undefined,
    onHold: faults.some(({ source, remedy }) => source === 'person' && remedy === 'hold') || undefined,
    firstCheckSeconds: Math.max(known?.firstCheckSeconds ?? 0, ...faults.map(firstCheckSeconds)) || undefined,
  };
}

/** The pod holds every GPU of the node, or its kubelet or a fault names one of its devices. */
function holdsFaultyGpu(pod: StoredPod, row: NodeRow, { claims }: NodeState, { accelerators }: Policy): boolean {
  const faulty = faultsToRepair(row).flatMap(({ devices = [] }) => devices);
  const held = claimsHeldBy(pod, claims).flatMap(({ devices }) => devices);
  const total = row.health ? inventorySize(row.health.inventory) : 0;
  return (
    !!pod.unhealthy ||
    held.some(({ pool, device }) => faulty.includes(`${pool}/${device}`)) ||
    (total > 0 && countGpus(pod, claims, accelerators) >= total)
  );
}

function ownerBlocker(row: NodeRow, { node }: NodeState): Blocker | undefined {
  const detail = otherOwner(node, row) ?? (row.health?.requested ? undefined : repairVeto(node));
  return detail ? { code: 'other-owner', detail } : undefined;
}

interface Repair {
  faults: Fault[];
  summary: RequestFaults;
  urgency: Urgency;
  policy: RepairPolicy;
}

function planRepair(
  { faults, summary, urgency, policy }: Repair,
  row: NodeRow,
  { state, view, now }: NodeInputs,
): Plan {
  const fleetPolicy = view.controls.policy;
  const { accelerators } = fleetPolicy;
  const { node, claims } = state;
  const { validatorSelector } = policy;
  const operation = operationOf(row, REPAIR);
  const active = activePods(state);
  const drainable = active.filter((pod) => !belongsToNode(pod) && !isStuck(pod, node, now));
  const stuck = describeStuck(active.filter((pod) => isStuck(pod, node, now)));
  const validators = validatorSelector ? selectPods(parseSelector(validatorSelector), active) : [];
  const cause = { codes: summary.codes, planned: summary.planned };
  const nodePool = nodePoolOf(fleetPolicy, node);
  const facts = { ...state, policy, cause, faults, faultSince: summary.since, nodePool, stuck, now };
  const toDrain = {
    drains: [{ key: 'repair.drain', policy: policy.drain, pods: drainable }],
    gpuPods: drainable.filter((pod) => holdsGpu(pod, claims, accelerators)),
  };
  // A person's or the cloud's deadline lets all GPU work run on, replicas included.
  const awaited = faults.some(isPlannedWork) ? workPods(toDrain) : awaitedPods(toDrain);
  const machine = {
    state,
    inventory: row.health?.inventory,
    accelerators,
    faults: seriousFaults(row),
    validators: whyUnvalidated(validators, validatorSelector),
    now,
  };
  return {
    ...toDrain,
    awaited: urgency.kind === 'by' ? awaited : [],
    group: upgradeByRepair(row)?.group,
    tests: policy.tests,
    protectJobs: true,
    gangs: policy.gangs !== 'off',
    noticeSeconds: 0,
    maxHoldSeconds: 0,
    stuck,
    holdsFaultyGpu: (pod) => holdsFaultyGpu(pod, row, state, fleetPolicy),
    satisfied: faults.length === 0 ? 'no fault calls for it any more' : undefined,
    stop: ownerBlocker(row, state) ?? whyNoDrain(operation, facts),
    action: (current) => chooseAction(current, facts),
    checks: [noRelapse(faults, now), ...machineChecks(machine)],
    checkTimeoutSeconds: policy.validationTimeoutSeconds,
    checkPollMs: validatorSelector ? VALIDATOR_POLL : undefined,
    soakSeconds: soakSecondsOf(policy, summary),
  };
}

/** A repair that can wait starts on the last day before its deadline, or earlier if the cordon would idle no work. */
function whyNotDue(
  { urgency, faults }: Repair,
  plan: Plan,
  row: NodeRow,
  { state, view, now }: NodeInputs,
): Blocker | undefined {
  if (urgency.kind !== 'by' || now >= urgency.at - LONGEST_CORDON) return undefined;
  const isFree = plan.awaited.length === 0 && !faults.every(isProviderMaintenance);
  // Waiting cordoned would keep out a rollout, whose drain serves the repair too.
  const mayWaitCordoned =
    !faults.some(isPlannedWork) &&
    !Object.values(row.upgrades).some(({ upToDate }) => upToDate === false) &&
    freeGpus(plan, state, view.controls.policy.accelerators) <= 0;
  return isFree || mayWaitCordoned ? undefined : { code: 'not-due', until: urgency.at - LONGEST_CORDON };
}

export function repairRequests(row: NodeRow, inputs: NodeInputs): Request[] {
  const { state, view, now } = inputs;
  const faults = faultsToRepair(row);
  const policy = repairPolicyFor(view.controls.policy, state.node);
  const operation = operationOf(row, REPAIR);
  if (!operation && (!policy || faults.length === 0)) return [];

  const known = operation && requestOf(row, REPAIR);
  const summary = summarize(faults, known?.faults, now);
  const urgency: Urgency = faults.length > 0 ? urgencyOf(faults, now) : (known?.urgency ?? { kind: 'now' });
  const purpose = `for the repair of ${summary.codes.join(' and ') || 'a fault'}`;
  const request = { source: REPAIR, urgency, faults: summary, purpose };
  if (!policy)
    return [{ ...request, plan: { code: 'switched-off', detail: 'the policy no longer repairs this node' } }];
  const repair = { faults, summary, urgency, policy };
  const plan = planRepair(repair, row, inputs);
  return [{ ...request, plan, blocker: ownerBlocker(row, state) ?? whyNotDue(repair, plan, row, inputs) }];
}
