import * as z from 'zod';
import { CANARY, POD_DELETION, ROLLOUT, UPGRADE, WINDOW } from './policy-defaults.ts';
import { count, countOrPercent, gangPolicy, selector, shortName, someSelector } from './policy-fields.ts';

/** By default a window opens on every day of the week. */
export const DAYS = WINDOW.days;

const timeout = (seconds: number) => count.max(31_536_000).default(seconds).describe('0 means no limit.');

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

export const rolloutPolicy = z.strictObject({
  name: shortName.describe('Nodes carry their state in the label upgrade.drover/<name>.'),
  namespace: shortName,
  selector: someSelector.describe("Selects the driver's DaemonSets and pods."),
  nvidiaDriver: z.string().min(1).optional().describe('Narrows the selector to the DaemonSets of one NVIDIADriver.'),
  validatorSelector: someSelector.optional().describe('Selects the pods that must be ready before a node is released.'),
  gpuPodSelector: someSelector.optional().describe('Selects pods that use a GPU without asking for one.'),
  upgradePolicy: upgradePolicy.prefault({}),
  restartTimeoutSeconds: timeout(ROLLOUT.restartTimeoutSeconds),
  validationTimeoutSeconds: timeout(ROLLOUT.validationTimeoutSeconds),
  canary: z
    .strictObject({
      nodes: count.min(1).default(CANARY.nodes),
      soakSeconds: count.max(31_536_000).default(CANARY.soakSeconds),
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
  maxHoldSeconds: count
    .max(31_536_000)
    .default(ROLLOUT.maxHoldSeconds)
    .describe("How long a pod's karpenter.sh/do-not-disrupt is honoured."),
  windows: z.array(window).default(ROLLOUT.windows).describe('When nodes may start. Empty: at any time.'),
});

export type RolloutPolicy = z.output<typeof rolloutPolicy>;
export type Window = z.output<typeof window>;
