import { loadWholeView } from '../../shared/controllers/load-view.ts';
import { areListed, isStale, projectionAge } from '../../shared/engine/freshness.ts';
import { newConsequences } from '../../shared/engine/preview/policy-consequences.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { diffPolicies } from '../../shared/model/policy-diff.ts';
import { formatDuration, type Instant } from '../../shared/model/time.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import type { Table } from '../../shared/projection/table.ts';
import { closedGate } from './gate.ts';

/** How a policy differs from the stored one, and what that would set off. No effects are known of an unseen cluster. */
export async function previewPolicy(table: Table, policy: Policy, now: Instant) {
  const [view, checkpoints] = await Promise.all([loadWholeView(table), loadCheckpoints(table)]);
  const effects = areListed(checkpoints, ['Pod', 'Node']) ? newConsequences(view, policy, now) : undefined;
  const age = projectionAge(checkpoints, KINDS, now) ?? 0;
  // An observing Drover holds no Lease, and takes it as soon as it enforces, unless another has it.
  const { leadership } = view.controls;
  const controls = { ...view.controls, policy, leadership: leadership?.other && leadership };
  const gate = effects?.length ? closedGate({ controls, stored: true, now }) : undefined;
  const warnings = [
    !effects && 'it has not listed its cluster yet, so what would be evicted, cordoned or repaired is not known',
    isStale(age) && `its view of the cluster is ${formatDuration(age)} old`,
    gate && `for now that would be held back: ${gate}`,
  ].filter((each) => typeof each === 'string');
  return { changes: diffPolicies(view.controls.policy, policy), effects, warnings };
}
