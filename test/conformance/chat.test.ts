import { expect, it, onTestFinished } from 'vitest';
import { pause, resetBreaker, resume } from '../../shared/controllers/controls.ts';
import { chatMessage, isForChat } from '../../shared/engine/chat.ts';
import { webhookAt } from '../../shared/lambda/webhook.ts';
import { hours } from '../../shared/model/time.ts';
import { serve } from '../support/aws/loopback.ts';
import { job, rule, slice, T0 } from '../support/builders.ts';
import { kernelFleet, NEW_KERNEL, OLD_KERNEL } from '../support/kernel-fleet.ts';
import { eksXid, pluginNode, withRepairs } from '../support/repair-builders.ts';
import { fleet } from '../support/rollout-builders.ts';
import { policy, world } from '../support/world.ts';

const jobs = (count) =>
  Array.from({ length: count }, (_, i) => [
    slice({ node: `node-${i}` }),
    job({ name: `job-${i}`, node: `node-${i}` }),
  ]).flat();

/** A world whose webhook gives `answer()`, and lists what was posted. */
async function chatting(options, make = world) {
  const chat = { posts: [], answer: () => ({ kind: 'delivered' }) };
  const webhook = async (body) => {
    chat.posts.push({ ...body, second: (chat.drover.clock.now() - T0) / 1000 });
    return chat.answer();
  };
  chat.drover = await make({ ...options, webhook });
  return chat;
}
const typesIn = (posts) => posts.flatMap(({ events }) => events.map((each) => each['detail-type']));
const failing = () => ({ kind: 'failed', why: 'it answered 503' });

it('folds a burst into one message that names every pod and the breaker, and then falls quiet', async () => {
  const { drover, posts } = await chatting({ objects: jobs(21), policy: { eviction: { breaker: { maxNodes: 20 } } } });
  await drover.apply(rule());
  await drover.wait(60);
  expect(posts).toMatchObject([{ second: 3, source: 'drover', detail: { cluster: 'test' } }]);
  expect(typesIn(posts).sort()).toEqual(['BreakerTripped', ...Array(20).fill('PodEvicted')]);
  for (const { detail } of posts[0].events) expect(posts[0].text).toContain(detail.object);
  drover.calls.length = 0;
  await drover.wait(600);
  expect(drover.calls.filter(({ fn }) => fn === 'chat')).toEqual([]);
});

it('tells of a canary that comes back with the old kernel, and of the halt', async () => {
  const { drover, posts } = await chatting({ nodes: 3, boots: () => OLD_KERNEL }, kernelFleet);
  await drover.start({ canary: {} });
  await drover.minutes(30);
  expect([drover.machineCalls().length, typesIn(posts).sort()]).toEqual([1, ['NodeUpgradeFailed', 'RolloutChanged']]);
  const text = posts.map((post) => post.text).join('\n');
  expect(text).toMatch(new RegExp(`node/node-01: .*its kernel is ${OLD_KERNEL}, not ${NEW_KERNEL}`));
  expect(text).toMatch(/rollout\/kernel: .*halted.*canary/);
});

it("tells of successors that never come, and of the halt after one budget's worth", async () => {
  const { drover, posts } = await chatting({ nodes: 5, behaviour: { replace: hours(1000) } }, kernelFleet);
  await drover.start({ nodes: { action: 'replace' }, budget: 2 });
  await drover.minutes(120);
  expect([drover.machineCalls().length, typesIn(posts).sort()]).toEqual([
    2,
    ['NodeUpgradeFailed', 'NodeUpgradeFailed', 'RolloutChanged'],
  ]);
  const text = posts.map((post) => post.text).join('\n');
  expect(text).toMatch(/node\/node-02: .*successor.*drover release/);
  expect(text).toMatch(/rollout\/kernel: .*halted.*successor/);
});

it('backs off, keeps the notice across a restart, and delivers it once', async () => {
  const chat = await chatting({ objects: jobs(1) });
  const { drover, posts } = chat;
  chat.answer = failing;
  await drover.apply(rule());
  await drover.wait(20);
  expect(posts.map(({ second }) => second)).toEqual([3, 4, 6, 10, 18]);
  await drover.stop();
  await drover.restart();
  await drover.runtime.ports.queue.send('chat', [{ body: { type: 'send' } }]);
  chat.answer = () => ({ kind: 'delivered' });
  await drover.wait(300);
  expect(posts.slice(5)).toMatchObject([{ second: 34, text: expect.stringContaining('pod/ml/job-0') }]);
});

it('evicts on time while the receiver hangs, and sends what came meanwhile', async () => {
  const chat = await chatting({ objects: jobs(2) });
  const { drover, posts } = chat;
  chat.answer = () => drover.clock.sleep(9000).then(() => ({ kind: 'delivered' }));
  for (const pool of ['node-0', 'node-1']) {
    await drover.apply(rule({ name: pool, selector: { pool } }));
    await drover.wait(5);
  }
  await drover.wait(60);
  expect(drover.callsTo('cluster.deletePod').map(({ at }) => at - T0)).toEqual([0, 5000]);
  expect(posts.map(({ detail }) => detail.name)).toEqual(['job-0', 'job-1']);
});

it('tells of pauses and changes of mode, and of no other change of the controls', async () => {
  const { drover, posts } = await chatting({});
  const { ports } = drover.runtime;
  const changes = [
    () => pause(ports, undefined, { by: 'ann', reason: 'INC-1' }),
    () => resume(ports, undefined, { by: 'bob' }),
    () => resetBreaker(ports, { by: 'bob' }),
    () => drover.setPolicy({ history: { keepDays: 3 } }),
    () => drover.setPolicy({ mode: 'observe' }),
  ];
  for (const change of changes) {
    await change();
    await drover.wait(10);
  }
  expect(posts.map(({ text }) => text)).toEqual([
    'Drover on test: drover: paused by ann: INC-1',
    'Drover on test: drover: resumed by bob',
    'Drover on test: policy: applied in observe mode, in place of enforce, by test',
  ]);
});

it('tells of a repair that is refused a slot', async () => {
  const names = ['node-01', 'node-02'];
  const { drover, posts } = await chatting({
    objects: names.map((name) => pluginNode(name)),
    policy: { repair: { maxUnavailable: 1 }, chat: { events: ['RepairBlocked'] } },
  });
  for (const name of names) await withRepairs(drover).raise(name, eksXid(48));
  await drover.wait(120);
  expect(posts).toMatchObject([{ 'detail-type': 'RepairBlocked', detail: { node: 'node-02' } }]);
});

it('drops a message that the receiver objects to', async () => {
  const chat = await chatting({ objects: jobs(1) });
  chat.answer = () => ({ kind: 'refused', why: 'it answered 400' });
  await chat.drover.apply(rule());
  await chat.drover.wait(120);
  expect([chat.posts.length, chat.drover.lines.at(-1).level]).toEqual([1, 'error']);
});

it.each([
  [undefined, ['RepairStarted', 'RepairHeld', 'RepairFinished']],
  [{ events: ['RepairHeld'] }, ['RepairHeld']],
])('with chat: %j, a repair gives %j', async (chat, types) => {
  const { drover, posts } = await chatting({ objects: [pluginNode('node-01')], policy: { repair: {}, chat } });
  await withRepairs(drover).raise('node-01', eksXid(48));
  await drover.wait(120);
  await drover.reboot();
  await drover.wait(750);
  expect(typesIn(posts).sort()).toEqual(types.sort());
});

it.each([
  ['2', ['up-to-date']],
  ['broken', ['halted']],
])('tells only the end of a rollout to version %s', async (version, phases) => {
  const { drover, posts } = await chatting({}, fleet);
  await drover.rollOut({ version });
  await drover.wait(2000);
  expect(posts.flatMap(({ events }) => events.flatMap(({ detail }) => detail.phase ?? []))).toEqual(phases);
});

it('does not call a rollout finished that it only watched', () => {
  const event = { 'detail-type': 'RolloutChanged', detail: { phase: 'up-to-date', previousPhase: 'observing' } };
  expect(isForChat(event, policy())).toBe(false);
});

it('keeps text from the cluster from mentioning anyone, linking, or starting a line', () => {
  const message =
    '<!channel> @here <https://example.com|docs> [docs](https://example.com) www.example.com\nDrover & co';
  const { text, detail } = chatMessage([{ detail: { cluster: 'c', object: 'node/a', message } }]);
  expect(text).not.toMatch(/[<>\n]|@here|:\/\/|\]\(|www\.|& /);
  expect([text.includes('&lt;!channel&gt;'), detail.message]).toEqual([true, message]);
});

it.each([
  [200, { kind: 'delivered' }],
  [302, { kind: 'failed', why: 'it answered 302' }],
  [400, { kind: 'refused', why: 'it answered 400' }],
  [429, { kind: 'failed', why: 'it answered 429', retryAfter: 7000 }],
])('takes the answer %i for %j', async (status, delivery) => {
  const seen = [];
  const server = await serve(({ url, headers }) => {
    seen.push([url, headers.authorization]);
    return { status, headers: { 'retry-after': '7', location: '/other' }, body: url };
  });
  onTestFinished(server.close);
  const webhook = webhookAt(`${server.url.replace('//', '//ana:p%40ss@')}/hook/secret\n`, 'test');
  expect(await webhook({})).toEqual(delivery);
  expect(seen).toEqual([['/hook/secret', `Basic ${btoa('ana:p@ss')}`]]);
});

it('never quotes the address', async () => {
  const server = await serve(() => ({}));
  server.close();
  expect(await webhookAt(`${server.url}/secret`, 'test')({})).toEqual({ kind: 'failed', why: 'ECONNREFUSED' });
  expect(() => webhookAt('hooks/secret', 'THE_URL')).toThrow(/^THE_URL: (?!.*secret)/);
});
