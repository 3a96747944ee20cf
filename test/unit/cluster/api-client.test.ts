import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { UnreachableError } from '../../../shared/cluster/errors.ts';
import { loopbackApi, reply, TOKEN } from '../../support/loopback-api.ts';
import { allEvents, firstEvents } from '../../support/watches.ts';

const POD = { namespace: 'ml', name: 'train', uid: 'u' };
const found = (_, response) => reply(response, { metadata: { ...POD, resourceVersion: '1' }, items: [] });
const silent = () => {};

describe('a call', () => {
  it("goes under the server's path, on one connection", async () => {
    const { cluster, requests, sockets } = await loopbackApi(found, { prefix: '/k8s/c-1/' });
    await cluster.list('Pod', { labelSelector: 'a in (b)', limit: 5, continue: undefined });
    await cluster.deletePod(POD);
    await cluster.evictPod(POD);
    expect(requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
      'GET /k8s/c-1/api/v1/pods?labelSelector=a%20in%20(b)&limit=5',
      'DELETE /k8s/c-1/api/v1/namespaces/ml/pods/train',
      'POST /k8s/c-1/api/v1/namespaces/ml/pods/train/eviction',
    ]);
    expect(sockets).toHaveLength(1);
  });

  it('leaves no timer behind, answered or not', async () => {
    const { cluster } = await loopbackApi((request, response) =>
      request.method === 'GET' ? found(request, response) : request.socket.destroy(),
    );
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    await cluster.get('Pod', POD);
    await expect(cluster.create('Event', { metadata: POD })).rejects.toThrow(UnreachableError);
    expect(vi.getTimerCount()).toBe(0);
  });

  it('goes through a proxy, on one tunnel', async () => {
    const tunnels = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket
        .on('error', silent)
        .pipe(connect(Number(url.split(':')[1]), '127.0.0.1').on('error', silent))
        .pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const { cluster } = await loopbackApi(found, {
      cluster: { 'proxy-url': `http://127.0.0.1:${proxy.address().port}` },
    });
    await cluster.get('Pod', POD);
    await cluster.get('Pod', POD);
    expect(tunnels).toHaveLength(1);
  });

  it('is sent again if it is a read and the server had closed the connection', async () => {
    const { cluster, sockets } = await loopbackApi(found);
    await Promise.all([1, 2, 3].map(() => cluster.get('Pod', POD)));
    for (const socket of sockets) socket.destroy();
    expect(await cluster.get('Pod', POD)).toMatchObject({ metadata: POD });
  });

  it('is never sent again if it is a write', async () => {
    const { cluster, requests } = await loopbackApi((request, response) =>
      request.method === 'GET' ? found(request, response) : request.socket.destroy(),
    );
    await cluster.get('Pod', POD);
    await expect(cluster.evictPod(POD)).rejects.toThrow(UnreachableError);
    expect(requests).toHaveLength(2);
  });

  it.each([
    ['a reset', (request) => request.socket.resetAndDestroy(), 'ECONNRESET'],
    ['bytes that are not HTTP', (request) => request.socket.end('garbage\n'), 'Parse Error'],
    ['a web page', (_, response) => response.end('<html>'), 'not a JSON object'],
    ['JSON that is not a list', (_, response) => reply(response, {}), 'not a list'],
    ['half a body', (request, response) => response.write('{"it', () => request.socket.destroy()), 'broke off'],
    ['silence', silent, 'no answer within 0.5 s', 500],
    ['a body that stalls', (_, response) => response.write('{'), 'no answer within 0.5 s', 500],
  ])('is unanswered after %s', async (_, handle, cause, limit = 30_000) => {
    const { cluster } = await loopbackApi(handle, { timeLimits: { list: limit } });
    await expect(cluster.list('Pod')).rejects.toMatchObject({
      name: 'UnreachableError',
      message: expect.stringContaining(cause),
    });
  });

  it('fails once the client is closed, under way or not', async () => {
    const { cluster } = await loopbackApi(() => cluster.close());
    await expect(cluster.get('Pod', POD)).rejects.toThrow('the client is closed');
    await expect(cluster.get('Pod', POD)).rejects.toThrow('the client is closed');
  });

  it.each([
    [(echo) => ({ kind: 'Status', message: `refused ${echo}` }), 'refused Bearer [hidden]'],
    [(echo) => `<html>${echo}`, 'HTTP 502 Bad Gateway'],
  ])('keeps the token out of a refusal that repeats it', async (body, message) => {
    const { cluster } = await loopbackApi((request, response) =>
      reply(response, body(request.headers.authorization), 502),
    );
    const error = await cluster.get('Pod', POD).catch((thrown) => thrown);
    expect(error).toMatchObject({ status: 502, message });
    expect(inspect(error)).not.toContain(TOKEN);
  });
});

describe('credentials', () => {
  const plugin = (script) => ({ exec: { command: process.execPath, args: ['-e', script] } });
  const sent = (requests) => requests.map(({ headers }) => headers.authorization);

  it('come from the token provider at each call', async () => {
    let count = 0;
    const { cluster, requests } = await loopbackApi(found, { token: async () => `t${++count}` });
    await cluster.get('Pod', POD);
    await cluster.get('Pod', POD);
    expect(sent(requests)).toEqual(['Bearer t1', 'Bearer t2']);
  });

  it('come from one run of a plugin for calls that overlap, and from another once they expire', async () => {
    const user = plugin(
      'console.log(JSON.stringify({status:{token:"t"+process.pid,expirationTimestamp:"2001-01-01T00:00:00Z"}}))',
    );
    const { cluster, requests } = await loopbackApi(found, { user });
    await Promise.all([1, 2, 3].map(() => cluster.get('Pod', POD)));
    await cluster.get('Pod', POD);
    expect(new Set(sent(requests)).size).toBe(2);
  });

  it.each([
    [`console.log("${TOKEN}")`, 'the exec plugin did not print an ExecCredential'],
    ['console.error("sign in again");process.exit(1)', 'sign in again'],
  ])('say why a plugin failed', async (script, cause) => {
    const { cluster } = await loopbackApi(found, { user: plugin(script) });
    await expect(cluster.get('Pod', POD)).rejects.toMatchObject({
      message: `cannot get credentials for the cluster: ${cause}`,
    });
  });

  it('count against the time limit', async () => {
    const { cluster } = await loopbackApi(found, { token: () => new Promise(silent), timeLimits: { call: 50 } });
    await expect(cluster.get('Pod', POD)).rejects.toThrow('no answer within');
  });

  it('stay off plain HTTP unless the kubeconfig allows it', async () => {
    const { cluster, requests } = await loopbackApi(found, { cluster: { 'insecure-skip-tls-verify': false } });
    await cluster.get('Pod', POD);
    expect(sent(requests)).toEqual([undefined]);
  });
});

describe('discovery', () => {
  it('asks once, and again when the version is gone', async () => {
    let version = 'v1alpha3';
    const { cluster, requests } = await loopbackApi((request, response) => {
      if (request.url.split('/')[3] !== version) return reply(response, {}, 404);
      return reply(response, { resources: [{ name: 'devicetaintrules' }], metadata: { name: version } });
    });
    const read = async () => (await cluster.get('DeviceTaintRule', { name: 'drain' }))?.metadata.name;
    expect(await Promise.all([read(), read()])).toEqual(['v1alpha3', 'v1alpha3']);
    expect(requests).toHaveLength(3 + 2);
    version = 'v1beta2';
    expect(await read()).toBe('v1beta2');
  });

  it('does not take a failure for "not served", nor remember it', async () => {
    const { cluster } = await loopbackApi((_, response, count) =>
      reply(response, { resources: [{ name: 'resourceslices' }], metadata: {} }, count === 1 ? 503 : 200),
    );
    await expect(cluster.get('ResourceSlice', { name: 'a' })).rejects.toMatchObject({ status: 503 });
    expect(await cluster.get('ResourceSlice', { name: 'a' })).toBeDefined();
  });
});

describe('a watch', () => {
  const event = { type: 'ADDED', object: { metadata: { name: 'é😀' } } };
  const line = `${JSON.stringify(event)}\n`;

  it('reads lines that arrive a byte at a time, the last without its newline', async () => {
    const { cluster } = await loopbackApi(async (_, response) => {
      for (const byte of Buffer.from(`${line}\n${line.trim()}`)) await sleep(1, response.write(Buffer.of(byte)));
      response.end();
    });
    expect(await allEvents(cluster, 'Pod')).toEqual([event, event]);
  });

  it.each([
    ['an ERROR line', `{"type":"ERROR","object":{"code":410,"message":"too old"}}\n${line}`, { status: 410 }],
    ['a line that is cut off', line.slice(0, 20), { name: 'UnreachableError' }],
    ['a line that is no event', `{"type":"ADDED"}\n${line}`, { name: 'UnreachableError' }],
  ])('gives the changes before %s in one step, and then fails', async (_, rest, error) => {
    const { cluster } = await loopbackApi((_, response) => response.end(line + line + rest));
    const steps = cluster.watch('Pod', {
      resourceVersion: '1',
      timeoutSeconds: 9,
      signal: new AbortController().signal,
    });
    expect((await steps.next()).value).toEqual([event, event]);
    await expect(steps.next()).rejects.toMatchObject(error);
  });

  it('fails when the connection breaks', async () => {
    const { cluster } = await loopbackApi((request, response) => response.write(line, () => request.socket.destroy()));
    await expect(allEvents(cluster, 'Pod')).rejects.toThrow(UnreachableError);
  });

  it.each(['Pod', 'ResourceSlice'])('of %s ends when aborted before any answer', async (kind) => {
    const stop = new AbortController();
    const { cluster } = await loopbackApi(() => stop.abort());
    expect(await allEvents(cluster, kind, { signal: stop.signal })).toEqual([]);
  });

  it('outlasts the time limit of calls, and closes its connection when dropped', async () => {
    const late = (_, response) => setTimeout(() => response.write(line), 100);
    const { cluster, sockets } = await loopbackApi(late, { timeLimits: { call: 10, list: 10 } });
    expect(await firstEvents(cluster, 'Pod', '1', 1)).toEqual([event]);
    await expect.poll(() => sockets[0].destroyed, { timeout: 20_000 }).toBe(true);
  });
});
