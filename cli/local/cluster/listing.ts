import type { ListOptions, Page } from '../../../shared/cluster/cluster.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { matchesLabels } from '../../../shared/engine/kube/selectors.ts';
import { messageOf } from '../../../shared/model/errors.ts';
import { valueAt } from '../../../shared/model/json.ts';
import { API, type ApiKind, type RawObject } from '../../../shared/model/kinds.ts';
import type { Labels } from '../../../shared/model/objects/fields.ts';
import type { Requirement } from '../../../shared/model/objects/pod-spec.ts';
import { parseSelector } from '../../../shared/model/selector.ts';
import { type Clock, type Instant, minutes } from '../../../shared/model/time.ts';
import { isCustom } from './defaults.ts';
import { copy } from './json.ts';
import type { Store } from './store.ts';

const TOKEN_LIFETIME = minutes(5);

const SELECTABLE: Partial<Record<ApiKind, string[]>> = {
  Pod: ['metadata.name', 'metadata.namespace', 'spec.nodeName', 'status.phase'],
  Node: ['metadata.name'],
  ResourceSlice: ['metadata.name', 'spec.nodeName', 'spec.driver'],
};

interface Snapshot {
  objects: RawObject[];
  resourceVersion: string;
  expiresAt: Instant;
}

/** Lists in pages. A listing that has more pages keeps its snapshot until its tokens expire. */
export class Listings {
  readonly #snapshots = new Map<number, Snapshot>();
  #lastId = 0;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly shared = false,
  ) {}

  page(kind: ApiKind, options: ListOptions): Page {
    for (const [id, { expiresAt }] of this.#snapshots) {
      if (expiresAt > this.clock.now()) break;
      this.#snapshots.delete(id);
    }
    const [id, start] = options.continue ? parseToken(options.continue) : [++this.#lastId, 0];
    const snapshot = options.continue ? this.#snapshots.get(id) : this.#snapshot(kind, options);
    if (!snapshot)
      throw new ApiError(410, 'The provided continue parameter is too old to display a consistent list result.');

    const { objects, resourceVersion } = snapshot;
    const end = options.limit ? start + options.limit : objects.length;
    const page = objects.slice(start, end);
    const items = this.shared ? page : copy(page.map((object) => asListItem(kind, object)));
    if (end >= objects.length) return { items, resourceVersion };
    this.#snapshots.set(id, snapshot);
    return { items, resourceVersion, continue: `${id}-${end}` };
  }

  forget(): void {
    this.#snapshots.clear();
  }

  #snapshot(kind: ApiKind, { namespace, fieldSelector = '', labelSelector = '' }: ListOptions): Snapshot {
    const fields = parseFields(kind, fieldSelector);
    const labels = parseLabels(labelSelector);
    const wanted = (object: RawObject) =>
      (!namespace || !API[kind].namespaced || object.metadata.namespace === namespace) &&
      fields.every(({ path, equal, value }) => ((valueAt(object, path) ?? '') === value) === equal) &&
      matchesLabels(labels, (object.metadata.labels ?? {}) as Labels);
    const nodeName = fields.find(({ field, equal }) => equal && field === 'spec.nodeName')?.value;
    const label = labels.find(({ operator, values }) => operator === 'In' && values.length === 1);
    const index = nodeName === undefined ? label && `${label.key}=${label.values[0]}` : nodeName;
    return {
      objects: this.store.select(kind, wanted, index),
      resourceVersion: String(this.store.version),
      expiresAt: this.clock.now() + TOKEN_LIFETIME,
    };
  }
}

function asListItem(kind: ApiKind, object: RawObject): RawObject {
  return isCustom(kind) ? object : { ...object, apiVersion: undefined, kind: undefined };
}

function parseToken(token: string): [id: number, offset: number] {
  const match = /^(\d+)-(\d+)$/.exec(token);
  if (!match) throw new ApiError(400, 'invalid continue token');
  return [Number(match[1]), Number(match[2])];
}

function parseFields(kind: ApiKind, selector: string) {
  const selectable = SELECTABLE[kind] ?? ['metadata.name', 'metadata.namespace'];
  return selector
    .split(',')
    .filter(Boolean)
    .map((term) => {
      const [, field, operator, value] = /^(.*?)(!=|==|=)(.*)$/.exec(term) ?? [];
      if (field === undefined) throw new ApiError(400, `invalid selector: '${selector}'; can't understand '${term}'`);
      if (!selectable.includes(field)) throw new ApiError(400, `field label not supported: ${field}`);
      return { field, path: field.split('.'), equal: operator !== '!=', value };
    });
}

function parseLabels(selector: string): Requirement[] {
  try {
    return parseSelector(selector);
  } catch (error) {
    throw new ApiError(400, `unable to parse requirement: ${messageOf(error)}`);
  }
}
