// Who has cordoned a node.
import type { RawObject } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { CORDON_ANNOTATION } from '../../model/operation.ts';
import { type RequestSource, sourceKey } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';

export const cordonMark = (source: RequestSource, at: Instant): string =>
  `${sourceKey(source)} ${new Date(at).toISOString()}`;

/** The source for which Drover has cordoned the node. A mark that this release cannot read is someone else's. */
export function cordonOwner(node: Node, row: Partial<NodeRow> = {}): RequestSource | undefined {
  const mark = node.annotations[CORDON_ANNOTATION];
  if (!node.unschedulable || !mark || mark === row.liftedCordon) return undefined;
  const [, isRepair, name] = /^(repair\/)?([a-z0-9-]+) \d{4}-\S+$/.exec(mark) ?? [];
  return name ? { kind: isRepair ? 'repair' : 'rollout', name } : undefined;
}

interface ManagedFields {
  fieldsV1?: { 'f:spec'?: Record<string, unknown>; 'f:metadata'?: { 'f:annotations'?: Record<string, unknown> } };
}

/**
 * Whether the cordon was written by someone who did not write Drover's annotation. Lifting Drover's cordon and putting
 * it back between two steps leaves no other trace than the API server's record of who set each field.
 */
export function hasForeignCordon({ metadata }: RawObject): boolean {
  return ((metadata.managedFields ?? []) as ManagedFields[]).some(
    ({ fieldsV1: owned }) =>
      owned?.['f:spec']?.['f:unschedulable'] && !owned['f:metadata']?.['f:annotations']?.[`f:${CORDON_ANNOTATION}`],
  );
}
