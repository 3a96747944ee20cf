import { systemClock as clock } from '../../shared/aws/system-clock.ts';
import type { ControlPorts } from '../../shared/controllers/controls.ts';
import { InputError } from '../../shared/model/errors.ts';
import { lineLog } from '../output/log.ts';
import type { Connection, Reached } from './connection.ts';
import { DEFAULT_STATE, isKubectlPlugin, REGION_WITHOUT_STAGE, type StackOptions } from './options.ts';

export interface ConnectOptions extends StackOptions {
  /** Makes the state folder if there is none. */
  create?: boolean;
  /** What else the user could do if there is none. */
  otherwise?: string;
  /** With no folder or stage named, means the Deployment even if no context is named either. */
  inCluster?: boolean;
}

async function connect(options: ConnectOptions): Promise<Connection> {
  const { state, stage, region, context, kubeconfig, create = false, otherwise, inCluster } = options;
  if (stage !== undefined) return (await import('./stage.ts')).connectStage(stage, region);
  if (region !== undefined) throw new InputError(REGION_WITHOUT_STAGE);
  const namesCluster = (context ?? kubeconfig) !== undefined;
  if (state === undefined && (namesCluster || inCluster || isKubectlPlugin())) {
    const deployment = await (await import('./deployment.ts')).connectDeployment({ context, kubeconfig });
    if (deployment) return deployment;
    const { isStateFolder } = await import('../local/state/folder.ts');
    if (namesCluster || !(await isStateFolder(DEFAULT_STATE))) {
      throw new InputError(
        `${context ? `the context ${context}` : 'the current context'} has no Deployment of Drover; name another with --context, a folder with --state, or a stack on AWS with --stage`,
      );
    }
  }
  return (await import('./folder.ts')).connectFolder(state ?? DEFAULT_STATE, create, otherwise);
}

/** Runs `use` on the table and the bus of the Drover that the flags of `stackOptions` name. */
export async function withStack<T>(
  options: ConnectOptions,
  use: (ports: ControlPorts, reached: Reached) => Promise<T>,
): Promise<T> {
  const { table, bus, close, ...reached } = await connect(options);
  try {
    // Stdout is for the command's own data.
    return await use({ clock, table, bus, log: { ...lineLog(clock), info() {} } }, reached);
  } finally {
    await close();
  }
}
