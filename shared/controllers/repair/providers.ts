import { messageOf } from '../../model/errors.ts';
import type { MachinePolicy } from '../../model/machine-policy.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { MachineRefusal } from '../../model/ports.ts';
import type { StepInvocation } from '../operation/invocation.ts';
import type { LiveNode } from '../operation/live-node.ts';
import { podTemplateProvider, readPodTemplate } from '../operation/node-pods.ts';
import type { ClusterPorts } from '../ports.ts';
import { callProvider, type ProviderEffect } from './call.ts';
import { readTemplate, templateProvider } from './template-provider.ts';

/** Has the policy's provider see to a drained node. Only `repair-machine` may call AWS, so that is passed on. */
export async function askProvider(invocation: StepInvocation, row: NodeRow, live: LiveNode, effect: ProviderEffect) {
  const { cluster, queue, whyNoAwsProvider } = invocation.ports;
  const { provider } = effect;
  if (typeof provider === 'object') {
    const chosen =
      'template' in provider
        ? templateProvider(cluster, provider.template)
        : podTemplateProvider(cluster, provider.podTemplate);
    await callProvider(invocation, row, live, effect, chosen);
  } else if (whyNoAwsProvider)
    await callProvider(invocation, row, live, effect, () => Promise.reject(new MachineRefusal(whyNoAwsProvider)));
  else await queue.send('repair-machine', [{ body: { node: row.name } }]);
}

/** Why the provider could act on no node at all, as far as reading can tell. */
export async function whyUnusable({ cluster, whyNoAwsProvider }: ClusterPorts, provider: MachinePolicy['provider']) {
  if (typeof provider === 'string') return provider === 'aws' ? whyNoAwsProvider : undefined;
  const reading =
    'template' in provider ? readTemplate(cluster, provider.template) : readPodTemplate(cluster, provider.podTemplate);
  return reading.then(() => undefined, messageOf);
}
