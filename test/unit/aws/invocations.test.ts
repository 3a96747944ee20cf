import { expect, it, onTestFinished, vi } from 'vitest';
import { commonPorts, connectStack, deployedPorts } from '../../../shared/lambda/deployed.ts';
import { onMessages } from '../../../shared/lambda/handlers.ts';
import { useEnvironment } from '../../support/aws/environment.ts';
import { serve } from '../../support/aws/loopback.ts';
import { packagedTemplate } from '../../support/aws/packaged.ts';
import { readStack } from '../../support/aws/template.ts';

async function aws(answer) {
  const server = await serve(answer);
  onTestFinished(server.close);
  useEnvironment(server.url);
}

it('keeps connections between close invocations, and uses none that lay idle through a freeze', async () => {
  const seen = new Set();
  let dead = new Set();
  let lost = 0;
  await aws(({ socket }) => {
    if (dead.has(socket)) throw new Error(`lost call ${++lost}`);
    seen.add(socket);
    return { body: { Entries: [{ EventId: 'id' }] } };
  });
  const invoke = async (calls) => {
    const { bus, table } = deployedPorts({}).ports;
    await Promise.all(Array.from({ length: calls }, () => bus.publish([{ source: 's', type: 'T', detail: {} }])));
    await table.query('p');
  };
  await invoke(12);
  const opened = seen.size;
  await invoke(1);
  expect(seen.size).toBe(opened);

  dead = new Set(seen);
  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => void vi.useRealTimers());
  await invoke(1);
  expect({ lost, opened: seen.size }).toEqual({ lost: 0, opened: opened + 1 });
});

const Records = ['ml/good', 'ml/bad'].map((pod) => ({
  messageId: pod,
  body: JSON.stringify({ type: 'review', pods: [pod] }),
}));

it('counts a failed message in a metric that the dashboard draws, as Lambda counts no error for it', async () => {
  const ports = { log: { error() {} }, metrics: { record: vi.fn() } };
  const handler = onMessages('evict', commonPorts, async (_, { pods }) => {
    if (pods.includes('ml/bad')) throw new Error('refused');
  });
  expect(await handler({ Records }, { ports })).toEqual({ batchItemFailures: [{ itemIdentifier: 'ml/bad' }] });
  expect(ports.metrics.record.mock.calls).toEqual([['drover_failed_messages_total', 1]]);
  const [{ DashboardBody }] = readStack(packagedTemplate()).all('CloudWatch::Dashboard');
  expect(DashboardBody).toContain('"drover_failed_messages_total"');
});

it('fails the invocation of a consumer that cannot connect', async () => {
  await aws(() => ({ status: 500 }));
  const handler = onMessages('evict', () => Promise.reject(new Error('cannot read the secret')), vi.fn());
  await expect(handler({ Records }, {})).rejects.toThrow('cannot read the secret');
});

it.each([
  ['held until "drover breaker reset"', "held until 'drover breaker reset'"],
  ['the webhook said "no \\"gpu\\""\nin C:\\hooks', "the webhook said 'no 'gpu'' in C: hooks"],
])('publishes %j so that an input template, which escapes nothing, gives JSON', async (message, description) => {
  let detail;
  await aws((_, body) => {
    detail = JSON.parse(JSON.parse(body).Entries[0].Detail);
    return { body: { Entries: [{ EventId: 'id' }] } };
  });
  await connectStack().bus.publish([
    { source: 'drover', type: 'BreakerTripped', detail: { object: 'breaker', message } },
  ]);
  const sent = `{ "title": "${detail.cluster}: ${detail.object}", "description": "${detail.message}" }`;
  expect(JSON.parse(sent)).toEqual({ title: 'unnamed: breaker', description });
});
