// Whether Karpenter would replace drifted nodes before a rollout does.
import { fieldsAt, type Json } from '../../shared/model/json.ts';
import type { RawObject } from '../../shared/model/kinds.ts';
import { NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { type Finding, findingsOf } from './finding.ts';
import type { HealthObjects } from './health.ts';
import { nodesOfRollout } from './rollout-nodes.ts';

const REMEDY =
  'add {nodes: "0", reasons: [Drifted]} to spec.disruption.budgets, and keep a budget for Empty and Underutilized, as the default of 10% then goes; no budget stops expireAfter';

/** A budget with a schedule holds only for a part of the time. */
const stopsDrift = ({ nodes, reasons, schedule }: Json) =>
  /^0+%?$/.test(String(nodes)) && !schedule && (!Array.isArray(reasons) || reasons.includes('Drifted'));

/** `nodePools` are untrimmed. */
export function checkDrift(seen: HealthObjects, nodePools: RawObject[], policy: Policy): Finding[] {
  const eager = nodePools.filter((pool) => !fieldsAt(pool, 'spec.disruption.budgets').some(stopsDrift));
  return policy.rollouts.flatMap((rollout) => {
    if (rollout.nodes?.action !== 'replace') return [];
    const own = new Set(
      nodesOfRollout(rollout, seen, policy.accelerators).map(({ labels }) => labels[NODE_POOL_LABEL]),
    );
    const names = eager.map(({ metadata }) => metadata.name).filter((name) => own.has(name));
    const message = `Karpenter would replace the drifted nodes of NodePool ${someOf(names)} first, one by one`;
    return names.length > 0 ? findingsOf(`rollout ${rollout.name}`).warn(message, REMEDY) : [];
  });
}
