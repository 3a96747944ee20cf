import { randomUUID } from 'node:crypto';
import { realpath } from 'node:fs/promises';
import { hostname } from 'node:os';
import { InputError } from '../../../shared/model/errors.ts';
import { KINDS } from '../../../shared/model/kinds.ts';
import type { Identity } from '../../../shared/model/leadership.ts';
import type { Log } from '../../../shared/model/ports.ts';
import { checkpointItems } from '../../../shared/projection/checkpoints.ts';
import { loadControls } from '../../../shared/projection/controls.ts';
import { read, store, type Table, update } from '../../../shared/projection/table.ts';

const KEY = { pk: 'local', sk: 'server' };

/**
 * Notes which API server a state folder follows. Another address may be the same cluster behind a new tunnel, so it
 * is accepted; but everything is listed again, and a stored policy does not get to enforce there unasked.
 */
export async function bindServer(table: Table, log: Log, server: string, policyGiven: boolean): Promise<void> {
  const bound = await read<string>(table, KEY);
  if (bound.data === server) return;
  if (bound.data === undefined) log.info('this is the first run on this state folder');
  else {
    if (!policyGiven && (await loadControls(table)).policy.mode === 'enforce') {
      throw new InputError(
        `the state folder holds an enforcing policy for ${bound.data}, and the kubeconfig names ${server}; give --policy to use the folder there, or name another --state`,
      );
    }
    log.warn(`the state folder followed ${bound.data}; listing everything again from ${server}`);
    for (const kind of KINDS) {
      await checkpointItems.update(
        table,
        kind,
        (old) => old && { ...old, listing: undefined, listedAt: undefined, heardAt: undefined },
      );
    }
  }
  await store(table, bound, server);
}

/** The path tells a copy of the folder from its original. The host is no part of it, as a pod's changes with each start. */
export async function folderIdentity(table: Table, folder: string): Promise<Identity> {
  const { after } = await update<string>(table, { pk: 'local', sk: 'id' }, (id) => id ?? randomUUID());
  const path = await realpath(folder);
  return { id: `${path}#${after}`, name: `the state folder ${path} on ${hostname()}` };
}
