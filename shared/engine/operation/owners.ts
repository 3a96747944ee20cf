// Other controllers and people that have a node out of service, or that forbid its repair.
import {
  HYPERPOD_HEALTH_LABEL,
  QUARANTINE_ANNOTATION,
  QUARANTINE_TAINTS_ANNOTATION,
  REPAIR_HOLD,
} from '../../model/labels.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { HOLDS_ANNOTATION } from '../../model/operation.ts';
import { cordonOwner } from './cordon.ts';

export const NVSENTINEL_STATE_LABEL = 'dgxc.nvidia.com/nvsentinel-state';
const MEDIK8S_EXCLUDE_LABEL = 'remediation.medik8s.io/exclude-from-remediation';

const OWNERS_BY_TAINT = new Map([
  ['karpenter.sh/rebooting', 'Karpenter has begun on it'],
  ['karpenter.sh/disrupted', 'Karpenter has begun on it'],
  ['ToBeDeletedByClusterAutoscaler', 'Cluster Autoscaler is removing it'],
  ['medik8s.io/drain', 'it is in a NodeMaintenance of medik8s'],
  ['amd-gpu-unhealthy', "AMD's GPU operator has begun on it"],
]);

/** NVSentinel's annotation and label as one text, or undefined if the node has neither. */
export function quarantineMarks({ annotations, labels }: Node): string | undefined {
  return [annotations[QUARANTINE_ANNOTATION], labels[NVSENTINEL_STATE_LABEL]].filter(Boolean).join(' ') || undefined;
}

/** NVSentinel can leave its marks on a node that is back in service. Such marks are ignored under Drover's own cordon. */
function isQuarantined(node: Node, row: Partial<NodeRow>): boolean {
  const marks = quarantineMarks(node);
  if (!marks) return false;
  const applied = node.annotations[QUARANTINE_TAINTS_ANNOTATION] ?? '';
  if (node.taints.some(({ key }) => applied.includes(`"${key}"`))) return true;
  return node.unschedulable && !(cordonOwner(node, row) && marks === row.leftoverMarks);
}

/** Says which other controller visibly has the node out of service, if one does. The node is then left to it. */
export function otherOwner(node: Node, row: Partial<NodeRow> = {}): string | undefined {
  if (node.terminating) return 'the node is being deleted';
  if (isQuarantined(node, row)) return 'NVSentinel has begun on it';
  if (node.labels[HYPERPOD_HEALTH_LABEL]?.startsWith('UnschedulablePending')) return 'HyperPod has begun on it';
  return node.taints.map(({ key }) => OWNERS_BY_TAINT.get(key)).find(Boolean);
}

/** Says which mark of a person forbids the node's repair, if one does. */
export function repairVeto({ labels, annotations }: Node): string | undefined {
  if (labels[MEDIK8S_EXCLUDE_LABEL] === 'true') return `it has the label ${MEDIK8S_EXCLUDE_LABEL}`;
  const writtenByDrover = annotations[HOLDS_ANNOTATION]?.split(',').includes(REPAIR_HOLD);
  return annotations[REPAIR_HOLD] === 'true' && !writtenByDrover ? `it has the annotation ${REPAIR_HOLD}` : undefined;
}
