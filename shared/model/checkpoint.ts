import type { Kind } from './kinds.ts';
import type { Instant } from './time.ts';

export interface Listing {
  /** It only confirms a watch that is working, and that goes on beside it. */
  routine?: boolean;
  pages: number;
  continue?: string;
  /** Of its snapshot. Where absent, the checkpoint's. */
  resourceVersion?: string;
  /** How many shards have been swept. */
  swept?: number;
}

/** How far `watch` has come with one kind. */
export interface Checkpoint {
  /** Rises with each full listing. */
  epoch: number;
  /** Absent when the cluster does not serve the kind. */
  apiVersion?: string;
  resourceVersion: string;
  /** Every write up to this position has been followed by its events. */
  confirmed: string;
  /** Present until the listing has been swept. With pages but no token, only the sweep is left. */
  listing?: Listing;
  /** When the last listing ended. Absent until the first one has. */
  listedAt?: Instant;
  /** When the API server last showed that the projection was up to date. */
  heardAt?: Instant;
  /** The version of the stored digest that holds at this position, less the entries in `without`. */
  digest?: { version: string; without: string[] };
  /** The latest error and the time of the first, until a watch works again. */
  failure?: { error: string; since: Instant };
}

export type Checkpoints = Partial<Record<Kind, Checkpoint>>;
