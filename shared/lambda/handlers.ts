// The three kinds of function: for an event, for a queue and for a schedule.
import middy from '@middy/core';
import sqsPartialBatchFailure from '@middy/sqs-partial-batch-failure';
import type { Context, SQSEvent, SQSRecord } from 'aws-lambda';
import type * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import type { Ports } from '../controllers/ports.ts';
import { messageOf } from '../model/errors.ts';
import { CLUSTER_EVENTS, type ClusterEventType, type DetailOf } from '../model/events.ts';
import { FORMAT, isReadable } from '../model/format.ts';
import { parseJson } from '../model/json.ts';
import { MESSAGES, type MessageOf, type QueueName } from '../model/messages.ts';
import { batchingGets } from '../projection/table.ts';
import { commonPorts, deployedPorts } from './deployed.ts';

/** Lambda's context. The embedded runtime adds its own ports, and a signal that asks for an early stop. */
interface Invocation<P> extends Context {
  ports: P;
  signal?: AbortSignal;
}

/** Adds what only some functions need to the ports that all have on AWS. */
type Connect<P> = (ports: Ports) => P | Promise<P>;

type BusEvent = { 'detail-type'?: string; detail?: unknown } | null;

const NOUNS: Record<ClusterEventType, string> = {
  SliceTainted: 'devices',
  ClaimChanged: 'resourceclaim',
  PodChanged: 'pod',
  NodeLabelChanged: 'node',
  NodeStateChanged: 'node',
  DaemonSetGenerationChanged: 'daemonset',
  PoolChanged: 'nodepool',
  PolicyChanged: 'policy',
};

/** What a failed invocation was about, named as the history names objects. The event may have any shape. */
function subjectOf(event: unknown): string | undefined {
  const { 'detail-type': type, detail } = Object(event);
  if (!Object.hasOwn(NOUNS, type)) return undefined;
  const { kind, namespace, name, driver, pool } = Object(detail);
  const parts = [kind === 'NodeClaim' ? 'nodeclaim' : NOUNS[type as ClusterEventType], namespace, name, driver, pool];
  return parts.filter((part) => typeof part === 'string').join('/');
}

/** Undefined for a message about many objects or none, whose keys are in its logged body. */
function subjectOfMessage(message: MessageOf<QueueName>): string | undefined {
  if ('node' in message) return `node/${message.node}`;
  const pods = 'pods' in message ? message.pods.map((each) => `pod/${typeof each === 'string' ? each : each.pod}`) : [];
  const objects = 'nodes' in message ? message.nodes.map((name) => `node/${name}`) : pods;
  return objects.length === 1 ? objects[0] : undefined;
}

/** Gives the invocation its ports unless it came with some, logs a failure, and sends the metrics however it ends. */
function stack<P extends Ports, E>(connect: Connect<P>) {
  const deployed = new WeakMap<Context, ReturnType<typeof deployedPorts>>();
  // Middy's early timeout runs on the real clock, which a simulation does not.
  return middy<E, unknown, Error, Invocation<P>>({ timeoutEarlyInMillis: 0 }).use({
    async before({ context }) {
      if (context.ports) return;
      const common = deployedPorts(context);
      deployed.set(context, common);
      context.ports = await connect(common.ports);
    },
    after: ({ context }) => deployed.get(context)?.flush(),
    onError({ event, context, error }) {
      const ports = context.ports ?? deployed.get(context)?.ports;
      ports?.log.error(`${context.functionName} failed: ${messageOf(error)}`, { object: subjectOf(event), error });
      deployed.get(context)?.flush();
    },
  });
}

/** The checked content of an event or a message, or why no retry could make sense of it. */
function check<T>(schema: z.ZodMiniType, content: unknown): { data: T } | { reason: string } {
  const format = (content as { format?: unknown } | null)?.format ?? FORMAT;
  if (!isReadable(format))
    return { reason: `its format is ${JSON.stringify(format).slice(0, 40)}, and this release reads ${FORMAT}` };
  const { data, error } = schema.safeParse(content, { error: english().localeError });
  if (!error) return { data: data as T };
  const issues = error.issues.slice(0, 5).map(({ path, message }) => `${path.join('.') || 'content'}: ${message}`);
  return { reason: issues.join('; ') };
}

async function setAside(ports: Ports, what: string, payload: unknown, reason: string): Promise<void> {
  ports.log.error(`set aside a malformed ${what}: ${reason}`);
  await ports.queue.setAside(payload, reason);
}

/** A function that EventBridge invokes with one type of cluster event. */
export function onEvent<T extends ClusterEventType>(
  type: T,
  act: (ports: Ports, detail: DetailOf<T>) => Promise<void>,
) {
  return stack<Ports, BusEvent>(commonPorts).handler(async (event, { ports }) => {
    const checked =
      event?.['detail-type'] === type
        ? check<DetailOf<T>>(CLUSTER_EVENTS[type], event.detail)
        : { reason: `its detail-type is not ${type}` };
    if ('reason' in checked) await setAside(ports, 'event', event, checked.reason);
    else await act({ ...ports, table: batchingGets(ports.table) }, checked.data);
  });
}

/** A queue's consumer. Only the messages that fail are delivered again. */
export function onMessages<Q extends QueueName, P extends Ports>(
  queue: Q,
  connect: Connect<P>,
  act: (ports: P, message: MessageOf<Q>) => Promise<void>,
) {
  async function consume(ports: P, { body }: SQSRecord): Promise<void> {
    const checked = check<MessageOf<Q>>(MESSAGES[queue], parseJson(body) ?? body);
    try {
      if ('reason' in checked) await setAside(ports, 'message', body, checked.reason);
      else await act({ ...ports, table: batchingGets(ports.table) }, checked.data);
    } catch (error) {
      const object = 'data' in checked ? subjectOfMessage(checked.data) : undefined;
      ports.log.error(`a message for ${queue} failed and will come again: ${messageOf(error)}`, {
        object,
        error,
        body,
      });
      // To Lambda, an invocation that reports a failed message has succeeded.
      ports.metrics.record('drover_failed_messages_total', 1);
      throw error;
    }
  }

  // Its `onError` is left out, as it would hide from Lambda an invocation that failed as a whole.
  const { after } = sqsPartialBatchFailure({ logger: () => {} });
  return stack<P, SQSEvent>(connect)
    .use({ after })
    .handler((event: SQSEvent, { ports }) => Promise.allSettled(event.Records.map((record) => consume(ports, record))));
}

/** A function that needs no more than the type of the event that invoked it. */
export function onSchedule<P extends Ports>(
  connect: Connect<P>,
  act: (ports: P, context: Invocation<P>, eventType?: string) => Promise<void>,
) {
  return stack<P, BusEvent>(connect).handler((event, context) => act(context.ports, context, event?.['detail-type']));
}
