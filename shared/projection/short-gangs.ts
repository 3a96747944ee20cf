import type { ShortGang } from '../model/lost-time.ts';
import { inPartition } from './collection.ts';

/** By the gang's `kind/namespace/name`. */
export const shortGangs = inPartition<ShortGang>('short-gang');
