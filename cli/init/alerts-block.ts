import example from '../../examples/alerts/policy.yaml?raw';
import { gpuExporters, LOAD_RULES } from '../doctor/alerts.ts';
import type { HealthObjects } from '../doctor/health.ts';

/** The example's own text, so that the two cannot differ. */
const RULES = example.slice(example.indexOf('  rules:'));

/** The `alerts` block as YAML, for a cluster that has a GPU exporter. */
export function alertsBlock(seen: HealthObjects, hasTests: boolean): { yaml: string; warnings: string[] } {
  const [exporter] = gpuExporters(seen);
  if (!exporter) return { yaml: '', warnings: [] };
  // The Prometheus operator gives Alertmanager this Service, and node_exporter mostly runs beside it.
  const { namespace = 'monitoring' } = seen.DaemonSet.find(({ name }) => name.includes('node-exporter')) ?? {};
  const address = JSON.stringify(`http://alertmanager-operated.${namespace}.svc:9093`);
  const rules = hasTests ? RULES.replaceAll('remedy: hold', 'remedy: test') : RULES;
  return {
    yaml: `\n\n# The alerts of examples/alerts/rules.yaml are faults.\nalerts:\n  alertmanager: ${address}\n${rules.trimEnd()}`,
    warnings: [
      `DaemonSet ${exporter} exports the health of GPUs: ${LOAD_RULES}, and check alerts.alertmanager, which is a guess`,
    ],
  };
}
