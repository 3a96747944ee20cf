import type { Total } from '../model/messages.ts';
import type { Instant } from '../model/time.ts';
import { inPartition } from './collection.ts';

interface RecountSchedule {
  /** When the last recount began. */
  startedAt: Instant;
  /** Set while another is wanted. */
  dueAt?: Instant;
}

export const recountSchedules = inPartition<RecountSchedule, Total>('recount');
