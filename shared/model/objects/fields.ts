import * as z from 'zod';
import { type Instant, parseTime } from '../time.ts';

/** Go writes `null` for an empty list, map or time, so null reads as absent everywhere. */
export const optional = <T extends z.ZodType>(schema: T) => schema.nullish().transform((value) => value ?? undefined);
export const listOf = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
export const mapOf = <T extends z.ZodType>(value: T) =>
  z
    .record(z.string(), value)
    .nullish()
    .transform((entries) => entries ?? {});

/** A string field. YAML reads a bare `48` or `true` as another type, but its spelling is not in doubt. */
export const text = z.union([z.string(), z.union([z.int(), z.boolean()]).transform(String)], {
  error: 'expected a string; put the value in quotes',
});

/** An int64 field. Values beyond 2^53 arrive rounded, which no comparison here minds. */
export const integer = z.number().refine(Number.isInteger, 'expected a whole number');

export const time = z.string().transform((value, context): Instant => {
  const at = parseTime(value);
  if (at !== undefined) return at;
  context.issues.push({ code: 'custom', input: value, message: 'expected a time such as 2026-01-01T03:05:00Z' });
  return z.NEVER;
});

const owner = z.object({
  apiVersion: optional(z.string()),
  kind: z.string(),
  name: text,
  uid: optional(text),
  controller: optional(z.boolean()),
});

export const metadata = z.object({
  name: text,
  namespace: optional(text),
  uid: optional(text),
  generation: optional(integer),
  creationTimestamp: optional(time),
  deletionTimestamp: optional(time),
  labels: mapOf(text),
  annotations: mapOf(z.unknown()),
  ownerReferences: listOf(owner),
});

type Metadata = z.output<typeof metadata>;

export type Labels = Record<string, string>;

export interface Identity {
  name: string;
  /** Empty in a manifest that was never applied. */
  uid: string;
}

export interface Owner extends Identity {
  kind: string;
  /** The API group of a Job that is not Kubernetes' own, such as Volcano's. */
  group?: string;
}

export const isBatchJob = (owner: Owner | undefined): owner is Owner => owner?.kind === 'Job' && !owner.group;

/** `kind/name`, with the kind as kubectl takes it. */
export const ownerKey = ({ kind, group, name }: Owner): string =>
  `${group === 'batch.volcano.sh' ? 'vcjob' : kind.toLowerCase()}/${name}`;

export function uidOf({ uid }: Pick<Metadata, 'uid'>): string {
  return uid ?? '';
}

export function namespaceOf({ namespace }: Metadata): string {
  return namespace || 'default';
}

export function controllerOf({ ownerReferences }: Metadata): Owner | undefined {
  const found = ownerReferences.find((reference) => reference.controller);
  if (!found) return undefined;
  const { kind, name, apiVersion } = found;
  const group = apiVersion?.split('/')[0];
  // The group of a custom resource always has a dot.
  const isOtherJob = kind === 'Job' && group?.includes('.');
  return { kind, name, uid: uidOf(found), ...(isOtherJob && { group }) };
}
