import { type Cluster, listAll } from '../../cluster/cluster.ts';
import { ignoring } from '../../cluster/errors.ts';
import { instanceOf } from '../../engine/actions/calls.ts';
import { decideNode } from '../../engine/node/decide.ts';
import { valueAt } from '../../model/json.ts';
import type { Node } from '../../model/objects/node.ts';
import { trim } from '../../model/objects/parse.ts';
import { MachineRefusal } from '../../model/ports.ts';
import { type Attempt, DRIFTED } from '../../model/repair.ts';
import { openInvocation } from '../operation/invocation.ts';
import { readNode } from '../operation/live-node.ts';
import type { MachinePorts } from '../ports.ts';
import { type Call, callProvider, type Provider } from './call.ts';
import { refusedByCluster } from './cluster-refusal.ts';

const refused = refusedByCluster('drover manifests');

/** Read live: the projection may lack a claim, and its instance would then be taken for a group's. */
async function deleteNodeClaim(cluster: Cluster, { providerID }: Node, { codes }: Attempt): Promise<Call | undefined> {
  const claims = await listAll(cluster, 'NodeClaim').catch(ignoring(404)).catch(refused);
  const claim = providerID && claims?.find((each) => valueAt(each, ['status', 'providerID']) === providerID);
  if (!claim) return undefined;
  const { name, uid = '' } = claim.metadata;
  if (codes.includes(DRIFTED) && !trim('NodeClaim', claim).drifted)
    throw new MachineRefusal(`NodeClaim ${name} is no longer Drifted`, true);
  const ref = { apiVersion: claim.apiVersion ?? 'karpenter.sh/v1', kind: 'NodeClaim', name, uid };
  return {
    how: `deleting NodeClaim ${name}`,
    make: () => cluster.deleteObject(ref).catch(ignoring(404)).catch(refused),
  };
}

const awsProvider =
  ({ cluster, machines }: MachinePorts): Provider =>
  async ({ node }, { attempt }) => {
    const { remedy } = attempt;
    const byKarpenter = remedy === 'replace' && (await deleteNodeClaim(cluster, node, attempt));
    if (byKarpenter) return byKarpenter;
    const instance = instanceOf(node);
    if (typeof instance === 'string') throw new MachineRefusal(instance);
    await machines.prepare?.(instance, remedy);
    if (remedy === 'reboot')
      return { how: `ec2:RebootInstances on ${instance.id}`, make: () => machines.reboot(instance) };
    const how = `autoscaling:TerminateInstanceInAutoScalingGroup on ${instance.id}`;
    return { how, make: () => machines.terminate(instance) };
  };

/** Reboots or replaces a node's instance, if its operation calls for that now. The message is only a hint. */
export async function repairMachine(ports: MachinePorts, name: string): Promise<void> {
  const batch = await openInvocation(ports);
  const { policy } = batch.view.controls;
  const { was, live } = await readNode(ports, name, policy);
  const { effect, notices } = decideNode(was.data, live, batch.view, ports.clock.now());
  if (!was.data || !live || notices.length > 0 || effect?.kind !== 'call-provider' || effect.provider !== 'aws') return;
  try {
    await callProvider(batch, was.data, live, effect, awsProvider(ports));
  } finally {
    await batch.journal.close(policy);
  }
}
