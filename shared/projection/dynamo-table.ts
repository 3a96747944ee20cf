import * as Dynamo from '@aws-sdk/client-dynamodb';
import { chunks } from '../model/collections.ts';
import { mapLimited } from '../model/concurrency.ts';
import { resendUntilDone } from '../model/resend.ts';
import type { Clock } from '../model/time.ts';
import { type Attributes, decodeItem, encodeItem, encodeKey } from './dynamo-items.ts';
import type { Condition, Item, ItemKey, QueryOptions, Table } from './table.ts';

const BATCHES_AT_ONCE = 8;

const idOf = ({ pk, sk }: ItemKey) => `${pk} ${sk}`;

/** Batch calls refuse a key that appears twice. */
const distinct = <T extends ItemKey>(keys: readonly T[]) => [...new Map(keys.map((key) => [idOf(key), key])).values()];

function expressionOf(condition: Condition, written?: string) {
  const absent = 'attribute_not_exists(#v)';
  const values: Attributes = {};
  const tests: string[] = [];
  if ('atMost' in condition) {
    tests.push(absent, '#v <= :limit');
    values[':limit'] = { S: condition.atMost };
  } else {
    tests.push(condition.is === undefined ? absent : '#v = :read');
    if (condition.is !== undefined) values[':read'] = { S: condition.is };
    // The SDK resends a write whose answer was lost. That must not look like losing to someone else.
    if (written !== undefined) {
      tests.push('#v = :written');
      values[':written'] = { S: written };
    }
  }
  return {
    ConditionExpression: tests.join(' OR '),
    ExpressionAttributeNames: { '#v': 'version' },
    ExpressionAttributeValues: Object.keys(values).length > 0 ? values : undefined,
  };
}

const won = (write: Promise<unknown>): Promise<boolean> =>
  write.then(
    () => true,
    (error) => (error.name === 'ConditionalCheckFailedException' ? false : Promise.reject(error)),
  );

export function dynamoTable(client: Dynamo.DynamoDBClient, TableName: string, clock: Clock): Table {
  async function getMany(keys: readonly ItemKey[]): Promise<Attributes[]> {
    const [only, ...others] = keys;
    if (only && others.length === 0) {
      const { Item } = await client.send(
        new Dynamo.GetItemCommand({ TableName, Key: encodeKey(only), ConsistentRead: true }),
      );
      return Item ? [Item] : [];
    }
    const found: Attributes[] = [];
    await mapLimited(chunks(keys.map(encodeKey), 100), BATCHES_AT_ONCE, (batch) =>
      resendUntilDone('BatchGetItem', clock, batch, async (Keys) => {
        const RequestItems = { [TableName]: { Keys, ConsistentRead: true } };
        const answer = await client.send(new Dynamo.BatchGetItemCommand({ RequestItems }));
        found.push(...(answer.Responses?.[TableName] ?? []));
        return answer.UnprocessedKeys?.[TableName]?.Keys ?? [];
      }),
    );
    return found;
  }

  return {
    async get<T>(keys: readonly ItemKey[]) {
      const items = (await getMany(distinct(keys))).map((attributes) => decodeItem<T>(attributes));
      const byId = new Map(items.map((item) => [idOf(item), item]));
      return keys.map((key) => byId.get(idOf(key)));
    },

    async query<T>(pk: string, { prefix, after, limit = Number.POSITIVE_INFINITY }: QueryOptions = {}) {
      const items: Item<T>[] = [];
      // DynamoDB refuses a limit of 0 and an empty key.
      if (limit < 1) return items;
      let start = after ? encodeKey({ pk, sk: after }) : undefined;
      do {
        const query = new Dynamo.QueryCommand({
          TableName,
          ConsistentRead: true,
          KeyConditionExpression: prefix ? 'pk = :pk AND begins_with(sk, :prefix)' : 'pk = :pk',
          ExpressionAttributeValues: { ':pk': { S: pk }, ...(prefix ? { ':prefix': { S: prefix } } : {}) },
          ExclusiveStartKey: start,
          Limit: Number.isFinite(limit) ? limit - items.length : undefined,
        });
        const page = await client.send(query);
        for (const attributes of page.Items ?? []) items.push(decodeItem<T>(attributes));
        start = page.LastEvaluatedKey;
      } while (start && items.length < limit);
      return items;
    },

    async put(item, condition) {
      const input = { TableName, Item: encodeItem(item), ...expressionOf(condition, item.version) };
      return won(client.send(new Dynamo.PutItemCommand(input)));
    },

    delete: (key, condition) =>
      won(client.send(new Dynamo.DeleteItemCommand({ TableName, Key: encodeKey(key), ...expressionOf(condition) }))),

    async putAll(items) {
      const puts = distinct(items).map((item): Dynamo.WriteRequest => ({ PutRequest: { Item: encodeItem(item) } }));
      await mapLimited(chunks(puts, 25), BATCHES_AT_ONCE, (batch) =>
        resendUntilDone('BatchWriteItem', clock, batch, async (pending) => {
          const answer = await client.send(
            new Dynamo.BatchWriteItemCommand({ RequestItems: { [TableName]: pending } }),
          );
          return answer.UnprocessedItems?.[TableName] ?? [];
        }),
      );
    },
  };
}
