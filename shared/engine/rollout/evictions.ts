import { entryOf } from '../../model/collections.ts';
import { type Key, keyOf } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import type { NodeUpgrade } from '../../model/upgrade.ts';
import { isEvicting, isYetToEvict } from '../../model/upgrade.ts';
import { derived, type FleetView, stateOf } from '../fleet-view.ts';
import { refusalOf } from '../maintenance/drain.ts';
import { workloadKeyOf } from '../workloads/names.ts';
import { membersOf } from './budget.ts';
import { isRestartOnly } from './detect.ts';
import { podsToEvict } from './drain-states.ts';
import { type Facts, factsOf } from './facts.ts';
import { jobOutcomeUnder, protectedAmong } from './jobs-at-risk.ts';
import { type Rollout, rolloutsIn } from './setup.ts';
import { survey } from './turns.ts';

/** A pod that must leave its node before a rollout restarts the driver there. */
export interface RolloutEviction {
  pod: StoredPod;
  rollout: string;
  row: NodeRow;
  upgrade: NodeUpgrade;
  /** The node is being emptied now. */
  begun: boolean;
  /** Why the policy does not let the rollout evict it. */
  obstacle?: string;
  /** The obstacle is that its Job is waited for. */
  spared: boolean;
}

/** The refusal that the node is waiting on. One stays on record after its pod has left in some other way. */
export function refusedEviction(upgrade: NodeUpgrade): NodeUpgrade['refusal'] {
  const { refusal, reason } = upgrade;
  return refusal && isEvicting(upgrade) && reason.includes(refusal.by) ? refusal : undefined;
}

export function podsLeaving(upgrade: NodeUpgrade, facts: Facts): Pick<RolloutEviction, 'pod' | 'obstacle'>[] {
  if (!isEvicting(upgrade) && isRestartOnly(upgrade, facts)) return [];
  const { pods, policy, block } = podsToEvict(upgrade, facts);
  return pods.map((pod) => ({ pod, obstacle: refusalOf([pod], policy, block) }));
}

/** Why each Job that is waited for keeps its pods. A view of one node has only the last count to go by. */
function sparedJobs({ name, policy }: Rollout, { rows, rolloutRecords }: FleetView): Map<string | undefined, string> {
  if (jobOutcomeUnder(policy) !== 'waits') return new Map();
  const { slots, status } = rolloutRecords.find((each) => each.name === name) ?? {};
  const spared = status ? status.protectedJobs : protectedAmong(survey(policy, membersOf(name, rows, slots)).jobs);
  return new Map(spared?.map(({ workload, reason }) => [workload, `waiting for ${workload} to end, as ${reason}`]));
}

/** By pod. A pod that several rollouts would evict is under the one that has begun, or else the first. */
export const rolloutEvictions = derived((view: FleetView): Map<Key, RolloutEviction> => {
  const found = new Map<Key, RolloutEviction>();
  const nodes = new Map(view.snapshot.Node.map((node) => [node.name, node]));
  for (const rollout of rolloutsIn(view).filter(({ off }) => !off)) {
    const spared = sparedJobs(rollout, view);
    for (const row of view.rows) {
      const [node, upgrade] = [nodes.get(row.name), entryOf(row.rollouts, rollout.name)];
      if (!node || !upgrade || upgrade.awaitsDriver || !(isEvicting(upgrade) || isYetToEvict(upgrade))) continue;
      const begun = isEvicting(upgrade);
      const facts = factsOf(rollout, stateOf(node, view), view.controls.policy.accelerators);
      for (const { pod, obstacle: refusal } of podsLeaving(upgrade, facts)) {
        const [key, obstacle] = [keyOf(pod), spared.get(workloadKeyOf(pod)) ?? refusal];
        if (begun || !found.has(key))
          found.set(key, {
            pod,
            obstacle,
            spared: spared.has(workloadKeyOf(pod)),
            rollout: rollout.name,
            row,
            upgrade,
            begun,
          });
      }
    }
  }
  return found;
});
