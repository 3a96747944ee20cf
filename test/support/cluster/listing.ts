import { copy, isCustom } from '../../../cli/local/cluster/defaults.ts';
import { parseFields, selectedBy } from '../../../cli/local/cluster/selecting.ts';
import type { Store } from '../../../cli/local/cluster/store.ts';
import type { ListOptions, Page } from '../../../shared/cluster/cluster.ts';
import { ApiError } from '../../../shared/cluster/errors.ts';
import { messageOf } from '../../../shared/model/errors.ts';
import type { ApiKind, RawObject } from '../../../shared/model/kinds.ts';
import { parseSelector } from '../../../shared/model/selector.ts';
import { type Clock, type Instant, minutes } from '../../../shared/model/time.ts';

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
    const items = copy(page.map((object) => asListItem(kind, object)));
    if (end >= objects.length) return { items, resourceVersion };
    this.#snapshots.set(id, snapshot);
    return { items, resourceVersion, continue: `${id}-${end}` };
  }

  forget(): void {
    this.#snapshots.clear();
  }

  #snapshot(kind: ApiKind, options: ListOptions): Snapshot {
    checkFields(kind, options.fieldSelector);
    checkLabels(options.labelSelector);
    return {
      objects: selectedBy(this.store, kind, options),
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

function checkFields(kind: ApiKind, selector = ''): void {
  const selectable = SELECTABLE[kind] ?? ['metadata.name', 'metadata.namespace'];
  for (const term of selector.split(',').filter(Boolean)) {
    const [parsed] = parseFields(term);
    if (!parsed) throw new ApiError(400, `invalid selector: '${selector}'; can't understand '${term}'`);
    if (!selectable.includes(parsed.field)) throw new ApiError(400, `field label not supported: ${parsed.field}`);
  }
}

function checkLabels(selector = ''): void {
  try {
    parseSelector(selector);
  } catch (error) {
    throw new ApiError(400, `unable to parse requirement: ${messageOf(error)}`);
  }
}
