import { addAbortListener, once, setMaxListeners } from 'node:events';
import http, { type Agent, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../model/errors.ts';
import { seconds } from '../model/time.ts';
import type { Credentials } from './credentials.ts';
import { UnreachableError } from './errors.ts';

/** Load balancers drop idle connections without a word, often after a minute, and a frozen Lambda runs no timer. */
const LONGEST_IDLE = seconds(30);
/** What is left of the 2 s after a live check is mostly for the call's way to the server. */
const LONGEST_DELAY = 100;
/** Such a call mostly finds a connection open. To a distant cluster, a new one cannot be made much faster than this. */
const LONGEST_CONNECT = seconds(1);

export interface Call {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  body?: object;
  contentType?: string;
  /** For a call that rests on a live check: it is sent at once or not at all, and never again. */
  nowOrNever?: boolean;
}

export interface CallOptions {
  /** In milliseconds, for each try with its body. Signing in with a plugin and waiting for a `Retry-After` do not count. */
  limit?: number;
  /** Breaks the call off. */
  signal?: AbortSignal;
}

/** A call whose answer has begun. */
export interface Exchange {
  response: IncomingMessage;
  /** Names the call, and why reading its response failed. */
  failure(error: unknown): UnreachableError;
  /** Takes the call's token out of words from the server. */
  redact(text: string): string;
}

/** Stops waiting for work that cannot itself be aborted. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(listener[Symbol.dispose]);
  });
}

/** HTTP to one API server, over connections that are kept and reused, until `closed` aborts. */
export class Transport {
  /** Without any user name or password. */
  readonly server: string;
  readonly #target: Pick<https.RequestOptions, 'protocol' | 'hostname' | 'port'>;
  readonly #prefix: string;
  readonly #route: string;
  #pool: Credentials | undefined;
  #lastUsed = 0;

  constructor(
    server: string,
    private readonly credentials: () => Promise<Credentials>,
    private readonly closed: AbortSignal,
    proxy?: string,
  ) {
    const url = new URL(server);
    const { protocol, hostname, port } = urlToHttpOptions(url);
    this.#target = { protocol, hostname, port };
    this.#prefix = url.pathname.replace(/\/+$/, '');
    this.server = url.origin + this.#prefix;
    this.#route = proxy ? ` through the proxy ${new URL(proxy).host}` : '';
    setMaxListeners(0, closed);
    closed.addEventListener('abort', () => this.#pool?.agent.destroy());
  }

  /** One try, up to the response's headers. @throws UnreachableError */
  async open(call: Call, { limit, signal }: CallOptions): Promise<Exchange> {
    const startedAt = performance.now();
    const cancel = new AbortController();
    const giveUp = (after: number) => {
      cancel.abort(`no answer within ${after / 1000} s`);
      this.#dropIdle();
    };
    const timer = limit === undefined ? undefined : setTimeout(giveUp, limit, limit);
    const listeners = [this.closed, signal].map(
      (each) => each && addAbortListener(each, () => cancel.abort(each.reason)),
    );
    const release = () => {
      clearTimeout(timer);
      for (const listener of listeners) listener?.[Symbol.dispose]();
    };

    let token = '';
    const redact = (text: string) => (token.length < 8 ? text : text.replaceAll(token, '[hidden]'));
    const failure = (error: unknown) => {
      const [path] = call.path.split('?');
      const cause = redact(causeOf(cancel.signal.reason ?? error));
      return new UnreachableError(`${call.method} ${this.server}${path}${this.#route}: ${cause}`);
    };

    try {
      this.closed.throwIfAborted();
      const credentials = await unlessAborted(this.credentials(), cancel.signal);
      if (call.nowOrNever && performance.now() - startedAt > LONGEST_DELAY)
        throw new Error('not sent: credentials came late');
      token = String(credentials.headers.Authorization ?? '').replace(/^Bearer /, '');
      const response = await this.#send(call, credentials, cancel);
      return { response: response.once('close', release), failure, redact };
    } catch (error) {
      release();
      throw error instanceof UnreachableError ? error : failure(error);
    }
  }

  async #send(call: Call, credentials: Credentials, cancel: AbortController): Promise<IncomingMessage> {
    const { method, path, body, contentType = 'application/json' } = call;
    const { signal } = cancel;
    signal.throwIfAborted();
    // With a string for a body, Node would encode the headers' bytes as UTF-8 once more.
    const payload = body && Buffer.from(JSON.stringify(body));
    const headers = {
      ...credentials.headers,
      Accept: 'application/json',
      'User-Agent': 'drover',
      // Node does not frame the body of a DELETE by itself.
      ...(payload && { 'Content-Type': contentType, 'Content-Length': payload.length }),
    };
    const agent = this.#agentFor(credentials);
    const options = { ...credentials, ...this.#target, method, path: this.#prefix + path, headers, agent };
    const request = (this.#target.protocol === 'https:' ? https : http).request(options).end(payload);
    // An error after the headers reaches whoever reads the response.
    request.on('error', () => {});
    addAbortListener(signal, () => request.destroy());
    if (call.nowOrNever) {
      const timer = setTimeout(() => cancel.abort('no connection within 1 s'), LONGEST_CONNECT).unref();
      request.once('finish', () => clearTimeout(timer));
    }
    try {
      const [response] = await once(request, 'response', { signal });
      return response;
    } catch (error) {
      if (signal.aborted || !request.reusedSocket) throw error;
      // The server had closed a kept connection, and likely the others. Only a read is safe to send again.
      this.#dropIdle();
      if (method !== 'GET') throw error;
      return this.#send(call, credentials, cancel);
    }
  }

  /** Closes the connections that are not in use, when there is reason to doubt them. */
  #dropIdle(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  /** client-node makes an agent for every call. The first is kept for as long as the certificates stay the same. */
  #agentFor(credentials: Credentials): Agent {
    if (Date.now() - this.#lastUsed > LONGEST_IDLE) this.#dropIdle();
    this.#lastUsed = Date.now();
    const pool = this.#pool;
    if (pool && isDeepStrictEqual(certificatesOf(pool), certificatesOf(credentials))) return pool.agent;
    this.#dropIdle();
    if (pool) Object.assign(pool.agent, { keepAlive: false });
    this.#pool = credentials;
    return Object.assign(credentials.agent, { keepAlive: true });
  }
}

const certificatesOf = ({ ca, cert, key }: Credentials) => [ca, cert, key];

function causeOf(error: unknown): string {
  // A name with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join('; ');
  const message = messageOf(error);
  return message === 'aborted' ? 'the connection broke off' : message;
}
