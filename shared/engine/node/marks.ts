// The labels, annotations and taint that a node should have for its repair and its rollouts.

import { entryOf, unique } from '../../model/collections.ts';
import { operationOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { isSameSource, REPAIR, type RequestSource, rolloutSource } from '../../model/request.ts';
import { idleState, labelValueOf } from '../../model/states.ts';
import type { Instant } from '../../model/time.ts';
import { NVIDIA_KEYS, ONCE_ANNOTATION } from '../../model/upgrade.ts';
import { freezeOf } from '../disruption/gate.ts';
import type { RolloutsView } from '../fleet-view.ts';
import { type NodePatch, nodePatch, type SourceMarks } from '../operation/node-patch.ts';
import { labelledRollouts } from './adoption.ts';
import { isFrozen, type Served } from './serve.ts';

function marksOf(source: RequestSource, { row, requests }: Served, view: RolloutsView, now: Instant): SourceMarks {
  const operation = operationOf(row, source);
  const status = source.kind === 'rollout' ? entryOf(row.upgrades, source.name) : undefined;
  const label = operation ? labelValueOf(operation) : idleState(status);
  const isStarting = !operation || operation.phase.kind === 'cordoning';
  const once =
    status?.upToDate && view.controls.policy.rollouts.find(({ name }) => name === source.name)?.nodes?.until.once;
  return {
    source,
    frozen: isFrozen(source, { view, now }),
    label: status?.off ? undefined : label,
    steers: !operation && requests.some((request) => isSameSource(request.source, source) && request.steers),
    annotations: {
      ...(status?.requested && isStarting && { [NVIDIA_KEYS.requested]: null }),
      ...(once && { [ONCE_ANNOTATION + source.name]: once }),
    },
  };
}

export function patchFor(served: Served, node: Node, view: RolloutsView, now: Instant): NodePatch | undefined {
  if (freezeOf(view.controls, now)) return undefined;
  const { row } = served;
  const rollouts = unique([...Object.keys(row.upgrades), ...labelledRollouts(node)]).map(rolloutSource);
  const marks = [REPAIR, ...rollouts].map((source) => marksOf(source, served, view, now));
  return nodePatch(row, node, marks, now);
}
