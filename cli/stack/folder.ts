import { InputError } from '../../shared/model/errors.ts';
import { isStateFolder, reachStateFolder } from '../local/state/folder.ts';
import { printWarning } from '../output/terminal.ts';
import type { Connection } from './connection.ts';

/** Goes through the `drover run` that holds the folder, or else holds the folder itself. */
export async function connectFolder(folder: string, create: boolean, otherwise?: string): Promise<Connection> {
  if (!create && !(await isStateFolder(folder))) {
    throw new InputError(
      `${folder} holds no state; name the folder of a "drover run" with --state, or a stack on AWS with --stage; "kubectl drover" reaches one in the cluster${otherwise ? `. ${otherwise}` : ''}`,
    );
  }
  const reached = await reachStateFolder(folder);
  const shared = { name: `the state folder ${folder}`, table: reached.table };
  if (!('bus' in reached)) return { ...shared, running: false, bus: reached.parking, close: reached.close };
  if (reached.unwritable)
    printWarning(`the drover run in ${folder} does nothing until it can write again: ${reached.unwritable}`);
  return { ...shared, running: true, bus: reached.bus, close() {} };
}
