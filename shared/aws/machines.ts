import {
  AutoScalingClient,
  DescribeAutoScalingInstancesCommand,
  TerminateInstanceInAutoScalingGroupCommand,
} from '@aws-sdk/client-auto-scaling';
import { DescribeInstanceStatusCommand, EC2Client, RebootInstancesCommand } from '@aws-sdk/client-ec2';
import { messageOf } from '../model/errors.ts';
import { type InstanceRef, MachineRefusal, type Machines } from '../model/ports.ts';
import { CLIENT_LIMITS } from './client-limits.ts';
import { regionOf } from './regions.ts';
import { EVERY_INSTANCE, scheduledEvents } from './scheduled-events.ts';

const TRANSIENT = /Throttl|RequestLimitExceeded|ScalingActivityInProgress|ResourceContention/;

/** Only an answer that blames the caller shows that nothing was done. */
function refusalOf(error: unknown): MachineRefusal | undefined {
  const { name = '', $metadata } = error as { name?: string; $metadata?: { httpStatusCode?: number } };
  const [status = 500, transient] = [$metadata?.httpStatusCode, TRANSIENT.test(name)];
  const message = messageOf(error).replace(/ Encoded authorization failure message: .*/s, '');
  return transient || status < 500 ? new MachineRefusal(`${name}: ${message}`, transient) : undefined;
}

/** A read that fails has changed nothing, whatever the cause. */
const failedRead = (error: unknown) => Promise.reject(refusalOf(error) ?? new MachineRefusal(messageOf(error), true));

/** Clients that have nothing left to fetch, and do not send a call again whose answer was lost. */
async function connect({ zone }: Pick<InstanceRef, 'zone'>) {
  const { config } = new EC2Client({ ...CLIENT_LIMITS, region: regionOf(zone) });
  const lacking = (what: string) => (error: unknown) =>
    Promise.reject(new MachineRefusal(`Drover has no ${what}: ${messageOf(error)}`));
  const region = await config.region().catch(lacking("AWS region, as the node's providerID names no zone"));
  const credentials = await config.credentials().catch(lacking('AWS credentials'));
  const once = { ...CLIENT_LIMITS, maxAttempts: 1, region, credentials };
  return { region, ec2: new EC2Client(once), autoScaling: new AutoScalingClient(once) };
}

type Clients = Awaited<ReturnType<typeof connect>>;

async function whyNoReboot({ ec2, region }: Clients, id: string): Promise<string | undefined> {
  const ask = new DescribeInstanceStatusCommand({ InstanceIds: [id], ...EVERY_INSTANCE });
  const answer = await ec2
    .send(ask)
    .catch((error) => (error.name === 'InvalidInstanceID.NotFound' ? undefined : failedRead(error)));
  const state = answer?.InstanceStatuses?.[0]?.InstanceState?.Name;
  if (!state) return `this AWS account has no instance ${id} in ${region}`;
  return state === 'running' ? undefined : `the instance ${id} is ${state}`;
}

async function whyNoTermination({ autoScaling, region }: Clients, id: string): Promise<string | undefined> {
  const ask = new DescribeAutoScalingInstancesCommand({ InstanceIds: [id] });
  const { AutoScalingInstances = [] } = await autoScaling.send(ask).catch(failedRead);
  if (AutoScalingInstances.length > 0) return undefined;
  return `${id} has no Karpenter NodeClaim and is in no Auto Scaling group of this account in ${region}, so nothing would launch another`;
}

/** @throws MachineRefusal if EC2 does not let the credentials read instances' status. */
export async function checkCredentials(zone: string): Promise<void> {
  const { ec2 } = await connect({ zone });
  await ec2.send(new DescribeInstanceStatusCommand({ MaxResults: 5 })).catch(failedRead);
}

/** Reboots nothing. @throws MachineRefusal if a real call would be denied. */
export async function dryRunReboot(instance: InstanceRef): Promise<void> {
  const { ec2 } = await connect(instance);
  await ec2
    .send(new RebootInstancesCommand({ InstanceIds: [instance.id], DryRun: true }))
    .catch((error) => error.name === 'DryRunOperation' || failedRead(error));
}

export function awsMachines(): Required<Machines> {
  const prepared = new Map<string, Clients>();
  async function send({ id }: InstanceRef, call: (clients: Clients) => Promise<unknown>) {
    const clients = prepared.get(id);
    if (!clients) throw new MachineRefusal(`no call on ${id} has been prepared`, true);
    prepared.delete(id);
    await call(clients).catch((error) => Promise.reject(refusalOf(error) ?? error));
  }
  return {
    scheduledEvents,
    async prepare(instance, remedy) {
      const clients = await connect(instance);
      const why = await (remedy === 'reboot' ? whyNoReboot : whyNoTermination)(clients, instance.id);
      if (why) throw new MachineRefusal(why);
      prepared.set(instance.id, clients);
    },
    reboot: (instance) =>
      send(instance, ({ ec2 }) => ec2.send(new RebootInstancesCommand({ InstanceIds: [instance.id] }))),
    terminate(instance) {
      const input = { InstanceId: instance.id, ShouldDecrementDesiredCapacity: false };
      return send(instance, ({ autoScaling }) =>
        autoScaling.send(new TerminateInstanceInAutoScalingGroupCommand(input)),
      );
    },
  };
}
