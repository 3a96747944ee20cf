import { isRecord } from '../model/json.ts';
import { API, type ApiKind, apiVersionsOf, knownKind, type ObjectRef, type Ref } from '../model/kinds.ts';
import { ignoring, NotServedError } from './errors.ts';

export const rootOf = (apiVersion: string): string => `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;

/** What a kind's paths are made of. */
export interface Resource {
  plural: string;
  namespaced: boolean;
}

/** Which version of each kind the server serves. It asks on first use, and only where there is a choice. */
export class Discovery {
  readonly #known = new Map<ApiKind, Promise<string | undefined>>();
  readonly #resources = new Map<string, Resource>();

  constructor(private readonly read: (path: string) => Promise<Record<string, unknown>>) {}

  /** Asks afresh. A failure or a "none" is not remembered, since the kind may be served later. */
  discover(kind: ApiKind): Promise<string | undefined> {
    const answer = this.#ask(kind);
    const forget = () => this.#known.get(kind) === answer && this.#known.delete(kind);
    this.#known.set(kind, answer);
    answer.then((apiVersion) => apiVersion ?? forget(), forget);
    return answer;
  }

  /** Makes a call with the kind's version, and again with another if an upgrade has taken that one away. */
  async using<T>(kind: ApiKind, call: (apiVersion: string) => Promise<T>): Promise<T> {
    const [only, another] = apiVersionsOf(kind);
    if (only && !another) return call(only);
    const apiVersion = await (this.#known.get(kind) ?? this.discover(kind));
    if (!apiVersion) throw new NotServedError(404, `the server does not serve ${kind}`);
    try {
      return await call(apiVersion);
    } catch (error) {
      const successor = error instanceof NotServedError ? await this.discover(kind) : undefined;
      if (!successor || successor === apiVersion) throw error;
      return call(successor);
    }
  }

  /** Makes a call on any kind. Only the first on a kind that Drover does not know has to ask where it is served. */
  async usingAny<T>(
    { apiVersion, kind }: Omit<ObjectRef, keyof Ref>,
    call: (resource: Resource) => Promise<T>,
  ): Promise<T> {
    const [key, known] = [`${apiVersion} ${kind}`, knownKind({ apiVersion, kind })];
    if (known) return call(API[known]);
    const resource = this.#resources.get(key) ?? (await this.#find(apiVersion, kind));
    this.#resources.set(key, resource);
    try {
      return await call(resource);
    } catch (error) {
      if (error instanceof NotServedError) this.#resources.delete(key);
      throw error;
    }
  }

  async #find(apiVersion: string, kind: string): Promise<Resource> {
    const resources = await this.#resourcesOf(apiVersion);
    const found = resources.find((each) => each.kind === kind && !String(each.name).includes('/'));
    if (!found) throw new NotServedError(404, `the server does not serve ${kind} in ${apiVersion}`);
    return { plural: String(found.name), namespaced: found.namespaced === true };
  }

  async #resourcesOf(apiVersion: string) {
    const { resources } = (await this.read(rootOf(apiVersion)).catch(ignoring(404))) ?? {};
    return Array.isArray(resources) ? resources.filter(isRecord) : [];
  }

  async #ask(kind: ApiKind): Promise<string | undefined> {
    for (const apiVersion of apiVersionsOf(kind)) {
      // A version can be served without this kind: 1.34 has resource.k8s.io/v1, but its rules are in v1alpha3.
      if ((await this.#resourcesOf(apiVersion)).some(({ name }) => name === API[kind].plural)) return apiVersion;
    }
    return undefined;
  }
}
