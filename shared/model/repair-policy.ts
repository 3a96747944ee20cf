import * as z from 'zod';
import { isOnlyACode } from './fault-codes.ts';
import { duration, machineFields, podTemplateOf, positiveDuration, tests } from './machine-policy.ts';
import { TEST_FAILED } from './node-test.ts';
import { KUBELET_CONDITIONS } from './objects/node-checks.ts';
import { CONDITION, REPAIR } from './policy-defaults.ts';
import { count, countOrPercent, gangPolicy, someSelector } from './policy-fields.ts';
import { REMEDIES } from './remedies.ts';

const remedy = z.enum(REMEDIES);

const condition = z
  .strictObject({
    type: z
      .string()
      .regex(/^[^\s,=]+$/, "expected one condition's type, such as FanFailed")
      .refine((type) => !isOnlyACode(type), "this is a fault's code and no node condition; put it under repair.codes"),
    status: z
      // YAML reads a bare True as a boolean.
      .union([z.enum(['True', 'False', 'Unknown']), z.boolean().transform((is) => (is ? 'True' : 'False'))], {
        error: 'expected "True", "False" or "Unknown"',
      })
      .default(CONDITION.status),
    remedy: remedy.default(CONDITION.remedy),
  })
  .refine(({ type, status }) => status === 'True' || type === 'Ready' || !KUBELET_CONDITIONS.includes(type), {
    path: ['status'],
    message: 'this condition of the kubelet is a fault only when it is "True"',
  });

const codeRule = z.strictObject({
  remedy: remedy.optional(),
  afterSeconds: duration.optional().describe('In place of repair.afterSeconds.'),
  urgent: z.boolean().optional().describe('Whether the node is drained at once, or its jobs may finish first.'),
});

/** Why a rule could have no effect, or no good one. */
function flawOf(code: string, rule: z.output<typeof codeRule>): string | undefined {
  const xid = /^(?:Nvidia)?(?:XID)?[-_: ]*0*(\d+)(?:Error)?$/i.exec(code)?.[1];
  if (xid && code !== `XID ${xid}`) return `write this code as "XID ${xid}"`;
  if (!code || code !== code.trim() || code.includes('*'))
    return 'expected one code as "drover status" shows it, such as DevicesMissing';
  if (code === TEST_FAILED && rule.remedy === 'test')
    return 'the node would be tested for ever; expected another remedy';
  if (code === 'Requested') return 'a request has the remedy and the deadline that "drover repair" gave it';
  if (KUBELET_CONDITIONS.includes(code) && rule.remedy) return 'give this condition its remedy under repair.conditions';
  if (Object.keys(rule).length === 0) return 'expected remedy, afterSeconds or urgent';
  if (code === 'NotReady' && (rule.remedy ?? 'none') === 'none')
    return rule.urgent === undefined ? undefined : 'give it a remedy, as it has none of its own';
  if (rule.remedy === 'none' && Object.keys(rule).length > 1)
    return 'afterSeconds and urgent mean nothing with the remedy none';
  if ((rule.remedy === 'reboot' || rule.remedy === 'test') && /^(instance-(retirement|stop)$|system-)/.test(code))
    return `a ${rule.remedy} does not end this event; expected the remedy replace or none`;
  return undefined;
}

const codes = z.record(z.string(), codeRule).superRefine((rules, context) => {
  for (const [code, rule] of Object.entries(rules)) {
    const message = flawOf(code, rule);
    if (message) context.addIssue({ code: 'custom', path: [code], message });
  }
});

export const repairPolicy = z
  .strictObject({
    ...machineFields,
    afterSeconds: duration
      .default(REPAIR.afterSeconds)
      .describe('How long a signal must stand before its fault is confirmed.'),
    maxUnavailable: countOrPercent
      .default(REPAIR.maxUnavailable)
      .describe('How many accelerator nodes may be in repair at once.'),
    gangs: gangPolicy,
    nodeSelector: someSelector.optional().describe('Only these nodes are repaired.'),
    validatorSelector: someSelector.optional().describe('Selects the pods that must be ready before a node returns.'),
    xids: z
      .record(z.string().regex(/^[1-9]\d*$/, 'expected the number of one XID, such as "119"'), remedy)
      .default(REPAIR.xids)
      .describe('Remedies in place of the built-in ones, by XID.'),
    conditions: z
      .array(condition)
      .default(REPAIR.conditions)
      .describe('More node conditions that are faults, or other remedies.'),
    codes: codes.default(REPAIR.codes).describe("What a fault of any source calls for, by the fault's code."),
    flaps: z
      .strictObject({
        count: count
          .min(2)
          .max(50)
          .default(REPAIR.flaps.count)
          .describe('A signal that comes this often in the window is confirmed.'),
        windowSeconds: positiveDuration(REPAIR.flaps.windowSeconds),
      })
      .prefault({}),
    reboots: z
      .strictObject({
        max: count.max(50).default(REPAIR.reboots.max).describe('How often one machine may be rebooted in the window.'),
        windowSeconds: positiveDuration(REPAIR.reboots.windowSeconds),
      })
      .prefault({}),
    replace: z.boolean().default(REPAIR.replace).describe('Whether a machine may be given up for another.'),
    tests,
    soakSeconds: duration
      .optional()
      .describe('How long it must stay well before it returns. Absent: 300, or until its monitor has checked again.'),
  })
  .superRefine(({ provider, replace, tests, xids, conditions, codes }, context) => {
    const refuse = (key: string, message: string) => context.addIssue({ code: 'custom', path: [key], message });
    const remedies = [...Object.values(xids), ...[...conditions, ...Object.values(codes)].map((each) => each.remedy)];
    if (remedies.includes('test') && tests.length === 0) refuse('tests', 'the remedy test needs at least one test');
    if (replace && podTemplateOf(provider))
      refuse('replace', 'the podTemplate provider can reboot a machine, but not replace it');
  });

export type RepairPolicy = z.output<typeof repairPolicy>;
