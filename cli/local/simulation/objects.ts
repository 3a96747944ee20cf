// What the simulated controllers all ask of a raw object, or make of one.
import { fieldsAt, type Json } from '../../../shared/model/json.ts';
import type { RawObject, Ref } from '../../../shared/model/kinds.ts';

export const withStatus = (object: RawObject, more: Json): RawObject => ({
  ...object,
  status: { ...(object.status as Json), ...more },
});

export const isOwnedBy = ({ metadata }: RawObject, kind: string, { namespace, name }: Ref): boolean =>
  metadata.namespace === namespace &&
  fieldsAt(metadata, 'ownerReferences').some((owner) => owner.kind === kind && owner.name === name);
