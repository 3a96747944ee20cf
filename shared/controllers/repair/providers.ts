import type { NodeRow } from '../../model/node-row.ts';
import { MachineRefusal } from '../../model/ports.ts';
import type { StepInvocation } from '../operation/invocation.ts';
import type { LiveNode } from '../operation/live-node.ts';
import { callProvider, type ProviderEffect } from './call.ts';
import { templateProvider } from './template-provider.ts';

/** Has the policy's provider see to a drained node. Only `repair-machine` may call AWS, so that is passed on. */
export async function askProvider(invocation: StepInvocation, row: NodeRow, live: LiveNode, effect: ProviderEffect) {
  const { cluster, queue, whyNoAwsProvider } = invocation.ports;
  const { provider } = effect;
  if (typeof provider === 'object')
    await callProvider(invocation, row, live, effect, templateProvider(cluster, provider.template));
  else if (whyNoAwsProvider)
    await callProvider(invocation, row, live, effect, () => Promise.reject(new MachineRefusal(whyNoAwsProvider)));
  else await queue.send('repair-machine', [{ body: { node: row.name } }]);
}
