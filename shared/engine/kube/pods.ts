import { keyOf } from '../../model/kinds.ts';
import type { ResourceClaim } from '../../model/objects/claim.ts';
import type { Identity } from '../../model/objects/fields.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import type { Requirement } from '../../model/objects/pod-spec.ts';
import { isWhole } from '../../model/pod-links.ts';
import { someOf } from '../../model/text.ts';
import { matchesLabels } from './selectors.ts';

export function isFinished(pod: StoredPod): boolean {
  return pod.phase === 'Succeeded' || pod.phase === 'Failed';
}

/** Whether there is nothing left to evict. */
export function isLeaving(pod: StoredPod): boolean {
  return pod.terminating || isFinished(pod);
}

/** False if there is no selector, and for a pod whose labels the table does not keep. */
export const isSelected = (selector: Requirement[] | undefined, pod: StoredPod): boolean =>
  !!selector && isWhole(pod) && matchesLabels(selector, pod.labels);

/** The pods that are bound to the node, and have not finished. */
export const activePods = ({ node, pods }: { node: { name: string }; pods: readonly StoredPod[] }): StoredPod[] =>
  pods.filter((pod) => pod.nodeName === node.name && !isFinished(pod));

/** The pods that a selector matches. With no selector there are none. */
export const selectPods = (selector: Requirement[] | undefined, pods: readonly StoredPod[]): Pod[] =>
  pods.filter(isWhole).filter((pod) => isSelected(selector, pod));

/** A pod that Drover has made on a node, to test or reboot it. */
export const isOwnPod = ({ controller, agent, name }: StoredPod): boolean =>
  controller?.kind === 'Node' && !agent && /^drover-(test|reboot)-[0-9a-f]{12}$/.test(name);

/** No drain evicts these. The DaemonSet or the kubelet would put them straight back, and Drover deletes its own. */
export const belongsToNode = (pod: StoredPod): boolean =>
  pod.controller?.kind === 'DaemonSet' || !!pod.agent?.mirror || isOwnPod(pod);

/** The claims whose devices the pod holds: those that it names, owns where it must, and is reserved in. */
export function claimsHeldBy(pod: StoredPod, claims: ReadonlyMap<string, ResourceClaim>): ResourceClaim[] {
  const isPod = (other: Identity) => other.uid === pod.uid && other.name === pod.name;
  const held = new Set<ResourceClaim>();
  for (const { name, generated } of pod.claims) {
    const claim = claims.get(`${pod.namespace}/${name}`);
    if (!claim) continue;
    const { controller } = claim;
    const owned = controller && (controller.kind === 'PodGroup' ? controller.name === pod.podGroup : isPod(controller));
    const reserved = claim.reservedFor.some((consumer) =>
      consumer.resource === 'podgroups' ? consumer.name === pod.podGroup : isPod(consumer),
    );
    if (reserved && (owned || !generated)) held.add(claim);
  }
  return [...held];
}

/** `ml/a`, or `ml/a and 3 more`. */
export const namePods = (pods: StoredPod[]): string => someOf(pods.map(keyOf), 1);
