import { spellTaint } from '../../model/eviction.ts';
import type { Toleration } from '../../model/objects/claim.ts';
import type { PodTemplate } from '../../model/objects/daemonset.ts';
import type { Node } from '../../model/objects/node.ts';
import { affinityMismatch, selectorMismatch } from '../kube/affinity.ts';
import { tolerates } from '../kube/tolerations.ts';

interface Placement {
  /** A pod would be put on the node if it had none. */
  shouldRun: boolean;
  /** A pod that is already there may stay. */
  shouldKeepRunning: boolean;
  /** Why the node is left out. */
  reason?: string;
}

export type PlacedNode = Pick<Node, 'name' | 'labels' | 'taints'>;

const automatic = (effect: string, ...names: string[]): Toleration[] =>
  names.map((name) => ({ key: `node.kubernetes.io/${name}`, operator: 'Exists', effect }));

const AUTOMATIC = [
  ...automatic('NoExecute', 'not-ready', 'unreachable'),
  ...automatic('NoSchedule', 'disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'),
];
const AUTOMATIC_ON_HOST_NETWORK = [...AUTOMATIC, ...automatic('NoSchedule', 'network-unavailable')];

/** The tolerations that the DaemonSet controller adds to each of its pods. */
export const automaticTolerations = ({ hostNetwork }: PodTemplate): Toleration[] =>
  hostNetwork ? AUTOMATIC_ON_HOST_NETWORK : AUTOMATIC;

/** The scheduler's tests of name, labels and taints, for a pod with `added` tolerations beside its own. */
export function admissionOf(template: PodTemplate, node: PlacedNode, added: readonly Toleration[] = []): Placement {
  const mismatch =
    template.nodeName && template.nodeName !== node.name
      ? `nodeName is ${template.nodeName}`
      : (selectorMismatch(template.nodeSelector, node.labels) ?? affinityMismatch(template.affinity, node));
  if (mismatch) return { shouldRun: false, shouldKeepRunning: false, reason: mismatch };

  const untolerated = (effect: string) =>
    node.taints.find((taint) => {
      const covers = (toleration: Toleration) => tolerates(toleration, taint);
      return taint.effect === effect && !template.tolerations.some(covers) && !added.some(covers);
    });
  const taint = untolerated('NoExecute') ?? untolerated('NoSchedule');
  if (!taint) return { shouldRun: true, shouldKeepRunning: true };
  const reason = `taint ${spellTaint(taint)} is not tolerated`;
  return { shouldRun: false, shouldKeepRunning: taint.effect === 'NoSchedule', reason };
}

/** The DaemonSet controller's two answers. Conditions, cordons and free resources play no part in them. */
export function placementOf(template: PodTemplate, node: PlacedNode): Placement {
  return admissionOf(template, node, automaticTolerations(template));
}
