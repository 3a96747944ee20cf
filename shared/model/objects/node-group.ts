// What the AWS CLI prints about a node group, trimmed to what shapes a node.
import * as z from 'zod';
import { listOf, mapOf, optional, text } from './fields.ts';

const EFFECTS = { NO_SCHEDULE: 'NoSchedule', NO_EXECUTE: 'NoExecute', PREFER_NO_SCHEDULE: 'PreferNoSchedule' } as const;

export const TAINT_EFFECTS: readonly string[] = Object.values(EFFECTS);

const effect = z
  .enum(Object.keys(EFFECTS) as (keyof typeof EFFECTS)[], {
    error: 'expected NO_SCHEDULE, NO_EXECUTE or PREFER_NO_SCHEDULE',
  })
  .transform((spelling) => EFFECTS[spelling]);

/** A tag's value may be a quantity, which YAML reads as a number. */
const tagValue = z.union([text, z.number().transform(String)], { error: 'expected a string' });

/** From `aws eks describe-nodegroup`. */
export const managedGroup = z.object({
  nodegroupName: text,
  nodegroupArn: optional(z.string()),
  amiType: optional(z.string()),
  capacityType: optional(z.string()),
  instanceTypes: listOf(z.string()),
  labels: mapOf(text),
  taints: listOf(z.object({ key: text, value: optional(text), effect })),
  tags: mapOf(tagValue),
  resources: optional(z.object({ autoScalingGroups: listOf(z.object({ name: text })) })),
});

const amount = optional(z.int().min(0));
const range = optional(z.object({ Min: amount }));

const override = z.object({
  InstanceType: optional(z.string()),
  InstanceRequirements: optional(
    z.object({ VCpuCount: range, MemoryMiB: range, AcceleratorCount: range, AcceleratorManufacturers: listOf(text) }),
  ),
});

/** From `aws autoscaling describe-auto-scaling-groups`. */
export const scalingGroup = z.object({
  AutoScalingGroupName: text,
  AvailabilityZones: listOf(z.string()),
  Tags: listOf(z.object({ Key: text, Value: optional(tagValue) })).transform((tags) =>
    Object.fromEntries(tags.map(({ Key, Value = '' }) => [Key, Value])),
  ),
  MixedInstancesPolicy: optional(z.object({ LaunchTemplate: optional(z.object({ Overrides: listOf(override) })) })),
  Instances: listOf(z.object({ InstanceType: optional(z.string()) })),
});

/** From `aws ec2 describe-instance-types`. */
export const instanceType = z.object({
  InstanceType: z.string(),
  VCpuInfo: z.object({ DefaultVCpus: z.int().min(0) }),
  MemoryInfo: z.object({ SizeInMiB: z.int().min(0) }),
  GpuInfo: optional(
    z.object({ Gpus: listOf(z.object({ Manufacturer: z.string(), Count: amount, LogicalGpuCount: amount })) }),
  ),
  NeuronInfo: optional(
    z.object({ NeuronDevices: listOf(z.object({ Count: amount, CoreInfo: optional(z.object({ Count: amount })) })) }),
  ),
  ProcessorInfo: optional(z.object({ SupportedArchitectures: listOf(z.string()) })),
});

export type ManagedGroup = z.output<typeof managedGroup>;
export type ScalingGroup = z.output<typeof scalingGroup>;
export type InstanceType = z.output<typeof instanceType>;

export interface Descriptions {
  managed: ManagedGroup[];
  scaling: ScalingGroup[];
  instanceTypes: InstanceType[];
}
