import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';

export const sdkCalls = (client: DynamoDBClient) => client;
