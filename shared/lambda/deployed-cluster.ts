import type { Context } from 'aws-lambda';
import { setting } from '../aws/settings.ts';
import type { ClusterPorts } from '../controllers/ports.ts';
import { messageOf } from '../model/errors.ts';
import type { Identity } from '../model/leadership.ts';
import { deployedPorts } from './deployed.ts';

const NO_AWS_PROVIDER = 'the stack lacks the provider aws; deploy it with the parameter awsRepair=true';

/** Stages of one name in two regions or accounts are two Drovers. */
function stackIdentity(): Identity {
  const stack = setting('DROVER_STACK');
  const [, partition, , region, account] = setting('DROVER_QUEUE_ARN_PREFIX').split(':');
  return {
    id: `arn:${partition}:dynamodb:${region}:${account}:table/${stack}`,
    name: `the stack ${stack} in ${region}`,
  };
}

/** The ports of a function that calls the cluster. Only the bundles that import this hold the Kubernetes client. */
export async function deployedClusterPorts(context: Context): Promise<{ ports: ClusterPorts; flush(): void }> {
  const [{ ports, flush }, { currentCluster }] = await Promise.all([
    deployedPorts(context),
    // The embedded runtime loads the same handlers, and never gets here.
    import('./cluster-connection.ts'),
  ]);
  const whyNoAwsProvider = process.env.DROVER_AWS_REPAIR === 'true' ? undefined : NO_AWS_PROVIDER;
  try {
    return {
      ports: { ...ports, whyNoAwsProvider, identity: stackIdentity(), cluster: await currentCluster(ports) },
      flush,
    };
  } catch (error) {
    ports.log.error(`${context.functionName} failed: ${messageOf(error)}`, { error });
    throw error;
  }
}
