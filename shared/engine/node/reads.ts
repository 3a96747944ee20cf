// Which workloads a node's step must read before it decides. Live reads are expensive, so the list is minimal.

import { isOpenEnded } from '../../model/blocker.ts';
import { groupBy, unique } from '../../model/collections.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { Instant } from '../../model/time.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import { staying, workPods } from '../operation/drain.ts';
import { planOf } from '../operation/request.ts';
import { requestsOf } from '../requests/sources.ts';
import { judgeRollouts } from '../rollouts/status.ts';
import { gangKey } from '../workloads/names.ts';
import { rowFor } from './row.ts';

const oneOfEachGang = (pods: StoredPod[]) => [...groupBy(pods, gangKey)].flatMap(([key, [pod]]) => (key && pod) || []);

/** Undefined if nothing is to be read: the node has no request, or an urgent one that must first cordon it. */
export function workloadsToRead(stored: NodeRow | undefined, state: NodeState, view: RolloutsView, now: Instant) {
  const known = rowFor(stored, state.node);
  const row = { ...known, upgrades: judgeRollouts(known, state, view, now).upgrades };
  const requests = requestsOf(row, { state, view, now });
  const { unschedulable } = state.node;
  const isUrgent = requests.some(({ urgency }) => urgency.kind === 'now');
  if (requests.length === 0 || (!unschedulable && isUrgent)) return undefined;

  const plans = requests.flatMap((request) => {
    const plan = planOf(request);
    // Only a cordoned node can lose pods, and a drain may take more than those of GPU work.
    const pods = plan && staying(unschedulable ? unique(plan.drains.flatMap((drain) => drain.pods)) : workPods(plan));
    return plan && pods ? { ...plan, pods, operation: operationOf(row, request.source) } : [];
  });
  const withJobs = unique(plans.flatMap(({ protectJobs, pods }) => (protectJobs ? pods : [])));
  const inGangs = unique(plans.flatMap(({ gangs, pods }) => (gangs ? pods.filter(({ gang }) => gang) : [])));
  // A gang that is about to go is read by its round, once for all its nodes.
  const { blocker, drain } = row.operation ?? {};
  const isLeftToRound = (pod: StoredPod) => !isOpenEnded(blocker) && !!drain?.readyGangs?.includes(gangKey(pod) ?? '');
  return {
    /** The source whose operation may evict in this step. */
    source: unschedulable ? (row.operation ?? row.requests.find(({ admitted }) => admitted))?.source : undefined,
    pods: plans.flatMap(({ pods }) => pods),
    /** An urgent drain learns of a disruption budget from the refusal, so it goes on if they cannot be listed. */
    needsBudgets: !isUrgent,
    withJobs,
    /** The pods whose Jobs' other pods count too. */
    withPeers: unschedulable ? withJobs.filter((pod) => !inGangs.includes(pod)) : [],
    /** One pod of each gang whose members are needed. */
    gangs: oneOfEachGang(inGangs.filter((pod) => withJobs.includes(pod) && !isLeftToRound(pod))),
    /** The gangs whose rounds are needed. */
    rounds: unique(inGangs.flatMap((pod) => gangKey(pod) ?? [])),
  };
}
