// Labels that make a simulated node match a selector, or miss it.

import { matchesLabels } from '../../shared/engine/kube/selectors.ts';
import { groupBy } from '../../shared/model/collections.ts';
import type { Labels } from '../../shared/model/objects/fields.ts';
import type { Requirement } from '../../shared/model/objects/pod-spec.ts';
import { parseSelector } from '../../shared/model/selector.ts';

/** The labels as they are, and then with each value of one key that could change what its requirements say. */
function choices(labels: Labels, key: string, requirements: Requirement[]): Labels[] {
  const { [key]: _, ...others } = labels;
  const named = requirements.flatMap(({ operator, values }) =>
    operator === 'Gt' || operator === 'Lt' ? [1, -1].map((step) => String(Number(values[0]) + step)) : values,
  );
  return [labels, ...['other', ...named].map((value) => ({ ...others, [key]: value })), others];
}

const byKey = (selector: string) => [...groupBy(parseSelector(selector), ({ key }) => key)];

export const labelsMatching = (given: Labels, selector = ''): Labels =>
  byKey(selector).reduce(
    (labels, [key, own]) => choices(labels, key, own).find((each) => matchesLabels(own, each)) ?? labels,
    given,
  );

/** They go on matching `kept`, if they did. */
export function labelsMissing(labels: Labels, selector: string, kept = ''): Labels {
  const missed = parseSelector(selector);
  const wanted = parseSelector(kept);
  const all = byKey(selector).flatMap(([key]) => choices(labels, key, [...missed, ...wanted]));
  return all.find((each) => !matchesLabels(missed, each) && matchesLabels(wanted, each)) ?? labels;
}
