// The `nodes` block of a rollout: which nodes, what they should become, and what is done to them.
import * as z from 'zod';
import { duration, machineFields, podTemplateOf } from './machine-policy.ts';
import { NODES } from './policy-defaults.ts';
import { someSelector } from './policy-fields.ts';

// A bare 6.10 is a number to YAML, and has lost its last digit by now.
const version = z
  .string({ error: 'expected text; put a version that looks like a number in quotes' })
  .trim()
  .regex(/^[^*<>=~^].*[^*]$/, 'expected the whole value as "kubectl get nodes -o wide" shows it, and no pattern');

const until = z
  .strictObject({
    kernelVersion: version.optional(),
    osImage: version.optional(),
    kubeletVersion: version
      .regex(/^v\d+\.\d+\.\d+/, 'expected a whole version, such as v1.33.5-eks-113cf36')
      .optional(),
    labels: someSelector.optional().describe('A node is up to date if it matches this selector.'),
    undrifted: z.literal(true).optional().describe('A node is out of date while its NodeClaim is Drifted.'),
    once: z
      .union([z.string().trim().min(1).max(200), z.int().transform(String)], { error: 'expected a word' })
      .optional()
      .describe('Each node goes through the rollout once for this word.'),
  })
  .refine(
    (given) => Object.keys(given).length > 0,
    'expected kernelVersion, osImage, kubeletVersion, labels, undrifted or once',
  );

export const nodesPolicy = z
  .strictObject({
    selector: someSelector.optional().describe('Absent: every node that has accelerators.'),
    until,
    action: z.enum(['reboot', 'replace', 'hold']).optional().describe('Absent: reboot, or replace with undrifted.'),
    ...machineFields,
    soakSeconds: duration.default(NODES.soakSeconds).describe('How long a node must stay well before it is done.'),
  })
  .transform((given) => ({ ...given, action: given.action ?? (given.until.undrifted ? 'replace' : 'reboot') }))
  .superRefine(({ until, action, provider }, context) => {
    const refuse = (key: string, message: string) => context.addIssue({ code: 'custom', path: [key], message });
    if (until.undrifted && action !== 'replace') refuse('action', 'only replace ends the drift of a NodeClaim');
    if (action === 'hold' && provider !== 'manual') refuse('provider', 'with the action hold a person does the work');
    if (action === 'replace' && podTemplateOf(provider))
      refuse('provider', 'a pod can reboot its machine, but not replace it; expected aws, manual or template');
  });

export type NodesPolicy = z.output<typeof nodesPolicy>;
