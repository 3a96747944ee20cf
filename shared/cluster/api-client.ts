import type { KubeConfig } from '@kubernetes/client-node';
import { isRecord } from '../model/json.ts';
import { API, type ApiKind, type RawObject, type Ref } from '../model/kinds.ts';
import { seconds } from '../model/time.ts';
import type { Cluster, Page, WatchEvent, WatchOptions } from './cluster.ts';
import { Discovery, type Resource, rootOf } from './discovery.ts';
import { ApiError, ignoring, UnreachableError } from './errors.ts';
import { Requests } from './requests.ts';
import { readEvents, readObject } from './responses.ts';
import { type Call, unlessAborted } from './transport.ts';

interface ConnectOptions {
  /** Asked for a bearer token before each call, in place of the kubeconfig's. Caching is its own business. */
  token?: () => Promise<string>;
  /**
   * In milliseconds. Each try of a `call` gets 10 s, `token` included, and of a page of a `list` 60 s.
   * A call may `wait` 2 minutes in all for `Retry-After`.
   */
  timeLimits?: { call?: number; list?: number; wait?: number };
}

export interface ConnectedCluster extends Cluster {
  server: string;
  /** Closes every connection. Calls and watches, under way or made later, fail with an `UnreachableError`. */
  close(): void;
}

const PATCH_TYPES = { merge: 'application/merge-patch+json', strategic: 'application/strategic-merge-patch+json' };

/** A client for the kubeconfig's current context. Nothing is sent until the first call. */
export function connectCluster(kubeConfig: KubeConfig, { token, timeLimits }: ConnectOptions = {}): ConnectedCluster {
  const requests = new Requests(kubeConfig, token, timeLimits?.wait);
  const send = (call: Call, limit = timeLimits?.call ?? seconds(10)) => requests.send(call, readObject, { limit });
  const discovery = new Discovery((path) => send({ method: 'GET', path }));

  const unexpected = (what: string) =>
    new UnreachableError(`${requests.server}: the answer is not ${what}; is this a Kubernetes API server?`);

  async function sendForObject(kind: string, call: Call): Promise<RawObject> {
    const body = await send(call);
    if (!isRecord(body.metadata)) throw unexpected(`a ${kind}`);
    return body as RawObject;
  }

  const objectFrom = (kind: ApiKind, callFor: (apiVersion: string) => Call) =>
    discovery.using(kind, (apiVersion) => sendForObject(kind, callFor(apiVersion)));

  async function remove(path: string, uid: string): Promise<void> {
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid } };
    await send({ method: 'DELETE', path, body, nowOrNever: true });
  }

  async function* watch(kind: ApiKind, options: WatchOptions): AsyncGenerator<WatchEvent[]> {
    const { resourceVersion, timeoutSeconds, signal } = options;
    const startedAt = performance.now();
    const open = (apiVersion: string) => {
      const call: Call = {
        method: 'GET',
        // A watch that had to wait still ends when its caller expects, who would otherwise take it for silent.
        get path() {
          const left = Math.max(timeoutSeconds - Math.floor((performance.now() - startedAt) / 1000), 1);
          const query = queryOf({ watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds: left });
          return collectionPath(kind, apiVersion) + query;
        },
      };
      return requests.send(call, readEvents, { signal });
    };
    if (signal.aborted) return;
    try {
      for await (const events of await unlessAborted(discovery.using(kind, open), signal)) {
        if (signal.aborted) return;
        yield events;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  return {
    server: requests.server,
    close: () => requests.close(),
    discover: (kind) => discovery.discover(kind),
    watch,

    async list(kind, { namespace, ...query } = {}): Promise<Page> {
      const { items, metadata } = await discovery.using(kind, (apiVersion) => {
        const path = collectionPath(kind, apiVersion, namespace || namespaceIn(query.fieldSelector)) + queryOf(query);
        return send({ method: 'GET', path }, timeLimits?.list ?? seconds(60));
      });
      const { resourceVersion, continue: next } = isRecord(metadata) ? metadata : {};
      // Taking another answer for an empty list would make every stored object look deleted.
      if (typeof resourceVersion !== 'string' || !(items === null || Array.isArray(items))) throw unexpected('a list');
      return { items: items ?? [], resourceVersion, ...(next ? { continue: String(next) } : {}) };
    },

    get(kind, ref) {
      const read = (apiVersion: string): Call => ({ method: 'GET', path: objectPath(kind, apiVersion, ref) });
      return objectFrom(kind, read).catch(ignoring(404));
    },

    create: (kind, object) =>
      objectFrom(kind, (apiVersion) => ({
        method: 'POST',
        path: collectionPath(kind, apiVersion, object.metadata.namespace || 'default'),
        body: { ...object, apiVersion, kind },
      })),

    patch: (kind, ref, body, { type, subresource }) =>
      objectFrom(kind, (apiVersion) => ({
        method: 'PATCH',
        path: objectPath(kind, apiVersion, ref) + (subresource ? `/${subresource}` : ''),
        contentType: PATCH_TYPES[type],
        body,
        nowOrNever: kind === 'Node',
      })),

    deletePod: async (pod) => remove(objectPath('Pod', 'v1', pod), pod.uid),

    async evictPod(pod) {
      const body = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name: pod.name, namespace: pod.namespace },
        deleteOptions: { preconditions: { uid: pod.uid } },
      };
      await send({ method: 'POST', path: `${objectPath('Pod', 'v1', pod)}/eviction`, body, nowOrNever: true });
    },

    getObject(ref) {
      const read = (resource: Resource) =>
        sendForObject(ref.kind, { method: 'GET', path: objectPath(resource, ref.apiVersion, ref) });
      return discovery.usingAny(ref, read).catch(ignoring(404));
    },

    createObject: (body) =>
      discovery.usingAny(body, (resource) => {
        const path = collectionPath(resource, body.apiVersion, body.metadata.namespace || 'default');
        return sendForObject(body.kind, { method: 'POST', path, body, nowOrNever: true });
      }),

    deleteObject: (ref) =>
      discovery.usingAny(ref, (resource) => remove(objectPath(resource, ref.apiVersion, ref), ref.uid)),
  };
}

function collectionPath(kind: ApiKind | Resource, apiVersion: string, namespace?: string): string {
  const { plural, namespaced } = typeof kind === 'string' ? API[kind] : kind;
  return `${rootOf(apiVersion)}${namespaced && namespace ? `/namespaces/${segment(namespace)}` : ''}/${plural}`;
}

/** The server's later pages lose or repeat objects if only a field selector names the namespace, and not the path. */
function namespaceIn(fieldSelector = ''): string | undefined {
  return /(?:^|,)metadata\.namespace==?([-a-z0-9]+)(?:,|$)/.exec(fieldSelector)?.[1];
}

function objectPath(kind: ApiKind | Resource, apiVersion: string, { namespace, name }: Ref): string {
  return `${collectionPath(kind, apiVersion, namespace || 'default')}/${segment(name)}`;
}

/** An empty name would turn a pod's deletion into that of its whole namespace. No object has any of these names. */
function segment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name)) throw new ApiError(404, `no object can be named "${name}"`);
  return encodeURIComponent(name);
}

function queryOf(values: Record<string, string | number | boolean | undefined>): string {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    value ? `${name}=${encodeURIComponent(value)}` : [],
  );
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}
