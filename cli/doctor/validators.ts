// Whether every node has the validator pod without which it would never return to service.

import { repairPolicyFor } from '../../shared/engine/health/faults.ts';
import { selectPods } from '../../shared/engine/kube/pods.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Pod } from '../../shared/model/objects/pod.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { parseSelector } from '../../shared/model/selector.ts';
import { type Finding, findingsOf } from './finding.ts';
import { findHealthSources, type HealthObjects, named } from './health.ts';

export function checkValidators(
  check: string,
  selector: string | undefined,
  nodes: Node[],
  pods: readonly Pod[],
): Finding[] {
  if (!selector) return [];
  const validated = new Set(selectPods(parseSelector(selector), pods).map(({ nodeName }) => nodeName));
  const without = nodes.filter(({ name }) => !validated.has(name));
  if (without.length === 0) return [];
  const message = `no pod matches ${selector} on ${named(without)}, which would be drained and never return`;
  return [findingsOf(check).warn(message, 'correct validatorSelector, or run the validator on those nodes')];
}

export function checkRepairValidators(seen: HealthObjects, pods: readonly Pod[], policy: Policy): Finding[] {
  const covered = findHealthSources(seen, policy.accelerators).nodes.filter((node) => repairPolicyFor(policy, node));
  return checkValidators('repair', policy.repair?.validatorSelector, covered, pods);
}
