// The settings that repairs and rollouts of nodes share: who acts on a machine, how it is drained, and its tests.
import * as z from 'zod';
import { MACHINE, TEST } from './policy-defaults.ts';
import { count, shortName } from './policy-fields.ts';

export const duration = count.max(31_536_000);
export const positiveDuration = (seconds: number) => duration.min(1).default(seconds);

const template = z.strictObject({
  apiVersion: z.string().regex(/^[a-z0-9.-]+\/v\w+$/, 'expected a group and a version, such as example.com/v1'),
  kind: z.string().regex(/^[A-Z]\w*Template$/, 'expected a kind that ends in Template'),
  name: z.string().regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, "expected an object's name"),
  namespace: shortName.optional(),
});

// The name becomes the value of a label, so it has at most 63 characters.
const podTemplate = z
  .string()
  .regex(
    /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\/[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$/,
    "expected a PodTemplate's namespace and name, such as drover/reboot",
  );

export const machineFields = {
  provider: z
    .union([z.enum(['manual', 'aws']), z.strictObject({ template }), z.strictObject({ podTemplate })], {
      error: 'expected manual, aws, podTemplate with NAMESPACE/NAME, or template with an apiVersion, a kind and a name',
    })
    .default(MACHINE.provider)
    .describe('Who reboots or replaces a machine.'),
  drain: z
    .strictObject({
      force: z.boolean().default(MACHINE.drain.force).describe('Evict pods that have no controller.'),
      deleteEmptyDir: z
        .boolean()
        .default(MACHINE.drain.deleteEmptyDir)
        .describe('Evict pods that have an emptyDir volume.'),
      timeoutSeconds: positiveDuration(MACHINE.drain.timeoutSeconds),
    })
    .prefault({}),
  rebootTimeoutSeconds: positiveDuration(MACHINE.rebootTimeoutSeconds).describe('How long to wait for a new boot ID.'),
  replaceTimeoutSeconds: positiveDuration(MACHINE.replaceTimeoutSeconds).describe(
    'How long to wait for the node to go, and in a rollout then for its successor.',
  ),
  validationTimeoutSeconds: positiveDuration(MACHINE.validationTimeoutSeconds).describe(
    'How long a rebooted node has to show that it is well.',
  ),
};

export type MachinePolicy = z.output<z.ZodObject<typeof machineFields>>;

export const podTemplateOf = (provider: MachinePolicy['provider'] | undefined): string | undefined =>
  typeof provider === 'object' && 'podTemplate' in provider ? provider.podTemplate : undefined;

const test = z.strictObject({
  podTemplate,
  timeoutSeconds: positiveDuration(TEST.timeoutSeconds).describe('A test that runs for longer has failed.'),
  inconclusiveExitCodes: z
    .array(z.int().min(1).max(255))
    .default(TEST.inconclusiveExitCodes)
    .describe('The exit codes which say that the test could not run.'),
});

export const tests = z.array(test).default([]).describe('Pods that must exit 0 on a node before it returns, in order.');

export type TestPolicy = z.output<typeof test>;
