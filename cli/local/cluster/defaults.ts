import { sameData } from '../../../shared/model/collections.ts';
import { fieldsAt, isRecord, type Json } from '../../../shared/model/json.ts';
import { API, type ApiKind, type RawObject } from '../../../shared/model/kinds.ts';
import { formatTime, type Instant, parseTime } from '../../../shared/model/time.ts';

const WITHOUT_GENERATION: ApiKind[] = ['Node', 'Event', 'ControllerRevision', 'ResourceClaim'];
const WITHOUT_STATUS: ApiKind[] = ['Event', 'ControllerRevision', 'ResourceSlice'];

/** What the other end of a connection would get: nothing shared, and no undefined fields. */
export const copy = <T>(value: T): T => JSON.parse(JSON.stringify(value));

/** Whether a kind comes from a CustomResourceDefinition. */
export const isCustom = (kind: ApiKind): boolean =>
  ['karpenter.sh', 'nvidia.com', 'jobset.x-k8s.io'].includes(API[kind].group);
export const hasStatusSubresource = (kind: ApiKind): boolean => !WITHOUT_STATUS.includes(kind);

/**
 * A copy of an object with the fields that the API server fills in. A new object may bring its own creation time
 * and generation, as one from a dump does; a replacement inherits them.
 */
export function withDefaults(kind: ApiKind, given: RawObject, old: RawObject | undefined, now: Instant): RawObject {
  const object = copy(given);
  const { metadata } = object;
  for (const taint of deviceTaintsOf(kind, object)) {
    taint.timeAdded = formatTime(parseTime(String(taint.timeAdded)) ?? now);
  }
  if (kind === 'Pod') object.status = { phase: 'Pending', ...(isRecord(object.status) ? object.status : {}) };
  for (const field of ['labels', 'annotations']) if (sameData(metadata[field] ?? {}, {})) delete metadata[field];

  metadata.resourceVersion = old?.metadata.resourceVersion;
  metadata.creationTimestamp = old?.metadata.creationTimestamp ?? metadata.creationTimestamp ?? formatTime(now);
  if (old?.metadata.deletionTimestamp) {
    metadata.deletionTimestamp = old.metadata.deletionTimestamp;
    metadata.deletionGracePeriodSeconds = old.metadata.deletionGracePeriodSeconds;
  }
  if (WITHOUT_GENERATION.includes(kind)) return object;
  if (old) metadata.generation = Number(old.metadata.generation) + (sameData(old.spec, object.spec) ? 0 : 1);
  else metadata.generation ??= 1;
  return object;
}

function deviceTaintsOf(kind: ApiKind, object: RawObject): Json[] {
  if (kind === 'DeviceTaintRule') return fieldsAt(object, 'spec.taint');
  if (kind !== 'ResourceSlice') return [];
  return fieldsAt(object, 'spec.devices').flatMap((device) =>
    fieldsAt(device, device.basic ? 'basic.taints' : 'taints'),
  );
}
