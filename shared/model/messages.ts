import * as z from 'zod/mini';
import { chatEvent } from './chat.ts';
import { deviceSelector } from './events.ts';

const key = z.string().check(z.minLength(1), z.maxLength(600));
const shard = z.int().check(z.minimum(0));
const batchOf = <T extends z.ZodMiniType>(item: T) => z.array(item).check(z.maxLength(100));

const podEvent = z.object({
  about: z.object({ kind: z.enum(['Pod', 'Node']), namespace: z.optional(key), name: key, uid: key }),
  type: z.enum(['Normal', 'Warning']),
  reason: z.string(),
  message: z.string(),
  annotations: z.optional(z.record(z.string(), z.string())),
  occasion: z.unknown(),
});

const evictMessage = z.discriminatedUnion('type', [
  /** Pods whose records ask for `evict`, each with the time that it was asked for. */
  z.object({ type: z.literal('pods'), pods: batchOf(z.object({ pod: key, at: z.number() })) }),
  /** Pods that have been given a deadline which is still ahead. */
  z.object({ type: z.literal('warn'), pods: batchOf(key) }),
  /** The Events of a mass eviction, and when they happened. */
  z.object({ type: z.literal('events'), events: batchOf(podEvent), at: z.number() }),
  /** Pods to decide again. */
  z.object({ type: z.literal('review'), pods: batchOf(key) }),
  /** Taints that name no pool have changed, and a walk over every pool may be due. */
  z.object({ type: z.literal('walk') }),
  /** One page of the pods that hold selected devices. */
  z.object({
    type: z.literal('page'),
    selector: deviceSelector,
    shard,
    after: z.optional(z.string().check(z.maxLength(1024))),
    /** Scheduler began this walk, ahead of a deadline. */
    nearing: z.optional(z.boolean()),
  }),
  /** From Scheduler: a deadline that this rule or pool gave is near. */
  z.object({
    type: z.literal('deadline'),
    cause: z.union([z.object({ rule: key }), z.object({ driver: key, pool: key })]),
    at: z.number(),
  }),
]);

/** The totals that are counted from the nodes' summary rows. */
const TOTALS = ['rollouts', 'pools', 'coverage', 'gangs'] as const;
export type Total = (typeof TOTALS)[number];

const recountMessage = z.discriminatedUnion('type', [
  z.object({ type: z.literal('count'), total: z.enum(TOTALS) }),
  /** A time has come at which a total may give another result, such as the end of a soak. */
  z.object({ type: z.literal('remind'), total: z.enum(TOTALS) }),
  /** One page of the nodes whose rows are to be worked out again. */
  z.object({ type: z.literal('nodes'), shard, after: z.optional(key) }),
]);

/** Nodes to take a step on. `at` is set by a timer, which counts only if the node's record still asks for that time. */
const upgradeMessage = z.object({ nodes: batchOf(key), at: z.optional(z.number()) });

/** What each queue carries. Like an event, a message is only a hint. */
export const MESSAGES = {
  /** A notice to pass on, or a time at which those that wait may be due. */
  chat: z.union([chatEvent, z.object({ type: z.literal('send'), at: z.optional(z.number()) })]),
  evict: evictMessage,
  /** The same consumer, for the messages that no pod's deletion waits on directly. */
  'fan-out': evictMessage,
  'upgrade-node': upgradeMessage,
  recount: recountMessage,
  /** A node whose machine may be due for its reboot or replacement on AWS. */
  'repair-machine': z.object({ node: key }),
};

export type QueueName = keyof typeof MESSAGES;
export type MessageOf<Q extends QueueName> = z.output<(typeof MESSAGES)[Q]>;
