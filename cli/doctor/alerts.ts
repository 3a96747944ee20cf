// Whether anything reads the GPU exporters of a cluster, and whether the policy's alerts can be read.

import { addressOf } from '../../shared/model/alerts.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { readAlerts } from '../input/alerts.ts';
import { counted } from '../output/terminal.ts';
import { type Finding, findingsOf } from './finding.ts';
import type { HealthObjects } from './nodes.ts';

const GPU_EXPORTER = /dcgm-exporter|(amd|gpu).*metrics-exporter/;

export const LOAD_RULES = 'load examples/alerts/rules.yaml into Prometheus';

/** The DaemonSets of NVIDIA's and AMD's exporters, as `namespace/name`. */
export const gpuExporters = ({ DaemonSet: daemonSets }: Pick<HealthObjects, 'DaemonSet'>): string[] =>
  daemonSets
    .filter((each) => [keyOf(each), ...Object.values(each.podLabels)].some((name) => GPU_EXPORTER.test(name)))
    .map(keyOf);

export async function checkAlerts(seen: HealthObjects, { alerts }: Policy): Promise<Finding[]> {
  const { warn, verdict } = findingsOf('alerts');
  if (!alerts) {
    const remedy = `${LOAD_RULES}, and add the alerts block that "drover init" writes`;
    return gpuExporters(seen).map((name) =>
      warn(`DaemonSet ${name} exports the health of GPUs, and the policy reads no alerts`, remedy),
    );
  }
  const problems: Finding[] = [];
  const remedy = "check the policy's alerts block and the DROVER_ALERTS_ variables; see docs/alerts.md";
  const firing = await readAlerts(alerts, seen.Node, (message) => problems.push(warn(message, remedy)));
  const ruled = firing.filter(({ labels }) => alerts.rules.some(({ alert }) => alert === labels.alertname));
  const summary = `${addressOf(alerts)} has ${counted(firing.length, 'alert')} firing, ${ruled.length} with a rule`;
  return verdict(problems.slice(0, 5), summary);
}
