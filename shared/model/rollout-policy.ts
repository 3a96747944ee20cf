import * as z from 'zod';
import { sameData } from './collections.ts';
import { duration, tests } from './machine-policy.ts';
import { nodesPolicy } from './nodes-policy.ts';
import { CANARY, POD_DELETION, ROLLOUT, UPGRADE, WINDOW } from './policy-defaults.ts';
import { count, countOrPercent, gangPolicy, selector, shortName, someSelector } from './policy-fields.ts';
import { parseTime } from './time.ts';

/** By default a window opens on every day of the week. */
export const DAYS = WINDOW.days;

const timeout = (seconds: number) => duration.default(seconds).describe('0 means no limit.');

const podDeletion = z.strictObject({
  force: z.boolean().default(POD_DELETION.force).describe('Evict pods that have no controller.'),
  deleteEmptyDir: z.boolean().default(POD_DELETION.deleteEmptyDir).describe('Evict pods that have an emptyDir volume.'),
  timeoutSeconds: timeout(POD_DELETION.timeoutSeconds),
});

/** The fields and defaults of `spec.driver.upgradePolicy` in NVIDIA's ClusterPolicy. */
export const upgradePolicy = z
  .strictObject({
    autoUpgrade: z.boolean().default(UPGRADE.autoUpgrade),
    maxParallelUpgrades: count.default(UPGRADE.maxParallelUpgrades).describe('0 means no limit.'),
    maxUnavailable: countOrPercent.default(UPGRADE.maxUnavailable),
    waitForCompletion: z
      .strictObject({
        podSelector: selector.default(UPGRADE.waitForCompletion.podSelector),
        timeoutSeconds: timeout(UPGRADE.waitForCompletion.timeoutSeconds),
      })
      .prefault({}),
    podDeletion: podDeletion.optional(),
    gpuPodDeletion: podDeletion.optional().describe("Helm's name for podDeletion."),
    drain: podDeletion
      .extend({
        enable: z.boolean().default(UPGRADE.drain.enable),
        podSelector: selector.default(UPGRADE.drain.podSelector),
      })
      .prefault({}),
  })
  .refine((given) => !(given.podDeletion && given.gpuPodDeletion), {
    path: ['gpuPodDeletion'],
    error: 'this is another name for podDeletion; give only one',
  })
  .transform(({ gpuPodDeletion, ...given }) => ({
    ...given,
    podDeletion: given.podDeletion ?? gpuPodDeletion ?? podDeletion.parse({}),
  }));

function isTimeZone(timeZone: string): boolean {
  try {
    return !!new Intl.DateTimeFormat('en-US', { timeZone });
  } catch {
    return false;
  }
}

// ICU takes an abbreviation for whichever zone it likes: BST for Dhaka, and EST for one with no summer time.
const timeZone = z
  .string()
  .refine(isTimeZone, 'expected a time zone such as Europe/Berlin')
  .refine(
    (name) => !/^(?!UTC|GMT)[A-Z]{3,4}$/i.test(name),
    'an abbreviation can mean several time zones; give a name such as Europe/London or America/New_York',
  );

const NOT_A_TIME = 'expected a time of day in quotes, such as "09:00"';
const timeOfDay = z.string({ error: NOT_A_TIME }).regex(/^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/, NOT_A_TIME);

export function minuteOfDay(time: string): number {
  const [hour = 0, minute = 0] = time.split(':').map(Number);
  return hour * 60 + minute;
}

const window = z
  .strictObject({
    days: z
      .array(z.enum(DAYS))
      .min(1)
      .default([...DAYS])
      .describe('The days on which it opens.'),
    from: timeOfDay,
    to: timeOfDay.describe('A time before "from" is on the next day.'),
    timeZone: timeZone.default(WINDOW.timeZone),
  })
  .refine(({ from, to }) => minuteOfDay(from) !== minuteOfDay(to), {
    path: ['to'],
    error: 'the window has no length; a whole day is from "00:00" to "24:00"',
  });

const rollout = z.strictObject({
  name: shortName.describe('Nodes carry their state in the label upgrade.drover/<name>.'),
  namespace: shortName.optional(),
  selector: someSelector.optional().describe("Selects the driver's DaemonSets and pods."),
  nodes: nodesPolicy.optional().describe('In place of a driver: a change to the nodes themselves.'),
  nvidiaDriver: z.string().min(1).optional().describe('Narrows the selector to the DaemonSets of one NVIDIADriver.'),
  validatorSelector: someSelector.optional().describe('Selects the pods that must be ready before a node is released.'),
  gpuPodSelector: someSelector.optional().describe('Selects pods that use a GPU without asking for one.'),
  upgradePolicy: upgradePolicy.prefault({}),
  restartTimeoutSeconds: timeout(ROLLOUT.restartTimeoutSeconds),
  validationTimeoutSeconds: timeout(ROLLOUT.validationTimeoutSeconds),
  canary: z
    .strictObject({
      nodes: count.min(1).default(CANARY.nodes),
      soakSeconds: duration.default(CANARY.soakSeconds),
    })
    .optional(),
  protectJobs: z
    .boolean()
    .default(ROLLOUT.protectJobs)
    .describe('Wait for a Job to end, if evicting its pods would fail it for good.'),
  gangs: gangPolicy,
  steer: z
    .boolean()
    .default(ROLLOUT.steer)
    .describe('Put a PreferNoSchedule taint on nodes that wait for their upgrade.'),
  noticeSeconds: count
    .max(86_400)
    .default(ROLLOUT.noticeSeconds)
    .describe('How long before its eviction a pod is told.'),
  maxHoldSeconds: duration
    .default(ROLLOUT.maxHoldSeconds)
    .describe("How long a pod's karpenter.sh/do-not-disrupt is honoured."),
  windows: z.array(window).default(ROLLOUT.windows).describe('When nodes may start. Empty: at any time.'),
  notBefore: z
    .string()
    .refine((text) => parseTime(text) !== undefined, 'expected a time with a zone, such as 2027-01-10T06:00:00Z')
    .optional()
    .describe('No node starts before this time.'),
  letJobsFinishSeconds: duration
    .default(ROLLOUT.letJobsFinishSeconds)
    .describe('For this long, only pods that a ReplicaSet would replace are evicted.'),
  groupBy: z
    .string()
    .regex(/^([a-z0-9.-]+\/)?\w([\w.-]*\w)?$/, "expected a label's key, such as nvidia.com/gpu.clique")
    .optional()
    .describe('Nodes with the same value of this label go together, and return together.'),
  tests,
});

/** The settings of a driver's rollout that are not at their default, with what takes their place under `nodes`. */
function driverSettingsIn(given: z.output<typeof rollout>): [path: string[], instead?: string][] {
  const { podDeletion, drain } = given.upgradePolicy;
  const settings: [isSet: unknown, path: string, instead?: string][] = [
    [given.selector, 'selector', 'selector'],
    [given.namespace, 'namespace'],
    [given.nvidiaDriver, 'nvidiaDriver'],
    [given.restartTimeoutSeconds !== ROLLOUT.restartTimeoutSeconds, 'restartTimeoutSeconds', 'rebootTimeoutSeconds'],
    [
      given.validationTimeoutSeconds !== ROLLOUT.validationTimeoutSeconds,
      'validationTimeoutSeconds',
      'validationTimeoutSeconds',
    ],
    [!sameData(podDeletion, UPGRADE.podDeletion), 'upgradePolicy.podDeletion', 'drain'],
    [!sameData({ ...drain, enable: false }, UPGRADE.drain), 'upgradePolicy.drain', 'drain'],
  ];
  return settings.flatMap(([isSet, path, instead]) => (isSet ? [[path.split('.'), instead]] : []));
}

export const rolloutPolicy = rollout.superRefine((given, context) => {
  const refuse = (path: string[], message: string) => context.addIssue({ code: 'custom', path, message });
  for (const [path, instead] of given.nodes ? driverSettingsIn(given) : [])
    refuse(path, `this is for a driver's rollout, and this one has nodes${instead ? `; use nodes.${instead}` : ''}`);
  if (given.nodes) return;
  if (!given.selector) refuse(['selector'], "expected a driver's selector and namespace, or nodes");
  else if (!given.namespace) refuse(['namespace'], "expected the namespace of the driver's DaemonSets");
});

export type RolloutPolicy = z.output<typeof rolloutPolicy>;
export type Window = z.output<typeof window>;
