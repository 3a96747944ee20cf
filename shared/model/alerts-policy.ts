import * as z from 'zod';
import { ALERT_RULE, ALERTS } from './policy-defaults.ts';
import { count } from './policy-fields.ts';
import { REMEDIES } from './remedies.ts';

/** No message quotes the address, as it may hold a password. */
const address = z.string().superRefine((text, context) => {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const refuse = (message: string) => context.addIssue({ code: 'custom', message });
  if (!url || !/^https?:$/.test(url.protocol)) refuse('expected an address that starts with http:// or https://');
  else if (url.username || url.password)
    refuse('credentials do not go in the policy; set DROVER_ALERTS_USERNAME and DROVER_ALERTS_PASSWORD');
  else if (url.search || url.hash || /\/api\/v[12]\b/.test(url.pathname))
    refuse("expected the server's address alone, without /api/ or a query");
});

const labelName = z.string().regex(/^[^\s,={}]+$/, "expected the name of one of the alert's labels, such as node");

const alertRule = z.strictObject({
  alert: z.string().min(1).max(100).describe("The alert's name."),
  nodeLabel: labelName
    .default(ALERT_RULE.nodeLabel)
    .describe("The label that holds the node's name. Upper and lower case are alike."),
  xidLabel: labelName.optional().describe('The label that holds an XID, which then decides the remedy.'),
  remedy: z
    .enum(REMEDIES)
    .optional()
    .describe('Absent: reboot. With xidLabel, only for an XID that Drover does not know.'),
});

export const alertsPolicy = z
  .strictObject({
    alertmanager: address.optional().describe('Silenced and inhibited alerts are left out.'),
    prometheus: address.optional().describe('In place of alertmanager. It knows of no silence.'),
    sigv4Region: z
      .string()
      .regex(/^[a-z]+(-[a-z0-9]+)+$/, 'expected a region, such as us-east-1')
      .optional()
      .describe("Sign requests for Amazon's managed Prometheus. Absent: only if the address is a workspace's."),
    pollSeconds: count.min(1).max(3600).default(ALERTS.pollSeconds),
    matchLabels: z
      .record(labelName, z.string())
      .optional()
      .describe('Only alerts with these labels count, for a server that several clusters share.'),
    rules: z.array(alertRule).min(1).describe('The alerts that are faults.'),
  })
  .refine(({ alertmanager, prometheus }) => !alertmanager !== !prometheus, {
    message: 'expected either alertmanager or prometheus',
  });

export type AlertsPolicy = z.output<typeof alertsPolicy>;
export type AlertRule = z.output<typeof alertRule>;
