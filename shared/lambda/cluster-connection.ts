import { DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks';
import { CLIENT_LIMITS } from '../aws/client-limits.ts';
import { readSecret } from '../aws/secrets.ts';
import { setting } from '../aws/settings.ts';
import { type ConnectedCluster, connectCluster } from '../cluster/api-client.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { eksTokens } from '../cluster/eks-token.ts';
import { kubeconfigFromText } from '../cluster/kubeconfig.ts';
import type { Ports } from '../controllers/ports.ts';
import { messageOf } from '../model/errors.ts';
import { type Clock, type Instant, minutes, seconds } from '../model/time.ts';

/** A rotated secret or certificate authority is taken up this soon. */
const RECHECK_AFTER = minutes(5);
/** Most functions have 30 s. A message whose call would have to wait longer fails, and comes again. */
const timeLimits = { wait: seconds(15) };

interface Source {
  kubeconfig: string;
  connect(): ConnectedCluster;
}

async function fromSecret(arn: string): Promise<Source> {
  const kubeconfig = await readSecret(arn);
  const connect = () => {
    const config = kubeconfigFromText(kubeconfig, `the secret ${arn}`);
    if (config.getCurrentUser()?.exec) {
      throw new Error(`the secret ${arn}: a function cannot run an exec plugin; use a token or a client certificate`);
    }
    return connectCluster(config, { timeLimits });
  };
  return { kubeconfig, connect };
}

async function fromEks(name: string, clock: Clock): Promise<Source> {
  const client = new EKSClient(CLIENT_LIMITS);
  const notFound = (cause: unknown) =>
    Promise.reject(new Error(`cannot find the EKS cluster ${name}: ${messageOf(cause)}`, { cause }));
  const { cluster } = await client.send(new DescribeClusterCommand({ name })).catch(notFound);
  if (!cluster?.endpoint) return notFound(`it is ${cluster?.status} and has no endpoint`);
  const entry = { server: cluster.endpoint, 'certificate-authority-data': cluster.certificateAuthority?.data };
  const kubeconfig = JSON.stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name } }],
    clusters: [{ name, cluster: entry }],
  });
  const { credentials, sha256, region } = client.config;
  const signer = { credentials, sha256, region: await region() };
  const token = eksTokens({ ...signer, cluster: name, stsHost: setting('DROVER_STS_HOST') }, clock);
  return { kubeconfig, connect: () => connectCluster(kubeconfigFromText(kubeconfig), { token, timeLimits }) };
}

let held: { kubeconfig: string; cluster: ConnectedCluster; checkedAt: Instant } | undefined;

/** The client for this stack's cluster. Call it only as an invocation starts: it may close the one it gave before. */
export async function currentCluster({ clock, log }: Pick<Ports, 'clock' | 'log'>): Promise<Cluster> {
  const checkedAt = clock.now();
  if (held && checkedAt - held.checkedAt < RECHECK_AFTER) return held.cluster;
  try {
    const secret = process.env.DROVER_KUBECONFIG_SECRET;
    const { kubeconfig, connect } = await (secret ? fromSecret(secret) : fromEks(setting('DROVER_CLUSTER'), clock));
    const cluster = held?.kubeconfig === kubeconfig ? held.cluster : connect();
    if (cluster !== held?.cluster) held?.cluster.close();
    held = { kubeconfig, cluster, checkedAt };
  } catch (error) {
    if (!held) throw error;
    log.warn(`keeping the connection to the cluster as it is: ${messageOf(error)}`);
    held.checkedAt = checkedAt;
  }
  return held.cluster;
}
