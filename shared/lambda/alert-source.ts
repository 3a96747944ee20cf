// Reads the alerts that are firing from Alertmanager or Prometheus.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import * as z from 'zod/mini';
import { type Alert, type AlertSource, addressOf } from '../model/alerts.ts';
import type { AlertsPolicy } from '../model/alerts-policy.ts';
import { parseJson } from '../model/json.ts';
import { seconds } from '../model/time.ts';

const ANSWER_WITHIN = seconds(10);
const LARGEST_REPLY_MIB = 16;

const field = z.optional(z.string());
/** `ca` holds certificates in PEM, in place of the usual authorities. */
const alertCredentials = z.strictObject({ token: field, username: field, password: field, ca: field });
export type AlertCredentials = z.infer<typeof alertCredentials>;

export async function credentialsInSecret(arn: string | undefined): Promise<AlertCredentials> {
  if (!arn) return {};
  const { readSecret } = await import('../aws/secrets.ts');
  const { data } = alertCredentials.safeParse(parseJson(await readSecret(arn)));
  if (!data) throw new Error(`the secret ${arn}: expected JSON with token, or username and password, and perhaps ca`);
  return data;
}

const labels = z.record(z.string(), z.string());
const time = z.pipe(
  field,
  z.transform((text) => Date.parse(text ?? '') || undefined),
);

const alertmanagerReply = z.array(
  z.object({ labels, startsAt: time, status: z.optional(z.object({ state: z.string() })) }),
);
const prometheusReply = z.object({
  status: z.literal('success'),
  data: z.object({ alerts: z.nullable(z.array(z.object({ labels, activeAt: time, state: z.string() }))) }),
});

const SERVERS = {
  Alertmanager: {
    path: '/api/v2/alerts?silenced=false&inhibited=false',
    firingIn: (reply: unknown): Alert[] | undefined =>
      alertmanagerReply.safeParse(reply).data?.filter(({ status }) => status?.state !== 'suppressed'),
  },
  Prometheus: {
    path: '/api/v1/alerts',
    firingIn(reply: unknown): Alert[] | undefined {
      const { data } = prometheusReply.safeParse(reply);
      const firing = data && (data.data.alerts ?? []).filter(({ state }) => state === 'firing');
      return firing?.map((alert) => ({ labels: alert.labels, startsAt: alert.activeAt }));
    },
  },
};

const WORKSPACE_HOST = /^aps-workspaces\.([a-z0-9-]+)\.(amazonaws\.com(\.cn)?|api\.aws)$/;

async function authorize(url: URL, policy: AlertsPolicy, { token, username, password = '' }: AlertCredentials) {
  const region = policy.sigv4Region ?? WORKSPACE_HOST.exec(url.hostname)?.[1];
  if (region) return (await import('../aws/sign-prometheus.ts')).signedHeaders(url, region);
  if (token && username) throw new Error('there is both a token and a user name; give only one');
  if (token) return { Authorization: `Bearer ${token.trim()}` };
  return username ? { Authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` } : {};
}

/** A redirect is not followed, as it would take the credentials along. */
async function download(url: URL, options: https.RequestOptions): Promise<string> {
  const request = (url.protocol === 'https:' ? https : http).get(url, { ...options, agent: false });
  try {
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    if (response.statusCode !== 200) throw new Error(`it answered ${response.statusCode}`);
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > LARGEST_REPLY_MIB * 2 ** 20) throw new Error(`its reply is larger than ${LARGEST_REPLY_MIB} MiB`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  } finally {
    request.on('error', () => {}).destroy();
  }
}

/** The credentials are asked for at each poll, as a token may have been renewed. */
export const alertSource =
  (readCredentials: () => Promise<AlertCredentials>): AlertSource =>
  async (policy, stopping) => {
    const server = policy.alertmanager ? 'Alertmanager' : 'Prometheus';
    const { path, firingIn } = SERVERS[server];
    const url = new URL(addressOf(policy).trim().replace(/\/*$/, path));
    const credentials = await readCredentials();
    const headers = await authorize(url, policy, credentials);
    const timeout = AbortSignal.timeout(ANSWER_WITHIN);
    const signal = stopping ? AbortSignal.any([timeout, stopping]) : timeout;
    const reply = await download(url, { headers, signal, ca: credentials.ca }).catch((error) => {
      if (timeout.aborted) throw new Error(`no whole answer within ${ANSWER_WITHIN / 1000} s`);
      // Node's own messages name addresses that change from one try to the next.
      throw error.code ? new Error(`the request failed with ${error.code}`) : error;
    });
    const firing = firingIn(parseJson(reply));
    if (!firing) throw new Error(`its reply is not a list of alerts; is this ${server}?`);
    return firing;
  };
