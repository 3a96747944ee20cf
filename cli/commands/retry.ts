import { retryNode } from '../../shared/controllers/controls.ts';
import { parseNodeName } from '../insight/object-name.ts';
import { withStack } from '../stack/connect.ts';
import type { DroverCommand } from './command.ts';
import { printSwitch, type SwitchOptions, switchOptions, whoOf } from './signature.ts';

export function register(program: DroverCommand): void {
  switchOptions(program.command('retry'))
    .description('send a node round again whose upgrade has failed, or that was let off a rollout')
    .argument('<node>', 'NAME or node/NAME', parseNodeName)
    .examples({ 'After the pod that blocked it has been moved': 'drover retry gpu-17 --stage prod' })
    .action((node: string, options: SwitchOptions) =>
      withStack(options, async (ports, reached) => {
        const rollout = await retryNode(ports, node, whoOf(options));
        printSwitch(options, reached, { node, rollout }, [`Node ${node} goes round again in the rollout ${rollout}.`]);
      }),
    );
}
