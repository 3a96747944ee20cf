import { whyNoReboot } from '../../shared/engine/actions/calls.ts';
import { placementOf } from '../../shared/engine/placement/should-run.ts';
import { DEFAULT_POLICY, DEFAULT_REPAIR } from '../../shared/model/default-policy.ts';
import { findHealthSources, type HealthObjects, otherRepairers } from '../doctor/health.ts';
import { counted, lines } from '../output/terminal.ts';

const VALIDATOR = 'nvidia-operator-validator';

/**
 * The `repair` block for a cluster, as YAML, and who else may repair its nodes. The provider is always manual: to have
 * machines rebooted must be somebody's decision, and not come along with `mode: enforce`.
 */
export function repairBlock(seen: HealthObjects, tests: string): { yaml: string; warnings: string[] } {
  const { nodes, sources } = findHealthSources(seen, DEFAULT_POLICY.accelerators);
  if (nodes.length === 0)
    return { yaml: '# No GPU node was found. To have those with a fault repaired, add "repair: {}".', warnings: [] };
  const validators = seen.DaemonSet.filter(({ matchLabels }) => matchLabels.app === VALIDATOR);
  // A node that has no validator would never return.
  const validated = nodes.every((node) =>
    validators.some(({ template }) => placementOf(template, node).shouldKeepRunning),
  );
  const onEc2 = nodes.every((node) => !whyNoReboot(node, { provider: 'aws' }));
  const yaml = lines([
    '# A node with a confirmed GPU fault is drained, and returns once it has rebooted and is well.',
    ...sources.map((each) => `# Found on ${each.nodes.length} of ${counted(nodes.length, 'GPU node')}: ${each.name}.`),
    'repair:',
    `  # A person reboots the machine. ${onEc2 ? 'These are EC2 instances, so with "aws" Drover would.' : 'With a template, a remediation operator would.'}`,
    '  provider: manual',
    `  maxUnavailable: ${DEFAULT_REPAIR.maxUnavailable}`,
    validated && `  validatorSelector: app=${VALIDATOR}`,
    tests,
  ]);
  return { yaml, warnings: otherRepairers(seen, nodes).map(({ message, remedy }) => `${message}. ${remedy}`) };
}
