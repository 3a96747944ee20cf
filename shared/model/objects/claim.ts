import * as z from 'zod';
import {
  block,
  controllerOf,
  flag,
  integer,
  listOf,
  metadata,
  type Output,
  optional,
  type Sparse,
  text,
  uid,
} from './fields.ts';

/** A toleration of a device taint or of a node taint. */
export const toleration = z.object({
  key: optional(text),
  operator: optional(z.string()),
  value: optional(text),
  effect: optional(z.string()),
  tolerationSeconds: optional(integer),
});

const tolerations = listOf(toleration);

const request = z.object({
  name: text,
  // v1beta1 has no `exactly`, and keeps its fields on the request.
  tolerations,
  exactly: optional(z.object({ tolerations })),
  firstAvailable: listOf(z.object({ name: text, tolerations })),
});

const result = z.object({
  request: optional(text),
  driver: text,
  pool: text,
  device: text,
  adminAccess: flag,
  tolerations,
});

/** `path` is the name of a request, or `request/sub-request`. */
function requestedTolerations(requests: z.output<typeof request>[], path = ''): Toleration[] {
  const [name, subName] = path.split('/');
  const found = requests.find((each) => each.name === name);
  const holder = subName ? found?.firstAvailable.find((each) => each.name === subName) : (found?.exactly ?? found);
  return holder?.tolerations ?? [];
}

const allocatedDevice = (given: z.output<typeof result>, requests: z.output<typeof request>[]) => ({
  driver: given.driver,
  pool: given.pool,
  device: given.device,
  adminAccess: given.adminAccess || undefined,
  /** The allocation's own; failing that the request's, since schedulers before 1.35 do not copy them. */
  tolerations: given.tolerations.length > 0 ? given.tolerations : requestedTolerations(requests, given.request),
});

const status = block({
  allocation: block({ devices: block({ results: listOf(result) }) }),
  reservedFor: listOf(z.object({ resource: optional(z.string()), name: text, uid })),
});

export const resourceClaim = z
  .object({
    metadata,
    spec: block({ devices: block({ requests: listOf(request) }) }),
    status,
  })
  .transform(({ metadata, spec, status }) => ({
    name: metadata.name,
    uid: metadata.uid,
    namespace: metadata.namespace,
    controller: controllerOf(metadata),
    /** Empty until the claim is allocated. */
    devices: status.allocation.devices.results.map(
      (each): AllocatedDevice => allocatedDevice(each, spec.devices.requests),
    ),
    reservedFor: status.reservedFor.map(({ name, uid, resource = 'pods' }) => ({
      name,
      uid,
      resource,
    })),
  }));

export interface Toleration extends Output<typeof toleration> {}
export interface AllocatedDevice extends Sparse<ReturnType<typeof allocatedDevice>> {}
export interface ResourceClaim extends Output<typeof resourceClaim> {}
