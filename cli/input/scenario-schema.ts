import * as z from 'zod';
import { API, type ApiKind } from '../../shared/model/kinds.ts';
import { text, time } from '../../shared/model/objects/fields.ts';
import { shortName } from '../../shared/model/policy-fields.ts';
import { days, minutes } from '../../shared/model/time.ts';
import { parseDuration } from './duration.ts';
import { storablePolicy } from './policy.ts';

const NOT_A_DURATION = 'expected a duration such as 90s, 5m or 1h30m';

const duration = z
  .union([z.string(), z.number()], { error: NOT_A_DURATION })
  .refine((value) => parseDuration(value) !== undefined, NOT_A_DURATION)
  .transform((value) => parseDuration(value) ?? 0)
  .refine((ms) => ms <= days(1000), 'a simulation covers at most 1000d');

/** A path from the scenario's folder, an object, or a list of either. */
const manifest = z.union([z.string().min(1), z.looseObject({})]);
const manifests = z.union([manifest, z.array(manifest)], {
  error: 'expected a file name, an object or a list of them',
});

const policy = z.union([z.string().min(1), storablePolicy], { error: 'expected a file name or a policy' });

const target = z.strictObject({
  kind: z.enum(Object.keys(API) as [ApiKind]),
  namespace: text.optional(),
  name: text,
});

const device = z.strictObject({ driver: text.optional(), pool: text, device: text });

const fault = z.strictObject({
  node: text,
  code: text.pipe(z.string().trim().min(1, 'expected an XID such as 48, or the name of a fault')),
  curedBy: z.enum(['reboot', 'replace']).default('reboot'),
  for: duration.optional(),
});

const alert = z.strictObject({ name: text, labels: z.record(z.string(), text), for: duration.default(minutes(5)) });

const ACTIONS = {
  taint: device.extend({ key: text, value: text.optional(), effect: z.enum(['NoExecute', 'NoSchedule', 'None']) }),
  untaint: device.extend({ key: text.optional() }),
  apply: manifests,
  patch: target.extend({ merge: z.looseObject({}) }),
  delete: target,
  policy,
  fault,
  alert,
};

const change = z
  .strictObject(ACTIONS)
  .partial()
  .extend({ at: duration, note: text.optional() })
  .refine(
    (given) => Object.keys(ACTIONS).filter((action) => action in given).length === 1,
    `expected exactly one of ${Object.keys(ACTIONS).join(', ')}`,
  );

const jobs = z.strictObject({
  nodes: z.int().min(1),
  count: z.int().min(1).default(1),
  namespace: shortName.default('ml'),
  backoffLimit: z.int().min(0).optional(),
});

const fleet = z
  .strictObject({
    nodes: z.int().min(1).max(20_000),
    gpus: z.int().min(1).max(16).default(8),
    groupSize: z.int().min(1).default(4),
    jobs: z.array(jobs).default([]),
  })
  .refine(({ nodes, jobs }) => jobs.reduce((sum, each) => sum + each.nodes * each.count, 0) <= nodes, {
    path: ['jobs'],
    error: 'these jobs take more nodes than the fleet has',
  });

const behaviour = z.strictObject({
  podStop: duration.default(10_000),
  podStart: duration.default(60_000),
  agentStart: duration.default(180_000),
  lostWork: duration.default(0),
  reboot: duration.default(minutes(5)),
  replace: duration.default(minutes(10)),
  test: duration.default(minutes(1)),
  relapse: duration.default(minutes(2)),
  person: z.union([z.literal('never'), duration], { error: `${NOT_A_DURATION}, or never` }).default(minutes(15)),
  brokenImages: z.array(z.string()).default([]),
  staysOutOfDate: z.array(text).default([]),
  failsTests: z.array(text).default([]),
});

export const DEFAULT_BEHAVIOUR = behaviour.parse({});

export const scenarioSchema = z.strictObject({
  version: z.literal(1),
  description: text.optional(),
  start: time.optional(),
  until: duration.optional(),
  cluster: manifests.optional(),
  fleet: fleet.optional(),
  faults: z.string().min(1).optional(),
  jobs: z.string({ error: 'expected the name of a CSV file' }).min(1).optional(),
  policy: policy.optional(),
  behaviour: behaviour.prefault({}),
  changes: z.array(change).default([]),
});

export type ScenarioFile = z.output<typeof scenarioSchema>;
