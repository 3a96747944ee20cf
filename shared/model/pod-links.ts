import type { Pod, StoredPod } from './objects/pod.ts';

/** The node that a pod is on, or that an unbound agent was made for. */
export const nodeOf = (each: StoredPod): string | undefined => each.nodeName ?? each.agent?.node;

export const claimKeysOf = ({ namespace, claims }: StoredPod): string[] =>
  claims.map(({ name }) => `${namespace}/${name}`);

export const isWhole = (pod: StoredPod): pod is Pod => 'labels' in pod;

/** Whether the projection keeps the pod, so that each of its changes raises an event. */
export const isProjected = ({ agent, claims, extendedResources, gang }: StoredPod): boolean =>
  !!agent || claims.length > 0 || extendedResources.length > 0 || !!gang;
