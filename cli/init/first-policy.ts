// The policy that `init` writes, as YAML with comments.

import alertsExample from '../../examples/alerts/policy.yaml?raw';
import example from '../../examples/policy.yaml?raw';
import { whyNoReboot } from '../../shared/engine/actions/calls.ts';
import { placementOf } from '../../shared/engine/placement/should-run.ts';
import { DEFAULT_POLICY, DEFAULT_REPAIR } from '../../shared/model/default-policy.ts';
import { gpuExporters, LOAD_RULES } from '../doctor/alerts.ts';
import { hasNvidiaSlices } from '../doctor/escalation.ts';
import { otherRepairers } from '../doctor/health.ts';
import { findHealthSources, type HealthObjects } from '../doctor/nodes.ts';
import type { LoadedCluster } from '../input/cluster.ts';
import { formatYaml } from '../output/print.ts';
import { counted, lines } from '../output/terminal.ts';
import { VALIDATOR } from './driver-daemonsets.ts';
import { objectsOfKind } from './take-over.ts';

const START = `# Drover only records what it would do until the mode is "enforce".
version: 1
mode: observe
`;

// These are the examples' own text, so that the two cannot differ, and the comments come along.
const EVICTION = /^eviction:.*?(?=^\S)/ms.exec(example)?.[0];
const RULES = alertsExample.slice(alertsExample.indexOf('  rules:'));

const NO_EVICTION = `
# NVIDIA's DRA driver was not found. Once it runs, "drover init" also writes rules for its health taints.

`;

/** The tests of examples/pods by their PodTemplate's name, with the settings that their comments give. */
const TESTS = {
  'dcgm-diag': 'timeoutSeconds: 3600, inconclusiveExitCodes: [217, 222, 235]',
  'nccl-bandwidth': 'timeoutSeconds: 900',
};

export const TEST_TEMPLATES = Object.keys(TESTS).map((name) => ({ namespace: 'drover', name }));

/** `tests` as YAML, indented for the `repair` block. Empty if there are none. */
function testsBlock(cluster: LoadedCluster): string {
  const templates = objectsOfKind(cluster, 'PodTemplate').map(({ raw }) => raw.metadata);
  const tests = Object.entries(TESTS).flatMap(([name, settings]) => {
    const template = templates.find((each) => each.name === name);
    if (!template) return [];
    return `    - { podTemplate: ${JSON.stringify(`${template.namespace ?? 'default'}/${name}`)}, ${settings} }`;
  });
  return tests.length > 0 ? `  tests:\n${tests.join('\n')}` : '';
}

/**
 * The `repair` block for a cluster, as YAML, with a warning of each other repairer. The provider is always manual: to have
 * machines rebooted must be somebody's decision, and not come along with `mode: enforce`.
 */
function repairBlock(seen: HealthObjects, tests: string, warnings: string[]): string {
  const { nodes, sources } = findHealthSources(seen, DEFAULT_POLICY.accelerators);
  if (nodes.length === 0) return '# No GPU node was found. To have those with a fault repaired, add "repair: {}".';
  for (const { message, remedy } of otherRepairers(seen, nodes)) warnings.push(`${message}. ${remedy}`);
  const validators = seen.DaemonSet.filter(({ matchLabels }) => `app=${matchLabels.app}` === VALIDATOR);
  // A node that has no validator would never return.
  const validated = nodes.every((node) =>
    validators.some(({ template }) => placementOf(template, node).shouldKeepRunning),
  );
  const onEc2 = nodes.every((node) => !whyNoReboot(node, { provider: 'aws' }));
  return lines([
    '# A node with a confirmed GPU fault is drained, and returns once it has rebooted and is well.',
    ...sources.map((each) => `# Found on ${each.nodes.length} of ${counted(nodes.length, 'GPU node')}: ${each.name}.`),
    'repair:',
    `  # A person reboots the machine. ${onEc2 ? 'These are EC2 instances, so with "aws" Drover would.' : 'With a template, a remediation operator would.'}`,
    '  provider: manual',
    `  maxUnavailable: ${DEFAULT_REPAIR.maxUnavailable}`,
    validated && `  validatorSelector: ${VALIDATOR}`,
    tests,
  ]);
}

/** The `alerts` block as YAML, for a cluster that has a GPU exporter. */
function alertsBlock(seen: HealthObjects, hasTests: boolean, warnings: string[]): string {
  const [exporter] = gpuExporters(seen);
  if (!exporter) return '';
  warnings.push(
    `DaemonSet ${exporter} exports the health of GPUs: ${LOAD_RULES}, and check alerts.alertmanager, which is a guess`,
  );
  // The Prometheus operator gives Alertmanager this Service, and node_exporter mostly runs beside it.
  const { namespace = 'monitoring' } = seen.DaemonSet.find(({ name }) => name.includes('node-exporter')) ?? {};
  const address = JSON.stringify(`http://alertmanager-operated.${namespace}.svc:9093`);
  const rules = hasTests ? RULES.replaceAll('remedy: hold', 'remedy: test') : RULES;
  return `\n\n# The alerts of examples/alerts/rules.yaml are faults.\nalerts:\n  alertmanager: ${address}\n${rules.trimEnd()}`;
}

export function firstPolicy(cluster: LoadedCluster, rollouts: object[]): { yaml: string; warnings: string[] } {
  const { snapshot } = cluster;
  const warnings: string[] = [];
  const eviction = hasNvidiaSlices(snapshot) ? EVICTION : NO_EVICTION;
  const tests = testsBlock(cluster);
  const repair = repairBlock(snapshot, tests, warnings);
  const alerts = alertsBlock(snapshot, !!tests, warnings);
  return { yaml: `${START}${eviction}${repair}${alerts}\n\n${formatYaml({ rollouts })}\n`, warnings };
}
