import type { Instant } from './time.ts';

/** A Drover, which is known by its table: a restart on the same table is the same Drover. */
export interface Identity {
  id: string;
  /** For people: `the stack drover-prod in eu-west-1`. */
  name: string;
}

export const LEASE = { namespace: 'kube-system', name: 'drover' } as const;

/** The Lease as the API server has it. */
export interface Lease {
  resourceVersion: string;
  /** Who holds it, or held it last. */
  holder?: Identity;
  released: boolean;
  renewedAt?: Instant;
  durationSeconds: number;
  transitions: number;
}

/** What a Drover knows of the Lease. */
export interface Leadership {
  /** It holds the Lease, and may act until then. */
  until?: Instant;
  /** It is in another's name. `expiresAt` is by this Drover's clock, for this version of the Lease. */
  other?: Identity & { resourceVersion: string; expiresAt: Instant };
  /** Why the last call for the Lease failed. */
  error?: string;
  /** That call was refused for want of a right. */
  forbidden?: boolean;
  tookOver?: { from: string; at: Instant };
}

export const GRANT_THE_LEASE = 'apply the RBAC that "drover manifests" prints';
