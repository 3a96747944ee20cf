// The object that asks a remediation operator, such as one from medik8s, to repair a node.

import { unique } from '../../model/collections.ts';
import { fieldsAt, isRecord, valueAt } from '../../model/json.ts';
import type { ObjectRef, RawObject } from '../../model/kinds.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Attempt, RemediationError } from '../../model/repair.ts';
import type { Instant } from '../../model/time.ts';

/** Names the remedy that Drover wants, and marks the object as Drover's. */
const REMEDY_ANNOTATION = 'repair.drover/remedy';

/** The start time of the attempt that created the object. */
const ATTEMPT_ANNOTATION = 'repair.drover/attempt';

const MAX_ERROR_LENGTH = 500;

const mapAt = (object: unknown, ...path: string[]) => {
  const value = valueAt(object, path);
  return isRecord(value) ? value : undefined;
};

export const isOwnRemediation = ({ metadata }: RawObject): boolean =>
  valueAt(metadata, ['annotations', REMEDY_ANNOTATION]) !== undefined;

/** Whether an overlapping step created the object, for this attempt or a later one. */
export const isMadeSince = ({ metadata }: RawObject, { at }: Attempt): boolean =>
  Date.parse(String(valueAt(metadata, ['annotations', ATTEMPT_ANNOTATION]))) >= at;

/** Reads `status.lastError`, and the conditions `Succeeded=False` and `Disabled=True`, as medik8s's operators write them. */
export function remediationErrorOf(object: RawObject): RemediationError | undefined {
  const conditions = fieldsAt(object, 'status.conditions');
  const failed = conditions.find(({ type, status }) => type === 'Succeeded' && status === 'False');
  const disabled = conditions.find(({ type, status }) => type === 'Disabled' && status === 'True');
  const condition = failed ?? disabled;
  const parts = [
    condition && `${condition.type}=${condition.status}`,
    condition?.reason,
    condition?.message,
    valueAt(object, ['status', 'lastError']),
  ].filter((part) => typeof part === 'string' && part !== '');
  if (parts.length === 0) return undefined;
  const words = unique(parts).join(': ').slice(0, MAX_ERROR_LENGTH);
  return { message: `${object.kind} ${object.metadata.name} reports ${words}`, final: !!failed };
}

/** The metadata of an object that is made from `template`. The Node owns the object, so both are deleted together. */
export function ownMetadata(
  template: unknown,
  { name, namespace }: ObjectRef,
  node: Node,
  { remedy, at, labels }: { remedy: string; at: Instant; labels?: Record<string, string> },
) {
  return {
    name,
    namespace,
    labels: { ...mapAt(template, 'metadata', 'labels'), ...labels, 'app.kubernetes.io/managed-by': 'drover' },
    annotations: {
      ...mapAt(template, 'metadata', 'annotations'),
      [REMEDY_ANNOTATION]: remedy,
      [ATTEMPT_ANNOTATION]: new Date(at).toISOString(),
    },
    ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: node.name, uid: node.uid }],
  };
}

/** Undefined if `template` has no `spec.template`. */
export function remediationFrom(template: RawObject, ref: ObjectRef, node: Node, attempt: Attempt) {
  const given = mapAt(template, 'spec', 'template');
  const { apiVersion, kind } = ref;
  return (
    given && { apiVersion, kind, metadata: ownMetadata(given, ref, node, attempt), spec: mapAt(given, 'spec') ?? {} }
  );
}
