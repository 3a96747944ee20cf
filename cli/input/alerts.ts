import { readFile } from 'node:fs/promises';
import { signalsByNode, unmatchedAlerts } from '../../shared/engine/health/sources/alerts.ts';
import { alertSource } from '../../shared/lambda/alert-source.ts';
import { type Alert, addressOf } from '../../shared/model/alerts.ts';
import type { AlertsPolicy } from '../../shared/model/alerts-policy.ts';
import { toUtf8 } from '../../shared/model/encoding.ts';
import { messageOf } from '../../shared/model/errors.ts';
import type { Node } from '../../shared/model/objects/node.ts';

async function fileNamedBy(variable: string): Promise<string | undefined> {
  const path = process.env[variable];
  if (!path) return undefined;
  const bytes = await readFile(path).catch((error) => Promise.reject(new Error(`${variable}: ${messageOf(error)}`)));
  return toUtf8(variable, bytes).toString();
}

/** Alertmanager or Prometheus, with the credentials of the environment. */
export const localAlerts = alertSource(async () => ({
  token: process.env.DROVER_ALERTS_TOKEN || (await fileNamedBy('DROVER_ALERTS_TOKEN_FILE')),
  username: process.env.DROVER_ALERTS_USERNAME,
  password: process.env.DROVER_ALERTS_PASSWORD,
  ca: await fileNamedBy('DROVER_ALERTS_CA_FILE'),
}));

/** The alerts that fire now, for a command that has no stored state. What goes wrong is told to `warn`. */
export async function readAlerts(
  policy: AlertsPolicy | undefined,
  nodes: readonly Node[],
  warn: (message: string) => void,
): Promise<Alert[]> {
  if (!policy) return [];
  const firing = await localAlerts(policy).catch((error) => {
    warn(`cannot read the alerts at ${addressOf(policy)}: ${messageOf(error)}`);
    return [];
  });
  const names = new Set(nodes.map(({ name }) => name));
  for (const line of unmatchedAlerts(signalsByNode(firing, policy), (name) => names.has(name)))
    warn(`the alert ${line}`);
  return firing;
}
