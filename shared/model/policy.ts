import * as z from 'zod';
import { alertsPolicy } from './alerts-policy.ts';
import { CHAT_EVENTS } from './chat.ts';
import { intendedCode } from './fault-codes.ts';
import { duration } from './machine-policy.ts';
import { ESCALATION, POLICY } from './policy-defaults.ts';
import { count, countOrPercent, namedList, shortName } from './policy-fields.ts';
import { poolsPolicy } from './pools-policy.ts';
import { repairPolicy } from './repair-policy.ts';
import { rolloutPolicy } from './rollout-policy.ts';

/** The API server takes no other key or value for a taint, so a rule that had one would silently match nothing. */
const isOneWord = (text: string) => !/[\s,=:*]/.test(text);

const taintKey = z
  .string()
  .min(1)
  .refine(isOneWord, 'expected the key alone, such as gpu.nvidia.com/xid; its values go under "values"');
const taintValue = z
  .union([z.string(), z.int().transform(String)])
  .refine(isOneWord, 'expected one value for each item, such as ["48", "79"]; leave "values" out for any value');

const escalation = z.strictObject({
  name: shortName,
  key: taintKey.describe('The key of the NoSchedule or None device taint.'),
  values: z.array(taintValue).min(1).optional().describe('The taint values that count. Absent: any value.'),
  afterSeconds: duration
    .default(ESCALATION.afterSeconds)
    .describe('How long the taint must stand before pods are evicted.'),
});

const breaker = z.strictObject({
  maxNodes: countOrPercent
    .default(POLICY.eviction.breaker.maxNodes)
    .describe('How many nodes may lose pods in one window.'),
  windowSeconds: count.min(1).default(POLICY.eviction.breaker.windowSeconds),
});

const eviction = z.strictObject({
  noExecute: z
    .boolean()
    .default(POLICY.eviction.noExecute)
    .describe('Delete pods on NoExecute taints, as Kubernetes does.'),
  escalate: namedList(escalation)
    .default(POLICY.eviction.escalate)
    .describe('Health taints that lead to an eviction through the Eviction API.'),
  breaker: z
    // A YAML 1.1 tool rewrites a bare `off` as `false`.
    .union([breaker, z.literal(['off', false]).transform(() => 'off' as const)], {
      error: 'expected "off", or maxNodes and windowSeconds',
    })
    .prefault({}),
});

const namesLike = (example: string) =>
  z.array(z.string().regex(/^[^\s,*]+\*?$/, `expected one name for each item, such as ${example}`));

const accelerators = z.strictObject({
  resources: namesLike('example.com/tpu')
    .default(POLICY.accelerators.resources)
    .describe('More extended resources. A last * makes a prefix.'),
  drivers: namesLike('tpu.example.com')
    .default(POLICY.accelerators.drivers)
    .describe('More DRA drivers. A last * makes a prefix.'),
});

export const policySchema = z
  .strictObject({
    version: z.literal(1),
    mode: z
      .enum(['observe', 'enforce'])
      .default(POLICY.mode)
      .describe('In observe mode nothing is written to the cluster.'),
    accelerators: accelerators
      .prefault({})
      .describe("What counts as an accelerator, beside the vendors' that are built in."),
    eviction: eviction.prefault({}),
    alerts: alertsPolicy.optional().describe('Absent: no alerts are read.'),
    repair: repairPolicy.optional().describe('Absent: faults are shown and recorded, and nothing is done about them.'),
    rollouts: namedList(rolloutPolicy).default(POLICY.rollouts),
    pools: poolsPolicy.prefault({}),
    chat: z
      .strictObject({ events: z.array(z.enum(CHAT_EVENTS)).describe('The only events that go to the webhook.') })
      .optional()
      .describe('Absent: the webhook, if there is one, gets every kind of event that it can.'),
    history: z
      .strictObject({
        keepDays: count.min(1).max(3650).default(POLICY.history.keepDays).describe('How long each new entry is kept.'),
      })
      .prefault({}),
  })
  .superRefine(({ alerts, repair }, context) => {
    if (!repair) return;
    const refuse = (path: string[], message: string) =>
      context.addIssue({ code: 'custom', path: ['repair', ...path], message });
    const rules = alerts?.rules ?? [];
    if (repair.tests.length === 0 && rules.some(({ remedy }) => remedy === 'test'))
      refuse(['tests'], 'the remedy test, which a rule of alerts has, needs at least one test');
    const ownCodes = [...rules.map(({ alert }) => alert), ...repair.conditions.map(({ type }) => type)];
    for (const code of Object.keys(repair.codes)) {
      const intended = intendedCode(code, ownCodes);
      if (intended) refuse(['codes', code], `unknown code; did you mean "${intended}"?`);
    }
  });

export type Policy = z.output<typeof policySchema>;
export type EvictionPolicy = Policy['eviction'];
export type Escalation = z.output<typeof escalation>;
export type AcceleratorNames = Policy['accelerators'];
