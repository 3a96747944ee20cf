import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DescribeEventBusCommand, EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { eventBridgeBus } from '../../shared/aws/bus.ts';
import { CLIENT_LIMITS } from '../../shared/aws/client-limits.ts';
import { systemClock as clock } from '../../shared/aws/system-clock.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { dynamoTable } from '../../shared/projection/dynamo-table.ts';
import type { Connection } from './connection.ts';

/** PutEvents to a bus that does not exist succeeds, and the table outlives its stack, so the bus is asked for. */
async function clusterOf(events: EventBridgeClient, stack: string, region: string): Promise<string> {
  try {
    const { Description } = await events.send(new DescribeEventBusCommand({ Name: stack }));
    // The stack describes its bus as "Drover's events for CLUSTER".
    return Description?.split(' ').at(-1) ?? stack;
  } catch (error) {
    if (error instanceof Error && error.name === 'ResourceNotFoundException') {
      throw new InputError(
        `there is no stack ${stack} in ${region}; check --stage, --region and AWS_PROFILE, or deploy it with "npm run deploy"`,
      );
    }
    throw new Error(`cannot reach the stack ${stack} in ${region}: ${messageOf(error)}`, { cause: error });
  }
}

/** The table and the bus of a deployed stack, with the credentials that the AWS CLI would use. */
export async function connectStage(stage: string, given: string | undefined): Promise<Connection> {
  // The SDK's notice about Node 20 is for whoever upgrades the SDK, not for the user of a command.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const stack = `drover-${stage}`;
  const named = given || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined;
  const events = new EventBridgeClient({ ...CLIENT_LIMITS, region: named });
  const region = await events.config.region().catch(() => {
    throw new InputError(`no AWS region for the stack ${stack}; give --region, or set AWS_REGION`);
  });
  await events.config.credentials().catch((error) => {
    throw new InputError(
      `no AWS credentials for the stack ${stack} (${messageOf(error)}); set AWS_PROFILE, or sign in as for the AWS CLI`,
    );
  });
  const cluster = await clusterOf(events, stack, region);
  const dynamo = new DynamoDBClient({ ...CLIENT_LIMITS, region, credentials: events.config.credentials });
  return {
    name: `the stack ${stack} in ${region}`,
    running: true,
    table: dynamoTable(dynamo, stack, clock),
    bus: eventBridgeBus(events, { bus: stack, cluster }, clock),
    // All clients share their connections, so destroying these would break off the calls to another stage.
    close() {},
  };
}
