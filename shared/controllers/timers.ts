import { minutes } from '../model/time.ts';

/** A time up to this far away is reached by a queue delay alone. */
export const QUEUE_HORIZON = minutes(2);
