import type { ListOptions } from '../../../shared/cluster/cluster.ts';
import { matchesLabels } from '../../../shared/engine/kube/selectors.ts';
import { valueAt } from '../../../shared/model/json.ts';
import { API, type ApiKind, type RawObject } from '../../../shared/model/kinds.ts';
import type { Labels } from '../../../shared/model/objects/fields.ts';
import { parseSelector } from '../../../shared/model/selector.ts';
import type { Store } from './store.ts';

export const parseFields = (selector = '') =>
  Array.from(selector.matchAll(/([^,!=]+)(!=|==|=)([^,]*)/g), ([, field = '', operator, value]) => ({
    field,
    path: field.split('.'),
    equal: operator !== '!=',
    value,
  }));

/** The objects of a listing, on all its pages. */
export function selectedBy(store: Store, kind: ApiKind, options: ListOptions): RawObject[] {
  const { namespace, fieldSelector, labelSelector = '' } = options;
  const fields = parseFields(fieldSelector);
  const labels = parseSelector(labelSelector);
  const wanted = (object: RawObject) =>
    (!namespace || !API[kind].namespaced || object.metadata.namespace === namespace) &&
    fields.every(({ path, equal, value }) => ((valueAt(object, path) ?? '') === value) === equal) &&
    matchesLabels(labels, object.metadata.labels as Labels | undefined);
  const nodeName = fields.find(({ field, equal }) => equal && field === 'spec.nodeName')?.value;
  const label = labels.find(({ operator, values }) => operator === 'In' && values.length === 1);
  return store.select(kind, wanted, nodeName ?? (label && `${label.key}=${label.values[0]}`));
}
