import type { Checkpoint, Checkpoints } from '../model/checkpoint.ts';
import type { Kind } from '../model/kinds.ts';
import { collection } from './collection.ts';
import { positionOf } from './position.ts';
import { type ItemKey, read, type Table } from './table.ts';

const PARTITION = 'watch';
const PREFIX = 'checkpoint/';

export const checkpointItems = collection<Checkpoint, Kind>((kind) => ({ pk: PARTITION, sk: `${PREFIX}${kind}` }));

export const isCheckpointKey = ({ pk, sk }: ItemKey): boolean => pk === PARTITION && sk.startsWith(PREFIX);

export async function loadCheckpoints(table: Table): Promise<Checkpoints> {
  const items = await table.query<Checkpoint>(PARTITION, { prefix: PREFIX });
  return Object.fromEntries(items.map(({ sk, data }) => [sk.slice(PREFIX.length), data]));
}

const spoiledKey = (kind: Kind): ItemKey => ({ pk: PARTITION, sk: `spoiled/${kind}` });

/** Notes an epoch into which a superseded invocation may have written, and which must therefore be listed again. */
export async function spoilEpoch(table: Table, kind: Kind, epoch: number): Promise<void> {
  const version = positionOf(epoch, '');
  await table.put({ ...spoiledKey(kind), data: epoch, version }, { atMost: version });
}

export const lastSpoiledEpoch = async (table: Table, kind: Kind): Promise<number> =>
  (await read<number>(table, spoiledKey(kind))).data ?? 0;
