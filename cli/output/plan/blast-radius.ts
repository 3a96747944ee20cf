import { someOf } from '../../../shared/model/text.ts';
import type { BlastRadius } from '../../insight/blast-radius.ts';
import { counted, paint, plain } from '../terminal.ts';

export function describeBlastRadius(radius: BlastRadius): string | undefined {
  const { sources, devices, pods, nodes, workloads, namespaces } = radius;
  if (!sources && devices === 0) return undefined;
  const heading = paint('bold', `Blast radius${sources ? ` of ${someOf(sources, 3)}` : ''}`);
  const harm =
    pods === 0
      ? 'no pod evicted'
      : `${counted(pods, 'pod')} evicted from ${counted(nodes, 'node')}, in ${counted(workloads.length, 'workload')} and ${counted(namespaces.length, 'namespace')} (${someOf(namespaces, 5)})`;
  return `${heading}: ${plain(`${counted(devices, 'device')} tainted; ${harm}`)}.`;
}
