// The ports that only some functions have. Their clients are imported on use, which keeps them out of the other
// bundles, and out of the embedded runtime, which loads the same handlers and brings its own ports.
import { setting } from '../aws/settings.ts';
import type { AlertPorts, CalendarPorts, ChatPorts, ClusterPorts, MachinePorts, Ports } from '../controllers/ports.ts';
import type { Webhook } from '../model/chat.ts';
import { messageOf } from '../model/errors.ts';
import { webhookAt } from './webhook.ts';

const NO_AWS_PROVIDER = 'the stack lacks the provider aws; deploy it with the parameter awsRepair=true';

export async function clusterPorts(ports: Ports): Promise<ClusterPorts> {
  const { currentCluster } = await import('./cluster-connection.ts');
  const whyNoAwsProvider = process.env.DROVER_AWS_REPAIR === 'true' ? undefined : NO_AWS_PROVIDER;
  // Stages of one name in two regions or accounts are two Drovers.
  const stack = setting('DROVER_STACK');
  const [, partition, , region, account] = setting('DROVER_QUEUE_ARN_PREFIX').split(':');
  const id = `arn:${partition}:dynamodb:${region}:${account}:table/${stack}`;
  const identity = { id, name: `the stack ${stack} in ${region}` };
  return { ...ports, whyNoAwsProvider, identity, cluster: await currentCluster(ports) };
}

export async function machinePorts(ports: Ports): Promise<MachinePorts> {
  const { awsMachines } = await import('../aws/machines.ts');
  return { ...(await clusterPorts(ports)), machines: awsMachines() };
}

export async function calendarPorts(ports: Ports): Promise<CalendarPorts> {
  const { scheduledEvents } = await import('../aws/scheduled-events.ts');
  return { ...ports, machines: { scheduledEvents } };
}

/** The secret is read for each message, so a new address is used at once. */
export function chatPorts(ports: Ports): ChatPorts {
  const webhook: Webhook = async (body) => {
    try {
      const { readSecret } = await import('../aws/secrets.ts');
      const arn = setting('DROVER_WEBHOOK_SECRET');
      return await webhookAt(await readSecret(arn), `the secret ${arn}`)(body);
    } catch (error) {
      return { kind: 'failed', why: messageOf(error) };
    }
  };
  return { ...ports, webhook };
}

/** The secret is read once in each invocation, so a new one is used within a minute. */
export async function alertPorts(ports: Ports): Promise<AlertPorts> {
  const { alertSource, credentialsInSecret } = await import('./alert-source.ts');
  let credentials: ReturnType<typeof credentialsInSecret> | undefined;
  const alerts = alertSource(() => (credentials ??= credentialsInSecret(process.env.DROVER_ALERTS_SECRET)));
  return { ...ports, alerts };
}
