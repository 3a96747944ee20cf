// The real SDK against a server that misbehaves as AWS may, which moto never does.
import { createHash, randomBytes } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connectStack } from '../../../shared/lambda/deployed.ts';
import { encodeItem } from '../../../shared/projection/dynamo-items.ts';
import { useEnvironment } from '../../support/aws/environment.ts';
import { serve } from '../../support/aws/loopback.ts';

/** `answer(input, count)` gives the body of a 200, or a whole response with a `status`. */
async function aws(answer) {
  const requests = [];
  const server = await serve(async ({ url }, text) => {
    requests.push({ ...JSON.parse(text), url, bytes: Buffer.byteLength(text) });
    const given = await answer(requests.at(-1), requests.length);
    return given.status ? given : { body: given };
  });
  onTestFinished(server.close);
  useEnvironment(server.url);
  return { ...connectStack(), requests };
}

const refusal = (status, type) => ({ status, headers: { 'x-amzn-errortype': type }, body: { __type: type } });
const events = (count, more) =>
  Array.from({ length: count }, (_, i) => ({ source: 's', type: 'T', detail: { i, ...more } }));
const accepted = ({ Entries }) => ({ Entries: Entries.map(() => ({ EventId: 'id' })) });
const sent = (Entries) => ({
  Successful: Entries.map(({ Id, MessageBody }) => ({
    Id,
    MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex'),
  })),
});
const review = (pod) => ({ body: { type: 'review', pods: [pod] } });
const item = (sk, data = 1) => ({ pk: 'p', sk, data, version: 'v' });

describe('PutEvents', () => {
  it('resends only the entries that failed inside a 200', async () => {
    const { bus, requests } = await aws((input, count) =>
      count > 1
        ? accepted(input)
        : { Entries: [{ EventId: 'id' }, { ErrorCode: 'ThrottlingException' }, { ErrorCode: 'InternalFailure' }] },
    );
    await bus.publish(events(3));
    expect(requests.map(({ Entries }) => Entries.map(({ Detail }) => JSON.parse(Detail).i))).toEqual([
      [0, 1, 2],
      [1, 2],
    ]);
  });

  it.each([
    ['AccessDeniedException', 'refused an entry: AccessDeniedException'],
    ['InternalFailure', 'left 1 of 1 entries undone'],
  ])('fails when an entry keeps giving %s', async (ErrorCode, message) => {
    const { bus } = await aws(() => ({ Entries: [{ ErrorCode }] }));
    await expect(bus.publish(events(1))).rejects.toThrow(message);
  });

  it('keeps each call to ten entries and 256 KB, and cuts down an event that alone is more', async () => {
    const { bus, requests } = await aws(accepted);
    await bus.publish([
      ...events(25),
      ...events(6, { text: 'é'.repeat(50_000) }),
      ...events(1, { text: 'x'.repeat(300_000) }),
    ]);
    expect(Math.max(...requests.map(({ Entries }) => Entries.length))).toBe(10);
    expect(Math.max(...requests.map(({ bytes }) => bytes))).toBeLessThan(256 * 1024);
    const details = requests.flatMap(({ Entries }) => Entries.map(({ Detail }) => JSON.parse(Detail)));
    expect(details).toHaveLength(32);
    expect(details).toContainEqual({ format: 1, cluster: 'unnamed', i: 0, truncated: true });
  });
});

describe('SendMessageBatch', () => {
  it('resends only the entries that failed inside a 200', async () => {
    const Failed = [
      { Id: '0', SenderFault: false, Code: 'InternalError' },
      { Id: '2', SenderFault: true, Code: 'RequestThrottled' },
    ];
    const { queue, requests } = await aws(({ Entries }, count) =>
      count > 1 ? sent(Entries) : { ...sent([Entries[1]]), Failed },
    );
    await queue.send('evict', ['a', 'b', 'c'].map(review));
    expect(requests[1].Entries.map(({ MessageBody }) => JSON.parse(MessageBody).pods[0])).toEqual(['a', 'c']);
  });

  it('rounds a delay up, so that no message is early', async () => {
    const { queue, requests } = await aws(({ Entries }) => sent(Entries));
    await queue.send(
      'evict',
      [-5000, 60_999].map((ms) => ({ ...review('a'), at: Date.now() + ms })),
    );
    expect(requests[0].Entries.map(({ DelaySeconds }) => DelaySeconds)).toEqual([0, 61]);
  });

  it('sets aside the start of a payload that is too large, in characters that SQS takes', async () => {
    const { queue, requests } = await aws(({ Entries }) => sent(Entries));
    await queue.setAside('\uffff'.repeat(300_000), 'why');
    const [{ MessageBody }] = requests[0].Entries;
    expect(MessageBody).toMatch(/^[ -~]{1,250000}$/);
    expect(JSON.parse(MessageBody)).toMatchObject({ reason: 'why', truncated: true });
  });
});

describe('CreateSchedule', () => {
  const { body } = review('a');

  it('takes a repeated name for success, and no other refusal', async () => {
    const answers = [{}, refusal(409, 'ConflictException'), refusal(400, 'ValidationException')];
    const { scheduler, requests } = await aws((_, count) => answers[count - 1]);
    const schedule = () => scheduler.schedule('evict', body, Date.parse('2999-01-01T00:00:00.200Z'));
    await schedule();
    await schedule();
    await expect(schedule()).rejects.toMatchObject({ name: 'ValidationException' });
    expect(requests[1]).toMatchObject({
      url: requests[0].url,
      ScheduleExpression: 'at(2999-01-01T00:00:01)',
      ActionAfterCompletion: 'DELETE',
    });
    expect(requests[0].url).toMatch(/^\/schedules\/[\w.-]{1,64}$/);
  });

  it('leaves a time that is near or past to a queue delay, and skips one that it cannot write', async () => {
    const { scheduler, requests } = await aws(({ Entries }) => sent(Entries));
    for (const ms of [19_999, -1000, 1e15]) await scheduler.schedule('evict', body, Date.now() + ms);
    expect(requests.map(({ Entries }) => Entries[0].DelaySeconds)).toEqual([20, 0]);
  });
});

describe('the table', () => {
  it('asks again for unprocessed keys and items', async () => {
    const { table, requests } = await aws(({ RequestItems }) => {
      const [[name, asked]] = Object.entries(RequestItems);
      if (!asked.Keys) return { UnprocessedItems: { [name]: asked.slice(1) } };
      const [first, ...Keys] = asked.Keys;
      return { Responses: { [name]: [encodeItem(item(first.sk.S))] }, UnprocessedKeys: { [name]: { Keys } } };
    });
    const items = ['a', 'b', 'c'].map((sk) => item(sk));
    await table.putAll(items);
    expect(await table.get(items)).toEqual(items);
    expect(requests).toHaveLength(6);
  });

  it('follows a query through an empty page', async () => {
    const LastEvaluatedKey = { pk: { S: 'p' }, sk: { S: 'a' } };
    const pages = [
      { Items: [encodeItem(item('a'))], LastEvaluatedKey },
      { Items: [], LastEvaluatedKey },
      { Items: [encodeItem(item('b'))] },
    ];
    const { table } = await aws((_, count) => pages[count - 1]);
    expect(await table.query('p')).toEqual([item('a'), item('b')]);
  });

  it.each([
    ['is throttled', () => refusal(400, 'ProvisionedThroughputExceededException')],
    ['is never answered', () => new Promise(() => {})],
  ])('tries a call again that %s', async (_, first) => {
    const { table } = await aws((_, count) => (count > 1 ? { Item: encodeItem(item('a')) } : first()));
    expect(await table.get([item('a')])).toEqual([item('a')]);
  });

  it('names an item that is too large, and one in a later format', async () => {
    const { table } = await aws(() => ({ Item: { ...encodeItem(item('a')), format: { N: '3' } } }));
    await expect(table.putAll([item('big', randomBytes(400_000).toString('hex'))])).rejects.toThrow(
      /p big is \d+ bytes/,
    );
    await expect(table.get([item('a')])).rejects.toThrow('item p a has format 3');
  });
});
