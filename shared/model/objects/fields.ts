import * as z from 'zod';
import { type Instant, parseTime } from '../time.ts';

/** What a schema gives. A field that may be undefined may also be absent, as it is once stored. */
export type Output<S extends z.ZodType> = Sparse<z.output<S>>;
export type Sparse<T> = Partial<T> & { [K in keyof T as undefined extends T[K] ? never : K]: T[K] };

/** Go writes `null` for an empty list, map or time, so null reads as absent everywhere. */
export const optional = <T extends z.ZodType>(schema: T) => schema.nullish().transform((value) => value ?? undefined);

const orElse = <T extends z.ZodType>(schema: T, absent: () => z.output<T>) =>
  schema.nullish().transform((value): z.output<T> => value ?? absent());

export const listOf = <T extends z.ZodType>(item: T) => orElse(z.array(item), () => []);
export const mapOf = <T extends z.ZodType>(value: T) => orElse(z.record(z.string(), value), () => ({}));

/** A mapping that reads as an empty one where it is absent. */
export const block = <S extends z.ZodRawShape>(shape: S) => z.preprocess((value) => value ?? {}, z.object(shape));

/** A string field. YAML reads a bare `48` or `true` as another type, but its spelling is not in doubt. */
export const text = z.union([z.string(), z.union([z.int(), z.boolean()]).transform(String)], {
  error: 'expected a string; put the value in quotes',
});

/** The empty string reads as absent. */
export const filledText = text.nullish().transform((value) => value || undefined);

/** An int64 field. Values beyond 2^53 arrive rounded, which no comparison here minds. */
export const integer = z.number().refine(Number.isInteger, 'expected a whole number');

export const flag = orElse(z.boolean(), () => false);

/** Empty in a manifest that was never applied. */
export const uid = orElse(text, () => '');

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
  uid,
  controller: flag,
});

export const metadata = z.object({
  name: text,
  namespace: text.nullish().transform((namespace) => namespace || 'default'),
  uid,
  generation: optional(integer),
  creationTimestamp: optional(time),
  deletionTimestamp: optional(time),
  labels: mapOf(text),
  annotations: mapOf(z.unknown()),
  ownerReferences: listOf(owner),
});

export type Metadata = z.output<typeof metadata>;
export type Identity = Pick<Metadata, 'name' | 'uid'>;
export type Labels = Record<string, string>;

export interface Owner extends Identity {
  kind: string;
  /** The API group of a Job that is not Kubernetes' own, such as Volcano's. */
  group?: string;
}

export const isBatchJob = (owner: Owner | undefined): owner is Owner => owner?.kind === 'Job' && !owner.group;

/** `kind/name`, with the kind as kubectl takes it. */
export const ownerKey = ({ kind, group, name }: Owner): string =>
  `${group === 'batch.volcano.sh' ? 'vcjob' : kind.toLowerCase()}/${name}`;

export function controllerOf({ ownerReferences }: Metadata): Owner | undefined {
  const found = ownerReferences.find((reference) => reference.controller);
  if (!found) return undefined;
  const { kind, name, uid, apiVersion } = found;
  const group = apiVersion?.split('/')[0];
  // The group of a custom resource always has a dot.
  return kind === 'Job' && group?.includes('.') ? { kind, name, uid, group } : { kind, name, uid };
}

/** A bare `True` in YAML is a boolean, and comes here as `true`. */
export const hasCondition = (conditions: { type: string; status: string }[], type: string) =>
  conditions.some((each) => each.type === type && /^true$/i.test(each.status));
