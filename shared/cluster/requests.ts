// When a call is sent: after signing in, outside any wait that the server asked for, and again where that is safe.

import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeConfig } from '@kubernetes/client-node';
import { InputError } from '../model/errors.ts';
import { minutes, seconds } from '../model/time.ts';
import { credentialSource, noCredentials, proxyOf } from './credentials.ts';
import { budgetRefusal } from './disruption.ts';
import { ApiError, UnreachableError } from './errors.ts';
import type { ExecPlugin } from './exec-plugin.ts';
import { type Call, type CallOptions, type Exchange, Transport } from './transport.ts';

/** As in client-go. */
const MOST_RETRIES = 10;
/** One answer cannot switch Drover off for longer than this. */
const LONGEST_RETRY_AFTER = minutes(1);

/** The calls of one client. A `Retry-After` on one of them holds back all. */
export class Requests {
  readonly server: string;
  readonly #transport: Transport;
  readonly #plugin: ExecPlugin | undefined;
  readonly #closed = new AbortController();
  #heldUntil = 0;

  /** `patience` is how long one call may wait in all for `Retry-After`. */
  constructor(
    kubeConfig: KubeConfig,
    token?: () => Promise<string>,
    private readonly patience = minutes(2),
  ) {
    const cluster = kubeConfig.getCurrentCluster();
    if (!cluster?.server) throw new InputError('the kubeconfig has no current cluster');
    const credentials = credentialSource(kubeConfig, token);
    this.#transport = new Transport(cluster.server, credentials, this.#closed.signal, proxyOf(cluster));
    this.#plugin = token ? undefined : kubeConfig.getCurrentUser()?.exec;
    this.server = this.#transport.server;
  }

  /** Gives what `read` makes of the last try. */
  async send<T>(call: Call, read: (exchange: Exchange) => Promise<T>, options: CallOptions = {}): Promise<T> {
    let [waited, notBefore, signedInAgain] = [0, 0, false];
    const left = () => Math.max(this.#heldUntil, notBefore) - performance.now();
    const mayWait = () => !call.nowOrNever && waited + Math.max(left(), 0) <= this.patience;

    for (let retries = 0; ; retries++) {
      await this.#signIn(call);
      for (let wait = left(); wait > 0 && !this.#closed.signal.aborted; wait = left()) {
        if (!mayWait())
          throw new ApiError(429, `not sent: the API server asked to wait ${Math.ceil(wait / 1000)} s more`);
        await sleep(wait, undefined, { signal: this.#closed.signal }).catch(() => {});
        waited += wait;
        await this.#signIn(call);
      }
      options.signal?.throwIfAborted();

      const credential = this.#plugin?.credential;
      const exchange = await this.#transport.open(call, options);
      const result = read(exchange);
      const isForOneResource = await result.then(() => false, concernsOneResource);
      const wait = retryAfter(exchange.response);
      if (wait !== undefined) {
        notBefore = performance.now() + wait;
        if (!isForOneResource) this.#heldUntil = Math.max(this.#heldUntil, notBefore);
      } else if (exchange.response.statusCode === 401 && this.#plugin) {
        this.#plugin.forget(credential);
        if (signedInAgain) return result;
        signedInAgain = true;
      } else return result;
      if (retries >= MOST_RETRIES || !mayWait()) return result;
    }
  }

  close(): void {
    this.#closed.abort('the client is closed');
    this.#plugin?.stop();
  }

  /** A call that cannot wait goes with the credential that its live check has just used, expired or not. */
  async #signIn({ nowOrNever }: Call): Promise<void> {
    const plugin = this.#plugin;
    if (!plugin || this.#closed.signal.aborted) return;
    if (!nowOrNever) await plugin.signIn().catch((error) => this.#closed.signal.aborted || noCredentials(error));
    else if (!plugin.credential) throw new UnreachableError('not sent: the exec plugin has to sign in first');
  }
}

/** As in client-go: whole seconds, on a 429 or a 5xx. */
function retryAfter({ statusCode = 0, headers: { 'retry-after': value = '' } }: IncomingMessage): number | undefined {
  if ((statusCode !== 429 && statusCode < 500) || !/^\d+$/.test(value)) return undefined;
  return Math.min(seconds(Number(value)), LONGEST_RETRY_AFTER);
}

/** A disruption budget, or one kind's watch cache, can stay unready for good on a server that is not busy at all. */
function concernsOneResource(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return !!budgetRefusal(error) || /update PodDisruptionBudget|storage is \(re\)initializing/.test(error.message);
}
