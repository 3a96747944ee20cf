import type { ShortGang } from '../model/lost-time.ts';
import { collection } from './collection.ts';
import type { Table } from './table.ts';

const PARTITION = 'short-gang';

/** By the gang's `kind/namespace/name`. */
export const shortGangs = collection<ShortGang>((sk) => ({ pk: PARTITION, sk }));

export const readShortGangs = (table: Table) => shortGangs.readPartition(table, PARTITION);
