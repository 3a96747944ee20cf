import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished, vi } from 'vitest';
import { alertSource } from '../../shared/lambda/alert-source.ts';

/** Reads from a server on loopback, and gives the alerts or the error with the requests that it got. */
async function ask(answer, { server = 'alertmanager', credentials = {}, ...policy } = {}) {
  const requests = [];
  const listener = createServer((request, response) => {
    requests.push({ url: request.url, ...request.headers });
    if (typeof answer === 'function') answer(response);
    else response.end(JSON.stringify(answer));
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => listener.close().closeAllConnections());
  const address = `http://127.0.0.1:${listener.address().port}/prefix/`;
  const read = alertSource(async () => credentials);
  return { requests, result: await read({ [server]: address, ...policy }).catch(({ message }) => message) };
}

const AT = '2026-01-01T00:00:00.123456789Z';

it('takes from Prometheus only what is firing', async () => {
  const alerts = ['pending', 'firing'].map((state) => ({ labels: { state }, state, activeAt: AT }));
  const { requests, result } = await ask({ status: 'success', data: { alerts } }, { server: 'prometheus' });
  expect(requests).toMatchObject([{ url: '/prefix/api/v1/alerts' }]);
  expect(result).toEqual([{ labels: { state: 'firing' }, startsAt: Date.parse(AT) }]);
});

it.each([
  [{ credentials: { token: 'abc\n' } }, /^Bearer abc$/],
  [{ credentials: { username: 'me', password: 'a:b' } }, /^Basic bWU6YTpi$/],
  [{ sigv4Region: 'eu-west-1' }, /^AWS4-HMAC-SHA256 Credential=test\/\d{8}\/eu-west-1\/aps\/aws4_request, .*host/],
])('signs in with %j', async (settings, header) => {
  const { requests, result } = await ask([], settings);
  expect([requests[0].authorization, result]).toEqual([expect.stringMatching(header), []]);
});

it.each([
  ['a refusal', (response) => response.writeHead(401).end('secret'), 'it answered 401'],
  ['a redirect', (response) => response.writeHead(302, { location: '/login' }).end(), 'it answered 302'],
  ['a page', (response) => response.end('<html>'), 'its reply is not a list of alerts; is this Alertmanager?'],
  ['too much', (response) => response.end(' '.repeat(17 * 2 ** 20)), 'its reply is larger than 16 MiB'],
  ['a cut', (response) => response.write('[', () => response.destroy()), 'the request failed with ECONNRESET'],
])('takes %s for an error, and not for no alerts', async (_, answer, error) => {
  expect(await ask(answer)).toMatchObject({ result: error, requests: { length: 1 } });
});

it('gives up on a reply that never ends', async () => {
  const timeout = new AbortController();
  const spy = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(timeout.signal);
  onTestFinished(() => spy.mockRestore());
  const { result } = await ask((response) => response.write('[', () => setImmediate(() => timeout.abort())));
  expect([result, spy.mock.calls]).toEqual(['no whole answer within 10 s', [[10_000]]]);
});
