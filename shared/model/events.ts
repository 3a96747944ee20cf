// Every handler loads this, and zod's full API would be a fifth of its bundle.
import * as z from 'zod/mini';

export const CLUSTER_SOURCE = 'drover.cluster';

const name = z.string().check(z.minLength(1), z.maxLength(253));
const part = z.optional(z.string().check(z.maxLength(253)));
const namespaced = z.object({ namespace: name, name });

export const deviceSelector = z.object({ driver: part, pool: part, device: part });

/** The detail of each cluster event. An event is only a hint: it names a key, and the handler loads the state. */
export const CLUSTER_EVENTS = {
  /** `taintedNode` is the node of a slice that has, or had, a taint. */
  SliceTainted: z.extend(deviceSelector, { taintedNode: z.optional(name) }),
  ClaimChanged: namespaced,
  /**
   * `node` is where the pod runs or is meant to; `agent` is set for a DaemonSet's pod and a mirror pod,
   * and `unhealthy` for one that reports, or reported, a device as unhealthy.
   */
  PodChanged: z.extend(namespaced, {
    node: z.optional(name),
    agent: z.optional(z.boolean()),
    unhealthy: z.optional(z.boolean()),
    gang: z.optional(z.string().check(z.minLength(1), z.maxLength(1024))),
  }),
  /** `withState` if `NodeStateChanged` tells of the same change; `marksOnly` if no label but Drover's own has changed. */
  NodeLabelChanged: z.object({ name, withState: z.optional(z.boolean()), marksOnly: z.optional(z.boolean()) }),
  NodeStateChanged: z.object({ name }),
  DaemonSetGenerationChanged: namespaced,
  PoolChanged: z.object({ kind: z.enum(['NodePool', 'NodeClaim']), name }),
  PolicyChanged: z.object({}),
};

export type ClusterEventType = keyof typeof CLUSTER_EVENTS;
export type DetailOf<T extends ClusterEventType> = z.output<(typeof CLUSTER_EVENTS)[T]>;
export type ClusterEvent = { [T in ClusterEventType]: { type: T; detail: DetailOf<T> } }[ClusterEventType];
