import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { SchedulerClient } from '@aws-sdk/client-scheduler';
import { SQSClient } from '@aws-sdk/client-sqs';
import type { Context } from 'aws-lambda';
import { eventBridgeBus } from '../aws/bus.ts';
import { CLIENT_LIMITS, dropIdleSockets } from '../aws/client-limits.ts';
import { sqsQueue } from '../aws/queue.ts';
import { eventBridgeScheduler } from '../aws/scheduler.ts';
import { setting } from '../aws/settings.ts';
import { systemClock as clock } from '../aws/system-clock.ts';
import { telemetry } from '../aws/telemetry.ts';
import type { Ports } from '../controllers/ports.ts';
import { dynamoTable } from '../projection/dynamo-table.ts';

/** The AWS adapters for the stack that the environment names. */
export function connectStack(limits: object = CLIENT_LIMITS): Omit<Ports, 'log' | 'metrics'> {
  const stack = setting('DROVER_STACK');
  const [urlPrefix, arnPrefix] = [setting('DROVER_QUEUE_URL_PREFIX'), setting('DROVER_QUEUE_ARN_PREFIX')];
  // By default the client would go to the host in a queue's URL, past any endpoint that the environment sets.
  const sqs = new SQSClient({ ...limits, useQueueUrlAsEndpoint: false });
  const queue = sqsQueue(sqs, urlPrefix, clock);
  const target = { group: stack, roleArn: setting('DROVER_SCHEDULER_ROLE'), arnPrefix };
  return {
    clock,
    queue,
    table: dynamoTable(new DynamoDBClient(limits), stack, clock),
    bus: eventBridgeBus(new EventBridgeClient(limits), { bus: stack, cluster: setting('DROVER_CLUSTER') }, clock),
    scheduler: eventBridgeScheduler(new SchedulerClient(limits), target, { clock, queue }),
  };
}

let clients: ReturnType<typeof connectStack> | undefined;

/** The ports of a function that runs on AWS. The clients outlive the invocation; nothing else does. */
export function deployedPorts(context: Context): { ports: Ports; flush(): void } {
  dropIdleSockets();
  clients ??= connectStack();
  const names = { stack: setting('DROVER_STACK'), cluster: setting('DROVER_CLUSTER') };
  const { flush, ...reporting } = telemetry(names, context);
  return { ports: { ...clients, ...reporting }, flush };
}

/** For a function that needs no further ports. */
export const commonPorts = (ports: Ports): Ports => ports;
