import type { Context } from 'aws-lambda';
import * as z from 'zod/mini';
import type { AlertPorts } from '../controllers/ports.ts';
import { parseJson } from '../model/json.ts';
import { type AlertCredentials, alertSource } from './alert-source.ts';
import { deployedPorts } from './deployed.ts';

const text = z.optional(z.string());
const secret = z.strictObject({ token: text, username: text, password: text, ca: text });

async function readCredentials(arn: string | undefined): Promise<AlertCredentials> {
  if (!arn) return {};
  const { readSecret } = await import('../aws/secrets.ts');
  const { data } = secret.safeParse(parseJson(await readSecret(arn)));
  if (!data) throw new Error(`the secret ${arn}: expected JSON with token, or username and password, and perhaps ca`);
  return data;
}

/** The secret is read once in each invocation, so a new one is used within a minute. */
export async function deployedAlertPorts(context: Context): Promise<{ ports: AlertPorts; flush(): void }> {
  const { ports, flush } = await deployedPorts(context);
  let credentials: Promise<AlertCredentials> | undefined;
  const alerts = alertSource(() => (credentials ??= readCredentials(process.env.DROVER_ALERTS_SECRET)));
  return { ports: { ...ports, alerts }, flush };
}
